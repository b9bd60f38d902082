"""The planner for scans: running sums and products.

A long line is cut into parts. One launch totals each part, those totals are scanned in the same
way, and a last launch scans each part from the total before it.
"""

from clarray._kernels.codegen import lines
from clarray._kernels.codegen.cursor import Nest, Operands
from clarray._kernels.codegen.expression import Expression, apply, cast, variable
from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import cached, cpu_shares
from clarray._kernels.codegen.scalar_ops import ADD, ScalarOp
from clarray._kernels.codegen.source import Source
from clarray._kernels.reduce.reduce import declare_accumulator
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import Layout, ceil_div, ceil_power_of_two, dense, memory_order, round_up
from clarray._types.records import record_of

# No sum of floats on a CPU takes more values than this in a row.
_CHAIN = 64
# How many lines a CPU task carries side by side, and the fewest for which that pays.
_STRIP = 512
_LEAST_STRIP = 4
# What one GPU work-item holds.
_MOST_ITEMS = 16
_MOST_ITEM_BYTES = 64
# Six groups then fit one of NVIDIA's compute units, and narrow sums along lines need no more.
_FEW_REGISTERS = "-cl-nv-maxrregcount=40"


@cached
@fitted
def plan_scan(
    traits: Traits,
    op: ScalarOp,
    neutral: float,
    x: Layout,
    out: Layout,
    axis: int,
    label: str,
    x_name: str = "x0",
    out_name: str = "out",
) -> Plan:
    """Plan the inclusive scan of `x` along `axis` into `out`, which may be `x` itself.

    `op` is associative, and is applied in the dtype that `out` is computed in.
    """
    if out.size == 0:
        return Plan()
    held = dtypes.value_dtype(out.dtype)
    order = memory_order(out)

    def nest_of(**layouts: Layout) -> Nest:
        strides = {name: layout.strides[axis] for name, layout in layouts.items()}
        others = [each for each in order if each != axis]
        return Nest.merged(layouts, others).around(out.shape[axis], strides)

    nest = nest_of(x0=x, out=out)
    across = lines.runs_across(traits, nest, ("x0", "out"), 1)
    if traits.is_cpu:
        across = across and nest.length(1) >= _LEAST_STRIP
        items, split = 0, _split_on_cpu(traits, nest, across, _restarts(op, held))
    else:
        items = _items(traits, held)
        split = _split_on_gpu(traits, nest, across, items)
    totals = dense((*out.shape[:axis], split.parts, *out.shape[axis + 1 :]), held, order)
    nest = nest_of(x0=x, out=out, totals=totals)
    operands = nest.operands(traits, 1, outputs=("out", "totals"))
    load = cast(variable("x0", x.dtype), held)
    source = _source(op, neutral, load, operands, traits.is_cpu, across, split.group_size, items)
    # With one part to a line the totals are never touched, and any array can stand in for them.
    scratch = f"{out_name} totals" if split.parts > 1 else out_name
    is_light = traits.ptx_capability and op is ADD and held.itemsize <= 4 and not across

    def launch(totals_only: bool) -> Plan:
        return nest.launch(
            traits,
            operands,
            source,
            "scan",
            groups=split.groups,
            group_size=split.group_size,
            params={**split.params, "totals_only": totals_only},
            bind={"x0": x_name, "out": out_name, "totals": scratch},
            label=f"{label} (totals)" if totals_only else label,
            options=_FEW_REGISTERS if is_light else "",
        )

    if split.parts == 1:
        return launch(False)
    room = Plan(scratch={scratch: totals.size * held.itemsize})
    inner = f"{label} (of parts)"
    carries = plan_scan(traits, op, neutral, totals, totals, axis, inner, scratch, scratch)
    return room + launch(True) + carries + launch(False)


def _restarts(op: ScalarOp, dtype: DType) -> bool:
    """Tell whether short chains make the results more accurate."""
    return op is ADD and record_of(dtype).is_inexact


def _split_on_cpu(traits: Traits, nest: Nest, across: bool, restarts: bool) -> lines.Split:
    length = nest.length(0)
    share = cpu_shares(traits, nest.size)[1]
    width = min(nest.length(1), _STRIP if across else max(1, share // length))
    # Parts are read twice, so lines stay whole if there are enough of them for every core.
    enough = nest.size >= length * width * traits.compute_units
    part_length = round_up(length if enough else ceil_div(share, width), _CHAIN)
    if restarts:
        part_length = min(part_length, _CHAIN**2)
    return lines.split_among_cores(traits, nest, width, part_length)


def _split_on_gpu(traits: Traits, nest: Nest, across: bool, items: int) -> lines.Split:
    slots = lines.count_slots(nest, across, 1)
    largest = lines.largest_team(traits.group_size, slots, across)
    team = min(largest, ceil_power_of_two(ceil_div(nest.length(0), items)))
    return lines.split_among_teams(nest, slots, traits.group_size, team, team * items)


def _items(traits: Traits, dtype: DType) -> int:
    items = min(_MOST_ITEMS, _MOST_ITEM_BYTES // dtype.itemsize)
    while items > 2 and traits.group_size * (items + 2) * dtype.itemsize >= traits.local_memory:
        items //= 2
    return items


def declare_combine(source: Source, op: ScalarOp, dtype: DType, neutral: float) -> None:
    """Append what team_scan.h needs: the `acc_` types, NEUTRAL and `combine`."""
    declare_accumulator(source, dtype, 1, neutral)
    a, b = variable("a", dtype), variable("b", dtype)
    source.function("combine", apply(op, a, b), 1, a, b)


@cached
def _source(
    op: ScalarOp,
    neutral: float,
    load: Expression,
    operands: Operands,
    is_cpu: bool,
    across: bool,
    group_size: int,
    items: int,
) -> str:
    source = Source()
    source.define(CPU=is_cpu, ACROSS=across, GROUP=group_size, ITEMS=items)
    source.define(STRIP=_STRIP, CHAIN=_CHAIN, RESTARTS=_restarts(op, load.dtype))
    declare_combine(source, op, load.dtype, neutral)
    operands.declare(source)
    operands.declare_reader(source, "evaluate", load)
    source.include("lines.h")
    if not is_cpu:
        source.include("team_scan.h")
    source.include("scan.cl")
    return source.text()
