"""The planners for work whose addresses depend on data: gathers, scatters, searches.

Each has a header that says what happens at one position of a nest; visit.cl supplies the loops.
An array that the header indexes by itself has stride 0 in the nest.
"""

import dataclasses
import itertools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from clarray._kernels.codegen import c_types
from clarray._kernels.codegen.cursor import Nest, Operands
from clarray._kernels.codegen.expression import Expression, apply, variable
from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import Params, cached, cpu_shares, vector_lanes
from clarray._kernels.codegen.scalar_ops import EQUAL, MULTIPLY, XY, ScalarOp
from clarray._kernels.codegen.source import Source
from clarray._kernels.elementwise.elementwise import plan_elementwise
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import Layout, Shape, ceil_div, dense, dense_like, memory_order
from clarray._types.records import record_of

# The index that picks nothing.
NOWHERE = -(2**63)
# A block of segments.h has 2 to this power of elements.
BLOCK_BITS = 6
MOST_MEMBERS = 1 << 28

_MOST_SLOTS_PER_MEMBER = 32
_CACHED_SLOTS = 1 << 18
_SAMPLED = 1 << 10
_SAMPLE_BITS = 14
_HASH_COST = 8
# From here on, moving a GPU's slices by vectors is worth another program.
_LEAST_VECTORED_SIZE = 1 << 16
_LEAST_TURNED_SIDE = 16
# What a hash is made from, for each kind of value that is no integer.
_HASHED_BITS = {
    "float": "(ulong)as_uint(value)",
    "double": "as_ulong(value)",
    "float2": "as_ulong(value)",
    "double2": "(as_ulong((value).x) + 3 * (as_ulong((value).y) << 7 | as_ulong((value).y) >> 57))",
}

# The order of a sorted array, in which NaN comes last.
_SORTS_BEFORE = ScalarOp(
    "sorts_before",
    XY,
    generic="x < y",
    real="(x < y) | ((y != y) & (x == x))",
    complex="complex_sorts_before(x, y)",
    result="bool",
)


class Pair(NamedTuple):
    """A second array of picks, `others`. Together the two pick an offset, and neither NOWHERE."""

    others: Layout
    # The size and the stride of the first's axis, and then of the second's.
    axes: tuple[int, int, int, int]


@cached
def plan_move(
    traits: Traits,
    scatters: bool,
    x: Layout,
    picks: Layout,
    out: Layout,
    wrap: int,
    pitch: int,
    reach: int,
    in_order: bool = False,
    lowest: int | None = None,
    pair: Pair | None = None,
) -> Plan:
    """Plan `out = x`, with `out` (if `scatters`) or else `x` displaced by `picks * pitch`.

    `picks` are integers, and `wrap` is added to negative ones. `reach` bounds the displacement.
    With `in_order`, which is for a CPU, one work-item goes through all the picks in C order.
    Given `lowest`, it checks the picks as `plan_check` does, with `wrap` for their bound.
    """
    bits = dtypes.bits_dtype(out.dtype)
    layouts = {
        "x0": x.broadcast(out.shape)._replace(dtype=bits),
        "picks": picks.broadcast(out.shape),
        "out": out._replace(dtype=bits),
    }
    params: dict[str, Any] = {"wrap": wrap, "pitch": pitch, "reach": reach}
    if pair is not None:
        layouts["others"], params["axes"] = pair.others.broadcast(out.shape), pair.axes
    if lowest is not None:
        layouts["faults"], params["lowest"] = _stationary(out.shape, dtypes.UINT32), lowest
    if not scatters and (turned := _along_slices(layouts)):
        # Whole slices are moved as they lie, and then turned in tiles.
        gathering = plan_move(
            traits, False, x, picks, turned, wrap, pitch, reach, False, lowest, pair
        )
        launches = [
            dataclasses.replace(
                each, arrays=tuple("slices" if name == "out" else name for name in each.arrays)
            )
            for each in gathering.launches
        ]
        given = {"x0": turned}
        turning = plan_elementwise(
            traits, variable("x0", bits), given, layouts["out"], "gather", {"x0": "slices"}
        )
        scratch = {"slices": out.size * bits.itemsize}
        return Plan((*launches, *turning.launches), scratch, only_read=gathering.only_read)
    lanes = 1
    if not traits.is_cpu and pair is None and out.size >= _LEAST_VECTORED_SIZE:
        lanes = math.gcd(vector_lanes(traits, [bits]), pitch)
    name = "scatter" if scatters else "gather"
    return plan_visit(traits, name, layouts, params, in_order=in_order, lanes=lanes)


