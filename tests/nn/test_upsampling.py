"""Transposed convolutions and resize, against their definitions in float64."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import clarray as xp
from tests.device_needs import held
from tests.nn import references
from tests.support import assert_close, assert_equal, pairs, random

TRANSPOSED = {1: xp.nn.conv_transpose1d, 2: xp.nn.conv_transpose2d, 3: xp.nn.conv_transpose3d}


def whole(shape, dtype="float32", seed=0):
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(dtype)


def channels_first(rank):
    return "NC" + "DHW"[-rank:]


def transposed_options(data, rank):
    def each(*choices):
        return [data.draw(st.sampled_from(choices)) for _ in range(rank)]

    return {
        "stride": each(2, 1, 3, 4),
        "padding": [*zip(each(0, 1, 3), each(0, 1, 2), strict=True)],
        "output_padding": each(0, 0, 1, 3),
        "dilation": each(1, 1, 2, 3),
    }


@given(data=st.data())
def test_conv_transpose(data):
    def draw(*choices):
        return data.draw(st.sampled_from(choices))

    rank, groups = draw(1, 2, 3), draw(1, 1, 2)
    inputs, outputs = draw((3, 5), (3, 5), (1, 1), (0, 2), (2, 0))
    image, kernel = ([draw(*sizes) for _ in range(rank)] for sizes in ((4, 1, 5), (2, 1, 3, 5)))
    x = data.draw(pairs((draw(2, 1, 1, 0), groups * inputs, *image), values=whole))
    w = data.draw(pairs((groups * inputs, outputs, *kernel), values=whole))
    bias, options = whole(groups * outputs), transposed_options(data, rank)
    axes = zip(image, kernel, *options.values(), strict=True)
    assume(all((n - 1) * s + (k - 1) * d + 1 + o >= sum(p) for n, k, s, p, o, d in axes))
    expected = references.conv_transpose(x.host, w.host, **options, groups=groups)
    expected = (expected + bias.reshape(-1, *[1] * rank)).astype("float32")
    options |= {"groups": groups, "bias": bias}
    if draw(False, True):
        actual = TRANSPOSED[rank](x.array, w.array, **options, layout=channels_first(rank))
    else:
        grouped = w.host.reshape(groups, inputs, outputs, *kernel)
        filters = np.moveaxis(grouped, (1, 0, 2), (-3, -2, -1))
        filters = filters.reshape(*kernel, inputs, groups * outputs)
        actual = xp.moveaxis(
            TRANSPOSED[rank](xp.moveaxis(x.array, 1, -1), filters, **options), -1, 1
        )
    assert_equal(actual, expected)


@pytest.mark.parametrize(("kernel", "cut"), [(5, (1, 1)), (6, (1, 2)), (2, (0, -1))])
def test_same_padding_multiplies_the_size_by_the_stride(kernel, cut):
    x, w = whole((1, 3, 4)), whole((3, 5, kernel))
    expected = references.conv_transpose(x, w, [3], [cut], [0], [1]).astype("float32")
    assert expected.shape == (1, 5, 12)
    assert_equal(xp.nn.conv_transpose1d(x, w, stride=3, padding="same", layout="NCW"), expected)


def test_an_input_with_no_pixels_leaves_the_bias():
    actual = xp.nn.conv_transpose1d(whole((1, 0, 3)), whole((3, 3, 5)), whole(5))
    assert_equal(actual, np.broadcast_to(whole(5), (1, 2, 5)))


@pytest.mark.parametrize("kernel", [1, 4])
def test_quantized_operands_are_rounded_once(kernel):
    x, w, bias = whole((1, 4, 3, 5), seed=1), whole((4, 3, kernel, kernel)), whole(6) + 0.125
    scales, result = np.array([1, 2, 4, 0.5, 1, 2], "float32"), xp.qasymm8(0.5, 10)
    sums = references.conv_transpose(x, w, [2, 2], [(0, 0)] * 2, [0, 0], [1, 1], groups=2)
    exact = sums * scales[:, None, None] + bias[:, None, None]
    codes = (xp.asarray(each).astype(xp.qasymm8(0.25, 100)) for each in (x, w))
    options = {"activation": (-2, 100), "out_dtype": result, "channel_scales": scales}
    actual = xp.nn.conv_transpose2d(*codes, bias, stride=2, groups=2, layout="NCHW", **options)
    assert actual.dtype == result
    assert_equal(
        actual.astype(xp.float32), (np.rint(exact.clip(-2, 100) * 2) / 2).astype("float32")
    )


def test_rearranged_weights_are_kept_until_they_are_written():
    x, w, bias = whole((2, 3, 4)), whole((3, 5, 2)), whole(5)
    arrays = [xp.asarray(each) for each in (x.mT.copy(), w.transpose(2, 0, 1).copy(), bias)]
    for _ in range(2):
        expected = references.conv_transpose(x, w, [2], [(0, 0)], [0], [1]).mT + bias
        for _ in range(3):
            with xp.profile() as ran:
                assert_equal(xp.nn.conv_transpose1d(*arrays, stride=2), expected.astype("float32"))
        assert len(ran.kernels) <= 2
        for each in (w, bias, *arrays[1:]):
            each[...] += 1


def test_upsampling_under_fuse_and_compile():
    def block(x, w):
        larger = xp.nn.conv_transpose2d(x, w, stride=2, padding=1, layout="NCHW")
        return xp.nn.resize(larger + 1, (9, 5), mode="linear", layout="NCHW")

    x, w = whole((2, 3, 4, 5)), whole((3, 5, 3, 3))
    larger = references.conv_transpose(x, w, [2, 2], [(1, 1)] * 2, [0, 0], [1, 1])
    expected = references.resize(larger + 1, (9, 5), "linear")
    for run in (xp.compile(block), xp.fuse(block)):
        assert_close(run(xp.asarray(x), xp.asarray(w)), expected, "float32", scale=100)


@given(data=st.data())
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize(device, mode, data):
    def draw(*choices):
        return data.draw(st.sampled_from(choices))

    rank = draw(1, 2, 3)
    image = [draw(5, 1, 2, 12) for _ in range(rank)]
    size = [draw(2 * old, old, 1, 3, 19, 19, 0) for old in image]
    x = data.draw(pairs((draw(2, 1, 1, 0), draw(3, 1, 16, 11), *image)))
    options = {"mode": mode, "align_corners": mode != "nearest" and draw(False, True)}
    if draw(False, True):
        actual = xp.nn.resize(x.array, size, layout=channels_first(rank), **options)
    else:
        actual = xp.moveaxis(xp.nn.resize(xp.moveaxis(x.array, 1, -1), size, **options), -1, 1)
    expected = references.resize(x.host, size, **options)
    assert_close(actual, expected, "float32", ulps=0 if mode == "nearest" else 4, scale=4)


@pytest.mark.parametrize("dtype", held(["float16", "float64"]))
def test_resize_rounds_once(device, dtype):
    x = random((1, 2, 5, 6), dtype)
    actual = xp.nn.resize(x, 11, mode="cubic", layout="NCHW")
    ulps, scale = (1, 0.01) if dtype == "float16" else (32, 4)
    assert_close(actual, references.resize(x, (11, 11), "cubic"), dtype, ulps, scale)


@pytest.mark.parametrize("dtype", held(["bool", "complex128"]))
def test_nearest_keeps_any_dtype(device, dtype):
    x = random((1, 2, 5, 6), dtype)
    assert_equal(xp.nn.resize(x, 11, layout="NCHW"), references.resize(x, (11, 11)))


def test_nearest_by_whole_factors_is_one_copy():
    x = random((2, 3, 4, 64))
    array = xp.asarray(x)
    with xp.profile() as ran:
        assert_equal(xp.nn.resize(array, (6, 12)), x.repeat(2, 1).repeat(3, 2))
    assert len(ran.kernels) == 1


def test_a_result_too_large_for_the_cache():
    x = random((1, 150, 130, 16))
    expected = references.resize(np.moveaxis(x, -1, 1), (530, 500))
    assert_equal(xp.nn.resize(x, (530, 500)), np.moveaxis(expected, 1, -1))


def test_ragged_lines_too_large_for_the_cache():
    x = random((1, 70, 201, 3))
    expected = references.resize(np.moveaxis(x, -1, 1), (7001, 201), "linear")
    actual = xp.nn.resize(x, (7001, 201), mode="linear")
    assert_close(actual, np.moveaxis(expected, 1, -1), "float32", scale=4)


def test_resize_of_integers_and_quantized_values():
    values = np.array([[[0], [4]]], "uint8")
    codes = xp.asarray(values).astype(xp.qasymm8(0.5, 3))
    assert xp.nn.resize(codes, 3).dtype == codes.dtype
    assert xp.nn.resize(codes, 3).tolist() == [[[0], [0], [4]]]
    for x in (values, codes):
        assert xp.nn.resize(x, 4, mode="linear").tolist() == [[[0], [1], [3], [4]]]


X, W = np.zeros((1, 4, 6), "float32"), np.zeros((2, 6, 4), "float32")


@pytest.mark.parametrize(
    ("w", "options", "message"),
    [
        (W[0], {}, r"x and w need 3 axes each, not x of shape \(1, 4, 6\) and w of shape \(6, 4\)"),
        (W[:, :5], {}, r"with groups=1, w needs the shape \(\*kernel, Cin / groups, Cout\)"),
        (W[:, :2], {"groups": 3}, "with groups=3"),
        (W, {"groups": 0}, "with groups=0"),
        (W, {"layout": "NCW"}, r".*\(Cin, Cout / groups, \*kernel\)"),
        (W[:0], {}, "the kernel size must be"),
        (W, {"bias": [1.0]}, r"bias must have shape \(4,\), not \(1,\)"),
        (W, {"stride": 0}, "stride must be"),
        (W, {"output_padding": -1}, "output_padding must be"),
        (W, {"padding": 3}, r"padding 3 leaves a result of size \(-1,\)"),
        (W, {"padding": "full"}, "padding must be"),
        (W, {"activation": "gelu"}, "activation must be"),
    ],
)
def test_wrong_transposed_convolutions(w, options, message):
    with pytest.raises(ValueError, match=f"^conv_transpose1d: {message}"):
        xp.nn.conv_transpose1d(X, w, **options)


@pytest.mark.parametrize(
    ("x", "size", "options", "message"),
    [
        (X[0], 2, {}, r"needs a batch axis.* \(4, 6\)"),
        (X, (2, 2), {}, "size must be one integer or 1"),
        (X, -1, {}, "size must be"),
        (X, 2, {"mode": "bilinear"}, "mode must be .* not 'bilinear'"),
        (X, 2, {"align_corners": True}, "align_corners needs"),
        (X, 2, {"layout": "NCHW"}, "layout must be"),
        (X[:, :0], 2, {}, r"x of shape \(1, 0, 6\) has no pixels"),
    ],
)
def test_wrong_resizes(x, size, options, message):
    with pytest.raises(ValueError, match=f"^resize: {message}"):
        xp.nn.resize(x, size, **options)
