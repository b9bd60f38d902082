"""The methods that sort and partition."""

from typing import Any, Self

from clarray._ops.core import copying
from clarray._ops.core.base import Array, check_writeable
from clarray._ops.sort import sorting
from clarray._types.layout import to_integer


class Sorting(Array):
    """Equal elements keep their order whatever `kind` and `stable` say. NaN always comes last."""

    __slots__ = ()

    def argpartition(
        self, kth: Any, axis: int | None = -1, kind: str = "introselect", order: None = None
    ) -> Self:
        """Return the indices that would partition the array about position `kth` of `axis`."""
        sorting.check_options("argpartition", kind, order, ("introselect",))
        return sorting.partition("argpartition", self, kth, axis, ranks=True)

    def argsort(
        self,
        axis: int | None = -1,
        kind: str | None = None,
        order: None = None,
        *,
        descending: bool = False,
        stable: bool | None = True,
    ) -> Self:
        """Return the indices that sort the array along `axis`, or flattened if that is None."""
        sorting.check_options("argsort", kind, order)
        return sorting.sort("argsort", self, axis, descending, ranks=True)

    def partition(
        self, kth: Any, axis: int = -1, kind: str = "introselect", order: None = None
    ) -> None:
        """Partition the array in place about position `kth` of `axis`."""
        axis = to_integer("partition", "axis", axis)
        check_writeable("partition", self)
        sorting.check_options("partition", kind, order, ("introselect",))
        copying.assign("partition", self, sorting.partition("partition", self, kth, axis, False))

    def sort(
        self,
        axis: int = -1,
        kind: str | None = None,
        order: None = None,
        *,
        descending: bool = False,
        stable: bool | None = True,
    ) -> None:
        """Sort the array in place along `axis`."""
        axis = to_integer("sort", "axis", axis)
        check_writeable("sort", self)
        sorting.check_options("sort", kind, order)
        copying.assign("sort", self, sorting.sort("sort", self, axis, descending, ranks=False))