def _along_slices(layouts: Mapping[str, Layout]) -> Layout | None:
    """Return another dense layout for a large gather, if its result lies across its slices."""
    x, picks, out = layouts["x0"], layouts["picks"], layouts["out"]
    order = memory_order(out)
    long = [axis for axis in order if out.shape[axis] > 1]
    for axis, inner in itertools.product(long[:-1], long[-1:]):
        is_slice = x.strides[axis] == 1 != abs(x.strides[inner]) and not picks.strides[axis]
        is_large = is_slice and out.size >= _LEAST_VECTORED_SIZE
        if is_large and min(out.shape[axis], out.shape[inner]) >= _LEAST_TURNED_SIDE:
            return dense(out.shape, out.dtype, [*(each for each in order if each != axis), axis])
    return None


@cached
def plan_few(
    traits: Traits,
    x: Layout,
    picks: Layout,
    out: Layout,
    steps: tuple[int, int, int],
    pair: Pair | None,
) -> Plan:
    """Plan a scatter in which the last pick of an element wins. The picks are dense and valid.

    `steps` are the `wrap`, `pitch` and `reach` of `plan_move`. Each element reads all the picks.
    """
    bits = dtypes.bits_dtype(out.dtype)
    layouts = {
        "x0": x.broadcast(out.shape)._replace(dtype=bits),
        "picks": picks.broadcast(out.shape),
        "first": _stationary(out.shape, picks.dtype),
        "out": out._replace(dtype=bits),
    }
    params: dict[str, Any] = dict(zip(("wrap", "pitch", "reach"), steps, strict=True))
    params["rivals"] = picks.size - 1
    if pair is not None:
        layouts["others"], params["axes"] = pair.others.broadcast(out.shape), pair.axes
    plan = plan_visit(traits, "few", layouts, params, picks.size, {"first": "picks"})
    return dataclasses.replace(plan, only_read=frozenset({"x0", "picks", "others"}))


@cached
def plan_check(traits: Traits, picks: Layout, lowest: int, size: int) -> Plan:
    """Plan `out`, a dense copy of `picks` with NOWHERE for those not from `lowest` to `size - 1`.

    The first such is noted in `faults`, with the scalar `site`; see faults.h.
    """
    layouts = {
        "picks": picks,
        "faults": _stationary(picks.shape, dtypes.UINT32),
        "out": dense(picks.shape, dtypes.INT64),
    }
    return plan_visit(traits, "check", layouts, {"lowest": lowest, "wrap": size})


@cached
def plan_claim(traits: Traits, picks: Layout, span: int, pair: Pair | None = None) -> Plan:
    """Plan `out`, dense int64: `picks`, with NOWHERE for all but the last pick of an element.

    `claims` holds `span` uint32 zeros, one for each element. There are fewer than 2**32 picks.
    """
    layouts = {
        "picks": picks,
        "claims": _stationary(picks.shape, dtypes.UINT32),
        "out": dense(picks.shape, dtypes.INT64),
    }
    params: dict[str, Any] = {"span": span}
    if pair is not None:
        layouts["others"], params["axes"] = pair
    claiming, judging = (
        plan_visit(traits, "claim", layouts, {**params, "judging": judges})
        for judges in (False, True)
    )
    return dataclasses.replace(claiming + judging, only_read=judging.only_read)


