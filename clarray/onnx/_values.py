"""Where values live. Shapes and other small known values are NumPy's; the rest are on a device."""

from contextvars import ContextVar
from typing import Any

import numpy as np

import clarray as xp
from clarray._graph import modes
from clarray._graph.trace import current_trace
from clarray._graph.unplanned import outlining
from clarray.onnx._outlining import Varying

# A value with more elements than this is never worked on by the host once a model is loaded.
MOST_ON_HOST = 1024

# Grows whenever a node does something that no trace can hold.
waits: ContextVar[int] = ContextVar("waits", default=0)


def note_wait() -> None:
    """Say that the running node cannot be part of a trace."""
    if outlining.get():
        raise RuntimeError("an outline cannot wait")
    waits.set(waits.get() + 1)


def is_tracing() -> bool:
    """Tell whether a trace is being made."""
    return current_trace() is not None


def kept_on_device(value: Any) -> Any:
    """Do as `to_device` outside any trace, whose runs then read the array and do not copy it."""
    if type(value) is not np.ndarray or not is_tracing():
        return to_device(value)
    with modes.using(modes.AUTOMATIC):
        return to_device(value)


def to_host(value: Any) -> Any:
    """Return a value as a NumPy array, waiting for the device if that has it."""
    if isinstance(value, xp.CLArray):
        note_wait()
    return np.asarray(value)


def to_device(value: Any) -> Any:
    """Return a value on the device, with its axes in the same order in memory."""
    if type(value) is not np.ndarray:
        return value.on_device(to_device) if type(value) is Varying else value
    if 0 in value.strides and value.size > 1:
        distinct = value[tuple(slice(None if stride else 1) for stride in value.strides)]
        return xp.broadcast_to(to_device(distinct.copy()), value.shape)
    if value.flags.c_contiguous:
        return xp.asarray(value)
    order = np.argsort([-stride for stride in value.strides], kind="stable")
    dense = xp.asarray(np.ascontiguousarray(value.transpose(order)))
    return xp.permute_dims(dense, tuple(np.argsort(order).tolist()))


def is_float(dtype: Any) -> bool:
    """Tell whether `dtype` is a real float, bfloat16 included."""
    return dtype.kind in "fV"


def widened(x: Any) -> Any:
    """Return 16-bit floats as float32, so that a formula rounds once, and others as they are."""
    return x.astype(np.float32) if x.dtype.itemsize == 2 and is_float(x.dtype) else x


def to_axis(axis: int, rank: int) -> int:
    """Return an axis counted from the front."""
    return np.lib.array_utils.normalize_axis_index(axis, rank)


def along(vector: Any, axis: int, rank: int) -> Any:
    """Return a vector shaped to lie along one axis of an array of some rank."""
    return vector.reshape((vector.size,) + (1,) * (rank - 1 - to_axis(axis, rank)))
