"""Reading images between their pixels: `grid_sample`, `deform_conv` and `roi_align`."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

from clarray._api.creation.arrays import arange, empty
from clarray._api.elementwise import standard
from clarray._api.elementwise.standard import ceil, clip, floor, maximum
from clarray._api.indexing.searching import where
from clarray._api.layers.operands import along, as_floats, as_given, as_integers, check_shapes
from clarray._api.nn import Padding, PerAxis
from clarray._api.shape.manipulation import moveaxis, unstack
from clarray._array import CLArray
from clarray._ops.nn import windows
from clarray._ops.nn.grid_sample import grid_sample as _grid_sample
from clarray._ops.nn.operands import check_choice
from clarray._types.dtypes import INT32
from clarray._types.layout import to_integer, to_real


def grid_sample(
    x: CLArray,
    grid: CLArray,
    /,
    *,
    mode: str = "linear",
    padding: str = "zeros",
    align_corners: bool = False,
    layout: str | None = None,
) -> CLArray:
    """Read each sequence, image or volume of a batch at the points of its grid, as PyTorch does.

    - `x`: a batch with 1 to 3 spatial axes.
    - `grid`: shape (N, *sizes, axes), with a size for each spatial axis of the result. A point's
      coordinates begin with the last axis, as (x, y) do, and go from -1 to 1 across the image.
    - `mode`: "nearest", with ties to even; "linear"; or "cubic", by Keys's kernel with a = -0.75.
    - `padding`: what lies outside: "zeros", the nearest pixel ("border") or a "reflection".
    - `align_corners`: whether -1 and 1 are the centres of the corner pixels, and not their edges.
    - `layout`: "NWC", "NHWC" or "NDHWC" by default; "NCW", "NCHW" or "NCDHW" for channels first.

    The result has the float dtype that `x` and `grid` promote to. With "zeros", a point that is NaN
    or infinite lies outside.

    Raises ValueError for shapes that do not fit or a bad option, and TypeError for complex numbers.

    >>> x = xp.asarray([0, 4], dtype=xp.float32).reshape(1, 2, 1)
    >>> points = xp.asarray([-1, 0.5, 2], dtype=xp.float32).reshape(1, 3, 1)
    >>> xp.nn.grid_sample(x, points, align_corners=True)[0, :, 0].tolist()
    [0.0, 3.0, 2.0]
    """
    x, grid = as_given("grid_sample", x=x, grid=grid).values()
    return _grid_sample(x, grid, mode, padding, bool(align_corners), layout)


def deform_conv(
    x: CLArray,
    w: CLArray,
    offsets: CLArray,
    /,
    bias: CLArray | None = None,
    *,
    mask: CLArray | None = None,
    stride: PerAxis = 1,
    padding: Padding | str = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    layout: str | None = None,
) -> CLArray:
    """Convolve with each tap moved by an offset, and read linearly between pixels.

    - `x`, `w`, `bias`, `stride`, `padding`, `dilation`, `groups`, `layout`: as in `conv1d`,
      `conv2d` or `conv3d`, whichever has the rank of `x`.
    - `offsets`: in pixels, and laid out as the result is, with `sets * taps * axes` channels in
      that order. The first spatial axis comes first. Each set serves as many channels of `x`.
    - `mask`: a factor for each tap, likewise with `sets * taps` channels.

    Outside `x` are zeros. The result has the float dtype that the arrays promote to.

    Raises ValueError for shapes that do not fit or a bad option, and TypeError for complex numbers.

    >>> x = xp.asarray([0, 4, 8], dtype=xp.float32).reshape(1, 3, 1)
    >>> w, offsets = xp.ones((1, 1, 1), dtype=xp.float32), xp.full_like(x, 0.5)
    >>> xp.nn.deform_conv(x, w, offsets)[0, :, 0].tolist()
    [2.0, 6.0, 4.0]
    """
    dtype, arrays = as_floats("deform_conv", x=x, w=w, offsets=offsets, bias=bias, mask=mask)
    x, w, offsets, bias, mask = arrays
    images, restore = _channels_last("deform_conv", x, layout)
    (batch, *image, channels), rank = images.shape, x.ndim - 2
    is_first, groups = images is not x, to_integer("deform_conv", "groups", groups)
    if w.ndim != x.ndim or offsets.ndim != x.ndim:
        shapes = f"{x.shape}, {w.shape} and {offsets.shape}"
        raise ValueError(f"deform_conv: x, w and offsets need one rank, but have shapes {shapes}")
    w = w.transpose(*range(2, w.ndim), 1, 0) if is_first else w
    *kernel, depth, filters = w.shape
    if groups < 1 or depth * groups != channels or filters % groups:
        raise ValueError(
            f"deform_conv: {filters} filters of {depth} channels do not make {groups} groups for "
            f"the {channels} channels of x"
        )
    placed = windows.make_windows("deform_conv", (*image,), kernel, stride, padding, dilation)
    sizes, taps = placed.counts, math.prod(kernel)
    sets = max(offsets.shape[1 if is_first else -1] // (taps * rank), 1)
    if channels % sets:
        raise ValueError(f"deform_conv: {sets} sets of offsets do not divide {channels} channels")

    def shape_with(count: int) -> tuple[int, ...]:
        return (batch, count, *sizes) if is_first else (batch, *sizes, count)

    def by_tap(array: Any, last: int) -> Any:
        """Return (batch * sets, *sizes, *kernel, last)."""
        array = moveaxis(array, 1, -1) if is_first else array
        array = moveaxis(array.reshape(batch, *sizes, sets, taps * last), -2, 1)
        return array.reshape(batch * sets, *sizes, *kernel, last)

    check_shapes("deform_conv", offsets=(offsets, shape_with(sets * taps * rank)))
    check_shapes("deform_conv", mask=(mask, shape_with(sets * taps)), bias=(bias, (filters,)))
    points = []
    for axis, shift in enumerate(unstack(by_tap(offsets, rank), axis=-1)):
        starts = along(_count(sizes[axis], x) * placed.stride[axis], axis, 2 * rank)
        steps = along(_count(kernel[axis], x) * placed.dilation[axis], axis, rank)
        points.append(shift + (starts + steps - placed.before[axis]).astype(x.dtype))
    planes = moveaxis(images.reshape(batch, *image, sets, channels // sets), -2, 1)
    planes = planes.reshape(batch * sets, *image, channels // sets)
    parts = _taps(planes, _count(len(planes), x), points, are_inside=False)
    columns = sum(parts[1:], parts[0])
    columns = columns if mask is None else columns * by_tap(mask, 1)
    columns = moveaxis(
        columns.reshape(batch, sets, math.prod(sizes), taps, channels // sets), 1, -2
    )
    rows = batch * math.prod(sizes)
    columns = moveaxis(columns.reshape(rows, taps, groups, depth), 2, 0)
    matrices = moveaxis(w.reshape(taps * depth, groups, filters // groups), 1, 0)
    sums = moveaxis(columns.reshape(groups, rows, taps * depth) @ matrices, 0, 1)
    result = sums.reshape(batch, *sizes, filters)
    return restore((result if bias is None else result + bias).astype(dtype, copy=False))


def roi_align(
    x: CLArray,
    boxes: CLArray,
    images: CLArray,
    size: PerAxis,
    /,
    *,
    scale: float = 1.0,
    samples: int = 0,
    aligned: bool = True,
    mode: str = "mean",
    layout: str = "NHWC",
) -> CLArray:
    """Cut boxes out of images, and resample each to one size, as Mask R-CNN does.

    - `x`: shape (N, H, W, C), or (N, C, H, W) if `layout` is "NCHW". The result has that layout,
      with an image for each box.
    - `boxes`: shape (K, 4), each row (left, top, right, bottom). Times `scale`, these are pixels.
    - `images`: K integers, which say the image that each box is in.
    - `size`: the height and the width of the result, or one integer for both.
    - `samples`: how many points are read linearly along each side of an output's cell. With 0 it
      is the side's length rounded up, which waits for the device.
    - `aligned`: whether pixel i has its centre at i + 0.5. If not, it is at i, and a box is at
      least a pixel wide and high.
    - `mode`: the "mean" of a cell's points, or as in ONNX the "max" of their weighted pixels.

    A point more than a pixel outside gives 0. The result has the float dtype that `x` and `boxes`
    promote to.

    Raises ValueError for shapes that do not match or a bad option, TypeError for complex numbers,
    and IndexError for an image that `x` lacks.

    >>> x = xp.asarray([[0, 2], [4, 6]], dtype=xp.float32).reshape(1, 2, 2, 1)
    >>> xp.nn.roi_align(x, [[0, 0, 2, 2]], [0], (1, 2))[0, :, :, 0].tolist()
    [[2.0, 4.0]]
    """
    dtype, (x, boxes) = as_floats("roi_align", x=x, boxes=boxes)
    if x.ndim != 4 or boxes.ndim != 2 or boxes.shape[1] != 4:
        shapes = f"{x.shape} and {boxes.shape}"
        raise ValueError(f"roi_align: x needs 4 axes and boxes shape (K, 4), not shapes {shapes}")
    x, restore = _channels_last("roi_align", x, layout)
    images = as_integers("roi_align", "images", images, x, len(boxes))
    bins = windows.per_axis("roi_align", "size", size, 2)
    (samples,) = windows.per_axis("roi_align", "samples", samples, 1, least=0)
    check_choice("roi_align", "mode", mode, "mean", "max")
    corners = (boxes * to_real("roi_align", "scale", scale) - 0.5 * bool(aligned)).T
    if not len(boxes):
        return restore(empty((0, *bins, x.shape[3]), dtype=dtype, device=x.device))
    # The axes are the box, the row and its samples, and the column and its samples.
    corners, points = corners.reshape(4, -1, 1, 1, 1, 1), []
    count: Any = 1
    is_used: Any = True
    for side, (start, end) in enumerate((corners[1::2], corners[::2])):
        pixels, axis = x.shape[1 + side], 1 + 2 * side
        step = (end - start if aligned else maximum(end - start, 1)) / bins[side]
        taken: Any = samples or ceil(step)
        turns = along(_count(samples or _most_samples(taken), x), axis + 1, 5).astype(x.dtype)
        divisor = samples or maximum(taken, 1)
        cells = along(_count(bins[side], x), axis, 5).astype(x.dtype)
        at = start + step * (cells + (turns + 0.5) / divisor)
        is_used, count = is_used & (turns < taken) & (at >= -1) & (at <= pixels), count * divisor
        points.append(clip(at, 0, pixels - 1))
    taps = _taps(x, images, points, are_inside=True)
    if mode == "mean":
        sums = where(is_used[..., None], sum(taps[1:], taps[0]), 0).sum(axis=(2, 4))
        result = sums / (count if samples else count.reshape(-1, 1, 1, 1))
    else:
        peaks = where(is_used[..., None], functools.reduce(maximum, taps), -math.inf)
        result = peaks.max(axis=(2, 4))
        result = where(result == -math.inf, 0, result)
    return restore(result.astype(dtype, copy=False))


def _most_samples(counts: CLArray) -> int:
    most = float(counts.max())
    if not most < 2**31:
        raise ValueError(f"roi_align: the boxes must be finite, but a cell has a side of {most}")
    return int(max(most, 1))


def _channels_last(function: str, x: Any, layout: Any) -> tuple[Any, Callable[[Any], CLArray]]:
    """Return images with their channels last, and what gives a result their own layout."""
    is_first = windows.is_channels_first(function, layout, windows.spatial_rank(function, x.shape))
    images = windows.channels_to_last(x) if is_first else x
    if 0 in images.shape[1:-1]:
        raise ValueError(f"{function}: x of shape {x.shape} has no pixels")
    return images, lambda result: windows.channels_to_first(result) if is_first else result


def _count(length: int, near: CLArray) -> CLArray:
    return arange(length, dtype=INT32, device=near.device)


def _taps(x: Any, images: Any, points: Sequence[Any], *, are_inside: bool) -> list[Any]:
    """Return the weighted taps whose sum is `x`, (batch, *sizes, channels), at points in pixels.

    `images` has the image for each place along the points' first axis. Unless the points all
    `are_inside`, what lies outside is zero.
    """
    axes = []
    for at, size in zip(points, x.shape[1:-1], strict=True):
        base, taps = floor(at), []
        for place in (base, base + 1):
            is_kept = are_inside or (place >= 0) & (place < size)
            taps.append((clip(place.astype(INT32), 0, size - 1), 1 - abs(at - place), is_kept))
        axes.append(taps)
    images, results = along(images, 0, points[0].ndim), []
    for corner in itertools.product(*axes):
        places, weights, are_kept = zip(*corner, strict=True)
        tap = x[(images, *places)] * functools.reduce(standard.multiply, weights)[..., None]
        if not are_inside:
            tap = where(functools.reduce(standard.logical_and, are_kept)[..., None], tap, 0)
        results.append(tap)
    return results
