"""Sums, extremes, and the indices of extremes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import valid_tuple_axes

import clarray as xp
from tests.device_needs import widest
from tests.support import REAL, assert_close, assert_equal, pairs, random, shapes, wide

LONG = [(1, 300_001), (3, 70_000), (70_000, 3), (5000, 64), (64, 5000), (40_000, 10), (600, 1100)]


def axes_of(shape):
    return st.none() | valid_tuple_axes(len(shape))


def with_ties(shape, dtype, seed):
    """Few distinct values, among them the extremes of the dtype and, rarely, NaN."""
    rng = np.random.default_rng(seed)
    pool = random(4, dtype, seed)
    if pool.dtype.kind == "f":
        pool = np.array([*pool, 0.0, -0.0, np.inf, -np.inf], dtype)
    elif pool.dtype.kind != "b":
        pool = np.array([*pool, np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    values = np.array(rng.choice(rng.choice(pool, rng.integers(1, 6)), shape))
    if pool.dtype.kind == "f" and seed % 2:
        values[rng.random(shape) < 0.02] = np.nan
    return values


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "float16", "float32", widest(complex)])
@given(data=st.data(), keepdims=st.booleans())
def test_sum(device, dtype, data, keepdims):
    shape = data.draw(shapes(max_rank=5))
    x, axis = data.draw(pairs(shape, dtype)), data.draw(axes_of(shape))
    actual = xp.sum(x.array, axis, keepdims=keepdims)
    expected = np.sum(wide(x.host), axis, keepdims=keepdims)
    if x.host.dtype.kind in "fc":
        magnitude = np.sum(abs(wide(x.host)), axis, keepdims=keepdims)
        # float16 is added up in float32, and a broadcast repeats one rounding error many times.
        assert_close(actual, expected, dtype, 1, magnitude * (0.01 if dtype == "float16" else 32))
    else:
        assert_equal(actual, expected)


@pytest.mark.parametrize("name", ["max", "min", "all", "any", "prod"])
@given(data=st.data(), dtype=st.sampled_from(["int16", "uint64", "float32"]))
def test_exact_reductions(device, name, data, dtype):
    shape = data.draw(shapes(min_side=1))
    x = data.draw(pairs(shape, "int16" if name == "prod" else dtype, with_ties))
    axis = data.draw(axes_of(shape))
    assert_equal(getattr(xp, name)(x.array, axis), getattr(np, name)(x.host, axis))


@pytest.mark.parametrize("dtype", REAL)
@given(data=st.data(), keepdims=st.booleans())
def test_argmax_and_argmin(device, dtype, data, keepdims):
    shape = data.draw(shapes(min_side=1))
    x = data.draw(pairs(shape, dtype, with_ties))
    axis = data.draw(st.sampled_from([None, *range(-len(shape), len(shape))]))
    for name in ("argmax", "argmin"):
        expected = getattr(np, name)(x.host, axis, keepdims=keepdims)
        assert_equal(getattr(xp, name)(x.array, axis, keepdims=keepdims), expected)


@pytest.mark.parametrize("shape", LONG)
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_long_axes(device, shape, axis):
    host = np.round(random(shape) * 4)
    x = xp.asarray(host)
    for ours, theirs in ((x, host), (x.T, host.T), (x[::-1, 1:], host[::-1, 1:])):
        assert_equal(xp.argmax(ours, axis), np.argmax(theirs, axis))
        assert_equal(xp.argmin(ours, axis), np.argmin(theirs, axis))
        assert_equal(xp.sum(ours, axis), np.sum(wide(theirs), axis).astype(np.float32))


@pytest.mark.parametrize("repeats", [1, 100, 50_000])
def test_the_first_nan_wins(device, repeats):
    x = xp.asarray(np.tile(np.float32([2, np.nan, 9, np.nan]), repeats))
    assert (int(xp.argmax(x)), int(xp.argmin(x))) == (1, 1)


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_a_winner_anywhere_in_a_long_row(device, dtype):
    places = np.arange(0, 1500, 7)
    for background in (np.zeros(1500), np.arange(1500), np.arange(1500) % 97):
        for winner in (2000, np.inf, np.nan)[: 1 if dtype == "int32" else 3]:
            host = np.tile(background, (len(places), 1)).astype(dtype)
            host[:, 1499] = host[np.arange(len(places)), places] = winner
            assert_equal(xp.argmax(xp.asarray(host), 1), places)
            assert_equal(xp.argmin(xp.asarray(-host), 1), places)


def test_the_first_tie_wins(device):
    assert int(xp.argmin(xp.asarray([4, 1, 6, 1]))) == 1
    x = xp.ones(100_000, xp.float32)
    x[7] = x[99_999] = 0
    assert int(xp.argmin(x)) == 7


def test_indices_are_int64(device):
    assert_equal(-xp.argmax(xp.asarray([[1, 5], [7, 2]]), axis=1), np.int64([-1, 0]))
    x = xp.zeros(2**24 + 2, xp.float32)
    x[-1] = 1
    assert int(xp.argmax(x)) == 16_777_217


def test_float16_accumulates_in_float32(device):
    assert_equal(xp.sum(xp.ones(5000, xp.float16)), np.float16(5000))
    assert_equal(xp.mean(xp.full(1000, 100, xp.float16)), np.float16(100))


@pytest.mark.parametrize(("shape", "axis"), [((2**23,), 0), ((2**19, 16), 0)])
def test_rounding_errors_do_not_grow_with_length(device, shape, axis):
    x = xp.full(shape, 0.1, xp.float32)
    expected = np.full(shape[1:], float(np.float32(0.1)))
    assert_close(xp.mean(x, axis), expected, "float32", ulps=64)


@pytest.mark.parametrize("shape", [(1000, 16), (1024, 200)])
def test_a_small_array_s_columns_are_not_summed_in_one_chain(device, shape):
    # One chain of a thousand is off by 80 roundings, as in NumPy.
    expected = np.full(shape[1:], float(np.float32(0.1)))
    assert_close(xp.mean(xp.full(shape, 0.1, xp.float32), 0), expected, "float32", ulps=32)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: xp.argmax(xp.ones((2, 0)), 1), ValueError, r"argmax: shape \(2, 0\)"),
        (lambda: xp.argmin(xp.ones(3), 1), np.exceptions.AxisError, "argmin: axis 1"),
        (lambda: xp.argmax(xp.ones((2, 2)), (0, 1)), TypeError, r"argmax: axis .*\(0, 1\)"),
        (lambda: xp.sum(xp.ones((2, 2)), (0, -2)), ValueError, r"sum: axis \(0, -2\)"),
        (lambda: xp.max(xp.ones(0)), ValueError, r"max: shape \(0,\)"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_columns_of_an_odd_width_as_nvidia_loads_them():
    real = xp.default_device()
    traits = real._traits._replace(is_cpu=False, vendor="nvidia", wide_index_from=2**30)
    with xp.use_device(real._posing_as(traits)):
        for rows in (3, 4, 7, 8, 13, 16, 1001):
            values = random((rows, 37), "int32") >> 12
            assert_equal(xp.asarray(values).sum(axis=0, dtype="int32"), values.sum(0, "int32"))
