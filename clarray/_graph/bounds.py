"""What the host knows of the values in a device's memory. Any write makes it forget.

Every write is a node of a window, a replay, or another library's, to which the memory must first
have been shown.
"""

import functools
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

from clarray._graph.operation import Node, result_of
from clarray._runtime.pool import Loan, Memory

_MOST_KNOWN = 2048


class Known:
    """Facts about a memory since it was last written.

    Get it before looking at the memory. Should a write come between, no one finds it again.
    """

    __slots__ = ("__weakref__", "bounds", "looks", "memory", "page", "trues")

    memory: weakref.ref[Memory]

    def __init__(self) -> None:
        # A few views of its integers, each with the least and the greatest value that it can have.
        self.bounds: tuple[Any, ...] = ()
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
    # This is `written_by` written out for speed.
    drop = known.pop
    for operation, loans, _, _ in nodes:
        if operation.recipe is not None:
            drop(id(loans[len(operation.arrays) - 1]), None)
            continue
        only_read = operation.plan.only_read
        for name, loan in zip(operation.arrays, loans):  # noqa: B905
            if name not in only_read:
                drop(id(loan), None)


def forget(loans: Iterable[Loan]) -> None:
    """Forget all about some loans."""
    for loan in loans:
        known.pop(id(loan), None)
