"""Device memory, recycled through a pool because fresh memory is slow on first touch."""

import contextlib
from collections.abc import Callable
from types import MethodType
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
import numpy.typing as npt
import pyopencl as cl

from clarray._pickles import pickled
from clarray._runtime.exiting import driver_lock

HOST_ALIGNMENT = 128

_SMALLEST_BLOCK = 256
# Sizes keep this many leading bits, so that a block wastes at most 1/32 of itself.
_SIZE_BITS = 6
# The pool is emptied before it grows if more than this lies idle.
_IDLE_SHARE_OF_DEVICE = 8
_MOST_IDLE_BLOCKS = 1 << 14


@pickled
class MemoryInfo(NamedTuple):
    """Bytes of device memory."""

    used: int
    """Held by live arrays."""
    cached: int
    """Kept for reuse; `empty_cache` gives it back."""
    peak: int
    """The most that was held, used and cached together, since the last `empty_cache`."""
    total: int
    """The size of the device's memory."""


class Block(NamedTuple):
    """A buffer, and on a CPU the host memory that it lives in."""

    buffer: cl.Buffer
    host: npt.NDArray[np.uint8] | None


# For an array whose device refuses all work.
NO_BLOCK = Block(cast(cl.Buffer, None), None)


class Memory:
    """The block of an array and its views."""

    __slots__ = ("block", "shared")

    def __init__(self, block: Block) -> None:
        self.block = block
        # Whether another library has been shown it, and so may use or free it between our calls.
        self.shared = False


class _Loan(Memory):
    """Memory that goes back to its shelf when the last of its arrays goes.

    The queue runs in order, so the next borrower's kernels wait for this one's.
    """

    # Python drops a Ctrl-C that strikes in a destructor, and it can strike in any Python code.
    # So each loan holds its own destructor, which is made of built-in calls alone.
    __slots__ = ("__del__",)
    __del__: Callable[[], None]
    # The pool fills the slots, which is quicker than a call.
    __init__ = object.__init__


# A block, and the call that puts this very list back on the block's shelf.
_Ticket: TypeAlias = list[Any]


