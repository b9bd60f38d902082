"""Taking operands in: as arrays of their values, as vectors, as lines or as weights."""

import math
from typing import Any

from clarray._array import CLArray
from clarray._ops.core import copying, host
from clarray._ops.shape import views
from clarray._types.layout import Axes, Shape, to_axes
from clarray._types.records import record_of


def real_values(function: str, *operands: Any) -> list[CLArray]:
    """Return the operands as arrays on one device, the quantized ones as their float32 values."""
    return [copying.dequantized(x) for x in host.as_arrays(function, CLArray, *operands)]


def values_of(function: str, x: Any) -> CLArray:
    """Return one operand as `real_values` does."""
    return copying.dequantized(host.as_array(function, CLArray, x))


def not_complex(function: str, *operands: Any) -> list[CLArray]:
    """Return the operands as `real_values` does, and refuse complex ones."""
    arrays = real_values(function, *operands)
    for x in arrays:
        if record_of(x.dtype).is_complex:
            raise TypeError(f"{function} is not defined for {x.dtype}")
    return arrays


def beside(function: str, x: CLArray, other: Any) -> CLArray:
    """Return the values of `other` as an array on the device of `x`."""
    return copying.dequantized(host.as_arrays(function, CLArray, x, other)[1])


def flat(x: CLArray) -> CLArray:
    """Return the elements as a vector: a view, where that is possible."""
    return x.reshape(x.size)


def as_lines(function: str, x: CLArray, axis: Axes, keepdims: bool) -> tuple[CLArray, Shape]:
    """Return a matrix with a row for each line over `axis`, and the shape of a reduction."""
    axes = to_axes(function, axis, x.ndim)
    kept = tuple(each for each in range(x.ndim) if each not in axes)
    sizes = (math.prod(x.shape[each] for each in group) for group in (kept, axes))
    shape = tuple(1 if i in axes else n for i, n in enumerate(x.shape) if keepdims or i in kept)
    return views.permute(x, (*kept, *sorted(axes))).reshape(*sizes), shape


def aligned_weights(function: str, x: CLArray, weights: Any, axis: Axes) -> CLArray:
    """Return a weight for each element, or for each place along `axis`, to broadcast to `x`."""
    given = beside(function, x, weights)
    if given.shape == x.shape:
        return given
    if axis is None:
        raise TypeError(
            f"{function}: weights of shape {given.shape} need an axis of shape {x.shape} named"
        )
    axes = to_axes(function, axis, x.ndim)
    if given.shape != tuple(x.shape[each] for each in axes):
        raise ValueError(
            f"{function}: weights of shape {given.shape} do not match axis {axis} of {x.shape}"
        )
    in_order = views.permute(given, tuple(sorted(range(len(axes)), key=axes.__getitem__)))
    return views.insert_axes(in_order, tuple(i for i in range(x.ndim) if i not in axes))
