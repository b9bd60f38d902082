"""The operations of a device that wait for their neighbours, so that they can share kernels.

An operation borrows its memory when it is called, as it would if it ran at once, and a temporary's
block is lent again while the operations on it still wait. That is sound because they keep their
order, and because whatever else touches a block flushes the window first.
"""

import functools
import math
import threading
import time
from collections.abc import Iterator, Sequence
from itertools import compress
from operator import call
from typing import Any

from clarray._graph import bounds, costs, modes
from clarray._graph.fusing import Fuser
from clarray._graph.launching import BlockOf, Launcher, commands_of, find_homes
from clarray._graph.modes import modes as threads_in_modes
from clarray._graph.operation import Node, block_of, result_of
from clarray._graph.trace import Trace
from clarray._runtime import dlpack
from clarray._runtime.device import Device
from clarray._runtime.forking import Drivers, in_each_fork, owns_drivers, refuse_if_forked
from clarray._runtime.launch import Command
from clarray._runtime.pool import Block, Loan, Memory, no_block
from clarray._runtime.queue import Queue

# Until the work in a window takes this long, by `costs`, an operation is only appended. The work is
# started sooner at the end of a statement.
_UNCHECKED_SECONDS = 6e-4
_ENOUGH_SECONDS = 2.5e-4
# A loop should be cut at the same place in each turn, so that its sequences repeat. So a long
# statement is cut where its first call comes again; later, its first operation; or else anywhere.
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


def _is_fed(product: Node, nodes: Sequence[Node]) -> bool:
    """Tell whether a product could compute the last of `nodes`, which follows no other product."""
    operation, loans, _, _ = product
    factor = result_of(nodes[-1])
    if not any(loans[operation.arrays.index(name)] is factor for name in operation.plan.loads):
        return False
    following: set[Loan] = set()
    for node in nodes:
        if (node[0].recipe and node[0].recipe.load is None) or not following.isdisjoint(node[1]):
            following.add(result_of(node))
    return factor not in following


