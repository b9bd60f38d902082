"""Tables of steps, kept on the device because a loop runs the same ones again and again."""

import functools
from collections import deque

import pyopencl as cl

from clarray._runtime.launch import TABLE_BYTES
from clarray._runtime.pool import Block, Pool

_BLOCK_BYTES = 1 << 22
_ALIGNMENT = 128
_MOST_IN_FLIGHT = 64


class Tables:
    """The tables of one queue. Its callers hold that queue's lock."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._places: dict[bytes, int] = {}
        # The start of the block is for launches that bypass the driver.
        self._end = TABLE_BYTES
        # A write's event holds its bytes, and waits for the write when it is dropped.
        self._sent: deque[cl.Event] = deque(maxlen=_MOST_IN_FLIGHT)

    @functools.cached_property
    def block(self) -> Block:
        """Where they lie."""
        return self._pool.permanent_block(_BLOCK_BYTES)

    def place(self, queue: cl.CommandQueue, table: bytes) -> int:
        """Return the byte at which the next launch will find `table`."""
        place = self._places.get(table)
        if place is None:
            if self._end + len(table) > _BLOCK_BYTES:
                # The queue is in order, so the launches that use the old ones come first.
                self._places, self._end = {}, TABLE_BYTES
            place = self._end
            self._end += len(table) + -len(table) % _ALIGNMENT
            buffer = self.block.buffer
            sent = cl.enqueue_copy(queue, buffer, table, dst_offset=place, is_blocking=False)
            self._sent.append(sent)
            self._places[table] = place
        return place
