"""Finding and choosing elements."""

from typing import Any, Literal, overload

from clarray._api.core.docstrings import also_says
from clarray._array import CLArray
from clarray._kernels.codegen import scalar_ops
from clarray._ops.core.host import as_array
from clarray._ops.elementwise.applying import elementwise
from clarray._ops.indexing import searching
from clarray._types.layout import Axes

_EXTREMES = """
- `x`: an array of any dtype. Complex numbers are ordered by real part, then by imaginary part.
- `axis`: one axis, or None for the index in the flattened array.
- `out`: an array of the result's shape, to write to and return.
- `keepdims`: whether the axes that were searched stay, with size 1.

The first of equal values wins, -0 equals +0, and the first NaN beats every number.

Raises ValueError for an axis that is empty or out of range, or an `out` of another shape.
"""


@also_says(_EXTREMES)
def argmax(
    x: Any, /, axis: int | None = None, out: CLArray | None = None, *, keepdims: bool = False
) -> CLArray:
    """Return the int64 index of the maximum along `axis`.

    >>> x = xp.asarray([[1, 7, 7], [4, 2, 0]], dtype=xp.float32)
    >>> xp.argmax(x, axis=1)
    CLArray([1, 0], dtype=int64)
    """
    return as_array("argmax", CLArray, x).argmax(axis, out, keepdims=keepdims)


@also_says(_EXTREMES)
def argmin(
    x: Any, /, axis: int | None = None, out: CLArray | None = None, *, keepdims: bool = False
) -> CLArray:
    """Return the int64 index of the minimum along `axis`.

    >>> x = xp.asarray([[1, 7, 7], [4, 2, 0]], dtype=xp.float32)
    >>> xp.argmin(x, axis=1)
    CLArray([0, 2], dtype=int64)
    """
    return as_array("argmin", CLArray, x).argmin(axis, out, keepdims=keepdims)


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

    Unlike in NumPy, a Python scalar takes the precision of `x1`, and a negative entry of `sorter`
    counts from the end.
    """
    return searching.searchsorted(CLArray, x1, x2, side, sorter)


@overload
def where(condition: Any, /) -> tuple[CLArray, ...]: ...
@overload
def where(condition: Any, x1: Any, x2: Any, /) -> CLArray: ...
def where(condition: Any, x1: Any = None, x2: Any = None, /) -> CLArray | tuple[CLArray, ...]:
    """Take each element from `x1` where `condition` holds, and from `x2` elsewhere.

    With `condition` alone, return `nonzero(condition)`.
    """
    if x1 is not None and x2 is not None:
        return elementwise(CLArray, scalar_ops.WHERE, condition, x1, x2)
    if x1 is not None or x2 is not None:
        raise ValueError("where: needs both choices, or neither")
    return nonzero(condition)
