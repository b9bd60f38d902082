"""The planners for work whose addresses depend on data: gathers, scatters, searches, compaction.

Each has a header that says what happens at one position of a nest; visit.cl supplies the loops.
An array that the header indexes by itself has stride 0 in the nest.
"""

from collections.abc import Mapping

from clarray._kernels.codegen.cursor import Nest, Operands
from clarray._kernels.codegen.expression import Expression, apply, variable
from clarray._kernels.codegen.planning import Params, cached, cpu_shares
from clarray._kernels.codegen.scalar_ops import ADD, XY, ScalarOp
from clarray._kernels.codegen.source import Source
from clarray._kernels.scan.scan import plan_scan
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import Layout, Shape, ceil_div, dense, memory_order

# The index that picks nothing.
NOWHERE = -(2**63)

# The order of a sorted array, in which NaN comes last.
_SORTS_BEFORE = ScalarOp(
    "sorts_before",
    XY,
    generic="x < y",
    real="(x < y) | ((y != y) & (x == x))",
    complex="complex_sorts_before(x, y)",
    result="bool",
)
_CPU_CHUNK = 1024
_GPU_CHUNK = 16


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
) -> Plan:
    """Plan `out = x`, with `out` (if `scatters`) or else `x` displaced by `picks * pitch`.

    `picks` are int64, and `wrap` is added to negative ones. `reach` bounds the displacement.
    With `in_order`, which is for a CPU, one work-item goes through all the picks in C order.
    Given `lowest`, it checks the picks as `plan_check` does, with `wrap` for their bound.
    """
    bits = dtypes.bits_dtype(out.dtype)
    layouts = {
        "x0": x.broadcast(out.shape)._replace(dtype=bits),
        "picks": picks.broadcast(out.shape),
        "out": out._replace(dtype=bits),
    }
    params = {"wrap": wrap, "pitch": pitch, "reach": reach}
    if lowest is not None:
        layouts["faults"], params["lowest"] = _stationary(out.shape, dtypes.UINT32), lowest
    return plan_visit(
        traits, "scatter" if scatters else "gather", layouts, params, in_order=in_order
    )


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
def plan_claim(traits: Traits, picks: Layout, span: int) -> Plan:
    """Plan `out`, a dense copy of `picks` in which all but the last pick of an element are NOWHERE.

    `claims` holds `span` uint32 zeros, one for each element. There are fewer than 2**32 picks.
    """
    layouts = {
        "picks": picks,
        "claims": _stationary(picks.shape, dtypes.UINT32),
        "out": dense(picks.shape, dtypes.INT64),
    }
    claiming, judging = (
        plan_visit(traits, "claim", layouts, {"span": span, "judging": judges})
        for judges in (False, True)
    )
    return claiming + judging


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
def plan_compact(traits: Traits, elements: int) -> tuple[Layout, Plan, Plan]:
    """Return the layout of `ends`, and two plans that list the true elements of a dense `mask`.

    After the first, the last of `ends` is their number. The second puts their positions in `out`.
    """
    chunk = _chunk(traits.is_cpu)
    ends = dense((ceil_div(elements, chunk),), dtypes.UINT64)
    layouts = {
        "mask": Layout(ends.shape, (chunk,), dtypes.BOOL),
        "ends": ends,
        "out": _stationary(ends.shape, dtypes.INT64),
    }
    counting, listing = (
        plan_visit(
            traits, "compact", layouts, {"elements": elements, "listing": lists}, chunk, bind
        )
        for lists, bind in ((False, {"out": "ends"}), (True, None))
    )
    summing = plan_scan(traits, ADD, 0, ends, ends, 0, "compact (sums)", "ends", "ends")
    return ends, counting + summing, listing


@cached
def plan_masked(traits: Traits, elements: int, dtype: DType, spreads: bool) -> Plan:
    """Plan a CPU's `out = x0[mask]`, or if it `spreads`, `out[mask] = x0`. All three are dense.

    `ends` is as the first plan of `plan_compact` leaves it.
    """
    ends, bits = plan_compact(traits, elements)[0], dtypes.bits_dtype(dtype)
    layouts = {
        "x0": _stationary(ends.shape, bits),
        "mask": Layout(ends.shape, (_CPU_CHUNK,), dtypes.BOOL),
        "ends": ends,
        "out": _stationary(ends.shape, bits),
    }
    name = "spread" if spreads else "compress"
    return plan_visit(traits, name, layouts, {"elements": elements}, _CPU_CHUNK)


def _chunk(is_cpu: bool) -> int:
    return _CPU_CHUNK if is_cpu else _GPU_CHUNK


def _stationary(shape: Shape, dtype: DType) -> Layout:
    return Layout(shape, (0,) * len(shape), dtype)


def plan_visit(
    traits: Traits,
    name: str,
    layouts: Mapping[str, Layout],
    params: Params,
    cost: int = 1,
    bind: Mapping[str, str] | None = None,
    step: Expression | None = None,
    in_order: bool = False,
) -> Plan:
    """Plan the header `name`, one call of which takes as long as `cost` elements of a copy.

    It may call `step` as `combine(a, b)`, of values of `out` and `x0`. With `in_order`, one
    work-item of a CPU visits all the positions, in C order.
    """
    out = layouts["out"]
    if out.size == 0:
        return Plan()
    nest = Nest.merged(layouts, range(len(out.shape)) if in_order else memory_order(out))
    scalars = {"site": dtypes.UINT32} if "faults" in layouts else None
    outputs = "out", "ends", "claims", "faults"
    operands = nest.operands(traits, 1, outputs=outputs, scalars=scalars)
    if traits.is_cpu:
        group_size, (groups, share) = 1, cpu_shares(traits, nest.size, 0 if in_order else cost)
    else:
        group_size, groups, share = traits.group_size, ceil_div(nest.size, traits.group_size), 1
    return nest.launch(
        traits,
        operands,
        _source(name, operands, traits.is_cpu, step),
        "visit_each",
        groups=groups,
        group_size=group_size,
        params={"count": nest.size, "share": share, **params},
        bind=bind,
        label=name,
    )


@cached
def _source(name: str, operands: Operands, is_cpu: bool, step: Expression | None) -> str:
    source = Source()
    source.define(CPU=is_cpu, CHUNK=_chunk(is_cpu))
    operands.declare(source)
    if name == "search":
        dtype = operands.inputs[0][1]
        a, b = variable("a", dtype), variable("b", dtype)
        source.function("sorts_before", apply(_SORTS_BEFORE, a, b), 1, a, b)
    if step is not None:
        a, b = variable("a", step.dtype), variable("b", operands.inputs[0][1])
        source.function("combine", step, 1, a, b)
    if name in ("gather", "scatter"):
        source.define(SCATTERS=name == "scatter", CHECKS=bool(operands.scalars))
        name = "move"
    if name in ("compress", "spread"):
        source.define(SPREADS=name == "spread")
        name = "masked"
    if operands.scalars:
        source.include("faults.h")
    source.include(f"visit_{name}.h")
    source.include("visit.cl")
    return source.text()
