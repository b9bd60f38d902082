"""Applying a scalar operation again and again along axes: reduce, accumulate and reduceat."""

import math
from typing import Any

from clarray._kernels.codegen import scalar_ops
from clarray._kernels.codegen.expression import apply, cast, constant, variable
from clarray._kernels.codegen.scalar_ops import ScalarOp
from clarray._kernels.reduce.reduce import plain_fold
from clarray._kernels.scan.scan import plan_scan
from clarray._ops.core import copying, host
from clarray._ops.core.base import A, Array
from clarray._ops.core.delivery import deliver
from clarray._ops.core.promotion import on_device, requested_dtype
from clarray._ops.core.running import run
from clarray._ops.elementwise import ufunc_calls
from clarray._ops.elementwise.applying import elementwise
from clarray._ops.indexing import gathering
from clarray._ops.reduce import reductions, scans, segments
from clarray._ops.reduce.reduction_keywords import to_initial, to_mask
from clarray._ops.shape import joining, views
from clarray._types import dtypes
from clarray._types.dtypes import DType, DTypeLike
from clarray._types.layout import Axes, Shape, to_axes
from clarray._types.records import record_of


def reduce(
    function: str,
    op: ScalarOp,
    identity: Any,
    x: A,
    axis: Axes,
    dtype: DTypeLike,
    out: A | None,
    keepdims: bool,
    initial: Any,
    where: Any,
) -> A:
    """Fold `op` over `axis`. An operation whose order matters takes one axis, from the left."""
    x = copying.dequantized(x)
    dtype = _loop_dtype(function, op, x, dtype, out)
    axes = () if x.ndim == 0 and axis in (0, -1) else to_axes(function, axis, x.ndim)
    neutral = neutral_of(op, identity, dtype)
    if neutral is None and len(axes) > 1:
        raise ValueError(f"{function}: the order matters, so it takes one axis, not {axes}")
    mask = None if where is True else to_mask(function, x, where)
    if initial is not None:
        initial = to_initial(function, x, initial, dtype)
    elif identity is None and mask is not None:
        raise ValueError(f"{function}: there is no identity, so where= needs initial=")
    elif identity is None and any(x.shape[each] == 0 for each in axes):
        raise ValueError(
            f"{function}: shape {x.shape} has no elements along axes {axes}, and there is no "
            "identity; give initial="
        )

    if neutral is None:
        result = _reduce_in_order(function, op, copying.cast(x, dtype), axes, initial, mask)
    else:
        load, operands = cast(variable("x0", x.dtype), dtype), {"x0": x}
        if mask is not None:
            operands["x1"] = mask
            counts = variable("x1", dtypes.BOOL)
            load = apply(scalar_ops.WHERE, counts, load, constant(neutral, dtype))
        fold = plain_fold(op, dtypes.value_dtype(dtype), neutral)
        result = reductions.reduce(function, fold, load, axes, True, dtype, None, **operands)
        if initial is not None:
            result = elementwise(type(x), op, initial, result)
    return deliver(
        function,
        result if keepdims else views.remove_axes(result, axes)._as_result(),
        out,
        "unsafe",
    )


def accumulate(
    function: str, op: ScalarOp, identity: Any, x: A, axis: Any, dtype: DTypeLike, out: A | None
) -> A:
    """Return the fold of `op` up to each element along `axis`."""
    x = copying.dequantized(x)
    axis = _one_axis(function, axis, x)
    dtype = _loop_dtype(function, op, x, dtype, out)
    if op is scalar_ops.ADD:
        return deliver(function, scans.cumsum(x, axis, dtype), out, "unsafe")
    x = copying.cast(x, dtype)
    neutral = neutral_of(op, identity, dtype)
    result = copying.empty(type(x), x.shape, dtype, x._device)
    if neutral is None:
        _fold_lines(function, op, x, None, result, axis, running=True)
    elif x.size:
        plan = plan_scan(x._device._traits, op, neutral, x._layout, result._layout, axis, function)
        run(x._device, plan, {"x0": x, "out": result})
        if op.name in ("hypot", "gcd"):
            # Their identity takes the sign off the first element.
            copying.transfer(views.narrow(result, axis, 0, 1), views.narrow(x, axis, 0, 1))
    return deliver(function, result, out, "unsafe")


