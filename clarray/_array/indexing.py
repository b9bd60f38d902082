"""The methods that find, take and put elements."""

from typing import Any, Self

import numpy as np

from clarray._ops.core.base import Array
from clarray._ops.core.delivery import deliver
from clarray._ops.indexing import choosing, gathering, searching
from clarray._ops.linalg import contractions
from clarray._ops.shape import repeating
from clarray._types.layout import broadcasts_to


class Indexing(Array):
    """A `mode` says what an index out of range does: "raise", "wrap" or "clip"."""

    __slots__ = ()

    def choose(
        self, choices: Any, *more: Any, out: Self | None = None, mode: str = "raise"
    ) -> Self:
        """Take each element from the choice that this array names: in a sequence, or one by one.

        A sequence may be followed by `out` and `mode`.
        """
        if not more:
            return choosing.choose(self, choices, out, mode)
        if not _are_out_and_mode(choices, more):
            return choosing.choose(self, (choices, *more), out, mode)
        if len(more) > 2 or out is not None:
            raise TypeError("choose: a sequence of choices may be followed by one out and one mode")
        return choosing.choose(self, choices, *(*more, mode)[:2])

    def compress(self, condition: Any, axis: int | None = None, out: Self | None = None) -> Self:
        """Return the slices along `axis`, or the flat elements, for which `condition` holds."""
        return choosing.compress(type(self), condition, self, axis, out)

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Self:
        """Return a read-only view of a diagonal of two axes, as the last axis of the result."""
        planes = contractions.planes("diagonal", self, axis1, axis2)
        return contractions.diagonal("diagonal", planes, offset)

    def nonzero(self) -> tuple[Self, ...]:
        """Return, for each axis, the indices of the elements that are not zero."""
        return searching.nonzero(self)

    def put(self, indices: Any, values: Any, mode: str = "raise") -> None:
        """Set the elements at `indices` of the flattened array."""
        choosing.put(type(self), self, indices, values, mode)

    def repeat(self, repeats: Any, axis: int | None = None) -> Self:
        """Repeat each slice along `axis`, or each element of the flattened array."""
        return repeating.repeat(self, repeats, axis)

    def searchsorted(self, v: Any, side: str = "left", sorter: Any = None) -> Self:
        """Return the index at which each of `v` would go into this sorted vector."""
        return searching.searchsorted(type(self), self, v, side, sorter)

    def take(
        self, indices: Any, axis: int | None = None, out: Self | None = None, mode: str = "raise"
    ) -> Self:
        """Return the slices at `indices` along `axis`, or those elements of the flat array."""
        return deliver("take", gathering.take(self, indices, axis, mode), out)


def _are_out_and_mode(first: Any, more: tuple[Any, ...]) -> bool:
    """Tell whether the arguments of `choose` after the first cannot be further choices."""
    if more[0] is None or isinstance(more[-1], str):
        return True
    shape = (
        (len(first), *np.shape(first[0])) if isinstance(first, list | tuple) else np.shape(first)
    )
    is_out = len(more) == 1 and isinstance(more[0], Array) and more[0].ndim > 0
    return is_out and not broadcasts_to(shape, more[0].shape) and shape[1:] in ((), more[0].shape)
