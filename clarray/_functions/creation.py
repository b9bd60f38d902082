"""Making arrays."""

from typing import Any, Literal

import numpy as np

from clarray._array import CLArray
from clarray._dtypes import DTypeLike, to_any_dtype
from clarray._layout import dense_like, to_integer, to_shape
from clarray._ops import copying, dlpack, host, ranges, triangles, views
from clarray._ops.promotion import on_device, requested_dtype
from clarray._runtime.device import Device
from clarray._runtime.selection import DeviceLike, to_device

_SCALARS = (int, float, complex, np.generic)


def asarray(
    obj: Any, /, dtype: DTypeLike = None, *, device: DeviceLike = None, copy: bool | None = None
) -> CLArray:
    """Return `obj` as an array: a scalar, nested lists, a buffer or any library's array.

    `copy=True` always copies, and `copy=False` raises if it would have to. Host memory is copied
    unless `copy` is False, which shares it with a CPU device.
    """
    target = _device_near("asarray", obj, device)
    wanted = None if dtype is None else requested_dtype("asarray", dtype, target)
    stays = isinstance(obj, CLArray) and obj.device is target
    if stays and (wanted is None or wanted == obj.dtype):
        return obj.copy() if copy else obj
    if copy is not None and not copy:
        return dlpack.share("asarray", CLArray, obj, wanted, target)
    if stays and wanted is not None:
        return copying.cast(obj, wanted)
    return host.upload("asarray", CLArray, obj, wanted, target)


def from_dlpack(x: Any, /, *, device: DeviceLike = None, copy: bool | None = None) -> CLArray:
    """Return another library's array, in the same memory if `copy` and the device allow it.

    Host memory goes to a CPU device if there is one, unless `device` names another. Operations on
    shared memory return only once they are done.
    """
    target = None if device is None else to_device("from_dlpack", device)
    return dlpack.from_dlpack(CLArray, x, target, copy if copy is None else bool(copy))


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike = None,
    *,
    device: DeviceLike = None,
) -> CLArray:
    """Return the values `step` apart from `start` up to `stop`; `arange(n)` starts at 0."""
    return ranges.arange(CLArray, start, stop, step, dtype, to_device("arange", device))


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int = 50,
    endpoint: bool = True,
    *,
    dtype: DTypeLike = None,
    device: DeviceLike = None,
) -> CLArray:
    """Return `num` evenly spaced values from `start` to `stop`, which `endpoint` includes."""
    target = to_device("linspace", device)
    return ranges.linspace(CLArray, start, stop, num, dtype, target, endpoint)


def empty(shape: Any, dtype: DTypeLike = None, *, device: DeviceLike = None) -> CLArray:
    """Return an array whose elements are not set."""
    return _new("empty", shape, dtype, device)


def zeros(shape: Any, dtype: DTypeLike = None, *, device: DeviceLike = None) -> CLArray:
    """Return an array of zeros."""
    return _filled("zeros", _new("zeros", shape, dtype, device), 0)


def ones(shape: Any, dtype: DTypeLike = None, *, device: DeviceLike = None) -> CLArray:
    """Return an array of ones."""
    return _filled("ones", _new("ones", shape, dtype, device), 1)


def full(
    shape: Any, fill_value: Any, dtype: DTypeLike = None, *, device: DeviceLike = None
) -> CLArray:
    """Return an array with `fill_value` in every element."""
    target = _device_near("full", fill_value, device)
    if dtype is None:
        if not isinstance(fill_value, _SCALARS):
            fill_value = host.as_array("full", CLArray, fill_value, target)
        given = fill_value.dtype if isinstance(fill_value, CLArray) else np.result_type(fill_value)
        dtype = on_device(to_any_dtype("full", given), target)
    return _filled("full", _new("full", shape, dtype, target), fill_value)


def empty_like(x: CLArray, /, dtype: DTypeLike = None, *, device: DeviceLike = None) -> CLArray:
    """Return an array whose elements are not set, with the shape, dtype and device of `x`."""
    return _new_like("empty_like", x, dtype, device)


def zeros_like(x: CLArray, /, dtype: DTypeLike = None, *, device: DeviceLike = None) -> CLArray:
    """Return an array of zeros with the shape, dtype and device of `x`."""
    return _filled("zeros_like", _new_like("zeros_like", x, dtype, device), 0)


def ones_like(x: CLArray, /, dtype: DTypeLike = None, *, device: DeviceLike = None) -> CLArray:
    """Return an array of ones with the shape, dtype and device of `x`."""
    return _filled("ones_like", _new_like("ones_like", x, dtype, device), 1)


def full_like(
    x: CLArray, /, fill_value: Any, dtype: DTypeLike = None, *, device: DeviceLike = None
) -> CLArray:
    """Return an array of `fill_value` with the shape, dtype and device of `x`."""
    return _filled("full_like", _new_like("full_like", x, dtype, device), fill_value)


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    k: int = 0,
    dtype: DTypeLike = None,
    *,
    device: DeviceLike = None,
) -> CLArray:
    """Return a matrix of zeros with ones on diagonal `k`; those above the main one count up."""
    target = to_device("eye", device)
    rows, columns = to_shape("eye", (n_rows, n_rows if n_cols is None else n_cols))
    held = requested_dtype("eye", float if dtype is None else dtype, target)
    return triangles.eye(CLArray, rows, columns, to_integer("eye", "k", k), held, target)


def tril(x: CLArray, /, k: int = 0) -> CLArray:
    """Return a copy of the matrices `x` with zeros above diagonal `k`."""
    x = host.as_array("tril", CLArray, x)
    return triangles.triangle(x, to_integer("tril", "k", k), lower=True)


def triu(x: CLArray, /, k: int = 0) -> CLArray:
    """Return a copy of the matrices `x` with zeros below diagonal `k`."""
    x = host.as_array("triu", CLArray, x)
    return triangles.triangle(x, to_integer("triu", "k", k), lower=False)


def meshgrid(*arrays: CLArray, indexing: Literal["xy", "ij"] = "xy") -> tuple[CLArray, ...]:
    """Return each vector repeated over the grid that they span; "xy" swaps the first two axes."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f'meshgrid: indexing must be "xy" or "ij", not {indexing!r}')
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    lines = [
        views.reshape("meshgrid", x, [x.size if each == axis else 1 for each in range(len(axes))])
        for x, axis in zip(host.as_arrays("meshgrid", CLArray, *arrays), axes, strict=True)
    ]
    return tuple(map(copying.copy, views.broadcast_arrays("meshgrid", lines)))


def _device_near(function: str, x: Any, device: DeviceLike) -> Device:
    """Return the device that was named, else that of the arrays in `x`, else the default."""
    return host.device_near(function, x) if device is None else to_device(function, device)


def _new(function: str, shape: Any, dtype: DTypeLike, device: DeviceLike) -> CLArray:
    target = to_device(function, device)
    held = requested_dtype(function, float if dtype is None else dtype, target)
    return copying.empty(CLArray, to_shape(function, shape), held, target)


def _new_like(function: str, x: Any, dtype: DTypeLike, device: DeviceLike) -> CLArray:
    target = _device_near(function, x, device)
    x = host.as_array(function, CLArray, x, target)
    held = on_device(x.dtype, target) if dtype is None else requested_dtype(function, dtype, target)
    return CLArray._allocate(target, dense_like([x._layout], x.shape, held))


def _filled(function: str, out: CLArray, value: Any) -> CLArray:
    if isinstance(value, _SCALARS):
        copying.fill(function, out, value)
    else:
        copying.assign(function, out, asarray(value, out.dtype, device=out.device))
    return out
