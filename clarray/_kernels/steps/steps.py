"""The planner for runs of small operations: one work-group walks a table of steps (see steps.cl).

A program holds each kind of step once. Shapes, strides, offsets and scalars are all in the table.
"""

import functools
import math
import struct
from collections.abc import Iterable, Mapping, Sequence
from operator import mul
from typing import Any, NamedTuple

from clarray._kernels.codegen import c_types, templates
from clarray._kernels.codegen.cursor import Nest
from clarray._kernels.codegen.expression import Expression, apply, cast, variable
from clarray._kernels.codegen.lines import WARP
from clarray._kernels.codegen.planning import cached, launch, vector_lanes
from clarray._kernels.codegen.scalar_ops import depends_on_lanes
from clarray._kernels.codegen.source import Source
from clarray._kernels.codegen.team_join import can_shuffle, declare_join
from clarray._kernels.reduce.order import LARGEST_STEP_TEAM
from clarray._kernels.reduce.reduce import Fold
from clarray._runtime.launch import Launch
from clarray._runtime.traits import Traits
from clarray._types.dtypes import DType, value_dtype
from clarray._types.layout import Layout, ceil_div, memory_order, round_up
from clarray._types.records import record_of
from clarray._types.sizes import pack

# How many buffers one launch can reach.
SLOTS = 24
# The numbers of steps and of the work-items that they need, and where the table's sections after
# the rows start.
HEADER = struct.Struct("6i8x")
ALL_ITEMS = 2**30

_RANK = 4
_FARTHEST_ELEMENT = 2**31 - 1
# One core, or one GPU work-group, takes about as long for this many elements as for a launch.
_MOST_ELEMENTS = 1 << 15
_MOST_GPU_ELEMENTS = 1 << 13
# NVIDIA's may take more of plain arithmetic: so many operations, with these for a load or a store.
_MOST_PLAIN_GPU_WORK = 400_000
_DENSE_WORK = 2
_STRIDED_WORK = 16
_MOST_GPU_ROUNDS = 4
# How many elements a GPU work-item has in flight, in brief arithmetic and in longer chains of it.
_BRIEF_TURNS = 4
_PLAIN_TURNS = 2
_FOLD_TURNS = 4
# Up to this many elements have a work-item each.
_MOST_SINGLE_TURNS = 256
# `tests/lane_sweep.py` finds that this driver's built-ins give the same bits in any vector.
_STEADY_DRIVER = "Portable Computing Language 3.0"

_Dtypes = tuple[tuple[str, DType], ...]


class _Spec(NamedTuple):
    """All that the code of a step depends on."""

    traits: Traits
    load: Expression
    inputs: _Dtypes
    out: DType
    scalars: _Dtypes
    # The number of axes in a GPU's loops; 0 on a CPU, whose loops serve any.
    rank: int
    # For a reduction.
    fold: Fold | None = None
    finish: Expression | None = None
    extras: _Dtypes = ()
    # How many running totals a work-item keeps along a line; 0 if a CPU goes across the lines.
    totals: int = 0


class Kind:
    """What a program must hold to take a step. It is made once, and compared by identity."""

    def __init__(self, spec: _Spec) -> None:
        self.spec = spec
        # Whether a planner has accepted an operation of this kind.
        self.was_planned = False
        used = [spec.out, *(dtype for _, dtype in spec.inputs + spec.extras)]
        computed = spec.load.dtypes() | (spec.finish.dtypes() if spec.finish else set())
        self.lanes = vector_lanes(spec.traits, used, computed) if spec.traits.is_cpu else 1
        # Whether a CPU takes whole vectors or else single elements, and never gathers.
        is_narrow = any(record_of(dtype).is_narrow_float for dtype in used)
        self.is_plain = self.lanes > 1 and spec.load.is_plain() and not is_narrow
        self.turns = _turns(spec)

    @functools.cached_property
    def text(self) -> str:
        """Its code, by which kinds are put in the same order in every process."""
        source = Source()
        _declare_step(source, "step", self)
        return source.text()


