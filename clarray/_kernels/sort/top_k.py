"""The planner for the best few elements of dense rows.

A pass keeps the best of each part of a row, in order. Passes are repeated on what they keep until a
row is one part.
"""

from clarray._kernels.codegen import c_types
from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import cached, cpu_shares, launch, vector_lanes
from clarray._kernels.codegen.source import Source
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import ceil_div, ceil_power_of_two
from clarray._types.records import record_of

_KEY_BYTES_PER_ITEM = 64
# Half of the largest team. A pass of the smallest groups keeps a quarter of a row at most.
_MOST_GPU_KEPT = 128
_MOST_FEW = 16
_LEAST_CPU_LENGTH_OVER_KEPT = 16
_LEAST_CPU_PART = 1 << 18
_ENTRY_BYTES = 16


def beats_sorting(traits: Traits, length: int, k: int) -> bool:
    """Tell whether `plan_top_k` is the quicker way to the best `k` of `length` elements."""
    if traits.is_cpu:
        return k <= max(_MOST_FEW, length // _LEAST_CPU_LENGTH_OVER_KEPT)
    return k <= _MOST_GPU_KEPT


@cached
@fitted
def plan_top_k(traits: Traits, dtype: DType, rows: int, length: int, k: int, largest: bool) -> Plan:
    """Plan `values` and the int64 `indices` of the best `k` elements in each row of `x`."""
    plan, sources = Plan(), {"origins": "x"}
    held = _keys_per_item(dtype)
    while rows * k:
        number = len(plan.launches)
        team = min(traits.group_size, ceil_power_of_two(max(ceil_div(length, held), 2 * k)))
        part_length = team * held
        if traits.is_cpu:
            most = max(1, length // max(_LEAST_CPU_PART, k * _LEAST_CPU_LENGTH_OVER_KEPT**2))
            wanted = 1 if number else ceil_div(traits.compute_units, rows)
            part_length = ceil_div(length, min(wanted, most))
        parts = ceil_div(length, part_length)
        kept = (parts - 1) * k + min(k, length - (parts - 1) * part_length)
        targets, scratch = {}, {}
        if parts > 1:
            targets = {"values": f"values{number}", "indices": f"indices{number}"}
            sizes = (rows * kept * each.itemsize for each in (dtype, dtypes.INT64))
            scratch = dict(zip(targets.values(), sizes, strict=True))
        arrays: tuple[str, ...] = ("x", "origins", "values", "indices")
        groups, share = ceil_div(rows * parts * team, traits.group_size), 1
        if traits.is_cpu:
            groups, share = cpu_shares(traits, rows * parts, part_length // 2 + 64 * k)
            arrays = ("heaps", *arrays)
            scratch[f"heaps{number}"] = groups * k * _ENTRY_BYTES
        plan += Plan(scratch=scratch) + launch(
            traits,
            _source(traits, dtype),
            "top_k",
            groups=groups,
            group_size=1 if traits.is_cpu else traits.group_size,
            arrays=arrays,
            params={
                "length": length,
                "k": k,
                "kept": kept,
                "largest": largest,
                "has_origins": number > 0,
                "parts": parts,
                "part_length": part_length,
                "count": rows * parts,
                "share": share,
                "team": team,
            },
            reach=rows * length,
            bind={"heaps": f"heaps{number}", **sources, **targets},
        )
        if parts == 1:
            break
        length, sources = kept, {"x": targets["values"], "origins": targets["indices"]}
    return plan


def _key_dtype(dtype: DType) -> DType:
    return dtypes.UINT64 if dtype.itemsize > 4 else dtypes.UINT32


def _keys_per_item(dtype: DType) -> int:
    return _KEY_BYTES_PER_ITEM // _key_dtype(dtype).itemsize


@cached
def _source(traits: Traits, dtype: DType) -> str:
    record, key = record_of(dtype), _key_dtype(dtype)
    source = Source()
    source.define(IS_FLOAT=record.is_float, IS_SIGNED=record.is_signed_integer)
    source.define(AS_KEY=f"as_{c_types.value_type(key)}")
    source.define(POSITION="index_t" if traits.is_cpu else "int")
    source.typedef("key", key)
    lanes = vector_lanes(traits, [dtype, dtypes.UINT32]) if traits.is_cpu else 1
    source.array("x", dtype, lanes)
    source.include("top_k.h")
    if traits.is_cpu:
        source.typedef("test", dtypes.UINT32, lanes)
        source.define(LANES=lanes, LANE_NUMBERS=c_types.lane_numbers(dtypes.INT32, lanes))
        source.define(AS_TEST=f"convert_{c_types.value_type(dtypes.UINT32, lanes)}")
    else:
        # Where a team can always have twice `k` members, half of them list nothing.
        held = _keys_per_item(dtype)
        room = held // 2 if traits.group_size >= 2 * _MOST_GPU_KEPT else held
        source.define(GROUP=traits.group_size, HELD=held, ROOM=room)
    source.include("top_k_cpu.cl" if traits.is_cpu else "top_k_gpu.cl")
    return source.text()
