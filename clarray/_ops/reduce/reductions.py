"""Reducing arrays over some of their axes."""

import math
from typing import Any

from clarray._graph.operation import Operation, Recipe, operation_of, reduction_engine
from clarray._graph.unplanned import Unplanned
from clarray._kernels.codegen import scalar_ops
from clarray._kernels.codegen.expression import Expression, apply, cast, variable
from clarray._kernels.codegen.planning import cached
from clarray._kernels.codegen.quantized import value_of_total
from clarray._kernels.reduce.reduce import Fold, argmax_fold, plain_fold
from clarray._ops.core import copying
from clarray._ops.core.base import A, Array
from clarray._ops.core.promotion import floating, kernel_scalar, requested_dtype
from clarray._ops.core.remembering import remembered
from clarray._ops.core.running import submit
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.dtypes import DType, DTypeLike
from clarray._types.layout import Axes, Layout, Shape, dense, to_axes, to_axis
from clarray._types.quantized import QuantizedDType
from clarray._types.records import record_of

_MOST_STEPPED_SIZE = 1 << 15


def reduce(
    label: str,
    fold: Fold,
    load: Expression,
    axes: Shape,
    keepdims: bool,
    dtype: DType,
    finish: Expression | None = None,
    **operands: Any,
) -> Any:
    """Fold `load` over `axes`, into a new array of `dtype` in C order.

    `operands` are the variables of `load` and `finish` (see `plan_reduce`): kernel scalars, and
    arrays on one device that broadcast to the first, `x0`. Those of `finish` have size 1 on `axes`.
    """
    x = operands["x0"]
    inputs = tuple((name, y._layout) for name, y in operands.items() if isinstance(y, Array))
    traits = x._device._traits
    described = traits, fold, load, finish, inputs, axes, bool(keepdims), dtype, label
    operation, layout = _operation(*described)
    if fold.op is not None and len(inputs) == 1 and (first := _small_first_pass(operation)):
        # As reductions of their own, the passes can share a launch with their neighbours.
        parts = reduce(label, fold, load, first, True, fold.dtype, **operands)
        rest = variable("x0", fold.dtype)
        return reduce(label, fold, rest, axes, keepdims, dtype, finish, **operands | {"x0": parts})
    operands["out"] = result = x._allocate(x._device, layout)
    submit(x._device, operation, operands)
    return result


def _small_first_pass(operation: Operation) -> Shape:
    """Return the axes of the first pass, if a small reduction leaves other axes to later ones."""
    recipe, x = operation.recipe, operation.layouts[0]
    assert recipe is not None
    if [x.shape[axis] > 1 for axis in recipe.axes].count(True) < 2 or x.size > _MOST_STEPPED_SIZE:
        return ()
    # The bits depend on the answer, so an outline cannot put this plan off.
    orders: Any = (recipe.plan() if isinstance(operation.plan, Unplanned) else operation.plan).order
    return () if len(orders) < 2 or orders[0].parts > 1 else tuple(orders[0].axes)


@cached
def _operation(
    traits: Traits,
    fold: Fold,
    load: Expression,
    finish: Expression | None,
    inputs: tuple[tuple[str, Layout], ...],
    axes: Shape,
    keepdims: bool,
    dtype: DType,
    label: str,
) -> tuple[Operation, Layout]:
    shape = dict(inputs)["x0"].shape
    kept = dense(tuple(1 if axis in axes else size for axis, size in enumerate(shape)), dtype)
    finished = finish.variables() if finish else {}
    layouts = {name: x.broadcast(shape) for name, x in inputs if name not in finished}
    extras = {name: x.broadcast(kept.shape) for name, x in inputs if name in finished}
    if finish is None and fold.op is not None:
        finish = variable("total", fold.dtype)
    settings = tuple(name for name, _ in fold.scalars)
    recipe = Recipe(traits, label, load, layouts, kept, reduction_engine, finish, extras)
    operation = operation_of(recipe._replace(settings=settings, fold=fold, axes=axes))
    dropped = () if keepdims else axes
    return operation, kept.select(axis for axis in range(len(shape)) if axis not in dropped)


def accumulated_dtype(function: str, x: Array, dtype: DTypeLike) -> DType:
    """Return the dtype of a sum or product: `dtype` if given; integers widen to 64 bits."""
    if dtype is not None:
        return dtypes.to_dtype(function, requested_dtype(function, dtype, x._device))
    return record_of(x.dtype).sum


@remembered
def sum(x: A, axis: Axes, dtype: DTypeLike, keepdims: bool) -> A:
    """Return the sum."""
    return _accumulate("sum", scalar_ops.ADD, 0, x, axis, dtype, keepdims)


@remembered
def prod(x: A, axis: Axes, dtype: DTypeLike, keepdims: bool) -> A:
    """Return the product."""
    return _accumulate("prod", scalar_ops.MULTIPLY, 1, x, axis, dtype, keepdims)


