"""Running sums and products against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clarray as xp
from tests.device_needs import widest
from tests.support import assert_close, assert_equal, pairs, random, shapes, wide

COVERS = ["cumulative_prod", "cumulative_sum"]

# Both sides of a GPU work-item's share, a CPU chain, a cluster, a part and two CPU shares.
LENGTHS = [1, 15, 16, 17, 63, 64, 65, 255, 256, 257, 4095, 4096, 4097, 65_535, 65_537]


def factors(shape, dtype, seed):
    """Return values whose products neither vanish nor overflow."""
    values = random(shape, dtype, seed)
    return values | 1 if values.dtype.kind in "iu" else (1 + values / 64).astype(dtype)


def draw_case(data, dtype, values=random):
    host, x = data.draw(pairs(data.draw(shapes(min_rank=1)), dtype, values))
    axis = data.draw(st.integers(-x.ndim, x.ndim - 1))
    return host, x, {"axis": axis, "include_initial": data.draw(st.booleans())}


@pytest.mark.parametrize("dtype", ["bool", "uint64", "float16", "float32", widest(complex)])
@given(data=st.data())
def test_cumulative_sum(device, dtype, data):
    host, x, options = draw_case(data, dtype)
    found, expected = xp.cumulative_sum(x, **options), np.cumulative_sum(wide(host), **options)
    if host.dtype.kind in "fc":
        assert_close(found, expected, dtype, scale=np.cumulative_sum(abs(wide(host)), **options))
    else:
        assert_equal(found, expected)


@pytest.mark.parametrize("dtype", ["int64", "complex64"])
@given(data=st.data())
def test_cumulative_prod(device, dtype, data):
    host, x, options = draw_case(data, dtype, factors)
    found, expected = xp.cumulative_prod(x, **options), np.cumulative_prod(wide(host), **options)
    if dtype == "int64":
        assert_equal(found, expected)
    else:
        # In any order, each factor costs a rounding.
        assert_close(found, expected, dtype, ulps=1 + x.shape[options["axis"]])


@pytest.mark.parametrize("length", LENGTHS)
def test_lengths_around_each_threshold(device, length):
    for shape, axis in [((length,), 0), ((3, length), 1), ((length, 5), 0)]:
        # Floats have the most thresholds, and these sums are exact in any order.
        host = random(shape, "int8").astype(np.float32)
        assert_equal(xp.cumulative_sum(xp.asarray(host), axis), np.cumsum(host, axis))


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((1_000_003,), 0),
        ((1031, 1033), 0),
        ((1031, 1033), 1),
        ((400_000, 3), 1),
        ((9, 9001, 13), 1),
    ],
)
def test_a_million_elements(device, shape, axis):
    host = random(shape, "int8")
    assert_equal(xp.cumulative_sum(xp.asarray(host), axis), np.cumsum(host, axis))


@pytest.mark.parametrize("shape", [(17_000_000,), (500_000, 4)])
def test_rounding_errors_stay_small(device, shape):
    # One float32 accumulator would be off by thousands of roundings here.
    tenth = np.float32(0.1)
    sums = xp.cumulative_sum(xp.broadcast_to(xp.asarray(tenth), shape), 0).reshape(shape[0], -1)
    expected = np.arange(1, shape[0] + 1)[::-997] * float(tenth)
    assert_close(sums[::-997, -1], expected, "float32", ulps=64)


def test_special_values(device):
    host = np.array([-0.0, -0.0, 1, np.inf, 1, -np.inf, 1], np.float32)
    with np.errstate(invalid="ignore"):
        expected = np.cumsum(host)
    found = xp.cumulative_sum(xp.asarray(host))
    assert_equal(found, expected)
    assert np.signbit(np.asarray(found)[:2]).all()


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_a_product_on_a_cpu_stays_zero_before_large_factors(device):
    found = xp.cumulative_prod(np.arange(1000, dtype=np.float32))
    assert_equal(found, np.zeros(1000, np.float32))


def test_products_of_a_million_elements(device):
    host = factors((1_000_003,), "int64", 0)
    assert_equal(xp.cumulative_prod(xp.asarray(host)), np.cumprod(host))


def test_dtype_and_lenient_arguments(device):
    assert_equal(xp.cumulative_sum([100, 100, 100], 0, "int8"), np.int8([100, -56, 44]))
    assert_equal(xp.cumulative_sum([0.9, 1.9], dtype=xp.int64), [0, 1])
    assert_equal(xp.cumulative_sum(xp.asarray(3), include_initial=True), [0, 3])
    assert_equal(xp.cumulative_prod(np.zeros((2, 0), int), 1, include_initial=True), [[1], [1]])


def test_small_gpu(small_gpu):
    host = random((3, 70_000), "int64")
    assert_equal(xp.cumulative_sum(xp.asarray(host), 1), np.cumsum(host, 1))
    assert_equal(xp.cumulative_sum(xp.asarray(host.T), 0), np.cumsum(host.T, 0))


def test_bad_axes():
    x = xp.asarray([[1, 2]])
    with pytest.raises(ValueError, match=r"cumulative_sum: .* \(1, 2\) needs an axis"):
        xp.cumulative_sum(x)
    with pytest.raises(np.exceptions.AxisError, match="cumulative_prod: axis 2"):
        xp.cumulative_prod(x, 2)
