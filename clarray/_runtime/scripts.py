"""Launches that bypass the driver again and again, with their arguments packed once.

Binding a launch takes Python longer than many a kernel runs. A script has room of its own for the
arguments of each, and they all find their buffers in one list of addresses.
"""

import ctypes
import struct
import time
from collections.abc import Sequence
from operator import attrgetter, call
from typing import Any

from clarray._runtime.crew import Crew
from clarray._runtime.drivers.pocl_direct import WorkGroup
from clarray._runtime.launch import Start
from clarray._runtime.pool import HOST_ALIGNMENT, Block

_ADDRESS_BYTES = 8
# Ctrl-C waits for a script.
_MOST_SECONDS = 0.25
_address_of = attrgetter("address")


class Script:
    """Runs starts whose kernels are `functions`, and whose blocks are numbers below `blocks`."""

    def __init__(
        self, starts: Sequence[Start], functions: Sequence[WorkGroup], blocks: int, crew: Crew
    ) -> None:
        self.launches = len(starts)
        self.is_slow = False
        self._addresses = (ctypes.c_uint64 * blocks)()
        self._pack_addresses = struct.Struct(f"{blocks}Q").pack_into
        self._rooms = [*map(self._make_room, starts, functions)]
        launches = []
        for number, start in enumerate(starts):
            self.bind(number, start)
            launches.append((self._rooms[number][0], *start.launch.global_size))
        self._calls = crew.calls(launches)

    def _make_room(self, start: Start, function: WorkGroup) -> tuple[WorkGroup, Any]:
        """Return the function with room for the arguments of `start`, and room for any table."""
        own, table = function.with_own_room(), None
        pointers, first = own.entry[1], ctypes.addressof(self._addresses)
        pointers[: len(start.blocks)] = [first + _ADDRESS_BYTES * each for each in start.blocks]
        if start.table:
            size = len(b"".join((start.table, *start.scalars)))
            # The table's address comes before it.
            room = ctypes.create_string_buffer(_ADDRESS_BYTES + HOST_ALIGNMENT + size)
            pointers[0] = address = ctypes.addressof(room)
            skipped = _ADDRESS_BYTES + -(address + _ADDRESS_BYTES) % HOST_ALIGNMENT
            struct.pack_into("Q", room, 0, address + skipped)
            table = memoryview(room).cast("B")[skipped : skipped + size]
        return own, table

    def bind(self, number: int, start: Start) -> None:
        """Pack the offsets, the scalars and the table of a start. Their sizes must not change."""
        (own, table), launch, scalars = self._rooms[number], start.launch, start.scalars
        if start.table:
            table[:], scalars = b"".join((start.table, *scalars)), ()
        values = map(b"".join, zip(scalars))
        own.bind(*start.blocks, *start.offsets, launch.params, *values, *launch.global_size)

    def run(self, blocks: Sequence[Block]) -> None:
        """Run all the starts on `blocks`, with no Python between them for Ctrl-C to strike in."""
        self._pack_addresses(self._addresses, 0, *map(_address_of, blocks))
        began = time.perf_counter()
        [*map(call, self._calls)]
        self.is_slow = time.perf_counter() - began > _MOST_SECONDS
