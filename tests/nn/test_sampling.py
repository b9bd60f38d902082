"""grid_sample, deform_conv, roi_align and non_max_suppression, against SciPy and ONNX Runtime."""

import itertools

import numpy as np
import pytest
from scipy import ndimage

import clarray as xp
from tests.nn import references
from tests.onnx.support import expected, model_of, normal
from tests.support import assert_close, assert_equal, random

F = np.float32
IMAGES = normal(2, 4, 5, 6)


def by_onnx_runtime(call, result="float", **values):
    graph = f"() => ({result}[] y) {{ y = {call}({', '.join(values)}) }}"
    return expected(model_of(graph, 20, **values), {})[0]


def last(x):
    return np.moveaxis(x, 1, -1)


@pytest.mark.parametrize("sizes", [(7,), (5, 6), (3, 1, 4)])
@pytest.mark.parametrize(
    ("padding", "theirs"),
    [("zeros", "grid-constant"), ("border", "nearest"), ("reflection", "mirror")],
)
def test_grid_sample_interpolates_as_scipy_does(sizes, padding, theirs):
    x, grid = normal(2, *sizes, 3), normal(2, *[4] * len(sizes), len(sizes))
    points = np.moveaxis((grid[..., ::-1] + 1.0) / 2 * (np.array(sizes) - 1), -1, 1)
    planes = [
        [ndimage.map_coordinates(plane, at, float, order=1, mode=theirs) for plane in image]
        for image, at in zip(np.moveaxis(x, -1, 1), points, strict=True)
    ]
    actual = xp.nn.grid_sample(x, grid, padding=padding, align_corners=True)
    assert_close(actual, last(np.array(planes)), "float32", ulps=16, scale=4)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "reflection"])
def test_grid_sample_with_channels_first(mode, padding):
    grid = normal(2, 3, 7, 2).clip(-1, 1) if mode == "cubic" else normal(2, 3, 7, 2)
    call = f'GridSample <mode = "{mode}", padding_mode = "{padding}">'
    actual = xp.nn.grid_sample(IMAGES, grid, mode=mode, padding=padding, layout="NCHW")
    assert_close(actual, by_onnx_runtime(call, x=IMAGES, grid=grid), "float32", ulps=16, scale=4)


PADDINGS = ("zeros", "border", "reflection")


@pytest.mark.parametrize(
    ("mode", "sizes", "view", "dtype"),
    [
        ("linear", (5, 6), np.s_[..., :3], "float32"),
        ("linear", (5, 6), np.s_[::-1, ::2, ::-1, 4:], "float32"),
        ("linear", (5, 6), np.s_[:, :1, :, 1:], "float32"),
        ("linear", (5, 6), "planes", "float32"),
        ("nearest", (7,), np.s_[..., ::-2], "float16"),
        ("cubic", (3, 1, 4), np.s_[..., :6], "float64"),
    ],
)
def test_grid_sample_of_views_with_each_padding(device, mode, sizes, view, dtype):
    host = random((2, *sizes, 36), dtype)
    grid = 2 * random((2, 19, *[1] * (len(sizes) - 1), len(sizes)), dtype)
    if view == "planes":
        x = xp.moveaxis(xp.asarray(np.moveaxis(host, -1, 1).copy()), 1, -1)
    else:
        x, host = xp.asarray(host)[view], host[view]
    for padding, aligns in itertools.product(PADDINGS, (False, True)):
        options = {"mode": mode, "padding": padding, "align_corners": aligns}
        actual = xp.nn.grid_sample(x, xp.asarray(grid)[:, ::-1], **options)
        wanted = references.grid_sample(host, grid[:, ::-1], **options)
        assert_close(actual, wanted, dtype, ulps=32, scale=4 * (mode != "nearest"))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_grid_sample_at_wild_points(mode):
    x, far = F([[[1], [2], [np.inf]]]), F([-1e30, -5e9, 5e9, 1e30])

    def at(points, padding, x=x):
        return xp.nn.grid_sample(x, points.reshape(1, -1, 1), mode=mode, padding=padding)[0, :, 0]

    assert_equal(at(F([*far, np.nan, np.inf, -np.inf]), "zeros"), np.zeros(7, F))
    assert_equal(at(far, "border", x.clip(0, 3)), F([1, 1, 3, 3]))
    assert_equal(at(far, "reflection", np.ones_like(x)), np.ones(4, F))
    assert_equal(at(F([np.nan]), "border"), F([1 if mode == "nearest" else np.nan]))


def test_grid_sample_of_a_huge_broadcast_image(device):
    pixel, grid = normal(8), F([[-1, 1], [1, -1], [0.3, 0.7], [1, 1]]).reshape(1, 2, 2, 2)
    x = xp.broadcast_to(xp.asarray(pixel), (1, 2**31 + 200, 2**24 + 4, 8))
    actual = xp.nn.grid_sample(x, grid, mode="nearest", padding="border")
    assert_equal(actual, np.broadcast_to(pixel, (1, 2, 2, 8)))


def test_grid_sample_promotes_and_may_be_empty():
    x, grid = random((2, 5, 6, 3), "uint8"), normal(2, 3, 4, 2)
    assert_close(xp.nn.grid_sample(x, grid), references.grid_sample(x, grid), F, ulps=16, scale=255)
    assert xp.nn.grid_sample(x, grid[:, :0]).shape == (2, 0, 4, 3)
    assert xp.nn.grid_sample(x[:0, ..., :0], grid[:0]).shape == (0, 3, 4, 0)


