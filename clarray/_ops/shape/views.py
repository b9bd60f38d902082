"""Operations that rearrange an array without moving its elements."""

import math
from collections.abc import Sequence
from typing import Any

from clarray._kernels.codegen.planning import cached
from clarray._ops.core import copying
from clarray._ops.core.base import A
from clarray._types.dtypes import DType
from clarray._types.layout import (
    MAX_RANK,
    Axes,
    Layout,
    Shape,
    broadcast_shapes,
    broadcasts_to,
    dense_strides,
    reshaped_strides,
    to_axes,
    to_axis,
    to_integers,
    to_shape,
)


def permute(x: A, axes: Shape) -> A:
    """Return a view with the given, valid axes in the given order."""
    return x._rearranged(_selected(x._layout, axes))


_selected = cached(Layout.select)


def transpose(function: str, x: A, axes: Any = None) -> A:
    """Return a view with the axes in the order `axes`, or reversed."""
    if axes is None:
        layout = x._layout
        return x._rearranged(layout.moved(0, layout.shape[::-1], layout.strides[::-1]))
    order = to_axes(function, axes, rank := len(x._layout.shape))
    if len(order) != rank:
        raise ValueError(f"{function}: axes {axes} are not an order of the axes of shape {x.shape}")
    return permute(x, order)


def matrix_transpose(function: str, x: A) -> A:
    """Return a view with the last two axes swapped."""
    if x.ndim < 2:
        raise ValueError(f"{function}: needs at least two dimensions, not shape {x.shape}")
    return permute(x, (*range(x.ndim - 2), x.ndim - 1, x.ndim - 2))


def moveaxis(function: str, x: A, source: Any, destination: Any) -> A:
    """Return a view with the axes `source` at `destination`, and the others in their order."""
    moved, places = (
        to_axes(function, to_integers(function, "axis", axes), x.ndim)
        for axes in (source, destination)
    )
    if len(moved) != len(places):
        raise ValueError(
            f"{function}: source {source} and destination {destination} have different lengths"
        )
    placed = dict(zip(places, moved, strict=True))
    others = (axis for axis in range(x.ndim) if axis not in moved)
    return permute(x, tuple(placed[at] if at in placed else next(others) for at in range(x.ndim)))


def flip(function: str, x: A, axis: Axes) -> A:
    """Return a view that runs backwards along `axis`."""
    layout = x._layout
    shape, strides, distance = layout.shape, list(layout.strides), 0
    for each in to_axes(function, axis, len(shape)):
        if shape[each] > 1:
            distance += (shape[each] - 1) * strides[each]
            strides[each] = -strides[each]
    return x._rearranged(layout.moved(distance, shape, tuple(strides)), distance)


def diagonal(x: A, k: int = 0) -> A:
    """Return a view of diagonal `k` of the last two axes; those above the main one count up."""
    *batch, rows, columns = x.shape
    *outer, down, across = x._layout.strides
    length = max(0, min(rows + min(k, 0), columns - max(k, 0)))
    start = (k * across if k > 0 else -k * down) if length else 0
    return x._view((*batch, length), (*outer, down + across), x._offset + start)


def reshape(function: str, x: A, shape: Any, copy: bool | None = None) -> A:
    """Give `x` a new shape, in which one size may be -1. It is a view where that is possible."""
    sizes, layout = _reshaped(function, x._layout, to_integers(function, "shape", shape))
    if layout is not None and not copy:
        return x._rearranged(layout)
    if copy is not None and not copy:
        raise ValueError(f"{function}: this view of shape {x.shape} needs a copy to be {sizes}")
    return copying.copy(x)._view(sizes, dense_strides(sizes))


