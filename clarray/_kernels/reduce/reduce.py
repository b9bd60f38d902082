"""The planner for reductions.

Each pass folds one evenly strided run of the reduced axes. It leaves its results, or those of each
part of a long line, in a scratch array that the next pass reduces in the same way. On NVIDIA's GPUs
the last pass joins its own parts, which saves a launch.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from clarray._kernels.codegen import c_types
from clarray._kernels.codegen.cursor import Nest, Operands
from clarray._kernels.codegen.expression import Expression, apply, cast, variable
from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.lines import STRIP, runs_across
from clarray._kernels.codegen.planning import cached, vector_lanes
from clarray._kernels.codegen.scalar_ops import MAXIMUM, MINIMUM, ScalarOp
from clarray._kernels.codegen.source import Source
from clarray._kernels.codegen.team_join import can_shuffle, declare_join
from clarray._kernels.reduce.order import (
    MOST_JOINED_BLOCKS,
    Order,
    can_follow,
    choose_order,
    goes_against_memory,
    joins_own_parts,
    loads_little,
    split_in_order,
)
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import Layout, Shape, ceil_div, dense, memory_order, merge_axes
from clarray._types.records import record_of

_LOADS_IN_FLIGHT = 4
# How many places a CPU core reads from at once, and how much from each in its turn. An array that
# the cache may hold is read in order.
_STREAMS = 4
_BURST_BYTES = 256
# The block of fold_argmax.h.
_BLOCK_VECTORS = 8
_PAGE_BYTES = 4096
_MOST_JOINED_BYTES = 32 << 10
_LEAST_STREAMED_BYTES = 8 << 20

# For each array that a CPU loads: its stride between lanes, and whether all lines share it.
_Steps: TypeAlias = tuple[tuple[str, bool, bool], ...]


class Fold(NamedTuple):
    """How values are folded together: a header for reduce.cl, and what it needs."""

    header: str
    # The accumulators' dtype, and the value of it that changes nothing.
    dtype: DType
    neutral: float
    op: ScalarOp | None = None
    macros: tuple[tuple[str, int | str], ...] = ()
    # Scalars that the header itself reads.
    scalars: tuple[tuple[str, DType], ...] = ()
    # The dtype of a second result, which the next pass gets as `carried`.
    partner: DType | None = None
    # Whether the result depends on the order of the axes, so that passes must follow it.
    ordered: bool = False
    # Functions of `scalar/` that the header calls as `<name>` and `<name>_lanes`.
    functions: tuple[str, ...] = ()
    # Whether rounding errors must grow as in a tree, even where one long chain would be quicker.
    needs_tree: bool = True


def plain_fold(op: ScalarOp, dtype: DType, neutral: float) -> Fold:
    """Return the fold of a commutative operation."""
    rounds = record_of(dtype).is_inexact and op not in (MAXIMUM, MINIMUM)
    return Fold("fold_plain.h", dtype, neutral, op, needs_tree=rounds)


def argmax_fold(dtype: DType, largest: bool) -> Fold:
    """Return the fold of argmax or argmin; the index is its partner."""
    # Positions share their lanes' width, so narrow values are widened.
    is_narrow = not record_of(dtype).is_float and dtype.itemsize < 4
    held = dtypes.INT32 if is_narrow else dtypes.value_dtype(dtype)
    neutral = dtypes.lowest(held) if largest else dtypes.highest(held)
    macros = (("LARGEST", largest),)
    return Fold(
        "fold_argmax.h",
        held,
        neutral,
        macros=macros,
        partner=dtypes.INT64,
        ordered=True,
        needs_tree=False,
    )


def norm_fold(dtype: DType) -> Fold:
    """Return the fold of the Euclidean norm of float32 or float64 values."""
    # Every sum of squares then has room for 2**35 terms, and no square underflows.
    limit, scale = (2.0**46, 2.0**88) if dtype == dtypes.FLOAT32 else (2.0**400, 2.0**600)
    macros = ("LIMIT", c_types.literal(limit, dtype)), ("SCALE", c_types.literal(scale, dtype))
    return Fold("fold_norm.h", dtype, 0, macros=macros)


@fitted
def plan_reduce(
    traits: Traits,
    fold: Fold,
    load: Expression,
    inputs: Mapping[str, Layout],
    axes: Shape,
    outputs: Mapping[str, Layout],
    label: str,
    *,
    finish: Expression | None = None,
    finish_inputs: Mapping[str, Layout] | None = None,
    bind: Mapping[str, str] | None = None,
    like: tuple[Order, ...] | None = None,
    has_board: bool = True,
) -> Plan:
    """Plan the fold of `load` over `axes` of the same-shaped `inputs`.

    `outputs` are `out`, `partner` or both, with size 1 on `axes`. A plain fold stores `finish`, an
    expression of the variable `total` and of `finish_inputs`. Those have the shape of `out`, which
    may be the very same view as one of them. Other variables of either expression are scalars.

    The plan's `order` has an `Order` for each pass. It is `like`, another plan's, unless that is
    impossible or much slower for these inputs. Unless it `has_board`, a pass joins no parts itself.
    """
    if next(iter(outputs.values())).size == 0:
        return Plan(order=())
    assert fold.op is not None or not finish_inputs
    plan = Plan()
    orders: tuple[Order, ...] = ()
    binding = dict(bind or {})
    sources = dict(inputs)
    # The weight of a step along each axis in the flat index of the reduced axes.
    shape = next(iter(inputs.values())).shape
    weights = {axis: math.prod(shape[later] for later in axes if later > axis) for axis in axes}
    while True:
        number = len(orders)
        wanted = like[number] if like and number < len(like) and like[:number] == orders else None
        if wanted and _is_run(fold, sources, axes, weights, wanted.axes):
            run = wanted.axes
        else:
            run, wanted = _next_run(fold, sources, axes, weights), None
        step = _Pass(traits, fold, load, sources, run, wanted, first=not orders)
        orders += (step.order,)
        weight = weights[run[-1]] if run else 0
        if step.is_last(axes) and (has_board or step.parts == 1):
            # Broadcasting gives them a stride of 0 along the line.
            arrays = {
                name: each.broadcast(each.shape) for name, each in (finish_inputs or {}).items()
            }
            arrays |= outputs
            binding |= {name: (bind or {}).get(name, name) for name in arrays}
            if step.parts > 1:
                arrays["board"], binding["board"] = step.board(), f"{label} board"
                plan += Plan(scratch={binding["board"]: step.board_bytes})
            plan += step.plan(arrays, weight, finish, binding, label, last=True)
            return Plan(plan.launches, plan.scratch, order=orders)
        partials = step.partials()
        names = {name: f"{label} {name} {number}" for name in partials}
        sizes = {names[name]: each.size * each.dtype.itemsize for name, each in partials.items()}
        plan += Plan(scratch=sizes) + step.plan(partials, weight, None, binding | names, label)
        weights.update(dict.fromkeys(run, 0))
        # Under the usual name, later passes share the program of a plain first one.
        is_taken = "x0" in (finish_inputs or ()) or (finish and "x0" in finish.variables())
        load = variable("partials" if is_taken else "x0", fold.dtype)
        renamed = {"out": load.name, "partner": "carried"}
        sources = {renamed[name]: layout for name, layout in partials.items()}
        binding = {renamed[name]: scratch for name, scratch in names.items()}


def _next_run(
    fold: Fold, sources: Mapping[str, Layout], axes: Shape, weights: Mapping[int, int]
) -> Shape:
    """Return the innermost reduced axes that one stride can cover, outermost first."""
    shape = next(iter(sources.values())).shape
    left = tuple(axis for axis in sorted(axes) if shape[axis] != 1)
    if len(left) > 1 and not fold.ordered:
        left = tuple(axis for axis in memory_order(_leader(sources)) if axis in left)
    while 0 not in shape and not _merges(fold, sources, weights, left):
        left = left[1:]
    return left


def _is_run(
    fold: Fold, sources: Mapping[str, Layout], axes: Shape, weights: Mapping[int, int], run: Shape
) -> bool:
    """Tell whether the next pass could fold `run`, and would get on by it."""
    if fold.ordered or not run:
        return run == _next_run(fold, sources, axes, weights)
    shape = next(iter(sources.values())).shape
    is_left = all(axis in axes and shape[axis] > 1 for axis in run)
    return is_left and 0 not in shape and _merges(fold, sources, weights, run)


def _merges(
    fold: Fold, sources: Mapping[str, Layout], weights: Mapping[int, int], run: Shape
) -> bool:
    """Tell whether one stride in each array covers `run`."""
    if len(run) <= 1:
        return True
    layouts = [layout.select(run) for layout in sources.values()]
    if fold.ordered:
        # The flat index must advance evenly along the run as well.
        layouts.append(layouts[0]._replace(strides=tuple(weights[axis] for axis in run)))
    return len(merge_axes(layouts)[0].shape) <= 1


def _leader(sources: Mapping[str, Layout]) -> Layout:
    """Return the array that covers the most memory, which the loops should follow."""
    return max(sources.values(), key=lambda layout: layout.extent[1] - layout.extent[0])


class _Pass:
    """The fold of one run of axes."""

    def __init__(
        self,
        traits: Traits,
        fold: Fold,
        load: Expression,
        sources: Mapping[str, Layout],
        run: Shape,
        wanted: Order | None,
        first: bool,
    ) -> None:
        self.traits = traits
        self.fold = fold
        self.load = cast(load, fold.dtype)
        self.sources = sources
        self.run = run
        self.first = first
        self.leader = _leader(sources)
        self.others = [axis for axis in memory_order(self.leader) if axis not in run]
        self.length = math.prod(self.leader.shape[axis] for axis in run)
        self.read = read = [name for name in sources if name != "carried"]
        self.lanes = _own_lanes(traits, self.load, tuple([sources[name].dtype for name in read]))
        nest = self._nest({})
        across = runs_across(traits, nest, read, self.lanes)
        if (
            wanted
            and can_follow(traits, nest, wanted, has_vectors=self.lanes > 1)
            and (wanted.across == across or not goes_against_memory(nest, read, wanted.across))
        ):
            self.order = wanted
        else:
            lanes = self.lanes if traits.is_cpu else self._operands(nest, across, {}).lanes
            as_rows = fold.op is not None
            self.order = choose_order(
                traits, nest, run, across, lanes, as_rows, fold.ordered, fold.needs_tree
            )
        self.across, self.parts = self.order.across, self.order.parts
        self.lines = math.prod(nest.shape[1:])
        if not self.across:
            self.lanes = self.order.lanes

    def is_last(self, axes: Shape) -> bool:
        """Tell whether nothing is left to reduce after this pass."""
        left = (self.leader.shape[axis] for axis in axes if axis not in self.run)
        is_whole = self.parts == 1 or joins_own_parts(self.traits, self.order, self.lines)
        return is_whole and all(size == 1 for size in left)

    @property
    def board_bytes(self) -> int:
        """The size of the board of reduce_parts.h."""
        return self.lines * self.parts * _post_words(self.fold) * 4

    def board(self) -> Layout:
        """Lay out the first words of the posts on that board."""
        posts, words = self.partials()["out"], _post_words(self.fold)
        return Layout(posts.shape, tuple(words * each for each in posts.strides), dtypes.UINT32)

    def partials(self) -> dict[str, Layout]:
        """Lay out this pass's results; the run's last axis numbers the parts."""
        shape = [1 if axis in self.run else size for axis, size in enumerate(self.leader.shape)]
        shape[self.run[-1]] = self.parts
        order = [*self.run, *self.others] if self.across else [*self.others, *self.run]
        held = {"out": self.fold.dtype, "partner": self.fold.partner}
        return {
            name: dense(tuple(shape), dtype, order)
            for name, dtype in held.items()
            if dtype is not None
        }

    def plan(
        self,
        arrays: Mapping[str, Layout],
        weight: int,
        finish: Expression | None,
        bind: Mapping[str, str],
        label: str,
        last: bool = False,
    ) -> Plan:
        """Plan the launch. `arrays` are its outputs, and the inputs of `finish`."""
        fold, traits = self.fold, self.traits
        arrays, bind = dict(arrays), dict(bind)
        if fold.partner is not None:
            # Every pass runs one program, so arrays that it will not touch get stand-ins.
            spare = arrays["partner"]
            missing = {"out": fold.dtype} if "out" not in arrays else {}
            missing |= {"carried": fold.partner} if self.first else {}
            for name, dtype in missing.items():
                arrays[name] = Layout(spare.shape, (0,) * len(spare.shape), dtype)
                bind[name] = bind["partner"]
        total = variable("total", fold.dtype)
        finish = cast(total if finish is None else finish, arrays["out"].dtype)
        nest = self._nest(arrays)
        variables = _variables(fold, self.load, finish)
        scalars = {name: dtype for name, dtype in variables if name not in nest.layouts}
        operands = self._operands(nest, self.across, scalars)
        if not self.across and operands.lanes != self.lanes:
            operands = nest.with_loose_lanes(operands, self.lanes, self.read)
        together = _STREAMS if self._shared(nest) else 1
        split = split_in_order(traits, nest, self.order, operands.lanes, together)
        flags = {"weight": weight, "first_pass": self.first, "last_pass": last}
        steps: _Steps = ()
        if "board" in arrays:
            flags["parts"] = self.parts
        if traits.is_cpu:
            flags["burst"] = self._burst(nest)
            operands, steps = self._for_strides(nest, operands)
        spec = (operands, self.across, split.group_size, steps)
        source = _source(traits, fold, self.load, finish, *spec)
        return nest.launch(
            traits,
            operands,
            source,
            "reduce",
            groups=split.groups,
            group_size=split.group_size,
            params={**split.params, **flags},
            bind=bind,
            label=label if self.first else f"{label} (of parts)",
            reach=max(each.reach for name, each in nest.layouts.items() if name != "board"),
        )

    def _for_strides(self, nest: Nest, operands: Operands) -> tuple[Operands, _Steps]:
        """Return a CPU's operands, and the strides between lanes that its program expects."""
        axis = int(self.across)
        gathered = nest.with_gathers(operands, **dict.fromkeys(nest.layouts, axis))
        strided = (name for name, _, how in gathered.inputs if how == "strided")
        # Only a broadcast beside another array is likely enough to have a program of its own.
        may_repeat = len(self.read) > 1 and nest.length(axis) > 1
        shared = self._shared(nest)
        steps = tuple(
            (name, nest.stride(name, axis) != 0 or not may_repeat, name in shared)
            for name in sorted(self.read)
        )
        return operands.accessed("strided", *{*strided} & {*self.read}), steps

    def _shared(self, nest: Nest) -> list[str]:
        """Return the arrays that a CPU can load once for several lines."""
        if self.across or len(self.read) < 2 or nest.length(1) < _STREAMS:
            return []
        return [name for name in self.read if nest.stride(name, 0) and not nest.stride(name, 1)]

    def _burst(self, nest: Nest) -> int:
        """Return how many positions of one line a CPU takes before it turns to another."""
        itemsize = self.leader.dtype.itemsize
        is_cached = self.leader.size * itemsize < _LEAST_STREAMED_BYTES
        if not self.across:
            if is_cached or self.traits.prefers_one_stream:
                return self.order.part_length or 1
            return _BLOCK_VECTORS * self.lanes if self.fold.ordered else _BURST_BYTES // itemsize
        if is_cached:
            return _STREAMS
        # Several rows from within one page would look like no stream at all.
        shares_pages = _BURST_BYTES < nest.length(1) * itemsize < _PAGE_BYTES
        return 1 if shares_pages else _STREAMS

    def _nest(self, arrays: Mapping[str, Layout]) -> Nest:
        layouts = dict(sorted({**self.sources, **arrays}.items()))
        strides = {
            name: layout.strides[self.run[-1]] for name, layout in layouts.items() if self.run
        }
        return Nest.merged(layouts, self.others).around(self.length, strides)

    def _operands(self, nest: Nest, across: bool, scalars: Mapping[str, DType]) -> Operands:
        return nest.operands(
            self.traits,
            self.lanes,
            axis=int(across),
            outputs=("out", "partner", "board"),
            scalars=scalars,
            one_at_a_time=[name for name in nest.layouts if name not in self.read],
        )


