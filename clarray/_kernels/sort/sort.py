"""The planner for stable sorts of dense rows.

A CPU sorts wide keys from their top bits down. Otherwise short rows are sorted whole, in one
launch, and longer ones get a radix sort, a byte at a time.
"""

import numpy as np

from clarray._kernels.codegen import c_types
from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import Params, cached, cpu_shares, launch
from clarray._kernels.codegen.scalar_ops import ADD
from clarray._kernels.codegen.source import Source
from clarray._kernels.scan.scan import declare_combine, plan_scan
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import Shape, ceil_div, dense
from clarray._types.records import record_of

_DIGITS = 256
_LONGEST_SHORT_CPU_ROW = 256
_LONGEST_SHORT_GPU_ROW = 2048
_MOST_ITEMS = 15
_RADIX_KERNELS = {"count_digits": "sort (counts)", "sum_tiles": "sort (sums)", "distribute": "sort"}
# From so many tiles, up to so many for each work-item, a work-group for each digit sums a row's
# counts sooner than a scan's launches do.
_LEAST_TILES_BY_DIGIT, _MOST_SUMMED = 17, 20
_LEAST_VOTING_CAPABILITY = 70
_BUCKETS = 512
_BUCKETS_PER_SHARE = 16
_CELL_BITS = 16
_SHORTEST_SPLIT_ROW = 1 << 16
_MOST_WANTED = 16
# The local memory of `distribute`: the bytes for each work-item that do not depend on ITEMS, and
# those for the whole group.
_COUNTER_BYTES = 40
_DIGIT_TABLE_BYTES = 8 * _DIGITS


@cached
@fitted
def plan_sort(
    traits: Traits,
    dtype: DType,
    rows: int,
    length: int,
    descending: bool,
    ranks: bool,
    key_bytes: int,
    wanted: Shape = (),
) -> Plan:
    """Plan the sort of each row of `x0`, of a real dtype, into `out`.

    With `ranks`, the int64 array `order` gets the position that each element came from. Bytes
    above the lowest `key_bytes` may be ignored. Given the places that are `wanted`, the stretches
    between them may be left out of order.
    """
    if rows * length == 0:
        return Plan()
    params = {**key_params(dtype, descending), "length": length, "ranks": ranks}
    if traits.is_cpu and dtype.itemsize >= 4 and length < 2**31:
        return _plan_buckets(traits, dtype, rows, length, ranks, wanted, params)
    if length <= _short_tile(traits, dtype):
        return _plan_short(traits, dtype, rows, length, ranks, params)
    # Positions travel as narrow as they can, until the last pass.
    between = 4 if length <= 2**32 else 8
    loads = (0, *[between] * (key_bytes - 1), 8) if ranks else (0,) * (key_bytes + 1)
    return _plan_radix(traits, dtype, rows, length, loads, params)


@cached
@fitted
def plan_sort_loaded(
    traits: Traits, dtype: DType, length: int, key_bytes: int, load_bytes: int
) -> Plan:
    """Plan the sort of the vector `x0` into `out`, which takes `loads` along into `order`.

    Those have 4 or 8 bytes each.
    """
    params = {**key_params(dtype), "length": length, "ranks": True}
    return _plan_radix(traits, dtype, 1, length, (load_bytes,) * (key_bytes + 1), params)


@cached
@fitted
def plan_uniform_order(traits: Traits, rows: int, length: int, passes: int) -> Plan:
    """Plan on a GPU `finished`, the order that sorts each row of `keys`, which are uniform uint64.

    `x0` has their first 32 bits, rotated so that the first `passes` bytes are its lowest. Only
    those bytes get a pass, into `out` and `order`.
    """
    params = {**key_params(dtypes.UINT32), "length": length, "ranks": True}
    loads = (0, *[4 if length <= 2**32 else 8] * (passes - 1), 8)
    plan, count = _plan_radix(traits, dtypes.UINT32, rows, length, loads, params), rows * length
    source = Source()
    source.include("sort_ties.cl")
    return plan + launch(
        traits,
        source.text(),
        "sort_ties",
        groups=ceil_div(count, traits.group_size),
        group_size=traits.group_size,
        arrays=("keys", "heads", "earlier", "order"),
        params={"length": length, "count": count, "sorted_bits": 8 * passes},
        reach=count + traits.group_size,
        bind={"heads": "out", "earlier": "order", "order": "finished"},
        label="sort (ties)",
    )


