"""The paths that a CPU takes only for large arrays or particular shapes, and its own pow."""

import numpy as np
import pytest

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
    on_device += on_device
    assert_equal(on_device, x + x)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_powers_that_a_float_can_hold_are_exact(dtype):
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
