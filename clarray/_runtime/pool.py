"""Device memory, recycled through a pool because fresh memory is slow on first touch."""

import contextlib
import functools
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import numpy.typing as npt
import pyopencl as cl

from clarray._pickles import pickled
from clarray._runtime.forking import refuse_if_forked

HOST_ALIGNMENT = 128

_SMALLEST_BLOCK = 256
# Sizes keep this many leading bits, so that a block wastes at most 1/32 of itself.
_SIZE_BITS = 6
# The pool is emptied before it grows if more than this lies idle.
_IDLE_SHARE_OF_DEVICE = 8
_MOST_IDLE_BLOCKS = 1 << 14
_KEPT_SHARE_OF_DEVICE = 8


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


class Block:
    """A buffer, and on a CPU the host memory that it lives in."""

    __slots__ = ("address", "buffer", "host", "loan", "shared", "size")

    # The latest one. A weak reference has its callback called only if something else holds it.
    loan: "Loan"

    def __init__(self, buffer: cl.Buffer, host: npt.NDArray[np.uint8] | None, size: int) -> None:
        self.buffer = buffer
        self.host = host
        self.address = 0 if host is None else host.ctypes.data
        self.size = size
        # Whether another library has been shown it, and so may use or free it between our calls.
        self.shared = False


def no_block(size: int = 0) -> Block:
    """Return a block that has no buffer yet."""
    return Block(None, None, size)  # type: ignore[arg-type]


class Memory:
    """What an array and its views hold, to keep their block. The pool fills its slots."""

    __slots__ = ("__weakref__", "backing", "loan")

    loan: "Loan"
    # If the block was found later than the memory was promised, the memory that borrowed it.
    backing: "Memory"

    @classmethod
    def of(cls, block: Block) -> Self:
        """Return memory whose block is not the pool's."""
        memory = cls()
        memory.loan = Loan(memory)
        memory.loan.block = block
        return memory

    @property
    def block(self) -> Block:
        """The block."""
        return self.loan.block

    @property
    def shared(self) -> bool:
        """Whether another library has been shown it."""
        return self.loan.block.shared


class Loan(weakref.ref[Memory]):
    """One use of a block. Calling it gives its memory, or None once no array holds that.

    Its callback puts it back on a shelf. That is a built-in call, since Python would drop a Ctrl-C
    that struck in Python code there. The next borrower's work runs after this one's.
    """

    __slots__ = ("block",)
    __hash__ = object.__hash__

    block: Block


class Work(Protocol):
    """What a pool needs of its device's queue."""

    lock: "threading.RLock"

    def flush(self) -> None:
        """Start all work that can be started."""

    def wait(self) -> None:
        """Wait for the work that has been started."""

    def blocks_awaited(self) -> set[Block]:
        """Return the blocks of work that has not been started."""

    def touch(self, buffer: cl.Buffer) -> None:
        """Make the driver claim the memory of a new buffer, or fail."""