def key_params(dtype: DType, descending: bool = False) -> Params:
    """Return what sort_key.h needs to know."""
    record = record_of(dtype)
    is_signed = record.is_signed_integer or record.is_float
    return {"is_real": record.is_float, "is_signed": is_signed, "descending": descending}


def _plan_buckets(
    traits: Traits, dtype: DType, rows: int, length: int, ranks: bool, wanted: Shape, params: Params
) -> Plan:
    places = sorted(set(wanted)) if len(set(wanted)) <= _MOST_WANTED else []
    if length >= _SHORTEST_SPLIT_ROW and rows < 4 * traits.compute_units:
        tiles, tile_length = cpu_shares(traits, length)
        spans, share, spare_rows = rows * _BUCKETS, _BUCKETS_PER_SHARE, rows
        groups = {"survey": rows, "count_buckets": rows * tiles, "split": rows * tiles}
        scratch = {
            "grids": rows * 2 * dtype.itemsize,
            "tables": rows * 2 << _CELL_BITS,
            "counts": rows * tiles * _BUCKETS * 4,
        }
    else:
        tiles, tile_length, spans, groups, scratch = 0, 0, rows, {}, {}
        spare_rows, share = cpu_shares(traits, rows, 8 * length)
    groups["sort_spans"] = ceil_div(spans, share)
    scratch["spare"] = spare_rows * length * dtype.itemsize
    if ranks:
        scratch["spare_order"] = spare_rows * length * dtypes.INT64.itemsize
    arrays = ("x0", "out", "order", "spare", "spare_order", "grids", "tables", "counts")
    bound = {"x0", "out", *scratch, *(["order"] if ranks else [])}
    plan = Plan(scratch=scratch)
    for kernel, count in groups.items():
        plan += launch(
            traits,
            sort_source("sort_buckets.cl", dtype, BUCKETS=_BUCKETS, CELL_BITS=_CELL_BITS),
            kernel,
            groups=count,
            arrays=arrays,
            params={
                **params,
                "tiles": tiles,
                "tile_length": tile_length,
                "spans": spans,
                "share": share,
                "wanted_count": len(places),
                "wanted": places + [0] * (_MOST_WANTED - len(places)),
            },
            reach=rows * length,
            # Arrays that the launches will not touch get a stand-in.
            bind={name: "spare" for name in arrays if name not in bound},
            label="sort" if kernel == "sort_spans" else f"sort ({kernel})",
        )
    return plan


def _short_tile(traits: Traits, dtype: DType) -> int:
    if traits.is_cpu:
        return _LONGEST_SHORT_CPU_ROW
    tile = _LONGEST_SHORT_GPU_ROW
    while tile * (dtype.itemsize + 2) >= traits.local_memory:
        tile //= 2
    return tile


def _plan_short(
    traits: Traits, dtype: DType, rows: int, length: int, ranks: bool, params: Params
) -> Plan:
    tile = _short_tile(traits, dtype)
    levels = (length - 1).bit_length()
    if traits.is_cpu:
        group_size, share = 1, cpu_shares(traits, rows, length * (levels + 1))[1]
    else:
        group_size, share = traits.group_size, tile >> levels
    return launch(
        traits,
        sort_source("sort_short.cl", dtype, CPU=traits.is_cpu, GROUP=group_size, TILE=tile),
        "sort_short",
        groups=ceil_div(rows, share),
        group_size=group_size,
        arrays=("x0", "out", "order"),
        params={**params, "rows": rows, "share": share, "levels": levels},
        reach=rows * length,
        bind=None if ranks else {"order": "out"},
        label="sort",
    )


