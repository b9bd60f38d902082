"""The planner for softmax and log_softmax.

A line that fits the cache or a GPU's registers is finished in one launch, and NVIDIA's work-groups
may share a line. Any other goes through the reduction engine for its peak and sum, and then
through the elementwise engine.
"""

import itertools
import math
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from clarray._kernels.codegen import c_types, lines
from clarray._kernels.codegen.cursor import Nest, Operands
from clarray._kernels.codegen.expression import Expression, apply, cast, constant, variable
from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import cached, fits_caches, vector_lanes
from clarray._kernels.codegen.scalar_ops import ScalarOp
from clarray._kernels.codegen.source import Access, Source
from clarray._kernels.codegen.team_join import can_shuffle, declare_join
from clarray._kernels.elementwise.elementwise import plan_elementwise
from clarray._kernels.reduce.reduce import Fold, declare_accumulator, plan_reduce
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.dtypes import UINT64, DType
from clarray._types.layout import (
    Layout,
    Shape,
    ceil_div,
    ceil_power_of_two,
    dense,
    memory_order,
    round_up,
)
from clarray._types.records import record_of

_TERMS = ("x", "sign", "peak", "rate", "norm")
_SOFTMAX = ScalarOp("softmax", _TERMS, real="exp_nonpositive((x * sign - peak) * rate) * norm")
_LOG_SOFTMAX = ScalarOp("log_softmax", _TERMS, real="(x * sign - peak) * rate - norm")

_LONGEST_CACHED_LINE = 1 << 16
# If every core has a line, sweeping an outer cache costs less than a second round of exponentials.
_LONGEST_SWEPT_LINE = 1 << 21
# The vectors that a CPU holds in private memory: of one line, and of neighbouring lines.
_HELD_ALONG = 64
_HELD_ACROSS = 4096
# A core may have to sweep columns this short alone.
_LONGEST_UNSHARED_COLUMN = 64
_CPU_TASK_ELEMENTS = 1 << 11
# An element takes a CPU as long as moving so many does.
_CPU_EFFORT = 4
# Along lines, it fetches at least so many elements ahead.
_FETCHED_AHEAD = 512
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
# For lines in parts. Older chips do not promise that a waiting work-item lets the others go on.
_LEAST_WAITING_CAPABILITY = 70
# More of the smaller groups share a compute unit, so some compute while others wait.
_PART_GROUPS = (256, 512)
_PART_LANES = 4
_PART_HELD = 32
# Across lines, a work-group takes so many of them, and needs whole vectors and few idle turns.
_PART_WIDTHS = (64, 32)
_PART_TURNS_ACROSS = 16
_LEAST_FILL_ACROSS = 0.8


def split_beta(beta: float, dtype: DType) -> dict[str, np.generic]:
    """Return the kernels' scalars: they compute (x * sign - peak) * rate, with rate > 0."""
    # Halving keeps the difference finite where a small beta would bring it back into range.
    scale = 0.5 if abs(beta) < 1 else 1.0
    sign, rate = (math.copysign(scale, beta), abs(beta) / scale) if beta else (0.0, 1.0)
    scalar = dtypes.value_dtype(dtype).type
    return {"sign": scalar(sign), "rate": scalar(rate)}


class _Hooks(NamedTuple):
    """What a softmax is taken of, and what is stored of it."""

    load: Expression
    inputs: tuple[tuple[str, Layout], ...]
    store: Expression
    store_inputs: tuple[tuple[str, Layout], ...]
    label: str

    @property
    def layouts(self) -> dict[str, Layout]:
        """The arrays that either hook reads."""
        return dict(self.inputs + self.store_inputs)

    @property
    def has_complex(self) -> bool:
        """Whether any value is complex, so that vectors have one lane."""
        return any(record_of(each).is_complex for each in self.load.dtypes() | self.store.dtypes())


class _Order(NamedTuple):
    """How a single launch takes its lines, which decides the bits of their sums."""

    # The axes of a line, outermost first.
    axes: Shape
    across: bool
    lanes: int
    # On a GPU: the work-items of a group and of a line, the vectors that each holds at once, and
    # whether it reads them three times.
    group_size: int = 1
    team: int = 1
    turns: int = 0
    sweeps: bool = False
    # If so, how many lanes on a line starts for each step along the other axes.
    shifts: Shape | None = ()
    # How many work-groups share a line, if they post their sums for each other.
    parts: int = 0


