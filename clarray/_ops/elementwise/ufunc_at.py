"""Applying a scalar operation in place to the elements that an index picks, repeats included."""

from typing import Any

from clarray._kernels.codegen.expression import Expression, apply, cast, variable
from clarray._kernels.codegen.scalar_ops import ScalarOp
from clarray._kernels.indexing.ufunc_at import plan_update, plan_update_runs
from clarray._ops.core import copying, host
from clarray._ops.core.base import A, may_overlap, same_device
from clarray._ops.core.promotion import loop_dtypes
from clarray._ops.core.running import run
from clarray._ops.elementwise import ufunc_calls
from clarray._ops.elementwise.applying import elementwise
from clarray._ops.elementwise.ufunc_folds import neutral_of
from clarray._ops.indexing import basic_indexing
from clarray._ops.indexing.gathering import Selection
from clarray._ops.reduce import segments
from clarray._ops.shape import views
from clarray._ops.sort import sorting
from clarray._types import dtypes
from clarray._types.quantized import QuantizedDType, unsupported


def update_at(function: str, op: ScalarOp, identity: Any, x: A, key: Any, *others: Any) -> None:
    """Set each element of `x[key]` to `op` of it and `others`, one after another in C order."""
    cls, device = type(x), x._device
    if isinstance(x.dtype, QuantizedDType):
        raise unsupported(function, x.dtype)
    given = [copying.dequantized(host.as_array(function, cls, each, device)) for each in others]
    same_device(function, x, *given)
    picked = basic_indexing.pick(x, key)
    if not isinstance(picked, Selection):
        ufunc_calls.store(function, elementwise(cls, op, picked, *given), picked, casting="unsafe")
        return

    dtype = loop_dtypes(op, device, [each.dtype for each in (x, *given)])[-1]
    # An operation of one operand is given a value that it ignores.
    values = copying.cast(given[0], dtype) if given else copying.empty(cls, (), dtype, device)
    if may_overlap(values, x):
        values = copying.copy(values)
    if may_overlap(picked.picks, x):
        picked = picked._replace(picks=copying.copy(picked.picks))
    values = views.broadcast_to(function, values, picked.base.shape)
    operands = cast(variable("a", x.dtype), dtype), variable("b", dtype)
    step = cast(apply(op, *operands[: len(op.parameters)]), x.dtype)
    if not values.size:
        return
    if device._traits.is_cpu:
        _update_in_order(step, picked, values)
        return
    # Steps that each round to a narrower dtype cannot be regrouped.
    is_exact = bool(given) and step.op is op and x.dtype == dtype == dtypes.value_dtype(dtype)
    _update_runs(step, neutral_of(op, identity, dtype) if is_exact else None, picked, values)


def _update_in_order(step: Expression, selection: Selection[A], values: A) -> None:
    base, picks, wrap, pitch, reach = selection
    layouts = values._layout, picks._layout, base._layout
    plan = plan_update(base._device._traits, step, *layouts, wrap, pitch, reach)
    run(base._device, plan, {"x0": values, "picks": picks, "out": base})


def _update_runs(
    step: Expression, neutral: float | None, selection: Selection[A], values: A
) -> None:
    """Bring equal picks together with a stable sort, so that one work-item can take them all."""
    base, picks, _, pitch, reach = selection
    indexed = [axis + base.ndim - picks.ndim for axis, size in enumerate(picks.shape) if size > 1]
    rest = [axis for axis in range(base.ndim) if axis not in indexed]
    sizes, strides = base._layout.select(rest)[:2]
    base = base._view((picks.size, *sizes), (0, *strides))
    values = views.reshape("at", views.permute(values, (*indexed, *rest)), base.shape)
    picks, key_bytes = selection.sort_keys(narrow=True)
    picks, values = sorting.sort_by_keys(picks, values, key_bytes)
    blocks = segments.blocks_of(step.op, neutral, values, 0) if step.op else None
    layouts = values._layout, None if blocks is None else blocks._layout, picks._layout
    plan = plan_update_runs(base._device._traits, step, *layouts, base._layout, pitch, reach)
    run(base._device, plan, {"x0": values, "blocks": blocks, "picks": picks, "out": base})
