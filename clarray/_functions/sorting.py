"""Sorting."""

from clarray._array import CLArray
from clarray._ops import sorting
from clarray._ops.host import as_array


def argsort(
    x: CLArray, /, axis: int | None = -1, *, descending: bool = False, stable: bool = True
) -> CLArray:
    """Return the int64 indices that sort `x` along `axis`, or flattened if that is None.

    Equal elements keep their order whatever `stable` says. NaN comes last in either direction.
    """
    return sorting.sort("argsort", as_array("argsort", CLArray, x), axis, descending, ranks=True)


def sort(
    x: CLArray, /, axis: int | None = -1, *, descending: bool = False, stable: bool = True
) -> CLArray:
    """Return a copy of `x` sorted along `axis`, or flattened if that is None.

    Equal elements keep their order whatever `stable` says. NaN comes last in either direction.
    """
    return sorting.sort("sort", as_array("sort", CLArray, x), axis, descending, ranks=False)