@fitted
def plan_softmax(
    traits: Traits,
    load: Expression,
    inputs: Mapping[str, Layout],
    axes: Shape,
    out: Layout,
    log: bool,
    *,
    store: Expression | None = None,
    store_inputs: Mapping[str, Layout] = {},
    like: Hashable = None,
    label: str = "",
) -> Plan:
    """Plan `out = store` of the softmax of `load` over `axes`, with the scalars of `split_beta`.

    `load` reads `inputs`. `store` reads `store_inputs` and `total`, the unrounded result. All these
    arrays broadcast to `out`, which may be the very same view as one of them. Other variables are
    scalars; number them, as in `x0`, to keep clear of the kernels' own names. The plan takes the
    order `like`, that of another plan of the same softmax, if it can.
    """
    total = variable("total", dtypes.value_dtype(load.dtype))
    loaded, extra = (
        tuple((name, layout.broadcast(out.shape)) for name, layout in each.items())
        for each in (inputs, store_inputs)
    )
    label = label or ("log_softmax" if log else "softmax")
    hooks = _Hooks(load, loaded, cast(store or total, out.dtype), extra, label)
    return _plan(traits, hooks, axes, out, log, like)


@cached
def _plan(traits: Traits, hooks: _Hooks, axes: Shape, out: Layout, log: bool, like: Any) -> Plan:
    if out.size == 0:
        return Plan()
    if like is None or isinstance(like, _Order):
        layouts = hooks.layouts | {"out": out}
        inner = like.axes if like else tuple(axis for axis in memory_order(out) if axis in axes)
        line = Nest.merged(layouts, inner)
        if len(line.shape) <= 1:
            nest = Nest.merged(layouts, [axis for axis in memory_order(out) if axis not in axes])
            nest = nest.around(line.size, {name: line.stride(name, 0) for name in layouts})
            follows = like and _can_follow(like, hooks, nest, out)
            order = like if follows else _choose_order(traits, hooks, nest, inner)
            if order is not None:
                order = order._replace(shifts=_shifts(order, out))
                return _plan_whole_lines(traits, hooks, nest, log, order)
    return _plan_two_readings(traits, hooks, out, axes, log)


def _can_follow(order: _Order, hooks: _Hooks, nest: Nest, out: Layout) -> bool:
    if order.parts and order.across and nest.length(1) % order.lanes:
        return False
    return order.shifts == _shifts(order, out) and (order.lanes == 1 or not hooks.has_complex)


def _shifts(order: _Order, out: Layout) -> Shape | None:
    """Return the `shifts` of `order` for this `out`, or None if it starts in an unknown lane."""
    if not order.sweeps or order.lanes == 1:
        return ()
    others = (axis for axis, size in enumerate(out.shape) if axis not in order.axes and size > 1)
    shifts = tuple(out.strides[axis] % order.lanes for axis in others)
    return None if out.alignment % order.lanes else shifts


def _choose_order(traits: Traits, hooks: _Hooks, nest: Nest, axes: Shape) -> _Order | None:
    """Return the quickest way to finish the lines of `nest` in one launch, if there is one."""
    lanes = 1 if hooks.has_complex else vector_lanes(traits, [hooks.load.dtype], registers=2)
    order = _Order(axes, lines.runs_across(traits, nest, list(nest.layouts), lanes), lanes)
    if not traits.is_cpu:
        dtype = hooks.load.dtype
        whole = _order_on_gpu(traits, nest, order, dtype.itemsize)
        return whole or _order_in_parts(traits, nest, order, dtype)
    length = nest.length(0)
    tasks = nest.size // length
    if order.across:
        tasks = tasks // nest.length(1) * ceil_div(nest.length(1), lanes)
    if tasks >= traits.compute_units:
        longest = _HELD_ACROSS if order.across else _LONGEST_SWEPT_LINE
    else:
        longest = _LONGEST_UNSHARED_COLUMN if order.across else _LONGEST_CACHED_LINE
    return order if length <= longest else None