class Step(NamedTuple):
    """An operation as a step."""

    kind: Kind
    row: bytes
    elements: int
    # How many work-items take part, if a group has so many.
    items: int


def _turns(spec: _Spec) -> int:
    """Return how many elements, or vectors of a line, a GPU work-item loads at once."""
    if not spec.load.is_plain():
        return 1
    if spec.fold is not None:
        return max(1, _FOLD_TURNS // max(spec.totals, 1))
    return _BRIEF_TURNS if spec.load.is_brief() else _PLAIN_TURNS


@cached
def _kind(*spec: Any) -> Kind:
    return Kind(_Spec(*spec))


def is_tied_to_lanes(traits: Traits, *expressions: Expression | None) -> bool:
    """Tell whether the bits of any of `expressions` might change in a kernel with other vectors."""
    if not traits.is_cpu or traits.driver.startswith(_STEADY_DRIVER):
        return False
    nodes = (node for each in expressions if each is not None for node in each.nodes())
    return any(node.op and depends_on_lanes(node.op, node.operands[-1].dtype) for node in nodes)


def describe_map(
    traits: Traits,
    expression: Expression,
    inputs: Mapping[str, Layout],
    out: Layout,
    scalars: Mapping[str, DType],
) -> Step | None:
    """Describe `out = expression`, if it can be a step. The inputs have the shape of `out`."""
    size = out.size
    layouts = [*inputs.values(), out]
    if _is_too_large(traits, size, expression, layouts) or is_tied_to_lanes(traits, expression):
        return None
    if len(out.shape) > 1:
        layouts = [*Nest.merged({**inputs, "out": out}, memory_order(out)).layouts.values()]
    shape = layouts[0].shape
    rank = 0 if traits.is_cpu else max(len(shape), 1)
    kind = _kind(traits, expression, _dtypes(inputs), out.dtype, tuple(scalars.items()), rank)
    if traits.is_cpu and len(shape) > 1 and shape[0] < kind.lanes <= shape[1]:
        layouts = [layout.select([1, 0, *range(2, len(shape))]) for layout in layouts]
    team = size if size <= _MOST_SINGLE_TURNS else round_up(ceil_div(size, kind.turns), WARP)
    return _step(kind, layouts, size, min(team, _group_size(traits)))


def describe_fold(
    traits: Traits,
    fold: Fold,
    orders: Any,
    load: Expression,
    inputs: Mapping[str, Layout],
    finish: Expression,
    extras: Mapping[str, Layout],
    out: Layout,
    scalars: Mapping[str, DType],
) -> Step | None:
    """Describe a plain reduction, if a step can add in the order of its plan, which is `orders`."""
    leader = next(iter(inputs.values()))
    size = max(leader.size, out.size)
    if len(orders) != 1 or _is_too_large(traits, size, load, inputs.values()):
        return None
    if is_tied_to_lanes(traits, load, finish):
        return None
    (order,) = orders
    if order.parts > 1:
        return None
    if not traits.is_cpu:
        teams = _group_size(traits) // order.team
        if not teams or ceil_div(out.size, teams) > _MOST_GPU_ROUNDS:
            return None
    layouts = {**inputs, **extras, "out": out}
    along = {name: layout.strides[order.axes[-1]] for name, layout in inputs.items() if order.axes}
    walked = max(inputs.values(), key=lambda layout: layout.span)
    others = [axis for axis in memory_order(walked) if axis not in order.axes]
    length = math.prod(leader.shape[axis] for axis in order.axes)
    nest = Nest.merged(layouts, others).around(length, along)
    totals = 0 if traits.is_cpu and order.across else order.lanes
    spec = cast(load, fold.dtype), _dtypes(inputs), out.dtype, tuple(scalars.items())
    rank = 0 if traits.is_cpu else len(nest.shape)
    kind = _kind(traits, *spec, rank, fold, cast(finish, out.dtype), _dtypes(extras), totals)
    if traits.is_cpu and totals > 1 and kind.lanes == 1:
        return None
    step = _step(kind, list(nest.layouts.values()), out.size, order.team)
    return step and step._replace(elements=size)


def _is_too_large(traits: Traits, size: int, load: Expression, layouts: Iterable[Layout]) -> bool:
    """Tell whether a launch would be quicker than a step on `size` elements."""
    if size <= (_MOST_ELEMENTS if traits.is_cpu else _MOST_GPU_ELEMENTS):
        return False
    if size > _MOST_ELEMENTS or not (traits.ptx_capability and load.is_plain()):
        return True
    work = sum(node.op is not None for node in load.nodes())
    for shape, strides, *_ in layouts:
        steps = [abs(stride) for n, stride in zip(shape, strides, strict=True) if n > 1 and stride]
        work += _DENSE_WORK if min(steps, default=1) == 1 else _STRIDED_WORK
    return size * work > _MOST_PLAIN_GPU_WORK


def _group_size(traits: Traits) -> int:
    if traits.is_cpu:
        return 1
    # Only NVIDIA's compiler is known to fit a kernel to a larger group.
    return min(
        LARGEST_STEP_TEAM, traits.max_group_size if traits.ptx_capability else traits.group_size
    )


def _dtypes(layouts: Mapping[str, Layout]) -> _Dtypes:
    return tuple([(name, layout.dtype) for name, layout in layouts.items()])


def _step(kind: Kind, layouts: Sequence[Layout], results: int, team: int) -> Step | None:
    """Return the step whose arrays are `layouts`, with their axes innermost first."""
    shape = layouts[0].shape
    spare = _RANK - len(shape)
    sizes = (*shape, *(1,) * spare)
    # A fold's first axis is its line, and the others number its results.
    first, second = sizes[:2] if kind.spec.fold is None else sizes[1:3]
    row = [results, team, ceil_div(2**31, first), ceil_div(2**31, second), *sizes]
    for layout in layouts:
        row += layout.strides
        row += (0,) * spare
        if sum(map(abs, map(mul, layout.strides, shape))) > _FARTHEST_ELEMENT:
            return None
    if spare < 0:
        return None
    items = team if kind.spec.fold is None else team * results
    return Step(kind, pack(f"4I{len(row) - 4}i", *row), results, round_up(items, WARP))


def in_order(kinds: frozenset[Kind]) -> list[Kind]:
    """Return the kinds by their numbers in a table."""
    return sorted(kinds, key=lambda kind: kind.text)


def plan_steps(kinds: Sequence[Kind]) -> Launch:
    """Plan the launch that walks any table of `kinds`, which share their traits.

    Its arrays are the table and then SLOTS buffers, and their offsets count bytes.
    """
    traits = kinds[0].spec.traits
    slots = [f"slot{number}" for number in range(SLOTS)]
    source = Source()
    source.define(CPU=traits.is_cpu, GROUP=_group_size(traits), SLOTS=SLOTS)
    source.define(MAY_LEAVE=can_shuffle(traits))
    source.forgo_read_ahead()
    source.include("steps.h")
    for number, kind in enumerate(kinds):
        _declare_step(source, f"step{number}", kind)
    source.add(each_macro("EACH_KIND", len(kinds)))
    source.add(each_macro("EACH_SLOT", SLOTS))
    source.include("steps.cl")
    plan = launch(
        traits,
        source.text(),
        "steps",
        groups=1,
        group_size=_group_size(traits),
        arrays=["table", *slots],
        params={},
        reach=0,
    )
    return plan.launches[0]


def each_macro(name: str, count: int) -> str:
    """Return a macro that applies another to each number below `count`."""
    return f"#define {name}(EACH) {' '.join(f'EACH({n})' for n in range(count))}"


def _declare_step(source: Source, name: str, kind: Kind) -> None:
    """Append the function that takes a step of `kind`."""
    spec = kind.spec
    traits, fold = spec.traits, spec.fold
    lanes = spec.totals if traits.is_cpu and spec.totals > 1 else kind.lanes
    arrays = (*spec.inputs, *spec.extras, ("out", spec.out))
    operands, scalar_bytes = [], 0
    for place, (array, dtype) in enumerate(arrays):
        hooks = f"{dtype.name}x{lanes}"
        source.array(hooks, dtype, lanes, "strided" if traits.is_cpu else "loose")
        source.add(templates.fill_in(templates.read("step_access.h"), {"NAME": hooks}))
        operands.append(f"ARRAY({_own(array)}, {hooks}, {place});")
    for scalar, dtype in spec.scalars:
        operands.append(f"SCALAR({_own(scalar)}, {c_types.value_type(dtype)}, {scalar_bytes});")
        scalar_bytes += value_dtype(dtype).itemsize
    statements = functools.partial(_statements, source, spec, lanes)
    words = {
        "NAME": name,
        "OPERANDS": "\n    ".join(operands),
        "OUT": f"{spec.out.name}x{lanes}",
        "WIDTH": str(lanes),
        "SIZES": f"({len(arrays)}, {scalar_bytes})",
        "RANK": str(spec.rank),
        "LOAD": statements(spec.load),
        "TURNS": str(kind.turns),
    }
    if fold is None:
        words |= {
            "PLAIN": str(int(kind.is_plain)),
            "GAPLESS": " ".join(f"&& (uint){_own(x)}_strides.s0 <= 1" for x, _ in spec.inputs),
        }
        if kind.is_plain:
            words["LOADDENSE"] = statements(spec.load, "READ_DENSE")
            words["LOADONE"] = statements(spec.load, "READ_ONE")
        source.add(templates.fill_in(templates.read("step_map.cl"), words))
        return
    assert fold.op is not None
    assert spec.finish is not None
    a, b = variable("a", fold.dtype), variable("b", fold.dtype)
    source.typedef(name, fold.dtype, lanes)
    source.function(f"{name}_combine", apply(fold.op, a, b), 1, a, b)
    source.function(f"{name}_combine_lanes", apply(fold.op, a, b), lanes, a, b)
    if not traits.is_cpu:
        combined, shuffles = f"{name}_combine(a, b)", can_shuffle(traits)
        declare_join(source, f"{name}_join", f"{name}_value", combined, shuffles=shuffles)
    words |= {
        "FINISH": statements(spec.finish),
        "NEUTRAL": c_types.literal(fold.neutral, fold.dtype, lanes),
        "NUMBERS": c_types.lane_numbers(fold.dtype, lanes),
        "TOTALS": str(spec.totals),
    }
    source.add(templates.fill_in(templates.read("step_fold.cl"), words))


def _statements(
    source: Source, spec: _Spec, width: int, expression: Expression, read: str = "READ"
) -> str:
    """Return C that sets `value` to `expression` at the position `here`, by the macro `read`."""
    used, lanes = expression.variables(), 1 if read == "READ_ONE" else width
    arrays = (each for each in spec.inputs + spec.extras if each[0] in used)
    lines = [f"{read}({_own(name)}, {dtype.name}x{width});" for name, dtype in arrays]
    for name, dtype in spec.scalars:
        if name in used:
            kind = c_types.value_type(dtype, lanes)
            lines.append(f"const {kind} {_own(name)} = ({kind})({_own(name)}_given);")
    expression = _renamed(expression)
    steps = [step for node in expression.nodes() for step in node.steps]
    for name, value in (*steps, ("value", expression)):
        kind = c_types.value_type(value.dtype, lanes)
        lines.append(f"const {kind} {name} = {source.render(value, lanes)};")
    return "\n        ".join(lines)


def _own(name: str) -> str:
    """Return a variable's name in C, which is none of those that the loops use for themselves."""
    return name if name in ("", "out", "total") else f"its_{name}"


def _renamed(expression: Expression) -> Expression:
    return expression._replace(
        name=_own(expression.name),
        operands=tuple(map(_renamed, expression.operands)),
        steps=tuple((_own(name), _renamed(value)) for name, value in expression.steps),
    )
