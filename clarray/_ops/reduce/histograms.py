"""Putting the elements of vectors in bins, and interpolating between edges."""

from clarray._kernels.codegen import scalar_ops
from clarray._kernels.reduce import histograms as planners
from clarray._ops.core import copying
from clarray._ops.core.base import A
from clarray._ops.core.promotion import default_float, promote
from clarray._ops.core.remembering import remembered
from clarray._ops.core.running import run
from clarray._ops.creation import ranges
from clarray._ops.indexing import searching
from clarray._ops.reduce import reductions, segments
from clarray._ops.shape import views
from clarray._ops.sort import sorting
from clarray._types import dtypes
from clarray._types.layout import ceil_div
from clarray._types.records import record_of


def find_bins(x: A, edges: A, is_even: bool, outer: A | None = None) -> A:
    """Return the bin of each element of `x`, or -1. The last bin holds its upper edge too.

    `is_even` tells that the edges are floats a like distance apart. Given the bins along other
    axes in `outer`, which is overwritten, the result counts bins in C order.
    """
    common = promote(x._device, x.dtype, edges.dtype)
    if record_of(common).is_float:
        common = dtypes.value_dtype(common)
    elif common != dtypes.UINT64:
        common = dtypes.INT64
    x, edges = copying.cast(x, common), copying.contiguous(copying.cast(edges, common))
    if edges.size < 2:
        return copying.full("histogram", type(x), x.shape, -1, dtypes.INT64, x._device)
    out = copying.empty(type(x), x.shape, dtypes.INT64, x._device) if outer is None else outer
    plan = planners.plan_find(
        x._device._traits, x._layout, edges.size - 1, is_even, outer is not None
    )
    run(x._device, plan, {"x0": x, "edges": edges, "out": out})
    return out


@remembered
def tally(x: A, edges: A, is_even: bool, weights: A | None) -> A:
    """Do `find_bins` and then `bincount`."""
    return bincount(find_bins(x, edges, is_even), max(edges.size - 1, 0), weights)


def bincount(places: A, bins: int, weights: A | None) -> A:
    """Count the int64 `places` that name each bin, or add their real `weights`; -1 names none.

    Integers add up as int64, and floats as the device's widest.
    """
    cls, device = type(places), places._device
    is_real = weights is not None and record_of(weights.dtype).is_float
    dtype = default_float(device) if is_real else dtypes.INT64
    if places.size == 0 or bins == 0:
        return copying.full("bincount", cls, (bins,), 0, dtype, device)
    places, traits = copying.contiguous(places), device._traits
    if weights is not None:
        weights = copying.contiguous(copying.cast(weights, dtype))
    if planners.can_tally(traits, bins, dtype):
        layout, plan = planners.plan_tally(traits, places.size, bins, dtype, weights is not None)
        table = cls._allocate(device, layout)
    elif weights is None:
        layout, plan = planners.plan_count(traits, places.size, bins)
        table = copying.full("bincount", cls, layout.shape, 0, layout.dtype, device)
    else:
        return _tally_sorted(places, bins, weights)
    operands = {"places": places, "x0": places if weights is None else weights, "out": table}
    run(device, plan, operands)
    return reductions.sum(views.narrow(table, 1, 0, bins), 0, dtype, False)


def _tally_sorted(places: A, bins: int, weights: A) -> A:
    cls, device = type(places), places._device
    # Unsigned, -1 comes after every bin.
    keys = copying.cast(places, dtypes.UINT32 if bins < 2**32 else dtypes.UINT64)
    keys, weights = sorting.sort_by_keys(keys, weights, ceil_div(bins.bit_length(), 8))
    bounds = searching.search(keys, ranges.iota(cls, bins + 1, device, keys.dtype))
    out = copying.empty(cls, (bins,), weights.dtype, device)
    segments.fold(scalar_ops.ADD, 0, weights, bounds, out, 0, skips_empty=True)
    return out


def interpolate(x: A, edges: A, heights: A, beyond: A) -> A:
    """Return the heights at `x` of lines between points, and `beyond` to the left and the right.

    All are vectors of one dtype, float32 or float64.
    """
    out = copying.empty(type(x), x.shape, x.dtype, x._device)
    tables = {"edges": edges, "heights": heights, "beyond": beyond}
    operands = {name: copying.contiguous(table) for name, table in tables.items()}
    plan = planners.plan_interpolate(x._device._traits, x._layout, edges.size)
    run(x._device, plan, {"x0": x, "out": out, **operands})
    return out
