"""The planners for binning vectors, and for interpolating in a table.

Values are real and not float16, and all vectors but `x0` of `plan_find` and
`plan_interpolate` are dense.
"""

from collections.abc import Sequence

from clarray._kernels.codegen import c_types
from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import Params, cached, cpu_shares, launch
from clarray._kernels.codegen.source import Source
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import Layout, ceil_div, dense, round_up
from clarray._types.records import record_of

# A GPU's table of partial totals has about this many entries.
_GPU_TABLE_SIZE = 1 << 22
_LEAST_GPU_SHARE = 16
# The most local memory that a group of a GPU takes for totals, and the elements that it fetches.
_LOCAL_TABLE_BYTES = 1 << 15
_GPU_TILE = 512
_GPU_GROUPS_PER_UNIT = 5
# Rows that start this many entries apart share no line of the cache.
_ROW_ALIGNMENT = 32


@cached
def plan_find(traits: Traits, x: Layout, bins: int, is_even: bool, nested: bool) -> Plan:
    """Plan `out`, int64: the bin among `edges` of each of `x0`, or -1."""
    params = {"pitch": x.strides[0], "bins": bins, "is_even": is_even, "nested": nested}
    arrays = ("x0", "edges", "out")
    return _plan_each(traits, "find_bins", x.dtype, arrays, x.size, params, x.reach)


@cached
def plan_count_before(traits: Traits, dtype: DType, count: int, entries: int, right: bool) -> Plan:
    """Plan `out`, int64: how many `edges` sort before each of `x0`; with `right`, or equal it."""
    params = {"entries": entries, "right": right}
    return _plan_each(traits, "count_before", dtype, ("x0", "edges", "out"), count, params)


@cached
def plan_interpolate(traits: Traits, x: Layout, points: int) -> Plan:
    """Plan `out`, the heights at `x0` of the line through `edges` and `heights`, or `beyond`."""
    arrays = ("x0", "edges", "heights", "beyond", "out")
    params = {"pitch": x.strides[0], "bins": points - 1}
    return _plan_each(traits, "interpolate", x.dtype, arrays, x.size, params, x.reach)


def can_tally(traits: Traits, bins: int, dtype: DType) -> bool:
    """Tell whether `plan_tally` has room for so many totals."""
    return traits.is_cpu or bins < _local_entries(traits, dtype)


@cached
@fitted
def plan_tally(
    traits: Traits, count: int, bins: int, dtype: DType, weighted: bool
) -> tuple[Layout, Plan]:
    """Return the layout of `out`, and a plan that adds the weights `x0`, or ones, at `places`.

    The sums of the first `bins` columns of `out` are the totals.
    """
    pitch = round_up(bins, _ROW_ALIGNMENT)
    params = {"count": count, "bins": bins, "row_pitch": pitch, "weighted": weighted}
    if traits.is_cpu:
        parts = min(cpu_shares(traits, count)[0], traits.compute_units, ceil_div(count, pitch))
        kernel, share = "tally_parts", ceil_div(count, parts)
    else:
        even = ceil_div(count, traits.compute_units * _GPU_GROUPS_PER_UNIT)
        kernel = "tally_groups" if weighted else "count_groups"
        share = round_up(min(max(even, bins), 2**31), _GPU_TILE)
        params["tables"] = min(_local_entries(traits, dtype) // (bins + 1), _ROW_ALIGNMENT)
    table = dense((ceil_div(count, share), pitch), dtype)
    arrays, params["share"] = ("places", "x0", "out"), share
    return table, _launch(
        traits, kernel, _wrapping(dtype), arrays, table.shape[0], params, table.size
    )


@cached
def plan_count(traits: Traits, count: int, bins: int) -> tuple[Layout, Plan]:
    """Do as `plan_tally` with no weights, for more bins on a GPU. `out` starts as zeros."""
    pitch = round_up(bins, _ROW_ALIGNMENT)
    parts = min(ceil_div(count, _LEAST_GPU_SHARE), ceil_div(_GPU_TABLE_SIZE, pitch))
    parts = max(ceil_div(parts, traits.group_size), ceil_div(count, 2**31))
    table, arrays = dense((parts, pitch), dtypes.UINT32), ("places", "out")
    rows = {"parts": parts, "row_pitch": pitch}
    return table, _plan_each(
        traits, "count_at_once", dtypes.UINT64, arrays, count, rows, table.size
    )


def _local_entries(traits: Traits, dtype: DType) -> int:
    return min(_LOCAL_TABLE_BYTES, traits.local_memory - 16 * _GPU_TILE) // dtype.itemsize


def _wrapping(dtype: DType) -> DType:
    return dtypes.UINT64 if dtype == dtypes.INT64 else dtype


@fitted
def _plan_each(
    traits: Traits,
    kernel: str,
    dtype: DType,
    arrays: Sequence[str],
    count: int,
    params: Params,
    reach: int = 0,
) -> Plan:
    if count == 0:
        return Plan()
    if traits.is_cpu:
        groups, share = cpu_shares(traits, count, 4)
    else:
        groups, share = ceil_div(count, traits.group_size), 1
    params = {"count": count, "share": share, **params}
    return _launch(traits, kernel, dtype, arrays, groups, params, reach)


def _launch(
    traits: Traits,
    kernel: str,
    dtype: DType,
    arrays: Sequence[str],
    groups: int,
    params: Params,
    reach: int,
) -> Plan:
    return launch(
        traits,
        _source(kernel, dtype, traits),
        kernel,
        groups=groups,
        group_size=1 if traits.is_cpu else traits.group_size,
        arrays=arrays,
        params=params,
        reach=reach,
    )


@cached
def _source(kernel: str, dtype: DType, traits: Traits) -> str:
    source = Source()
    source.define(CPU=traits.is_cpu, REAL=record_of(dtype).is_float, **{kernel.upper(): 1})
    if kernel in ("tally_groups", "count_groups"):
        source.define(
            GROUP=traits.group_size, TILE=_GPU_TILE, ENTRIES=_local_entries(traits, dtype)
        )
    source.add(f"typedef {c_types.value_type(dtype)} Value;")
    source.include("histograms.cl")
    return source.text()
