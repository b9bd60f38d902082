"""Sharing arrays with pyopencl, so that users can run kernels of their own."""

from typing import Any

from clarray._array import CLArray
from clarray._ops.core import copying
from clarray._ops.core.promotion import requested_dtype
from clarray._runtime import pyopencl_arrays
from clarray._runtime.recording import check_may_read
from clarray._runtime.selection import DeviceLike, to_device
from clarray._types.dtypes import to_dtype
from clarray._types.layout import Layout


def opencl_queue(device: DeviceLike = None) -> Any:
    """Return the `pyopencl.CommandQueue` of a device, on which work runs in order with clarray's.

    From then on the device times every launch and batches none, which slows tiny operations.
    """
    return to_device("opencl_queue", device)._queue.share()


def to_pyopencl(x: CLArray, /) -> Any:
    """Return a `pyopencl.array.Array` in the memory of `x`, on the queue of its device.

    The memory stays valid for as long as that array, a view of it or its `base_data` lives.
    """
    if not isinstance(x, CLArray):
        raise TypeError(f"to_pyopencl: needs a CLArray, not a {type(x).__name__}")
    check_may_read("to_pyopencl")
    dtype = to_dtype("to_pyopencl", x.dtype)
    if not x._writeable:
        raise ValueError("to_pyopencl: pyopencl has no read-only arrays; pass a copy of this view")
    offset = x._offset * x.itemsize
    return pyopencl_arrays.lend(
        x.device, x._memory, shape=x.shape, dtype=dtype, strides=x.strides, offset=offset
    )


def from_pyopencl(array: Any, /) -> CLArray:
    """Return a CLArray in the memory of a pyopencl array from the context of `opencl_queue`.

    If the array has another queue, this waits for it, and operations on the result wait too.
    """
    function = "from_pyopencl"
    if not pyopencl_arrays.is_array(array):
        raise TypeError(f"{function}: needs a pyopencl.array.Array, not a {type(array).__name__}")
    check_may_read(function)
    device = pyopencl_arrays.device_of(array)
    dtype = requested_dtype(function, array.dtype, device)
    shape = tuple(map(int, array.shape))
    if array.size == 0:
        return copying.empty(CLArray, shape, dtype, device)
    size = dtype.itemsize
    if not array.dtype.isnative or any(each % size for each in (array.offset, *array.strides)):
        raise ValueError(f"{function}: the elements are not native and aligned to {size} bytes")
    layout = Layout(shape, tuple(int(step) // size for step in array.strides), dtype)
    memory, nbytes, writeable = pyopencl_arrays.borrow(device, array)
    offset, (low, high) = int(array.offset) // size, layout.extent
    if offset + low < 0 or (offset + high + 1) * size > nbytes:
        raise ValueError(f"{function}: the array reaches outside its buffer of {nbytes} bytes")
    origin = copying.empty(CLArray, (), dtype, device)
    origin._memory, origin._writeable = memory, writeable
    return origin._view(shape, layout.strides, offset, writeable=not layout.may_repeat)
