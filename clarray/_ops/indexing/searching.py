"""Finding the elements that are not zero, and places in sorted arrays."""

from typing import Any

import numpy as np

from clarray._kernels.codegen import scalar_ops
from clarray._kernels.codegen.expression import apply, cast, variable
from clarray._kernels.indexing.visit import plan_search
from clarray._kernels.reduce.histograms import plan_count_before
from clarray._kernels.reduce.reduce import plain_fold
from clarray._ops.core import bounds, copying, host
from clarray._ops.core.base import A
from clarray._ops.core.promotion import promote
from clarray._ops.core.running import run
from clarray._ops.elementwise.applying import LEAST_MIXED_SIZE, elementwise, evaluate
from clarray._ops.indexing import gathering, masks
from clarray._ops.reduce import reductions
from clarray._ops.shape import views
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import Axes, Shape, to_axes
from clarray._types.quantized import QuantizedDType
from clarray._types.records import record_of

_REST = apply(scalar_ops.MULTIPLY_ADD, *(variable(x, dtypes.INT64) for x in ("x0", "step", "x1")))


def count_nonzero(x: A, axis: Axes, keepdims: bool) -> A:
    """Count the elements that are not zero."""
    axes = to_axes("count_nonzero", axis, x.ndim)
    if x.size < LEAST_MIXED_SIZE or isinstance(x.dtype, QuantizedDType):
        x = copying.cast(x, dtypes.BOOL)
    fold = plain_fold(scalar_ops.ADD, dtypes.INT64, 0)
    load = cast(variable("x0", x.dtype), dtypes.BOOL)
    return reductions.reduce("count_nonzero", fold, load, axes, keepdims, dtypes.INT64, x0=x)


def nonzero(x: A, count: int | None = None) -> tuple[A, ...]:
    """Return the indices, along each axis, of the elements that are not zero."""
    if x.ndim == 0:
        raise ValueError("nonzero: a 0-d array has no indices; reshape it to (1,) first")
    indices = zip(unravel(flat_nonzero(x, count), x.shape), x.shape, strict=True)
    return tuple(bounds.learn(each, 0, size - 1) for each, size in indices)


def flat_nonzero(x: A, count: int | None = None) -> A:
    """Return the positions in C order of the elements that are not zero. Wait for their `count`."""
    cls, device = type(x), x._device
    if x.size == 0:
        return copying.empty(cls, (0,), dtypes.INT64, device)
    mask = copying.contiguous(x) if x.dtype == dtypes.BOOL else copying.copy(x, dtypes.BOOL)
    return masks.positions(mask, count)


def last_value(x: A) -> Any:
    """Wait for the vector `x` and return its last element."""
    return host.download(views.narrow(x, 0, x.size - 1, 1)).item()


def unravel(positions: A, shape: Shape) -> tuple[A, ...]:
    """Turn positions in C order into indices along each axis of `shape`."""
    cls = type(positions)
    indices = []
    for size in reversed(shape[1:]):
        # A second division would take longer than all the rest.
        outer = elementwise(cls, scalar_ops.FLOOR_DIVIDE, positions, size)
        indices.append(copying.empty(cls, outer.shape, outer.dtype, outer._device))
        evaluate("unravel", _REST, indices[-1], x0=outer, x1=positions, step=np.int64(-size))
        positions = outer
    return (positions, *reversed(indices))


def searchsorted(cls: type[A], table: Any, values: Any, side: str, sorter: Any) -> A:
    """Return where `values` would go in the sorted vector `table`."""
    function = "searchsorted"
    if side not in ("left", "right"):
        raise ValueError(f"{function}: side must be 'left' or 'right', not {side!r}")
    is_scalar = type(values) in (bool, int, float, complex)
    table, *arrays = host.as_arrays(function, cls, table, *([] if is_scalar else [values]))
    device = table._device
    if table.ndim != 1:
        raise ValueError(
            f"{function}: the sorted array must have one axis, not shape {table.shape}"
        )
    if sorter is not None:
        order = gathering.as_integers(function, "sorter", table, sorter)
        if order.shape != table.shape:
            raise ValueError(
                f"{function}: a sorter of shape {order.shape} does not match shape {table.shape}"
            )
        order = gathering.checked_picks(order, 0, table.size, f"{function}: sorter ")
        table = gathering.select(table, order).read()
    if is_scalar:
        # It may lie between two codes, or beyond them all.
        table = copying.dequantized(table)
    dtype = promote(device, table.dtype, values if is_scalar else arrays[0].dtype)
    if is_scalar and not _holds(dtype, values):
        return copying.full(function, cls, (), table.size * (values > 0), dtypes.INT64, device)
    x = copying.full(function, cls, (), values, dtype, device) if is_scalar else arrays[0]
    places = search(copying.cast(table, dtype), copying.cast(x, dtype), side == "right")
    return bounds.learn(places, 0, table.size)


def search(table: A, x: A, right: bool = False) -> A:
    """Count the entries of a sorted vector before each of `x`; with `right`, equal ones too."""
    if table.size == 0:
        return copying.full("searchsorted", type(x), x.shape, 0, dtypes.INT64, x._device)
    out = copying.empty(type(x), x.shape, dtypes.INT64, x._device)
    stored, traits = x._layout.stored.dtype, x._device._traits
    is_dense = x._layout.is_contiguous and (table._layout.is_contiguous or table.size <= x.size)
    if traits.is_cpu and is_dense and not record_of(stored).is_complex and stored.itemsize >= 4:
        plan = plan_count_before(traits, stored, x.size, table.size, right)
        run(x._device, plan, {"edges": copying.contiguous(table), "x0": x, "out": out})
        return out
    plan = plan_search(traits, table._layout.stored, x._layout.stored, right)
    run(x._device, plan, {"table": table, "x0": x, "out": out})
    return out


def _holds(dtype: DType, value: Any) -> bool:
    record = record_of(dtype)
    return not record.is_integer or record.lowest <= value <= record.highest
