"""Copying between the host and a device with its own memory, by way of pinned buffers.

A driver moves pinned memory several times faster than any other. A large copy is cut into chunks,
which threads take in turn, each with a pinned buffer of its own: while the driver moves one chunk,
the host copies others. Users' arrays are not pinned themselves: a fork can lose such memory.
"""

import threading
from collections import deque
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import pyopencl as cl

from clarray._runtime.pyopencl_private import read_buffer, start_write

Bytes: TypeAlias = npt.NDArray[np.uint8]

_CHUNK_BYTES = 4 << 20
_THREADS = 8
# Below this, the driver's own copy is quicker than starting threads.
_LEAST_BYTES = 32 << 20
# Up to this, the host copies what it sends, so that it need not wait for the device.
_MOST_SENT_BYTES = 1 << 16
_MOST_IN_FLIGHT = 64


class Staging:
    """The pinned buffers of one device, made for its first large copy. Hold its queue's lock."""

    def __init__(self, uses_pinned: bool = True) -> None:
        # An integrated GPU's memory is the host's, where pinned buffers would only add a copy.
        self._uses_pinned = uses_pinned
        self._pinned: list[Bytes] = []
        # A write's event holds its bytes, and waits for the write when it is dropped.
        self._sent: deque[cl.Event] = deque(maxlen=_MOST_IN_FLIGHT)

    def send(self, queue: cl.CommandQueue, buffer: cl.Buffer, start: int, values: bytes) -> None:
        """Queue a copy of `values` to byte `start` of `buffer`."""
        self._sent.append(start_write(queue, buffer, values, start))

    def write(self, queue: cl.CommandQueue, buffer: cl.Buffer, given: npt.NDArray[Any]) -> None:
        """Copy an array, in C order, to the start of `buffer`."""
        if given.nbytes <= _MOST_SENT_BYTES:
            self.send(queue, buffer, 0, given.tobytes())
            return
        values = given.ravel().view(np.uint8)

        def put(pinned: Bytes, first: int) -> None:
            pinned[:] = values[first : first + pinned.size]
            cl.enqueue_copy(queue, buffer, pinned, dst_offset=first)

        if values.size < _LEAST_BYTES or not self._uses_pinned:
            cl.enqueue_copy(queue, buffer, values)
        else:
            self._in_chunks(queue, values.size, put)

    def read(
        self, queue: cl.CommandQueue, buffer: cl.Buffer, start: int, vector: npt.NDArray[Any]
    ) -> None:
        """Fill a contiguous `vector` from byte `start` of `buffer` on."""
        if vector.nbytes < _LEAST_BYTES or not self._uses_pinned:
            read_buffer(queue, buffer, vector, start)
            return
        into = vector.view(np.uint8)

        def fetch(pinned: Bytes, first: int) -> None:
            cl.enqueue_copy(queue, pinned, buffer, src_offset=start + first)
            into[first : first + pinned.size] = pinned

        self._in_chunks(queue, into.size, fetch)

    def _in_chunks(
        self, queue: cl.CommandQueue, nbytes: int, move: Callable[[Bytes, int], None]
    ) -> None:
        def take_turns(thread: int) -> None:
            for first in range(thread * _CHUNK_BYTES, nbytes, _THREADS * _CHUNK_BYTES):
                move(self._pinned[thread][: nbytes - first], first)

        while len(self._pinned) < _THREADS:
            self._pinned.append(_pin(queue))
        if not threading.main_thread().is_alive():  # No thread can start during exit.
            for thread in range(_THREADS):
                take_turns(thread)
            return
        from concurrent.futures import ThreadPoolExecutor  # Slow to import, and seldom needed.

        with ThreadPoolExecutor(_THREADS) as threads:
            list(threads.map(take_turns, range(_THREADS)))


def _pin(queue: cl.CommandQueue) -> Bytes:
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR
    buffer = cl.Buffer(queue.context, flags, _CHUNK_BYTES)
    access: Any = cl.map_flags.READ | cl.map_flags.WRITE
    return cl.enqueue_map_buffer(queue, buffer, access, 0, (_CHUNK_BYTES,), np.dtype(np.uint8))[0]
