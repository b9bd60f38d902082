"""NumPy's `where`, `initial` and `dtype`, around the plain reductions."""

from typing import Any

from clarray._kernels.codegen import scalar_ops
from clarray._ops.core import copying, host
from clarray._ops.core.base import A, Array, same_device
from clarray._ops.core.promotion import floating
from clarray._ops.elementwise.applying import elementwise
from clarray._ops.reduce import reductions, statistics
from clarray._ops.shape import views
from clarray._types import dtypes
from clarray._types.dtypes import DType, DTypeLike
from clarray._types.layout import Axes, broadcasts_to, to_axes, to_real
from clarray._types.records import record_of


def lenient_axis(x: Array, axis: Any) -> Any:
    """Return `axis`; or None for axis 0 or -1 of a 0-d array, which NumPy lets pass."""
    return None if not x._layout.shape and type(axis) is int and axis in (0, -1) else axis


def to_mask(function: str, x: A, where: Any) -> A:
    """Return the argument `where` as a bool array of the shape of `x`."""
    mask = host.as_mask(function, type(x), where, x._device)
    same_device(function, x, mask)
    if not broadcasts_to(mask.shape, x.shape):
        raise ValueError(f"{function}: where has shape {mask.shape}, and the array {x.shape}")
    return views.broadcast_to(function, mask, x.shape)


def replaced(function: str, x: A, where: Any, neutral: Any) -> A:
    """Return `x` with `neutral` in the places that `where` leaves out."""
    if where is True:
        return x
    return elementwise(type(x), scalar_ops.WHERE, to_mask(function, x, where), x, neutral)


def to_initial(function: str, x: A, value: Any, dtype: DType) -> A:
    """Return the argument `initial` as a 0-d array of `dtype` on the device of `x`."""
    scalar = host.as_values(function, x, value, dtype)
    if scalar.ndim:
        raise ValueError(f"{function}: initial must be a scalar, not of shape {scalar.shape}")
    return scalar


def degrees_lost(function: str, ddof: float, correction: float | None) -> float:
    """Return whichever was given of `ddof` and `correction`, which mean the same."""
    if correction is not None and ddof != 0:
        raise ValueError(f"{function}: give ddof or correction, not both")
    return ddof if correction is None else correction


def accumulate(
    function: str, x: A, axis: Axes, dtype: DTypeLike, keepdims: bool, initial: Any, where: Any
) -> A:
    """Return the "sum" or the "prod" of `initial` and the elements that `where` picks."""
    is_sum = function == "sum"
    if where is not True:
        x = copying.dequantized(x)
        x = replaced(function, x, where, x.dtype.type(not is_sum))
    plain = reductions.sum if is_sum else reductions.prod
    result = plain(x, lenient_axis(x, axis), dtype, keepdims)
    if initial is None:
        return result
    op = scalar_ops.ADD if is_sum else scalar_ops.MULTIPLY
    return elementwise(type(x), op, result, to_initial(function, x, initial, result.dtype))


def max_or_min(function: str, x: A, axis: Axes, keepdims: bool, initial: Any, where: Any) -> A:
    """Return the "max" or the "min" of `initial` and the elements that `where` picks."""
    axis = lenient_axis(x, axis)
    if initial is None:
        if where is not True:
            raise ValueError(
                f"{function}: where needs initial, for lines in which it picks nothing"
            )
        return reductions.max_or_min(x, axis, keepdims, function == "max")
    start = to_initial(function, x, initial, x.dtype)
    x = replaced(function, x, where, start)
    if x.size == 0:
        axes = to_axes(function, axis, x.ndim)
        shape = tuple(1 if each in axes else size for each, size in enumerate(x.shape))
        x = views.broadcast_to(function, start, shape)
    op = scalar_ops.MAXIMUM if function == "max" else scalar_ops.MINIMUM
    return elementwise(
        type(x), op, reductions.max_or_min(x, axis, keepdims, function == "max"), start
    )


def all_or_any(function: str, x: A, axis: Axes, keepdims: bool, where: Any) -> A:
    """Return "all" or "any" of the elements that `where` picks."""
    every = function == "all"
    if where is not True:
        x = replaced(function, copying.cast(x, dtypes.BOOL), where, every)
    return reductions.all_or_any(x, lenient_axis(x, axis), keepdims, every)


def mean(x: A, axis: Axes, dtype: DTypeLike, keepdims: bool, where: Any) -> A:
    """Return the mean, computed in `dtype`, of the elements that `where` picks."""
    x = copying.dequantized(x)
    result = _result_dtype("mean", x, dtype)
    if where is True and record_of(result).is_inexact:
        return reductions.mean(x, axis, keepdims, result)
    axes = to_axes("mean", axis, x.ndim)
    total = accumulate("sum", x, axes, dtypes.value_dtype(result), keepdims, None, where)
    count = _count("mean", x, axes, keepdims, where, total.dtype)
    return copying.cast(elementwise(type(x), scalar_ops.DIVIDE, total, count), result)


def variance(
    function: str,
    x: A,
    axis: Axes,
    dtype: DTypeLike,
    lost: Any,
    keepdims: bool,
    where: Any,
    centre: Any,
) -> A:
    """Return "var" or "std", computed in `dtype`, about `centre` if that is given."""
    if dtype is None and where is True and centre is None:
        return statistics.variance(x, axis, lost, keepdims, function == "std")
    cls, x = type(x), copying.dequantized(x)
    result = _result_dtype(function, x, dtype)
    if not record_of(result).is_inexact:
        raise TypeError(f"{function}: dtype must be a floating-point one, not {result}")
    held = dtypes.value_dtype(result)
    x = copying.cast(
        x, dtypes.common_dtype(function, held, 1j if record_of(x.dtype).is_complex else 0)
    )
    if dtype is None:
        result = dtypes.part_dtype(result)
    if where is True and centre is None:
        return copying.cast(statistics.variance(x, axis, lost, keepdims, function == "std"), result)
    axes = to_axes(function, axis, x.ndim)
    centre = mean(x, axes, None, True, where) if centre is None else centre
    distance = elementwise(cls, scalar_ops.ABS, elementwise(cls, scalar_ops.SUBTRACT, x, centre))
    squares = elementwise(cls, scalar_ops.MULTIPLY, distance, distance)
    total = accumulate("sum", squares, axes, None, keepdims, None, where)
    count = _count(function, x, axes, keepdims, where, total.dtype)
    freedom = elementwise(cls, scalar_ops.SUBTRACT, count, to_real(function, "ddof", lost))
    is_defined = elementwise(cls, scalar_ops.GREATER, freedom, 0)
    freedom = elementwise(cls, scalar_ops.WHERE, is_defined, freedom, float("nan"))
    spread = elementwise(cls, scalar_ops.DIVIDE, total, freedom)
    if function == "std":
        spread = elementwise(cls, scalar_ops.SQRT, spread)
    return copying.cast(spread, result)


def _result_dtype(function: str, x: Array, dtype: DTypeLike) -> DType:
    if dtype is None:
        return floating(x.dtype, x._device)
    return reductions.accumulated_dtype(function, x, dtype)


def _count(function: str, x: A, axes: Axes, keepdims: bool, where: Any, dtype: DType) -> A:
    """Count the elements that `where` picks, as floats that keep the precision of `dtype`."""
    count = reductions.sum(to_mask(function, x, where), axes, None, keepdims)
    return copying.cast(count, dtypes.part_dtype(floating(dtype, x._device)))
