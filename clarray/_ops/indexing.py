"""Reading and writing through an index."""

import operator
from typing import Any

import numpy as np

from clarray._layout import MAX_RANK
from clarray._ops import copying, host
from clarray._ops.base import A, Array


def get_item(x: A, key: Any) -> A:
    """Return `x[key]`: a view, or a copy of the one element that integers alone pick."""
    items = key if isinstance(key, tuple) else (key,)
    view = basic_view(x, items)
    is_element = view.ndim == 0 and not any(item is Ellipsis for item in items)
    return copying.copy(view) if is_element else view


def set_item(x: Array, key: Any, value: Any) -> None:
    """Do `x[key] = value`."""
    view = basic_view(x, key if isinstance(key, tuple) else (key,))
    if isinstance(value, int | float | complex | np.generic):
        copying.fill("assignment", view, value)
        return
    if not isinstance(value, Array):
        value = host.upload("assignment", type(x), value, x.dtype, x._device)
    copying.assign("assignment", view, value)


def basic_view(x: A, items: tuple[Any, ...]) -> A:
    """Return the view that integers, slices, None and an ellipsis pick."""
    ellipses = sum(item is Ellipsis for item in items)
    used = len(items) - ellipses - sum(item is None for item in items)
    if ellipses > 1:
        raise IndexError(f"index {items} has more than one ellipsis")
    if used > x.ndim:
        raise IndexError(f"{used} indices are too many for an array of shape {x.shape}")
    sizes, steps = x._layout[:2]
    shape: list[int] = []
    strides: list[int] = []
    offset = x._offset
    axis = 0
    for item in items if ellipses else (*items, Ellipsis):
        if item is None:
            shape.append(1)
            strides.append(0)
        elif item is Ellipsis:
            end = axis + x.ndim - used
            shape += sizes[axis:end]
            strides += steps[axis:end]
            axis = end
        elif isinstance(item, slice):
            picked = range(sizes[axis])[item]
            shape.append(len(picked))
            strides.append(steps[axis] * (picked.step if len(picked) > 1 else 1))
            offset += picked.start * steps[axis] if picked else 0
            axis += 1
        else:
            offset += _position(item, axis, sizes[axis]) * steps[axis]
            axis += 1
    if len(shape) > MAX_RANK:
        raise IndexError(f"the index makes {len(shape)} dimensions; the limit is {MAX_RANK}")
    return x._view(tuple(shape), tuple(strides), offset)


def _position(item: Any, axis: int, size: int) -> int:
    try:
        if isinstance(item, bool):
            raise TypeError
        index = operator.index(item)
    except TypeError:
        raise IndexError(
            f"an index is an integer, a slice, None or an ellipsis, not {item!r}"
        ) from None
    if not -size <= index < size:
        raise IndexError(f"index {index} is out of range for axis {axis}, which has size {size}")
    return index % size
