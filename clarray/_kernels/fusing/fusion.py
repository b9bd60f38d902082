"""The planner for traces: one plan for each group of steps."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

from clarray._kernels.codegen.expression import Expression, apply, cast, constant, variable
from clarray._kernels.codegen.planning import vector_lanes
from clarray._kernels.codegen.scalar_ops import XY, ScalarOp, X
from clarray._kernels.elementwise.elementwise import plan_elementwise
from clarray._kernels.fusing.grouping import Group, Member, Place, Step, group_steps
from clarray._kernels.reduce.order import MOST_HELD_PER_ITEM, Order
from clarray._kernels.reduce.reduce import plan_reduce
from clarray._kernels.rows.rows import Statement, plan_rows
from clarray._runtime.launch import Plan
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import Layout, ceil_div, ceil_power_of_two

_CACHED_TRACES = 256
_MOST_LABELS = 4
_ROUND_TO_FLOAT16 = ScalarOp("rounded", X, real="round_to_float16(x)")


class Kernel(NamedTuple):
    """Runs in place of the step `last` and some before it; with no plan, it is that step itself."""

    last: int
    plan: Plan | None
    # For each of the plan's operands: its name, a step that has it, and its name there.
    operands: tuple[tuple[str, int, str], ...] = ()


@functools.lru_cache(maxsize=_CACHED_TRACES)
def plan_trace(steps: tuple[Step, ...], live: frozenset[int]) -> tuple[Kernel, ...]:
    """Plan the kernels that leave in the buffers `live` what `steps` would."""
    return tuple(
        _Chain(group).kernel() if len(group.members) > 1 else Kernel(group.last, None)
        for group in group_steps(steps, live)
    )


class _Chain:
    """A group's steps as statements. Names go by position, so like chains share a program."""

    def __init__(self, group: Group) -> None:
        self.group = group
        self.statements: list[Statement] = []
        self.operands: list[tuple[str, int, str]] = []
        self.inputs: dict[str, Layout] = {}
        self._loaded: dict[Place, Expression] = {}
        self._computed: dict[Expression, Expression] = {}
        self._values: dict[int, Expression] = {}

    def kernel(self) -> Kernel:
        """Plan the group with the engine that suits it."""
        group, last = self.group, self.group.members[-1]
        labels = list(dict.fromkeys(member.recipe.label for member in group.members))
        shown = labels if len(labels) <= _MOST_LABELS else [*labels[: _MOST_LABELS - 1], "..."]
        label = f"fused {', '.join(shown)}"
        earlier = group.members[:-1]
        if any(member.stored or member.recipe.fold for member in earlier):
            plan = self._plan_rows(label)
        else:
            for member in earlier:
                self._add(member)
            plan = self._plan_one_result(last, label)
        return Kernel(group.last, plan, tuple(self.operands))

    def _plan_one_result(self, last: Member, label: str) -> Plan:
        recipe, shape = last.recipe, self.group.shape
        names = self._variables(last)
        steps = tuple((each.name, each.value) for each in self.statements)
        load = _substitute(recipe.load, names)
        load = Expression(load.dtype, name="result", steps=(*steps, ("result", load)))
        out = last.out.layout(shape)
        name = "partner" if recipe.fold and recipe.fold.partner else "out"
        self.operands.append((name, last.number, recipe.target))
        if recipe.fold is None or recipe.finish is None:
            return plan_elementwise(recipe.traits, load, self.inputs, out, label)
        kept = tuple(1 if axis in last.folded else size for axis, size in enumerate(shape))
        outputs = {name: out._replace(shape=kept)}
        finish = _substitute(recipe.finish, names)
        return plan_reduce(
            recipe.traits,
            recipe.fold,
            load,
            self.inputs,
            last.folded,
            outputs,
            label,
            finish=finish,
        )

    def _plan_rows(self, label: str) -> Plan:
        group = self.group
        outputs: dict[str, tuple[Layout, str]] = {}
        for member in group.members:
            value = self._add(member)
            if member.stored:
                name = f"out{len(outputs)}"
                outputs[name] = member.out.layout(group.shape), value.name
                self.operands.append((name, member.number, member.recipe.target))
        traits = group.members[0].recipe.traits
        statements, order = tuple(self.statements), None
        if group.line is not None and any(each.fold for each in statements):
            length = group.shape[group.line]
            team = 1 if traits.is_cpu else ceil_power_of_two(ceil_div(length, MOST_HELD_PER_ITEM))
            kinds = {kind for each in statements for kind in each.value.dtypes()}
            kinds.update(each.dtype for each in self.inputs.values())
            lanes = vector_lanes(traits, kinds, registers=2)
            lanes = lanes if traits.is_cpu or length % lanes == 0 else 1
            order = Order((group.line,), False, lanes, team, length, 1)
        plan = plan_rows(traits, statements, self.inputs, outputs, group.line, label, order)
        assert plan is not None
        return plan

    def _add(self, member: Member) -> Expression:
        """Append the statements of a step, and return the variable that has its result."""
        recipe, names = member.recipe, self._variables(member)
        value = _substitute(recipe.load, names)
        if recipe.fold and recipe.finish:
            total = variable(f"v{len(self.statements)}", recipe.fold.dtype)
            self.statements.append(Statement(total.name, value, recipe.fold))
            value = cast(_substitute(recipe.finish, names | {"total": total}), recipe.out.dtype)
        if value.dtype == dtypes.FLOAT16:
            value = apply(_ROUND_TO_FLOAT16, value)
        if value not in self._computed:
            self._computed[value] = variable(f"v{len(self.statements)}", value.dtype)
            self.statements.append(Statement(self._computed[value].name, value))
        self._values[member.out.buffer] = self._computed[value]
        return self._computed[value]

    def _variables(self, member: Member) -> dict[str, Expression]:
        """Return what each variable of a step is in the kernel."""
        recipe, names = member.recipe, {}
        kinds = recipe.load.variables() | (recipe.finish.variables() if recipe.finish else {})
        for name, operand in recipe.operands.items():
            place = member.inputs.get(name)
            if place and place.buffer in self._values:
                names[name] = _reinterpret(self._values[place.buffer], place.dtype)
            elif place in self._loaded:
                names[name] = self._loaded[place]
            else:
                names[name] = new = variable(f"in{len(self.operands)}", kinds[name])
                self.operands.append((new.name, member.number, operand))
                if place:
                    self._loaded[place] = new
                    self.inputs[new.name] = place.layout(self.group.shape)
        return names


def _substitute(expression: Expression, names: Mapping[str, Expression]) -> Expression:
    if expression.name:
        return names.get(expression.name, expression)
    return expression._replace(operands=tuple(_substitute(x, names) for x in expression.operands))


def _reinterpret(value: Expression, dtype: DType) -> Expression:
    """Read the bits of `value` as `dtype`, as the reader of a copy or of a fill does."""
    if value.dtype == dtype:
        return value
    if dtype.kind == "b":
        return cast(value, dtype)
    return apply(_bits_of(value.dtype), value, constant(0, dtype))


@functools.cache
def _bits_of(dtype: DType) -> ScalarOp:
    # The second operand only gives T.
    return ScalarOp(f"{dtype.name}_as", XY, generic="as_T(x)")
