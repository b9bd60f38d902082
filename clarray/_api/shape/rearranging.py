"""NumPy's names for views of an array."""

from collections.abc import Sequence
from typing import Any

from clarray._array import CLArray
from clarray._ops.core.host import as_array
from clarray._ops.shape import views
from clarray._types.layout import to_axes, to_axis, to_integer


def ravel(a: Any, order: str = "C") -> CLArray:
    """Return the elements as a contiguous vector, which is a view where that is possible."""
    return as_array("ravel", CLArray, a).ravel(order)


def transpose(a: Any, axes: Sequence[int] | None = None) -> CLArray:
    """Return a view with the axes in the order `axes`, or reversed."""
    return views.transpose("transpose", as_array("transpose", CLArray, a), axes)


def swapaxes(a: Any, axis1: int, axis2: int) -> CLArray:
    """Return a view with two axes exchanged."""
    return views.swap_axes("swapaxes", as_array("swapaxes", CLArray, a), axis1, axis2)


def rollaxis(a: Any, axis: int, start: int = 0) -> CLArray:
    """Return a view with `axis` moved to just before the axis `start`."""
    x = as_array("rollaxis", CLArray, a)
    axis = to_axis("rollaxis", axis, x.ndim)
    before = start if start == x.ndim else to_axis("rollaxis", start, x.ndim)
    return views.moveaxis("rollaxis", x, axis, before - (axis < before))


def atleast_1d(*arys: Any) -> Any:
    """Return each operand with at least one axis; several come as a tuple."""
    return _one_or_all([views.with_rank(as_array("atleast_1d", CLArray, x), 1) for x in arys])


def atleast_2d(*arys: Any) -> Any:
    """Return each operand with at least two axes; a vector becomes a row."""
    return _one_or_all([views.with_rank(as_array("atleast_2d", CLArray, x), 2) for x in arys])


def atleast_3d(*arys: Any) -> Any:
    """Return each operand with at least three axes; a row or a matrix gains a last one."""
    matrices = [views.with_rank(as_array("atleast_3d", CLArray, x), 2) for x in arys]
    return _one_or_all([views.insert_axes(x, (2,)) if x.ndim == 2 else x for x in matrices])


def fliplr(m: Any) -> CLArray:
    """Return a view with the columns, axis 1, reversed."""
    return views.flip("fliplr", as_array("fliplr", CLArray, m), 1)


def flipud(m: Any) -> CLArray:
    """Return a view with the rows, axis 0, reversed."""
    return views.flip("flipud", as_array("flipud", CLArray, m), 0)


def rot90(m: Any, k: int = 1, axes: Sequence[int] = (0, 1)) -> CLArray:
    """Return a view turned by `k` right angles, from the first of `axes` towards the second."""
    x = as_array("rot90", CLArray, m)
    plane = to_axes("rot90", axes, x.ndim)
    if len(plane) != 2:
        raise ValueError(f"rot90: axes must be a pair, not {axes}")
    turns = to_integer("rot90", "k", k) % 4
    flipped = views.flip("rot90", x, ((), plane[1], plane, plane[0])[turns])
    return views.swap_axes("rot90", flipped, *plane) if turns % 2 else flipped


def _one_or_all(arrays: list[CLArray]) -> Any:
    return arrays[0] if len(arrays) == 1 else tuple(arrays)