@cached
def _reshaped(function: str, x: Layout, asked: Shape) -> tuple[Shape, Layout | None]:
    """Return the shape that was asked for, and the layout of a view that has it, if one can."""
    known = math.prod(size for size in asked if size != -1)
    unknown = asked.count(-1)
    sizes = tuple(x.size // known if size == -1 and known else size for size in asked)
    if unknown > 1 or any(size < 0 for size in sizes) or math.prod(sizes) != x.size:
        raise ValueError(f"{function}: an array of shape {x.shape} cannot take shape {asked}")
    strides = reshaped_strides(x, to_shape(function, sizes))
    return sizes, None if strides is None else x.moved(0, sizes, strides)


def swap_axes(function: str, x: A, first: Any, second: Any) -> A:
    """Return a view with two axes exchanged."""
    order = list(range(rank := len(x._layout.shape)))
    one, other = to_axis(function, first, rank), to_axis(function, second, rank)
    order[one], order[other] = other, one
    return permute(x, tuple(order))


def crossed(lines: Sequence[A]) -> tuple[A, ...]:
    """Return views of vectors that broadcast to their grid, each along an axis of its own."""
    axes = range(len(lines))
    return tuple(insert_axes(lines[n], tuple(axis for axis in axes if axis != n)) for n in axes)


def with_rank(x: A, rank: int) -> A:
    """Return `x` with as many leading axes of size 1 as give it at least `rank` axes."""
    return x if x.ndim >= rank else insert_axes(x, tuple(range(rank - x.ndim)))


def broadcast_to(function: str, x: A, shape: Shape) -> A:
    """Return a read-only view of `x` stretched to `shape`."""
    if not broadcasts_to(x.shape, shape):
        raise ValueError(f"{function}: shape {x.shape} does not broadcast to {shape}")
    return x._view(shape, x._layout.broadcast(shape).strides, writeable=False)


def broadcast_arrays(function: str, arrays: Sequence[A]) -> tuple[A, ...]:
    """Return the arrays with one shape; those that had to be stretched are read-only views."""
    shape = broadcast_shapes(function, *(x.shape for x in arrays))
    return tuple(x if x.shape == shape else broadcast_to(function, x, shape) for x in arrays)


def expand_dims(function: str, x: A, axis: Any) -> A:
    """Return a view with axes of size 1 at the positions `axis` of the result."""
    axes = to_integers(function, "axis", axis)
    rank = x.ndim + len(axes)
    if rank > MAX_RANK:
        raise ValueError(f"{function}: {rank} dimensions are more than the limit, {MAX_RANK}")
    return insert_axes(x, to_axes(function, axes, rank))


def squeeze(function: str, x: A, axis: Axes) -> A:
    """Return a view without `axis`, which must have size 1; None names all such axes."""
    ones = tuple(each for each, size in enumerate(x.shape) if size == 1)
    axes = ones if axis is None else to_axes(function, axis, x.ndim)
    if not set(axes) <= set(ones):
        raise ValueError(f"{function}: axis {axis} of shape {x.shape} does not have size 1")
    return remove_axes(x, axes)


def unstack(function: str, x: A, axis: Any) -> tuple[A, ...]:
    """Return the view at each index of `axis`; of a vector, copies that stand for scalars."""
    axis = to_axis(function, axis, x.ndim)
    if x.ndim == 1:
        own = copying.copy(x)
        return tuple(own._view((), (), at)._as_result() for at in range(x.size))
    return tuple(remove_axes(narrow(x, axis, at, 1), (axis,)) for at in range(x.shape[axis]))


def insert_axes(x: A, axes: Shape) -> A:
    """Return a view with axes of size 1 at the valid positions `axes` of the result."""
    shape, strides = list(x.shape), list(x._layout.strides)
    for axis in sorted(axes):
        shape.insert(axis, 1)
        strides.insert(axis, 0)
    return x._view(tuple(shape), tuple(strides))


def remove_axes(x: A, axes: Shape) -> A:
    """Return the view at index 0 of each of the valid `axes`."""
    return permute(x, tuple(axis for axis in range(x.ndim) if axis not in axes))


def narrow(x: A, axis: int, start: int, length: int, step: int = 1) -> A:
    """Return the view of `length` elements from `start` on, which must exist, along `axis`."""
    shape, strides = list(x.shape), list(x._layout.strides)
    offset = x._offset + (start * strides[axis] if length else 0)
    shape[axis] = length
    strides[axis] *= step if length > 1 else 1
    return x._view(tuple(shape), tuple(strides), offset)


def reinterpret(function: str, x: A, dtype: DType) -> A:
    """Return a view of the same bytes as `dtype`; another item size rescales the last axis."""
    old, new = x.dtype.itemsize, dtype.itemsize
    strides = x._layout.strides
    if old == new:
        return x._view(x.shape, strides, dtype=dtype)
    outer = [0 if size == 1 else step for size, step in zip(x.shape[:-1], strides, strict=False)]
    adjoining = x.ndim > 0 and (strides[-1] == 1 or x.shape[-1] <= 1)
    if not adjoining or any(count * old % new for count in (x._offset, x.shape[-1], *outer)):
        raise ValueError(
            f"{function}: to see {x.dtype} as {dtype}, the last axis of shape {x.shape} must be "
            f"contiguous and made of whole, aligned {new}-byte items"
        )
    shape = (*x.shape[:-1], x.shape[-1] * old // new)
    return x._view(
        shape, (*(step * old // new for step in outer), 1), x._offset * old // new, dtype
    )
