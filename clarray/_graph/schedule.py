"""Finding the calls that do the work of a sequence of nodes in fewer kernels."""

from operator import add
from typing import Any

from clarray._graph import costs
from clarray._graph.inlining import find_hazards, place_nodes
from clarray._graph.kernel import Kernel, Term
from clarray._graph.operation import Node
from clarray._graph.rows import merge_rows
from clarray._graph.sequence import Steps
from clarray._graph.statements import Call, call_of_kernel, call_of_node, engine_term
from clarray._runtime.launch import Launch


def fuse_steps(steps: Steps, is_forced: bool) -> list[Call]:
    """Return calls that leave in all live memory the bits that the nodes would."""
    stored: set[int] = set()
    while True:
        kernels = place_nodes(steps, stored, drops_unread=is_forced)
        calls = []
        if not (blamed := find_hazards(steps, kernels)):
            for each in merge_rows(steps, kernels, shares_inputs=is_forced):
                if not isinstance(each, Kernel):
                    calls.append(each if isinstance(each, Call) else call_of_node(steps, each))
                elif made := call_of_kernel(steps, each):
                    calls.append(made)
                else:
                    blamed |= _spoilers_of_order(each)
        if not blamed:
            return calls
        # If nothing new is to blame, nothing is fused.
        stored |= blamed if blamed - stored else set(range(len(steps.operations)))


def _spoilers_of_order(kernel: Kernel) -> set[int]:
    """Return the nodes that an engine loads directly, or else the engine's own."""
    _, term = engine_term(kernel)
    loaded = (kernel.values[at] for at in term.arguments.values())
    return {each.node for each in loaded if isinstance(each, Term)} or {term.node}


class Schedule:
    """How a sequence is fused, for the offsets that pass its guards."""

    def __init__(self, steps: Steps, is_forced: bool) -> None:
        self.calls = fuse_steps(steps, is_forced)
        self.guards = steps.guards()
        known = set(steps.operations)
        self.fused = [each.operation for each in self.calls if each.operation not in known]
        self.saving = sum(map(costs.seconds, steps.operations))
        self.saving -= sum(costs.seconds(each.operation) for each in self.calls)
        # The launches that still need a program; None until that has been looked up.
        self.unbuilt: list[Launch] | None = None
        self.is_ready = is_forced
        self.picks = [
            (each.operation, each.operands, any(each.distances) and each.distances, each.scalars)
            for each in self.calls
        ]

    def nodes(self, loans: list[Any], offsets: list[int], scalars: list[Any]) -> list[Node]:
        """Return the fused nodes, given the operands and scalars of the whole sequence."""
        loan, offset, scalar = loans.__getitem__, offsets.__getitem__, scalars.__getitem__
        return [
            (
                operation,
                [*map(loan, operands)],
                [*(map(add, map(offset, operands), moves) if moves else map(offset, operands))],
                [*map(scalar, values)],
            )
            for operation, operands, moves, values in self.picks
        ]
