"""Making arrays."""

import math
from typing import Any, Literal

import numpy as np

from clarray._api.indexing.searching import where
from clarray._array import CLArray
from clarray._ops.core import byte_order, copying, host, orders
from clarray._ops.core.promotion import floating, on_device, promote, requested_dtype
from clarray._ops.creation import ranges, triangles
from clarray._ops.io import dlpack
from clarray._ops.shape import views
from clarray._runtime.device import Device
from clarray._runtime.selection import DeviceLike, to_device
from clarray._types.dtypes import DTypeLike, to_any_dtype
from clarray._types.layout import to_integer, to_shape
from clarray._types.records import record_of

_SCALARS = (int, float, complex, np.generic)


def asarray(
    obj: Any,
    /,
    dtype: DTypeLike = None,
    order: str | None = None,
    *,
    device: DeviceLike = None,
    copy: bool | None = None,
    like: Any = None,
) -> CLArray:
    """Return `obj` as an array: a scalar, nested lists, a buffer or any library's array.

    `copy=True` always copies, and `copy=False` raises if it would have to. Host memory is copied
    unless `copy` is False, which shares it with a CPU device.
    """
    target = _device_near("asarray", obj if like is None else like, device)
    wanted = None if dtype is None else requested_dtype("asarray", dtype, target)
    stays = isinstance(obj, CLArray) and obj.device is target
    reorders = (
        stays and dtype is not None and byte_order.is_foreign(dtype) and not obj._is_reordered
    )
    if stays and not reorders and (wanted is None or wanted == obj.dtype):
        x = obj.copy(order or "K")._as_container() if copy else obj
    elif copy is not None and not copy:
        x = dlpack.share("asarray", CLArray, obj, wanted, target)
    elif stays and wanted is not None:
        x = obj.astype(dtype)._as_container()
    else:
        x = host.upload("asarray", CLArray, obj, wanted, target)._as_container()
        byte_order.as_asked(x, dtype)
    if order is None or orders.satisfies(x._layout, orders.to_order("asarray", order)):
        return x
    if copy is not None and not copy:
        raise ValueError(f"asarray: order {order!r} needs a copy, but copy is False")
    return x.copy(order)


def from_dlpack(x: Any, /, *, device: DeviceLike = None, copy: bool | None = None) -> CLArray:
    """Return another library's array, in the same memory if `copy` and the device allow it.

    Host memory goes to a CPU device if there is one, unless `device` names another. Operations on
    shared memory return only once they are done.
    """
    target = None if device is None else to_device("from_dlpack", device)
    return dlpack.from_dlpack(CLArray, x, target, copy if copy is None else bool(copy))


def arange(
    start: float | None = None,
    stop: float | None = None,
    step: float | None = 1,
    dtype: DTypeLike = None,
    *,
    device: DeviceLike = None,
    like: Any = None,
) -> CLArray:
    """Return the values `step` apart from `start` up to `stop`; `arange(n)` starts at 0.

    Unlike in NumPy, float16 and float32 values are rounded once, and complex bounds are refused.
    """
    if start is None:
        if stop is None:
            raise TypeError("arange: needs at least the value to stop at")
        start = 0
    target = _device_near("arange", like, device)
    values = ranges.arange(CLArray, start, stop, 1 if step is None else step, dtype, target)
    return byte_order.as_asked(values, dtype)


def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike = None,
    axis: int = 0,
    *,
    device: DeviceLike = None,
) -> Any:
    """Return `num` evenly spaced values from `start` to `stop`, which `endpoint` includes.

    Between arrays, the values run along a new `axis`. `retstep` also returns the spacing.
    """
    target = _device_near("linspace", (start, stop), device)
    if type(start) in (int, float, complex) and type(stop) in (int, float, complex):
        values = ranges.linspace(CLArray, start, stop, num, dtype, target, endpoint)
    else:
        values = _between(start, stop, num, endpoint, dtype, target)
    byte_order.as_asked(values, dtype)
    if axis != 0:
        values = views.moveaxis("linspace", values, 0, axis)
    if not retstep:
        return values
    first, last = _ends(start, stop, target)
    steps = num - bool(endpoint)
    return values, (last - first) / steps if steps > 0 else math.nan


