"""Tests over whole axes, and differences along one."""

from typing import Any

from clarray._array import CLArray
from clarray._ops.core.host import as_array
from clarray._ops.reduce import statistics
from clarray._types.layout import Axes


def all(
    x: Any,
    /,
    axis: Axes = None,
    out: CLArray | None = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> CLArray:
    """Tell whether no element over `axis` is zero."""
    return as_array("all", CLArray, x).all(axis, out, keepdims, where=where)


def any(
    x: Any,
    /,
    axis: Axes = None,
    out: CLArray | None = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> CLArray:
    """Tell whether some element over `axis` is not zero."""
    return as_array("any", CLArray, x).any(axis, out, keepdims, where=where)


def diff(
    x: CLArray,
    /,
    n: int = 1,
    axis: int = -1,
    prepend: CLArray | complex | None = None,
    append: CLArray | complex | None = None,
) -> CLArray:
    """Return the `n`-th forward difference along `axis` of `prepend`, `x` and `append` joined.

    Unlike in NumPy, they are joined for `n=0` too.
    """
    return statistics.diff(as_array("diff", CLArray, x), n, axis, prepend, append)
