"""Resizing, sampling at points, and the operators of detectors."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, Unpack

import numpy as np

import clarray as xp
from clarray import nn
from clarray.onnx._operators.convolution import Window, channels_first, channels_last, geometry
from clarray.onnx._operators.table import Host, Ints, Number, Tensor, operator
from clarray.onnx._values import along, is_float, to_axis, to_host, widened

_MODES = ("nearest", "linear", "cubic")
_ROUNDINGS: dict[str, Callable[[Any], Any]] = {
    "round_prefer_floor": lambda at: np.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: np.floor(at + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}
_TRANSFORMS = ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners")
_CROPS = "tf_crop_and_resize"


def _sources(transform: str, old: int, new: int, scale: float, roi: Sequence[float]) -> Any:
    """Return where in an axis of the input each element of the output lies."""
    at, exact = np.arange(new, dtype=np.float64), old * scale
    if transform == "asymmetric":
        return at / scale
    if transform == "align_corners":
        return at * (old - 1) / max(new - 1, 1)
    if transform == _CROPS:
        share = at / (new - 1) if new > 1 else at + 0.5
        return (roi[0] + share * (roi[1] - roi[0])) * (old - 1)
    if transform == "tf_half_pixel_for_nn":
        return (at + 0.5) / scale
    if transform == "pytorch_half_pixel" and new == 1:
        return at
    shift = old / 2 * (1 - new / exact) if transform == "half_pixel_symmetric" else 0
    return shift + (at + 0.5) / scale - 0.5


def _cubic(distance: Any, a: float, ns: Any) -> Any:
    """Keys's kernel, at distances that are not negative."""
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = (((distance - 5) * distance + 8) * distance - 4) * a
    return ns.where(distance <= 1, near, ns.where(distance < 2, far, 0))


def _taps(at: Any, old: int, mode: str, a: float, stretch: float, drops_outside: int) -> Any:
    """Return the indices and the weights, each (taps, new), that mix an axis of the input."""
    reach = math.ceil((1 if mode == "linear" else 2) * stretch)
    places = np.floor(at) + np.arange(1 - reach, reach + 1)[:, None]
    distance = abs(places - at) / stretch
    weights = np.maximum(1 - distance, 0) if mode == "linear" else _cubic(distance, a, np)
    if drops_outside:
        weights = weights * ((places >= 0) & (places < old))
    total = weights.sum(axis=0)
    return np.clip(places, 0, old - 1).astype(np.int64), weights / np.where(total, total, 1)


