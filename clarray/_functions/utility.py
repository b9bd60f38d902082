"""Tests over whole axes, and differences along one."""

from clarray._array import CLArray
from clarray._layout import Axes
from clarray._ops import reductions, statistics
from clarray._ops.host import as_array


def all(x: CLArray, /, axis: Axes = None, *, keepdims: bool = False) -> CLArray:
    """Tell whether no element over `axis` is zero."""
    return reductions.truth(as_array("all", CLArray, x), axis, keepdims, every=True)


def any(x: CLArray, /, axis: Axes = None, *, keepdims: bool = False) -> CLArray:
    """Tell whether some element over `axis` is not zero."""
    return reductions.truth(as_array("any", CLArray, x), axis, keepdims, every=False)


def diff(
    x: CLArray,
    /,
    n: int = 1,
    axis: int = -1,
    prepend: CLArray | complex | None = None,
    append: CLArray | complex | None = None,
) -> CLArray:
    """Return the `n`-th forward difference along `axis` of `prepend`, `x` and `append` joined."""
    return statistics.difference(as_array("diff", CLArray, x), n, axis, prepend, append)
