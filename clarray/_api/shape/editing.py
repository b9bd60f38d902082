"""Making a longer or a shorter copy of an array."""

import math
from typing import Any

import numpy as np

from clarray._array import CLArray
from clarray._ops.core import copying, orders
from clarray._ops.core.host import as_array, as_arrays, as_values
from clarray._ops.creation import ranges
from clarray._ops.indexing import gathering, searching
from clarray._ops.shape import joining, repeating, views
from clarray._ops.sort import sorting
from clarray._types.dtypes import BOOL, INT64
from clarray._types.layout import Axes, to_axes, to_shape


def append(arr: Any, values: Any, axis: int | None = None) -> CLArray:
    """Return `arr` followed by `values` along `axis`; None flattens both first."""
    return joining.concat("append", as_arrays("append", CLArray, arr, values), axis)


def insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> CLArray:
    """Return a copy with `values` put before the indices `obj` of `axis`."""
    x, axis = gathering.along_axis("insert", as_array("insert", CLArray, arr), axis)
    values = as_values("insert", x, values)
    if isinstance(obj, int | np.integer):
        return _insert_at(x, int(obj), views.with_rank(values, x.ndim), axis, is_scalar=True)
    size = x.shape[axis]
    given = np.arange(*obj.indices(size)) if isinstance(obj, slice) else obj
    places = gathering.as_integers("insert", "obj", x, given, or_bools=True)
    if places.ndim > 1:
        raise ValueError(f"insert: obj must be an index or a vector, not of shape {places.shape}")
    if places.dtype == BOOL:
        places = searching.flat_nonzero(places)
    if places.size == 1:
        return _insert_at(x, places.item(), views.with_rank(values, x.ndim), axis, not places.ndim)
    places = copying.cast(places, INT64)
    if (is_outside := (places < -size) | (places > size)).any():
        raise gathering.out_of_range(places[is_outside][0].item(), axis, size, "insert: ")
    places = places + (places < 0) * size
    # Each value lands behind those that are inserted before it.
    ordered, order = sorting.sort_with_order(places)
    gathering.select(places, order).write(ordered + ranges.iota(CLArray, places.size, x.device))
    out = _lengthened(x, axis, places.size)
    before = (slice(None),) * axis
    out[*before, places] = values
    out[*before, _all_but(places, out.shape[axis], x)] = x
    return out


def _insert_at(x: CLArray, index: int, values: CLArray, axis: int, is_scalar: bool) -> CLArray:
    size = x.shape[axis]
    if not -size <= index <= size:
        raise gathering.out_of_range(index, axis, size, "insert: ")
    start = index + size if index < 0 else index
    if is_scalar:
        values = views.moveaxis("insert", values, 0, axis)
    stop = start + values.shape[axis]
    out = _lengthened(x, axis, stop - start)
    before = (slice(None),) * axis
    out[*before, :start] = x[*before, :start]
    out[*before, start:stop] = values
    out[*before, stop:] = x[*before, start:]
    return out


def _lengthened(x: CLArray, axis: int, count: int) -> CLArray:
    shape = (*x.shape[:axis], x.shape[axis] + count, *x.shape[axis + 1 :])
    return orders.empty_like(x, "A", shape)


def _all_but(key: Any, size: int, beside: CLArray) -> CLArray:
    """Return a mask that is false at `key` alone."""
    mask = copying.full("mask", CLArray, (size,), True, BOOL, beside.device)
    mask[key] = False
    return mask


def delete(arr: Any, obj: Any, axis: int | None = None) -> CLArray:
    """Return a copy without the slices of `axis` that an index, a slice or a mask names."""
    x, axis = gathering.along_axis("delete", as_array("delete", CLArray, arr), axis)
    size = x.shape[axis]
    if isinstance(obj, int | np.integer) and not isinstance(obj, bool):
        if not -size <= obj < size:
            raise gathering.out_of_range(int(obj), axis, size, "delete: ")
        obj = slice(obj % size, obj % size + 1)
    if not isinstance(obj, slice):
        obj = gathering.as_integers("delete", "obj", x, obj, or_bools=True)
        if obj.dtype == BOOL and obj.shape != (size,):
            raise ValueError(f"delete: a mask of shape {obj.shape} does not match size {size}")
    if orders.is_reversed("A", x._layout):
        return _without(x.T, obj, x.ndim - 1 - axis).T
    return _without(x, obj, axis)


def _without(x: CLArray, key: Any, axis: int) -> CLArray:
    size, before = x.shape[axis], (slice(None),) * axis
    if isinstance(key, slice) and (gone := range(size)[key]).step == 1:
        ends = [x[*before, : gone.start], x[*before, gone.start + len(gone) :]]
        return joining.concat("delete", ends, axis)
    return x[*before, _all_but(key, size, x)]


def resize(a: Any, new_shape: Any) -> CLArray:
    """Return an array of `new_shape` with the elements of `a`, repeated as often as needed."""
    x, shape = as_array("resize", CLArray, a), to_shape("resize", new_shape)
    if x.size == 0:
        return copying.full("resize", CLArray, shape, 0, x.dtype, x.device)
    return repeating.cycled(x, math.prod(shape)).reshape(shape)


def trim_zeros(filt: Any, trim: str = "fb", axis: Axes = None) -> CLArray:
    """Return a view without the zeros at the front ("f") and the back ("b") of each `axis`.

    Unlike NumPy's, it returns an array for a list too.
    """
    x = as_array("trim_zeros", CLArray, filt)
    ends = trim.lower()
    if ends not in ("f", "b", "fb", "bf"):
        raise ValueError(f'trim_zeros: trim must be "f", "b" or "fb", not {trim!r}')
    key = [slice(None)] * x.ndim
    for each in to_axes("trim_zeros", axis, x.ndim):
        used = x.any(tuple(other for other in range(x.ndim) if other != each))
        if not used.any():
            key[each] = slice(0)
            continue
        start = int(used.argmax()) if "f" in ends else 0
        key[each] = slice(start, len(used) - (int(used[::-1].argmax()) if "b" in ends else 0))
    return x[*key, ...]
