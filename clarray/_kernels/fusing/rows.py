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
from clarray._kernels.codegen.planning import cached, vector_lanes
from clarray._kernels.codegen.source import Source
from clarray._kernels.codegen.team_join import can_shuffle, declare_join
from clarray._kernels.reduce.reduce import Fold
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types.layout import Layout, ceil_div, ceil_power_of_two, memory_order

# Each fold has its own local memory on a GPU.
MOST_FOLDS = 4

_LONGEST_CPU_ROW = 8192
_CPU_TASK_ELEMENTS = 1 << 14
_MOST_HELD_PER_ITEM = 32
_LEAST_TURNS = 4
# A GPU gives loads and stores sweeps of their own, so that the loads are in flight together.
_LOAD, _COMPUTE, _STORE = range(3)


class Statement(NamedTuple):
    """Gives `name` to a value, or with a fold to its total along the row."""

    name: str
    value: Expression
    fold: Fold | None = None


def longest_row(traits: Traits) -> int:
    """Return the length of the longest row that a work-item or a group can hold."""
    return _LONGEST_CPU_ROW if traits.is_cpu else traits.group_size * _MOST_HELD_PER_ITEM


def plan_rows(
    traits: Traits,
    statements: tuple[Statement, ...],
    inputs: Mapping[str, Layout],
    outputs: Mapping[str, tuple[Layout, str]],
    line: int | None,
    label: str,
) -> Plan:
    """Plan `statements`, whose rows run along the axis `line` if they need rows at all.

    `outputs` has each array's layout and the name of its value. All layouts have one shape.
    """
    layouts = {**inputs, **{name: layout for name, (layout, _) in outputs.items()}}
    order = memory_order(list(layouts.values())[-1])
    nest = Nest.merged(layouts, [axis for axis in order if axis != line])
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
    operands = nest.operands(
        traits, lanes, outputs=tuple(outputs), scalars=scalars, one_at_a_time=shared
    )
    split, turns = _split(traits, nest, operands.lanes, whole=line is not None)
    results = tuple((name, value) for name, (_, value) in outputs.items())
    return nest.launch(
        traits,
        operands,
        _source(traits, statements, results, operands, shared, split.group_size, turns),
        "rows",
        groups=split.groups,
        group_size=split.group_size,
        params=split.params,
        label=label,
    )


def _split(traits: Traits, nest: Nest, lanes: int, whole: bool) -> tuple[lines.Split, int]:
    """Share out the rows, in parts unless `whole`; also return the most vectors an item takes."""
    length = nest.length(0)
    if traits.is_cpu:
        part = min(length, _LONGEST_CPU_ROW)
        strip = max(1, _CPU_TASK_ELEMENTS // part)
        return lines.split_among_cores(traits, nest, strip, part), _LONGEST_CPU_ROW // lanes
    vectors, group_size = length // lanes, traits.group_size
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
    group_size: int,
    turns: int,
) -> str:
    lanes, is_cpu = operands.lanes, traits.is_cpu
    source = Source()
    source.define(CPU=is_cpu, ACROSS=False, GROUP=group_size, TURNS=turns)
    source.define(LANE_LIST=", ".join(map(str, range(lanes))))
    operands.declare(source)
    source.include("lines.h")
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
    body = _Body(source, statements, results, operands, shared, is_cpu).lines()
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
        for name, *_ in operands.inputs:
            if name in varying:
                self._define(name, f"{name}_lanes", f"LOAD({name})", _LOAD)
            else:
                self._between[0].append(f"const {name}_lanes {name} = LOAD_ONCE({name});")
        for name, _ in operands.scalars:
            self._between[0].append(f"const {name}_lanes {name} = SCALAR({name});")

    def lines(self) -> list[str]:
        """Return the statements in order."""
        lines = list(self._declarations)
        for stage in range(MOST_FOLDS + 1):
            lines += reversed(self._between[stage])
            for key in sorted(key for key in self._sweeps if key[0] == stage):
                lines += ["SWEEP {", *(f"    {x}" for x in reversed(self._sweeps[key])), "}"]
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
        later = sorted(self._needed[name] - {self._key(stage, phase)})
        for key in later:
            self._sweeps[key].append(f"const {kind} {name} = {name}_held[turn];")
        if later:
            self._declarations.append(f"{kind} {name}_held[TURNS];")
            self._sweep(stage, phase, f"{name}_held[turn] = {name};")
        self._sweep(stage, phase, f"const {kind} {name} = {text};", *reads)
