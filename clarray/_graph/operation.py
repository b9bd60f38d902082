"""What is recorded of each call: an operation, and the memory and scalars that it is run on."""

import functools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from operator import attrgetter, iconcat, itemgetter
from types import MappingProxyType
from typing import Any, NamedTuple, TypeAlias, TypeVar

from clarray._graph import costs
from clarray._graph.unplanned import Unplanned, outlining, put_off
from clarray._kernels.codegen.expression import Expression, cast
from clarray._kernels.codegen.planning import cached
from clarray._kernels.elementwise.elementwise import plan_elementwise
from clarray._kernels.gemm.gemm_problem import Prologues
from clarray._kernels.reduce.reduce import Fold, plan_reduce
from clarray._kernels.steps import steps
from clarray._runtime.launch import Launch, Plan
from clarray._runtime.pool import Loan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.layout import Layout, Shape, dense
from clarray._types.sizes import value_of

# An operation, then a loan and an offset for each of its arrays, and its NumPy scalars. Holding a
# loan does not keep its arrays' memory borrowed, which is how a temporary is seen to be gone.
Node: TypeAlias = tuple["Operation", Sequence[Loan], Sequence[int], Sequence[Any]]

_Item = TypeVar("_Item")
_Picker: TypeAlias = Callable[[Sequence[Any]], Sequence[Any]]
block_of = attrgetter("block")

# What a `store` calls the result of its engine.
TOTALS = frozenset({"total", "product"})


class Recipe(NamedTuple):
    """What an operation computes, in terms that fusion can rewrite.

    With no engine, `out` is `load` at each position. An engine, such as a reduction, a product or a
    softmax, takes what `load` gives, and `out` is `store` of its result. Variables that are not
    arrays are scalars.
    """

    traits: Traits
    label: str
    # Of `inputs`, which have one shape. None if the engine reads them itself.
    load: Expression | None
    inputs: Mapping[str, Layout]
    out: Layout
    # Plans the recipe; if it can, with the order of adding that another plan has.
    engine: Callable[["Recipe", Any], Plan] | None = None
    # Of the total and of `extras`, which have the shape of `out`. None if the engine takes none.
    store: Expression | None = None
    extras: Mapping[str, Layout] = MappingProxyType({})
    # The scalars that the engine reads itself.
    settings: tuple[str, ...] = ()
    # For a reduction. `out` has size 1 on its axes.
    fold: Fold | None = None
    axes: Shape = ()
    # For a product: the factors that are computed from `inputs`, and so are not among them.
    prologues: Prologues = ()

    @property
    def is_move(self) -> bool:
        """Whether it copies an array without looking at the elements."""
        load = self.load
        return self.engine is None and load is not None and load.name in self.inputs

    def scalars(self) -> dict[str, Any]:
        """Return the dtypes of the scalars of its expressions, by name."""
        found = self.load.variables() if self.load else {}
        found.update(self.store.variables() if self.store else ())
        for _, _, prologue in self.prologues:
            found.update(prologue.variables())
        for name in (*self.inputs, *self.extras, *TOTALS):
            found.pop(name, None)
        return found

    def plan(self, like: Hashable = None) -> Plan:
        """Plan the launches."""
        if self.engine is not None:
            return self.engine(self, like)
        assert self.load is not None
        return plan_elementwise(self.traits, self.load, self.inputs, self.out, self.label)


class Start(NamedTuple):
    """A launch of an operation, with what picks its arrays and scalars from among the node's."""

    launch: Launch
    arrays: _Picker
    scalars: _Picker
    nbytes: int


