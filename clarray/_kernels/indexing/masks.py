"""The planners for work on the true elements of a dense mask (see masks.cl).

A plan serves any mask of up to `room` elements. The scalar `elements`, an int64, has their number.
"""

import dataclasses
from typing import Literal

from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import cached, cpu_shares, launch
from clarray._kernels.codegen.source import Source
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types.layout import ceil_div

Action = Literal["list", "compress", "spread"]

_ELEMENTS = {1: "uchar", 2: "ushort", 4: "uint", 8: "ulong", 16: "ulong2"}
# Rooms keep this many leading bits.
_ROOM_BITS = 4
_CPU_RUN = 64
# A run takes a CPU about as long as this many elements of a copy.
_CPU_RUN_COST = 16
_GPU_RUN = 16
_GPU_PARTS_PER_UNIT = 8


def room_for(elements: int) -> int:
    """Return the room of the plans for a mask. Masks of about one size share theirs."""
    step = max(_CPU_RUN, 1 << max(elements.bit_length() - _ROOM_BITS, 0))
    return ceil_div(elements, step) * step


@cached
def plan_count(traits: Traits, room: int) -> tuple[int, Plan]:
    """Return the number of parts, and plan `counts`: the true elements of each part of `mask`."""
    parts, share = _parts(traits, room)
    return parts, _launch(traits, parts, share, "count", 1, ("mask", "counts"), {})


@cached
def plan_masked(traits: Traits, room: int, action: Action, itemsize: int) -> Plan:
    """Plan `out = flatnonzero(mask)`, `out = x0[mask]` or `out[mask] = x0`, given `counts`."""
    arrays, bind = ("x0", "mask", "counts", "out"), {"x0": "mask"} if action == "list" else {}
    label = "nonzero" if action == "list" else action
    return _launch(traits, *_parts(traits, room), action, itemsize, arrays, bind, label)


def _parts(traits: Traits, room: int) -> tuple[int, int]:
    """Return the number of parts, and the elements of each."""
    if traits.is_cpu:
        parts, runs = cpu_shares(traits, ceil_div(room, _CPU_RUN), _CPU_RUN_COST)
        return parts, runs * _CPU_RUN
    tile = traits.group_size * _GPU_RUN
    share = tile * ceil_div(room, tile * traits.compute_units * _GPU_PARTS_PER_UNIT)
    return ceil_div(room, share), share


@fitted
def _launch(
    traits: Traits,
    parts: int,
    share: int,
    action: str,
    itemsize: int,
    arrays: tuple[str, ...],
    bind: dict[str, str],
    label: str = "",
) -> Plan:
    plan = launch(
        traits,
        _source(traits, action, itemsize),
        "count_true" if action == "count" else "move_true",
        groups=parts,
        group_size=1 if traits.is_cpu else traits.group_size,
        arrays=arrays,
        params={"share": share},
        reach=parts * share,
        scalars=("elements",),
        bind=bind,
        label=label,
    )
    return dataclasses.replace(plan, only_read=frozenset(arrays[:-1]))


@cached
def _source(traits: Traits, action: str, itemsize: int) -> str:
    source = Source()
    source.define(CPU=traits.is_cpu, GROUP=traits.group_size, **{action.upper(): 1})
    source.add(f"typedef {_ELEMENTS[itemsize]} Element;")
    if not traits.is_cpu:
        source.add("typedef index_t acc_value;\n#define combine(a, b) ((a) + (b))")
        source.define(NEUTRAL=0)
        source.include("team_scan.h")
    source.include("masks.cl")
    return source.text()
