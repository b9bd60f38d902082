"""Finding and choosing elements."""

from typing import Literal

from clarray._array import CLArray
from clarray._kernels import scalar_ops
from clarray._layout import Axes
from clarray._ops import reductions, searching
from clarray._ops.elementwise import elementwise
from clarray._ops.host import as_array


def argmax(x: CLArray, /, axis: int | None = None, *, keepdims: bool = False) -> CLArray:
    """Return the int64 index of the maximum along `axis`, or in the flattened array.

    The first of equal values wins, and so does the first NaN.
    """
    return reductions.arg_extreme(as_array("argmax", CLArray, x), axis, keepdims, largest=True)


def argmin(x: CLArray, /, axis: int | None = None, *, keepdims: bool = False) -> CLArray:
    """Return the int64 index of the minimum along `axis`, or in the flattened array.

    The first of equal values wins, and so does the first NaN.
    """
    return reductions.arg_extreme(as_array("argmin", CLArray, x), axis, keepdims, largest=False)


def count_nonzero(x: CLArray, /, axis: Axes = None, *, keepdims: bool = False) -> CLArray:
    """Count the elements over `axis` that are not zero, as int64."""
    return searching.count_nonzero(as_array("count_nonzero", CLArray, x), axis, keepdims)


def nonzero(x: CLArray, /) -> tuple[CLArray, ...]:
    """Return, for each axis, the int64 indices of the elements that are not zero, in C order."""
    return searching.nonzero(as_array("nonzero", CLArray, x))


def searchsorted(
    x1: CLArray,
    x2: CLArray | float,
    /,
    side: Literal["left", "right"] = "left",
    sorter: CLArray | None = None,
) -> CLArray:
    """Return the int64 index at which each of `x2` would go into the sorted vector `x1`.

    It goes on the given `side` of equal elements. If `x1` is not sorted, `sorter` must sort it.
    """
    return searching.searchsorted(CLArray, x1, x2, side, sorter)


def where(condition: CLArray, x1: CLArray | complex, x2: CLArray | complex, /) -> CLArray:
    """Take each element from `x1` where `condition` holds, and from `x2` elsewhere."""
    return elementwise(CLArray, scalar_ops.WHERE, condition, x1, x2)
