"""A sequence of nodes as fusion sees it, and the offsets for which what it finds holds again."""

import itertools
from collections.abc import Collection, Sequence
from operator import sub
from typing import NamedTuple

from clarray._graph.operation import Operation, Recipe
from clarray._graph.views import View
from clarray._types.layout import Layout
from clarray._types.overlap import clash


class Apart(NamedTuple):
    """Two views that must have no byte in common, each so far from its operand's offset."""

    first: int
    first_layout: Layout
    second: int
    second_layout: Layout
    # In bytes, if both operands' offsets were 0.
    distance: int


class Guards:
    """What must be true of a sequence's offsets."""

    def __init__(
        self, offsets: Sequence[int], ties: Collection[tuple[int, int]], apart: Collection[Apart]
    ) -> None:
        self._sample = offsets
        self._left = [a for a, _ in ties]
        self._right = [b for _, b in ties]
        self._distances = [offsets[a] - offsets[b] for a, b in ties]
        self._apart = tuple(apart)

    def hold(self, offsets: Sequence[int]) -> bool:
        """Tell whether they are true of `offsets`."""
        if offsets == self._sample:
            return True
        at = offsets.__getitem__
        if [*map(sub, map(at, self._left), map(at, self._right))] != self._distances:
            return False
        for a, first, b, second, distance in self._apart:
            moved = offsets[b] * second.dtype.itemsize - offsets[a] * first.dtype.itemsize
            if clash(first, second, distance + moved):
                return False
        return True


class Steps:
    """The nodes of a sequence. Its operands, and its scalars, are numbered through all of them."""

    def __init__(
        self,
        operations: Sequence[Operation],
        loans: Sequence[int],
        blocks: Sequence[int],
        offsets: Sequence[int],
        live: Collection[int],
    ) -> None:
        self.operations = operations
        # For each operand, a number that those with the same loan, or block, share.
        self.loans = loans
        self.blocks = blocks
        self.offsets = offsets
        # The loans that some array still holds.
        self.live = live
        counts = (len(each.arrays) + len(each.scratch) for each in operations)
        self.first_operand = [*itertools.accumulate(counts, initial=0)]
        counts = (len(each.scalars) for each in operations)
        self.first_scalar = [*itertools.accumulate(counts, initial=0)]
        self._ties: set[tuple[int, int]] = set()
        self._apart: set[Apart] = set()

    def recipe(self, node: int) -> Recipe:
        """Return the recipe of a node that has one."""
        recipe = self.operations[node].recipe
        assert recipe is not None
        return recipe

    def views(self, node: int) -> dict[str, View]:
        """Return the arrays of a node, but for its scratch."""
        operation = self.operations[node]
        named = enumerate(zip(operation.arrays, operation.layouts, strict=True))
        first = self.first_operand[node]
        return {
            name: View(first + index, self.offsets[first + index], layout)
            for index, (name, layout) in named
        }

    def operands(self, node: int) -> range:
        """Return all the operands of a node."""
        return range(self.first_operand[node], self.first_operand[node + 1])

    def scratch(self, node: int) -> range:
        """Return the operands that are a node's scratch."""
        return self.operands(node)[len(self.operations[node].arrays) :]

    def scalar(self, node: int, name: str) -> int:
        """Return the number of one of a node's scalars."""
        return self.first_scalar[node] + self.operations[node].scalars.index(name)

    def tie(self, a: View, b: View) -> None:
        """Rely on the distance between two views of one block."""
        if a.operand != b.operand:
            self._ties.add((a.operand, b.operand))

    def are_same(self, a: View, b: View) -> bool:
        """Tell whether each position has one address in both views, and if so rely on that."""
        x, y = a.layout, b.layout
        same = (
            self.blocks[a.operand] == self.blocks[b.operand]
            and (a.offset, x.shape, x.dtype.itemsize) == (b.offset, y.shape, y.dtype.itemsize)
            and all(n == 1 or s == t for n, s, t in zip(x.shape, x.strides, y.strides, strict=True))
        )
        if same:
            self.tie(a, b)
        return same

    def are_apart(self, a: View, b: View) -> bool:
        """Tell whether two views have no byte in common, and if so rely on that."""
        if self.blocks[a.operand] != self.blocks[b.operand]:
            return True
        first, second = a.layout.dtype.itemsize, b.layout.dtype.itemsize
        distance = b.offset * second - a.offset * first
        if clash(a.layout, b.layout, distance):
            return False
        distance -= self.offsets[b.operand] * second - self.offsets[a.operand] * first
        self._apart.add(Apart(a.operand, a.layout, b.operand, b.layout, distance))
        return True

    def guards(self) -> Guards:
        """Return all that has been relied on."""
        tied = self._ties | {(b, a) for a, b in self._ties}
        loose = [each for each in self._apart if (each.first, each.second) not in tied]
        return Guards(self.offsets, self._ties, loose)
