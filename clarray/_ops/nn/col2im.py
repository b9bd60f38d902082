"""col2im and im2col: between images and the columns of their patches."""

import itertools
import math
from typing import Any

from clarray._kernels.conv.col2im import plan_col2im
from clarray._kernels.conv.windows import Windows
from clarray._ops.core import copying
from clarray._ops.core.base import A
from clarray._ops.core.remembering import remembered
from clarray._ops.core.running import run
from clarray._ops.nn import windows as geometry
from clarray._ops.shape import views
from clarray._types.layout import Shape, ceil_div, dense_strides, to_shape

# Padded images may be this many times as large as im2col's input and result together.
_MOST_PADDED_OVER_NEEDED = 4


@remembered
def col2im(
    cols: A,
    output_size: Any,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    patches_first: bool,
) -> A:
    """Add each patch of `cols` into its place in images of `output_size`."""
    image = to_shape("col2im", output_size)
    if cols.ndim != 3 or not 1 <= len(image) <= 3:
        raise ValueError(
            "col2im: needs columns with 3 axes and an output_size with 1 to 3, "
            f"not shape {cols.shape} and {image}"
        )
    windows = geometry.make_windows(
        "col2im", image, kernel_size, stride, padding, dilation, named_padding=False
    )
    given = cols.shape
    if patches_first:
        cols = views.permute(cols, (0, 2, 1))
    count = math.prod(windows.counts)
    if cols.shape[1] % windows.taps or cols.shape[2] != count:
        axes = (count, f"C * {windows.taps}") if patches_first else (f"C * {windows.taps}", count)
        raise ValueError(
            f"col2im: output_size {image} with kernel_size {windows.kernel} has {windows.counts} "
            f"windows, so the columns need shape (N, {axes[0]}, {axes[1]}), not {given}"
        )
    shape = to_shape("col2im", (cols.shape[0], cols.shape[1] // windows.taps, *image))
    only_moves = windows.taps == 1 and windows.covered == windows.counts == image
    if only_moves and not any(windows.before):
        return views.reshape("col2im", cols, shape, copy=True)
    out = copying.empty(type(cols), shape, cols.dtype, cols._device)
    zero_point = getattr(cols.dtype, "zero_point", None)
    traits = cols._device._traits
    plan = plan_col2im(traits, cols._layout.stored, windows.in_three_axes(), zero_point)
    run(cols._device, plan, {"cols": cols, "out": out})
    return out


def im2col(
    x: A, kernel_size: Any, stride: Any, padding: Any, dilation: Any, patches_first: bool
) -> A:
    """Copy each patch of the images `x` into a column."""
    rank = geometry.spatial_rank("im2col", x.shape)
    windows = geometry.make_windows(
        "im2col", x.shape[2:], kernel_size, stride, padding, dilation, named_padding=False
    )
    images, channels = x.shape[:2]
    sides = (channels * windows.taps, math.prod(windows.counts))
    shape = to_shape("im2col", (images, *(reversed(sides) if patches_first else sides)))
    axes = zip(windows.covered, windows.before, windows.image, strict=True)
    padded = tuple(max(covered, before + size) for covered, before, size in axes)
    needed = math.prod(windows.image) + windows.taps * math.prod(windows.counts)
    if math.prod(padded) > _MOST_PADDED_OVER_NEEDED * needed:
        patches = _patches_tap_by_tap(x, windows)
    else:
        patches = _patches_of_padded(x, windows, padded)
    if patches_first:
        patches = views.permute(patches, (0, *range(2 + rank, 2 + 2 * rank), *range(1, 2 + rank)))
    return copying.copy(patches)._view(shape, dense_strides(shape))


def _patches_of_padded(x: A, windows: Windows, padded: Shape) -> A:
    """Return (images, channels, *taps, *windows) as an overlapping view of the padded images."""
    if padded != windows.image:
        frame = copying.full("im2col", type(x), (*x.shape[:2], *padded), 0, x.dtype, x._device)
        inner = frame
        for axis, (before, size) in enumerate(zip(windows.before, windows.image, strict=True), 2):
            inner = views.narrow(inner, axis, before, size)
        copying.transfer(inner, x)
        x = frame
    steps = x._layout.strides
    taps = (step * gap for step, gap in zip(steps[2:], windows.dilation, strict=True))
    moves = (step * stride for step, stride in zip(steps[2:], windows.stride, strict=True))
    return x._view((*x.shape[:2], *windows.kernel, *windows.counts), (*steps[:2], *taps, *moves))


def _patches_tap_by_tap(x: A, windows: Windows) -> A:
    """Return the same with no padded copy: each tap takes the pixels that it finds inside."""
    shape = (*x.shape[:2], *windows.kernel, *windows.counts)
    patches = copying.full("im2col", type(x), shape, 0, x.dtype, x._device)
    for taps in itertools.product(*map(range, windows.kernel)):
        source, target = x, patches
        for tap in taps:
            target = views.remove_axes(views.narrow(target, 2, tap, 1), (2,))
        for axis, (tap, stride) in enumerate(zip(taps, windows.stride, strict=True)):
            start = tap * windows.dilation[axis] - windows.before[axis]
            first = max(0, ceil_div(-start, stride))
            end = min(windows.counts[axis], ceil_div(windows.image[axis] - start, stride))
            count = max(0, end - first)
            source = views.narrow(source, 2 + axis, start + first * stride, count, stride)
            target = views.narrow(target, 2 + axis, first, count)
        copying.transfer(target, source)
    return patches
