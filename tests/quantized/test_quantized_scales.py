"""Quantized operations against real arithmetic, with scales from 1e-9 to 1e9.

The other tests hold the kernels to the documented formulas; these hold the formulas to the truth.
"""

import itertools
import operator

import numpy as np
import pytest

import clarray as xp
from tests.quantized_nn_model import coded

SCALES = [1e-9, 3.3e-7, 1.7e-3, 1.0, 77.0, 5.1e6, 1e9]
BYTES = [xp.qasymm8_signed(scale, 3) for scale in SCALES]
DTYPES = [*BYTES, xp.qs16(1), xp.qs16(15)]
REFUSAL = "give the result a larger scale"


def sample(dtype, shape, seed):
    """Return an array with many of its values 0 or a step from it, and those values in float64."""
    rng = np.random.default_rng(seed)
    near = dtype.zero_point + rng.choice([-1, 0, 0, 1], shape)
    far = rng.integers(dtype.min_code, dtype.max_code + 1, shape)
    codes = np.where(rng.random(shape) < 0.7, near, far)
    return coded(codes, dtype), (codes - dtype.zero_point) * dtype.scale


def assert_within_a_step(found, exact, *context):
    dtype = found.dtype
    expected = np.clip(exact / dtype.scale + dtype.zero_point, dtype.min_code, dtype.max_code)
    error = abs(np.asarray(found.view(dtype.storage)) - expected).max()
    assert error <= 1, (*context, dtype)


def check(function, operands, exact, largest_ratio, dtype, **options):
    """Require the right codes, or a refusal if one step is 2**30 steps of the result."""
    try:
        found = function(*operands, out_dtype=dtype, **options)
    except ValueError as error:
        if REFUSAL not in str(error) or largest_ratio / dtype.scale < 2**30:
            raise
    else:
        assert_within_a_step(found, exact, [getattr(x, "dtype", x) for x in operands], options)


def test_a_bias_far_above_the_products(device):
    x = xp.asarray([[[1.0]]], dtype=xp.qasymm8(1 / 128, 0))
    w = xp.quantize([[[1e-6]]], xp.qasymm8_signed)
    assert xp.conv1d(x, w, [3.0], out_dtype=xp.float32).item() == np.float32(3.000001)
    assert xp.conv1d(x, w, [3.0], out_dtype=xp.qasymm8(0.25, 0)).item() == 3


@pytest.mark.parametrize("channel_scales", [None, [1.0]])
def test_a_bias_that_its_fixed_point_format_cannot_hold(channel_scales):
    x, w = (xp.asarray([[[value]]], dtype=xp.qs8(4)) for value in (7, -7))
    assert xp.conv1d(x, w, [50.5], channel_scales=channel_scales).item() == 1.5


@pytest.mark.parametrize("name", ["add", "subtract", "multiply", "divide"])
def test_arithmetic(name):
    function, exactly = getattr(xp, name), getattr(np, name)
    ratio_of = {"multiply": operator.mul, "divide": operator.truediv}.get(name, max)
    for da, db, dy in itertools.product(DTYPES if name == "add" else BYTES, BYTES, BYTES):
        (a, x), (b, y) = sample(da, 200, 0), sample(db, 200, 1)
        with np.errstate(all="ignore"):
            exact = np.nan_to_num(exactly(x, y), posinf=1e99, neginf=-1e99)
        check(function, (a, b), exact, ratio_of(da.scale, db.scale), dy)


@pytest.mark.parametrize("name", ["add", "multiply", "divide"])
def test_arithmetic_with_a_scalar(name):
    for da, number, dy in itertools.product(BYTES, SCALES, BYTES):
        a, x = sample(da, 200, 0)
        check(
            getattr(xp, name), (a, number), getattr(np, name)(x, number), max(da.scale, number), dy
        )


def test_conversions_and_means():
    for da, dy in itertools.product(BYTES, DTYPES):
        a, x = sample(da, 200, 0)
        assert_within_a_step(xp.asarray(x).astype(dy), x, da)
        check(lambda a, out_dtype: a.astype(out_dtype), (a,), x, da.scale, dy)
        np.testing.assert_allclose(float(a.mean()), x.mean(), rtol=1e-6)
        # Sums of a few steps over a wide window.
        codes = np.full((1, 9000, 8), da.zero_point)
        codes[0, 0] += np.arange(-3, 5)
        exact = np.arange(-3, 5) * da.scale / 9000
        check(xp.avg_pool, (coded(codes, da), 9000), exact, da.scale, dy)


def test_softmax():
    for da in BYTES:
        a, x = sample(da, (20, 9), 0)
        weights = np.exp(x - x.max(1, keepdims=True))
        assert_within_a_step(xp.softmax(a), weights / weights.sum(1, keepdims=True), da)


def test_addmm():
    for da, db, dc, dy in itertools.product(BYTES, BYTES[::2], BYTES, BYTES):
        (a, x), (b, y), (c, z) = sample(da, (9, 3), 0), sample(db, (3, 9), 1), sample(dc, (9, 9), 2)
        # Whole steps are summed first, so that what cancels is exactly 0.
        sums = np.rint(x / da.scale) @ np.rint(y / db.scale) * (da.scale * db.scale)
        check(xp.addmm, (c, a, b), sums + z, max(da.scale * db.scale, dc.scale), dy)


@pytest.mark.parametrize(
    ("inputs", "per_channel"), [(BYTES, False), (BYTES, True), (DTYPES[-2:], False)]
)
def test_convolutions_with_a_bias(device, inputs, per_channel):
    rng = np.random.default_rng(0)
    for dx, dw, dy in itertools.product(inputs, inputs, BYTES):
        (a, x), (b, w) = sample(dx, (1, 20, 3), 0), sample(dw, (1, 3, 32), 1)
        sizes = rng.choice([0, dy.scale, 30 * dy.scale, *SCALES], 32)
        bias = np.float32(rng.normal(size=32) * sizes)
        scales = np.float32(rng.choice([0, -2, *SCALES], 32)) if per_channel else None
        sums = np.rint(x / dx.scale) @ np.rint(w[0] / dw.scale) * (dx.scale * dw.scale)
        sums *= scales if per_channel else 1
        found = xp.conv1d(a, b, bias, channel_scales=scales, out_dtype=dy)
        assert_within_a_step(found, sums + bias, dx, dw)
        found = np.asarray(xp.conv1d(a, b, bias, channel_scales=scales, out_dtype=xp.float32))
        assert (abs(found - (sums + bias)) <= 4e-7 * (abs(sums) + abs(bias))).all(), (dx, dw)
