"""Turning nodes into commands. A run of small ones is one launch, once its program is paid for."""

import struct
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, chain, count, groupby
from operator import attrgetter
from typing import Any, NamedTuple

from clarray._graph import costs
from clarray._graph.operation import Node, Operation, flattened
from clarray._graph.operation import block_of as own_block
from clarray._kernels.steps import steps
from clarray._kernels.steps.steps import SLOTS, Kind
from clarray._runtime.launch import TABLE_BYTES, Command, Launch
from clarray._runtime.pool import Block, Loan, block_size, no_block
from clarray._runtime.queue import Queue

BlockOf = Callable[[Loan], Block]

_MOST_JOINED = 512
_MOST_KINDS = 40
_MOST_PROGRAMS = 64
_MOST_BRIEF_RUNS = 1024
# The share of its build that a program must have saved to be built in advance.
_LEAST_PAID = 0.01

_NO_OFFSETS = (0,) * (1 + SLOTS)
_UNUSED = [no_block()] * SLOTS
_nbytes_of = attrgetter("nbytes")


class _Program(NamedTuple):
    launch: Launch
    numbers: dict[Kind, int]


class _Brief(NamedTuple):
    """The table of a run that has a slot for each operand, so that only its offsets vary."""

    launch: Launch
    before: bytes
    offsets: Callable[..., bytes]
    after: bytes
    unused: list[Block]


def commands_of(node: Node, block_of: BlockOf) -> list[Command]:
    """Return the launches of a node."""
    operation, loans, offsets, scalars = node
    blocks, commands = [*map(block_of, loans)], []
    for launch, arrays, values, nbytes in operation.starts:
        command: Command = launch, arrays(blocks), arrays(offsets), values(scalars), nbytes, None
        commands.append(command)
    return commands