class Pool:
    """The blocks of one device, shelved by size."""

    def __init__(
        self, context: cl.Context, device: cl.Device, on_host: bool, finish: Callable[[], None]
    ) -> None:
        self._context = context
        self._device = device
        self.on_host = on_host
        self._finish = finish
        self._lock = driver_lock()
        self._shelves: dict[int, list[_Ticket]] = {}
        # Every block, so that one which Ctrl-C knocks out of our hands is not freed under a kernel.
        self._blocks: dict[int, Block] = {}
        self._held = 0
        self._peak = 0

    def allocate(self, nbytes: int) -> Memory:
        """Borrow at least `nbytes` of uninitialised memory."""
        if nbytes <= _SMALLEST_BLOCK:
            size = _SMALLEST_BLOCK
        else:
            step = max(_SMALLEST_BLOCK, 1 << (nbytes.bit_length() - _SIZE_BITS))
            size = -(-nbytes // step) * step
        shelf = self._shelves.get(size)
        if shelf is None:
            shelf = self._shelves.setdefault(size, [])
        try:
            ticket = shelf.pop()
        except IndexError:
            ticket = []
        if not ticket:
            ticket += self._grow(nbytes, size), MethodType(shelf.append, ticket)
        loan = _Loan()
        loan.block, loan.__del__ = ticket
        loan.shared = False
        return loan

    def adopt(self, host: npt.NDArray[np.uint8]) -> Memory:
        """Wrap aligned host memory that is another library's. It is never counted or shelved."""
        self._check_size("share", host.size)
        memory = Memory(_block_in(self._context, host))
        memory.shared = True
        return memory

    def release(self) -> None:
        """Give every idle block back to the driver."""
        with self._lock:
            idle = [(size, shelf, _drain(shelf)) for size, shelf in list(self._shelves.items())]
            try:
                # Kernels in flight may still use these blocks' host memory.
                self._finish()
            except BaseException:
                for _, shelf, taken in idle:
                    shelf.extend(taken)
                raise
            for size, _, taken in idle:
                self._held -= size * len(taken)
                for ticket in taken:
                    del self._blocks[id(ticket[0])]
                    ticket.clear()

    def reset_peak(self) -> None:
        """Start measuring the peak anew."""
        self._peak = self._held

    def info(self) -> MemoryInfo:
        """Report how much memory is held."""
        with self._lock:
            cached = sum(size * len(shelf) for size, shelf in list(self._shelves.items()))
            return MemoryInfo(self._held - cached, cached, self._peak, self._device.global_mem_size)

    def exhausted(self, doing: str) -> MemoryError:
        """Return the error for a device that has no room left."""
        info = self.info()
        return MemoryError(
            f"{self._device.name} ran out of memory {doing}: "
            f"arrays hold {info.used:,} of its {info.total:,} bytes"
        )

    def _check_size(self, verb: str, nbytes: int) -> None:
        if nbytes > (limit := self._device.max_mem_alloc_size):
            raise MemoryError(
                f"cannot {verb} {nbytes:,} bytes: "
                f"one array on {self._device.name} can hold at most {limit:,}"
            )

    def _grow(self, nbytes: int, size: int) -> Block:
        self._check_size("allocate", nbytes)
        with self._lock:
            info = self.info()
            too_many = sum(map(len, list(self._shelves.values()))) > _MOST_IDLE_BLOCKS
            if too_many or info.cached > info.total // _IDLE_SHARE_OF_DEVICE:
                self.release()
            for _ in range(2):
                # Drivers and systems promise more than they have, and fail at the first use.
                if self._held + nbytes <= info.total:
                    with contextlib.suppress(MemoryError, cl.MemoryError, cl.RuntimeError):
                        block = self._new_block(min(size, self._device.max_mem_alloc_size))
                        self._blocks[id(block)] = block
                        self._held += size
                        self._peak = max(self._peak, self._held)
                        return block
                self.release()
        raise self.exhausted(f"allocating {nbytes:,} bytes")

    def _new_block(self, size: int) -> Block:
        if not self.on_host:
            return Block(cl.Buffer(self._context, cl.mem_flags.READ_WRITE, size), None)
        # NumPy asks for huge pages, and fails now where the driver would crash at first use.
        padded = np.empty(size + HOST_ALIGNMENT, np.uint8)
        start = -padded.ctypes.data % HOST_ALIGNMENT
        return _block_in(self._context, padded[start : start + size])


def works_in_place(queue: cl.CommandQueue) -> bool:
    """Tell whether the device and the host see each other's writes to a block, with no mapping.

    CPU drivers work so, but OpenCL allows any driver to keep a copy of its own.
    """
    half = _SMALLEST_BLOCK // 2
    padded = np.zeros(_SMALLEST_BLOCK + 2 * HOST_ALIGNMENT, np.uint8)
    # No better aligned than a block is sure to be.
    start = (HOST_ALIGNMENT - padded.ctypes.data) % (2 * HOST_ALIGNMENT)
    buffer, host = _block_in(queue.context, padded[start : start + _SMALLEST_BLOCK])
    assert host is not None
    for value in (1, 2):
        host[:half] = value
        cl.enqueue_copy(queue, buffer, buffer, byte_count=half, dst_offset=half).wait()
    return bool((host == 2).all())


def _block_in(context: cl.Context, host: npt.NDArray[np.uint8]) -> Block:
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
    return Block(cl.Buffer(context, flags, hostbuf=host), host)


def _drain(shelf: list[_Ticket]) -> list[_Ticket]:
    """Empty a shelf that other threads may be taking from."""
    taken = []
    try:
        while True:
            taken.append(shelf.pop())
    except IndexError:
        return taken