def _post_words(fold: Fold) -> int:
    """Return room for a `Result`: one accumulator, or else up to three, or one and a position."""
    nbytes = fold.dtype.itemsize if fold.op is not None else max(16, 3 * fold.dtype.itemsize)
    return ceil_div(nbytes, 4)


@cached
def _own_lanes(traits: Traits, load: Expression, stored: tuple[DType, ...]) -> int:
    # Two registers a vector give a CPU two independent chains of additions.
    return vector_lanes(traits, stored, load.dtypes(), registers=2)


@cached
def _variables(fold: Fold, load: Expression, finish: Expression) -> list[tuple[str, DType]]:
    """Return the arrays and scalars that a pass reads, by name."""
    variables = load.variables() | finish.variables() | dict(fold.scalars)
    return sorted(each for each in variables.items() if each[0] != "total")


@cached
def _source(
    traits: Traits,
    fold: Fold,
    load: Expression,
    finish: Expression,
    operands: Operands,
    across: bool,
    group_size: int,
    steps: _Steps,
) -> str:
    lanes, is_cpu = operands.lanes, traits.is_cpu
    source = Source()
    has_room = load.is_brief() and fold.dtype.itemsize <= 4
    turns = _LOADS_IN_FLIGHT * (2 if has_room and loads_little(traits, across, lanes) else 1)
    source.define(CPU=is_cpu, ACROSS=across, GROUP=group_size, STRIP=STRIP, TURNS=turns)
    source.define(BRIEF=load.is_brief() and (fold.partner is None or (is_cpu and fold.ordered)))
    shares = any(is_shared for _, _, is_shared in steps)
    if is_cpu:
        uses = (f"EACH({name}, {step:d}, {is_shared:d})" for name, step, is_shared in steps)
        source.add(f"#define STEPS(EACH) {' '.join(uses)}")
        source.define(SHARES=shares)
    source.define(STREAMS=_STREAMS, **dict(fold.macros))
    declare_accumulator(source, fold.dtype, lanes, fold.neutral)
    if across or shares:
        # The next page is in a row that is being read already.
        source.forgo_read_ahead()
    operands.declare(source)
    operands.declare_reader(source, "evaluate", load)
    for name in fold.functions:
        scalar, vector = (source.generic(name, fold.dtype, width) for width in (1, lanes))
        source.define(**{name: scalar, f"{name}_lanes": vector})
    if fold.op is not None:
        a, b = variable("a", fold.dtype), variable("b", fold.dtype)
        source.function("combine", apply(fold.op, a, b), 1, a, b)
        source.function("combine_lanes", apply(fold.op, a, b), lanes, a, b)
        _declare_finish(source, finish, operands)
    source.include("lines.h")
    source.include(fold.header)
    if not is_cpu:
        # Neighbouring lines are joined all at once, if local memory has room for their vectors.
        room = min(traits.local_memory, _MOST_JOINED_BYTES) // (group_size * fold.dtype.itemsize)
        joins_parts = any(name == "board" for name, _, _ in operands.outputs)
        at_once = across and fold.op is not None and 1 < lanes <= room
        source.define(JOINS_LANES=at_once, JOINS_PARTS=joins_parts)
        joined = ("acc_lanes", "combine_lanes(a, b)") if at_once else ("Result", "merge(a, b, at)")
        source.add(f"typedef {joined[0]} Joined;")
        shuffles = can_shuffle(traits, across)
        declare_join(source, "join", *joined, shuffles=shuffles, context="Cursor at")
        if joins_parts:
            source.define(MOST_BLOCKS=f'"{MOST_JOINED_BLOCKS}"')
            source.include("reduce_parts.h")
    source.include("reduce.cl")
    return source.text()


