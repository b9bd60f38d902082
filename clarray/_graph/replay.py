"""A trace made ready to run again and again: fused, its memory planned, and its steps joined."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, groupby
from operator import attrgetter
from typing import Any

from clarray._graph import bounds, costs
from clarray._graph.chaining import chained
from clarray._graph.fusing import Fuser
from clarray._graph.gathering import gather_steps
from clarray._graph.keeping import Derivations, hoist, sources_of
from clarray._graph.launching import find_homes
from clarray._graph.operation import Node
from clarray._graph.trace import Deferred, Trace, deferred_places, filled_in
from clarray._kernels.steps.chain import can_chain
from clarray._runtime.forking import Drivers, refuse_if_forked
from clarray._runtime.launch import Command, Start
from clarray._runtime.pool import Block, Loan, Memory
from clarray._runtime.scripts import Script

# A longer trace is fused a statement at a time, since its loops repeat those.
_MOST_NODES_FUSED_WHOLE = 4096
_MOST_NODES_IN_STATEMENT = 256
# Ctrl-C ends a replay after the batch in which it strikes.
_SECONDS_PER_BATCH = 0.1
# By this run, a CPU's launches have mostly found their way round the driver.
_FIRST_SCRIPTED_RUN = 4
_MOST_SCRIPTED_STARTS = 1 << 14

_block_of = attrgetter("loan.block")


class Replay:
    """The commands of a trace. Their blocks are those given, of `homes`, derived, then fixed."""

    def __init__(self, trace: Trace, results: Collection[Loan]) -> None:
        assert trace.window is not None
        self.window = window = trace.window
        self._formulas = trace.formulas
        self.captured = trace.captured
        self._late_checks = trace.late_checks
        with window.queue.lock:
            window.flush()
            hoisted, nodes, ends = hoist(trace)
            derived = [loans[-1] for _, loans, _, _ in hoisted]
            own = trace.made.difference(derived)
            nodes = fused_nodes(
                window.fuser, nodes, ends, {*results, *trace.given, *trace.captured}
            )
            nodes = gather_steps(nodes, own)
            homes = find_homes(nodes, own.__contains__, results.__contains__)
            made = list(filter(trace.made.__contains__, results))
            homes |= {loan: homes.get(loan, loan.block) for loan in made}
            given = [loan.block for loan in trace.given]
            numbers = {block: n for n, block in enumerate(dict.fromkeys([*given, *homes.values()]))}
            self._sizes = [block.size for block in numbers][len(given) :]
            # Where each result's memory is, among those that `run` returns.
            self.places = {loan: numbers[homes[loan]] for loan in made}
            self.places |= trace.given
            for loan in derived:
                numbers[loan.block] = len(numbers)
            self._batches: list[list[Start]] = [[]]
            window.launcher.expect(nodes)
            runs = window.launcher.runs(nodes, lambda loan: homes.get(loan, loan.block), True)
            self._add(runs, numbers)
            if nodes and can_chain(traits := nodes[0][0].traits):
                self._batches = chained(window.queue, traits, self._batches, numbers)
        self._derivations, self._sources = Derivations(hoisted), sources_of(hoisted)
        self._given_sources = [
            (at, trace.given[loan]) for at, loan in enumerate(self._sources) if loan in trace.given
        ]
        # The commands whose tables hold deferred values, and the bytes that those last had.
        self._open = [
            (batch, at, start)
            for batch in self._batches
            for at, start in enumerate(batch)
            if start.table and start.deferred
        ]
        self._runs = 0
        self._scripts: dict[int, Script] = {}
        # For each batch that may have a script, its starts that have deferred values.
        self._varying = [
            [at for at, start in enumerate(batch) if start.deferred]
            for batch in self._batches
            if window.pool.on_host and sum(map(len, self._batches)) <= _MOST_SCRIPTED_STARTS
        ]
        self._in_tables = {number for *_, start in self._open for _, number in start.deferred}
        self._tabled: dict[int, bytes] = {}
        self._fixed = list(numbers)[len(given) + len(self._sizes) + len(derived) :]
        # The sizes of the elements that each given memory is seen as.
        self.itemsizes: list[set[int]] = [set() for _ in given]
        written: set[Loan] = set()
        for operation, loans in {(node[0], tuple(node[1])) for node in nodes + hoisted}:
            written.update(bounds.written_by((operation, loans, (), ())))
            for loan, layout in zip(loans, operation.layouts, strict=False):
                if loan in trace.given:
                    self.itemsizes[trace.given[loan]].add(layout.dtype.itemsize)
        self._written_given = [place for loan, place in trace.given.items() if loan in written]
        self._written_captured = written & trace.captured.keys()

    def _add(
        self, runs: Iterator[tuple[Sequence[Node], list[Command]]], numbers: dict[Block, int]
    ) -> None:
        seconds = 0.0
        for nodes, commands in runs:
            operations = [node[0] for node in nodes]
            for command in commands:
                launch, blocks, offsets, scalars, nbytes, table = command
                label = launch.label
                if table is not None:
                    nbytes = sum(operation.nbytes for operation in operations)
                    counts = Counter(operation.label for operation in operations)
                    listed = "; ".join(f"{count} x {name}" for name, count in counts.items())
                    label = f"{len(nodes)} steps: {listed}"
                    table, scalars = _with_constants(table, scalars)
                deferred = deferred_places(scalars)
                places = tuple(numbers.setdefault(block, len(numbers)) for block in blocks)
                self._batches[-1].append(
                    Start(launch, places, offsets, scalars, nbytes, table, deferred, label)
                )
            seconds += sum(map(costs.seconds, operations))
            if seconds >= _SECONDS_PER_BATCH and not operations[-1].is_piece:
                self._batches.append([])
                seconds = 0.0

    def run(
        self, given: list[Memory], shifts: Sequence[tuple[int, int]], values: list[Any]
    ) -> tuple[list[Memory], list[Any]]:
        """Start the commands. Return the given memory with all that they borrowed, and all values.

        `shifts` is empty, or has how many elements further each given array starts than in the
        trace, and their size. `values` are the deferred ones that a replay is given.
        """
        if Drivers.inherited:
            refuse_if_forked()
        window, queue = self.window, self.window.queue
        memories = [*given, *map(window.pool.allocate, self._sizes)]
        with queue.lock:
            derived = self._derive(given, shifts) if self._sources else ()
            if self._formulas.steps:
                values = self._formulas.evaluate(values)
            if self._open:
                self._complete_tables(values)
            window.flush()
            if bounds.known:
                bounds.forget(self._written_captured)
                bounds.forget([given[place].loan for place in self._written_given])
            if self._late_checks:
                queue.late_checks |= self._late_checks
            every = [*map(_block_of, chain(memories, derived)), *self._fixed]
            block_at = every.__getitem__
            self._runs += 1
            for number, batch in enumerate(self._batches):
                if self._varying and not shifts and self._run_script(number, every, values):
                    continue
                queue.commands += [
                    (
                        launch,
                        [*map(block_at, blocks)],
                        _shifted(offsets, blocks, shifts, table is not None) if shifts else offsets,
                        filled_in(scalars, deferred, values) if deferred else scalars,
                        nbytes,
                        table,
                    )
                    for launch, blocks, offsets, scalars, nbytes, table, deferred, _ in batch
                ]
                queue.drain()
        return memories, values

    def _run_script(self, number: int, blocks: list[Block], values: list[Any]) -> bool:
        """Run a batch by its script, if it has one or can now have one, and tell whether it did."""
        batch, queue = self._batches[number], self.window.queue
        if script := self._scripts.get(number):
            for at in self._varying[number]:
                script.bind(at, _with_values(batch[at], values))
        elif self._runs >= _FIRST_SCRIPTED_RUN and self._runs.bit_count() == 1:
            script = queue.script([_with_values(start, values) for start in batch], len(blocks))
            if script:
                self._scripts[number] = script
        return script is not None and queue.run_script(script, blocks)

    def _derive(self, given: list[Memory], shifts: Sequence[tuple[int, int]]) -> list[Memory]:
        """Return the results of the derivations, which are mostly kept ones."""
        sources, starts = [*self._sources], [0] * len(self._sources)
        for at, place in self._given_sources:
            sources[at], starts[at] = given[place].loan, shifts[place][0] if shifts else 0
        return self._derivations.results(self.window, sources, starts)

    def _complete_tables(self, values: list[Any]) -> None:
        """Write deferred values into the tables, unless they are what they were."""
        tabled: Any = {number: b"".join([values[number]]) for number in self._in_tables}
        if tabled != self._tabled:
            self._tabled = {}
            for batch, at, start in self._open:
                parts = start.table or b"", *filled_in(start.scalars, start.deferred, tabled)
                batch[at] = start._replace(table=b"".join(parts), scalars=(), deferred=())
            self._tabled = tabled

    def explain(self) -> str:
        """Return a line for each launch, and one for the memory."""
        starts = [start for batch in self._batches for start in batch]
        lines = [
            f"{number:4}  {start.nbytes / 1e6:10.3f} MB  {start.label}"
            for number, start in enumerate(starts, 1)
        ]
        plural = "" if len(starts) == 1 else "es"
        summary = (
            f"{len(starts)} launch{plural}; results and temporaries take {sum(self._sizes):,} bytes"
        )
        return "\n".join([summary, *lines])


def _with_values(start: Start, values: list[Any]) -> Start:
    return start._replace(scalars=filled_in(start.scalars, start.deferred, values))


def _with_constants(table: bytes, scalars: Sequence[Any]) -> tuple[bytes, list[Any]]:
    """Return a table with its first constant scalars, and the rest with each run of them joined."""
    rest: list[Any] = []
    for are_deferred, run in groupby(scalars, lambda scalar: type(scalar) is Deferred):
        values = [*run]
        rest += values if are_deferred else [b"".join(values)]
    return (table + rest.pop(0) if rest and type(rest[0]) is bytes else table), rest


def _shifted(
    offsets: Sequence[int], blocks: Sequence[int], shifts: Sequence[tuple[int, int]], in_bytes: bool
) -> list[int]:
    moved = list(offsets)
    for at, block in enumerate(blocks):
        if block < len(shifts):
            elements, itemsize = shifts[block]
            moved[at] += elements * itemsize if in_bytes else elements
    return moved


def fused_nodes(fuser: Fuser, nodes: list[Node], ends: list[int], lasting: set[Loan]) -> list[Node]:
    """Return the fused nodes of a trace, after which only the loans `lasting` matter."""
    ends = ends if len(nodes) > _MOST_NODES_FUSED_WHOLE else []
    longest = _MOST_NODES_IN_STATEMENT if len(nodes) > _MOST_NODES_FUSED_WHOLE else len(nodes)
    last_use = {loan: number for number, node in enumerate(nodes) for loan in node[1]}
    last_use |= dict.fromkeys(lasting, len(nodes))
    fused: list[Node] = []
    first = 0
    for statement_end in (*ends, len(nodes)):
        while first < statement_end:
            end = min(statement_end, first + longest)
            fused += fuser.fuse(nodes[first:end], True, lambda x, end=end: last_use[x] >= end)
            first = end
    return fused
