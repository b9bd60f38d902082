"""The planner for fused kernels that have several results, or that fold rows and use the totals.

The statements are sorted into sweeps along a row, with the folds and whatever the whole row shares
between them. A value that a later sweep needs is held, so nothing is read or computed twice.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from clarray._kernels.codegen import c_types, lines, templates
from clarray._kernels.codegen.cursor import Nest, Operands
from clarray._kernels.codegen.expression import Expression, apply, variable
from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import cached, vector_lanes
from clarray._kernels.codegen.source import Source
from clarray._kernels.codegen.team_join import can_shuffle, declare_join
from clarray._kernels.elementwise.elementwise import bypasses_cache
from clarray._kernels.reduce.order import (
    MOST_HELD_PER_ITEM,
    Order,
    can_follow,
    goes_against_memory,
    longest_row,
    split_in_order,
)
from clarray._kernels.reduce.reduce import Fold
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types.layout import Layout, ceil_div, ceil_power_of_two, memory_order

# Each fold has its own local memory on a GPU.
MOST_FOLDS = 4

_CPU_TASK_ELEMENTS = 1 << 14
_LEAST_TURNS = 4
# The reduction engine leaves a member two vectors of a short row, so one program takes them all.
_LEAST_ORDERED_TURNS = 2
# A GPU gives loads and stores sweeps of their own, so that the loads are in flight together.
_LOAD, _COMPUTE, _STORE = range(3)


class Statement(NamedTuple):
    """Gives `name` to a value, or with a fold to its total along the row."""

    name: str
    value: Expression
    fold: Fold | None = None


class _Loops(NamedTuple):
    """What a program must know of its loops."""

    group_size: int
    # The most vectors that a work-item takes from one row.
    turns: int
    # Whether a fold takes a vector's lanes one after another.
    in_sequence: bool
    in_place: bool


@fitted
def plan_rows(
    traits: Traits,
    statements: tuple[Statement, ...],
    inputs: Mapping[str, Layout],
    outputs: Mapping[str, tuple[Layout, str]],
    line: int | None,
    label: str,
    order: Order | None = None,
    in_place: bool = False,
) -> Plan | None:
    """Plan `statements`, whose rows run along the axis `line` if they need rows at all.

    `outputs` has each array's layout and the name of its value. All layouts have one shape. With
    `in_place`, an output may be the very same view as an input.

    Folds keep `order`, that of the single-pass reductions that they stand for. There is no plan if
    they cannot, if that would go against the memory, or if the rows are too long to hold.
    """
    assert (order is not None) == any(each.fold for each in statements)
    layouts = {**inputs, **{name: layout for name, (layout, _) in outputs.items()}}
    axes = memory_order(list(layouts.values())[-1])
    nest = Nest.merged(layouts, [axis for axis in axes if axis != line])
    if line is not None:
        strides = {name: layout.strides[line] for name, layout in layouts.items()}
        nest = nest.around(next(iter(layouts.values())).shape[line], strides)
    shared = tuple(name for name in layouts if not nest.stride(name, 0))
    known = {*inputs, *(each.name for each in statements)}
    used = {name: dtype for each in statements for name, dtype in each.value.variables().items()}
    scalars = {name: dtype for name, dtype in used.items() if name not in known}
    computed = {dtype for each in statements for dtype in each.value.dtypes()}
    stored = [layout.dtype for layout in layouts.values()]
    lanes = vector_lanes(traits, stored, computed, registers=1 if line is None else 2)
    if line is not None and nest.length(0) > longest_row(traits):
        return None
    vectors = [name for name in layouts if name not in shared]
    if order is not None:
        if line is None or not _can_keep(traits, nest, vectors, order, has_vectors=lanes > 1):
            return None
        # A CPU computes in vectors even where it must add one value at a time.
        lanes = lanes if traits.is_cpu and order.lanes == 1 else order.lanes
    operands = nest.operands(
        traits, lanes, outputs=tuple(outputs), scalars=scalars, one_at_a_time=shared
    )
    if order is not None and operands.lanes != lanes:
        operands = nest.with_loose_lanes(operands, lanes, vectors)
    split, turns = _split(traits, nest, operands.lanes, order, whole=line is not None)
    in_sequence = order is not None and order.lanes < lanes
    loops = _Loops(split.group_size, turns, in_sequence, in_place)
    results = tuple((name, value) for name, (_, value) in outputs.items())
    return nest.launch(
        traits,
        operands,
        _source(traits, statements, results, operands, shared, loops),
        "rows",
        groups=split.groups,
        group_size=split.group_size,
        params={**split.params, **_cache_params(traits, nest, tuple(outputs))},
        label=label,
    )


def _cache_params(traits: Traits, nest: Nest, outputs: tuple[str, ...]) -> dict[str, int]:
    return {"bypasses_cache": bypasses_cache(nest, outputs[-1])} if traits.is_cpu else {}


def _can_keep(
    traits: Traits, nest: Nest, vectors: list[str], order: Order, has_vectors: bool
) -> bool:
    """Tell whether a kernel that holds whole rows can fold them in `order`, at a fair speed."""
    return (
        order.parts == 1
        and can_follow(traits, nest, order, has_vectors)
        and (traits.is_cpu or order.part_length <= order.team * MOST_HELD_PER_ITEM)
        and not (order.across and goes_against_memory(nest, vectors, across=False))
    )


def _split(
    traits: Traits, nest: Nest, lanes: int, order: Order | None, whole: bool
) -> tuple[lines.Split, int]:
    """Share out the rows, in parts unless `whole`; also return the most vectors an item takes."""
    length = nest.length(0)
    if traits.is_cpu:
        part = min(length, longest_row(traits))
        strip = max(1, _CPU_TASK_ELEMENTS // part)
        return lines.split_among_cores(traits, nest, strip, part), longest_row(traits) // lanes
    vectors, group_size = length // lanes, traits.group_size
    if order is not None:
        # A team is joined alike, whether its members lie across lines or along one.
        turns = max(_LEAST_ORDERED_TURNS, ceil_power_of_two(ceil_div(vectors, order.team)))
        return split_in_order(traits, nest, order._replace(across=False), lanes), turns
    turns = max(_LEAST_TURNS, ceil_power_of_two(ceil_div(vectors, group_size)) if whole else 0)
    team = min(group_size, ceil_power_of_two(ceil_div(vectors, turns)))
    slots = lines.count_slots(nest, False, lanes)
    return lines.split_among_teams(nest, slots, group_size, team, team * turns * lanes), turns


@cached
def _source(
    traits: Traits,
    statements: tuple[Statement, ...],
    results: tuple[tuple[str, str], ...],
    operands: Operands,
    shared: tuple[str, ...],
    loops: _Loops,
) -> str:
    lanes, is_cpu = operands.lanes, traits.is_cpu
    source = Source()
    source.define(CPU=is_cpu, ACROSS=False, GROUP=loops.group_size, TURNS=loops.turns)
    source.define(IN_SEQUENCE=loops.in_sequence, IN_PLACE=loops.in_place)
    source.define(LANE_LIST=", ".join(map(str, range(lanes))))
    operands.declare(source)
    source.include("lines.h")
    source.include("past_cache.h")
    source.include("rows.h")
    folds = {each.name: each.fold for each in statements if each.fold}
    for name, fold in folds.items():
        assert fold.op is not None
        a, b = variable("a", fold.dtype), variable("b", fold.dtype)
        source.function(f"{name}_combine", apply(fold.op, a, b), 1, a, b)
        source.function(f"{name}_combine_lanes", apply(fold.op, a, b), lanes, a, b)
        neutral = c_types.literal(fold.neutral, fold.dtype, lanes)
        text = templates.read("rows_fold.h")
        source.add(templates.specialise(text, fold.dtype, lanes, NAME=name, NEUTRAL=neutral))
        if not is_cpu:
            kind, combined = f"{name}_value", f"{name}_combine(a, b)"
            declare_join(source, f"{name}_join", kind, combined, shuffles=can_shuffle(traits))
    source.add(f"#define FOLDS(EACH) {' '.join(f'EACH({name})' for name in folds)}")
    body = _Body(source, statements, results, operands, shared, is_cpu, loops.in_place).lines()
    source.add(" \\\n    ".join(["#define STATEMENTS", *body]))
    source.include("rows.cl")
    return source.text()


class _Body:
    """The C statements for one row, in the words of rows.h.

    Stage n is what rows share and is known after n rounds of folds, and then some sweeps.
    """

    def __init__(
        self,
        source: Source,
        statements: tuple[Statement, ...],
        results: tuple[tuple[str, str], ...],
        operands: Operands,
        shared: tuple[str, ...],
        is_cpu: bool,
        in_place: bool,
    ) -> None:
        self._lanes, self._is_cpu = operands.lanes, is_cpu
        # The first stage at which each value can be had, and the values that vary along a row.
        ready = {name: 0 for name, *_ in operands.inputs + operands.scalars}
        varying = {name for name, *_ in operands.inputs if name not in shared}
        for name, value, fold in statements:
            ready[name] = max([0, *(ready[x] for x in value.variables())]) + (fold is not None)
            if fold is None and varying & value.variables().keys():
                varying.add(name)
        self._varying = varying
        # Both are filled from the last statement to the first.
        self._between: dict[int, list[str]] = defaultdict(list)
        self._sweeps: dict[tuple[int, int], list[str]] = defaultdict(list)
        self._needed: dict[str, set[tuple[int, int]]] = defaultdict(set)
        self._declarations: list[str] = []

        # In place, all is loaded by the first stage that stores.
        stores = [ready[name] for array, name in results if in_place and array not in shared]
        self._last_load = min(stores, default=MOST_FOLDS)
        for array, name in results:
            if array in shared:
                first = name if self._lanes == 1 else f"{name}.s0"
                self._between[ready[name]].append(f"STORE_ONCE({array}, {first});")
            else:
                self._sweep(ready[name], _STORE, f"STORE({array}, {name});", name)
        for name, value, fold in reversed(statements):
            text, reads = source.render(value, self._lanes), value.variables()
            kind = c_types.value_type(value.dtype, self._lanes)
            if fold:
                self._declarations.append(f"{kind} {name}_running = {name}_start();")
                self._sweep(ready[name] - 1, _COMPUTE, f"ABSORB({name}, {text});", *reads)
                self._between[ready[name]].append(f"const {kind} {name} = ({kind})(TOTAL({name}));")
            elif name in varying:
                self._define(name, kind, text, _COMPUTE, *reads)
            else:
                self._between[ready[name]].append(f"const {kind} {name} = {text};")
        written = {array for array, _ in results}
        if in_place and written.intersection(shared) and set(shared) - written:
            self._between[0].append("AWAIT_LOADS();")
        for name, *_ in operands.inputs:
            if name in varying:
                self._define(name, f"{name}_lanes", f"LOAD({name})", _LOAD)
            else:
                self._between[0].append(f"const {name}_lanes {name} = LOAD_ONCE({name});")
        if is_cpu and len(self._sweeps) > 1:
            fetched = (name for name, *_ in operands.inputs if name in varying)
            self._sweeps[sorted(self._sweeps)[1]] += (f"FETCH_NEXT_ROW({x});" for x in fetched)
        for name, _ in operands.scalars:
            self._between[0].append(f"const {name}_lanes {name} = SCALAR({name});")

    def lines(self) -> list[str]:
        """Return the statements in order."""
        lines = list(self._declarations)
        for stage in range(MOST_FOLDS + 1):
            lines += reversed(self._between[stage])
            for key in sorted(key for key in self._sweeps if key[0] == stage):
                sweep = "LOAD_SWEEP {" if key[1] == _LOAD else "SWEEP {"
                lines += [sweep, *(f"    {x}" for x in reversed(self._sweeps[key])), "}"]
        return lines

    def _key(self, stage: int, phase: int) -> tuple[int, int]:
        return stage, _COMPUTE if self._is_cpu else phase

    def _sweep(self, stage: int, phase: int, line: str, *reads: str) -> None:
        key = self._key(stage, phase)
        self._sweeps[key].append(line)
        for name in self._varying.intersection(reads):
            self._needed[name].add(key)

    def _define(self, name: str, kind: str, text: str, phase: int, *reads: str) -> None:
        """Compute a value in the stage that first needs it, and hold it for later sweeps."""
        stage = min(self._needed[name])[0]
        if phase == _LOAD:
            stage = min(stage, self._last_load)
        later = sorted(self._needed[name] - {self._key(stage, phase)})
        for key in later:
            self._sweeps[key].append(f"const {kind} {name} = {name}_held[turn];")
        if later:
            self._declarations.append(f"{kind} {name}_held[TURNS];")
            self._sweep(stage, phase, f"{name}_held[turn] = {name};")
        self._sweep(stage, phase, f"const {kind} {name} = {text};", *reads)