def block_size(nbytes: int) -> int:
    """Return the size of the blocks that serve for `nbytes`."""
    if nbytes <= _SMALLEST_BLOCK:
        return _SMALLEST_BLOCK
    step = max(_SMALLEST_BLOCK, 1 << (nbytes.bit_length() - _SIZE_BITS))
    return -(-nbytes // step) * step


class Pool:
    """The blocks of one device, shelved by size."""

    def __init__(self, context: cl.Context, device: cl.Device, on_host: bool, work: Work) -> None:
        self._context = context
        self._device = device
        self.on_host = on_host
        self._work = work
        self._lock = work.lock
        self._shelves: dict[int, list[Loan]] = defaultdict(list)
        # Every block, so that one which Ctrl-C knocks out of our hands is not freed under a kernel.
        self._blocks: set[Block] = set()
        self._total = device.global_mem_size
        self._held = 0
        self._peak = 0
        # What `_graph/keeping.py` can make again: each entry starts with a memory, or None.
        self.kept: dict[Any, tuple[Memory | None, Any, Any]] = {}
        self.most_kept = self._total // _KEPT_SHARE_OF_DEVICE

    def allocate(self, nbytes: int) -> Memory:
        """Borrow at least `nbytes` of uninitialised memory, for work given after all so far."""
        size = _SMALLEST_BLOCK if nbytes <= _SMALLEST_BLOCK else block_size(nbytes)
        return self._lend(nbytes, size, self._shelves[size])

    def lender(self, nbytes: int) -> Callable[[], Memory]:
        """Return a quicker way to call `allocate(nbytes)` again and again."""
        size = block_size(nbytes)
        return functools.partial(self._lend, nbytes, size, self._shelves[size])

    def _lend(self, nbytes: int, size: int, shelf: list[Loan]) -> Memory:
        try:
            block = shelf.pop().block
        except IndexError:
            block = None
        if block is None:
            block = self._grow(nbytes, size)
        memory = Memory()
        # In one statement, so that Ctrl-C cannot shelve a loan that has no block.
        (loan := Loan(memory, shelf.append)).block = block
        memory.loan = block.loan = loan
        block.shared = False
        return memory

    def allocate_apart(self, nbytes: int) -> Memory:
        """Borrow a block that no waiting work uses, so that it can be written before that work."""
        passed_over, awaited = [], self._work.blocks_awaited()
        while True:
            memory = self.allocate(nbytes)
            if memory.block not in awaited:
                return memory
            passed_over.append(memory)

    def has_room(self, nbytes: int) -> bool:
        """Tell whether `nbytes` can be promised with little risk."""
        return self._held + nbytes <= self._total // 2 and nbytes <= self._total // 8

    def adopt(self, host: npt.NDArray[np.uint8]) -> Memory:
        """Wrap aligned host memory that is another library's. It is never counted or shelved."""
        self._check_size("share", host.size)
        return Memory.of(_block_in(self._context, host))

    def permanent_block(self, size: int) -> Block:
        """Return a small block that is never counted or shelved."""
        return self._new_block(size)

    def kept_bytes(self) -> int:
        """Count the bytes of the memory that is `kept`."""
        return sum(memory.block.size for memory, _, _ in list(self.kept.values()) if memory)

    def release(self, spares_kept: bool = False) -> None:
        """Start the waiting work, and give every idle or kept block back to the driver."""
        with self._lock:
            if not spares_kept:
                self.kept.clear()
            self._work.flush()
            self.release_unawaited()

    def release_unawaited(self) -> None:
        """Give back the idle blocks that no waiting work uses."""
        with self._lock:
            idle = [(shelf, _drain(shelf)) for shelf in list(self._shelves.values())]
            try:
                # Kernels in flight may still use these blocks' host memory.
                self._work.wait()
                awaited = self._work.blocks_awaited()
            except BaseException:
                for shelf, loans in idle:
                    shelf.extend(loans)
                raise
            for shelf, loans in idle:
                for loan in loans:
                    if loan.block in awaited:
                        shelf.append(loan)
                    else:
                        self._held -= loan.block.size
                        self._blocks.remove(loan.block)
                        del loan.block.loan

    def reset_peak(self) -> None:
        """Start measuring the peak anew."""
        self._peak = self._held

    def info(self) -> MemoryInfo:
        """Report how much memory is held."""
        with self._lock:
            cached = self._idle_bytes() + self.kept_bytes()
            return MemoryInfo(self._held - cached, cached, self._peak, self._total)

    def _idle_bytes(self) -> int:
        return sum(size * len(shelf) for size, shelf in list(self._shelves.items()))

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
        refuse_if_forked()
        self._check_size("allocate", nbytes)
        with self._lock:
            too_many = sum(map(len, list(self._shelves.values()))) > _MOST_IDLE_BLOCKS
            if too_many or self._idle_bytes() > self._total // _IDLE_SHARE_OF_DEVICE:
                self.release(spares_kept=True)
            for _ in range(2):
                # Drivers and systems promise more than they have, and fail at the first use.
                if self._held + nbytes <= self._total:
                    with contextlib.suppress(MemoryError, cl.MemoryError, cl.RuntimeError):
                        block = self._new_block(min(size, self._device.max_mem_alloc_size))
                        block.size = size
                        self._blocks.add(block)
                        self._held += size
                        self._peak = max(self._peak, self._held)
                        return block
                self.release()
        raise self.exhausted(f"allocating {nbytes:,} bytes")

    def _new_block(self, size: int) -> Block:
        if not self.on_host:
            buffer = cl.Buffer(self._context, cl.mem_flags.READ_WRITE, size)
            self._work.touch(buffer)
            return Block(buffer, None, size)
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
    host = padded[start : start + _SMALLEST_BLOCK]
    buffer = _block_in(queue.context, host).buffer
    for value in (1, 2):
        host[:half] = value
        cl.enqueue_copy(queue, buffer, buffer, byte_count=half, dst_offset=half).wait()
    return bool((host == 2).all())


def _block_in(context: cl.Context, host: npt.NDArray[np.uint8]) -> Block:
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
    return Block(cl.Buffer(context, flags, hostbuf=host), host, host.size)


def _drain(shelf: list[Loan]) -> list[Loan]:
    """Empty a shelf that other threads may be taking from."""
    taken = []
    try:
        while True:
            taken.append(shelf.pop())
    except IndexError:
        return taken
