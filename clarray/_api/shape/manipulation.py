"""Rearranging arrays."""

from collections.abc import Sequence
from typing import Any

from clarray._array import CLArray
from clarray._ops.core.host import as_array, as_arrays
from clarray._ops.shape import joining, views
from clarray._types import layout
from clarray._types.dtypes import DTypeLike
from clarray._types.layout import Axes, Shape, to_shape


def reshape(x: CLArray, /, shape: Any, order: str = "C", *, copy: bool | None = None) -> CLArray:
    """Give `x` a new shape, in which one size may be -1. It is a view where that is possible."""
    return as_array("reshape", CLArray, x).reshape(shape, order=order, copy=copy)


def permute_dims(x: CLArray, /, axes: Sequence[int] | None = None) -> CLArray:
    """Return a view with the axes in the order `axes`, or reversed."""
    return views.transpose("permute_dims", as_array("permute_dims", CLArray, x), axes)


def broadcast_to(x: CLArray, /, shape: Any, subok: bool = False) -> CLArray:
    """Return a read-only view of `x` stretched to `shape`. There are no subclasses for `subok`."""
    x = as_array("broadcast_to", CLArray, x)
    return views.broadcast_to("broadcast_to", x, to_shape("broadcast_to", shape))


def broadcast_arrays(*arrays: CLArray, subok: bool = False) -> tuple[CLArray, ...]:
    """Return the arrays with one shape; those that had to be stretched are read-only views."""
    operands = as_arrays("broadcast_arrays", CLArray, *arrays)
    return views.broadcast_arrays("broadcast_arrays", operands)


def broadcast_shapes(*shapes: Any) -> Shape:
    """Return the shape that all `shapes` broadcast to."""
    checked = (to_shape("broadcast_shapes", shape) for shape in shapes)
    return layout.broadcast_shapes("broadcast_shapes", *checked)


def expand_dims(x: CLArray, /, axis: int | Sequence[int] = 0) -> CLArray:
    """Return a view with axes of size 1 at the positions `axis` of the result."""
    return views.expand_dims("expand_dims", as_array("expand_dims", CLArray, x), axis)


def squeeze(x: CLArray, /, axis: Axes = None) -> CLArray:
    """Return a view without `axis`, which must have size 1; None names all such axes."""
    return views.squeeze("squeeze", as_array("squeeze", CLArray, x), axis)


def flip(x: CLArray, /, axis: Axes = None) -> CLArray:
    """Return a view that runs backwards along `axis`, or along every axis."""
    return views.flip("flip", as_array("flip", CLArray, x), axis)


def moveaxis(
    x: CLArray, /, source: int | Sequence[int], destination: int | Sequence[int]
) -> CLArray:
    """Return a view with the axes `source` at `destination`, and the others in their order."""
    return views.moveaxis("moveaxis", as_array("moveaxis", CLArray, x), source, destination)


def unstack(x: CLArray, /, axis: int = 0) -> tuple[CLArray, ...]:
    """Return the view at each index of `axis`. A vector gives scalars, as indexing it does."""
    return views.unstack("unstack", as_array("unstack", CLArray, x), axis)


def concat(
    arrays: Sequence[CLArray],
    /,
    axis: int | None = 0,
    out: CLArray | None = None,
    *,
    dtype: DTypeLike = None,
    casting: str = "same_kind",
) -> CLArray:
    """Join arrays along `axis`; None flattens them first."""
    operands = as_arrays("concat", CLArray, *arrays)
    return joining.join("concat", joining.concat, operands, axis, out, dtype, casting)


def stack(
    arrays: Sequence[CLArray],
    axis: int = 0,
    out: CLArray | None = None,
    *,
    dtype: DTypeLike = None,
    casting: str = "same_kind",
) -> CLArray:
    """Join arrays of one shape along a new axis."""
    operands = as_arrays("stack", CLArray, *arrays)
    return joining.join("stack", joining.stack, operands, axis, out, dtype, casting)


def roll(x: CLArray, /, shift: int | Sequence[int], axis: Axes = None) -> CLArray:
    """Shift elements along `axis`, or in the flattened array; those that fall off come round."""
    return joining.roll(as_array("roll", CLArray, x), shift, axis)


def tile(x: CLArray, /, reps: int | Sequence[int]) -> CLArray:
    """Repeat the whole of `x` the given number of times along each axis.

    Unlike NumPy's, the result is always in C order.
    """
    return joining.tile(as_array("tile", CLArray, x), reps)