def empty(
    shape: Any,
    dtype: DTypeLike = None,
    order: str | None = "C",
    *,
    device: DeviceLike = None,
    like: Any = None,
) -> CLArray:
    """Return an array whose elements are not set."""
    return _new("empty", shape, dtype, order, device, like)


def zeros(
    shape: Any,
    dtype: DTypeLike = None,
    order: str | None = "C",
    *,
    device: DeviceLike = None,
    like: Any = None,
) -> CLArray:
    """Return an array of zeros."""
    return _filled("zeros", _new("zeros", shape, dtype, order, device, like), 0)


def ones(
    shape: Any,
    dtype: DTypeLike = None,
    order: str | None = "C",
    *,
    device: DeviceLike = None,
    like: Any = None,
) -> CLArray:
    """Return an array of ones."""
    return _filled("ones", _new("ones", shape, dtype, order, device, like), 1)


def full(
    shape: Any,
    fill_value: Any,
    dtype: DTypeLike = None,
    order: str | None = "C",
    *,
    device: DeviceLike = None,
    like: Any = None,
) -> CLArray:
    """Return an array with `fill_value` in every element."""
    target = _device_near("full", fill_value if like is None else like, device)
    if dtype is None:
        if not isinstance(fill_value, _SCALARS):
            fill_value = host.as_array("full", CLArray, fill_value, target)
        given = fill_value.dtype if isinstance(fill_value, CLArray) else np.result_type(fill_value)
        dtype = on_device(to_any_dtype("full", given), target)
    return _filled("full", _new("full", shape, dtype, order, target, None), fill_value)


def empty_like(
    x: Any,
    /,
    dtype: DTypeLike = None,
    order: str | None = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: DeviceLike = None,
) -> CLArray:
    """Return an array whose elements are not set, with the shape, dtype and device of `x`."""
    return _new_like("empty_like", x, dtype, order, shape, device)


def zeros_like(
    x: Any,
    /,
    dtype: DTypeLike = None,
    order: str | None = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: DeviceLike = None,
) -> CLArray:
    """Return an array of zeros with the shape, dtype and device of `x`."""
    out = _new_like("zeros_like", x, dtype, order, shape, device)
    return _filled("zeros_like", out, 0)


def ones_like(
    x: Any,
    /,
    dtype: DTypeLike = None,
    order: str | None = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: DeviceLike = None,
) -> CLArray:
    """Return an array of ones with the shape, dtype and device of `x`."""
    out = _new_like("ones_like", x, dtype, order, shape, device)
    return _filled("ones_like", out, 1)


def full_like(
    x: Any,
    /,
    fill_value: Any,
    dtype: DTypeLike = None,
    order: str | None = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: DeviceLike = None,
) -> CLArray:
    """Return an array of `fill_value` with the shape, dtype and device of `x`."""
    out = _new_like("full_like", x, dtype, order, shape, device)
    return _filled("full_like", out, fill_value)


def eye(
    N: int,  # noqa: N803
    M: int | None = None,  # noqa: N803
    k: int = 0,
    dtype: DTypeLike = None,
    order: str | None = "C",
    *,
    device: DeviceLike = None,
    like: Any = None,
) -> CLArray:
    """Return a matrix of zeros with ones on diagonal `k`; those above the main one count up."""
    out = _filled("eye", _new("eye", (N, N if M is None else M), dtype, order, device, like), 0)
    copying.fill("eye", views.diagonal(out, to_integer("eye", "k", k)), 1)
    return out


def tril(x: CLArray, /, k: int = 0) -> CLArray:
    """Return a copy of the matrices `x` with zeros above diagonal `k`."""
    x = host.as_array("tril", CLArray, x)
    return triangles.triangle(x, to_integer("tril", "k", k), lower=True)


def triu(x: CLArray, /, k: int = 0) -> CLArray:
    """Return a copy of the matrices `x` with zeros below diagonal `k`."""
    x = host.as_array("triu", CLArray, x)
    return triangles.triangle(x, to_integer("triu", "k", k), lower=False)


