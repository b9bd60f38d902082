"""A kernel in the making: a node whose result is stored, and the nodes computed on the way."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from clarray._graph.sequence import Steps
from clarray._graph.unplanned import is_at_least, roughly
from clarray._graph.views import Box, View
from clarray._kernels.codegen.scalar_ops import BRIEF, RECIPROCAL, SQRT
from clarray._types.layout import round_up

# A value is needed by an engine's `load`, at each position of the result, or by an engine itself;
# or for one of the factors of a product, which may be computed.
Side = Literal["load", "result", "engine", "a", "b"]

# Longer chains are cut, which bounds the time of a build and the values that a kernel holds.
MOST_TERMS = 64
# Every device takes 1024 bytes of arguments. The rest of them are for a kernel's own parameters
# and for the partial results of a reduction.
_ARGUMENT_BYTES = 768
# Below this many positions launches cost more than memory, whatever its order.
_LEAST_LARGE_SIZE = 1 << 15
# A CPU finishes one row at a time, where a kernel of its own would take a vector of them. These
# lengths of row repay that for a few instructions, and for a function such as `pow`.
_LEAST_CPU_ROW = 8
_LEAST_CPU_ROW_FOR_FUNCTIONS = 64
_QUICK = BRIEF | {SQRT, RECIPROCAL}


class Leaf(NamedTuple):
    """A value that is read from memory."""

    view: View
    side: Side
    # The nodes that led here from the kernel's own. The last one asked for the read.
    path: tuple[int, ...]
    # Whether a node that is stored writes some of it, so that all of it must be stored.
    is_settled: bool = False


class Term(NamedTuple):
    """A value that a node computes, from other values of the kernel."""

    node: int
    arguments: Mapping[str, int]


class Kernel:
    """Runs in the place of the node `time`, and stores `values[0]` in `out`."""

    def __init__(self, time: int, out: View, values: list[Leaf | Term]) -> None:
        self.time = time
        self.out = out
        self.values = values
        # The node whose engine it runs in, if it has one.
        self.engine: int | None = None
        # Whether it covers only a part of its node's positions.
        self.is_piece = False

    def leaves(self) -> list[tuple[int, Leaf]]:
        """Return the leaves, with their places among the values."""
        return [(at, value) for at, value in enumerate(self.values) if type(value) is Leaf]

    def nodes(self) -> list[int]:
        """Return the node of each term."""
        return [value.node for value in self.values if isinstance(value, Term)]

    def piece(self, box: Box) -> "Kernel":
        """Return the kernel for the positions in `box`. It must have no engine."""
        values = [
            value._replace(view=value.view.within(box)) if isinstance(value, Leaf) else value
            for value in self.values
        ]
        piece = Kernel(self.time, self.out.within(box), values)
        piece.is_piece = True
        return piece

    def split(self, axis: int, inner: int) -> None:
        """Make two axes of one, as `View.split` does. It must have no engine."""
        self.out = self.out.split(axis, inner)
        for at, leaf in self.leaves():
            self.values[at] = leaf._replace(view=leaf.view.split(axis, inner))

    def copy(self) -> "Kernel":
        """Return a kernel that can be changed without changing this one."""
        twin = Kernel(self.time, self.out, list(self.values))
        twin.engine, twin.is_piece = self.engine, self.is_piece
        return twin

    def fits(self, steps: Steps) -> bool:
        """Tell whether every device can take it."""
        nodes = self.nodes()
        views = [self.out, *(leaf.view for _, leaf in self.leaves())]
        rank = max(sum(size > 1 for size in view.layout.shape) for view in views)
        # An engine may add an axis.
        rank += self.engine is not None
        return len(nodes) <= MOST_TERMS and arguments_fit(steps, len(views), rank, nodes)


def is_large(size: int) -> bool:
    """Tell whether memory matters for so many positions."""
    return is_at_least(size, _LEAST_LARGE_SIZE)


def are_rows_too_short(steps: Steps, fold: int, finish: list[int]) -> bool:
    """Tell whether the nodes `finish` are quicker apart than once a row in the reduction `fold`."""
    recipe = steps.recipe(fold)
    elements, rows = next(iter(recipe.inputs.values())).size, recipe.out.size
    if not recipe.traits.is_cpu or not is_large(elements):
        return False
    loads = (steps.recipe(node).load for node in finish)
    used = {each.op for load in loads if load for each in load.nodes() if each.op}
    least = _LEAST_CPU_ROW if used <= _QUICK else _LEAST_CPU_ROW_FOR_FUNCTIONS
    return roughly(elements) < roughly(rows) * least


def arguments_fit(steps: Steps, arrays: int, rank: int, nodes: list[int]) -> bool:
    """Tell whether a kernel can take so many arrays, and the scalars of `nodes`."""
    # Each array has a pointer, an offset and strides; the shape takes as much as one more.
    size = (arrays + 1) * (16 + 8 * round_up(max(rank, 1), 4))
    for node in {*nodes}:
        operation = steps.operations[node]
        if operation.scalars:
            widest = max(layout.dtype.itemsize for layout in operation.layouts)
            size += len(operation.scalars) * max(8, widest)
    return size <= _ARGUMENT_BYTES
