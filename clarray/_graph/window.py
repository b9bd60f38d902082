"""The operations of a device that wait for their neighbours, so that they can share kernels.

An operation borrows its memory when it is called, as it would if it ran at once, and a temporary's
block is lent again while the operations on it still wait. That is sound because they keep their
order, and because whatever else touches a block flushes the window first.
"""

import functools
import threading
import time
from collections.abc import Iterator, Sequence
from operator import call

from clarray._graph import costs, modes
from clarray._graph.fusing import Fuser, block_of
from clarray._graph.launching import BlockOf, Launcher, commands_of, find_homes
from clarray._graph.modes import modes as threads_in_modes
from clarray._graph.operation import Node
from clarray._graph.trace import Trace
from clarray._runtime.device import Device
from clarray._runtime.forking import owns_drivers, refuse_if_forked
from clarray._runtime.pool import Block, Loan, Memory, no_block
from clarray._runtime.queue import Queue, at_once

# A window of small operations is only joined into launches, so it can be long.
_MOST_SMALL_NODES = 256
# So many small operations stay with a large one that follows them, in case they feed it.
_MOST_LEADING_NODES = 16
# A loop should be cut at the same place in each turn, so that its sequences repeat. So a window is
# cut where its first call comes again; or if it is longer, its first operation; or else anywhere.
_LEAST_REPEATED_NODES = 16
_LEAST_LOOPING_NODES = 64
_MOST_NODES = 128
_MOST_FUSED_NODES = 2048
# Of unfused work. Ctrl-C leaves the window as it is.
_MOST_SECONDS = 0.5
# Work that takes this long is started if no operation has followed it for a tick.
_LEAST_WATCHED_SECONDS = 1e-3
_TICK_SECONDS = 0.005
_MOST_IDLE_TICKS = 200


def window_of(device: Device) -> "Window":
    """Return the window of a device."""
    queue = device._queue
    if queue.window is None:
        with queue.lock:
            queue.window = queue.window or Window(queue)
    return queue.window


