"""Running sums and products."""

from clarray._graph.unplanned import put_off
from clarray._kernels.codegen import scalar_ops
from clarray._kernels.codegen.scalar_ops import ScalarOp
from clarray._kernels.scan.scan import plan_scan
from clarray._ops.core import copying, orders
from clarray._ops.core.base import A
from clarray._ops.core.remembering import remembered
from clarray._ops.core.running import run
from clarray._ops.elementwise.applying import LEAST_MIXED_SIZE
from clarray._ops.reduce.reductions import accumulated_dtype
from clarray._ops.shape import views
from clarray._types import dtypes
from clarray._types.dtypes import DTypeLike
from clarray._types.layout import to_axis
from clarray._types.records import record_of


def cumsum(
    x: A, axis: int | None = None, dtype: DTypeLike = None, include_initial: bool = False
) -> A:
    """Return the sum up to each element along `axis`."""
    return _scan("cumulative_sum", scalar_ops.ADD, 0, x, axis, dtype, include_initial)


def cumprod(x: A, axis: int | None, dtype: DTypeLike, include_initial: bool) -> A:
    """Return the product up to each element along `axis`."""
    return _scan("cumulative_prod", scalar_ops.MULTIPLY, 1, x, axis, dtype, include_initial)


@remembered
def _scan(
    function: str,
    op: ScalarOp,
    initial: int,
    x: A,
    axis: int | None,
    dtype: DTypeLike,
    include_initial: bool,
) -> A:
    if axis is None and x.ndim > 1:
        raise ValueError(f"{function}: an array of shape {x.shape} needs an axis")
    if x.ndim == 0:
        x = views.insert_axes(x, (0,))
    axis = to_axis(function, 0 if axis is None else axis, x.ndim)
    x = copying.dequantized(x)
    dtype = accumulated_dtype(function, x, dtype)
    length, start = x.shape[axis], int(bool(include_initial))
    shape = (*x.shape[:axis], start + length, *x.shape[axis + 1 :])
    result = orders.empty_like(x, "K", shape, dtype)
    if start:
        copying.fill(function, views.narrow(result, axis, 0, 1), initial)
    out = views.narrow(result, axis, start, length)
    if x.size < LEAST_MIXED_SIZE or record_of(x.dtype).is_inexact:
        x = copying.cast(x, dtype)
    scan_into(function, op, initial, x, out, axis)
    return result


def scan_into(function: str, op: ScalarOp, initial: int, x: A, out: A, axis: int) -> None:
    """Set `out`, which has the shape of `x` and is apart from it, to the running totals."""
    x_layout, out_layout, dtype = x._layout, out._layout, out.dtype
    if record_of(dtype).is_signed_integer:
        # Signed integers wrap as unsigned ones do, and so can share their programs.
        out_layout = out_layout._replace(dtype=dtypes.bits_dtype(dtype))
        if x.dtype == dtype:
            x_layout = x_layout._replace(dtype=out_layout.dtype)
    # Adding +0 would turn a -0 into +0.
    neutral = -0.0 if initial == 0 and record_of(dtype).is_float else initial
    plan = put_off(plan_scan, x._device._traits, op, neutral, x_layout, out_layout, axis, function)
    run(x._device, plan, {"x0": x, "out": out})
