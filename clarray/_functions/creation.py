"""Making arrays."""

from typing import Any

import numpy as np

from clarray._array import CLArray
from clarray._dtypes import DTypeLike, to_dtype
from clarray._layout import to_shape
from clarray._ops import copying, host
from clarray._ops.promotion import on_device, requested_dtype
from clarray._runtime.selection import DeviceLike, to_device


def asarray(
    obj: Any, /, dtype: DTypeLike = None, *, device: DeviceLike = None, copy: bool | None = None
) -> CLArray:
    """Return `obj` as an array. `copy=True` always copies; `copy=False` raises if it must."""
    is_array = isinstance(obj, CLArray)
    target = obj.device if is_array and device is None else to_device("asarray", device)
    wanted = None if dtype is None else requested_dtype("asarray", dtype, target)
    stays = is_array and obj.device is target
    if stays and (wanted is None or wanted == obj.dtype):
        return obj.copy() if copy else obj
    if copy is not None and not copy:
        raise ValueError(f"asarray: this {type(obj).__name__} needs a copy, but copy is False")
    if stays and wanted is not None:
        return copying.cast(obj, wanted)
    return host.upload("asarray", CLArray, obj, wanted, target)


def empty(shape: Any, dtype: DTypeLike = None, *, device: DeviceLike = None) -> CLArray:
    """Return an array whose elements are not set."""
    target = to_device("empty", device)
    held = requested_dtype("empty", float if dtype is None else dtype, target)
    return copying.empty(CLArray, to_shape("empty", shape), held, target)


def full(
    shape: Any, fill_value: Any, dtype: DTypeLike = None, *, device: DeviceLike = None
) -> CLArray:
    """Return an array with `fill_value` in every element."""
    return _filled("full", shape, fill_value, dtype, device)


def zeros(shape: Any, dtype: DTypeLike = None, *, device: DeviceLike = None) -> CLArray:
    """Return an array of zeros."""
    return _filled("zeros", shape, 0.0, dtype, device)


def ones(shape: Any, dtype: DTypeLike = None, *, device: DeviceLike = None) -> CLArray:
    """Return an array of ones."""
    return _filled("ones", shape, 1.0, dtype, device)


def _filled(function: str, shape: Any, value: Any, dtype: DTypeLike, device: DeviceLike) -> CLArray:
    target = to_device(function, device)
    if dtype is None:
        held = on_device(to_dtype(function, np.result_type(value)), target)
    else:
        held = requested_dtype(function, dtype, target)
    return copying.full(function, CLArray, to_shape(function, shape), value, held, target)
