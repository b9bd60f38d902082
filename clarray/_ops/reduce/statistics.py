"""Variances and differences."""

import math
from typing import Any

from clarray._kernels.codegen import scalar_ops
from clarray._kernels.codegen.expression import apply, cast, variable
from clarray._kernels.reduce.reduce import plain_fold
from clarray._ops.core import copying, host
from clarray._ops.core.base import A
from clarray._ops.core.promotion import floating, kernel_scalar
from clarray._ops.core.remembering import remembered
from clarray._ops.elementwise.applying import elementwise
from clarray._ops.reduce import reductions
from clarray._ops.shape import joining, views
from clarray._types import dtypes
from clarray._types.layout import Axes, to_axes, to_axis, to_integer
from clarray._types.quantized import QuantizedDType

_SQUARED_MAGNITUDE = scalar_ops.ScalarOp(
    "squared_magnitude", ("x",), real="x * x", complex="x.x * x.x + x.y * x.y", result="part"
)


@remembered
def variance(x: A, axis: Axes, correction: Any, keepdims: bool, root: bool) -> A:
    """Return the variance or its `root`, from the deviations that a first pass's mean leaves."""
    function = "std" if root else "var"
    axes = to_axes(function, axis, x.ndim)
    x = copying.dequantized(x)
    result = floating(x.dtype, x._device)
    held = dtypes.value_dtype(result)
    real = dtypes.part_dtype(held)
    lost = float(kernel_scalar(function, correction, dtypes.FLOAT64).item())
    freedom = math.prod(x.shape[each] for each in axes) - lost
    deviation = apply(
        scalar_ops.SUBTRACT, cast(variable("x0", x.dtype), held), variable("x1", held)
    )
    finish = apply(scalar_ops.DIVIDE, variable("total", real), variable("divisor", real))
    return reductions.reduce(
        function,
        plain_fold(scalar_ops.ADD, real, 0),
        apply(_SQUARED_MAGNITUDE, deviation),
        axes,
        keepdims,
        dtypes.part_dtype(result),
        apply(scalar_ops.SQRT, finish) if root else finish,
        x0=x,
        x1=reductions.mean(x, axes, keepdims=True, dtype=held),
        divisor=kernel_scalar(function, freedom if freedom > 0 else math.nan, real),
    )


def diff(x: A, n: Any, axis: Any, prepend: Any, append: Any) -> A:
    """Return the `n`-th forward difference; that of bools tells where neighbours differ."""
    order = to_integer("diff", "n", n)
    if order < 0:
        raise ValueError(f"diff: n must not be negative, but is {order}")
    axis = to_axis("diff", axis, x.ndim)
    if isinstance(x.dtype, QuantizedDType):
        prepend, append = (
            host.upload("diff", type(x), y, x.dtype, x._device) if type(y) in (int, float) else y
            for y in (prepend, append)
        )
    parts = host.as_arrays("diff", type(x), *(y for y in (prepend, x, append) if y is not None))
    if len(parts) > 1:
        edge = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        parts = [y if y.ndim else views.broadcast_to("diff", y, edge) for y in parts]
        x = joining.concat("diff", parts, axis)
    op = scalar_ops.NOT_EQUAL if x.dtype == dtypes.BOOL else scalar_ops.SUBTRACT
    for length in reversed(range(x.shape[axis])[max(x.shape[axis] - order, 0) :]):
        later, earlier = (views.narrow(x, axis, start, length) for start in (1, 0))
        x = elementwise(type(x), op, later, earlier)
    return x
