"""Reordering a trace so that its steps come together, and so share fewer launches."""

from collections.abc import Collection, Sequence

from clarray._graph.bounds import written_by
from clarray._graph.operation import Node, result_of
from clarray._kernels.steps.steps import SLOTS
from clarray._runtime.pool import Loan

# Of the temporaries that waiting steps keep from being used again.
_MOST_KEPT_BYTES = 1 << 20


def gather_steps(nodes: Sequence[Node], made: Collection[Loan]) -> list[Node]:
    """Return the nodes, with each launch ahead of the steps before it, if it has no need of them.

    Such a launch writes only loans that the trace has `made`, so others are written in their order.
    """
    ordered: list[Node] = []
    waiting: list[Node] = []
    used: set[Loan] = set()
    written: set[Loan] = set()
    last_use = {loan: number for number, node in enumerate(nodes) for loan in node[1]}
    for number, node in enumerate(nodes):
        operation, loans, _, _ = node
        if operation.kind is not None:
            waiting.append(node)
            used.update(loans)
            written.add(result_of(node))
            continue
        kept = (loan.block.size for loan in used if loan in made and last_use[loan] < number)
        if not (
            len(used) + len(loans) <= SLOTS
            and written.isdisjoint(loans)
            and all(loan in made and loan not in used for loan in written_by(node))
            and sum(kept) <= _MOST_KEPT_BYTES
        ):
            ordered += waiting
            waiting, used, written = [], set(), set()
        ordered.append(node)
    return ordered + waiting
