"""The planner for softmax and log_softmax.

A line that fits the cache or a GPU's registers is finished in one launch. Any other goes
through the reduction engine for its peak and sum, and then through the elementwise engine.
"""

import math
from typing import NamedTuple

import numpy as np

from clarray._kernels.codegen import c_types, lines
from clarray._kernels.codegen.cursor import Nest, Operands
from clarray._kernels.codegen.expression import apply, cast, variable
from clarray._kernels.codegen.planning import cached, vector_lanes
from clarray._kernels.codegen.scalar_ops import ScalarOp
from clarray._kernels.codegen.source import Source
from clarray._kernels.codegen.team_join import can_shuffle, declare_join
from clarray._kernels.elementwise.elementwise import plan_elementwise
from clarray._kernels.reduce.reduce import Fold, declare_accumulator, plan_reduce
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import Layout, Shape, ceil_div, ceil_power_of_two, dense, memory_order

_TERMS = ("x", "sign", "peak", "rate", "norm")
_SOFTMAX = ScalarOp("softmax", _TERMS, real="exp_nonpositive((x * sign - peak) * rate) * norm")
_LOG_SOFTMAX = ScalarOp("log_softmax", _TERMS, real="(x * sign - peak) * rate - norm")

_LONGEST_CACHED_LINE = 1 << 16
# If every core has a line, sweeping an outer cache costs less than a second round of exponentials.
_LONGEST_SWEPT_LINE = 1 << 18
# Across lines, a sweep has this many streams going, all of which the CPU must keep in its cache.
_LONGEST_CACHED_COLUMN = 64
_CPU_TASK_ELEMENTS = 1 << 14
_HELD_PER_ITEM = 16
_LEAST_TURNS = 4
# What one GPU work-item may sweep, if the lines of all those at work are to stay in the cache.
# An array that fits there whole may have longer ones, which saves two launches.
_MOST_SWEPT_BYTES = 128
_GPU_CACHE_BYTES = 16 << 20
_SWEPT_TURNS = 8
_SWEPT_VECTOR_TURNS = 4
# Two such groups fit a compute unit, so one computes while the other waits.
_SWEPT_VECTOR_GROUP = 512


def split_beta(beta: float, dtype: DType) -> dict[str, np.generic]:
    """Return the kernels' scalars: they compute (x * sign - peak) * rate, with rate > 0."""
    # Halving keeps the difference finite where a small beta would bring it back into range.
    scale = 0.5 if abs(beta) < 1 else 1.0
    sign, rate = (math.copysign(scale, beta), abs(beta) / scale) if beta else (0.0, 1.0)
    scalar = dtypes.value_dtype(dtype).type
    return {"sign": scalar(sign), "rate": scalar(rate)}


@cached
def plan_softmax(traits: Traits, x: Layout, out: Layout, axes: Shape, log: bool) -> Plan:
    """Plan the softmax of `x` over `axes`, with the scalars of `split_beta`."""
    if x.size == 0:
        return Plan()
    layouts = {"x": x, "out": out}
    order = memory_order(out)
    line = Nest.merged(layouts, [axis for axis in order if axis in axes])
    if len(line.shape) <= 1:
        nest = Nest.merged(layouts, [axis for axis in order if axis not in axes])
        nest = nest.around(line.size, {name: line.stride(name, 0) for name in layouts})
        plan = _plan_whole_lines(traits, nest, log)
        if plan is not None:
            return plan
    return _plan_two_readings(traits, x, out, axes, log)


class _Shape(NamedTuple):
    """How a single launch takes its lines."""

    lanes: int
    split: lines.Split
    # On a GPU: the vectors that a work-item holds at once, and whether it reads them three times.
    turns: int = 0
    sweeps: bool = False


def _plan_whole_lines(traits: Traits, nest: Nest, log: bool) -> Plan | None:
    dtype = nest.layouts["x"].dtype
    held = dtypes.value_dtype(dtype)
    lanes = vector_lanes(traits, [dtype], registers=2)
    across = lines.runs_across(traits, nest, ["x", "out"], lanes)
    shape = (_shape_on_cpu if traits.is_cpu else _shape_on_gpu)(traits, nest, across, lanes)
    if shape is None:
        return None
    operands = nest.operands(traits, shape.lanes, scalars={"sign": held, "rate": held})
    if shape.sweeps and shape.lanes > 1:
        operands = operands._replace(lanes=shape.lanes).aligned("x", "out")
    source = _source(
        operands,
        dtype,
        CPU=traits.is_cpu,
        ACROSS=across,
        LOG=log,
        KEEPS_TERMS=dtype == held and not log,
        GROUP=shape.split.group_size,
        TURNS=shape.turns,
        SWEEPS=shape.sweeps,
        SHUFFLES=can_shuffle(traits, across),
    )
    return nest.launch(
        traits,
        operands,
        source,
        "softmax",
        groups=shape.split.groups,
        group_size=shape.split.group_size,
        params=shape.split.params,
        label="log_softmax" if log else "softmax",
    )


