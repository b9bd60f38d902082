"""The planners for work whose addresses depend on data: gathers, scatters, searches.

Each has a header that says what happens at one position of a nest; visit.cl supplies the loops.
An array that the header indexes by itself has stride 0 in the nest.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

from clarray._kernels.codegen.cursor import Nest, Operands
from clarray._kernels.codegen.expression import Expression, apply, variable
from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import Params, cached, cpu_shares
from clarray._kernels.codegen.scalar_ops import XY, ScalarOp
from clarray._kernels.codegen.source import Source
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
    return plan_visit(
        traits, "scatter" if scatters else "gather", layouts, params, in_order=in_order
    )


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
    outputs = "out", "claims", "faults"
    operands = nest.operands(traits, 1, outputs=outputs, scalars=scalars)
    if traits.is_cpu:
        group_size, (groups, share) = 1, cpu_shares(traits, nest.size, 0 if in_order else cost)
    else:
        group_size, groups, share = traits.group_size, ceil_div(nest.size, traits.group_size), 1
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
    if step is not None:
        a, b = variable("a", step.dtype), variable("b", operands.inputs[0][1])
        source.function("combine", step, 1, a, b)
    if name in ("gather", "scatter"):
        source.define(SCATTERS=name == "scatter", CHECKS=bool(operands.scalars))
        name = "move"
    if name in ("move", "claim", "few"):
        source.define(PAIRED=any(array[0] == "others" for array in operands.inputs))
        source.include("picks.h")
    if operands.scalars:
        source.include("faults.h")
    source.include(f"visit_{name}.h")
    source.include("visit.cl")
    return source.text()
