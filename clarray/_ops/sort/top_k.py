"""top_k."""

from clarray._graph.unplanned import put_off
from clarray._kernels.codegen.scalar_ops import SUBTRACT
from clarray._kernels.sort.top_k import beats_sorting, plan_top_k
from clarray._ops.core import bounds, copying
from clarray._ops.core.base import A
from clarray._ops.core.running import run
from clarray._ops.elementwise.applying import elementwise
from clarray._ops.shape import views
from clarray._ops.sort.sorting import sort_with_order
from clarray._types import dtypes
from clarray._types.layout import to_axis
from clarray._types.records import record_of


def top_k(x: A, k: int, axis: int, largest: bool) -> tuple[A, A]:
    """Return the `k` largest or smallest elements along `axis`, best first, and their indices."""
    if record_of(x.dtype).is_complex:
        raise TypeError(f"top_k: x must be real, not {x.dtype}")
    axis, last = to_axis("top_k", axis, x.ndim), x.ndim - 1
    length = x.shape[axis]
    if not 0 <= k <= length:
        raise ValueError(
            f"top_k: k must be from 0 to {length}, the size of axis {axis} in shape {x.shape}, "
            f"not {k}"
        )
    rows = x if axis == last else views.permute(x, (*range(axis), *range(axis + 1, x.ndim), axis))
    choose = _selected if beats_sorting(x._device._traits, length, k) else _sorted
    values, indices = choose(rows, k, largest)
    if axis != last:
        back = (*range(axis), last, *range(axis, last))
        values, indices = (copying.copy(views.permute(each, back)) for each in (values, indices))
    return values, bounds.learn(indices, 0, length - 1)


def _selected(x: A, k: int, largest: bool) -> tuple[A, A]:
    x, (*leading, length) = copying.contiguous(x), x.shape
    values = copying.empty(type(x), (*leading, k), x.dtype, x._device)
    indices = copying.empty(type(x), values.shape, dtypes.INT64, x._device)
    stored, rows = dtypes.storage_dtype(x.dtype), x.size // max(length, 1)
    plan = put_off(plan_top_k, x._device._traits, stored, rows, length, k, largest)
    run(x._device, plan, {"x": x, "values": values, "indices": indices})
    return values, indices


def _sorted(x: A, k: int, largest: bool) -> tuple[A, A]:
    """Sorts put NaN last either way, so the largest come from the end of a mirrored row's sort."""
    last, end = x.ndim - 1, x.shape[-1] - 1
    ranked = sort_with_order(views.flip("top_k", x, last) if largest else x)
    start, step = (end, -1) if largest else (0, 1)
    values, order = (views.narrow(each, last, start, k, step) for each in ranked)
    indices = elementwise(type(x), SUBTRACT, end, order) if largest else copying.copy(order)
    return copying.copy(values), indices
