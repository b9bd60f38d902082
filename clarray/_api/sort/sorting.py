"""Sorting."""

from clarray._array import CLArray
from clarray._ops.core.host import as_array
from clarray._ops.sort import sorting


def argsort(
    x: CLArray,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> CLArray:
    """Return the int64 indices that sort `x` along `axis`, or flattened if that is None.

    Equal elements keep their order whatever `kind` and `stable` say. NaN always comes last.
    """
    return as_array("argsort", CLArray, x).argsort(axis, kind, order, descending=descending)


def sort(
    x: CLArray,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> CLArray:
    """Return a copy of `x` sorted along `axis`, or flattened if that is None.

    Equal elements keep their order whatever `kind` and `stable` say. NaN always comes last.
    """
    sorting.check_options("sort", kind, order)
    return sorting.sort("sort", as_array("sort", CLArray, x), axis, descending, ranks=False)