def meshgrid(
    *arrays: Any, copy: bool = True, sparse: bool = False, indexing: Literal["xy", "ij"] = "xy"
) -> tuple[CLArray, ...]:
    """Return each vector repeated over the grid that they span; "xy" swaps the first two axes.

    With `sparse`, each is left to broadcast. Without `copy`, the results are views.

    Unlike NumPy's, such views are read-only where their elements overlap.
    """
    if indexing not in ("xy", "ij"):
        raise ValueError(f'meshgrid: indexing must be "xy" or "ij", not {indexing!r}')
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    lines = [
        views.reshape("meshgrid", x, [x.size if each == axis else 1 for each in range(len(axes))])
        for x, axis in zip(host.as_arrays("meshgrid", CLArray, *arrays), axes, strict=True)
    ]
    grids = tuple(lines) if sparse else views.broadcast_arrays("meshgrid", lines)
    return tuple(map(copying.copy, grids)) if copy else grids


def _device_near(function: str, x: Any, device: DeviceLike) -> Device:
    """Return the device that was named, else that of the arrays in `x`, else the default."""
    if device is None and x is not None:
        return host.device_near(function, x)
    return to_device(function, device)


def _new(
    function: str, shape: Any, dtype: DTypeLike, order: Any, device: DeviceLike, like: Any
) -> CLArray:
    target = _device_near(function, like, device)
    held = requested_dtype(function, float if dtype is None else dtype, target)
    sizes = to_shape(function, shape)
    if order == "C" and sizes:
        return byte_order.as_asked(copying.empty(CLArray, sizes, held, target), dtype)
    layout = orders.new_layout(sizes, held, orders.to_order(function, order, "CF"))
    return byte_order.as_asked(CLArray._allocate(target, layout), dtype)._as_container()


def _new_like(
    function: str, x: Any, dtype: DTypeLike, order: Any, shape: Any, device: DeviceLike
) -> CLArray:
    target = _device_near(function, x, device)
    x = host.as_array(function, CLArray, x, target)
    held = on_device(x.dtype, target) if dtype is None else requested_dtype(function, dtype, target)
    sizes = x.shape if shape is None else to_shape(function, shape)
    layout = orders.new_layout(sizes, held, orders.to_order(function, order, "KCFA"), x._layout)
    return byte_order.as_asked(CLArray._allocate(target, layout), dtype)._as_container()


def _ends(start: Any, stop: Any, device: Device) -> tuple[CLArray, CLArray]:
    """Return the ends of a range as arrays of one floating-point dtype."""
    ends = [
        end if type(end) in (int, float, complex) else asarray(end, device=device)
        for end in (start, stop)
    ]
    kinds = [floating(end.dtype, device) if isinstance(end, CLArray) else end * 1.0 for end in ends]
    dtype = promote(device, *kinds)
    return asarray(ends[0], dtype, device=device), asarray(ends[1], dtype, device=device)


def _between(
    start: Any, stop: Any, num: int, endpoint: bool, dtype: DTypeLike, device: Device
) -> CLArray:
    """Return `linspace` of ends that are arrays or NumPy scalars, which set its precision."""
    first, last = views.broadcast_arrays("linspace", _ends(start, stop, device))
    held = first.dtype if dtype is None else requested_dtype("linspace", dtype, device)
    (count,) = to_shape("linspace", to_integer("linspace", "num", num))
    positions = copying.cast(ranges.arange(CLArray, count, None, 1, float, device), first.dtype)
    steps = max(count - bool(endpoint), 1)
    span = last - first
    step = span / steps
    # If any step is 0, as by underflow, NumPy divides the positions instead.
    is_usable = step.all()
    positions = where(is_usable, positions, positions / steps)
    values = positions.reshape(count, *[1] * first.ndim) * where(is_usable, step, span) + first
    if endpoint and count > 1:
        values[-1] = last
    return copying.cast(values // 1 if record_of(held).is_integer else values, held)


def _filled(function: str, out: CLArray, value: Any) -> CLArray:
    if isinstance(value, _SCALARS):
        copying.fill(function, out, value)
    else:
        copying.assign(function, out, asarray(value, out.dtype, device=out.device))
    return out
