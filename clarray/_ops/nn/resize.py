"""resize, which resamples one axis at a time."""

import functools
import math
from typing import Any

from clarray._kernels.resize.resize import (
    TAPS,
    merges_inner,
    place_dtype,
    plan_resize,
    suits_a_copy,
    tables,
)
from clarray._ops.core import copying, host
from clarray._ops.core.base import A, Array
from clarray._ops.core.remembering import remembered, table
from clarray._ops.core.running import run
from clarray._ops.nn import windows as geometry
from clarray._ops.nn.operands import float_result, real_values
from clarray._ops.shape import views
from clarray._runtime.device import Device
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import Shape, dense, memory_order, to_shape

_CACHED_TABLES = 64


@remembered
def resize(x: A, size: Any, mode: str, align_corners: bool, layout: str | None) -> A:
    """Return the images `x` with the spatial shape `size`, in the memory order that they have."""
    rank = geometry.spatial_rank("resize", x.shape)
    first = 2 if geometry.is_channels_first("resize", layout, rank) else 1
    sizes = dict(enumerate(geometry.per_axis("resize", "size", size, rank, least=0), first))
    if mode not in tuple(TAPS):
        raise ValueError(f'resize: mode must be "nearest", "linear" or "cubic", not {mode!r}')
    if align_corners and mode == "nearest":
        raise ValueError('resize: align_corners needs the mode "linear" or "cubic"')
    if any(sizes[axis] and not x.shape[axis] for axis in sizes):
        raise ValueError(f"resize: x of shape {x.shape} has no pixels to make size {size} from")
    shape = to_shape("resize", [sizes.get(axis, each) for axis, each in enumerate(x.shape)])
    result = x.dtype
    if mode != "nearest":
        x = real_values("resize", "x", x)
        result = float_result(x)
        x = copying.cast(x, result)
    order = memory_order(x._layout)
    changed = [axis for axis in order if shape[axis] != x.shape[axis]]
    if 0 in shape:
        return copying.empty(type(x), shape, result, x._device)
    if not changed:
        return copying.converted(x, result)

    # A pass along an inner axis costs the most for each element, so it comes where they are fewest.
    passes = [axis for axis in changed if shape[axis] < x.shape[axis]]
    passes += [axis for axis in reversed(changed) if shape[axis] > x.shape[axis]]
    x = copying.contiguous(views.permute(x, tuple(order)))
    are_multiples = mode == "nearest" and not any(
        shape[axis] % x.shape[order.index(axis)] for axis in changed
    )
    is_copied = suits_a_copy(x._device._traits, dtypes.bits_dtype(result), x.shape[-1])
    if are_multiples and order[-1] not in changed and is_copied:
        x, passes = _repeated(x, tuple(shape[axis] for axis in order)), []
    wanted = tuple(shape[axis] for axis in order)
    for axis in map(order.index, passes):
        if x.shape[axis] != wanted[axis]:
            is_kept = mode == "nearest" or order[axis] == passes[-1]
            dtype = result if is_kept else dtypes.value_dtype(result)
            x = _resampled(x, axis, wanted, dtype, mode, align_corners)
    return views.permute(x, tuple(order.index(axis) for axis in range(x.ndim)))


def _repeated(x: A, shape: Shape) -> A:
    """Return `x` with each element repeated to fill `shape`, by one copy, which can be fused."""
    split = [each for old, new in zip(x.shape, shape, strict=True) for each in (old, new // old)]
    strides = [each for stride in x._layout.strides for each in (stride, 0)]
    return views.reshape("resize", copying.copy(x._view((*split,), (*strides,))), shape)


def _resampled(x: A, axis: int, wanted: Shape, dtype: DType, mode: str, align_corners: bool) -> A:
    """Return the dense `x` with its `wanted` size along `axis`, and if nearest the one before."""
    device, traits, taps = x._device, x._device._traits, TAPS[mode]
    first = max(axis - 1, 0) if taps == 1 else axis
    shape = (*x.shape[:first], *wanted[first : axis + 1], *x.shape[axis + 1 :])
    out = copying.empty(type(x), shape, dtype, device)
    images, inner = math.prod(shape[:first]), math.prod(shape[axis + 1 :])
    outer_length, outer_size = (math.prod(each[first:axis]) for each in (x.shape, shape))
    length, size = x.shape[axis], shape[axis]
    read, written = (each.dtype if taps > 1 else dtypes.bits_dtype(dtype) for each in (x, out))
    repeats = inner if merges_inner(traits, read, inner) else 1
    sampling = (mode, align_corners, length, size, repeats)
    places = place_dtype(max(outer_length, length * repeats))
    operands = {"places": table(_table, device, 0, places, *sampling)}
    if taps > 1:
        operands["weights"] = table(_table, device, 1, dtypes.value_dtype(dtype), *sampling)
    if outer_size != outer_length:
        picking = (mode, align_corners, outer_length, outer_size, 1)
        operands["outer_places"] = table(_table, device, 0, places, *picking)
    source = dense((images, outer_length, length * repeats, inner // repeats), read)
    target = dense((images, outer_size, size * repeats, inner // repeats), written)
    plan = plan_resize(traits, source._replace(alignment=x._layout.alignment), target, taps)
    run(device, plan, {"x": x, "out": out, **operands})
    return out


@functools.lru_cache(maxsize=_CACHED_TABLES)
def _table(
    device: Device, which: int, dtype: DType, mode: str, corners: bool, *sizes: int
) -> Array:
    return host.upload_table(tables(mode, corners, *sizes)[which].astype(dtype), device)
