"""NumPy's and SciPy's own ufuncs, given a CLArray."""

import numpy as np
import pytest
import scipy.special
import xarray

import clarray as xp
from tests.like_numpy import assert_same
from tests.support import random, wide

X = random((3, 4), "float64")
ON_THE_DEVICE = {
    "call": np.negative,
    "NumPy's name": lambda x: np.true_divide(x, 3),
    "options": lambda x: np.add(x, 1, x, where=X > 0) is x,
    "two results": np.modf,
    "operator": lambda x: (X + x, np.float64(2) + x, np.flip(X) < x),
    "reduce": lambda x: np.maximum.reduce(x, 1, keepdims=True),
    "accumulate": lambda x: np.maximum.accumulate(x, 1),
    "reduceat": lambda x: np.subtract.reduceat(x, [0, 2]),
    "outer": lambda x: np.subtract.outer(X[0], x[1]),
    "at": lambda x: np.add.at(x, (slice(None), [0, 0]), 1),
    "matmul": lambda x: (X.T @ x, np.matmul(x, np.ones((4, 4)), out=x) is x),
    "vecdot": lambda x: np.vecdot(x, X, axis=0),
    "SciPy": scipy.special.erf,
}


@pytest.mark.parametrize("name", ON_THE_DEVICE)
def test_the_result_stays_on_the_device(name):
    call, ours, theirs = ON_THE_DEVICE[name], xp.asarray(X), X.copy()
    assert_same([call(ours), ours], [call(theirs), theirs], rtol=1e-14)


def test_numpy_arrays_are_changed_in_place():
    x, total = xp.asarray(X), np.ones((3, 4))
    before = total
    total += x
    assert total is before
    assert np.multiply(x, total, out=total, where=x > 0) is before
    np.add.at(total, xp.asarray([1, 1]), x[0])
    expected = np.where(X > 0, X * (1 + wide(X)), 1 + wide(X))
    np.add.at(expected, [1, 1], X[0])
    np.testing.assert_array_equal(total, expected, strict=True)


@pytest.mark.parametrize(
    ("call", "values"),
    [
        (scipy.special.j0, X),
        (scipy.special.erf, X * 1j),
        (lambda x: np.add(x, np.longdouble(1)), X),
        (lambda x: np.add(x, np.ma.masked_less(X, 0)), X),
    ],
)
def test_what_clarray_cannot_run_gives_a_host_array(call, values):
    found, expected = call(xp.asarray(values)), call(values)
    assert type(found) is type(expected)
    np.testing.assert_array_equal(found, expected, strict=True)


def test_a_host_ufunc_writes_back_to_the_device():
    x = xp.asarray(X)
    assert scipy.special.j0(x, out=x) is x
    scipy.special.j0.at(x, [0])
    expected = scipy.special.j0(X)
    scipy.special.j0.at(expected, [0])
    assert_same(x, expected)


def test_a_library_that_wraps_arrays_gets_its_turn():
    x = xp.asarray(X)
    labelled = np.add(x, xarray.DataArray(x))
    assert isinstance(labelled, xarray.DataArray)
    assert_same(labelled.data, X + X)
