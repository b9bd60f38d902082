"""NumPy's names for extremes, running totals and the places of elements that are not zero."""

from typing import Any

from clarray._api.core.operands import values_of
from clarray._api.reduce import statistical
from clarray._api.shape import manipulation
from clarray._array import CLArray
from clarray._ops.core.delivery import deliver
from clarray._ops.core.host import as_array
from clarray._ops.indexing import searching
from clarray._types.dtypes import DTypeLike
from clarray._types.layout import Axes

amax = statistical.max
amin = statistical.min


def cumsum(
    a: Any, axis: int | None = None, dtype: DTypeLike = None, out: CLArray | None = None
) -> CLArray:
    """Return the sum up to each element along `axis`, or in the flattened array.

    A long line is summed in parts, so a sum of positive floats can dip by one rounding.
    """
    return as_array("cumsum", CLArray, a).cumsum(axis, dtype, out)


def cumprod(
    a: Any, axis: int | None = None, dtype: DTypeLike = None, out: CLArray | None = None
) -> CLArray:
    """Return the product up to each element along `axis`, or in the flattened array.

    A long line is taken in parts, so a zero followed by factors that overflow can give NaN.
    """
    return as_array("cumprod", CLArray, a).cumprod(axis, dtype, out)


def ptp(a: Any, axis: Axes = None, out: CLArray | None = None, keepdims: bool = False) -> CLArray:
    """Return the maximum less the minimum over `axis`."""
    x = values_of("ptp", a)
    return deliver("ptp", x.max(axis, keepdims=keepdims) - x.min(axis, keepdims=keepdims), out)


def argwhere(a: Any) -> CLArray:
    """Return the indices of the elements that are not zero, one element a row."""
    x = as_array("argwhere", CLArray, a)
    positions = searching.flat_nonzero(x)
    if x.ndim == 0:
        return positions[:, None][:, :0]
    return manipulation.stack(searching.unravel(positions, x.shape), axis=1)


def flatnonzero(a: Any) -> CLArray:
    """Return the positions in the flattened array of the elements that are not zero."""
    return searching.flat_nonzero(as_array("flatnonzero", CLArray, a))
