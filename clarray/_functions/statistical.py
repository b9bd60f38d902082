"""Sums, extremes and other statistics."""

from clarray._array import CLArray
from clarray._dtypes import DTypeLike
from clarray._layout import Axes
from clarray._ops import reductions, statistics
from clarray._ops.host import as_array


def max(x: CLArray, /, axis: Axes = None, *, keepdims: bool = False) -> CLArray:
    """Return the maximum over `axis`, which is NaN if there is a NaN."""
    return reductions.extreme(as_array("max", CLArray, x), axis, keepdims, largest=True)


def mean(x: CLArray, /, axis: Axes = None, *, keepdims: bool = False) -> CLArray:
    """Return the arithmetic mean over `axis`; integers give the default float."""
    return reductions.mean(as_array("mean", CLArray, x), axis, keepdims)


def min(x: CLArray, /, axis: Axes = None, *, keepdims: bool = False) -> CLArray:
    """Return the minimum over `axis`, which is NaN if there is a NaN."""
    return reductions.extreme(as_array("min", CLArray, x), axis, keepdims, largest=False)


def prod(
    x: CLArray, /, axis: Axes = None, dtype: DTypeLike = None, *, keepdims: bool = False
) -> CLArray:
    """Return the product over `axis`; integers widen to 64 bits unless `dtype` is given."""
    return reductions.product(as_array("prod", CLArray, x), axis, dtype, keepdims)


def std(
    x: CLArray, /, axis: Axes = None, *, correction: float = 0.0, keepdims: bool = False
) -> CLArray:
    """Return the standard deviation over `axis`: the square root of `var`."""
    return statistics.variance(as_array("std", CLArray, x), axis, correction, keepdims, root=True)


def sum(
    x: CLArray, /, axis: Axes = None, dtype: DTypeLike = None, *, keepdims: bool = False
) -> CLArray:
    """Return the sum over `axis`; integers widen to 64 bits unless `dtype` is given."""
    return reductions.total(as_array("sum", CLArray, x), axis, dtype, keepdims)


def var(
    x: CLArray, /, axis: Axes = None, *, correction: float = 0.0, keepdims: bool = False
) -> CLArray:
    """Return the variance over `axis`: the squared deviations' sum over `count - correction`.

    It is NaN unless that divisor is positive. Integers give the default float.
    """
    return statistics.variance(as_array("var", CLArray, x), axis, correction, keepdims, root=False)