def _accumulate(
    function: str,
    op: scalar_ops.ScalarOp,
    neutral: int,
    x: A,
    axis: Axes,
    dtype: DTypeLike,
    keepdims: bool,
) -> A:
    result = accumulated_dtype(function, x, dtype)
    axes = to_axes(function, axis, x.ndim)
    if isinstance(x.dtype, QuantizedDType) and op is scalar_ops.ADD and result == dtypes.FLOAT32:
        return _sum_of_codes(function, x, x.dtype, axes, keepdims)
    x = copying.dequantized(x)
    fold = plain_fold(op, dtypes.value_dtype(result), neutral)
    load = cast(variable("x0", x.dtype), result)
    return reduce(function, fold, load, axes, keepdims, result, x0=x)


def _sum_of_codes(function: str, x: A, dtype: QuantizedDType, axes: Shape, keepdims: bool) -> A:
    """Return the float32 sum or mean of a quantized array. Its codes add up exactly."""
    count = math.prod(x.shape[each] for each in axes)
    finish, scalars = value_of_total(dtype, count, count if function == "mean" else 1)
    fold, load = plain_fold(scalar_ops.ADD, dtypes.INT64, 0), variable("x0", dtype.storage)
    operands = {"x0": x._codes, **scalars}
    return reduce(function, fold, load, axes, keepdims, dtypes.FLOAT32, finish, **operands)


@remembered
def mean(x: A, axis: Axes, keepdims: bool, dtype: DType | None = None) -> A:
    """Return the arithmetic mean; that of no elements is NaN."""
    axes = to_axes("mean", axis, x.ndim)
    if isinstance(x.dtype, QuantizedDType):
        return _sum_of_codes("mean", x, x.dtype, axes, keepdims)
    result = floating(x.dtype, x._device) if dtype is None else dtype
    held = dtypes.value_dtype(result)
    count = kernel_scalar("mean", math.prod(x.shape[each] for each in axes), held)
    finish = apply(scalar_ops.DIVIDE, variable("total", held), variable("divisor", held))
    fold = plain_fold(scalar_ops.ADD, held, 0)
    load = variable("x0", x.dtype)
    return reduce("mean", fold, load, axes, keepdims, result, finish, x0=x, divisor=count)


@remembered
def max_or_min(x: A, axis: Axes, keepdims: bool, largest: bool) -> A:
    """Return the maximum or the minimum, which is NaN if there is a NaN."""
    if isinstance(x.dtype, QuantizedDType):
        return max_or_min(x._codes, axis, keepdims, largest)._as(x.dtype)._as_result()
    function = "max" if largest else "min"
    axes = to_axes(function, axis, x.ndim)
    _check_has_extreme(function, x, axes)
    held = dtypes.value_dtype(x.dtype)
    if largest:
        fold = plain_fold(scalar_ops.MAXIMUM, held, dtypes.lowest(held))
    else:
        fold = plain_fold(scalar_ops.MINIMUM, held, dtypes.highest(held))
    return reduce(function, fold, variable("x0", x.dtype), axes, keepdims, x.dtype, x0=x)


@remembered
def argmax_or_argmin(x: A, axis: int | None, keepdims: bool, largest: bool) -> A:
    """Return the index of the first maximum or minimum, or of the first NaN."""
    function = "argmax" if largest else "argmin"
    axes = tuple(range(x.ndim)) if axis is None else (to_axis(function, axis, x.ndim),)
    _check_has_extreme(function, x, axes)
    x = x._codes
    value = variable("x0", x.dtype)
    if not record_of(x.dtype).is_complex:
        fold = argmax_fold(x.dtype, largest)
        return reduce(function, fold, value, axes, keepdims, dtypes.INT64, x0=x)
    is_best = apply(scalar_ops.EQUAL, value, variable("x1", x.dtype))
    wins = apply(scalar_ops.LOGICAL_OR, is_best, apply(scalar_ops.ISNAN, value))
    fold, best = argmax_fold(dtypes.BOOL, True), max_or_min(x, axes, True, largest)
    return reduce(function, fold, wins, axes, keepdims, dtypes.INT64, x0=x, x1=best)


@remembered
def all_or_any(x: A, axis: Axes, keepdims: bool, every: bool) -> A:
    """Tell whether every element, or any element, is not zero."""
    if isinstance(x.dtype, QuantizedDType):
        x = copying.cast(x, dtypes.BOOL)
    function = "all" if every else "any"
    fold = plain_fold(scalar_ops.MINIMUM if every else scalar_ops.MAXIMUM, dtypes.BOOL, every)
    axes = to_axes(function, axis, x.ndim)
    return reduce(function, fold, variable("x0", x.dtype), axes, keepdims, dtypes.BOOL, x0=x)


def _check_has_extreme(function: str, x: Array, axes: Shape) -> None:
    if any(x.shape[axis] == 0 for axis in axes):
        raise ValueError(f"{function}: shape {x.shape} has no elements along axes {axes}")
