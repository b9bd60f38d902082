"""Searching against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clarray as xp
from conformance.ordered_values import with_ties
from tests.support import assert_equal, pairs, random, shapes

COVERS = ["count_nonzero", "nonzero", "searchsorted"]


@pytest.mark.parametrize("dtype", ["bool", "float32", "complex64"])
@given(data=st.data())
def test_nonzero(device, dtype, data):
    host, x = data.draw(pairs(data.draw(shapes(min_rank=1)), dtype, with_ties))
    for found, expected in zip(xp.nonzero(x), np.nonzero(host), strict=True):
        assert_equal(found, expected)


@pytest.mark.parametrize("size", [15, 16, 17, 1023, 1024, 1025, 65_537, 2_000_003])
@pytest.mark.parametrize("density", [0, 0.001, 0.5, 1])
def test_nonzero_and_its_count_around_each_threshold(device, size, density):
    host = np.random.default_rng(size).random(size) < density
    x = xp.asarray(host)
    assert_equal(xp.nonzero(x)[0], np.flatnonzero(host))
    assert_equal(xp.count_nonzero(x), np.int64(np.count_nonzero(host)))


@pytest.mark.parametrize("dtype", ["bool", "float32"])
@given(data=st.data())
def test_count_nonzero(device, dtype, data):
    host, x = data.draw(pairs(data.draw(shapes()), dtype, with_ties))
    axes = st.lists(st.sampled_from(range(x.ndim)), unique=True).map(tuple)
    axis = data.draw(st.none() | axes) if x.ndim else None
    keepdims = data.draw(st.booleans())
    expected = np.asarray(np.count_nonzero(host, axis, keepdims=keepdims), np.int64)
    assert_equal(xp.count_nonzero(x, axis, keepdims=keepdims), expected)


def test_count_nonzero_of_many_floats(device):
    host = with_ties((1000, 1001), "float32")
    assert_equal(xp.count_nonzero(xp.asarray(host), 1), np.count_nonzero(host, 1))


@pytest.mark.parametrize("dtype", ["int64", "uint8", "float16", "float32", "complex64"])
@given(data=st.data())
def test_searchsorted(device, dtype, data):
    table = data.draw(pairs(data.draw(shapes(1, 1)), dtype, with_ties))
    values = data.draw(pairs(data.draw(shapes(max_size=2000)), dtype, with_ties))
    side = data.draw(st.sampled_from(["left", "right"]))
    order = np.argsort(table.host)
    expected = np.searchsorted(table.host[order], values.host, side)
    backwards = xp.asarray(table.host[order[::-1]])
    assert_equal(xp.searchsorted(backwards[::-1], values.array, side), expected)
    assert_equal(xp.searchsorted(table.array, values.array, side, xp.asarray(order)), expected)


def test_searchsorted_a_million_values(device):
    table, values = np.sort(with_ties((1_000_003,), "float32")), random(1_000_000)
    found = xp.searchsorted(xp.asarray(table), xp.asarray(values), side="right")
    assert_equal(found, np.searchsorted(table, values, side="right"))


@pytest.mark.parametrize("value", [-1, 0, 2, 2.5, True, 255, 256, 2**70, np.int64(-5), [1, 300]])
def test_searchsorted_takes_scalars_of_any_size(device, value):
    table = np.array([0, 2, 2, 255], np.uint8)
    for side in ("left", "right"):
        found = xp.searchsorted(xp.asarray(table), value, side=side)
        assert_equal(found, np.searchsorted(table, value, side=side))


def test_a_python_float_takes_the_precision_of_the_table(small_gpu):
    table = xp.asarray([0.1, 0.2], dtype=xp.float32)
    assert [int(xp.searchsorted(table, 0.1, side)) for side in ("left", "right")] == [0, 1]


def test_bad_arguments():
    x = xp.asarray([1, 2, 3])
    with pytest.raises(ValueError, match="nonzero: a 0-d array"):
        xp.nonzero(x[0])
    with pytest.raises(ValueError, match=r"searchsorted: side .* 'middle'"):
        xp.searchsorted(x, 1, side="middle")
    with pytest.raises(ValueError, match=r"searchsorted: .* shape \(1, 3\)"):
        xp.searchsorted(x[None], 1)
    with pytest.raises(ValueError, match=r"searchsorted: a sorter of shape \(2,\)"):
        xp.searchsorted(x, 1, sorter=[0, 1])
    with pytest.raises(TypeError, match="searchsorted: sorter must be integers"):
        xp.searchsorted(x, 1, sorter=[0.0, 1.0, 2.0])
    with pytest.raises(IndexError, match="searchsorted: sorter index 3 is out of range"):
        xp.searchsorted(x, 1, sorter=[0, 1, 3])
