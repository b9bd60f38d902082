"""What comes before a product or a convolution is computed as it is loaded, with the same bits."""

import numpy as np
import pytest

import clarray as xp
from tests.graph.support import assert_same_bits, launched, start_afresh, unfused
from tests.nn.test_conv_pool_col2im import convolved, plain
from tests.support import random, wide


@pytest.fixture(autouse=True)
def _no_tensor_cores(device, two_cores):
    """Their operands come by asynchronous copies, and so are stored."""
    traits = xp.default_device()._traits
    with xp.use_device(device._posing_as(traits._replace(ptx_capability=0))):
        yield


def check(function, hosts, kernels, expected=None):
    arrays = [*map(xp.asarray, hosts)]
    actual, names = launched(xp.fuse(function), *arrays)
    assert_same_bits([actual], [unfused(function, *arrays)])
    assert kernels in (None, sum("of parts" not in name for name in names)), names
    if expected is None:
        expected = function(*map(wide, hosts))
    tolerance = 50 * np.finfo(actual.dtype).eps * abs(expected).max()
    np.testing.assert_allclose(np.asarray(actual), expected, atol=tolerance)


def arrays(*shapes, dtype="float32"):
    return [random(shape, dtype, seed) for seed, shape in enumerate(shapes)]


@pytest.mark.parametrize(("rows", "depth", "columns"), [(1024, 64, 32), (333, 101, 19)])
def test_rows_and_columns_are_scaled_as_they_are_loaded(rows, depth, columns):
    hosts = arrays((rows, depth), depth, (rows, 1), (depth, columns), columns)
    check(lambda x, mean, gain, w, bias: abs((x - mean) * gain / 3 @ w + bias), hosts, 1)


def test_the_second_factor_and_batches():
    hosts = arrays((3, 17, 70), (3, 70, 301), (70, 1))
    check(lambda w, x, shift: w @ (x * x + shift), hosts, 1)


def test_both_factors_of_views():
    hosts = arrays((60, 1400), (701, 50))
    check(lambda x, y: (x[:, ::-2] + 1) @ (2 - y[1:]), hosts, 1)


def test_float16_is_rounded_before_it_is_multiplied():
    x, w = random((700, 50), "uint8"), random((50, 20), "float16")
    expected = wide((x / np.float16(255)).astype("float16")) @ wide(w)
    check(lambda x, w: x.astype("float16") / 255 @ w, [x, w], 1, expected)


@pytest.mark.parametrize(("channels", "size", "stride"), [(16, 3, 1), (3, 4, 4), (12, 1, 1)])
def test_padding_stays_zero(channels, size, stride):
    x, skip, w = arrays(*[(2, 70, 80, channels)] * 2, (size, size, channels, 8))
    options = {"stride": stride, "padding": size // 3}
    expected = convolved(wide(x) + wide(skip) + 3, wide(w), **plain(2, **options))
    check(lambda x, skip, w: xp.conv2d(x + skip + 3, w, **options), [x, skip, w], 1, expected)


def test_an_image_that_is_scaled_by_channel_is_stored():
    x, gain, w = arrays((1, 50, 50, 16), 16, (3, 3, 16, 8))
    expected = convolved(wide(x) * gain, wide(w), **plain(2))
    check(lambda x, gain, w: xp.conv2d(x * gain, w), [x, gain, w], 2, expected)


def test_what_lies_between_two_products_follows_the_first():
    x, w = map(xp.asarray, arrays((1024, 64), (64, 64)))
    _, names = launched(xp.fuse(lambda: abs(x @ w + 1) @ w))
    assert [name for name in names if "of parts" not in name] == [
        "fused matmul, add, abs",
        "matmul",
    ]


def test_a_result_may_overwrite_what_a_factor_came_from():
    def update(x, w):
        x = x.copy()
        x[...] = (x + 1) @ w
        x[...] = (x - 1) @ w
        return x

    hosts = arrays((1024, 64), (64, 64))
    x, w = map(xp.asarray, hosts)
    assert_same_bits([xp.fuse(update)(x, w)], [unfused(update, x, w)])


def test_a_complex_epilogue():
    check(lambda x, w: (x + 1) @ w * 1j, arrays((1024, 64), (64, 32)), None)


def test_unchanged_code(monkeypatch):
    x, mean, w = map(xp.asarray, arrays((1024, 64), 64, (64, 32)))
    expected = unfused(lambda: (x - mean) @ w)
    start_afresh(monkeypatch, is_hot=True)
    actual, names = launched(lambda: (x - mean) @ w)
    assert names == ["fused subtract, matmul"]
    assert_same_bits([actual], [expected])