@cached
def plan_award(traits: Traits, picks: Layout, out: Layout, pair: Pair | None) -> Plan:
    """Plan `out[picks] = x0` for a vector `out`, whose elements each fetch their last pick's value.

    `x0` is dense, with the shape of `picks`. `claims` is as for `plan_claim`.
    """
    bits = dtypes.bits_dtype(out.dtype)
    layouts = {
        "x0": _stationary(out.shape, bits),
        "claims": dense(out.shape, dtypes.UINT32),
        "out": out._replace(dtype=bits),
    }
    claiming = plan_claim(traits, picks, out.size, pair)
    awarding = plan_visit(traits, "award", layouts, {"reach": picks.size})
    launches = claiming.launches[0], *awarding.launches
    return Plan(launches, only_read=claiming.only_read | awarding.only_read)


@cached
def plan_search(traits: Traits, table: Layout, x: Layout, right: bool) -> Plan:
    """Plan `out`, dense int64: where `x0` belongs in the sorted `table`, which is not empty."""
    layouts = {
        "table": _stationary(x.shape, table.dtype),
        "x0": x,
        "out": dense(x.shape, dtypes.INT64),
    }
    (entries,), (pitch,) = table[:2]
    params = {"entries": entries, "pitch": pitch, "right": right, "reach": table.reach}
    return plan_visit(traits, "search", layouts, params, cost=entries.bit_length())


@cached
def plan_members(
    traits: Traits, x: Layout, count: int, inverts: bool, mixes_signs: bool
) -> tuple[int, Plan]:
    """Return the size of `slots`, and plan `out`: whether each of `x0` is among `count` `members`.

    `slots` starts as uint32 zeros. There are at most MOST_MEMBERS, and they have the dtype of `x0`.
    If that `mixes_signs`, it stands for both int64 and uint64.
    """
    # A small table is sparser, since it stays in the cache and a search then ends sooner.
    least = max(4 * count, min(_MOST_SLOTS_PER_MEMBER * count, _CACHED_SLOTS))
    bits = (least - 1).bit_length()
    slots = (1 << bits) + (1 << _SAMPLE_BITS) * (count > _SAMPLED)

    def entering(count: int, start: int, bits: int, sample_bits: int) -> Plan:
        table = {
            "members": _stationary((count,), x.dtype),
            "out": _stationary((count,), dtypes.UINT32),
        }
        sizes = {"start": start, "slot_bits": bits, "sample_bits": sample_bits, "reach": slots}
        params = {**sizes, "mixes_signs": mixes_signs}
        return plan_visit(traits, "enter", table, params, _HASH_COST, {"out": "slots"})

    plan = entering(count, 0, bits, _SAMPLE_BITS * (count > _SAMPLED))
    if count > _SAMPLED:
        plan = entering(_SAMPLED, 1 << bits, _SAMPLE_BITS, 0) + plan
    layouts = {
        "members": _stationary(x.shape, x.dtype),
        "slots": _stationary(x.shape, dtypes.UINT32),
        "x0": x,
        "out": dense_like([x], x.shape, dtypes.BOOL),
    }
    params = {"slot_bits": bits, "inverts": inverts, "reach": slots}
    plan += plan_visit(traits, "isin", layouts, params, _HASH_COST)
    return slots, dataclasses.replace(plan, only_read=frozenset({"x0", "members"}))


@cached
def plan_repeat(traits: Traits, x: Layout) -> Plan:
    """Plan a CPU's `out`, which has each of the vector `x0` up to its entry of the dense `ends`."""
    bits = dtypes.bits_dtype(x.dtype)
    layouts = {
        "x0": x._replace(dtype=bits),
        "ends": dense(x.shape, dtypes.UINT64),
        "first": _stationary(x.shape, dtypes.UINT64),
        "out": _stationary(x.shape, bits),
    }
    return plan_visit(traits, "repeat", layouts, {}, 4, {"first": "ends"})


@cached
def plan_cross(traits: Traits, x: Layout, y: Layout, out: Layout) -> Plan:
    """Plan `out`, the cross products of `x0` and `x1` along their last axes."""
    # Unsigned integers wrap around.
    dtype = dtypes.bits_dtype(x.dtype) if record_of(x.dtype).is_integer else x.dtype
    named, others = {"x0": x, "x1": y, "out": out}, range(len(out.shape) - 1)
    layouts = {name: each.select(others)._replace(dtype=dtype) for name, each in named.items()}
    params = {f"{name}_pitch": each.strides[-1] for name, each in named.items()}
    params["reach"] = max(each.reach for each in named.values())
    step = apply(MULTIPLY, variable("a", dtype), variable("b", dtype))
    return plan_visit(traits, "cross", layouts, params, 8, step=step)


