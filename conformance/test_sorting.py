"""Sorting against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clarray as xp
from conformance.ordered_values import with_ties
from tests.support import REAL, assert_equal, pairs, shapes

COVERS = ["argsort", "sort"]

# Both sides of the longest short row on a CPU and on a GPU, and of one and two GPU tiles.
LENGTHS = [1, 2, 3, 255, 256, 257, 2047, 2048, 2049, 3839, 3840, 3841, 7680, 7681]


def expected_order(host, axis, descending):
    if descending:
        # Both keep ties, and NaN stays last.
        host = -host if host.dtype.kind in "fc" else ~host
    return np.argsort(host, axis, stable=True)


def check(host, x, axis=-1, descending=False):
    order = expected_order(host, axis, descending)
    assert_equal(xp.argsort(x, axis, descending=descending), order)
    found = np.asarray(xp.sort(x, axis, descending=descending))
    expected = np.take_along_axis(host, order, axis)
    # The bytes show that each zero and NaN kept its sign and its turn.
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert found.tobytes() == expected.tobytes()


@pytest.mark.parametrize("dtype", [*REAL, "complex64"])
@given(data=st.data())
def test_sort_and_argsort(device, dtype, data):
    host, x = data.draw(pairs(data.draw(shapes(min_rank=1, max_size=2000)), dtype, with_ties))
    check(host, x, data.draw(st.integers(-x.ndim, x.ndim - 1)), data.draw(st.booleans()))


@pytest.mark.parametrize("length", LENGTHS)
def test_lengths_around_each_threshold(device, length):
    host = with_ties((3, length), "float32")
    check(host, xp.asarray(host))


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "int64", "float32", "float64"])
def test_long_rows(device, dtype, descending):
    host = with_ties((3, 9001), dtype)
    check(host[1:], xp.asarray(host)[1:], descending=descending)


@pytest.mark.parametrize(
    ("shape", "axis"), [((1_000_003,), 0), ((200_000, 5), 1), ((5000, 201), 0)]
)
def test_a_million_elements(device, shape, axis):
    host = with_ties(shape, "float32")
    check(host, xp.asarray(host), axis)


def test_equal_elements_stay_in_place(device):
    x = xp.asarray(np.full(70_000, np.nan, np.float32))
    assert_equal(xp.argsort(x, descending=True), np.arange(70_000))


@pytest.mark.parametrize("length", [1024, 1025, 20_000])
def test_small_gpu(small_gpu, length):
    host = with_ties((2, length), "int64")
    check(host, xp.asarray(host))


def test_lenient_arguments(device):
    assert_equal(xp.sort([[3, 1], [2, 0]], None), [0, 1, 2, 3])
    assert_equal(xp.argsort([[3, 1], [2, 0]], None, stable=False), [3, 1, 2, 0])
    assert_equal(xp.argsort(xp.asarray(7)), [0])


def test_bad_axes():
    with pytest.raises(np.exceptions.AxisError, match="sort: axis -1"):
        xp.sort(xp.asarray(7))
    with pytest.raises(np.exceptions.AxisError, match="argsort: axis 1"):
        xp.argsort(xp.asarray([7]), 1)
