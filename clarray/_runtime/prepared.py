"""A launch made ready for a queue, so that a start only binds arguments and calls the driver."""

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any

import pyopencl as cl

from clarray._runtime.bypass import Route
from clarray._runtime.launch import Launch
from clarray._runtime.pool import Block
from clarray._runtime.pyopencl_private import bytes_setter, find_enqueue
from clarray._runtime.waiting import Cost

_enqueue = find_enqueue()


class PreparedLaunch:
    """A launch with its kernel. Hold the queue's lock from `bind` to the start."""

    __slots__ = (
        "_pack",
        "_params",
        "_set_buffer",
        "_set_bytes",
        "cost",
        "is_awaited",
        "kernel",
        "route",
        "slice_items",
        "start_without_event",
    )

    def __init__(self, launch: Launch, kernel: cl.Kernel, queue: ctypes.c_void_p) -> None:
        self.kernel = kernel
        # None if the launch is short.
        self.cost = Cost(launch.work) if launch.work else None
        # Whether the next start must wait for its kernel, whatever memory it is given.
        self.is_awaited = False
        # None if it always needs the driver.
        self.route: Route | None = None
        # The work-items to start at a time, if a watchdog would not wait for all.
        self.slice_items = 0
        self.start_without_event = _starter(queue, kernel, launch)
        self._set_buffer = kernel.set_arg
        self._set_bytes = bytes_setter(kernel)
        self._pack = launch.offsets.pack
        self._params = launch.params

    def bind(self, blocks: Sequence[Block], offsets: Sequence[int], scalars: Sequence[Any]) -> bool:
        """Set the kernel's arguments, and tell whether this start must wait for it."""
        index, is_awaited, set_buffer = 0, self.is_awaited, self._set_buffer
        for block in blocks:
            set_buffer(index, block.buffer)
            index += 1
            if block.shared:
                # Other libraries know nothing of the queue.
                is_awaited = True
        set_bytes = self._set_bytes
        set_bytes(index, self._pack(*offsets) + self._params)
        for scalar in scalars:
            index += 1
            set_bytes(index, scalar)
        return is_awaited


def _starter(queue: ctypes.c_void_p, kernel: cl.Kernel, launch: Launch) -> Callable[[], int]:
    """Return a call that starts `kernel` on the grid of `launch`, and gives OpenCL's status.

    pyopencl always asks for an event, which is a fifth of NVIDIA's launch.
    """
    if _enqueue is None:
        return lambda: cl.status_code.INVALID_OPERATION
    grid = ((ctypes.c_size_t * 1)(*size) for size in (launch.global_size, launch.group_size))
    handle = ctypes.c_void_p(kernel.int_ptr)
    return functools.partial(_enqueue, queue, handle, 1, None, *grid, 0, None, None)
