"""The paths that a CPU takes only for large arrays or particular shapes, and our own pow."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import clarray as xp
from tests.support import assert_equal


def whole_numbers(*shape, dtype=np.float32):
    """Return values whose sums and products are exact in any order."""
    return np.random.default_rng(sum(shape)).integers(-8, 9, shape, np.int8).astype(dtype)


@pytest.mark.parametrize("shape", [(2049, 1031), (301, 7001), (3, 700_001), (70_001, 31)])
@pytest.mark.parametrize("name", ["sum", "argmax"])
def test_reductions_in_several_streams(name, shape):
    x = whole_numbers(*shape)
    # Make the largest values few, so that they lie anywhere in a line.
    x *= np.random.default_rng(0).integers(1, 100, shape, np.int8) // 98 + 1
    on_device = xp.asarray(x)
    for axis in (0, 1, None):
        assert_equal(getattr(xp, name)(on_device, axis=axis), getattr(np, name)(x, axis=axis))


def test_results_too_large_for_the_cache():
    x, row = whole_numbers(4100, 1027), whole_numbers(1027)
    on_device = xp.asarray(x)
    assert_equal(on_device + on_device, x + x)
    assert_equal(on_device + xp.asarray(row), x + row)
    short = np.s_[:, :1024]
    turned = xp.flip(on_device[short].reshape(4100, -1, 16), axis=1).copy()
    assert_equal(turned, x[short].reshape(4100, -1, 16)[:, ::-1])
    on_device += on_device
    assert_equal(on_device, x + x)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_powers_that_a_float_can_hold_are_exact(device, dtype):
    x, y = (each.ravel() for each in np.meshgrid(np.arange(-40, 41), np.arange(34)))
    exact = np.array([int(base) ** int(power) for base, power in zip(x, y, strict=True)], object)
    fits = np.array([abs(each) < 2**127 and int(dtype(each)) == each for each in exact])
    found = xp.asarray(x[fits].astype(dtype)) ** xp.asarray(y[fits].astype(dtype))
    assert_equal(found, exact[fits].astype(dtype))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_large_powers_of_numbers_near_one(dtype):
    rng = np.random.default_rng(0)
    x = rng.uniform(0.5, 2, 10_000).astype(dtype)
    y = (rng.uniform(-0.98, 0.98, x.size) * np.log(np.finfo(dtype).max) / np.log(x)).astype(dtype)
    found = np.asarray(xp.asarray(x) ** xp.asarray(y))
    np.testing.assert_array_max_ulp(found, (x.astype(np.longdouble) ** y).astype(dtype), 2)


@pytest.mark.parametrize("sides", [(137, 300, 1), (1, 300, 137), (2, 20_000, 3)])
def test_addmm_with_a_vector(sides):
    m, k, n = sides
    c, a, b = whole_numbers(n), whole_numbers(m, k), whole_numbers(k, n)
    found = xp.addmm(*map(xp.asarray, (c, a, b)), beta=0.5, alpha=3)
    assert_equal(found, 3 * (a @ b) + 0.5 * c)


@pytest.mark.parametrize("sides", [(1500, 9, 9), (1100, 700, 20), (61, 300, 130)])
def test_narrow_products(sides):
    m, k, n = sides
    a, b = whole_numbers(m, k), whole_numbers(k, n)
    assert_equal(xp.asarray(a) @ xp.asarray(b), a @ b)


@pytest.mark.parametrize("channels", [1, 3, 9, 24, 70])
@pytest.mark.parametrize("depthwise", [False, True])
@pytest.mark.parametrize(("padding", "dilation"), [(2, 1), (7, 1), (3, 2)])
def test_windows_that_overhang(channels, depthwise, padding, dilation):
    x = whole_numbers(2, 6, 11, channels)
    w = whole_numbers(3, 5, *((1, channels) if depthwise else (channels, 5)))
    padded = np.pad(x, [(0, 0), (padding, padding), (padding, padding), (0, 0)])
    windows = sliding_window_view(padded, (2 * dilation + 1, 4 * dilation + 1), (1, 2))
    taps = windows[..., ::dilation, ::dilation]
    expected = np.einsum("nyxcij,ijoc->nyxc" if depthwise else "nyxcij,ijco->nyxo", taps, w)
    options = {"padding": padding, "dilation": dilation, "groups": channels if depthwise else 1}
    assert_equal(xp.conv2d(xp.asarray(x), xp.asarray(w), **options), expected)


def test_short_rows_do_not_see_their_neighbours():
    x = whole_numbers(1100, 7)
    x[:, 5:] = np.nan
    rows = xp.asarray(x)[:, :5]
    for name in ("max", "argmin", "sum"):
        assert_equal(getattr(xp, name)(rows, axis=1), getattr(np, name)(x[:, :5], axis=1))


@pytest.mark.parametrize("dtype", ["uint8", "int32", "float32", "complex64"])
def test_the_power_two_is_a_square(dtype):
    x = (whole_numbers(70) * 30).astype("int32").astype(dtype)
    assert_equal(xp.asarray(x) ** 2, x**2)
