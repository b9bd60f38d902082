"""Convolutions, pooling, col2im and im2col."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clarray as xp
from tests.device_needs import widest
from tests.support import FLOATS, assert_close, assert_equal, pairs, random, wide

CONVOLUTIONS = {1: xp.conv1d, 2: xp.conv2d, 3: xp.conv3d}


@st.composite
def geometries(draw, rounds=True):
    """Draw an image size, a kernel size and the options that go with them."""
    rank = draw(st.integers(1, 3))

    def per_axis(values):
        return draw(st.tuples(*[values] * rank))

    kernel, dilation = per_axis(st.integers(1, 3)), per_axis(st.sampled_from([1, 1, 2]))
    padding = per_axis(st.tuples(st.integers(0, 3), st.integers(0, 3)))
    room = per_axis(st.integers(0, 40 // rank**2 + 2))
    axes = zip(kernel, dilation, padding, room, strict=True)
    size = tuple(max(d * (k - 1) + 1 - sum(pad), 1) + more for k, d, pad, more in axes)
    stride = draw(st.sampled_from([(1,) * rank, per_axis(st.integers(1, 3))]))
    options = {"stride": stride, "padding": padding, "dilation": dilation}
    if rounds:
        options["rounding"] = draw(st.sampled_from(["floor", "ceil"]))
    return size, kernel, options


def taps_of(x, kernel, fill=0, *, stride, padding, dilation, rounding="floor"):
    """Return, for each tap in C order, its pixel in every window of the (N, ..., C) array `x`."""
    pads, counts = [], []
    for size, k, s, (before, after), d in zip(
        x.shape[1:-1], kernel, stride, padding, dilation, strict=True
    ):
        room = size + before + after - d * (k - 1) - 1
        extra = -room % s if rounding == "ceil" else 0
        pads.append((before, after + extra))
        counts.append((room + extra) // s + 1)
    padded = np.pad(x, [(0, 0), *pads, (0, 0)], constant_values=fill)
    views = []
    for tap in itertools.product(*map(range, kernel)):
        axes = zip(tap, dilation, stride, counts, strict=True)
        views.append(padded[:, *(slice(t * d, t * d + (n - 1) * s + 1, s) for t, d, s, n in axes)])
    return np.stack(views)


def convolved(x, w, groups=1, **options):
    taps = taps_of(wide(x), w.shape[:-2], **options)
    split = taps.reshape(*taps.shape[:-1], groups, w.shape[-2])
    filters = wide(w).reshape(len(taps), w.shape[-2], groups, w.shape[-1] // groups)
    sums = np.einsum("t...gc,tcgf->...gf", split, filters, optimize=True)
    return sums.reshape(*sums.shape[:-2], w.shape[-1])


def check_convolution(actual, x, w, bias=0.0, bounds=(-np.inf, np.inf), **options):
    expected = np.clip(convolved(x, w, **options) + bias, *bounds)
    magnitude = convolved(abs(x), abs(w), **options) + abs(bias)
    assert_close(actual, expected, x.dtype, 1, magnitude * (0.01 if x.dtype == "float16" else 16))


def plain(rank, stride=1, padding=0):
    return {
        "stride": (stride,) * rank,
        "padding": ((padding,) * 2,) * rank,
        "dilation": (1,) * rank,
    }


def first(x):
    return x.transpose(0, x.ndim - 1, *range(1, x.ndim - 1))


def last(x):
    return x.transpose(0, *range(2, x.ndim), 1)


@pytest.mark.parametrize("dtype", FLOATS)
@given(
    data=st.data(),
    geometry=geometries(),
    channels=st.sampled_from(
        [(1, 1, 1), (1, 3, 5), (1, 8, 20), (2, 4, 4), (3, 5, 2), (20, 1, 1), (2, 1, 3)]
    ),
    activation=st.sampled_from([None, "relu", (-0.5, 1.0)]),
    channels_first=st.booleans(),
)
def test_convolution(device, dtype, data, geometry, channels, activation, channels_first):
    (size, kernel, options), (groups, inputs, filters) = geometry, channels
    rank = len(size)
    x = data.draw(pairs((data.draw(st.integers(1, 2)), *size, groups * inputs), dtype))
    w = data.draw(pairs((*kernel, inputs, groups * filters), dtype))
    bias = data.draw(st.none() | pairs((groups * filters,), dtype))
    given_options = {
        **options,
        "groups": groups,
        "activation": activation,
        "bias": bias and bias.array,
    }
    if channels_first:
        weights = w.array.transpose(rank + 1, rank, *range(rank)).copy()
        layout = "NC" + "DHW"[-rank:]
        actual = last(
            CONVOLUTIONS[rank](first(x.array).copy(), weights, layout=layout, **given_options)
        )
    else:
        actual = CONVOLUTIONS[rank](x.array, w.array, **given_options)
    bounds = {None: (-np.inf, np.inf), "relu": (0, np.inf)}.get(activation, activation)
    check_convolution(
        actual, x.host, w.host, wide(bias.host) if bias else 0, bounds, groups=groups, **options
    )


@pytest.mark.parametrize(("inputs", "filters"), [(32, 64), (3, 64), (21, 131), (16, 288)])
def test_convolution_over_several_tiles(device, inputs, filters):
    x, w = random((2, 5, 12, 13, inputs), seed=1), random((3, 3, 3, inputs, filters), seed=2)
    check_convolution(xp.conv3d(x, w, padding=1), x, w, **plain(3, padding=1))


def test_convolution_on_a_small_gpu(small_gpu):
    x, w = random((2, 9, 9, 8), seed=1), random((3, 3, 8, 12), seed=2)
    check_convolution(xp.conv2d(x, w, stride=2), x, w, **plain(2, stride=2))


def test_channels_first_takes_pytorchs_order(device):
    x, w = np.arange(16.0).reshape(1, 2, 2, 2, 2), np.arange(1.0, 9).reshape(2, 2, 1, 1, 2)
    expected = np.array([62.0, 82, 102, 122, 134, 186, 238, 290]).reshape(1, 2, 2, 2, 1)
    assert_equal(xp.conv3d(x, w, layout="NCDHW"), expected)


def test_rounding_and_named_padding(device):
    x, w = np.arange(1.0, 6).reshape(1, 5, 1), np.array([1.0, 10]).reshape(2, 1, 1)
    assert xp.conv1d(x, w, stride=2, padding="valid")[0, :, 0].tolist() == [21, 43]
    assert xp.conv1d(x, w, stride=2, rounding="ceil")[0, :, 0].tolist() == [21, 43, 5]
    assert xp.conv1d(x, w, padding="same")[0, :, 0].tolist() == [21, 32, 43, 54, 5]


@pytest.mark.parametrize("rounding", ["floor", "ceil"])
def test_same_padding_gives_size_over_stride_with_either_rounding(rounding):
    x = np.arange(6).reshape(1, 6, 1)
    pooled = xp.max_pool(x, 1, stride=2, padding="same", rounding=rounding)
    assert pooled[0, :, 0].tolist() == [0, 2, 4]


def test_scales_come_before_the_bias_and_nan_survives_relu(device):
    x, w = np.float32([[[1, 2], [np.nan, 0]]]), np.ones((1, 2, 2), np.float32)
    actual = xp.conv1d(
        x, w, np.float32([1, 1]), channel_scales=np.float32([2, -2]), activation="relu"
    )
    assert_equal(actual, np.float32([[[7, 0], [np.nan, np.nan]]]))


def test_convolution_of_empty_arrays(device):
    assert xp.conv2d(xp.ones((0, 4, 4, 3)), xp.ones((2, 2, 3, 5))).shape == (0, 3, 3, 5)
    assert_equal(
        xp.conv1d(xp.ones((1, 4, 0)), xp.ones((2, 0, 2)), [1.0, 2.0]), np.tile([1.0, 2], (1, 3, 1))
    )


def test_positions_times_patch_size_may_pass_32_bits():
    # 400,000 positions of 13,824 values each; broadcasting keeps the input itself small.
    x = xp.broadcast_to(xp.ones(512, xp.float32), (1, 42, 102, 102, 512))
    actual = xp.conv3d(x, xp.ones((3, 3, 3, 512, 1), xp.float32))
    assert_equal(actual, np.full((1, 40, 100, 100, 1), 13_824, np.float32))


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32"])
@given(
    data=st.data(),
    geometry=geometries(),
    channels=st.sampled_from([1, 3, 16, 21]),
    flag=st.booleans(),
)
def test_pooling(device, dtype, data, geometry, channels, flag):
    size, kernel, options = geometry
    x = data.draw(pairs((2, *size, channels), dtype))
    lowest = 0 if dtype == "uint8" else -np.inf
    expected = taps_of(x.host, kernel, lowest, **options).max(0)
    assert_equal(xp.max_pool(x.array, kernel, **options), expected)
    layout = "NC" + "DHW"[-len(size) :]
    assert_equal(
        last(xp.max_pool(first(x.array).copy(), kernel, layout=layout, **options)), expected
    )
    counts = taps_of(np.ones(x.host.shape), kernel, int(flag), **options).sum(0)
    with np.errstate(invalid="ignore"):
        mean = taps_of(x.host.astype(float), kernel, **options).sum(0) / counts
    actual = xp.avg_pool(x.array, kernel, count_padding=flag, **options)
    assert_close(actual, mean, "float64" if dtype == "uint8" else dtype, 4, scale=2)


def test_a_mean_counts_the_overhang_as_padding(device):
    x = np.arange(5, dtype="float32").reshape(1, 5, 1)
    assert xp.avg_pool(x, 2, rounding="ceil")[0, :, 0].tolist() == [0.5, 2.5, 2]
    assert xp.avg_pool(x, 2, rounding="ceil", count_padding=False)[0, -1, 0].item() == 4


def test_ceil_mode_does_not_count_the_overhang(device):
    x = np.float32([1, 2, 3, 4]).reshape(1, 4, 1)
    for rounding, padding, expected in [
        ("ceil_mode", 0, [2, 3.5]),
        ("ceil_mode", 1, [1, 3, 2]),
        ("ceil", 0, [2, 7 / 3]),
        ("ceil", 1, [1, 3, 4 / 3]),
    ]:
        found = xp.avg_pool(x, 3, stride=2, padding=padding, rounding=rounding)
        assert_close(found[0, :, 0], np.array(expected), "float32")


@given(geometry=geometries(rounds=False))
def test_ceil_mode(device, geometry):
    size, kernel, options = geometry
    x = random((1, *size, 3), "float32")
    # Padded by hand, so that only the overhang is left for `taps_of` to fill.
    padded = np.pad(x, [(0, 0), *options["padding"], (0, 0)]).astype(float)
    bare = {**options, "padding": [(0, 0)] * len(size), "rounding": "ceil"}
    sums, counts = (taps_of(each, kernel, **bare).sum(0) for each in (padded, padded * 0 + 1))
    axes = zip(sums.shape[1:], size, options["stride"], options["padding"], strict=False)
    kept = (slice(None), *(slice(n - ((n - 1) * s >= m + pad[0])) for n, m, s, pad in axes))
    found = xp.avg_pool(x, kernel, rounding="ceil_mode", **options)
    assert_close(found, sums[kept] / counts[kept], "float32", 4, scale=2)


def test_pooling_strides_by_the_kernel_by_default():
    assert xp.max_pool(np.arange(6).reshape(1, 6, 1), 2)[0, :, 0].tolist() == [1, 3, 5]


@pytest.mark.parametrize("dtype", ["bool", "int16", *FLOATS, "complex64"])
@given(
    data=st.data(),
    geometry=geometries(rounds=False),
    channels=st.integers(1, 9),
    flag=st.booleans(),
)
def test_im2col_and_col2im(device, dtype, data, geometry, channels, flag):
    size, kernel, options = geometry
    x = data.draw(pairs((2, channels, *size), dtype))

    def columns(images, fill):
        taps = taps_of(last(images), kernel, fill, **options)
        stacked = taps.reshape(len(taps), 2, -1, channels).transpose(1, 3, 0, 2)
        cols = stacked.reshape(2, channels * len(taps), -1)
        return cols.mT if flag else cols

    expected = columns(x.host, 0)
    assert_equal(xp.im2col(x.array, kernel, patches_first=flag, **options), expected)

    # Entries that fall in the padding are added to one spare element.
    places = columns(np.arange(x.host.size).reshape(x.host.shape), x.host.size)
    cols = data.draw(pairs(places.shape, dtype))
    sums = np.zeros(x.host.size + 1, wide(cols.host).dtype)
    np.add.at(sums, places, wide(cols.host))
    actual = xp.col2im(cols.array, size, kernel, patches_first=flag, **options)
    if sums.dtype.kind in "fc":
        assert_close(actual, sums[:-1].reshape(x.host.shape), dtype, 2, math.prod(kernel))
    else:
        assert_equal(actual, sums[:-1].reshape(x.host.shape))


def test_im2col_does_not_store_padding_that_it_skips():
    far = 2**30
    x = xp.arange(1, 7).reshape(1, 1, 2, 3)
    expected = np.zeros((2, 2, 3, 2), np.int64)
    expected[:, 0, 1, 1] = 1, 4
    expected[:, 1, 1, 0] = 2, 5
    cols = xp.im2col(x, 2, stride=far, padding=[far, (far, far + 1)], dilation=(1, far + 1))
    assert_equal(cols, expected.reshape(1, 4, 6))


def test_col2im_drops_the_padding(device):
    cols = np.arange(1.0, 37).reshape(1, 4, 9)
    assert_equal(xp.col2im(cols, (2, 2), 2, padding=1), np.array([[[[66.0, 70], [78, 82]]]]))


def test_col2im_of_long_rows(device):
    cols = np.round(random((1, 3, 2998)) * 9)
    expected = sum(np.pad(cols[0, tap], (tap, 2 - tap)) for tap in range(3))
    assert_equal(xp.col2im(cols, 3000, 3), expected.reshape(1, 1, 3000))


def test_col2im_as_a_change_of_layout(device):
    actual = xp.col2im(np.arange(8).reshape(1, 4, 2), (2, 2), patches_first=True)
    assert_equal(actual, np.array([[[[0, 2], [4, 6]], [[1, 3], [5, 7]]]]))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (xp.conv3d, ValueError, r"conv3d: .* 5 axes .*\(1, 4, 4, 2\)"),
        (
            lambda x, w: xp.conv2d(x, w, groups=2),
            ValueError,
            r"conv2d: with groups=2.*\(3, 3, 2, 6\)",
        ),
        (lambda x, w: xp.conv2d(x, w, [1.0]), ValueError, r"conv2d: bias .*\(6,\), not \(1,\)"),
        (lambda x, w: xp.conv2d(x, w, dilation=2), ValueError, r"conv2d: a kernel .*\(4, 4\)"),
        (lambda x, w: xp.conv2d(x, w, stride=0), ValueError, "conv2d: stride .* not 0"),
        (lambda x, w: xp.conv2d(x, w, padding=-1), ValueError, "conv2d: the padding .* not -1"),
        (lambda x, w: xp.conv2d(x, w, padding="full"), ValueError, "conv2d: padding .*'full'"),
        (lambda x, w: xp.conv2d(x, w, layout="NDHWC"), ValueError, "conv2d: layout .*'NDHWC'"),
        (lambda x, w: xp.conv2d(x, w, rounding="up"), ValueError, "conv2d: rounding .*'up'"),
        (lambda x, w: xp.conv2d(x, w, activation=(1, 0)), ValueError, r"activation .*\(1, 0\)"),
        (lambda x, w: xp.conv2d(x * 1j, w), TypeError, f"conv2d .* {widest(complex)}"),
        (lambda x, w: xp.max_pool(x[0, 0], 2), ValueError, r"max_pool: .*\(4, 2\)"),
        (lambda x, w: xp.avg_pool(x, 1.5), TypeError, "avg_pool: the kernel size .* 1.5"),
        (lambda x, w: xp.col2im(x[0], (3, 3), 2), ValueError, r"\(N, C \* 4, 4\), not \(4, 4, 2\)"),
        (lambda x, w: xp.im2col(x, (1, 2, 3)), ValueError, r"im2col: .*\(1, 2, 3\)"),
    ],
)
def test_errors_launch_nothing(unfused, call, error, message):
    x, w = xp.ones((1, 4, 4, 2)), xp.ones((3, 3, 2, 6))
    with xp.profile() as profile, pytest.raises(error, match=message):
        call(x, w)
    assert {record.name for record in profile.kernels} <= {"multiply", "astype"}


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((2, 5, 11, 23, 15), plain(3, padding=1)),
        ((3, 45, 90, 16), {"stride": (2, 1), "padding": ((3, 0), (1, 2)), "dilation": (2, 1)}),
    ],
)
def test_depthwise_windows_that_share_their_weights(small_gpu, shape, options):
    rank, channels = len(shape) - 2, shape[-1]
    x, w = random(shape), random((*[3] * rank, 1, channels), seed=1)
    # What stands in for the padding must not reach any sum.
    x.flat[0] = np.inf
    actual = CONVOLUTIONS[rank](xp.asarray(x), xp.asarray(w), groups=channels, **options)
    check_convolution(actual, x, w, groups=channels, **options)
