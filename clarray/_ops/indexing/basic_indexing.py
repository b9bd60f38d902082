"""Reading and writing through an index."""

import operator
from math import gcd, prod
from typing import Any

import numpy as np

from clarray._graph.modes import modes
from clarray._graph.trace import Deferred
from clarray._graph.unplanned import outlining
from clarray._ops.core import bounds, copying, host
from clarray._ops.core.base import A, Array, check_writeable, same_device
from clarray._ops.core.delivery import warn_of_lost_parts
from clarray._ops.indexing import array_indexing, gathering, late_errors, quick_indexing
from clarray._ops.indexing.array_indexing import ArrayIndex
from clarray._ops.indexing.gathering import Selection, out_of_range
from clarray._ops.indexing.uncounted import Uncounted
from clarray._ops.shape import views
from clarray._types import dtypes
from clarray._types.layout import LEAST_PARTLY_ALIGNED_SIZE, MAX_ALIGNMENT, MAX_RANK, Layout, Shape
from clarray._types.records import record_of
from clarray._types.sizes import Size, sliced

_BASIC_TYPES = frozenset({int, Size, slice, type(None), type(Ellipsis)})
_SCALARS = (Deferred, int, float, complex, np.generic)
_USUAL_NUMBERS = frozenset({int, float, np.float64, np.float32})
_NUMPY_INTEGERS = frozenset({np.int64, np.int32})
_new, _new_tuple = object.__new__, tuple.__new__


def get_item(x: A, key: Any, /) -> A:
    """Return `x[key]`: a view, or a copy if `key` has arrays in it or picks one element."""
    found = _quick_view(x, key)
    if type(found) is int:
        return copying.element(x, found)
    if found is not None:
        return found  # type: ignore[return-value]
    if (picked := quick_indexing.read(x, key, _quick_view)) is not None:
        return picked
    given = key if isinstance(key, tuple) else (key,)
    items, has_arrays = _read_key(x, given)
    if has_arrays:
        return array_indexing.read(*_split_key(x, items))
    view = basic_view(x, items)
    is_element = view.ndim == 0 and not any(item is Ellipsis for item in items)
    had_arrays = items is not given and any(isinstance(item, Array | np.ndarray) for item in given)
    return copying.copy(view) if is_element or had_arrays else view


def set_item(x: Array, key: Any, value: Any, /) -> None:
    """Do `x[key] = value`."""
    function = "assignment"
    found: Any = _quick_view(x, key) if x._writeable else None
    is_alike = type(value) is type(x) and value._layout.dtype is x._layout.dtype
    if type(found) is int:
        if is_alike and not value._layout.shape and value._device is x._device:
            return copying.set_element(x, found, value)
        found = x._view((), (), found)
    if found is not None:
        if is_alike:
            return copying.assign(function, found, value)
        if type(value) in _USUAL_NUMBERS:
            return copying.fill(function, found, value, assigns=True)
    elif x._writeable and quick_indexing.assign(x, key, value, _quick_view):
        return None
    items, has_arrays = _read_key(x, key if isinstance(key, tuple) else (key,))
    if isinstance(value, Array):
        warn_of_lost_parts(function, value.dtype, x.dtype, 1)
    elif type(value) is Uncounted:
        return value.assign_to(x, key)
    elif not isinstance(value, _SCALARS):
        value = host.upload(function, type(x), value, x.dtype, x._device)
    if has_arrays:
        check_writeable(function, x)
        view, indices, place = _split_key(x, items)
        if not isinstance(value, Array):
            value = copying.full(function, type(x), (), value, x.dtype, x._device)
        same_device(function, x, value)
        return array_indexing.assign(view, indices, place, copying.cast(value, x.dtype))
    if isinstance(value, Array):
        return copying.assign(function, basic_view(x, items), value)
    return copying.fill(function, basic_view(x, items), value, assigns=True)


def _quick_view(x: A, key: Any) -> A | int | None:
    """Return the view that a valid key without arrays picks, or the offset of one element.

    Return None for any other key. This is `basic_view` and `_view` written out for speed.
    """
    if modes and outlining.get():
        return None
    sizes, steps, dtype, alignment = x._layout
    if type(key) is not tuple:
        key = (key,)
    elif len(key) == 2 == len(sizes):
        row, column = key
        if type(row) is int is type(column) and 0 <= row < sizes[0] and 0 <= column < sizes[1]:
            return x._offset + row * steps[0] + column * steps[1]
    shape: Shape = ()
    strides: Shape = ()
    distance = axis = 0
    has_ellipsis = False
    try:
        for item in key:
            if type(item) is int:
                size = sizes[axis]
                if not -size <= item < size:
                    return None
                distance += item % size * steps[axis]
                axis += 1
            elif type(item) is slice:
                step = steps[axis]
                start, stop, skip = item.indices(sizes[axis])
                length = stop - start if skip == 1 else len(range(start, stop, skip))
                if length > 0:
                    distance += start * step
                    shape += (length,)
                else:
                    shape += (0,)
                strides += (step * skip if skip != 1 and length > 1 else step,)
                axis += 1
            elif item is None and len(shape) + len(sizes) < MAX_RANK:
                shape += (1,)
                strides += (0,)
            elif item is Ellipsis and not has_ellipsis:
                has_ellipsis = True
                used = len([each for each in key if each is not None])
                end = axis + max(len(sizes) + 1 - used, 0)
                shape += sizes[axis:end]
                strides += steps[axis:end]
                axis = end
            elif type(item) in _NUMPY_INTEGERS:
                plain = [int(each) if type(each) in _NUMPY_INTEGERS else each for each in key]
                return _quick_view(x, tuple(plain))
            else:
                return None
    except IndexError:
        return None
    if axis < len(sizes):
        shape += sizes[axis:]
        strides += steps[axis:]
    elif not shape and not has_ellipsis:
        return x._offset + distance
    if distance & (MAX_ALIGNMENT - 1):
        alignment = 1 if prod(shape) < LEAST_PARTLY_ALIGNED_SIZE else gcd(alignment, distance)
    view = _new(type(x))
    view._base = x if x._base is None else x._base
    view._device = x._device
    view._layout = _new_tuple(Layout, (shape, strides, dtype, alignment))
    view._marks = 0
    view._memory = x._memory
    view._offset = x._offset + distance
    view._writeable = x._writeable
    return view


