"""The planner for softmax on codes."""

import math
from typing import Any, NamedTuple

from clarray._kernels.codegen import c_types, lines
from clarray._kernels.codegen.cursor import Nest, Operands
from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import cached, vector_lanes
from clarray._kernels.codegen.source import Source
from clarray._kernels.codegen.team_join import can_shuffle, declare_join
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.layout import Layout, Shape, ceil_div, dense, memory_order, round_up

_CPU_STRIP = 256
_CPU_TASK_ELEMENTS = 1 << 14
_GPU_LANES_ACROSS = 4
# Each part leaves 16 bytes of scratch, which every other part of its line reads.
_LEAST_PART = 1024
_SWEEPS = ("peaks", "totals", "results")


class Counts(NamedTuple):
    """How weights become codes: `bottom` plus the share of 2^bits, and at most `top`."""

    bits: int
    bottom: int
    top: int
    # Whether to divide as the fixed-point pipeline does, and not exactly.
    pipeline: bool
    # Whether the smallest code has the greatest weight, and comes first in the table, not last.
    descending: bool


def walks_as_one(x: Layout, out: Layout, axes: Shape) -> bool:
    """Tell whether one stride in each array covers all of `axes`, as the kernel needs."""
    return len(_line(x, out, axes).shape) <= 1


def _line(x: Layout, out: Layout, axes: Shape) -> Nest:
    return Nest.merged({"x": x, "out": out}, [axis for axis in memory_order(out) if axis in axes])


@cached
@fitted
def plan_quantized_softmax(
    traits: Traits, x: Layout, out: Layout, axes: Shape, counts: Counts
) -> Plan:
    """Plan the softmax of the codes `x`, which may be `out`, with the uint64 weights `table`."""
    line = _line(x, out, axes)
    others = [axis for axis in memory_order(out) if axis not in axes]
    nest = Nest.merged({"x": x, "out": out}, others)
    nest = nest.around(line.size, {name: line.stride(name, 0) for name in nest.layouts})
    lanes = vector_lanes(traits, [x.dtype])
    across = lines.runs_across(traits, nest, ["x", "out"], lanes)
    if across and not traits.is_cpu:
        lanes = _GPU_LANES_ACROSS
    lanes = nest.operands(traits, lanes, axis=int(across)).lanes
    split = _split(traits, nest, across, lanes)

    shared = {"table": Layout(nest.shape, (0,) * len(nest.shape), dtypes.UINT64)}
    plan, bind = Plan(), {"partials": "table"}
    if not traits.is_cpu:
        partials = dense((2 * split.parts, *nest.shape[1:]), dtypes.INT64)
        shared["partials"] = partials._replace(shape=nest.shape)
        if split.parts > 1:
            plan, bind = Plan(scratch={"partials": partials.size * partials.dtype.itemsize}), {}
    nest = Nest(nest.layouts | shared)
    operands = nest.operands(
        traits, lanes, axis=int(across), outputs=("out", "partials"), one_at_a_time=tuple(shared)
    )
    source = _source(
        operands,
        NEUTRAL=c_types.literal(dtypes.lowest(x.dtype), x.dtype, lanes),
        CPU=traits.is_cpu,
        ACROSS=across,
        PIPELINE=counts.pipeline,
        GROUP=split.group_size,
        STRIP=_CPU_STRIP,
        SHUFFLES=can_shuffle(traits, across),
    )
    params = {
        **split.params,
        "parts": split.parts,
        "flip": -int(counts.descending),
        "origin": 0 if counts.descending else 256**x.dtype.itemsize - 1,
        "bits": counts.bits,
        "bottom": counts.bottom,
        "top": counts.top,
    }
    labels = [f"softmax {sweep}" for sweep in _SWEEPS] if split.parts > 1 else ["softmax"]
    for sweep, label in enumerate(labels):
        plan += nest.launch(
            traits,
            operands,
            source,
            "softmax",
            groups=split.groups,
            group_size=split.group_size,
            params={**params, "sweep": sweep},
            bind=bind,
            label=label,
        )
    return plan


def _split(traits: Traits, nest: Nest, across: bool, lanes: int) -> lines.Split:
    length = nest.length(0)
    if traits.is_cpu:
        per_core = round_up(ceil_div(nest.length(1), traits.compute_units), lanes)
        width = min(_CPU_STRIP, per_core) if across else max(1, _CPU_TASK_ELEMENTS // length)
        return lines.split_among_cores(traits, nest, width, length)
    usual: Any = lines.split_lines(traits, nest, across, lanes).params
    least = round_up(max(_LEAST_PART, 4 * math.isqrt(length)), usual["team"] * lanes)
    part_length = max(usual["part_length"], least)
    return lines.split_among_teams(
        nest, usual["slots"], traits.group_size, usual["team"], part_length
    )


@cached
def _source(operands: Operands, **macros: int | str) -> str:
    source = Source()
    source.define(**macros)
    operands.declare(source)
    source.include("lines.h")
    source.include("quantized_softmax.h")
    if not macros["CPU"]:
        source.include("quantized_softmax_tally.h")
        joined, shuffles = "joined(a, b, stage)", bool(macros["SHUFFLES"])
        declare_join(source, "join", "Tally", joined, shuffles=shuffles, context="int stage")
    source.include("quantized_softmax_cpu.cl" if macros["CPU"] else "quantized_softmax_gpu.cl")
    return source.text()
