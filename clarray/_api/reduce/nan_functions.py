"""Reductions and running totals that pass over NaN."""

import math
from typing import Any

from clarray._api.core.operands import beside, flat, values_of
from clarray._array import CLArray
from clarray._kernels.codegen import extra_ops, scalar_ops
from clarray._kernels.codegen.expression import apply, cast, constant, variable
from clarray._kernels.codegen.scalar_ops import ScalarOp
from clarray._kernels.reduce.reduce import plain_fold
from clarray._ops.core import copying
from clarray._ops.core.delivery import deliver
from clarray._ops.core.promotion import floating, requested_dtype
from clarray._ops.core.remembering import remembered
from clarray._ops.elementwise import parts
from clarray._ops.elementwise.applying import elementwise
from clarray._ops.reduce import reduction_keywords as keywords
from clarray._ops.reduce import reductions, scans
from clarray._ops.shape import views
from clarray._types import dtypes
from clarray._types.dtypes import DTypeLike
from clarray._types.layout import Axes, Shape, to_axes, to_real
from clarray._types.records import record_of

_UNLESS_NAN = ScalarOp(
    "unless_nan", scalar_ops.XY, generic="x", real="x != x ? y : x", complex="any(x != x) ? y : x"
)
_SQUARED_DEVIATION = ScalarOp(
    "squared_deviation",
    scalar_ops.XY,
    real="x != x ? (T)0 : (x - y) * (x - y)",
    complex="any(x != x) ? 0 : (x.x - y.x) * (x.x - y.x) + (x.y - y.y) * (x.y - y.y)",
    result="part",
)


