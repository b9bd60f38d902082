"""attention."""

import math

from clarray._graph.unplanned import put_off
from clarray._kernels.attention.attention import plan_attention
from clarray._ops.core import copying
from clarray._ops.core.base import A, Array
from clarray._ops.core.promotion import kernel_scalar
from clarray._ops.core.remembering import remembered
from clarray._ops.core.running import run
from clarray._ops.linalg import methods
from clarray._ops.nn.operands import float_result, real_values
from clarray._ops.shape import views
from clarray._types.dtypes import value_dtype
from clarray._types.layout import (
    Layout,
    Shape,
    broadcast_shapes,
    broadcasts_to,
    dense,
    memory_order,
    to_shape,
)
from clarray._types.records import record_of


@remembered
def attention(
    q: A, k: A, v: A, mask: A | None, lengths: A | None, causal: bool, scale: float | None
) -> A:
    """Return softmax(scale * q @ k.mT + mask) @ v."""
    batch, heads, key_heads = _check_shapes(q, k, v)
    rank = max(q.ndim, k.ndim, v.ndim)
    leading = (*batch, heads) if rank > 2 else ()
    queries, width = q.shape[-2:]
    shape = to_shape("attention", (*leading, queries, v.shape[-1]))
    arrays = {
        name: real_values("attention", name, x) for name, x in {"q": q, "k": k, "v": v}.items()
    }
    result = float_result(*arrays.values())
    held = value_dtype(result)
    for name, x in arrays.items():
        arrays[name] = x if value_dtype(x.dtype) == held else copying.cast(x, held)
    if mask is not None:
        arrays["mask"] = _checked_mask(mask, (*leading, queries, k.shape[-2]))
    if lengths is not None:
        _check_lengths(lengths, batch)
        arrays["lengths"] = views.insert_axes(lengths, tuple(range(lengths.ndim, lengths.ndim + 3)))

    # Heads that were split off the last axis of the queries can then be merged again with no copy.
    order = memory_order(views.with_rank(q, rank)._layout.select(range(rank - 1)))
    arrays["out"] = out = q._allocate(q._device, dense(shape, result, [*order, rank - 1]))
    members = heads // max(key_heads, 1)
    named = tuple(
        (name, _by_key_heads(x._layout, batch, key_heads, members, name not in ("k", "v")))
        for name, x in arrays.items()
    )
    factor = 1 / math.sqrt(max(width, 1)) if scale is None else scale
    scalar, device = kernel_scalar("attention", factor, held), q._device
    options = (named, causal, scalar.item() > 0)
    plan = put_off(plan_attention, device._traits, *options)
    if not all(methods.builds(device, x.source, x.kernel, x.options) for x in plan.launches):
        plan = put_off(plan_attention, device._traits._replace(ptx_capability=0), *options)
    run(device, plan, {**arrays, "scale": scalar})
    return out


def _check_shapes(q: Array, k: Array, v: Array) -> tuple[Shape, int, int]:
    """Return the shape of the batch, and the numbers of heads of queries and of keys."""

    def refusal(problem: str) -> ValueError:
        return ValueError(
            f"attention: {problem}, but q has shape {q.shape}, k {k.shape} and v {v.shape}"
        )

    if min(q.ndim, k.ndim, v.ndim) < 2:
        raise refusal("the operands need the axes (..., heads, length, width), or the last two")
    if q.shape[-1] != k.shape[-1]:
        raise refusal("q and k need the same width")
    heads, key_heads, value_heads = (x.shape[-3] if x.ndim > 2 else 1 for x in (q, k, v))
    if k.shape[-2] != v.shape[-2] or key_heads != value_heads:
        raise refusal("k and v need the same heads and length")
    if heads % key_heads if key_heads else heads:
        raise refusal("the heads of q must be a multiple of those of k")
    try:
        batch = broadcast_shapes("attention", q.shape[:-3], k.shape[:-3], v.shape[:-3])
    except ValueError:
        raise refusal("the axes before the heads must broadcast") from None
    return batch, heads, key_heads


def _checked_mask(mask: A, scores: Shape) -> A:
    record = record_of(mask.dtype)
    if not (record.is_bool or record.has_fractions):
        raise TypeError(
            f"attention: mask must be bools, where True attends, or floats to add, not {mask.dtype}"
        )
    if not broadcasts_to(mask.shape, scores):
        raise ValueError(
            f"attention: mask has shape {mask.shape}, which does not broadcast to the scores' "
            f"(..., heads, queries, keys), {scores}"
        )
    return copying.dequantized(mask)


def _check_lengths(lengths: Array, batch: Shape) -> None:
    if not record_of(lengths.dtype).is_integer:
        raise TypeError(f"attention: key_lengths must be integers, not {lengths.dtype}")
    if not broadcasts_to(lengths.shape, batch):
        raise ValueError(
            f"attention: key_lengths has shape {lengths.shape}, which does not broadcast to that "
            f"of the axes before the heads, {batch}"
        )


def _by_key_heads(x: Layout, batch: Shape, key_heads: int, members: int, splits: bool) -> Layout:
    """Return the axes (*batch, key_heads, members, length, line); `x` `splits` its heads so."""
    last = (1, 1, *x.shape)[-2:]
    *outer, step, down, along = x.broadcast((*batch, key_heads, *last)).strides
    steps = (step * members, step) if splits else (step, 0)
    shape = (*batch, key_heads, members, *last)
    return x._replace(shape=shape, strides=(*outer, *steps, down, along))