def _shape_on_cpu(traits: Traits, nest: Nest, across: bool, lanes: int) -> _Shape | None:
    length = nest.length(0)
    longest = _LONGEST_CACHED_LINE
    if nest.size // length >= traits.compute_units:
        longest = _LONGEST_SWEPT_LINE
    if length > (_LONGEST_CACHED_COLUMN if across else longest):
        return None
    step = lanes if across else 1
    strip = max(1, _CPU_TASK_ELEMENTS // (length * step)) * step
    return _Shape(lanes, lines.split_among_cores(traits, nest, strip, length))


def _shape_on_gpu(traits: Traits, nest: Nest, across: bool, lanes: int) -> _Shape | None:
    length, itemsize = nest.length(0), nest.layouts["x"].dtype.itemsize
    slots = lines.count_slots(nest, across, 1)
    # Only NVIDIA's compiler is known to fit these kernels to the device's largest group.
    widens = traits.ptx_capability and itemsize <= 4 and not across
    largest_group = traits.max_group_size if widens else traits.group_size
    largest_team = lines.largest_team(largest_group, slots, across)
    if not across:
        whole = nest.operands(traits, lanes).lanes
        vectors = length // whole
        # Members read neighbours, so a short line is better spread thinly over a larger team.
        is_short = vectors <= lines.WARP * _LEAST_TURNS
        turns = _LEAST_TURNS if is_short else max(_LEAST_TURNS, _HELD_PER_ITEM // whole)
        team = ceil_power_of_two(ceil_div(vectors, turns))
        if team <= largest_team:
            group_size = largest_group if team > traits.group_size else traits.group_size
            return _Shape(
                whole, lines.split_among_teams(nest, slots, group_size, team, length), turns
            )
    team = min(ceil_power_of_two(ceil_div(length, _HELD_PER_ITEM)), largest_team)
    all_cached = nest.size * itemsize <= _GPU_CACHE_BYTES
    if ceil_div(length, team) * itemsize > _MOST_SWEPT_BYTES * (4 if all_cached else 1):
        return None
    in_vectors = not across and team >= 2 * lanes and _are_aligned_alike(nest, lanes)
    if in_vectors:
        largest_group = min(largest_group, _SWEPT_VECTOR_GROUP)
    split = lines.split_among_teams(nest, slots, largest_group, min(team, largest_group), length)
    lanes, turns = (lanes, _SWEPT_VECTOR_TURNS) if in_vectors else (1, _SWEPT_TURNS)
    return _Shape(lanes, split, turns, sweeps=True)


def _are_aligned_alike(nest: Nest, lanes: int) -> bool:
    """Tell whether each line of `x` and of `out` is contiguous, and starts in the same lane."""
    x, out = nest.layouts["x"], nest.layouts["out"]
    gaps = (x.alignment, *(a - b for a, b in zip(x.strides, out.strides, strict=True)))
    return x.strides[0] == out.strides[0] == 1 and all(gap % lanes == 0 for gap in gaps)


def _plan_two_readings(traits: Traits, x: Layout, out: Layout, axes: Shape, log: bool) -> Plan:
    held = dtypes.value_dtype(x.dtype)
    op = _LOG_SOFTMAX if log else _SOFTMAX
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
    stats = dense(shape, held, memory_order(out))
    fold = Fold(
        "fold_softmax.h",
        held,
        -math.inf,
        macros=(("LOG", log), ("LEAST_FINITE", c_types.literal(float(np.finfo(held).min), held))),
        scalars=(("sign", held), ("rate", held)),
        partner=held,
        functions=("exp_nonpositive",),
    )
    element = variable("x0", x.dtype)
    outputs = {"out": stats, "partner": stats}
    bind = {"x0": "x", "out": "peak", "partner": "norm"}
    measure = plan_reduce(
        traits, fold, element, {"x0": x}, axes, outputs, f"{op.name} sums", bind=bind
    )
    result = apply(op, cast(element, held), *(variable(name, held) for name in _TERMS[1:]))
    inputs = {"x0": x, "peak": stats, "norm": stats}
    normalise = plan_elementwise(traits, result, inputs, out, op.name, {"x0": "x"})
    scratch = dict.fromkeys(("peak", "norm"), stats.size * held.itemsize)
    return Plan(scratch=scratch) + measure + normalise


@cached
def _source(operands: Operands, dtype: DType, **macros: int) -> str:
    source = Source()
    source.define(**macros)
    declare_accumulator(source, dtype, operands.lanes, -math.inf)
    source.define(exp_nonpositive=source.generic("exp_nonpositive", dtype, operands.lanes))
    source.forgo_read_ahead()
    operands.declare(source)
    source.include("lines.h")
    source.include("softmax.h")
    if not macros["CPU"]:
        joined, shuffles = "largest ? fmax(a, b) : a + b", bool(macros["SHUFFLES"])
        declare_join(source, "join", "acc_value", joined, shuffles=shuffles, context="bool largest")
    source.include("softmax_cpu.cl" if macros["CPU"] else "softmax_gpu.cl")
    return source.text()
