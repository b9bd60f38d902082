"""Convolutions and pooling.

ONNX puts channels before the spatial axes. Results here have that shape but lie in memory with
channels last, which elementwise operators keep, so no layer pays for a transpose.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any, TypedDict, Unpack

import numpy as np

import clarray as xp
from clarray import nn
from clarray.onnx._operators.table import Ints, Tensor, operator
from clarray.onnx._values import along, widened

AUTO_PADS = ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")


class Window(TypedDict, total=False):
    """The attributes that place a window."""

    auto_pad: str
    dilations: Sequence[int]
    kernel_shape: Sequence[int]
    pads: Sequence[int]
    strides: Sequence[int]


def channels_last(x: Any) -> Any:
    """Return a view with the channels last."""
    if not 3 <= x.ndim <= 5:
        raise NotImplementedError(f"1 to 3 spatial axes are supported, not {x.ndim - 2}")
    return x.transpose(0, *range(2, x.ndim), 1)


def channels_first(x: Any) -> Any:
    """Undo `channels_last`."""
    return x.transpose(0, x.ndim - 1, *range(1, x.ndim - 1))


def geometry(sizes: Sequence[int], kernel: Sequence[int], window: Window) -> dict[str, Any]:
    """Return clarray's `stride`, `dilation` and `padding`."""
    rank, auto_pad = len(sizes), window.get("auto_pad", "NOTSET")
    if len(kernel) != rank or [*window.get("kernel_shape", kernel)] != [*kernel]:
        raise ValueError(f"a kernel of shape {list(kernel)} does not fit the input or kernel_shape")
    strides, dilations = window.get("strides") or [1] * rank, window.get("dilations") or [1] * rank
    pads = (auto_pad == "NOTSET" and window.get("pads")) or [0] * 2 * rank
    padding = list(zip(pads[:rank], pads[rank:], strict=True))
    if auto_pad.startswith("SAME"):
        padding = [
            _halves(max(0, (size - 1) // step * step + (taps - 1) * gap + 1 - size), auto_pad)
            for size, taps, step, gap in zip(sizes, kernel, strides, dilations, strict=True)
        ]
    return {"stride": tuple(strides), "dilation": tuple(dilations), "padding": tuple(padding)}


def _halves(total: int, auto_pad: str) -> tuple[int, int]:
    less = total // 2
    return (less, total - less) if auto_pad == "SAME_UPPER" else (total - less, less)


def convolve(x: Any, w: Any, bias: Any, group: int, window: Window, **options: Any) -> Any:
    """Convolve operands of ONNX's shapes. `options` are those of `conv2d`."""
    options |= geometry(x.shape[2:], w.shape[2:], window)
    x, w = channels_last(x), w.transpose(*range(2, w.ndim), 1, 0)
    function = (nn.conv1d, nn.conv2d, nn.conv3d)[x.ndim - 3]
    return channels_first(function(x, w, bias, groups=group, **options))


@operator("Conv", auto_pad=AUTO_PADS)
def conv(
    x: Tensor,
    w: Tensor,
    bias: Tensor = None,
    *,
    group: int,
    bounds: Any = None,
    **window: Unpack[Window],
) -> Any:
    return convolve(x, w, bias, group, window, activation=bounds)


@operator("ConvTranspose", auto_pad=AUTO_PADS)
def conv_transpose(
    x: Tensor,
    w: Tensor,
    bias: Tensor = None,
    *,
    group: int,
    output_padding: Sequence[int] = (),
    output_shape: Sequence[int] = (),
    **window: Unpack[Window],
) -> Any:
    sizes, kernel, auto_pad = x.shape[2:], w.shape[2:], window["auto_pad"]
    options = geometry(sizes, kernel, window)
    extra = list(output_padding or [0] * len(sizes))
    if output_shape or auto_pad.startswith("SAME"):
        steps, gaps, padding = options["stride"], options["dilation"], []
        for at, size in enumerate(sizes):
            wanted = output_shape[at - len(sizes)] if output_shape else size * steps[at]
            total = (size - 1) * steps[at] + extra[at] + (kernel[at] - 1) * gaps[at] + 1 - wanted
            padding.append(_halves(max(total, 0), auto_pad))
            extra[at] += max(-total, 0)
        options["padding"] = tuple(padding)
    x, filters = channels_last(x), w.reshape(group, w.shape[0] // group, *w.shape[1:])
    filters = filters.transpose(*range(3, filters.ndim), 1, 0, 2)
    filters = filters.reshape(*kernel, w.shape[0] // group, group * w.shape[1])
    function = (nn.conv_transpose1d, nn.conv_transpose2d, nn.conv_transpose3d)[x.ndim - 3]
    result = function(x, filters, bias, groups=group, output_padding=tuple(extra), **options)
    return channels_first(result)


def _pooling(x: Any, ceil_mode: int, window: Window) -> dict[str, Any]:
    kernel = tuple(window["kernel_shape"])
    rounding = "ceil_mode" if ceil_mode else "floor"
    return {"kernel_size": kernel, "rounding": rounding, **geometry(x.shape[2:], kernel, window)}


@operator("MaxPool", auto_pad=AUTO_PADS)
def max_pool(
    x: Tensor, *, ceil_mode: int = 0, storage_order: int = 0, outputs: int, **window: Unpack[Window]
) -> Any:
    options = _pooling(x, ceil_mode, window)
    result = channels_first(nn.max_pool(channels_last(x), **options))
    return (result, _places_of(result, x, options, storage_order)) if outputs > 1 else result


def _places_of(maxima: Any, x: Any, options: dict[str, Any], column_major: int) -> Any:
    """Return the flat index in `x` of the first element of each window that is its maximum."""
    sizes, rank = x.shape[2:], x.ndim - 2
    weights = [math.prod(sizes[:at] if column_major else sizes[at + 1 :]) for at in range(rank)]
    found = xp.zeros(maxima.shape, dtype=np.int64)
    for tap in reversed([*itertools.product(*map(range, options["kernel_size"]))]):
        index: list[Any] = []
        for at, size in enumerate(sizes):
            start = tap[at] * options["dilation"][at] - options["padding"][at][0]
            places = start + options["stride"][at] * xp.arange(maxima.shape[2 + at])
            index.append(along(xp.where((places < 0) | (places >= size), -1, places), at, rank))
        inside = sum((each < 0).astype(np.int8) for each in index) == 0
        flat = sum(each * weight for each, weight in zip(index, weights, strict=True))
        found = xp.where(inside & (x[(..., *index)] == maxima), flat, found)
    planes = xp.arange(x.shape[0] * x.shape[1]).reshape(*x.shape[:2], *[1] * rank)
    return found + planes * math.prod(sizes)


@operator("AveragePool", auto_pad=AUTO_PADS)
def average_pool(
    x: Tensor, *, ceil_mode: int = 0, count_include_pad: int = 0, **window: Unpack[Window]
) -> Any:
    options = _pooling(x, ceil_mode, window)
    options["count_padding"] = bool(count_include_pad)
    return channels_first(nn.avg_pool(channels_last(x), **options))


@operator("LpPool", auto_pad=AUTO_PADS)
def lp_pool(x: Tensor, *, ceil_mode: int = 0, p: int, **window: Unpack[Window]) -> Any:
    options = _pooling(x, ceil_mode, window)
    powers = channels_last(abs(widened(x)) ** p)
    shape = nn.avg_pool(powers, **options).shape if ceil_mode else None
    # Only this rounding divides every window by all its taps.
    options["rounding"] = "ceil" if ceil_mode else "floor"
    means = nn.avg_pool(powers, **options)
    sums = means[tuple(map(slice, shape or ()))] * math.prod(options["kernel_size"])
    return channels_first(sums ** (1 / p)).astype(x.dtype, copy=False)


@operator("GlobalAveragePool")
def global_average_pool(x: Tensor) -> Any:
    return x.mean(axis=tuple(range(2, x.ndim)), keepdims=True)


@operator("GlobalMaxPool")
def global_max_pool(x: Tensor) -> Any:
    return x.max(axis=tuple(range(2, x.ndim)), keepdims=True)


@operator("GlobalLpPool")
def global_lp_pool(x: Tensor, *, p: int) -> Any:
    sums = (abs(widened(x)) ** p).sum(axis=tuple(range(2, x.ndim)), keepdims=True)
    return (sums ** (1 / p)).astype(x.dtype, copy=False)


@operator("MaxUnpool")
def max_unpool(x: Tensor, indices: Tensor, shape: Ints = None, **window: Unpack[Window]) -> Any:
    options = geometry(x.shape[2:], window["kernel_shape"], window)
    axes = zip(
        x.shape[2:], window["kernel_shape"], options["stride"], options["padding"], strict=True
    )
    own = (*x.shape[:2], *((n - 1) * step + taps - sum(pads) for n, taps, step, pads in axes))
    result = xp.zeros(tuple(shape or own), dtype=x.dtype)
    result.reshape(-1)[indices] = x
    return result


@operator("Col2Im")
def col2im(columns: Tensor, image: Ints, block: Ints, **window: Unpack[Window]) -> Any:
    if len(image) > 3:
        raise NotImplementedError(f"Col2Im supports 1 to 3 spatial axes, not {len(image)}")
    return nn.col2im(columns, image, block, **geometry(image, block, window))
