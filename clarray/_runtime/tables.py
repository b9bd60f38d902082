"""Tables of steps, kept on the device because a loop runs the same ones again and again."""

import functools

import pyopencl as cl

from clarray._runtime.launch import TABLE_BYTES
from clarray._runtime.pool import Block, Pool
from clarray._runtime.staging import Staging

_BLOCK_BYTES = 1 << 22
_ALIGNMENT = 128


class Tables:
    """The tables of one queue. Its callers hold that queue's lock."""

    def __init__(self, pool: Pool, staging: Staging) -> None:
        self._staging = staging
        self._pool = pool
        self._places: dict[bytes, int] = {}
        # The start of the block is for launches that bypass the driver.
        self._end = TABLE_BYTES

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
            self._staging.send(queue, self.block.buffer, place, table)
            self._places[table] = place
        return place
