"""Fusing a sequence of nodes, once it has run often enough to pay for the builds."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from operator import attrgetter, call, is_
from typing import TYPE_CHECKING, Any

from clarray._graph import costs
from clarray._graph.operation import Node, Operation, block_of, flattened, result_of
from clarray._graph.sequence import Steps
from clarray._runtime.queue import Queue

if TYPE_CHECKING:
    from clarray._graph.schedule import Schedule

_is_small = attrgetter("is_small")

_MOST_LEADING_NODES = 16
_LEAST_STEADY_NODES = 8
# Fusion saves only a part of a sequence's time, so a look waits for this multiple of its price.
_SPENT_OVER_LOOK = 3
_MOST_SEQUENCES = 4096
_MOST_NODES = 1 << 15
# For one sequence, with its operands at other distances from each other.
_MOST_SCHEDULES = 4


class _Sequence:
    """What is known of the runs of one sequence of operations on one pattern of memory."""

    __slots__ = ("runs", "schedules", "seconds", "spent", "steady")

    def __init__(self, operations: Sequence[Operation], steady: tuple[int, int]) -> None:
        self.schedules: list[Schedule] = []
        # The time of one unfused run, and of those since it was last looked at.
        self.seconds = costs.total_seconds(operations)
        self.spent = 0.0
        self.runs = 0
        # How many nodes at its start, and at its end, recur in other sequences.
        self.steady = steady


class Fuser:
    """The sequences that one queue has seen. Its callers hold that queue's lock."""

    def __init__(self, queue: Queue, allowance: costs.Allowance) -> None:
        self._queue = queue
        self._allowance = allowance
        self._sequences: dict[Any, _Sequence] = {}
        self._nodes = 0
        # By their labels, the latest new operations and their steady ends.
        self._latest: dict[Any, tuple[tuple[Operation, ...], tuple[int, int]]] = {}
        # What each program would have saved so far, over all the shapes that share it.
        self._savings: dict[str, float] = defaultdict(float)

    def fuse_statements(self, nodes: Sequence[Node], ends: list[int]) -> Sequence[Node]:
        """Return nodes that do the same, with each hot statement fused on its own.

        Statements end at the places `ends`. Those that write one array count as one.
        """
        operations, loans, _, _ = zip(*nodes, strict=True)
        are_small = [*map(_is_small, operations)]
        needed = {*filter(call, flattened(loans))}
        parts = []
        end = len(nodes)
        for start in (*reversed(ends), 0):
            if start >= end or (start and result_of(nodes[start]) is result_of(nodes[start - 1])):
                continue
            part = nodes[start:end]
            if end - start > 1 and not all(are_small[start:end]):
                # A few small operations stay with a large one that follows, in case they feed it.
                first = are_small.index(False, start) - start
                first = first if first > _MOST_LEADING_NODES else 0
                part = [*part[:first], *self.fuse(part[first:], False, needed.__contains__)]
            parts.append(part)
            needed.update(*loans[start:end])
            end = start
        return flattened(parts[::-1])

    def fuse(self, nodes: Sequence[Node], is_forced: bool, is_live: Any = call) -> Sequence[Node]:
        """Return nodes that do the same, fused if they are hot or `is_forced`.

        `is_live(loan)` tells whether anything can see a loan's memory after them.
        """
        operations, loans_of_each, offsets_of_each, scalars = zip(*nodes, strict=True)
        loans = flattened(loans_of_each)
        offsets = flattened(offsets_of_each)
        # Each loan and block goes by the number of the first operand that has it.
        numbers: dict[Any, int] = {}
        block_numbers: dict[Any, int] = {}
        key = (
            operations,
            (*map(numbers.setdefault, loans, count()),),
            (*map(block_numbers.setdefault, map(block_of, loans), count()),),
            (*map(bool, map(is_live, numbers)),),
            is_forced,
        )
        sequence = self._sequences.get(key)
        if sequence is None:
            self._make_room(len(nodes))
            sequence = self._sequences[key] = _Sequence(operations, self._steady_ends(operations))
        sequence.runs += 1
        for schedule in sequence.schedules:
            if schedule.guards.hold(offsets):
                break
        else:
            if not (is_forced or self._is_worth_a_look(sequence, len(nodes))):
                return self._fuse_ends(nodes, *sequence.steady, is_live)
            live = {number for number, held in zip(numbers.values(), key[3], strict=True) if held}
            from clarray._graph.schedule import Schedule  # Short programs never load it.

            schedule = Schedule(Steps(operations, key[1], key[2], offsets, live), is_forced)
            calls = [each.operation for each in schedule.calls]
            schedule.saving = sequence.seconds - costs.total_seconds(calls)
            sequence.schedules = [*sequence.schedules[1 - _MOST_SCHEDULES :], schedule]
        if schedule.is_ready or self._is_paid_for(schedule, sequence.runs):
            return schedule.nodes(loans, offsets, flattened(scalars))
        return nodes

    def _steady_ends(self, operations: tuple[Operation, ...]) -> tuple[int, int]:
        """Return how many operations at each end were the same in the last such sequence.

        Where a shape grows, as a decoder's cache does, only the part that has it is always new.
        """
        if len(operations) <= _LEAST_STEADY_NODES:
            return 0, 0
        if len(self._latest) >= _MOST_SEQUENCES:
            self._latest.clear()
        outline = tuple(each.label for each in operations)
        earlier, ends = self._latest.get(outline, (operations, (0, 0)))
        if earlier != operations:
            same = [*map(is_, earlier, operations)]
            head, tail = same.index(False), same[::-1].index(False)
            ends = head * (head >= _LEAST_STEADY_NODES), tail * (tail >= _LEAST_STEADY_NODES)
        self._latest[outline] = operations, ends
        return ends

    def _fuse_ends(
        self, nodes: Sequence[Node], head: int, tail: int, is_live: Any
    ) -> Sequence[Node]:
        """Fuse so many nodes at the start, and at the end, as sequences of their own."""
        if tail:
            nodes = [*nodes[:-tail], *self.fuse(nodes[-tail:], False, is_live)]
        if head:
            later = {loan for node in nodes[head:] for loan in node[1]}
            fused = self.fuse(nodes[:head], False, lambda loan: loan in later or is_live(loan))
            nodes = [*fused, *nodes[head:]]
        return nodes

    def _make_room(self, length: int) -> None:
        """Forget the oldest sequences, if one of `length` nodes would be too much."""
        sequences = self._sequences
        self._nodes += length
        while sequences and (len(sequences) >= _MOST_SEQUENCES or self._nodes > _MOST_NODES):
            oldest = next(iter(sequences))
            del sequences[oldest]
            self._nodes -= len(oldest[0])

    def _is_worth_a_look(self, sequence: _Sequence, length: int) -> bool:
        self._allowance.earn(sequence.seconds)
        sequence.spent += sequence.seconds
        # Offsets that keep failing the guards get dearer and dearer.
        price = length * costs.LOOK_SECONDS * 8 ** len(sequence.schedules)
        if sequence.spent < _SPENT_OVER_LOOK * price and not self._allowance.spend(price):
            return False
        sequence.spent = 0.0
        return True

    def _is_paid_for(self, schedule: "Schedule", runs: int) -> bool:
        """Count a run that is not fused; build the programs that are paid for; tell if all are."""
        if not schedule.fused or schedule.saving <= 0:
            return False
        programs = self._queue.programs
        if schedule.unbuilt is None:
            launches = (each for operation in schedule.fused for each in operation.plan.launches)
            unbuilt = {x.source: x for x in launches if not programs.has(x.source, x.options)}
            schedule.unbuilt = list(unbuilt.values())
        saving = schedule.saving
        while schedule.unbuilt:
            launch = schedule.unbuilt[-1]
            price = costs.build_seconds(schedule.fused[0].traits, len(launch.arrays))
            self._savings[launch.source] += saving
            if self._savings[launch.source] < price:
                if runs < costs.LEAST_RUNS or not self._allowance.advance(price):
                    return False
                # Other shapes that wait for this program have it too.
                self._savings[launch.source] = price
            try:
                self._queue.prepare(launch)
            except RuntimeError:
                # The driver refuses a program that the user never asked for.
                schedule.saving = 0
                return False
            schedule.unbuilt.pop()
            saving = 0
        schedule.is_ready = True
        return True