@operator(
    "Resize",
    mode=_MODES,
    nearest_mode=_ROUNDINGS,
    coordinate_transformation_mode=(*_TRANSFORMS, _CROPS, "asymmetric", "tf_half_pixel_for_nn"),
    keep_aspect_ratio_policy=("stretch", "not_larger", "not_smaller"),
)
def resize(
    x: Tensor,
    roi: Host = None,
    scales: Host = None,
    sizes: Ints = None,
    *,
    mode: str,
    antialias: int = 0,
    axes: Sequence[int] = (),
    coordinate_transformation_mode: str = "asymmetric",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    nearest_mode: str = "floor",
    version: int,
) -> Any:
    transform, scales = coordinate_transformation_mode, roi if version < 11 else scales
    axes = [to_axis(axis, x.ndim) for axis in axes or range(x.ndim)]
    olds = [x.shape[axis] for axis in axes]
    scales, sizes = _scales_and_sizes(olds, scales, sizes, keep_aspect_ratio_policy)
    changes = {
        axis: (old, new, scale, roi[at :: len(axes)].tolist() if transform == _CROPS else ())
        for at, (axis, old, new, scale) in enumerate(zip(axes, olds, sizes, scales, strict=True))
        if scale != 1 or old != new or transform == _CROPS
    }
    shape = tuple(changes[axis][1] if axis in changes else n for axis, n in enumerate(x.shape))
    if not math.prod(shape):
        return xp.empty(shape, dtype=x.dtype)
    sources = {axis: _sources(transform, *change) for axis, change in changes.items()}
    is_plain = 3 <= x.ndim <= 5 and min(changes, default=0) >= 2 and transform != _CROPS
    result = x
    if mode == "nearest":
        picks = {
            axis: np.clip(_ROUNDINGS[nearest_mode](at), 0, x.shape[axis] - 1).astype(np.int64)
            for axis, at in sources.items()
        }
        if is_plain and all(
            np.array_equal(at, np.arange(len(at)) * x.shape[axis] // len(at))
            for axis, at in picks.items()
        ):
            return channels_first(nn.resize(channels_last(x), shape[2:]))
        for axis, at in picks.items():
            result = result[(slice(None),) * axis + (xp.asarray(at),)]
    else:
        is_plain &= is_float(x.dtype) and not (antialias or exclude_outside)
        for own in ("half_pixel", "align_corners") if is_plain and cubic_coeff_a == -0.75 else ():
            if all(
                np.allclose(sources[axis], _sources(own, old, new, new / old, ()), 0, 1e-7)
                for axis, (old, new, *_) in changes.items()
            ):
                aligns = own == "align_corners"
                last = nn.resize(channels_last(x), shape[2:], mode=mode, align_corners=aligns)
                return channels_first(last)
        result = widened(x) if is_float(x.dtype) else x.astype(np.float32)
        for axis, (old, _, scale, _) in changes.items():
            stretch = max(1 / scale, 1) if antialias else 1
            places, weights = _taps(
                sources[axis], old, mode, cubic_coeff_a, stretch, exclude_outside
            )
            weights = weights.astype(result.dtype).reshape(
                weights.shape + (1,) * (x.ndim - 1 - axis)
            )
            taps = result[(slice(None),) * axis + (xp.asarray(places),)]
            result = (taps * xp.asarray(weights)).sum(axis=axis)
        if not is_float(x.dtype):
            result = xp.clip(xp.round(result), np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
    for axis, at in sources.items() if transform == _CROPS else ():
        outside = xp.asarray(along((at < 0) | (at > x.shape[axis] - 1), axis, x.ndim))
        result = xp.where(outside, extrapolation_value, result)
    return result.astype(x.dtype, copy=False)


def _scales_and_sizes(olds: list[int], scales: Any, sizes: Any, policy: str) -> tuple[Any, Any]:
    if not sizes:
        if scales is None or scales.size != len(olds) or not (scales > 0).all():
            raise ValueError("needs a size or a positive scale for each axis")
        # The product is rounded to float32, so that a scale of 1 / 300 takes 300 elements to 1.
        return scales.tolist(), (scales * np.array(olds, np.float32)).astype(np.int64).tolist()
    scales = [new / old for old, new in zip(olds, sizes, strict=True)]
    if policy == "stretch":
        return scales, sizes
    scale = min(scales) if policy == "not_larger" else max(scales)
    return [scale] * len(olds), [int(scale * old + 0.5) for old in olds]


@operator("Upsample", mode=_MODES[:2])
def upsample(x: Tensor, scales: Host, *, mode: str) -> Any:
    return resize(x, scales, mode=mode, version=10)


def _sample(
    x: Any, batches: Any, points: Sequence[Any], mode: str, fold: Callable[[Any, int], Any] | None
) -> list[Any]:
    """Return the weighted taps whose sum is `x`, (batch, *sizes, channels), at points in pixels.

    `fold` brings indices into an axis. Without it, what is outside is zero.
    """
    axes = []
    for at, size in zip(points, x.shape[1:-1], strict=True):
        taps = []
        for offset in {"nearest": (0,), "linear": (0, 1), "cubic": (-1, 0, 1, 2)}[mode]:
            place = (xp.round(at) if mode == "nearest" else xp.floor(at)) + offset
            distance = abs(at - place) * (mode != "nearest")
            weight = _cubic(distance, -0.75, xp) if mode == "cubic" else 1 - distance
            if fold is None:
                weight = xp.where((place >= 0) & (place < size), weight, 0)
            else:
                place = fold(place, size)
            taps.append((xp.clip(place.astype(np.int32), 0, size - 1), weight))
        axes.append(taps)
    corners: Any = (zip(*corner, strict=True) for corner in itertools.product(*axes))
    return [
        x[(batches, *places)] * xp.asarray(math.prod(weights))[..., None]
        for places, weights in corners
    ]


@operator(
    "GridSample",
    mode=(*_MODES, "bilinear", "bicubic"),
    padding_mode=("zeros", "border", "reflection"),
)
def grid_sample(
    x: Tensor, grid: Tensor, *, align_corners: int, mode: str, padding_mode: str
) -> Any:
    def fold(at: Any, size: int) -> Any:
        low, span = (0, size - 1) if align_corners else (-0.5, size)
        if padding_mode == "reflection" and span:
            at = low + span - abs((at - low) % (2 * span) - span)
        return xp.clip(at, 0, size - 1)

    mode, points = mode.removeprefix("bi"), []
    for at, size in zip(xp.unstack(widened(grid), axis=-1)[::-1], x.shape[2:], strict=True):
        pixels = (at + 1) / 2 * (size - 1) if align_corners else ((at + 1) * size - 1) / 2
        points.append(pixels if padding_mode == "zeros" or mode == "cubic" else fold(pixels, size))
    batches = along(xp.arange(len(x)), 0, x.ndim - 1)
    taps = _sample(
        xp.moveaxis(x, 1, -1), batches, points, mode, None if padding_mode == "zeros" else fold
    )
    return xp.moveaxis(sum(taps[1:], taps[0]), -1, 1).astype(x.dtype, copy=False)


@operator("DeformConv")
def deform_conv(
    x: Tensor,
    w: Tensor,
    offsets: Tensor,
    bias: Tensor = None,
    mask: Tensor = None,
    *,
    group: int,
    offset_group: int,
    **window: Unpack[Window],
) -> Any:
    batch, kernel, sizes, rank = len(x), w.shape[2:], offsets.shape[2:], x.ndim - 2
    options, planes = geometry(x.shape[2:], kernel, window), len(x) * offset_group
    offsets = widened(offsets).reshape(planes, *kernel, rank, *sizes)
    points = []
    for at, shift in enumerate(xp.unstack(offsets, axis=1 + rank)):
        taps = along(xp.arange(kernel[at]) * options["dilation"][at], at, 2 * rank)
        starts = along(xp.arange(sizes[at]) * options["stride"][at], at, rank)
        points.append(shift + (taps + starts - options["padding"][at][0]).astype(shift.dtype))
    images = xp.moveaxis(x.reshape(planes, -1, *x.shape[2:]), 1, -1)
    parts = _sample(images, along(xp.arange(planes), 0, 1 + 2 * rank), points, "linear", None)
    columns = sum(parts[1:], parts[0])
    if mask is not None:
        columns = columns * mask.reshape(planes, *kernel, *sizes, 1)
    columns = xp.moveaxis(columns, -1, 1).reshape(batch, group, -1, math.prod(sizes))
    result = (w.reshape(group, len(w) // group, -1) @ columns).reshape(batch, len(w), *sizes)
    return (result if bias is None else result + along(bias, 1, x.ndim)).astype(x.dtype, copy=False)


@operator(
    "RoiAlign",
    mode=("avg", "max"),
    coordinate_transformation_mode=("half_pixel", "output_half_pixel"),
)
def roi_align(
    x: Tensor,
    rois: Tensor,
    batches: Tensor,
    *,
    coordinate_transformation_mode: str = "output_half_pixel",
    mode: str,
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
) -> Any:
    if not len(rois):
        return xp.empty((0, x.shape[1], output_height, output_width), dtype=x.dtype)
    is_centred = coordinate_transformation_mode == "half_pixel"
    # The axes are the box, the row and its samples, and the column and its samples.
    corners = (widened(rois) * spatial_scale - 0.5 * is_centred).T.reshape(4, -1, 1, 1, 1, 1)
    count: Any = 1
    is_used: Any = True
    points = []
    for axis, bins, size in ((1, output_height, x.shape[2]), (3, output_width, x.shape[3])):
        start, end = corners[1::2] if axis == 1 else corners[::2]
        step = (end - start if is_centred else xp.maximum(end - start, 1)) / bins
        samples = xp.full_like(step, sampling_ratio) if sampling_ratio > 0 else xp.ceil(step)
        most = sampling_ratio if sampling_ratio > 0 else max(int(to_host(samples.max())), 1)
        sample = along(xp.arange(most, dtype=step.dtype), axis + 1, 5)
        samples, is_taken = xp.maximum(samples, 1), sample < samples
        at = start + step * (
            along(xp.arange(bins, dtype=step.dtype), axis, 5) + (sample + 0.5) / samples
        )
        is_used, count = is_used & is_taken & (at >= -1) & (at <= size), count * samples
        points.append(xp.clip(at, 0, size - 1))
    taps = _sample(channels_last(x), along(batches, 0, 5), points, "linear", lambda at, _: at)
    if mode == "avg":
        values = xp.where(is_used[..., None], sum(taps[1:], taps[0]), 0)
        result = values.sum(axis=(2, 4)) / xp.reshape(count, (-1, 1, 1, 1))
    else:
        result = xp.where(is_used[..., None], xp.stack(taps).max(axis=0), -np.inf).max(axis=(2, 4))
        result = xp.where(result == -np.inf, 0, result)
    return channels_first(result).astype(x.dtype, copy=False)


@operator("NonMaxSuppression", center_point_box=(0, 1))
def non_max_suppression(
    boxes: Tensor,
    scores: Tensor,
    most: Number = None,
    overlap: Number = None,
    least_score: Number = None,
    *,
    center_point_box: int,
) -> Any:
    """Each round takes the best box that is left, for every image and class at once."""
    first, second = boxes[:, None, :, :2], boxes[:, None, :, 2:]
    if center_point_box:
        first, second = first - second / 2, first + second / 2
    low, high = xp.minimum(first, second), xp.maximum(first, second)
    areas, places = (high - low).prod(axis=-1), xp.arange(scores.shape[2])
    is_left = scores > (-np.inf if least_score is None else least_score)
    images = xp.arange(len(boxes))[:, None, None]
    rounds: list[Any] = []
    while to_host(is_left.any()) and len(rounds) < (most or 0):
        best = xp.argmax(xp.where(is_left, scores, -np.inf), axis=2, keepdims=True)
        rounds.append(xp.where(is_left.any(axis=2, keepdims=True), best, -1))
        sides = xp.minimum(high, high[images, 0, best]) - xp.maximum(low, low[images, 0, best])
        shared = xp.maximum(sides, 0).prod(axis=-1)
        ratio = shared / (areas + areas[images, 0, best] - shared)
        is_left = is_left & ~(ratio > (overlap or 0)) & (places != best)
    if not rounds:
        return xp.empty((0, 3), dtype=np.int64)
    chosen = xp.concat(rounds, axis=2)
    image, kind, turn = xp.nonzero(chosen >= 0)
    return xp.stack((image, kind, chosen[image, kind, turn]), axis=1)
