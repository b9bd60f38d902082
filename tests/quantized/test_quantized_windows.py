"""Convolutions, pooling, col2im and im2col on codes."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clarray as xp
from tests import quantized_nn_model as model
from tests.nn.test_conv_pool_col2im import (
    CONVOLUTIONS,
    convolved,
    first,
    geometries,
    last,
    plain,
    taps_of,
)
from tests.quantized_model import each, quantize
from tests.quantized_nn_model import (
    assert_codes,
    coded,
    coded_pairs,
    dtypes_of,
    result_dtypes,
    steps,
)
from tests.support import assert_close, random

U8, S8 = xp.qasymm8(0.02, 131), xp.qasymm8_signed(0.05, -7)
# Groups, and the input channels and the filters of each.
CHANNELS = [(1, 3, 5), (2, 5, 3), (16, 1, 1), (1, 8, 12)]


def expected_convolution(x, w, dtypes, bias=0, scales=None, bounds=(-np.inf, np.inf), **options):
    dx, dw, dy = dtypes
    if np.asarray(bias).dtype.kind == "f":
        factors = 1 if scales is None else scales
        bias = each(lambda b, s: model.bias_steps(b, *dtypes, s), "int64", bias, factors)
    sums = convolved(steps(x, dx), steps(w, dw), **options) + bias
    codes = each(lambda t, s: model.product(t, *dtypes, s), dy.storage, sums, scales)
    return np.clip(codes, *(quantize(bound, dy) for bound in bounds))


def check_convolution(data, families, per_channel=False, views=False):
    size, kernel, options = data.draw(geometries())
    activation = data.draw(st.sampled_from([None, "relu", (-0.5, 1.0)]))
    channels_first = data.draw(st.booleans())
    groups, inputs, filters = data.draw(st.sampled_from(CHANNELS if views else CHANNELS[:3]))
    rank, outputs, depth = len(size), groups * filters, math.prod(kernel) * inputs
    if len(families) == 1:
        dx = dw = dy = data.draw(dtypes_of(families[0]))
    else:
        dx, dw = (data.draw(dtypes_of(family)) for family in families[:2])
        dy = data.draw(result_dtypes(families[2], dx, dw, depth))
    x = data.draw(coded_pairs((1, *size, groups * inputs), dx, views, model.codes_near(dx)))
    w = data.draw(coded_pairs((*kernel, inputs, outputs), dw, False, model.codes_near(dw)))
    real_bias = random(outputs, seed=depth) * np.float32(20 * dy.scale)
    bias = data.draw(st.sampled_from([real_bias, random(outputs, "int32") >> 19]))
    scales = abs(random(outputs, seed=1)) if per_channel else None
    keywords = {"activation": activation, "groups": groups, "channel_scales": scales, **options}
    keywords["out_dtype"] = None if len(families) == 1 else dy
    if channels_first:
        weights, layout = w.array.transpose(rank + 1, rank, *range(rank)), "NC" + "DHW"[-rank:]
        actual = last(CONVOLUTIONS[rank](first(x.array), weights, bias, layout=layout, **keywords))
    else:
        actual = CONVOLUTIONS[rank](x.array, w.array, bias, **keywords)
    bounds = {None: (-np.inf, np.inf), "relu": (0, np.inf)}.get(activation, activation)
    expected = expected_convolution(
        x.host, w.host, (dx, dw, dy), bias, scales, bounds, groups=groups, **options
    )
    assert_codes(actual, expected, dy)


@given(data=st.data())
def test_convolution_of_views_equals_the_model(device, data):
    check_convolution(data, ["qasymm8", "qasymm8_signed", "qasymm8"], per_channel=True, views=True)


@pytest.mark.parametrize("families", ["qasymm8_signed qasymm8 qasymm8_signed", "qs8", "qs16"])
@given(data=st.data())
def test_convolution_equals_the_model(families, data):
    check_convolution(data, families.split())


def test_a_fixed_point_bias_has_the_format():
    dtype = xp.qs8(4)
    x, w = coded([[[3], [-5], [127]]], dtype), coded([[[8, 16, 1]]], dtype)
    actual = xp.conv1d(x, w, coded([1, 100, -128], dtype))
    assert_codes(actual, [[[3, 103, -128], [-1, 95, -128], [65, 127, -120]]], dtype)


def test_a_real_bias_is_rounded_to_even_only_for_a_quantized_result():
    unit = xp.qasymm8_signed(0.5, 0)
    x, w = coded(np.zeros((1, 1, 2)), unit), coded(np.zeros((1, 2, 9)), unit)
    bias = np.float32([0.125, 0.375, -0.625, 0.13, 1e-30, np.nan, 1e30, -np.inf, 2.0**28])
    np.testing.assert_array_equal(np.asarray(xp.conv1d(x, w, bias))[0, 0], bias)
    dy = xp.qasymm8_signed(0.25, 0)
    assert_codes(xp.conv1d(x, w, bias, out_dtype=dy), [[[0, 2, -2, 1, 0, 0, 127, -128, 127]]], dy)


def test_convolution_over_several_tiles_on_a_small_gpu(small_gpu):
    x, w = random((2, 9, 9, 36), "uint8", 1), random((3, 3, 36, 40), "int8", 2)
    dy = xp.qasymm8(2.0, 100)
    actual = xp.conv2d(coded(x, U8), coded(w, S8), padding=1, out_dtype=dy)
    assert_codes(actual, expected_convolution(x, w, (U8, S8, dy), **plain(2, padding=1)), dy)


@pytest.mark.parametrize(("groups", "float_image"), [(1, False), (1, True), (8, True)])
def test_convolution_into_float32(groups, float_image):
    x = coded(random((1, 6, 7, 8), "uint8", 1), U8)
    w = coded(random((3, 3, 8 // groups, 8), "int8", 2), S8)
    bias, scales = random(8, seed=3), abs(random(8, seed=4))
    image = xp.dequantize(x) if float_image else x
    actual = xp.conv2d(
        image, w, bias, padding=1, groups=groups, activation="relu", channel_scales=scales
    )
    sums = convolved(np.asarray(x), np.asarray(w), groups, **plain(2, padding=1))
    assert actual.dtype == np.float32
    assert (abs(np.asarray(actual) - np.maximum(sums * scales + bias, 0)) < 1e-4).all()


def test_new_parameters_build_nothing(unfused):
    x, w = (xp.asarray(random(shape, "uint8")) for shape in ((1, 6, 6, 8), (3, 3, 8, 8)))

    def run(index):
        dtype, vector = xp.qasymm8(0.01 * index, index), random(8, seed=index)
        options = {"activation": (0, index), "channel_scales": vector, "out_dtype": dtype}
        y = xp.conv2d(x.view(dtype), w.view(dtype), vector, **options)
        xp.col2im(xp.im2col(y, 2, padding=1), y.shape[2:], 2, padding=1)
        xp.avg_pool(xp.max_pool(y, 2), 2, out_dtype=xp.qasymm8(index, 0))

    run(1)
    builds = xp.cache_info().builds
    for index in range(2, 8):
        run(index)
    assert xp.cache_info().builds == builds


@pytest.mark.parametrize("family", ["qasymm8", "qs16"])
@given(data=st.data(), geometry=geometries(), channels=st.sampled_from([3, 16]))
def test_pooling_equals_the_model(family, data, geometry, channels):
    size, kernel, options = geometry
    dtype, count_padding = data.draw(dtypes_of(family)), data.draw(st.booleans())
    dy = data.draw(st.just(dtype) | dtypes_of(family))
    x = data.draw(coded_pairs((1, *size, channels), dtype, family == "qasymm8"))
    largest = taps_of(x.host, kernel, dtype.min_code, **options).max(0)
    assert_codes(xp.max_pool(x.array, kernel, **options), largest, dtype)

    sums = taps_of(steps(x.host, dtype), kernel, **options).sum(0)
    counts = taps_of(np.ones(x.host.shape, int), kernel, count_padding, **options).sum(0)
    options = {**options, "count_padding": count_padding}
    expected = each(lambda total, n: model.mean(total, n, dtype, dy), dy.storage, sums, counts)
    assert_codes(xp.avg_pool(x.array, kernel, out_dtype=dy, **options), expected, dy)
    mean = dtype.scale * sums / np.maximum(counts, 1)
    assert_close(xp.avg_pool(x.array, kernel, **options), mean, "float32")


def test_pooling_on_a_small_gpu(small_gpu):
    x, options = random((2, 9, 9, 16), "uint8"), plain(2, stride=2, padding=1)
    sums = taps_of(steps(x, U8), (3, 3), **options).sum(0)
    expected = each(lambda total: model.mean(total, 9, U8, S8), S8.storage, sums)
    assert_codes(xp.avg_pool(coded(x, U8), 3, out_dtype=S8, **options), expected, S8)


def test_means_round_to_even_and_do_not_wrap():
    x = coded([[[1], [2], [2], [3], [-1], [-2]]], S8)
    assert_codes(xp.avg_pool(x, 2, out_dtype=S8), [[[1], [3], [-1]]], S8)
    dtype = xp.qs16(3)
    x = coded(np.full((1, 70_000, 1), -32768), dtype)
    assert_codes(xp.avg_pool(x, 70_000, out_dtype=dtype), [[[-32768]]], dtype)


def test_the_mean_of_floats_can_be_quantized():
    x = random((1, 4, 6, 3), "int8").astype(np.float32) / 16
    mean = x.reshape(1, 2, 2, 3, 2, 3).mean((2, 4))
    expected = each(lambda value: quantize(value, S8), S8.storage, mean)
    assert_codes(xp.avg_pool(x, 2, out_dtype=S8), expected, S8)


@pytest.mark.parametrize("family", ["qasymm8_signed", "qs16"])
@given(data=st.data(), geometry=geometries(rounds=False))
def test_im2col_pads_with_zero_and_col2im_saturates_once(device, family, data, geometry):
    size, kernel, options = geometry
    dtype = data.draw(dtypes_of(family))
    x = random((2, *size, 1), dtype.storage)
    columns = taps_of(x, kernel, dtype.zero_point, **options).swapaxes(0, 1)
    shape = (2, math.prod(kernel), -1)
    assert_codes(
        xp.im2col(first(coded(x, dtype)), kernel, **options), columns.reshape(shape), dtype
    )

    pixels = np.arange(x.size).reshape(x.shape)
    places = taps_of(pixels, kernel, x.size, **options).swapaxes(0, 1).reshape(shape)
    cols = data.draw(coded_pairs(places.shape, dtype))
    sums = np.full(x.size + 1, dtype.zero_point)
    np.add.at(sums, places, steps(cols.host, dtype))
    expected = sums[:-1].clip(dtype.min_code, dtype.max_code).reshape(2, 1, *size)
    assert_codes(xp.col2im(cols.array, size, kernel, **options), expected, dtype)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: xp.conv1d(x, x.view(xp.uint8)), "conv1d.*uint8.*dequantize"),
        (lambda x: xp.conv1d(x, x, [1, 2]), "must be int32 codes.*not int64"),
        (lambda x: xp.conv1d(x, x, channel_scales=xp.ones(2, dtype=xp.complex64)), "complex64"),
        (lambda x: xp.conv1d(x, x, out_dtype=xp.uint8), "stored as uint8"),
        (lambda x: xp.avg_pool(x, 1, out_dtype=xp.uint8), "floating or quantized, not uint8"),
    ],
)
def test_bad_dtypes(call, message):
    with pytest.raises(TypeError, match=message):
        call(coded(np.ones((2, 2, 2)), U8))