class Window:
    """The nodes of one queue that have not become commands yet."""

    def __init__(self, queue: Queue) -> None:
        self.queue = queue
        self.pool = queue.pool
        allowance = costs.Allowance()
        self.fuser = Fuser(queue, allowance)
        self.launcher = Launcher(queue, allowance)
        self._nodes: list[Node] = []
        # Up to this many nodes, a small one needs nothing but to be appended.
        self._room = 0
        self._seconds = 0.0
        self._has_large = False
        self._is_forced = False
        # The loan that the latest node assigned to, if that ended a statement.
        self._assigned: Loan | None = None
        # Memory that a fused function has asked for, which gets a block only if it is stored.
        self._promised: list[Loan] = []
        self._promised_bytes = 0
        self._flushing = threading.Lock()
        self._is_watched = False
        self._late_error: Exception | None = None

    def allocate(self, nbytes: int) -> Memory:
        """Return uninitialised memory, as this thread's mode gives it."""
        mode = modes.current()
        if isinstance(mode, Trace):
            return mode.allocate(self, nbytes)
        if mode is not modes.FUSED or not self.pool.has_room(self._promised_bytes + nbytes):
            return self.pool.allocate(nbytes)
        memory = Memory.of(no_block(nbytes))
        with self.queue.lock:
            self._promised.append(memory.loan)
            self._promised_bytes += nbytes
        return memory

    def writable_now(self, nbytes: int) -> Memory:
        """Return memory that no waiting work uses, for the host to write."""
        with self.queue.lock:
            if modes.current() is modes.FUSED:
                return self.pool.allocate_apart(nbytes)
            memory = self.pool.allocate(nbytes)
            self.flush()
            return memory

    def submit(self, node: Node, assigns: bool = False) -> None:
        """Record a call. If it `assigns` to an array of the user's, it ends a statement."""
        nodes = self._nodes
        if node[0].is_small and len(nodes) < self._room and not threads_in_modes:
            nodes.append(node)
        elif not node[0].is_empty:
            self._admit(node, assigns)

    def _admit(self, node: Node, assigns: bool) -> None:
        refuse_if_forked()
        mode = modes.current()
        if isinstance(mode, Trace):
            mode.record(self, node, assigns)
            return
        operation, loans, _, _ = node
        queue, nodes = self.queue, self._nodes
        with queue.lock:
            is_seen = queue.is_shared or (
                queue.shares_memory and any(x.block.shared for x in loans)
            )
            if is_seen or not mode.defers or (operation.recipe is None and mode is not modes.FUSED):
                self.flush()
                queue.commands.extend(commands_of(node, block_of))
                queue.drain()
                return
            if nodes and self._is_cut_before(node, mode):
                self.flush()
            self._is_forced |= mode.is_forced
            self._has_large |= not operation.is_small
            is_plain = not (self._has_large or self._is_forced or queue.shares_memory)
            self._room = _MOST_SMALL_NODES if is_plain else 0
            self._assigned = loans[len(operation.arrays) - 1] if assigns else None
            nodes.append(node)
            if self._has_large:
                self._seconds += costs.seconds(operation)
                if self._seconds >= _LEAST_WATCHED_SECONDS and not self._is_watched:
                    self._start_watching()

    def _is_cut_before(self, node: Node, mode: modes.Mode) -> bool:
        operation, loans, _, _ = node
        length = len(self._nodes)
        if mode is modes.FUSED:
            return length >= _MOST_FUSED_NODES
        if not self._has_large:
            return length >= (_MOST_SMALL_NODES if operation.is_small else _MOST_LEADING_NODES)
        if self._assigned not in (None, loans[len(operation.arrays) - 1]):
            return True
        assert operation.recipe is not None
        if operation.recipe.load is None:
            # A product reads only what is stored, so nothing before it can join it.
            return True
        if length < _LEAST_REPEATED_NODES:
            return False
        first = self._nodes[0]
        is_repeated = length >= _LEAST_LOOPING_NODES or loans[0] is first[1][0]
        is_full = length >= _MOST_NODES or self._seconds >= _MOST_SECONDS
        return is_full or (operation is first[0] and is_repeated)

    def blocks(self) -> Iterator[Block]:
        """Yield the blocks that the nodes use."""
        for node in self._nodes[:]:
            yield from map(block_of, node[1])

    def flush(self) -> None:
        """Start all the work. If that is interrupted, the next flush takes it up."""
        queue = self.queue
        with queue.lock:
            self._room = 0
            # Finding memory for promises may release the pool, which flushes.
            if self._flushing.locked():
                return
            if self._nodes or self._promised:
                with self._flushing:
                    while not self._make_commands():
                        pass
            if queue.commands:
                queue.drain()
            if self._late_error is not None:
                error, self._late_error = self._late_error, None
                raise error

    def _make_commands(self) -> bool:
        """Turn the nodes into commands, unless another thread has added one meanwhile."""
        waiting = self._nodes
        nodes: Sequence[Node] = waiting[:]
        count, is_forced = len(nodes), self._is_forced
        if is_forced or (self._has_large and count > 1):
            nodes = self.fuser.fuse(nodes, is_forced) if nodes else nodes
            # Its operands may have looked dead.
            if len(waiting) > count:
                return False
        held: list[Memory] = []
        finder = self._keep_promises(nodes, held) if self._promised else block_of
        commands = self.launcher.commands(nodes, finder, is_forced)
        at_once(
            functools.partial(self.queue.commands.extend, commands),
            functools.partial(waiting.__delitem__, slice(count)),
        )
        self._has_large = self._is_forced = False
        self._assigned, self._seconds = None, 0.0
        if self._promised and not waiting:
            self._promised, self._promised_bytes = [], 0
        return not waiting

    def _keep_promises(self, nodes: Sequence[Node], held: list[Memory]) -> BlockOf:
        """Find blocks for promised memory that is stored or still held; `held` keeps them lent."""
        homes = find_homes(nodes, lambda loan: loan.block.buffer is None, call)
        for loan in self._promised:
            if loan.block.buffer is None and loan() is not None:
                homes.setdefault(loan, loan.block)
        found = {
            home: self.pool.allocate_apart(home.size) for home in dict.fromkeys(homes.values())
        }
        held += found.values()
        # Of the loans that share a home, only the last can still be held.
        for home, loan in {home: loan for loan, home in homes.items()}.items():
            if (memory := loan()) is not None:
                memory.backing = found[home]
                loan.block = found[home].block
        return lambda loan: found[homes[loan]].block if loan in homes else loan.block

    def _start_watching(self) -> None:
        if threading.main_thread().is_alive():  # No thread can start during exit.
            threading.Thread(target=self._watch, name="clarray window", daemon=True).start()
            self._is_watched = True

    def _watch(self) -> None:
        """Start large work that the program has left waiting while it does something else."""
        idle, seen = 0, None
        while owns_drivers():
            time.sleep(_TICK_SECONDS)
            latest = self._nodes[-1:] if self._seconds >= _LEAST_WATCHED_SECONDS else []
            is_left = latest and latest[0] is seen and not self._promised
            idle, seen = (0, latest[0]) if latest else (idle + 1, None)
            if is_left or idle > _MOST_IDLE_TICKS:
                with self.queue.lock:
                    if is_left and self._nodes and self._nodes[-1] is seen:
                        try:
                            self.flush()
                        except Exception as error:
                            self._late_error = error
                    elif self._seconds < _LEAST_WATCHED_SECONDS and not is_left:
                        self._is_watched = False
                        return