class Launcher:
    """The programs of steps that one queue has. Its callers hold that queue's lock."""

    def __init__(self, queue: Queue, allowance: costs.Allowance) -> None:
        self._queue = queue
        self._allowance = allowance
        self._programs: list[_Program] = []
        self._serving: dict[frozenset[Kind], _Program] = {}
        self._briefs: dict[tuple[Operation, ...], _Brief] = {}
        # The kinds that have lately had no program, what one would have saved, and its plan.
        self._wanted: frozenset[Kind] = frozenset()
        self._saving = 0.0
        # How many runs have come since the last new kind.
        self._runs = 0
        self._planned: _Program | None = None
        self._is_refused = False

    def commands(self, nodes: Sequence[Node], block_of: BlockOf, is_forced: bool) -> list[Command]:
        """Return the commands that run `nodes`."""
        if len(nodes) < costs.least_joined(is_forced):
            commands: list[Command] = []
            for node in nodes:
                commands += commands_of(node, block_of)
            return commands
        # A loop that reads a value in each turn makes little else.
        if len(nodes) <= SLOTS // 2 and not self._queue.is_profiled:
            operations, loans, offsets, scalars = zip(*nodes, strict=True)
            if brief := self._briefs.get(operations) or self._brief(operations):
                launch, before, pack, after, unused = brief
                blocks = [self._queue.table, *map(block_of, chain(*loans)), *unused]
                table = before + pack(*chain(*offsets)) + after
                return [(launch, blocks, _NO_OFFSETS, [*chain(*scalars)], 0, table)]
        return [each for _, made in self.runs(nodes, block_of, is_forced) for each in made]

    def _brief(self, operations: tuple[Operation, ...]) -> _Brief | None:
        """Return the table of a run, if it has a program and few enough operands."""
        kinds: list[Any] = [operation.kind for operation in operations]
        if (program := self._serving.get(frozenset(kinds))) is None:
            return None
        if (operands := sum([len(operation.arrays) for operation in operations])) > SLOTS:
            return None
        rows, offsets = b"".join([each.row for each in operations]), struct.Struct(f"{operands}q")
        starts = accumulate((steps.HEADER.size + len(rows), offsets.size, operands, len(kinds)))
        before = steps.HEADER.pack(len(kinds), max(x.items for x in operations), *starts) + rows
        after = bytes(range(operands)) + bytes(map(program.numbers.__getitem__, kinds))
        if len(self._briefs) >= _MOST_BRIEF_RUNS:
            self._briefs.clear()
        brief = _Brief(program.launch, before, offsets.pack, after, _UNUSED[operands:])
        self._briefs[operations] = brief
        return brief

    def expect(self, nodes: Sequence[Node]) -> None:
        """Build one program for all the runs among `nodes`, if one can hold their kinds."""
        runs = ([*group] for _, group in groupby((node[0].kind for node in nodes), bool))
        kinds = frozenset(
            kind for run in runs if len(run) >= costs.least_joined(True) for kind in run if kind
        )
        if 0 < len(kinds) <= _MOST_KINDS:
            self._find(kinds, 0, is_forced=True)

    def runs(
        self, nodes: Sequence[Node], block_of: BlockOf, is_forced: bool
    ) -> Iterator[tuple[Sequence[Node], list[Command]]]:
        """Yield each node, or run of them, with its commands."""
        first, kinds = 0, [node[0].kind for node in nodes]
        groups = [(True, kinds)] if all(kinds) else groupby(map(bool, kinds))
        for are_steps, group in groups:
            end = first + len([*group])
            for start in range(first, end, _MOST_JOINED):
                run = nodes[start : min(start + _MOST_JOINED, end)]
                if are_steps:
                    yield from self._joined(run, block_of, is_forced)
                else:
                    yield from (([node], commands_of(node, block_of)) for node in run)
            first = end

    def _joined(
        self, nodes: Sequence[Node], block_of: BlockOf, is_forced: bool
    ) -> Iterator[tuple[Sequence[Node], list[Command]]]:
        if len(nodes) >= costs.least_joined(is_forced):
            operations, loans, offsets, scalars = zip(*nodes, strict=True)
            slots: dict[Block, int] = defaultdict(count().__next__)
            every = flattened(loans)
            if block_of is own_block:
                places = [slots[loan.block] for loan in every]
            else:
                places = [slots[block_of(loan)] for loan in every]
            kinds = [operation.kind for operation in operations]
            values = flattened(scalars)
            needed = frozenset(kinds)
            # A scalar takes no more than the row of an array does.
            size = len(places) * 25 + len(nodes) * 33 + len(values) * 16
            if len(slots) > SLOTS or len(needed) > _MOST_KINDS or size > TABLE_BYTES - 64:
                half = len(nodes) // 2
                yield from self._joined(nodes[:half], block_of, is_forced)
                yield from self._joined(nodes[half:], block_of, is_forced)
                return
            if program := self._serving.get(needed) or self._find(needed, len(nodes), is_forced):
                sections = (
                    b"".join([operation.row for operation in operations]),
                    struct.pack(f"{len(places)}q", *flattened(offsets)),
                    bytes(places),
                    bytes(map(program.numbers.__getitem__, kinds)),
                )
                # Other work waits for the host, and gains nothing from a smaller group.
                items = max(each.items for each in operations) if is_forced else steps.ALL_ITEMS
                yield nodes, [self._command(program, operations, items, sections, [*slots], values)]
                return
        yield from (([node], commands_of(node, block_of)) for node in nodes)

    def _command(
        self,
        program: _Program,
        operations: Sequence[Operation],
        items: int,
        sections: tuple[bytes, ...],
        blocks: list[Block],
        scalars: Sequence[object],
    ) -> Command:
        starts = [steps.HEADER.size]
        for section in sections:
            starts.append(starts[-1] + len(section))
        header = steps.HEADER.pack(len(operations), items, *starts[1:])
        return (
            program.launch,
            [self._queue.table, *blocks, *_UNUSED[len(blocks) :]],
            _NO_OFFSETS,
            scalars,
            sum(map(_nbytes_of, operations)) if self._queue.is_profiled else 0,
            b"".join((header, *sections)),
        )

    def _find(self, kinds: frozenset[Kind], length: int, is_forced: bool) -> _Program | None:
        """Return a program that has `kinds`, if one is built or has now been paid for."""
        program = next((each for each in self._programs if kinds <= each.numbers.keys()), None)
        if program is None:
            if self._is_refused or len({kind.spec.traits for kind in kinds}) > 1:
                return None
            program = _plan(kinds) if is_forced else self._save_for(kinds, length)
            if program is None or not self._build(program):
                return None
            self._programs = [program, *self._programs[: _MOST_PROGRAMS - 1]]
        if len(self._serving) > _MOST_PROGRAMS**2:
            self._serving.clear()
        self._serving[kinds] = program
        return program

    def _save_for(self, kinds: frozenset[Kind], length: int) -> _Program | None:
        """Count a run that has no program. One program is to serve all the recent ones."""
        if not kinds <= self._wanted:
            wanted = self._wanted | kinds
            if len(wanted) > _MOST_KINDS or len({kind.spec.traits for kind in wanted}) > 1:
                wanted, self._saving = kinds, 0.0
            self._wanted, self._planned, self._runs = wanted, None, 0
        self._runs += 1
        traits = next(iter(kinds)).spec.traits
        self._saving += length * costs.saved_by_joining(traits)
        self._allowance.earn(length * costs.LAUNCH_SECONDS)
        price = costs.build_seconds(traits, 3 * len(self._wanted))
        is_paid = self._saving >= price
        if not is_paid and self._runs >= costs.LEAST_RUNS and self._saving > price * _LEAST_PAID:
            is_paid = self._allowance.advance(price)
        if self._planned is None:
            if not (is_paid or self._allowance.spend(len(self._wanted) * costs.LOOK_SECONDS)):
                return None
            self._planned = _plan(self._wanted)
            is_paid = is_paid or self._queue.programs.has(self._planned.launch.source)
        if not is_paid:
            return None
        program, self._planned, self._wanted, self._saving = self._planned, None, frozenset(), 0.0
        return program

    def _build(self, program: _Program) -> bool:
        try:
            self._queue.prepare(program.launch)
        except RuntimeError:
            # The driver refuses a program that the user never asked for.
            self._is_refused = True
        return not self._is_refused