def _order_on_gpu(traits: Traits, nest: Nest, order: _Order, itemsize: int) -> _Order | None:
    length, across, lanes = nest.length(0), order.across, order.lanes
    slots = lines.count_slots(nest, across, 1)
    # Only NVIDIA's compiler is known to fit these kernels to the device's largest group.
    widens = traits.ptx_capability and itemsize <= 4 and not across
    largest_group = traits.max_group_size if widens else traits.group_size
    largest_team = lines.largest_team(largest_group, slots, across)
    if not across:
        whole = nest.operands(traits, lanes).lanes
        if whole == 1 < lanes and length <= lines.WARP * _LEAST_TURNS:
            # A short line's time is its work-items' overhead, which pairs halve.
            whole = nest.operands(traits, 2).lanes
        vectors = length // whole
        # Members read neighbours, so a short line is better spread thinly over a larger team.
        is_short = vectors <= lines.WARP * _LEAST_TURNS
        turns = _LEAST_TURNS if is_short else max(_LEAST_TURNS, _HELD_PER_ITEM // whole)
        team = ceil_power_of_two(ceil_div(vectors, turns))
        if team <= largest_team:
            group_size = largest_group if team > traits.group_size else traits.group_size
            return order._replace(lanes=whole, group_size=group_size, team=team, turns=turns)
    team = min(ceil_power_of_two(ceil_div(length, _HELD_PER_ITEM)), largest_team)
    all_cached = nest.size * itemsize <= _GPU_CACHE_BYTES
    if ceil_div(length, team) * itemsize > _MOST_SWEPT_BYTES * (4 if all_cached else 1):
        return None
    are_alike = all(_swept_access(nest, name, lanes) for name in nest.layouts)
    in_vectors = not across and team >= 2 * lanes and are_alike
    if in_vectors:
        largest_group = min(largest_group, _SWEPT_VECTOR_GROUP)
    lanes, turns = (lanes, _SWEPT_VECTOR_TURNS) if in_vectors else (1, _SWEPT_TURNS)
    team = min(team, largest_group)
    return order._replace(
        lanes=lanes, group_size=largest_group, team=team, turns=turns, sweeps=True
    )


def _order_in_parts(traits: Traits, nest: Nest, order: _Order, dtype: DType) -> _Order | None:
    """Return the order of softmax_parts.cl, if the device can hold a whole line at once."""
    can_wait = traits.ptx_capability >= _LEAST_WAITING_CAPABILITY
    is_possible = can_wait and dtypes.value_dtype(dtype) == dtypes.FLOAT32
    if not is_possible or traits.max_group_size < _PART_GROUPS[-1]:
        return None
    # Down columns of float32, fewer parts matter more.
    groups = _PART_GROUPS[1:] if order.across and dtype.itemsize > 2 else _PART_GROUPS
    lanes = nest.operands(traits, min(order.lanes, _PART_LANES), axis=int(order.across)).lanes
    length, slots = nest.length(0), lines.count_slots(nest, order.across, lanes)
    for group, width in itertools.product(groups, _PART_WIDTHS):
        team, turns, most = group, _PART_HELD // lanes, group * _PART_HELD
        if order.across:
            team, turns = team // min(ceil_power_of_two(slots), width // lanes), _PART_TURNS_ACROSS
            most = team * turns
        parts = ceil_div(length, most)
        pays = not order.across or (lanes > 1 and length >= _LEAST_FILL_ACROSS * parts * most)
        # Each member of a team reads the post of one part.
        if pays and parts <= min(team, traits.compute_units):
            return _Order(order.axes, order.across, lanes, group, team, turns, parts=parts)
    return None


def _swept_access(nest: Nest, name: str, lanes: int) -> Access | None:
    """Tell how to take whole vectors of an array, if its lines start in the lanes of `out`'s."""
    x, out = nest.layouts[name], nest.layouts["out"]
    if x.strides[0] == 0:
        return "repeated"
    gaps = (x.alignment, *(a - b for a, b in zip(x.strides[1:], out.strides[1:], strict=True)))
    return "aligned" if x.strides[0] == 1 and all(gap % lanes == 0 for gap in gaps) else None


def _plan_whole_lines(traits: Traits, hooks: _Hooks, nest: Nest, log: bool, order: _Order) -> Plan:
    held, out = dtypes.value_dtype(hooks.load.dtype), nest.layouts["out"]
    length, across, lanes = nest.length(0), order.across, order.lanes
    variables = {"sign": held, "rate": held} | hooks.load.variables() | hooks.store.variables()
    scalars = {
        name: each for name, each in variables.items() if name not in (*nest.layouts, "total")
    }
    if order.parts:
        nest = Nest({**nest.layouts, "board": Layout(nest.shape, (0,) * len(nest.shape), UINT64)})
    operands = nest.operands(
        traits, lanes, outputs=("out", "board"), scalars=scalars, one_at_a_time=tuple(nest.layouts)
    )
    room = 0
    if traits.is_cpu:
        room = _HELD_ACROSS if across else _HELD_ALONG * (length <= _HELD_ALONG * lanes)
        operands = nest.with_gathers(operands, **dict.fromkeys(nest.layouts, int(across)))
        step = lanes if across else 1
        strip = max(1, _CPU_TASK_ELEMENTS // (length * step)) * step
        split = lines.split_among_cores(traits, nest, strip, length, _CPU_EFFORT)
        ahead = 2 * lanes if across else 1 + _FETCHED_AHEAD // length
        # The next long line is often another core's, and must not be drawn out of its cache.
        is_cached = not across and fits_caches(traits, out)
        split = split._replace(params={**split.params, "lines_ahead": 0 if is_cached else ahead})
    else:
        slots = lines.count_slots(nest, across, lanes)
        if order.parts:
            length = round_up(ceil_div(length, order.parts), order.team * (1 if across else lanes))
        split = lines.split_among_teams(nest, slots, order.group_size, order.team, length)
        for name in nest.layouts if lanes > 1 else ():
            swept = _swept_access(nest, name, lanes)
            whole = nest.aligned_access(name, int(across), lanes)
            operands = operands.accessed((swept if order.sweeps else whole) or "loose", name)
    # Terms that waited in `out` would overwrite an input of the store that is the same view.
    stored_from = (nest.layouts[name] for name in hooks.store.variables() if name in nest.layouts)
    may_be_out = any((each.strides, each.dtype) == (out.strides, out.dtype) for each in stored_from)
    source = _source(
        operands,
        hooks.load,
        hooks.store,
        CPU=traits.is_cpu,
        ACROSS=across,
        LOG=log,
        HELD=room,
        KEEPS_TERMS=out.dtype == held and not (log or may_be_out or room),
        HOOKED=any(node.op for node in (*hooks.load.nodes(), *hooks.store.nodes())),
        GROUP=split.group_size,
        TURNS=order.turns,
        SWEEPS=order.sweeps,
        IN_PARTS=order.parts > 0,
        SHUFFLES=can_shuffle(traits, across),
    )
    plan = nest.launch(
        traits,
        operands,
        source,
        "softmax",
        groups=split.groups,
        group_size=split.group_size,
        params={**split.params, "parts": split.parts} if order.parts else split.params,
        label=hooks.label,
    )
    if order.parts:
        posts = split.groups * (order.group_size // order.team) * (lanes if across else 1)
        plan = _plan_clear_board(traits, posts, hooks.label) + plan
    return replace(plan, order=order)


def _plan_clear_board(traits: Traits, posts: int, label: str) -> Plan:
    board, blank = dense((round_up(posts, 2),), dtypes.INT64), constant(-1, dtypes.INT64)
    clear = plan_elementwise(traits, blank, {}, board, f"{label} set-up", {"out": "board"})
    return Plan(scratch={"board": board.span}) + clear


def _plan_two_readings(traits: Traits, hooks: _Hooks, out: Layout, axes: Shape, log: bool) -> Plan:
    held = dtypes.value_dtype(hooks.load.dtype)
    op = _LOG_SOFTMAX if log else _SOFTMAX
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(out.shape))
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
    inputs, outputs = dict(hooks.inputs), {"out": stats, "partner": stats}
    bind = {"out": "peak", "partner": "norm"}
    measure = plan_reduce(
        traits, fold, hooks.load, inputs, axes, outputs, f"{hooks.label} sums", bind=bind
    )
    total = apply(op, cast(hooks.load, held), *(variable(name, held) for name in _TERMS[1:]))
    steps = (*_steps(total), ("total", _without_steps(total)), *_steps(hooks.store))
    result = _without_steps(hooks.store)._replace(steps=steps)
    read = hooks.layouts | {"peak": stats, "norm": stats}
    normalise = plan_elementwise(traits, result, read, out, hooks.label)
    scratch = dict.fromkeys(("peak", "norm"), stats.size * held.itemsize)
    # All that the reduction's choices rest on.
    order = (tuple(inputs.values()), frozenset(hooks.load.dtypes()), stats)
    return replace(Plan(scratch=scratch) + measure + normalise, order=order)


def _steps(expression: Expression) -> list[tuple[str, Expression]]:
    return [step for node in expression.nodes() for step in node.steps]


def _without_steps(expression: Expression) -> Expression:
    return expression._replace(steps=(), operands=tuple(map(_without_steps, expression.operands)))


@cached
def _source(operands: Operands, load: Expression, store: Expression, **macros: int) -> str:
    dtype = dtypes.value_dtype(load.dtype)
    source = Source()
    source.define(**macros)
    declare_accumulator(source, dtype, operands.lanes, -math.inf)
    source.define(exp_nonpositive=source.generic("exp_nonpositive", dtype, operands.lanes))
    source.forgo_read_ahead()
    operands.declare(source)
    total = variable("total", dtype)
    operands.declare_reader(source, "evaluate", load)
    operands.declare_reader(source, "finish", store, total)
    if macros["SWEEPS"]:
        operands.declare_reader(source, "evaluate_one", load, one=True)
        operands.declare_reader(source, "finish_one", store, total, one=True)
    source.include("lines.h")
    source.include("softmax.h")
    if not macros["CPU"]:
        joined, shuffles = "largest ? fmax(a, b) : a + b", bool(macros["SHUFFLES"])
        source.define(
            joined="acc_lanes" if macros["ACROSS"] and macros["IN_PARTS"] else "acc_value"
        )
        declare_join(source, "join", "joined", joined, shuffles=shuffles, context="bool largest")
    else:
        source.include("store_cpu.h")
    on_gpu = "softmax_parts.cl" if macros["IN_PARTS"] else "softmax_gpu.cl"
    source.include("softmax_cpu.cl" if macros["CPU"] else on_gpu)
    return source.text()
