"""Keeping what is derived from weights, such as a rearranged copy, until they are written.

A *derivation* is an operation that fills new memory from its other arrays, and whose result is
only ever read. Its scalars are constants. The result is kept from the second time that it is asked
for, so that an operand which is used once holds no more memory than its own.
"""

import functools
import weakref
from collections.abc import Iterable, Sequence
from operator import add, call
from typing import TYPE_CHECKING, Any

from clarray._graph import bounds, modes
from clarray._graph.operation import Node, Operation
from clarray._graph.trace import Trace, current_trace
from clarray._runtime.pool import Loan, Memory, Pool

if TYPE_CHECKING:
    from clarray._graph.window import Window

_MOST_ENTRIES = 4096


class Derivations:
    """Those of a trace. Each reads some `sources_of` them, or the results of earlier ones."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        loans = [*sources_of(nodes), *(node[1][-1] for node in nodes)]
        places = {loan: place for place, loan in enumerate(loans)}
        self._steps = [
            (operation, [places[loan] for loan in used[:-1]], offsets[:-1], scalars)
            for operation, used, offsets, scalars in nodes
        ]

    def results(self, window: "Window", sources: Sequence[Loan], starts: Sequence[int]) -> Any:
        """Return the memory of each, for sources that lie `starts` further than in the trace."""
        queue, kept = window.queue, window.pool.kept
        facts: list[Any] = [None]
        if not (modes.modes or queue.shares_memory or queue.is_shared):
            # One look serves for all of them.
            window.note_writes()
            facts = [*map(bounds.known.get, map(id, sources))]
            key = (self, *starts, *map(id, facts))
            if (entry := kept.get(key)) and all(results := [*map(call, entry[2])]):
                return results
        loans, starts = [*sources], [*starts, *[0] * len(self._steps)]
        results, are_kept = [], all(facts)
        for operation, places, distances, scalars in self._steps:
            offsets = [*map(add, map(starts.__getitem__, places), distances)]
            read = [loans[place] for place in places]
            result, is_kept = obtain(window, operation, read, offsets, scalars)
            results.append(result)
            loans.append(result.loan)
            are_kept &= is_kept
        if are_kept:
            _enter(window.pool, key, facts, None, loans[len(sources) :])
        return results


def sources_of(derivations: Sequence[Node]) -> list[Loan]:
    """Return what they read, apart from each other's results."""
    made = {loans[-1] for _, loans, _, _ in derivations}
    return [*{loan: None for _, loans, _, _ in derivations for loan in loans if loan not in made}]


def obtain(
    window: "Window",
    operation: Operation,
    sources: Sequence[Loan],
    offsets: Sequence[int],
    scalars: Sequence[Any],
) -> tuple[Memory, bool]:
    """Return the result of a derivation, as the work so far will leave it, and if that is kept."""
    queue, pool = window.queue, window.pool
    memories: list[Any] = [*map(call, sources)]
    if (
        (modes.modes and current_trace() is not None)
        or (queue.shares_memory and any(loan.block.shared for loan in sources))
        or (queue.is_shared and any(memory in queue.in_common for memory in memories))
    ):
        return _submit(window, operation, sources, offsets, scalars), False
    window.note_writes()
    facts = [*map(bounds.about, memories)]
    key = (operation, b"".join(scalars), *offsets, *map(id, facts))
    entry = pool.kept.get(key)
    if entry is None:
        _enter(pool, key, facts, None)
    elif entry[0] is not None:
        return entry[0], True
    elif pool.kept_bytes() + operation.layouts[-1].span <= pool.most_kept:
        # It is started at once, so a launch that fails is never taken for done.
        with modes.using(modes.OFF):
            result = _submit(window, operation, sources, offsets, scalars)
        modes.current()
        _enter(pool, key, facts, result)
        return result, True
    return _submit(window, operation, sources, offsets, scalars), False


def _enter(
    pool: Pool, key: Any, facts: list[Any], memory: Memory | None, loans: Sequence[Loan] = ()
) -> None:
    """Make an entry that goes with the first of its facts to go. So no others can get their ids."""
    if len(pool.kept) >= _MOST_ENTRIES:
        pool.kept.clear()
    remove = functools.partial(pool.kept.pop, key)
    pool.kept[key] = memory, [weakref.ref(each, remove) for each in facts], loans


def _submit(
    window: "Window",
    operation: Operation,
    sources: Sequence[Loan],
    offsets: Sequence[int],
    scalars: Sequence[Any],
) -> Memory:
    result = window.allocate(operation.layouts[-1].span)
    window.submit((operation, [*sources, result.loan], [*offsets, 0], scalars))
    return result


def hoist(trace: Trace, changing: Iterable[Loan] = ()) -> tuple[list[Node], list[Node], list[int]]:
    """Take from a trace the derivations whose sources it never writes, as far as they can be kept.

    Return them, the other nodes, and the lengths of those at which statements end. Loans that are
    `changing` count as written.
    """
    assert trace.window is not None
    if not any(node[0].is_derivation for node in trace.nodes):
        return [], trace.nodes, trace.ends
    written = {loan for node in trace.nodes for loan in bounds.written_by(node)}
    written.update(trace.made, changing)
    room = trace.window.pool.most_kept
    hoisted: dict[Any, Node] = {}
    # What stands for the result of each, and for those of its repeats.
    results: dict[Loan, Loan] = {}
    others: list[Node] = []
    lengths = [0]
    for operation, given, offsets, scalars in trace.nodes:
        loans = [*map(results.get, given, given)]
        key = operation.is_derivation and (operation, b"".join(scalars), *offsets, *loans[:-1])
        is_new = key and key not in hoisted and operation.layouts[-1].span <= room
        if is_new and all(loan in results or loan not in written for loan in loans[:-1]):
            hoisted[key] = operation, loans, offsets, scalars
            room -= operation.layouts[-1].span
        if key in hoisted:
            results[loans[-1]] = hoisted[key][1][-1]
        else:
            others.append((operation, loans, offsets, scalars))
        lengths.append(len(others))
    return [*hoisted.values()], others, [lengths[end] for end in trace.ends]