def pick(x: A, key: Any) -> A | Selection[A]:
    """Return the elements of `x[key]` in place: a view, or a selection if arrays pick them."""
    items, has_arrays = _read_key(x, key if isinstance(key, tuple) else (key,))
    return array_indexing.select(*_split_key(x, items)) if has_arrays else basic_view(x, items)


def basic_view(x: A, items: tuple[Any, ...]) -> A:
    """Return the view that integers, slices, None and an ellipsis pick."""
    ellipses = sum(item is Ellipsis for item in items)
    used = len(items) - ellipses - sum(item is None for item in items)
    if ellipses > 1:
        raise IndexError(f"an index can have one ellipsis, not {ellipses}")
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
            start, length, skip = sliced(sizes[axis], item)
            shape.append(length)
            strides.append(steps[axis] * (skip if skip != 1 and length > 1 else 1))
            offset += start * steps[axis] if length else 0
            axis += 1
        else:
            offset += _position(item, axis, sizes[axis]) * steps[axis]
            axis += 1
    if len(shape) > MAX_RANK:
        raise IndexError(f"the index makes {len(shape)} dimensions; the limit is {MAX_RANK}")
    return x._view(tuple(shape), tuple(strides), offset)


def _position(index: int, axis: int, size: int) -> int:
    if not -size <= index < size:
        raise out_of_range(index, axis, size)
    return index % size


def _read_key(x: Array, items: tuple[Any, ...]) -> tuple[tuple[Any, ...], bool]:
    """Make each item a basic index or an array beside `x`, and tell whether any is an array."""
    if _BASIC_TYPES.issuperset(map(type, items)):
        return items, False
    items = tuple(item if type(item) in _BASIC_TYPES else _read_item(x, item) for item in items)
    return items, any(isinstance(item, Array) for item in items)


def _read_item(x: Array, item: Any) -> Any:
    if isinstance(item, Array):
        same_device("indexing", x, item)
        array: Any = item
    elif hasattr(item, "__index__") and not isinstance(item, bool) and not hasattr(item, "dtype"):
        return operator.index(item)
    else:
        array = np.asarray(host.to_host(item))
        if array.size == 0 and not hasattr(item, "dtype"):
            array = array.astype(dtypes.INT64)
    if not record_of(array.dtype).is_whole:
        what = f"an array of {array.dtype}" if array.ndim or array is item else repr(item)
        raise IndexError(
            "an index is an integer, a slice, None, an ellipsis or an array of integers or bools, "
            f"not {what}"
        )
    if array.ndim == 0 and array.dtype != dtypes.BOOL:
        known = bounds.of(array) if isinstance(array, Array) else None
        if known and known[0] == known[1]:
            return known[0]
        if not (known or (isinstance(array, Array) and late_errors.are_wanted())):
            return operator.index(array)
    return gathering.as_index("indexing", x, array)


def _split_key(x: A, items: tuple[Any, ...]) -> tuple[A, list[ArrayIndex[A]], int]:
    """Return the view that the basic items pick, the arrays, and where their axes go in the result.

    That is where the arrays and integers stood if they are side by side, and otherwise in front.
    """
    stand_ins = [_stand_ins(item) for item in items]
    basic = tuple(each for group in stand_ins for each in group)
    view = basic_view(x, basic)
    skipped = x.ndim - sum(each is not None and each is not Ellipsis for each in basic)
    indices = []
    # The place in the view of each array or integer, by its place in the key.
    places = {}
    axis = view_axis = 0
    for number, (item, group) in enumerate(zip(items, stand_ins, strict=True)):
        width = skipped if item is Ellipsis else len(group)
        if isinstance(item, Array | int | Size):
            places[number] = view_axis
        if isinstance(item, Array):
            array: Any = item
            if item.dtype == dtypes.BOOL:
                array = item if item.ndim else views.insert_axes(item, (0,))
                _check_mask(x, item, axis)
            indices.append(ArrayIndex(array, tuple(range(view_axis, view_axis + width)), axis))
        axis += 0 if group[0] is None else width
        view_axis += 0 if isinstance(item, int) else width
    side_by_side = max(places) - min(places) < len(places)
    return view, indices, places[min(places)] if side_by_side else 0


def _stand_ins(item: Any) -> list[Any]:
    """Return basic items that keep the axes that `item` indexes. A 0-d mask indexes a new axis."""
    if not isinstance(item, Array):
        return [item]
    return [slice(None)] * (item.ndim if item.dtype == dtypes.BOOL else 1) or [None]


def _check_mask(x: Array, mask: Array, axis: int) -> None:
    covered = x.shape[axis : axis + mask.ndim]
    if any(size not in (0, wanted) for size, wanted in zip(mask.shape, covered, strict=True)):
        raise IndexError(
            f"a mask of shape {mask.shape} does not match shape {x.shape} from axis {axis} on"
        )
