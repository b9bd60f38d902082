"""The planner for elementwise work: arithmetic, casts, copies and fills."""

from collections.abc import Mapping

from clarray._kernels.codegen.cursor import Nest, Operands
from clarray._kernels.codegen.expression import Expression, cast
from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import (
    CACHE_LINE,
    LEAST_UNCACHED_BYTES,
    cached,
    cpu_shares,
    vector_lanes,
)
from clarray._kernels.codegen.source import Source
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types.dtypes import DType, value_dtype
from clarray._types.layout import Layout, ceil_div, memory_order, round_up

# The bytes of output that one GPU work-item has in flight, and the most turns it takes for them.
_BYTES_IN_FLIGHT = 16
_MOST_TURNS = 4
# Rows that go past the cache must fill many of its lines, or whole ones.
_LEAST_UNCACHED_ROW_BYTES = 1024
# From here on, narrow dtypes whose rows fit only half-length vectors are worth another program.
_LEAST_HALVED_SIZE = 1 << 20
_LEAST_TRANSPOSED_SIZE = 4096
_LEAST_TRANSPOSED_SIDE = 16


@fitted
def plan_elementwise(
    traits: Traits,
    expression: Expression,
    inputs: Mapping[str, Layout],
    out: Layout,
    label: str,
    bind: Mapping[str, str] | None = None,
) -> Plan:
    """Plan `out = expression`. Variables that are not among `inputs` are scalars."""
    if out.size == 0:
        return Plan()
    layouts = {name: layout.broadcast(out.shape) for name, layout in inputs.items()}
    nest = Nest.merged(layouts | {"out": out}, memory_order(out))
    scalars = {name: dtype for name, dtype in expression.variables().items() if name not in inputs}
    expression = cast(expression, out.dtype)
    turned = _turned_axis(nest)
    if turned:
        rest = (axis for axis in range(1, len(nest.shape)) if axis != turned)
        nest = nest.reordered([0, turned, *rest])
        return _plan_transpose(traits, expression, nest, scalars, label, bind)

    stored = [layout.dtype for layout in nest.layouts.values()]
    lanes = vector_lanes(traits, stored, expression.dtypes())
    if traits.is_cpu and nest.length(0) < lanes <= nest.length(1):
        # Rows too short to fill a vector: go down the columns.
        nest = nest.reordered([1, 0, *range(2, len(nest.shape))])
    operands = nest.operands(traits, lanes, scalars=scalars)
    params = {"count": nest.size}
    if operands.lanes == 1 and lanes > 4 and nest.size >= _LEAST_HALVED_SIZE:
        operands = nest.operands(traits, lanes // 2, scalars=scalars)
    steps = ""
    if traits.is_cpu:
        operands = nest.with_gathers(operands)
        steps = _known_steps(nest, expression)
        params["bypasses_cache"] = lanes * out.dtype.itemsize >= 16 and bypasses_cache(nest, "out")
        turns, group_size = 0, 1
        share = round_up(cpu_shares(traits, nest.size)[1], lanes)
    else:
        widest = max(dtype.itemsize for dtype in stored)
        turns = max(1, min(_MOST_TURNS, _BYTES_IN_FLIGHT // (operands.lanes * widest)))
        group_size = traits.group_size
        share = group_size * turns * operands.lanes
    return nest.launch(
        traits,
        operands,
        _source("elementwise.cl", expression, operands, steps, CPU=traits.is_cpu, TURNS=turns),
        "elementwise",
        groups=ceil_div(nest.size, share),
        group_size=group_size,
        params={**params, "share": share},
        bind=bind,
        label=label,
    )


def _known_steps(nest: Nest, expression: Expression) -> str:
    """List the inputs' strides along a row, if a chain of plain arithmetic should be made for them.

    With many inputs, a compiler leaves the choice between their strides inside the loop.
    """
    strides = {name: nest.stride(name, 0) for name in nest.layouts if name != "out"}
    has_no_gaps = all(stride in (0, 1) for stride in strides.values())
    if not (expression.steps and expression.is_plain() and has_no_gaps):
        return ""
    return " ".join(f"EACH({name}, {stride})" for name, stride in strides.items())


def bypasses_cache(nest: Nest, name: str) -> bool:
    """Tell whether a CPU should store the result `name` past its cache."""
    _, strides, dtype, alignment = nest.layouts[name]
    if nest.stride(name, 0) != 1 or nest.size * dtype.itemsize < LEAST_UNCACHED_BYTES:
        return False
    if nest.length(0) * dtype.itemsize >= _LEAST_UNCACHED_ROW_BYTES:
        return True
    steps = (alignment, nest.length(0), *strides[1:])
    return not any(step * dtype.itemsize % CACHE_LINE for step in steps)


def _turned_axis(nest: Nest) -> int | None:
    """Return the axis that the inputs run along, if they all cross the output's rows."""
    inputs = [name for name in nest.layouts if name != "out"]
    crossing = [name for name in inputs if abs(nest.stride(name, 0)) > 1]
    along = [name for name in inputs if abs(nest.stride(name, 0)) == 1]
    if not crossing or along or nest.size < _LEAST_TRANSPOSED_SIZE:
        return None
    for axis in range(1, len(nest.shape)):
        if all(abs(nest.stride(name, axis)) == 1 for name in crossing):
            return axis if min(nest.shape[0], nest.shape[axis]) >= _LEAST_TRANSPOSED_SIDE else None
    return None


def _plan_transpose(
    traits: Traits,
    expression: Expression,
    nest: Nest,
    scalars: Mapping[str, DType],
    label: str,
    bind: Mapping[str, str] | None,
) -> Plan:
    is_narrow = expression.dtype.itemsize <= 2
    tile = min(64 if traits.is_cpu or is_narrow else 32, traits.max_group_size)
    while tile * (tile + 1) * value_dtype(expression.dtype).itemsize > traits.local_memory:
        tile //= 2
    tiles = [ceil_div(size, tile) for size in nest.shape[:2]]
    tasks = tiles[0] * tiles[1] * nest.size // (nest.shape[0] * nest.shape[1])
    groups, share = cpu_shares(traits, tasks, tile * tile) if traits.is_cpu else (tasks, 1)
    group_size = 1 if traits.is_cpu else min(traits.group_size, tile * tile // 8)
    operands = nest.operands(traits, 1, scalars=scalars)
    return nest.launch(
        traits,
        operands,
        _source(
            "transpose.cl", expression, operands, CPU=traits.is_cpu, TILE=tile, GROUP=group_size
        ),
        "transpose",
        groups=groups,
        group_size=group_size,
        params={"tiles": tiles, "count": tasks, "share": share},
        bind=bind,
        label=f"{label} (transposed)",
    )


@cached
def _source(
    file: str, expression: Expression, operands: Operands, steps: str = "", **macros: int
) -> str:
    source = Source()
    source.define(BRIEF=bool(steps) or expression.is_brief(), **macros)
    source.add(f"#define STEPS(EACH) {steps}")
    operands.declare(source)
    operands.declare_reader(source, "evaluate", expression)
    source.include("past_cache.h")
    source.include(file)
    return source.text()