def reduce_segments(
    function: str,
    op: ScalarOp,
    identity: Any,
    x: A,
    indices: Any,
    axis: Any,
    dtype: DTypeLike,
    out: A | None,
) -> A:
    """Fold `op` from each of `indices` up to the next, or for the last to the end of `axis`."""
    x = copying.dequantized(x)
    axis = _one_axis(function, axis, x)
    x = copying.cast(x, _loop_dtype(function, op, x, dtype, out))
    given = gathering.as_integers(function, "indices", x, indices)
    if given.ndim != 1:
        raise ValueError(f"{function}: indices need one axis, not shape {given.shape}")
    length = x.shape[axis]
    starts = gathering.starts_within(given, axis, length, f"{function}: ")
    last = copying.full(function, type(x), (1,), length, dtypes.INT64, x._device)
    bounds = joining.concat(function, [starts, last], 0)
    result = copying.empty(type(x), _resized(x.shape, axis, starts.size), x.dtype, x._device)
    segments.fold(op, neutral_of(op, identity, x.dtype), x, bounds, result, axis)
    return deliver(function, result, out, "unsafe")


def _loop_dtype(
    function: str, op: ScalarOp, x: Array, dtype: DTypeLike, out: Array | None
) -> DType:
    """Return the one dtype of the operands and the result of each step."""
    if dtype is not None:
        dtype = dtypes.to_dtype(function, requested_dtype(function, dtype, x._device))
    wanted = None if out is None else dtypes.to_dtype(function, out.dtype)
    try:
        loop = dtypes.resolve_dtypes(
            ufunc_calls.numpy_twin(op),
            (wanted, x.dtype, None),
            signature=(dtype, None, None),
            casting="unsafe",
            reduction=True,
        )
        held = on_device(dtypes.to_dtype(function, loop[0]), x._device)
        if op.expression(held) is not None:
            return held
    except TypeError:
        pass
    raise TypeError(f"{function} is not defined for {x.dtype if dtype is None else dtype}")


def neutral_of(op: ScalarOp, identity: Any, dtype: DType) -> float | None:
    """Return the value that `op` may take in at any point, or None if its order matters."""
    if op.name in ("fmax", "fmin") and record_of(dtype).is_inexact:
        return math.nan
    if op.name in ("maximum", "fmax"):
        return dtypes.lowest(dtype)
    if op.name in ("minimum", "fmin"):
        return dtypes.highest(dtype)
    return dtypes.highest(dtype) if identity == -1 and dtypes.lowest(dtype) == 0 else identity


def _one_axis(function: str, axis: Axes, x: Array) -> int:
    if x.ndim == 0:
        raise TypeError(f"{function}: a 0-d array has no axis to go along")
    axes = to_axes(function, axis, x.ndim)
    if len(axes) != 1:
        raise ValueError(f"{function}: it takes one axis, not {axes}")
    return axes[0]


def _resized(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def _reduce_in_order(
    function: str, op: ScalarOp, x: A, axes: Shape, initial: A | None, mask: A | None
) -> A:
    """Fold at most one axis from the left, and keep it with size 1."""
    if not axes:
        lines = None if mask is None else views.insert_axes(mask, (0,))
        result = _reduce_in_order(function, op, views.insert_axes(x, (0,)), (0,), initial, lines)
        return views.remove_axes(result, (0,))
    (axis,) = axes
    shape = _resized(x.shape, axis, 1)
    if initial is not None:
        x = joining.concat(function, [views.broadcast_to(function, initial, shape), x], axis)
    if mask is not None:
        first = copying.full(function, type(x), shape, True, dtypes.BOOL, x._device)
        mask = joining.concat(function, [first, mask], axis)
    result = copying.empty(type(x), shape, x.dtype, x._device)
    _fold_lines(function, op, x, mask, result, axis, running=False)
    return result


def _fold_lines(
    function: str, op: ScalarOp, x: A, mask: A | None, out: A, axis: int, running: bool
) -> None:
    bounds = host.upload(function, type(x), [0, x.shape[axis]], dtypes.INT64, x._device)
    segments.fold(op, None, x, bounds, out, axis, mask=mask, running=running)