def _plan(kinds: frozenset[Kind]) -> _Program:
    ordered = steps.in_order(kinds)
    return _Program(steps.plan_steps(ordered), dict(zip(ordered, count())))


def find_homes(
    nodes: Sequence[Node], homeless: Callable[[Loan], bool], lasts: Callable[[Loan], object]
) -> dict[Loan, Block]:
    """Share out blocks that have no buffers yet among the `homeless` loans of `nodes`.

    A block is handed on after its loan's last use, unless that loan `lasts` beyond the nodes.
    """
    last_use = {loan: number for number, node in enumerate(nodes) for loan in node[1]}
    homes: dict[Loan, Block] = {}
    idle: dict[int, list[Block]] = defaultdict(list)
    for number, node in enumerate(nodes):
        loans = [*filter(homeless, dict.fromkeys(node[1]))]
        for loan in loans:
            if loan not in homes:
                size = block_size(loan.block.size)
                homes[loan] = idle[size].pop() if idle[size] else _refit(idle, size, lasts(loan))
        for loan in loans:
            if last_use[loan] == number and not lasts(loan):
                idle[homes[loan].size].append(homes[loan])
    return homes


def _refit(idle: dict[int, list[Block]], size: int, lasts: object) -> Block:
    """Return an idle block of about `size`, grown if need be, or else a new one.

    So a loop whose shapes change takes no block for each. What `lasts` gets none that is too large.
    """
    most = size if lasts else 2 * size
    near = [each for each, blocks in idle.items() if blocks and size <= 2 * each and each <= most]
    block = idle[max(near)].pop() if near else no_block()
    block.size = max(block.size, size)
    return block
