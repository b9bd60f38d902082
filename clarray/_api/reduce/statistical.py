"""Sums, extremes and other statistics.

`where` picks the elements that count, `initial` joins them, and `out` takes the result.
"""

from typing import Any

from clarray._array import CLArray
from clarray._ops.core.host import as_array
from clarray._ops.reduce.reduction_keywords import degrees_lost
from clarray._types.dtypes import DTypeLike
from clarray._types.layout import Axes


def max(
    x: Any,
    /,
    axis: Axes = None,
    out: CLArray | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> CLArray:
    """Return the maximum over `axis`, which is NaN if there is a NaN."""
    return as_array("max", CLArray, x).max(axis, out, keepdims, initial, where)


def mean(
    x: Any,
    /,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: CLArray | None = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> CLArray:
    """Return the arithmetic mean over `axis`; integers give the default float."""
    return as_array("mean", CLArray, x).mean(axis, dtype, out, keepdims, where=where)


def min(
    x: Any,
    /,
    axis: Axes = None,
    out: CLArray | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> CLArray:
    """Return the minimum over `axis`, which is NaN if there is a NaN."""
    return as_array("min", CLArray, x).min(axis, out, keepdims, initial, where)


def prod(
    x: Any,
    /,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: CLArray | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> CLArray:
    """Return the product over `axis`; integers widen to 64 bits unless `dtype` is given."""
    return as_array("prod", CLArray, x).prod(axis, dtype, out, keepdims, initial, where)


def std(
    x: Any,
    /,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: CLArray | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: float | None = None,
) -> CLArray:
    """Return the standard deviation over `axis`: the square root of `var`."""
    lost = degrees_lost("std", ddof, correction)
    return as_array("std", CLArray, x).std(axis, dtype, out, lost, keepdims, where=where, mean=mean)


def sum(
    x: Any,
    /,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: CLArray | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> CLArray:
    """Return the sum over `axis`; integers widen to 64 bits unless `dtype` is given.

    It adds in another order than NumPy, so the last bits differ. float16 is summed in float32.
    """
    return as_array("sum", CLArray, x).sum(axis, dtype, out, keepdims, initial, where)


def var(
    x: Any,
    /,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: CLArray | None = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: float | None = None,
) -> CLArray:
    """Return the variance over `axis`: the squared deviations' sum over `count - correction`.

    It is NaN unless that divisor is positive. `ddof` is NumPy's name for `correction`. Integers
    give the default float.
    """
    lost = degrees_lost("var", ddof, correction)
    return as_array("var", CLArray, x).var(axis, dtype, out, lost, keepdims, where=where, mean=mean)
