"""Moving values between the host and a device."""

import warnings
from typing import Any

import numpy as np
import numpy.typing as npt

from clarray import _dtypes as dtypes
from clarray._dtypes import DType
from clarray._layout import dense_strides, memory_order
from clarray._ops import copying
from clarray._ops.base import A, Array, same_device
from clarray._ops.promotion import on_device
from clarray._runtime.device import Device
from clarray._runtime.selection import default_device

_warned_of_float64: set[Device] = set()


def upload(function: str, cls: type[A], values: Any, dtype: DType | None, device: Device) -> A:
    """Return a new array on `device` with anything that NumPy can read."""
    try:
        host = np.asarray(values, dtype)
    except (OverflowError, TypeError, ValueError) as error:
        raise type(error)(f"{function}: {error}") from None
    given = dtypes.to_dtype(function, host.dtype)
    held = on_device(given, device)
    if held != given and hasattr(values, "dtype") and device not in _warned_of_float64:
        _warned_of_float64.add(device)
        message = f"{device.name} has no float64, so {given} data becomes {held} there"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    out = copying.empty(cls, host.shape, held, device)
    if host.size:
        device._queue.write(out._memory, host.astype(held, copy=False))
    return out


def download(x: Array) -> npt.NDArray[Any]:
    """Wait for `x` and return a NumPy copy of it."""
    order = memory_order(x._layout)
    if not x._layout.select(order).is_contiguous:
        x, order = copying.copy(x), list(range(x.ndim))
    flat = np.empty(x.size, x.dtype)
    if flat.size:
        x._device._queue.read(x._memory, x._offset * x.dtype.itemsize, flat)
    strides = [stride * x.dtype.itemsize for stride in dense_strides(x.shape, order)]
    return np.ndarray(x.shape, x.dtype, flat, strides=strides if flat.size else None)


def to_device(x: A, device: Device) -> A:
    """Return `x` if it is on `device`, and otherwise a copy there."""
    return x if x._device is device else upload("to_device", type(x), download(x), None, device)


def as_array(function: str, cls: type[A], x: Any, device: Device | None = None) -> A:
    """Return an array as it is; upload anything else to `device`, or to the default device."""
    return x if isinstance(x, cls) else upload(function, cls, x, None, device or default_device())


def as_arrays(function: str, cls: type[A], *operands: Any) -> list[A]:
    """Return the operands as arrays on one device, uploading those that are on the host."""
    arrays = [operand for operand in operands if isinstance(operand, Array)]
    device = same_device(function, *arrays) if arrays else default_device()
    return [as_array(function, cls, operand, device) for operand in operands]