def nansum(
    a: Any,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: CLArray | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> CLArray:
    """Return the sum over `axis`, in which NaN counts as 0."""
    total = _accumulated("nansum", scalar_ops.ADD, 0, a, axis, dtype, keepdims, initial, where)
    return deliver("nansum", total, out)


def nanprod(
    a: Any,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: CLArray | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> CLArray:
    """Return the product over `axis`, in which NaN counts as 1."""
    op = scalar_ops.MULTIPLY
    product = _accumulated("nanprod", op, 1, a, axis, dtype, keepdims, initial, where)
    return deliver("nanprod", product, out)


def nancumsum(
    a: Any, axis: int | None = None, dtype: DTypeLike = None, out: CLArray | None = None
) -> CLArray:
    """Return the running sum along `axis`, or of the flattened array; NaN counts as 0."""
    x = _for_scan("nancumsum", a, axis, 0)
    return deliver("nancumsum", scans.cumsum(x, axis, dtype, False), out)


def nancumprod(
    a: Any, axis: int | None = None, dtype: DTypeLike = None, out: CLArray | None = None
) -> CLArray:
    """Return the running product along `axis`, or of the flattened array; NaN counts as 1."""
    x = _for_scan("nancumprod", a, axis, 1)
    return deliver("nancumprod", scans.cumprod(x, axis, dtype, False), out)


def nanmax(
    a: Any,
    axis: Axes = None,
    out: CLArray | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> CLArray:
    """Return the largest number over `axis`, or NaN if there is none."""
    return deliver("nanmax", _extreme("nanmax", a, axis, keepdims, initial, where, True), out)


def nanmin(
    a: Any,
    axis: Axes = None,
    out: CLArray | None = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> CLArray:
    """Return the smallest number over `axis`, or NaN if there is none."""
    return deliver("nanmin", _extreme("nanmin", a, axis, keepdims, initial, where, False), out)


def nanargmax(
    a: Any, axis: int | None = None, out: CLArray | None = None, *, keepdims: bool = False
) -> CLArray:
    """Return the index of the first largest number along `axis`. It waits, to see there is one."""
    return deliver("nanargmax", _argmax_or_argmin("nanargmax", a, axis, keepdims, True), out)


def nanargmin(
    a: Any, axis: int | None = None, out: CLArray | None = None, *, keepdims: bool = False
) -> CLArray:
    """Return the index of the first smallest number along `axis`. It waits, to see there is one."""
    return deliver("nanargmin", _argmax_or_argmin("nanargmin", a, axis, keepdims, False), out)


def nanmean(
    a: Any,
    axis: Axes = None,
    dtype: DTypeLike = None,
    out: CLArray | None = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> CLArray:
    """Return the mean of the numbers over `axis`, or NaN if there are none."""
    x = _floats("nanmean", a, dtype, where)
    axes = to_axes("nanmean", axis, x.ndim)
    return deliver("nanmean", _mean_of_numbers(x, axes, bool(keepdims)), out)


def nanvar(
    a: Any,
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
    """Return the variance of the numbers over `axis`, or NaN unless there are more than `ddof`."""
    x = _floats("nanvar", a, dtype, where)
    variance = _variance("nanvar", x, axis, ddof, correction, keepdims, mean)
    return deliver("nanvar", copying.cast(variance, _spread_dtype(x, dtype)), out)


def nanstd(
    a: Any,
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
    """Return the square root of `nanvar`."""
    x = _floats("nanstd", a, dtype, where)
    variance = _variance("nanstd", x, axis, ddof, correction, keepdims, mean)
    root = elementwise(CLArray, scalar_ops.SQRT, variance)
    return deliver("nanstd", copying.cast(root, _spread_dtype(x, dtype)), out)


def _accumulated(
    function: str,
    op: ScalarOp,
    neutral: int,
    a: Any,
    axis: Axes,
    dtype: DTypeLike,
    keepdims: bool,
    initial: Any = None,
    where: Any = True,
) -> CLArray:
    x = values_of(function, a)
    x = keywords.replaced(function, x, where, x.dtype.type(neutral))
    total = _total_of_numbers(function, op, neutral, x, axis, dtype, bool(keepdims))
    if initial is None:
        return total
    return elementwise(CLArray, op, total, keywords.to_initial(function, x, initial, total.dtype))


@remembered
def _total_of_numbers(
    function: str,
    op: ScalarOp,
    neutral: int,
    x: CLArray,
    axis: Axes,
    dtype: DTypeLike,
    keepdims: bool,
) -> CLArray:
    result = reductions.accumulated_dtype(function, x, dtype)
    load = cast(apply(_UNLESS_NAN, variable("x0", x.dtype), constant(neutral, x.dtype)), result)
    fold = plain_fold(op, dtypes.value_dtype(result), neutral)
    axes = to_axes(function, keywords.lenient_axis(x, axis), x.ndim)
    return reductions.reduce(function, fold, load, axes, keepdims, result, x0=x)


def _replaced(x: CLArray, filler: float) -> CLArray:
    return elementwise(CLArray, _UNLESS_NAN, x, filler) if record_of(x.dtype).is_inexact else x


def _for_scan(function: str, a: Any, axis: int | None, neutral: int) -> CLArray:
    x = values_of(function, a)
    return _replaced(flat(x) if axis is None or x.ndim == 0 else x, neutral)


def _extreme(
    function: str, a: Any, axis: Axes, keepdims: bool, initial: Any, where: Any, largest: bool
) -> CLArray:
    x = values_of(function, a)
    axes = to_axes(function, keywords.lenient_axis(x, axis), x.ndim)
    if initial is None and where is not True:
        raise ValueError(f"{function}: where needs initial, for the lines that it leaves empty")
    if initial is None and any(x.shape[each] == 0 for each in axes):
        raise ValueError(f"{function}: shape {x.shape} has no elements along axes {axes}")
    start = None if initial is None else keywords.to_initial(function, x, initial, x.dtype)
    x = keywords.replaced(function, x, where, start)
    if record_of(x.dtype).is_inexact:
        op, neutral = extra_ops.FMAX if largest else extra_ops.FMIN, math.nan
    elif largest:
        op, neutral = scalar_ops.MAXIMUM, dtypes.lowest(x.dtype)
    else:
        op, neutral = scalar_ops.MINIMUM, dtypes.highest(x.dtype)
    fold = plain_fold(op, dtypes.value_dtype(x.dtype), neutral)
    found = reductions.reduce(
        function, fold, variable("x0", x.dtype), axes, keepdims, x.dtype, x0=x
    )
    return found if start is None else elementwise(CLArray, op, found, start)


def _argmax_or_argmin(
    function: str, a: Any, axis: int | None, keepdims: bool, largest: bool
) -> CLArray:
    x = values_of(function, a)
    places = _places_of_best(function, x, axis, bool(keepdims), largest)
    may_fail = record_of(x.dtype).is_inexact and places.size
    if may_fail and (places.min() if places.ndim else places).item() < 0:
        raise ValueError(f"{function}: All-NaN slice encountered")
    return places


@remembered
def _places_of_best(
    function: str, x: CLArray, axis: int | None, keepdims: bool, largest: bool
) -> CLArray:
    """A line with no number gets -1."""
    best = _extreme(function, x, axis, True, None, True, largest)
    places = (x == best).argmax(axis, keepdims=keepdims)
    best = best.reshape(places.shape)
    return elementwise(CLArray, scalar_ops.WHERE, best == best, places, -1)


def _floats(function: str, a: Any, dtype: DTypeLike, where: Any) -> CLArray:
    """Return the values in the dtype of their mean, with NaN for those that `where` leaves out."""
    x = values_of(function, a)
    held = floating(x.dtype, x.device)
    if dtype is not None:
        held = requested_dtype(function, dtype, x.device)
    if not record_of(held).is_inexact:
        raise TypeError(f"{function}: dtype must be a float or complex, not {held}")
    if record_of(x.dtype).is_complex and function != "nanmean":
        # A real dtype is that of the result; the deviations keep their imaginary parts.
        held = dtypes.common_dtype(function, held, 1j)
    return keywords.replaced(function, copying.cast(x, held), where, math.nan)


def _spread_dtype(x: CLArray, asked: DTypeLike) -> dtypes.DType:
    """Return the dtype of a variance of `x`, which is real unless a complex one was asked for."""
    is_complex = (
        asked is not None and record_of(requested_dtype("nanvar", asked, x.device)).is_complex
    )
    return x.dtype if is_complex else dtypes.part_dtype(x.dtype)


@remembered
def _mean_of_numbers(x: CLArray, axes: Shape, keepdims: bool) -> CLArray:
    return copying.cast(_mean("nanmean", x, axes, _count(x, axes, keepdims), keepdims), x.dtype)


def _count(x: CLArray, axes: Shape, keepdims: bool) -> CLArray:
    """Count the numbers, as floats that divide a sum of `x`."""
    value, real = variable("x0", x.dtype), dtypes.value_dtype(dtypes.part_dtype(x.dtype))
    fold, load = plain_fold(scalar_ops.ADD, real, 0), apply(scalar_ops.EQUAL, value, value)
    return reductions.reduce("count numbers", fold, load, axes, keepdims, real, x0=x)


def _mean(function: str, x: CLArray, axes: Shape, count: CLArray, keepdims: bool) -> CLArray:
    held = dtypes.value_dtype(x.dtype)
    return _accumulated(function, scalar_ops.ADD, 0, x, axes, held, keepdims) / count


def _variance(
    function: str,
    x: CLArray,
    axis: Axes,
    ddof: float,
    correction: float | None,
    keepdims: bool,
    mean: Any,
) -> CLArray:
    lost = to_real(function, "ddof", keywords.degrees_lost(function, ddof, correction))
    axes, held = to_axes(function, axis, x.ndim), dtypes.value_dtype(x.dtype)
    count = _count(x, axes, True)
    if mean is None:
        centre = _mean(function, x, axes, count, True)
    else:
        given = beside(function, x, mean)
        given = given if record_of(held).is_complex else parts.real_part(given)
        centre = views.broadcast_to(function, copying.cast(given, held), x.shape)
    load = apply(_SQUARED_DEVIATION, cast(variable("x0", x.dtype), held), variable("x1", held))
    fold = plain_fold(scalar_ops.ADD, count.dtype, 0)
    total = reductions.reduce(function, fold, load, axes, True, count.dtype, x0=x, x1=centre)
    variance = elementwise(
        CLArray, scalar_ops.WHERE, count > lost, total / (count - lost), math.nan
    )
    return variance if keepdims else views.remove_axes(variance, axes)._as_result()
