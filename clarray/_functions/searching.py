"""Finding and choosing elements."""

from clarray._array import CLArray
from clarray._kernels import scalar_ops
from clarray._ops import reductions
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


def where(condition: CLArray, x1: CLArray | complex, x2: CLArray | complex, /) -> CLArray:
    """Take each element from `x1` where `condition` holds, and from `x2` elsewhere."""
    return elementwise(CLArray, scalar_ops.WHERE, condition, x1, x2)
