"""Showing device memory to `pyopencl.array`, and taking its buffers in."""

import weakref
from typing import Any

import numpy as np
import pyopencl as cl

from clarray._runtime.device import Device
from clarray._runtime.pool import HOST_ALIGNMENT, Block, Memory
from clarray._runtime.selection import default_device, devices

# A buffer must have one Memory, by which overlapping operands are recognised.
_foreign: weakref.WeakValueDictionary[int, Memory] = weakref.WeakValueDictionary()


def is_array(x: Any) -> bool:
    """Tell whether `x` is a pyopencl array."""
    import pyopencl.array

    return isinstance(x, pyopencl.array.Array)


def lend(device: Device, memory: Memory, **description: Any) -> Any:
    """Return a pyopencl array on the queue of `device`, with the given shape, dtype and so on."""
    import pyopencl.array

    queue = device._queue.share()
    device._queue.in_common.add(memory)
    # The array and its views hold this second handle, which keeps the pool's loan open.
    handle: Any = cl.Buffer.from_int_ptr(memory.block.buffer.int_ptr)
    handle._clarray_memory = memory
    return pyopencl.array.Array(queue, data=handle, **description)


def device_of(array: Any) -> Device:
    """Return the device in whose context `array` lies."""
    for device in (default_device(), *devices()):
        if device._opened is not None and device._queue._context == array.context:
            return device
    raise ValueError(
        "from_pyopencl: the array is in another OpenCL context. Make it on the queue that "
        "opencl_queue() returns, or copy it with asarray(array.get())"
    )


def borrow(device: Device, array: Any) -> tuple[Memory, int, bool]:
    """Return the memory of `array`, its size in bytes and whether kernels may write to it."""
    buffer = array.base_data
    if not isinstance(buffer, cl.MemoryObjectHolder):
        raise TypeError(f"from_pyopencl: needs an array in a buffer, not a {type(buffer).__name__}")
    if buffer.flags & cl.mem_flags.WRITE_ONLY:
        raise ValueError("from_pyopencl: the buffer is write-only, so no kernel can read it")
    memory = getattr(buffer, "_clarray_memory", None) or _foreign.get(buffer.int_ptr)
    if memory is None:
        in_host = buffer.flags & cl.mem_flags.USE_HOST_PTR
        if in_host and buffer.get_host_array((1,), np.dtype(np.uint8)).ctypes.data % HOST_ALIGNMENT:
            raise ValueError(
                f"from_pyopencl: the buffer's host memory is not aligned to {HOST_ALIGNMENT} bytes"
            )
        block: Any = buffer
        memory = _foreign.setdefault(buffer.int_ptr, Memory.of(Block(block, None, buffer.size)))
    queue = device._queue.share()
    device._queue.in_common.add(memory)
    if array.queue != queue:
        # Nothing orders two queues, so each side's work must be done before the other's starts.
        array.finish()
        if array.queue is not None:
            array.queue.finish()
        device._queue.show(memory)
    return memory, buffer.size, not buffer.flags & cl.mem_flags.READ_ONLY