class Window:
    """The nodes of one queue that have not become commands yet."""

    def __init__(self, queue: Queue) -> None:
        self.queue = queue
        self.pool = queue.pool
        allowance = costs.Allowance()
        self.fuser = Fuser(queue, allowance)
        self.launcher = Launcher(queue, allowance)
        self._nodes: list[Node] = []
        # The lengths of `_nodes` at which statements ended. Any lengths would give right results.
        self._ends: list[int] = []
        # How many of the nodes `bounds` has been told of.
        self._noted = 0
        # How long the nodes take, and up to what time they need nothing but to be appended.
        self._seconds = 0.0
        self._limit = 0.0
        self._is_forced = False
        # Memory that a fused function has asked for, which gets a block only if it is stored.
        self._promised: list[Loan] = []
        self._promised_bytes = 0
        self._flushing = threading.Lock()
        self._finding_memory = threading.Lock()
        # Emptied by a flush that strikes within another, which must then drop its commands.
        self._permit: list[bool] = []
        self._is_watched = False
        self._late_error: Exception | None = None
        # So that a fork's first operation is refused.
        in_each_fork(self._close)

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
        seconds = self._seconds + node[0].unchecked_seconds
        if seconds < self._limit and not threads_in_modes:
            self._seconds = seconds
            self._nodes.append(node)
            if assigns:
                self._ends.append(len(self._nodes))
                if seconds > _ENOUGH_SECONDS:
                    self._limit = 0.0
        elif node[0].leading_seconds < self._limit and not (threads_in_modes or assigns):
            if self._nodes:
                self.flush()
            self._seconds = node[0].leading_seconds
            self._nodes.append(node)
        elif not node[0].is_empty:
            self._admit(node, assigns)

    def _admit(self, node: Node, assigns: bool) -> None:
        if Drivers.inherited:
            refuse_if_forked()
        mode = modes.current() if threads_in_modes else modes.DEFAULT
        if isinstance(mode, Trace):
            mode.record(self, node, assigns)
            return
        operation, loans, _, _ = node
        queue, nodes = self.queue, self._nodes
        with queue.lock:
            is_seen = (queue.shares_memory and any(x.block.shared for x in loans)) or (
                queue.is_shared
                and (mode is not modes.FUSED or any(x() in queue.in_common for x in loans))
            )
            if is_seen or not mode.defers or (operation.recipe is None and mode is not modes.FUSED):
                self.flush()
                if bounds.known:
                    bounds.forget_written([node])
                make = self._commands_on_shared if is_seen else commands_of
                queue.commands.extend(make(node, block_of))
                queue.drain()
                return
            if nodes and self._is_cut_before(node, mode):
                self.flush()
            self._is_forced |= mode.is_forced
            is_plain = not (self._is_forced or queue.shares_memory)
            # What follows a product may join it, however long that takes.
            lead = 0.0 if assigns or operation.unchecked_seconds < math.inf else operation.seconds
            self._limit = lead + _UNCHECKED_SECONDS if is_plain and not nodes else 0.0
            self._seconds += operation.seconds
            nodes.append(node)
            if assigns:
                self._ends.append(len(nodes))
            if self._seconds >= _LEAST_WATCHED_SECONDS and not self._is_watched:
                self._start_watching()

    def _commands_on_shared(self, node: Node, finder: BlockOf) -> list[Command]:
        """Do as `commands_of`, with one buffer for imports of overlapping host memory."""
        operation, loans, offsets, scalars = node
        if not (wholes := dlpack.merged(self.pool, map(finder, loans))):
            return commands_of(node, finder)
        blocks, moved = {loan: wholes.get(finder(loan), finder(loan)) for loan in loans}, [*offsets]
        for at, (loan, layout) in enumerate(zip(loans, operation.layouts, strict=False)):
            moved[at] += (finder(loan).address - blocks[loan].address) // layout.dtype.itemsize
        return commands_of((operation, loans, moved, scalars), blocks.__getitem__)

    def _is_cut_before(self, node: Node, mode: modes.Mode) -> bool:
        operation, loans, _, _ = node
        if mode is modes.FUSED:
            return len(self._nodes) >= _MOST_FUSED_NODES
        # A signal's handler may empty the list at any call.
        if not (nodes := self._nodes[:]):
            return False
        assert operation.recipe is not None
        if self._seconds >= _MOST_SECONDS or (
            operation.recipe.load is None and not _is_fed(node, nodes)
        ):
            return True
        start = self._ends[-1] if self._ends else 0
        if start >= len(nodes):
            is_due = self._seconds > _ENOUGH_SECONDS or self._is_forced
            goes_on = len(nodes) < _MOST_NODES and result_of(node) is result_of(nodes[-1])
            return is_due and not goes_on
        length, first = len(nodes) - start, nodes[start]
        if length < _LEAST_REPEATED_NODES:
            return False
        is_repeated = length >= _LEAST_LOOPING_NODES or loans[0] is first[1][0]
        return length >= _MOST_NODES or (operation is first[0] and is_repeated)

    def latest(self, count: int = 1) -> list[Node]:
        """Return the last nodes that wait."""
        return self._nodes[-count:]

    def note_writes(self) -> None:
        """Have `bounds` forget now what the nodes will make untrue, with no flush."""
        with self.queue.lock:
            if nodes := self._nodes[self._noted :]:
                if bounds.known:
                    bounds.forget_written(nodes)
                self._noted += len(nodes)

    def blocks(self) -> Iterator[Block]:
        """Yield the blocks that the nodes use."""
        for node in self._nodes[:]:
            yield from map(block_of, node[1])

    def flush(self) -> None:
        """Start all the work. If that is interrupted, the next flush takes it up."""
        queue = self.queue
        with queue.lock:
            self._limit = 0.0
            # Finding memory for promises may release the pool, which flushes.
            if self._finding_memory.locked():
                return
            if self._flushing.locked():
                self._make_all_commands(is_nested=True)
            elif len(self._nodes) == 1 and not (self._is_forced or self._promised):
                self._hand_over_first()
            elif self._nodes or self._promised:
                with self._flushing:
                    self._make_all_commands(is_nested=False)
            if queue.commands:
                queue.drain()
            if self._late_error is not None:
                error, self._late_error = self._late_error, None
                raise error
            if not (queue.shares_memory or queue.is_shared or self._is_forced):
                self._limit = _UNCHECKED_SECONDS if modes.DEFAULT is modes.AUTOMATIC else 0.0

    def _close(self) -> None:
        self._limit = 0.0

    def _hand_over_first(self) -> None:
        """Do as `_make_commands` for a node that is alone, as a call that is timed or read is."""
        nodes = self._nodes
        for node in nodes[:1]:
            if bounds.known and not self._noted:
                bounds.forget_written([node])
            self._ends, self._seconds, self._noted = [], 0.0, 0
            commands = commands_of(node, block_of)
            hand_over: Any = nodes.remove, self.queue.commands.extend
            try:  # noqa: SIM105
                # With no Python between them for a signal to strike in.
                [*map(call, hand_over, (node, commands))]
            except ValueError:
                # A signal's handler has flushed it meanwhile.
                pass

    def _make_all_commands(self, is_nested: bool) -> None:
        # From Python 3.12, an interrupt of this loop would skip the exit of a `with` around it.
        while not self._make_commands(is_nested):
            pass

    def _make_commands(self, is_nested: bool) -> bool:
        """Turn the nodes into commands, unless another thread has added one meanwhile.

        The flush of a signal's handler or a finaliser may be nested in another. It fuses nothing.
        """
        self._permit.clear()
        self._permit = permit = [True, True]
        waiting = self._nodes
        nodes: Sequence[Node] = waiting[:]
        count, is_forced = len(nodes), self._is_forced
        try:
            if is_nested:
                pass
            elif is_forced and nodes:
                nodes = self.fuser.fuse(nodes, is_forced)
            elif count > 1 and self._seconds > (count + 0.5) * costs.STEP_SECONDS:
                nodes = self.fuser.fuse_statements(nodes, self._ends[:])
        except Exception:
            # The next flush runs them as they are.
            self._seconds, self._is_forced = 0.0, False
            raise
        # Its operands may have looked dead.
        if len(waiting) > count:
            return False
        if bounds.known:
            bounds.forget_written(waiting[self._noted : count])
        self._noted = 0
        held: list[Memory] = []
        finder = self._keep_promises(nodes, held) if self._promised else block_of
        if is_nested:
            commands = [each for node in nodes for each in commands_of(node, finder)]
        else:
            commands = self.launcher.commands(nodes, finder, is_forced)
        hand_over = (
            functools.partial(self.queue.commands.extend, commands),
            functools.partial(waiting.__delitem__, slice(count)),
        )
        # With no Python between them for a signal to strike in.
        [*map(call, compress(hand_over, permit))]
        self._ends, self._seconds, self._is_forced = [], 0.0, False
        if self._promised and not waiting:
            self._promised, self._promised_bytes = [], 0
        return not waiting

    def _keep_promises(self, nodes: Sequence[Node], held: list[Memory]) -> BlockOf:
        """Find blocks for promised memory that is stored or still held; `held` keeps them lent."""
        homes = find_homes(nodes, lambda loan: loan.block.buffer is None, call)
        for loan in self._promised:
            if loan.block.buffer is None and loan() is not None:
                homes.setdefault(loan, loan.block)
        sizes = {home: home.size for home in homes.values()}
        with self._finding_memory:
            found = dict(zip(sizes, map(self.pool.allocate_apart, sizes.values()), strict=True))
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