def test_what_lies_outside_is_zero_even_beside_infinities():
    x, grid = np.full((1, 2, 1), np.inf, "float16"), np.array([3, -np.inf, np.nan, 0], "float16")
    actual = xp.nn.grid_sample(x, grid.reshape(1, 4, 1))
    assert_equal(actual[0, :, 0], np.array([0, 0, 0, np.inf], "float16"))


def test_deform_conv_with_groups_sets_and_a_mask():
    w, bias = normal(6, 2, 2, 3), normal(6)
    offsets, mask = 2 * normal(2, 24, 3, 3), normal(2, 12, 3, 3)
    call = """DeformConv <group = 2, offset_group = 2, strides = [2, 1], dilations = [1, 2],
        pads = [1, 0, 0, 1]>"""
    wanted = by_onnx_runtime(call, x=IMAGES, w=w, offsets=offsets, bias=bias, mask=mask)
    options = {"groups": 2, "stride": (2, 1), "dilation": (1, 2), "padding": ((1, 0), (0, 1))}
    actual = xp.nn.deform_conv(IMAGES, w, offsets, bias, mask=mask, layout="NCHW", **options)
    assert_close(actual, wanted, "float32", ulps=16, scale=8)
    operands = last(IMAGES), w.transpose(2, 3, 1, 0), last(offsets), bias
    actual = xp.nn.deform_conv(*operands, mask=last(mask), **options)
    assert_close(actual, last(wanted), "float32", ulps=16, scale=8)


@pytest.mark.parametrize(
    ("mode", "samples", "aligned"), [("mean", 0, True), ("mean", 2, False), ("max", 1, True)]
)
def test_roi_align(mode, samples, aligned):
    boxes, images = F([[1, 2, 9, 7], [-5, 0, 15, 13], [3, 3, 3.5, 4]]), np.array([1, 0, 1])
    call = f"""RoiAlign <output_height = 2, output_width = 3, spatial_scale = 0.5,
        mode = "{"avg" if mode == "mean" else mode}", sampling_ratio = {samples},
        coordinate_transformation_mode = "{"" if aligned else "output_"}half_pixel">"""
    wanted = last(by_onnx_runtime(call, x=IMAGES, boxes=boxes, images=images))
    options = {"scale": 0.5, "samples": samples, "aligned": aligned, "mode": mode}
    actual = xp.nn.roi_align(last(IMAGES), boxes, images, (2, 3), **options)
    assert_close(actual, wanted, "float32", ulps=16, scale=4)
    assert xp.nn.roi_align(last(IMAGES), boxes[:0], [], 2).shape == (0, 2, 2, 4)


@pytest.mark.parametrize(("most", "least"), [(None, None), (3, None), (None, 0.5), (0, 9.0)])
def test_non_max_suppression(most, least):
    boxes, scores = normal(2, 30, 4), normal(2, 3, 30)
    limits = {"most": 30 if most is None else most, "overlap": F(0.2), "least": F(least or -9)}
    wanted = by_onnx_runtime("NonMaxSuppression", "int64", boxes=boxes, scores=scores, **limits)
    assert_equal(xp.nn.non_max_suppression(boxes, scores, 0.2, most=most, min_score=least), wanted)


X, GRID, W, BOX = last(IMAGES), normal(2, 1, 1, 2), normal(1, 1, 4, 3), F([[0, 0, 1, 1]])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: xp.nn.grid_sample(X, GRID[:1]), ValueError, r"shape \(2, size, size, 2\), not"),
        (lambda: xp.nn.grid_sample(X, GRID, mode="bilinear"), ValueError, "mode must be one of"),
        (lambda: xp.nn.grid_sample(X[:, :0], GRID), ValueError, "has no pixels"),
        (lambda: xp.nn.grid_sample(X, 1j * GRID), TypeError, "grid must be real"),
        (
            lambda: xp.nn.deform_conv(X, W, GRID),
            ValueError,
            r"offsets must have shape \(2, 5, 6, 2",
        ),
        (lambda: xp.nn.deform_conv(X, W, GRID, groups=2), ValueError, "do not make 2 groups"),
        (lambda: xp.nn.grid_sample(X, None), TypeError, "grid_sample: grid must be an array"),
        (lambda: xp.nn.roi_align(X, BOX[0], [0], 2), ValueError, r"boxes shape \(K, 4\)"),
        (lambda: xp.nn.roi_align(X, BOX, [0.0], 2), TypeError, "images must be integers"),
        (lambda: xp.nn.roi_align(X, BOX + np.nan, [0], 2), ValueError, "must be finite"),
        (lambda: xp.nn.roi_align(X, BOX, [2], 2).get(), IndexError, "2"),
        (lambda: xp.nn.non_max_suppression(BOX, [1], 0.5), ValueError, "needs boxes"),
        (lambda: xp.nn.non_max_suppression([BOX], [[[1]]], 0.5, most=-1), ValueError, "not -1"),
    ],
)
def test_bad_arguments(call, error, words):
    with pytest.raises(error, match=words):
        call()