def _stationary(shape: Shape, dtype: DType) -> Layout:
    return Layout(shape, (0,) * len(shape), dtype)


@fitted
def plan_visit(
    traits: Traits,
    name: str,
    layouts: Mapping[str, Layout],
    params: Params,
    cost: int = 1,
    bind: Mapping[str, str] | None = None,
    step: Expression | None = None,
    in_order: bool = False,
    lanes: int = 1,
) -> Plan:
    """Plan the header `name`, one call of which takes as long as `cost` elements of a copy.

    It may call `step` as `combine(a, b)`, of values of `out` and `x0`. With `in_order`, one
    work-item of a CPU visits all the positions, in C order. A GPU visits `lanes` at once, if
    they share their pick and are whole, aligned vectors.
    """
    out = layouts["out"]
    if out.size == 0:
        return Plan()
    nest = Nest.merged(layouts, range(len(out.shape)) if in_order else memory_order(out))
    scalars = {"site": dtypes.UINT32} if "faults" in layouts else None
    outputs = "out", "claims", "faults"
    if lanes > 1 and (nest.stride("picks", 0) or not nest.stride("out", 0)):
        lanes = 1
    apart = "picks", "faults"
    operands = nest.operands(traits, lanes, outputs=outputs, scalars=scalars, one_at_a_time=apart)
    if traits.is_cpu:
        group_size, (groups, share) = 1, cpu_shares(traits, nest.size, 0 if in_order else cost)
    else:
        group_size, share = traits.group_size, 1
        groups = ceil_div(nest.size, group_size * operands.lanes)
    plan = nest.launch(
        traits,
        operands,
        _source(name, operands, traits.is_cpu, step),
        "visit_each",
        groups=groups,
        group_size=group_size,
        params={"count": nest.size, "share": share, **params},
        bind=bind,
        label="scatter" if name == "few" else name,
    )
    read = frozenset() if bind else frozenset(array[0] for array in operands.inputs)
    return dataclasses.replace(plan, only_read=read)


@cached
def _source(name: str, operands: Operands, is_cpu: bool, step: Expression | None) -> str:
    source = Source()
    source.define(CPU=is_cpu)
    operands.declare(source)
    if name == "search":
        dtype = operands.inputs[0][1]
        a, b = variable("a", dtype), variable("b", dtype)
        source.function("sorts_before", apply(_SORTS_BEFORE, a, b), 1, a, b)
    if name in ("enter", "isin"):
        dtype = operands.inputs[0][1]
        a, b = variable("a", dtype), variable("b", dtype)
        source.function("is_same", apply(EQUAL, a, b), 1, a, b)
        bits = _HASHED_BITS.get(c_types.value_type(dtype), "(ulong)(value)")
        source.define(ENTERS=name == "enter", **{"BITS_OF(value)": bits})
        name = "members"
    if step is not None:
        a, b = variable("a", step.dtype), variable("b", operands.inputs[0][1])
        source.function("combine", step, 1, a, b)
    if name in ("gather", "scatter"):
        source.define(SCATTERS=name == "scatter", CHECKS=bool(operands.scalars))
        name = "move"
    if name in ("move", "claim", "few"):
        source.define(PAIRED=any(array[0] == "others" for array in operands.inputs))
        source.include("picks.h")
    if name in ("segment", "update_runs"):
        is_blocked = any(array[0] == "blocks" for array in operands.inputs)
        source.define(BLOCKED=is_blocked, BLOCK_BITS=BLOCK_BITS, ROUNDS=name == "update_runs")
        source.include("segments.h")
    if operands.scalars:
        source.include("faults.h")
    source.include(f"visit_{name}.h")
    source.include("visit.cl")
    return source.text()
