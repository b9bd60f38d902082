"""Merging neighbouring kernels into one that has several results, or folds rows and goes on."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from clarray._graph.kernel import MOST_TERMS, Kernel, Leaf, are_rows_too_short, arguments_fit
from clarray._graph.operation import Operation, Recipe
from clarray._graph.sequence import Steps
from clarray._graph.statements import (
    Call,
    Chain,
    Names,
    can_reinterpret,
    engine_term,
    label_of,
)
from clarray._graph.unplanned import outlining, put_off
from clarray._graph.views import View
from clarray._kernels.codegen.expression import Expression, cast
from clarray._kernels.rows.rows import MOST_FOLDS, Statement, plan_rows
from clarray._runtime.launch import Plan
from clarray._types.layout import Shape, memory_order

_MOST_MEMBERS = 12


class _CannotMergeError(Exception):
    """The kernels do not fit together."""


def merge_rows(
    steps: Steps, kernels: Sequence[Kernel | int], shares_inputs: bool
) -> Iterator[Kernel | int | Call]:
    """Yield the kernels, with a call in the place of each run that one kernel can do.

    Each member reads the result of an earlier one. A reduction, or with `shares_inputs` any member,
    may instead read an array that one reads.
    """
    last_reads: dict[int, int] = {}
    for place, kernel in enumerate(kernels):
        last_reads.update(dict.fromkeys(_loans_read(steps, kernel), place))
    first = 0
    while first < len(kernels):
        members = _candidates(steps, kernels[first : first + _MOST_MEMBERS], shares_inputs)
        merged: Kernel | int | Call = kernels[first]
        while len(members) > 1 and not isinstance(merged, Call):
            end = first + len(members)
            # Among other small steps, they all share one launch as they are.
            around = [*kernels[max(first - 1, 0) : first], *kernels[end : end + 1]]
            is_small = functools.partial(_is_small, steps)
            # A trace's steps may yet be gathered from around its other launches.
            may_meet = around and shares_inputs and all(x.engine is None for x in members)
            if all(map(is_small, members)) and (may_meet or any(map(is_small, around))):
                break
            made = (steps.loans[kernel.out.operand] for kernel in members)
            needed = {loan for loan in made if loan in steps.live or last_reads.get(loan, 0) >= end}
            try:
                merged = _Rows(steps, members, needed).call()
            except _CannotMergeError:
                members.pop()
        yield merged
        first += len(members) if isinstance(merged, Call) else 1


def _loans_read(steps: Steps, kernel: Kernel | int) -> set[int]:
    if isinstance(kernel, int):
        return {steps.loans[each] for each in steps.operands(kernel)}
    return {steps.loans[leaf.view.operand] for _, leaf in kernel.leaves()}


def _is_small(steps: Steps, kernel: Kernel | int) -> bool:
    return isinstance(kernel, Kernel) and all(steps.operations[n].is_small for n in kernel.nodes())


def _candidates(steps: Steps, kernels: Sequence[Kernel | int], shares_inputs: bool) -> list[Kernel]:
    """Return the longest run at the start of `kernels` that might be merged."""
    members: list[Kernel] = []
    shapes: list[Shape] = []
    written: set[int] = set()
    read: set[int] = set()
    for kernel in kernels:
        if isinstance(kernel, int) or kernel.is_piece:
            break
        recipe = steps.recipe(kernel.time if kernel.engine is None else kernel.engine)
        if recipe.engine is not None and (recipe.fold is None or recipe.store is None):
            break
        reads = _loans_read(steps, kernel)
        is_linked = reads & written or ((shares_inputs or recipe.fold) and reads & read)
        if members and not (is_linked and recipe.traits == steps.recipe(members[0].time).traits):
            break
        for view in (kernel.out, *(leaf.view for _, leaf in kernel.leaves())):
            if (shape := _long(view.layout.shape)) not in shapes:
                shapes.append(shape)
        if len(shapes) > 2:
            break
        members.append(kernel)
        written.add(steps.loans[kernel.out.operand])
        read |= reads
    return members


def _long(shape: Shape) -> Shape:
    return tuple(size for size in shape if size > 1)


def _shared_rows(recipes: Sequence[Recipe], orders_of_each: Sequence[Any]) -> tuple[Any, ...]:
    """Return the shape, the axis of the rows and the order of adding that reductions share."""
    found = []
    for recipe, orders in zip(recipes, orders_of_each, strict=True):
        shape = next(iter(recipe.inputs.values())).shape
        if (
            not isinstance(orders, tuple)
            or len(orders) != 1
            or len(orders[0].axes) != 1
            or orders[0].parts > 1
            or 0 in shape
        ):
            raise _CannotMergeError
        line = len(_long(shape[: orders[0].axes[0]]))
        found.append((_long(shape), line, orders[0]._replace(axes=(line,))))
    if found.count(found[0]) < len(found):
        raise _CannotMergeError
    return found[0]


def _plan(
    planner: Callable[..., Plan | None],
    recipes: Sequence[Recipe],
    orders: Sequence[Any] | None,
    line: int | None,
    in_place: bool,
) -> Plan | None:
    """Plan rows that add as the reductions `recipes` do, whose `orders` may not be known yet."""
    if not recipes:
        return planner(None, in_place)
    try:
        _, found, order = _shared_rows(recipes, orders or [x.plan().order for x in recipes])
    except _CannotMergeError:
        return None
    return planner(order, in_place) if found == line else None


class _Rows:
    """Kernels in the axes that they share: those longer than 1, in their own order."""

    def __init__(self, steps: Steps, members: list[Kernel], needed: set[int]) -> None:
        self._steps = steps
        self._members = members
        self._needed = needed
        self._names = Names(steps)
        self._held: dict[Expression, Expression] = {}
        self._folds: dict[str, Any] = {}
        # What the members so far have written.
        self._results: list[tuple[View, Expression]] = []
        self._shape = _long(members[0].out.layout.shape)
        self._line: int | None = None
        folds = [kernel.engine for kernel in members if kernel.engine is not None]
        self._recipes = [*map(steps.recipe, folds)]
        self._orders = [steps.operations[fold].plan.order for fold in folds]
        if folds:
            self._shape, self._line, _ = _shared_rows(self._recipes, self._orders)
        plain = (kernel for kernel in members if kernel.engine is None)
        finish = [n for x in plain if _long(x.out.layout.shape) != self._shape for n in x.nodes()]
        if folds and are_rows_too_short(steps, folds[0], finish):
            raise _CannotMergeError

    def call(self) -> Call:
        steps, names = self._steps, self._names
        for kernel in self._members:
            self._add(kernel)
        stored = self._stored()
        in_place = self._check_memory([view for view, _ in stored])
        nodes = [node for kernel in self._members for node in kernel.nodes()]
        arrays = len(names.views) + len(stored)
        fits = len(self._held) <= MOST_TERMS and len(self._folds) <= MOST_FOLDS
        if not (stored and fits and arguments_fit(steps, arrays, len(self._shape), nodes)):
            raise _CannotMergeError
        statements = tuple(
            Statement(held.name, *self._folds.get(held.name, (value, None)))
            for value, held in self._held.items()
        )
        used = {value.name for _, value in stored}
        used.update(name for _, value, _ in statements for name in value.variables())
        if not all(statement.name in used for statement in statements):
            # A later member reads another part of its memory, or overwrites it unread.
            raise _CannotMergeError
        outputs = {f"out{number}": view for number, (view, _) in enumerate(stored)}
        values = {f"out{n}": (view.layout, value.name) for n, (view, value) in enumerate(stored)}
        traits, label = steps.recipe(nodes[0]).traits, label_of(steps, nodes)
        planner = functools.partial(
            plan_rows, traits, statements, names.layouts(), values, self._line, label
        )
        orders = None if outlining.get() else self._orders
        plan = put_off(_plan, planner, self._recipes, orders, self._line, in_place)
        if plan is None:
            raise _CannotMergeError
        (launch,) = plan.launches
        every = {**names.views, **outputs}
        layouts = {name: every[name].layout for name in launch.arrays}
        return names.call(Operation(traits, layouts, launch.scalars, plan), outputs)

    def _add(self, kernel: Kernel) -> None:
        chain = Chain(self._names, kernel, self._read, self._held)
        if kernel.engine is not None:
            recipe = self._steps.recipe(kernel.engine)
            assert recipe.fold is not None
            assert recipe.load is not None
            assert recipe.store is not None
            at, term = engine_term(kernel)
            load = cast(chain.substituted(term, recipe.load), recipe.fold.dtype)
            total = self._names.value(recipe.fold.dtype)
            self._held[total] = total
            self._folds[total.name] = load, recipe.fold
            chain.define(at, chain.substituted(term, recipe.store, total))
        self._results.append((self._placed(kernel.out), chain.value(0)))

    def _placed(self, view: View) -> View:
        """Return a member's view in the shared axes."""
        shape, strides, *_ = view.layout
        steps = [stride for size, stride in zip(shape, strides, strict=True) if size > 1]
        line, own = self._line, _long(shape)
        if line is not None and own == self._shape[:line] + self._shape[line + 1 :]:
            steps.insert(line, 0)
        elif own != self._shape:
            raise _CannotMergeError
        return view._replace(layout=view.layout._replace(shape=self._shape, strides=tuple(steps)))

    def _read(self, leaf: Leaf) -> Expression:
        steps, view = self._steps, self._placed(leaf.view)
        for written, value in reversed(self._results):
            if steps.loans[written.operand] == steps.loans[view.operand]:
                if steps.are_same(written, view) and can_reinterpret(
                    value.dtype, view.layout.dtype
                ):
                    return value
                if not steps.are_apart(written, view):
                    raise _CannotMergeError
        return self._names.array(leaf._replace(view=view))

    def _stored(self) -> list[tuple[View, Expression]]:
        """Return the results that something outside the kernel may see."""
        steps, stored = self._steps, []
        for number, (view, value) in enumerate(self._results):
            loan = steps.loans[view.operand]
            later = (each for each, _ in self._results[number + 1 :])
            is_replaced = any(
                steps.loans[x.operand] == loan and steps.are_same(view, x) for x in later
            )
            is_read = any(loan in _loans_read(steps, x) for x in self._members[number + 1 :])
            if not is_replaced and (loan in self._needed or not is_read):
                typed = view._replace(layout=view.layout._replace(dtype=value.dtype))
                if value.name in self._names.views:
                    self._held.setdefault(value, self._names.value(value.dtype))
                stored.append((typed, self._held.get(value, value)))
        return stored

    def _check_memory(self, outputs: list[View]) -> bool:
        """Refuse results that would spoil each other or an input; tell whether one is an input."""
        steps, in_place = self._steps, False
        whole = [x.layout for x in outputs if self._line is None or x.layout.strides[self._line]]
        if len({tuple(memory_order(layout)) for layout in whole}) > 1:
            raise _CannotMergeError
        for number, out in enumerate(outputs):
            if not all(steps.are_apart(out, other) for other in outputs[:number]):
                raise _CannotMergeError
            for view in self._names.views.values():
                if out.layout in whole and steps.are_same(out, view):
                    in_place = True
                elif not steps.are_apart(out, view):
                    raise _CannotMergeError
        return in_place
