"""The bounds of integers on a device, where the host knows them. Any write makes it forget.

Every write is a node that leaves a window, a replay, or another library's, to which the memory
must first have been shown.
"""

import weakref
from collections.abc import Iterable, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

from clarray._graph.operation import Node, result_of
from clarray._runtime.pool import Loan, Memory

_MOST_KNOWN = 256
_loans_of = itemgetter(1)


class Known:
    """The least and the greatest value that some `elements` of a memory can have."""

    __slots__ = ("elements", "high", "low", "maker", "memory")

    def __init__(self, memory: Memory, elements: Any, low: int, high: int) -> None:
        self.memory = weakref.ref(memory)
        self.elements = elements
        self.low = low
        self.high = high
        # The node that writes those values, while it still waits.
        self.maker: Node | None = None


# By the id of the loan, since the loan itself would keep its block from being released.
known: dict[int, Known] = {}


def remember(loan: Loan, entry: Known, latest: Sequence[Node]) -> None:
    """Add an entry. `latest` has the last node of the window, if any waits."""
    if len(known) >= _MOST_KNOWN:
        alive = {key for key, each in list(known.items()) if each.memory() is not None}
        for key in sorted(known, key=alive.__contains__)[: _MOST_KNOWN // 2]:
            known.pop(key, None)
    entry.maker = next((node for node in latest if loan in written_by(node)), None)
    known[id(loan)] = entry


def written_by(node: Node) -> Sequence[Loan]:
    """Return the loans that a node may write. Of a plan's arrays, only `picks` is surely not."""
    operation, loans = node[:2]
    if operation.recipe is not None:
        return (result_of(node),)
    return [loan for name, loan in zip(operation.arrays, loans, strict=False) if name != "picks"]


def forget_written(nodes: Sequence[Node]) -> None:
    """Forget what nodes that are about to leave their window make untrue."""
    if known.keys().isdisjoint(map(id, chain.from_iterable(map(_loans_of, nodes)))):
        return
    for node in nodes:
        for key in map(id, written_by(node)):
            if (entry := known.get(key)) and entry.maker is node:
                entry.maker = None
            elif entry:
                known.pop(key, None)


def forget(loans: Iterable[Loan]) -> None:
    """Forget all about some loans."""
    for loan in loans:
        known.pop(id(loan), None)