class Operation:
    """All that is known of a call before its memory is. It is made once, and compared by identity.

    Its arrays are its inputs, its extras, `out` and then its scratch, if it has a recipe.
    """

    def __init__(
        self,
        traits: Traits,
        layouts: Mapping[str, Layout],
        scalars: Sequence[str],
        plan: Plan | None,
        recipe: Recipe | None = None,
    ) -> None:
        self.traits = traits
        self.recipe = recipe
        self.arrays = tuple(layouts)
        self.layouts = tuple(layouts.values())
        self.scalars = tuple(scalars)
        # A plan that is put off gets its scratch when it is run.
        self.scratch = tuple(plan.scratch.values()) if type(plan) is Plan else ()
        self.is_empty = not plan.launches if plan else 0 in self.layouts[-1].shape
        if plan is not None:
            self.plan = plan
        # If it can share a launch with its neighbours, its kind of step and its row of their table.
        self.kind: steps.Kind | None = None
        self.row = b""
        # How many work-items take part in that step.
        self.items = 0
        # The bytes of the distinct elements of each array, added up.
        self.nbytes = sum([layout.span for layout in self.layouts])
        if isinstance(plan, Unplanned):
            self.nbytes = value_of(self.nbytes)
            self.is_empty = self.layouts[-1].size == 0 if recipe else self.is_empty
        is_product = recipe is not None and recipe.load is None
        work = sum(launch.work for launch in plan.launches) if plan and is_product else 0
        self.seconds = costs.launch_seconds(traits, self.nbytes, work)
        # Whether it costs the host more than it costs the device, so that fusing saves nothing.
        self.is_small = False
        # Its seconds, if it may join a window with no further look.
        is_usual = recipe is not None and not (is_product or self.is_empty)
        self.unchecked_seconds = self.seconds if is_usual else math.inf
        # Its seconds, if it is a product, before which a window is flushed with no further look.
        is_leading = is_product and not (self.is_empty or (plan and plan.loads))
        self.leading_seconds = self.seconds if is_leading else math.inf
        # Whether it does only a part of what was asked for, and so must run with its neighbours.
        self.is_piece = False
        # Whether its result may be kept for later calls: see `keeping.py`.
        self.is_derivation = False

    @functools.cached_property
    def plan(self) -> Plan:
        """The launches. An operation that only ever runs as a step is never planned."""
        assert self.recipe is not None
        return self.recipe.plan()

    @functools.cached_property
    def label(self) -> str:
        """Its name in a profile."""
        return self.recipe.label if self.recipe else self.plan.launches[0].label

    @functools.cached_property
    def starts(self) -> tuple[Start, ...]:
        """The launches, ready to be given a node's operands."""
        plan = self.plan
        arrays = (*self.arrays, *plan.scratch)
        spans = (*(layout.span for layout in self.layouts), *self.scratch)
        return tuple(
            Start(
                launch,
                picker(tuple(map(arrays.index, launch.arrays))),
                picker(tuple(map(self.scalars.index, launch.scalars))),
                sum(spans[arrays.index(name)] for name in {*launch.arrays}),
            )
            for launch in plan.launches
            if not (launch.derives and self.recipe)
        )

    @functools.cached_property
    def derivations(self) -> dict[int, tuple["Operation", list[int]]]:
        """The scratch that its caller must fill: by its place, what does so, and from where."""
        names, found = (*self.arrays, *self.plan.scratch), {}
        layouts = (*self.layouts, *(dense((nbytes,), dtypes.UINT8) for nbytes in self.scratch))
        for launch in self.plan.launches if self.recipe else ():
            if launch.derives:
                places = [*map(names.index, launch.arrays)]
                named = tuple((names[at], layouts[at]) for at in places)
                found[places[-1]] = derivation_of(self.traits, named, (launch,)), places[:-1]
        return found


@cached
def derivation_of(
    traits: Traits, arrays: tuple[tuple[str, Layout], ...], launches: tuple[Launch, ...]
) -> Operation:
    """Return the operation of launches that fill the last of `arrays` from the others."""
    scalars = dict.fromkeys(name for launch in launches for name in launch.scalars)
    plan = Plan(launches, only_read=frozenset(name for name, _ in arrays[:-1]))
    operation = Operation(traits, dict(arrays), tuple(scalars), plan)
    operation.is_derivation = True
    return operation