def _declare_finish(source: Source, finish: Expression, operands: Operands) -> None:
    """Append `finish(total, at)`, which is one result, given the cursor on its line."""
    scalars = dict(operands.scalars)
    lines = []
    for name in (name for name in finish.variables() if name != "total"):
        value = f"at.{name}" if name in scalars else f"{name}_load(at.{name})"
        lines.append(f"const {name}_value {name} = {value};")
    for name, step in (step for node in finish.nodes() for step in node.steps):
        lines.append(f"const {c_types.value_type(step.dtype)} {name} = {source.render(step, 1)};")
    body = "".join(f"    {line}\n" for line in (*lines, f"return {source.render(finish, 1)};"))
    source.add(f"INLINE out_value finish(acc_value total, Cursor at)\n{{\n{body}}}")


def declare_accumulator(source: Source, dtype: DType, lanes: int, neutral: float) -> None:
    """Append the `acc_` types, NEUTRAL, and LANE_NUMBERS, which counts up from 0."""
    source.typedef("acc", dtype, lanes)
    source.add(f"typedef {c_types.mask_type(dtype)} acc_step;")
    source.define(
        NEUTRAL=c_types.literal(neutral, dtype, lanes),
        LANE_NUMBERS=c_types.lane_numbers(dtype, lanes),
    )
