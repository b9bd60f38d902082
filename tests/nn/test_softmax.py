"""softmax and log_softmax."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import valid_tuple_axes

import clarray as xp
from tests.support import FLOATS, assert_close, assert_equal, pairs, random, shapes, wide

# One for each strategy: short rows, long rows, a few huge rows, short and long outer axes.
STRATEGIES = [
    ((5000, 10), 1),
    ((40, 4096), 1),
    ((40, 4095), 1),
    ((3, 16_384), 1),
    ((3, 5001), 1),
    ((3, 30_001), 1),
    ((5, 200, 70), 1),
    ((2, 200_001), 1),
    ((2, 200_000), 1),
    ((7, 12, 300), 1),
    ((3000, 128), 0),
    ((3000, 67), 0),
    ((2, 2001, 76), 1),
    ((5000, 40), 0),
]


def log_reference(x, axis, beta=1.0):
    with np.errstate(all="ignore"):
        scaled = wide(x) * beta
        shifted = scaled - np.max(scaled, axis, keepdims=True, initial=-np.inf)
        return shifted - np.log(np.sum(np.exp(shifted), axis, keepdims=True))


def check(x, host, axis, beta=1.0):
    expected = log_reference(host, axis, beta)
    # Rounding an exponent e moves its exponential by |e| roundings. float16 is rounded only once.
    exponents = np.where(np.isfinite(expected), abs(expected), 0)
    ulps = 1 if host.dtype == np.float16 else 8 + 2 * exponents
    assert_close(xp.softmax(x, axis, beta=beta), np.exp(expected), host.dtype, ulps)
    assert_close(xp.log_softmax(x, axis, beta=beta), expected, host.dtype, 4, scale=2)


@pytest.mark.parametrize("dtype", FLOATS)
@given(data=st.data(), beta=st.sampled_from([1.0, 0.125, 3.0, -1.0, -0.25, 0.0]))
def test_any_view_and_axes(device, dtype, data, beta):
    shape = data.draw(shapes(min_rank=1))
    x = data.draw(pairs(shape, dtype))
    axis = data.draw(
        st.integers(-len(shape), len(shape) - 1) | st.none() | valid_tuple_axes(len(shape))
    )
    check(x.array, x.host, axis, beta)


@pytest.mark.parametrize(("shape", "axis"), STRATEGIES)
def test_each_strategy(device, shape, axis):
    host = random(shape) * 4 + 1000
    check(xp.asarray(host), host, axis)
    check(xp.asarray(host), host, axis, beta=-0.5)


@pytest.mark.parametrize("cores", [1, 2])
def test_a_very_long_row_on_one_core_and_shared(cores):
    device = xp.default_device()
    host = np.tile(np.float32([0, -0.1]), (1, 1 << 20))
    with xp.use_device(device._posing_as(device._traits._replace(compute_units=cores))):
        check(xp.asarray(host), host, 1)


def test_long_rows_that_start_in_every_lane(device):
    host = (random((9, 16_387)) * 3).astype("float16")
    host[np.arange(9), [0, 1, 2, 6, 7, -1, -2, -6, -7]] = 12
    check(xp.asarray(host), host, 1)


@pytest.mark.parametrize(("shape", "axis"), STRATEGIES)
@pytest.mark.parametrize("special", [-np.inf, np.inf, np.nan])
def test_special_values(device, shape, axis, special):
    host = random(shape)
    lines = np.moveaxis(host, axis, -1)
    lines[0, ..., -1] = special
    lines[1, ..., : shape[axis] // 2] = special
    check(xp.asarray(host), host, axis)


def test_minus_infinity_gives_zero(device):
    assert_equal(xp.softmax(np.float32([0, -np.inf, 0])), np.float32([0.5, 0, 0.5]))


@pytest.mark.parametrize("length", [1, 127, 128, 100_000])
def test_nothing_but_minus_infinity_gives_nan(device, length):
    x = xp.full((2, length), -np.inf, xp.float32)
    assert_equal(xp.softmax(x), np.full((2, length), np.nan, np.float32))
    assert_equal(xp.log_softmax(x), np.full((2, length), np.nan, np.float32))


@pytest.mark.parametrize("length", [2, 100_000])
def test_the_ends_of_the_range(device, length):
    host = np.full(length, -np.finfo(np.float32).max)
    host[1] = -host[1]
    for beta in (1.0, -1.0, 2.0**-126):
        expected = np.exp(log_reference(host, 0, beta))
        assert_close(xp.softmax(host, beta=beta), expected, "float32", ulps=256)


@pytest.mark.parametrize("length", [2, 100_000])
def test_log_softmax_is_accurate_next_to_zero(device, length):
    host = np.full(length, -np.inf, np.float32)
    host[:2] = 0, -40
    assert float(xp.log_softmax(host)[0]) == pytest.approx(-np.exp(-40.0), rel=1e-6, abs=0)


def test_on_a_small_gpu(small_gpu):
    for shape, axis in [((9, 1000), 1), ((9, 5000), 1), ((500, 40), 0)]:
        host = random(shape)
        check(xp.asarray(host), host, axis)


def test_integers_give_floats():
    assert_close(xp.softmax([1, 2, 3]), np.exp(log_reference(np.arange(3.0), 0)), "float64")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: xp.softmax(xp.ones(3), 1), np.exceptions.AxisError, "softmax: axis 1"),
        (lambda: xp.softmax(xp.ones(3), beta=np.inf), ValueError, "softmax: beta .* inf"),
        (lambda: xp.softmax(xp.ones(3), beta=10**400), ValueError, "softmax: beta .* range"),
        (lambda: xp.softmax(xp.ones(3), beta=np.complex64(1j)), TypeError, "softmax: beta .*1j"),
        (lambda: xp.log_softmax(xp.ones(3), beta=None), TypeError, "log_softmax: beta .* None"),
        (lambda: xp.softmax(xp.ones(3, "complex64")), TypeError, "softmax .* complex64"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()