def flattened(parts: Sequence[Sequence[_Item]]) -> list[_Item]:
    """Return the items of all `parts`, such as the loans of each node, in the quickest way."""
    return functools.reduce(iconcat, parts, [])


def result_of(node: Node) -> Loan:
    """Return the loan that a node with a recipe writes."""
    return node[1][len(node[0].arrays) - 1]


@cached
def picker(places: tuple[int, ...]) -> _Picker:
    """Return a built-in call that takes the items at `places` from a sequence."""
    if len(places) > 1:
        return itemgetter(*places)
    return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))


def operation_of(recipe: Recipe) -> Operation:
    """Return the operation that computes `recipe`."""
    is_planned = recipe.engine is not None or outlining.get()
    return _operation(recipe, put_off(Recipe.plan, recipe) if is_planned else None)


def operation_like(recipe: Recipe, original: Operation) -> Operation | None:
    """Return the operation of a recipe, if its engine can add as that of `original` does."""
    plan = put_off(_plan_like, recipe, original.recipe) if outlining.get() else None
    if not isinstance(plan, Unplanned):
        if isinstance(original.plan, Unplanned):
            return None
        plan = recipe.plan(original.plan.order)
        if (plan.order, (*plan.scratch.values(),)) != (original.plan.order, original.scratch):
            return None
    return _operation(recipe, plan)


def _plan_like(recipe: Recipe, original: Recipe) -> Plan | None:
    first = original.plan()
    if any(name not in first.loads for name, _, _ in recipe.prologues):
        return None
    plan = recipe.plan(first.order)
    return plan if plan.order == first.order else None


def _operation(recipe: Recipe, plan: Plan | None) -> Operation:
    layouts = {**recipe.inputs, **recipe.extras, "out": recipe.out}
    scalars = recipe.scalars()
    operation = Operation(recipe.traits, layouts, (*scalars, *recipe.settings), plan, recipe)
    if isinstance(plan, Unplanned):
        # It is fused as a large one would be, so that all sizes have the same programs.
        return operation
    step = None if operation.is_empty else _step(recipe, scalars, plan)
    if step is not None:
        operation.kind, operation.row, elements, operation.items = step
        seconds = costs.step_seconds(recipe.traits, elements, operation.nbytes)
        operation.seconds = operation.unchecked_seconds = seconds
        operation.is_small = seconds == costs.STEP_SECONDS
    if step is None or not step.kind.was_planned:
        # Whatever a planner refuses is refused at the call.
        operation.starts  # noqa: B018
        if step is not None:
            step.kind.was_planned = True
    return operation


def _step(recipe: Recipe, scalars: Mapping[str, Any], plan: Plan | None) -> steps.Step | None:
    traits, load, inputs, out = recipe.traits, recipe.load, recipe.inputs, recipe.out
    if load is None:
        return None
    if recipe.engine is None:
        return steps.describe_map(traits, load, inputs, out, scalars)
    if plan is None or recipe.fold is None or recipe.store is None:
        return None
    return steps.describe_fold(
        traits, recipe.fold, plan.order, load, inputs, recipe.store, recipe.extras, out, scalars
    )


def elementwise_operation(
    traits: Traits, expression: Expression, inputs: Mapping[str, Layout], out: Layout, label: str
) -> Operation:
    """Return `out = expression`, whose variables are scalars unless they are among `inputs`."""
    used = expression.variables()
    read = {name: layout.broadcast(out.shape) for name, layout in inputs.items() if name in used}
    return operation_of(Recipe(traits, label, cast(expression, out.dtype), read, out))


def reduction_engine(recipe: Recipe, like: Any) -> Plan:
    """Plan a recipe that has a fold."""
    fold, load = recipe.fold, recipe.load
    assert fold is not None
    assert load is not None
    name = "out" if fold.partner is None else "partner"
    return plan_reduce(
        recipe.traits,
        fold,
        load,
        recipe.inputs,
        recipe.axes,
        {name: recipe.out},
        recipe.label,
        finish=recipe.store,
        finish_inputs=recipe.extras,
        bind={name: "out"},
        like=like,
    )