def _radix_group(traits: Traits, dtype: DType) -> tuple[int, int]:
    """Return the group size, and the odd number of elements for each work-item, that fit."""
    group_size = traits.group_size
    while True:
        room = (traits.local_memory - _DIGIT_TABLE_BYTES - 1) // group_size - _COUNTER_BYTES
        items = min(_MOST_ITEMS, room // (dtype.itemsize + 4))
        if items > _MOST_ITEMS // 3 or group_size == 1:
            return group_size, (items - 1) | 1
        group_size //= 2


def _plan_radix(
    traits: Traits, dtype: DType, rows: int, length: int, loads: Shape, params: Params
) -> Plan:
    """`loads` has the bytes of an element's load before each pass, and after the last."""
    size, passes = rows * length, len(loads) - 1
    if traits.is_cpu:
        group_size, items = 1, 0
        tile_length = ceil_div(length, ceil_div(length, cpu_shares(traits, size)[1]))
    else:
        group_size, items = _radix_group(traits, dtype)
        tile_length = group_size * items
    tiles = ceil_div(length, tile_length)
    count = rows * tiles
    groups, share = cpu_shares(traits, count, tile_length) if traits.is_cpu else (count, 1)
    tiling = {"tiles": tiles, "tile_length": tile_length, "count": count, "share": share}
    ends = dense((rows, _DIGITS * tiles), dtypes.UINT32 if length < 2**32 else dtypes.UINT64)
    votes = traits.ptx_capability >= _LEAST_VOTING_CAPABILITY and group_size == _DIGITS
    macros = {"CPU": traits.is_cpu, "GROUP": group_size, "ITEMS": items, "VOTES": votes}
    source = sort_source("sort_radix.cl", dtype, ends.dtype, MOST_SUMMED=_MOST_SUMMED, **macros)
    by_digit = not traits.is_cpu and _LEAST_TILES_BY_DIGIT <= tiles <= _MOST_SUMMED * group_size
    entries = ends.size + by_digit * rows * _DIGITS
    scratch = {"ends": entries * ends.dtype.itemsize}
    if passes > 1:
        scratch["spare out"] = size * dtype.itemsize
        if loads[1]:
            scratch["spare order"] = size * loads[1]
    summing = plan_scan(traits, ADD, 0, ends, ends, 1, "sort (sums)", "ends", "ends")

    plan = Plan(scratch=scratch)
    # Arrays that a pass will not touch get stand-ins.
    bind = {"out": "x0", "order": "loads" if loads[0] else "x0"}
    for done in range(passes):
        # The passes go back and forth, and the last one must land in the results.
        side = "" if (passes - done) % 2 else "spare "
        bind = {
            "x0": bind["out"],
            "earlier": bind["order"],
            "out": f"{side}out",
            "order": f"{side}order" if loads[1] else f"{side}out",
        }
        step = {"shift": 8 * done, "earlier_bytes": loads[done], "order_bytes": loads[done + 1]}
        counting, by_digits, distributing = (
            launch(
                traits,
                source,
                kernel,
                groups=rows * _DIGITS if kernel == "sum_tiles" else groups,
                group_size=group_size,
                arrays=("x0", "earlier", "ends", "out", "order"),
                params={**params, **tiling, **step, "by_digit": by_digit},
                reach=max(size, entries),
                bind=bind,
                label=label,
            )
            for kernel, label in _RADIX_KERNELS.items()
        )
        plan += counting + (by_digits if by_digit else summing) + distributing
    return plan


@cached
def sort_source(file: str, dtype: DType, tally: DType | None = None, **macros: int) -> str:
    """Return the program of a `file` that compares elements of `dtype` by their keys."""
    source = Source()
    bits = dtypes.bits_dtype(dtype)
    # Integers share the program of a float of their size.
    of_its_size = (x for x in (dtype, *dtypes.REAL) if x.itemsize == bits.itemsize)
    reals = [x for x in of_its_size if record_of(x).is_float]
    infinity = c_types.literal(int(np.array(np.inf, reals[0]).view(bits)) if reals else 0, bits)
    source.define(WIDTH=8 * bits.itemsize, INFINITY_BITS=infinity, **macros)
    source.add(f"typedef {c_types.value_type(bits)} Bits;")
    source.include("sort_key.h")
    if tally is not None:
        source.add(f"typedef {c_types.value_type(tally)} Tally;")
        if not macros["CPU"]:
            declare_combine(source, ADD, dtypes.UINT32, 0)
            source.include("team_scan.h")
    if macros.get("VOTES"):
        source.include("ptx_votes.h")
    source.include(file)
    return source.text()
