"""Sharing arrays with pyopencl, so that users can run kernels of their own."""

from typing import Any

from clarray._array import CLArray
from clarray._graph.modes import check_may_read
from clarray._ops.core import copying
from clarray._ops.core.promotion import requested_dtype
from clarray._runtime import pyopencl_arrays
from clarray._runtime.selection import DeviceLike, to_device
from clarray._types.dtypes import to_dtype
from clarray._types.layout import Layout


def opencl_queue(device: DeviceLike = None) -> Any:
    """Return the `pyopencl.CommandQueue` of a device, on which work runs in order with clarray's.

    - `device`: as for `use_device`, or None for the default device.

    Build programs and allocate buffers in the queue's `context`. From this call on, the device
    times every launch and batches none, which slows tiny operations.

    >>> queue = xp.opencl_queue()
    >>> xp.to_pyopencl(xp.empty(3, dtype=xp.float32)).queue == queue
    True
    """
    return to_device("opencl_queue", device)._queue.share()


def to_pyopencl(x: CLArray, /) -> Any:
    """Return a `pyopencl.array.Array` in the memory of `x`, on the queue of its device.

    - `x`: a writeable CLArray. Of a quantized one, pass the codes: `x.view(x.dtype.storage)`.

    The result has the offset and the strides of `x`, which a kernel that takes its `data` does not
    see. The memory stays valid for as long as that array, a view of it or its `base_data` lives.

    Raises TypeError for anything but a CLArray of a plain dtype, and ValueError if it is read-only.

    >>> x = xp.asarray([1, 2, 3], dtype=xp.float32)
    >>> xp.to_pyopencl(x).set(np.array([4, 5, 6], dtype=np.float32))
    >>> x
    CLArray([4., 5., 6.], dtype=float32)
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
    """Return a CLArray in the memory of a pyopencl array, with its dtype, shape and strides.

    - `array`: a `pyopencl.array.Array` in the context of `opencl_queue()`. If it has another queue,
      this waits for it, and operations on the result wait too.

    Raises TypeError for another kind of object, a dtype that the device lacks or memory that is not
    a buffer. Raises ValueError for another context, a write-only buffer or misaligned elements.

    >>> import pyopencl.array
    >>> theirs = pyopencl.array.to_device(xp.opencl_queue(), np.array([1, 2], dtype=np.float32))
    >>> xp.from_pyopencl(theirs) * 2
    CLArray([2., 4.], dtype=float32)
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
