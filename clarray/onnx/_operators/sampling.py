"""Resizing, sampling at points, and the operators of detectors."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Unpack

import numpy as np

import clarray as xp
from clarray import nn
from clarray._kernels.resize.resize import keys_cubic
from clarray.onnx._operators.convolution import Window, channels_first, channels_last, geometry
from clarray.onnx._operators.table import Host, Ints, Number, Tensor, operator
from clarray.onnx._values import along, is_float, note_wait, to_axis, widened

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


def _taps(at: Any, old: int, mode: str, a: float, stretch: float, drops_outside: int) -> Any:
    """Return the indices and the weights, each (taps, new), that mix an axis of the input."""
    reach = math.ceil((1 if mode == "linear" else 2) * stretch)
    places = np.floor(at) + np.arange(1 - reach, reach + 1)[:, None]
    distance = abs(places - at) / stretch
    weights = np.maximum(1 - distance, 0)
    if mode == "cubic":
        weights = np.select((distance <= 1, distance < 2), keys_cubic(distance, a))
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


@operator(
    "GridSample",
    mode=(*_MODES, "bilinear", "bicubic"),
    padding_mode=("zeros", "border", "reflection"),
)
def grid_sample(
    x: Tensor, grid: Tensor, *, align_corners: int, mode: str, padding_mode: str
) -> Any:
    options: dict[str, Any] = {"padding": padding_mode, "align_corners": bool(align_corners)}
    result = nn.grid_sample(channels_last(x), grid, mode=mode.removeprefix("bi"), **options)
    return channels_first(result).astype(x.dtype, copy=False)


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
    """The shape of the offsets tells `offset_group`."""
    options = geometry(x.shape[2:], w.shape[2:], window)
    x, offsets, mask = (
        each if each is None else channels_last(each) for each in (x, offsets, mask)
    )
    w = w.transpose(*range(2, w.ndim), 1, 0)
    return channels_first(nn.deform_conv(x, w, offsets, bias, mask=mask, groups=group, **options))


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
    if sampling_ratio <= 0:
        note_wait()
    return nn.roi_align(
        *(x, rois, batches, (output_height, output_width)),
        scale=spatial_scale,
        samples=max(sampling_ratio, 0),
        aligned=coordinate_transformation_mode == "half_pixel",
        mode="mean" if mode == "avg" else mode,
        layout="NCHW",
    )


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
    note_wait()
    if center_point_box:
        centres, halves = boxes[..., :2], boxes[..., 2:] / 2
        boxes = xp.concat((centres - halves, centres + halves), axis=-1)
    return nn.non_max_suppression(
        boxes, scores, overlap or 0, most=max(most or 0, 0), min_score=least_score
    )
