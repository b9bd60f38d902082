"""What the host knows of the values in a device's memory. Any write makes it forget.

Every write is a node of a window, a replay, or another library's, to which the memory must first
have been shown.
"""

import functools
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
    """Facts about a memory since it was last written.

    Get it before looking at the memory. Should a write come between, no one finds it again.
    """

    __slots__ = ("bounds", "looks", "memory", "page", "trues")

    memory: weakref.ref[Memory]

    def __init__(self) -> None:
        # Some of its integers, and the least and the greatest value that they can have.
        self.bounds: Any = None
        # How often the device has been asked for such bounds.
        self.looks = 0
        # A place in bytes, and a copy of the bytes from there on.
        self.page: Any = None
        # Where a dense mask lies in it, and the counts of its true elements.
        self.trues: Any = None


# By the id of the loan, since the loan itself would keep its block from being released.
known: dict[int, Known] = {}


def about(memory: Memory) -> Known:
    """Return the facts about a memory. Its window must have noted its writes."""
    loan = memory.loan
    if loan.block.shared:
        return Known()
    entry = known.get(id(loan))
    if entry is None or entry.memory() is not memory:
        if len(known) >= _MOST_KNOWN:
            for key in list(known)[: _MOST_KNOWN // 2]:
                known.pop(key, None)
        entry = Known()
        # It goes with the memory, by a built-in call, as a loan does.
        entry.memory = weakref.ref(memory, functools.partial(known.pop, id(loan)))
        known[id(loan)] = entry
    return entry


def written_by(node: Node) -> Sequence[Loan]:
    """Return the loans that a node may write."""
    operation, loans = node[:2]
    if operation.recipe is not None:
        return (result_of(node),)
    named, only_read = zip(operation.arrays, loans, strict=False), operation.plan.only_read
    return [loan for name, loan in named if name not in only_read]


def forget_written(nodes: Sequence[Node]) -> None:
    """Forget what some nodes make untrue."""
    if known.keys().isdisjoint(map(id, chain.from_iterable(map(_loans_of, nodes)))):
        return
    for node in nodes:
        operation = node[0]
        if operation.recipe is None:
            forget(written_by(node))
        else:
            # As `result_of` does.
            known.pop(id(node[1][len(operation.arrays) - 1]), None)


def forget(loans: Iterable[Loan]) -> None:
    """Forget all about some loans."""
    for loan in loans:
        known.pop(id(loan), None)
