"""argmax, argmin, matmul and where as the standard has them; tests/ goes deeper into each."""

import array_api_strict as strict
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clarray as xp
from tests.support import assert_equal, pairs, shapes

COVERS = ("argmax", "argmin", "matmul", "where")


@pytest.mark.parametrize("name", COVERS[:2])
@given(data=st.data(), dtype=st.sampled_from(["uint8", "float32"]), keepdims=st.booleans())
def test_index_of_the_extreme(device, name, data, dtype, keepdims):
    x = data.draw(pairs(data.draw(shapes(min_side=1)), dtype))
    axis = data.draw(st.sampled_from([None, *range(-x.host.ndim, x.host.ndim)]))
    expected = getattr(strict, name)(strict.asarray(x.host), axis=axis, keepdims=keepdims)
    assert_equal(getattr(xp, name)(x.array, axis=axis, keepdims=keepdims), np.asarray(expected))


@given(data=st.data(), depth=st.sampled_from([0, 3, 40]))
def test_matmul_promotes_and_takes_vectors(device, data, depth):
    left = data.draw(st.sampled_from([(), (9,), (2, 33)]))
    right = data.draw(st.sampled_from([(depth,), (depth, 12), (2, depth, 1)]))
    a, b = data.draw(pairs((*left, depth), "int8")), data.draw(pairs(right, "uint8"))
    expected = strict.matmul(strict.asarray(a.host), strict.asarray(b.host))
    assert_equal(xp.matmul(a.array, b.array), np.asarray(expected))


@given(data=st.data())
def test_where_promotes_and_broadcasts(device, data):
    shape = data.draw(shapes())
    mask, x = data.draw(pairs(shape, "bool")), data.draw(pairs(shape[1:], "int8"))
    y = data.draw(pairs(shape, "uint8"))
    expected = strict.where(*(strict.asarray(each.host) for each in (mask, x, y)))
    assert_equal(xp.where(mask.array, x.array, y.array), np.asarray(expected))
