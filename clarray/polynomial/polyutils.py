"""Tidying the coefficients of series, and mapping their domains."""

from collections.abc import Iterable
from typing import Any

from clarray import _lazy
from clarray._api.shape.manipulation import stack
from clarray._array import CLArray
from clarray._ops.core import copying
from clarray._ops.core.host import as_array, as_arrays
from clarray._ops.core.promotion import floating, promote
from clarray._ops.indexing import searching
from clarray._types.records import record_of

__all__ = ["as_series", "getdomain", "mapdomain", "mapparms", "trimcoef", "trimseq"]
__getattr__, __dir__ = _lazy.sub_namespace(__name__, __all__)


def trimseq(seq: Any) -> CLArray:
    """Return a view of the vector `seq` without its last zeros; of all zeros, one is left."""
    x = as_array("trimseq", CLArray, seq)
    if x.ndim != 1:
        raise ValueError(f"trimseq: needs a vector, not shape {x.shape}")
    return x[: max(_significant(x), 1)]


def as_series(alist: Iterable[Any], trim: bool = True) -> list[CLArray]:
    """Return a copy of each of `alist` as a vector, all in one floating-point dtype."""
    series = as_arrays("as_series", CLArray, *alist)
    for x in series:
        if x.size == 0 or x.ndim > 1:
            raise ValueError(f"as_series: needs a vector of coefficients, not shape {x.shape}")
    if not series:
        return []
    device = series[0].device
    dtype = promote(device, *(floating(x.dtype, device) for x in series))
    return [copying.copy(trimseq(x.ravel()) if trim else x.ravel(), dtype) for x in series]


def trimcoef(c: Any, tol: float = 0) -> CLArray:
    """Return the coefficients `c` without the last ones whose size is at most `tol`."""
    if tol < 0:
        raise ValueError(f"trimcoef: tol must not be negative, but is {tol}")
    (x,) = as_series([c], trim=False)
    length = _significant(abs(x) > tol)
    return x[:length] if length else x[:1] * 0


def getdomain(x: Any) -> CLArray:
    """Return the ends of the range of the vector `x`; if it is complex, two corners of its box."""
    (points,) = as_series([x], trim=False)
    if record_of(points.dtype).is_complex:
        return getdomain(points.real) + 1j * getdomain(points.imag)
    return stack([points.min(), points.max()])


def mapparms(old: Any, new: Any) -> tuple[CLArray, CLArray]:
    """Return the offset and the scale of the line that takes the two ends `old` to `new`."""
    (start, stop), (low, high) = as_arrays("mapparms", CLArray, old, new)
    length = stop - start
    return (stop * low - start * high) / length, (high - low) / length


def mapdomain(x: Any, old: Any, new: Any) -> CLArray:
    """Return `x` under the linear map that takes the two ends `old` to `new`."""
    points, *ends = as_arrays("mapdomain", CLArray, x, old, new)
    offset, scale = mapparms(*ends)
    return offset + scale * points


def _significant(x: CLArray) -> int:
    """Wait for `x`, and count its elements up to the last that is not zero."""
    places = searching.flat_nonzero(x)
    return searching.last_value(places) + 1 if places.size else 0
