"""Sharing arrays with other libraries."""

import contextlib
from typing import Any

import numpy as np
import numpy.typing as npt

from clarray._graph.trace import current_trace
from clarray._ops.core import copying, host, masks_and_labels
from clarray._ops.core.base import A, Array
from clarray._ops.core.promotion import on_device
from clarray._runtime import dlpack
from clarray._runtime.device import Device
from clarray._runtime.selection import default_device, devices
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import Layout
from clarray._types.quantized import QuantizedDType, unsupported
from clarray._types.records import is_bfloat16


class CopyNeededError(BufferError, ValueError):
    """A copy is needed but forbidden. The standard names both of these errors for that."""


def export(x: Array, stream: Any, max_version: Any, dl_device: Any, copy: bool | None) -> Any:
    """Return a DLPack capsule of `x`, on its own device or on the host."""
    if stream is not None:
        raise ValueError(f"__dlpack__: a device has one queue, so stream={stream!r} must be None")
    if isinstance(x.dtype, QuantizedDType):
        raise unsupported("DLPack export", x.dtype)
    if is_bfloat16(x.dtype):
        capsule = export(x._as(dtypes.UINT16), stream, max_version, dl_device, copy)
        dlpack.change_kind(capsule, dlpack.UNSIGNED, dlpack.BFLOAT)
        return capsule
    own = identify(x)
    wanted = own if dl_device is None else tuple(dl_device)
    if wanted not in (own, dlpack.HOST):
        raise BufferError(f"__dlpack__: an array on device {own} cannot go to device {wanted}")
    unmarkable = not x._writeable and not dlpack.is_versioned(max_version)
    # On a CPU device, a buffer from pyopencl has no host address to share.
    moves = wanted != own or (own == dlpack.HOST and x._memory.block.host is None)
    if copy is None:
        # PyTorch ends the process when it is given a negative stride.
        copy = moves or unmarkable or x._layout.extent[0] < 0 < x.size
    if not copy and moves:
        raise CopyNeededError(f"__dlpack__: an array on {x._device.name} needs a copy to the host")
    if not copy and unmarkable:
        raise CopyNeededError("__dlpack__: a read-only view needs a copy, or max_version=(1, 0)")
    if wanted == dlpack.HOST:
        values = host.download(x) if copy else _lend(x)
        return values.__dlpack__(max_version=max_version, copy=bool(copy))
    x = copying.copy(x) if copy else x
    start = x._offset * x.dtype.itemsize
    return dlpack.opencl_capsule(x._device, _lend(x), start, bool(copy), max_version)


def identify(x: Array) -> tuple[int, int]:
    """Return the DLPack type and number of the device of `x`."""
    return dlpack.identify(x._device)


def from_dlpack(cls: type[A], x: Any, device: Device | None, copy: bool | None) -> A:
    """Return the array that `x` exports, in the same memory if possible and allowed."""
    if isinstance(x, cls):
        if device is None or device is x._device:
            return copying.copy(x) if copy else x._view(x.shape, x._layout.strides)
        if copy is False:
            raise CopyNeededError(f"from_dlpack: going from {x._device} to {device} needs a copy")
        return host.to_device(x, device)
    if not hasattr(x, "__dlpack__"):
        raise AttributeError(f"from_dlpack: {type(x).__name__} has no __dlpack__; use asarray")
    on_host = host.is_on_host(x)
    if copy is False and not on_host:
        raise CopyNeededError(f"from_dlpack: device {x.__dlpack_device__()} needs a copy")
    values = host.read_dlpack(x, copy=False if copy is False else None)
    if device is None:
        candidates = (default_device(), *(devices() if on_host else ()))
        device = next((each for each in candidates if each.kind == "cpu"), candidates[0])
    if copy or (copy is None and _obstacle(values, device)):
        return host.upload("from_dlpack", cls, values, None, device)
    return _borrow("from_dlpack", cls, values, device)


def share(function: str, cls: type[A], obj: Any, dtype: DType | None, device: Device) -> A:
    """Return an array in the memory of a host array or buffer, which must have `dtype` if given."""
    masks_and_labels.check_mask(function, obj)
    values = None
    if isinstance(obj, np.ndarray) or not hasattr(obj, "__dlpack__"):
        with contextlib.suppress(ValueError):
            values = np.asarray(host.to_host(obj), copy=False)
    elif not isinstance(obj, Array) and host.is_on_host(obj):
        values = host.read_dlpack(obj, copy=False)
    if values is None or (dtype is not None and dtype != values.dtype):
        kind = type(obj).__name__
        raise CopyNeededError(f"{function}: this {kind} needs a copy, but copy is False")
    return _borrow(function, cls, values, device)


def as_output(function: str, x: Array) -> npt.NDArray[Any]:
    """Return a NumPy view through which the host library's `function` can write to `x`."""
    if isinstance(x.dtype, QuantizedDType) or x._memory.block.host is None:
        raise TypeError(
            f"{function} writes its output on the host, and cannot reach this array of {x.dtype} "
            f"on {x._device.name}; leave the argument out, and assign the result: out[...] = ..."
        )
    return _lend(x)


def _borrow(function: str, cls: type[A], values: npt.NDArray[Any], device: Device) -> A:
    """Return an array in the memory of `values`. It is read-only if elements share addresses."""
    dtype = dtypes.to_dtype(function, values.dtype)
    if obstacle := _obstacle(values, device):
        raise CopyNeededError(f"{function}: copy is False, but {obstacle}")
    if values.size == 0:
        return copying.empty(cls, values.shape, dtype, device)
    memory, start = dlpack.borrow(device, values)
    if trace := current_trace():
        trace.imported.add(memory.loan)
    origin = copying.empty(cls, (), dtype, device)
    origin._memory = memory
    layout = Layout(values.shape, tuple(step // dtype.itemsize for step in values.strides), dtype)
    writeable = values.flags.writeable and not layout.may_repeat
    return origin._view(layout.shape, layout.strides, start // dtype.itemsize, writeable=writeable)


def _lend(x: Array) -> npt.NDArray[Any]:
    itemsize = x.dtype.itemsize
    axes = zip(x.shape, x._layout.strides, strict=True)
    strides = tuple(itemsize * (step if size > 1 and x.size else abs(step)) for size, step in axes)
    interface = {"shape": x.shape, "strides": strides, "typestr": x.dtype.str}
    lent = dlpack.lend(x._device, x._memory, x._offset * itemsize, x._writeable, **interface)
    return lent.view(x.dtype) if is_bfloat16(x.dtype) else lent


def _obstacle(values: npt.NDArray[Any], device: Device) -> str:
    """Say why `device` cannot use `values` where they lie, if it cannot."""
    if dlpack.identify(device) != dlpack.HOST:
        return f"{device.name} cannot use host memory"
    if on_device(values.dtype, device) != values.dtype:
        return f"{device.name} has no float64"
    if not values.dtype.isnative:
        return "the bytes are in another machine's order"
    steps = (step for size, step in zip(values.shape, values.strides, strict=True) if size > 1)
    if values.size and any(each % values.itemsize for each in (values.ctypes.data, *steps)):
        return f"the elements are not aligned to {values.itemsize} bytes"
    return ""
