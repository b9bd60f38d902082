"""A scale for each channel: choosing them, and multiplying with them."""

import numpy as np
import pytest

import clarray as xp
from tests.support import assert_close, assert_equal, random

TOPS = {xp.qasymm8_signed: 127, xp.qasymm8: 127, xp.qs8: 127 / 128, xp.qs16: 32767 / 32768}


def uneven(shape, seed=0):
    """Return a matrix whose rows differ in size by a factor of a million."""
    return np.float32(random(shape, seed=seed) * 10 ** np.linspace(-3, 3, shape[0])[:, None])


@pytest.mark.parametrize("family", TOPS, ids=lambda family: family.name)
@pytest.mark.parametrize("axis", [0, -1, None])
def test_each_channel_reaches_the_top_code(family, axis):
    host = uneven((9, 40))
    codes, scales = xp.quantize_channels(xp.asarray(host), family, axis=axis)
    others = {0: 1, -1: 0, None: None}[axis]
    assert isinstance(codes.dtype, family)
    assert_close(scales, abs(host).max(others) / TOPS[family], "float32", ulps=1)
    steps = host / np.float64(abs(host).max(others, keepdims=True) / TOPS[family])
    assert abs(np.asarray(codes) - steps).max() <= 0.51 * codes.dtype.scale


def test_zeros_and_what_is_not_finite():
    host = np.float16([[0, 0, 0], [np.nan, np.inf, -254]])
    codes, scales = xp.quantize_channels(host, xp.qasymm8_signed, axis=0)
    assert (codes.tolist(), scales.tolist()) == ([[0, 0, 0], [0, 127, -127]], [1, 2])
    for shape in ((0, 3), (3, 0)):
        codes, scales = xp.quantize_channels(np.ones(shape, np.float32), xp.qs8, axis=0)
        assert (codes.shape, scales.tolist()) == (shape, [1] * shape[0])


def test_activations_are_quantized_under_compile(device):
    weights, bias = uneven((24, 64), 1), random(24)
    w, w_scales = xp.quantize_channels(weights, xp.qasymm8_signed, axis=0)

    @xp.compile
    def layer(x):
        codes, scales = xp.quantize_channels(x, xp.qasymm8_signed, axis=0)
        return xp.matmul(codes, w.T, channel_scales=w_scales) * scales[:, None] + bias

    for x in (uneven((7, 64), 2), uneven((7, 64), 3) * 1e4):
        sizes = np.outer(np.linalg.norm(x, axis=1), np.linalg.norm(weights, axis=1))
        assert (abs(np.asarray(layer(xp.asarray(x))) - x @ weights.T - bias) < sizes / 200).all()
    assert layer.traces == 1


def test_a_convolution_takes_the_scales():
    x, w = random((1, 12, 8)), np.moveaxis(uneven((5, 24)).reshape(5, 3, 8), 0, -1)
    codes, scales = xp.quantize_channels(w, xp.qasymm8_signed, axis=-1)
    expected = sum(x[:, tap : tap + 10] @ w[tap] for tap in range(3))
    found = np.asarray(xp.conv1d(x, codes, channel_scales=scales))
    assert (abs(found - expected) < abs(expected).max(axis=1) / 50).all()


@pytest.mark.parametrize("rows", [(), (9,)])
@pytest.mark.parametrize("quantized", ["", "b", "ab", "abc"])
def test_addmm_scales_the_product_and_not_c(device, rows, quantized):
    rng = np.random.default_rng(0)
    shapes = {"c": (*rows, 11), "a": (*rows, 20), "b": (20, 11)}
    c, a, b = hosts = [np.float32(rng.integers(-4, 5, shape)) for shape in shapes.values()]
    scales, dtype = np.float32(rng.integers(-4, 5, 11) / 4), xp.qasymm8(0.5, 30)
    arrays = [
        xp.asarray(x, dtype if name in quantized else None)
        for name, x in zip(shapes, hosts, strict=True)
    ]
    expected = 2 * (a @ b) * scales - 3 * c
    assert_equal(xp.addmm(*arrays, alpha=2, beta=-3, channel_scales=scales), expected)
    if quantized == "abc":
        found = xp.addmm(*arrays, alpha=2, beta=-3, channel_scales=scales, out_dtype=xp.qs16(2))
        np.testing.assert_array_equal(np.asarray(found), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: xp.quantize_channels(x, xp.qs8(3), axis=0), "quantize_channels: needs one of"),
        (lambda x: xp.quantize_channels(x, xp.qs8, axis=2), "quantize_channels: axis 2"),
        (lambda x: xp.quantize_channels(x * 1j, xp.qs8, axis=0), "only real numbers"),
        (lambda x: xp.addmm(x, x, x, channel_scales=x), r"addmm: channel_scales .* \(3,\)"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(xp.ones((3, 3), dtype=xp.float32))
