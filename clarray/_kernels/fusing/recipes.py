"""What an elementwise or reduction plan computes, kept with it so that fusion can plan it anew."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, ParamSpec

from clarray._kernels.codegen.expression import Expression, cast, variable
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types.layout import Layout, Shape

if TYPE_CHECKING:
    from clarray._kernels.reduce.order import Order
    from clarray._kernels.reduce.reduce import Fold

_Arguments = ParamSpec("_Arguments")


@dataclasses.dataclass(frozen=True, eq=False)
class Recipe:
    """`out` is `load` of the inputs; with a fold, it is `finish` of the total over `axes`."""

    traits: Traits
    label: str
    shape: Shape
    load: Expression
    # Broadcast to `shape`. The other variables are scalars.
    inputs: Mapping[str, Layout]
    out: Layout
    # The operand that each variable stands for, and the one that is written.
    operands: Mapping[str, str]
    target: str
    fold: "Fold | None" = None
    axes: Shape = ()
    finish: Expression | None = None


def with_recipe(
    describe: Callable[_Arguments, Recipe | None],
) -> Callable[[Callable[_Arguments, Plan]], Callable[_Arguments, Plan]]:
    """Give a planner's plans the recipe that `describe` makes from the same arguments."""

    def decorate(planner: Callable[_Arguments, Plan]) -> Callable[_Arguments, Plan]:
        @functools.wraps(planner)
        def plan(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> Plan:
            return dataclasses.replace(planner(*args, **kwargs), recipe=describe(*args, **kwargs))

        return plan

    return decorate


def elementwise_recipe(
    traits: Traits,
    expression: Expression,
    inputs: Mapping[str, Layout],
    out: Layout,
    label: str,
    bind: Mapping[str, str] | None = None,
) -> Recipe:
    """Describe a call of `plan_elementwise`."""
    bind = bind or {}
    operands = {name: bind.get(name, name) for name in expression.variables()}
    read = {name: each.broadcast(out.shape) for name, each in inputs.items() if name in operands}
    load = cast(expression, out.dtype)
    return Recipe(traits, label, out.shape, load, read, out, operands, bind.get("out", "out"))


def reduction_recipe(
    traits: Traits,
    fold: "Fold",
    load: Expression,
    inputs: Mapping[str, Layout],
    axes: Shape,
    outputs: Mapping[str, Layout],
    label: str,
    *,
    finish: Expression | None = None,
    finish_inputs: Mapping[str, Layout] | None = None,
    bind: Mapping[str, str] | None = None,
    like: "tuple[Order, ...] | None" = None,
) -> Recipe | None:
    """Describe a call of `plan_reduce`, if it has one result and some elements to fold."""
    leader = next(iter(inputs.values()))
    if len(outputs) > 1 or fold.scalars or leader.size == 0 or finish_inputs or like:
        return None
    bind = bind or {}
    ((name, out),) = outputs.items()
    finish = variable("total", fold.dtype) if finish is None else finish
    names = [each for each in load.variables() | finish.variables() if each != "total"]
    operands = {each: bind.get(each, each) for each in names}
    read = {each: layout for each, layout in inputs.items() if each in operands}
    load, target = cast(load, fold.dtype), bind.get(name, name)
    return Recipe(
        traits, label, leader.shape, load, read, out, operands, target, fold, axes, finish
    )
