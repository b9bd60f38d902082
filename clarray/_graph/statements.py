"""Turning kernels' terms into expressions. Names go by position, so like chains share programs."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from clarray._graph.kernel import Kernel, Leaf, Term
from clarray._graph.operation import TOTALS, Operation, operation_like, operation_of
from clarray._graph.sequence import Steps
from clarray._graph.views import View
from clarray._kernels.codegen.expression import Expression, apply, cast, constant, variable
from clarray._kernels.codegen.scalar_ops import XY, ScalarOp, X
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import Layout
from clarray._types.records import record_of

_MOST_LABELS = 4


class Call(NamedTuple):
    """An operation that runs for some nodes of a sequence, and where it finds its operands."""

    operation: Operation
    operands: tuple[int, ...]
    # What to add to the offset of each.
    distances: tuple[int, ...]
    scalars: tuple[int, ...]


def call_of_node(steps: Steps, node: int) -> Call:
    """Return the call that runs a node as it was recorded."""
    operands = tuple(steps.operands(node))
    scalars = tuple(range(steps.first_scalar[node], steps.first_scalar[node + 1]))
    return Call(steps.operations[node], operands, (0,) * len(operands), scalars)


def call_of_kernel(steps: Steps, kernel: Kernel) -> Call | None:
    """Return the call that runs a kernel, or None if its engine would add in another order."""
    nodes = kernel.nodes()
    if len(nodes) == 1 and not kernel.is_piece:
        return call_of_node(steps, kernel.time)
    names = Names(steps)
    label = label_of(steps, nodes)
    if kernel.engine is None:
        chain = Chain(names, kernel, names.array)
        load = chain.as_expression(chain.value(0))
        recipe = steps.recipe(kernel.time)._replace(
            label=label, load=load, inputs=names.layouts(), out=kernel.out.layout
        )
        operation = operation_of(recipe)
        operation.is_piece = kernel.is_piece
        return names.call(operation, {"out": kernel.out})

    original, recipe = steps.operations[kernel.engine], steps.recipe(kernel.engine)
    at, term = engine_term(kernel)
    if recipe.load is None:
        for name, layout in recipe.inputs.items():
            if isinstance(factor := kernel.values[term.arguments[name]], Leaf):
                names.views[name] = factor.view
                continue
            chain = Chain(names, kernel, names.array)
            value = reinterpret(chain.value(term.arguments[name]), layout.dtype)
            prologue = name, layout, chain.as_expression(value)
            recipe = recipe._replace(prologues=(*recipe.prologues, prologue))
            names.forget_arrays()
    else:
        chain = Chain(names, kernel, names.array)
        recipe = recipe._replace(load=chain.as_expression(chain.substituted(term, recipe.load)))
    inputs = names.layouts()
    names.forget_arrays()
    if recipe.store is not None:
        chain = Chain(names, kernel, names.array)
        chain.define(at, chain.substituted(term, recipe.store))
        recipe = recipe._replace(store=chain.as_expression(chain.value(0)))
    extras = {name: layout for name, layout in names.layouts().items() if name not in inputs}
    recipe = recipe._replace(label=label, inputs=inputs, extras=extras, out=kernel.out.layout)
    if (fused := operation_like(recipe, original)) is None:
        return None
    names.scalars.update((name, steps.scalar(kernel.engine, name)) for name in recipe.settings)
    scratch = steps.scratch(kernel.engine)[: len(fused.scratch)]
    return names.call(fused, {"out": kernel.out}, scratch)


def engine_term(kernel: Kernel) -> tuple[int, Term]:
    """Return the term of a kernel's engine, and its place."""
    terms = ((at, each) for at, each in enumerate(kernel.values) if isinstance(each, Term))
    return next((at, term) for at, term in terms if term.node == kernel.engine)


def label_of(steps: Steps, nodes: Iterable[int]) -> str:
    """Return the name of a fused kernel in a profile."""
    labels = list(dict.fromkeys(steps.recipe(node).label for node in sorted(nodes)))
    shown = labels if len(labels) <= _MOST_LABELS else [*labels[: _MOST_LABELS - 1], "..."]
    return f"fused {', '.join(shown)}"


class Names:
    """The arrays, scalars and computed values of one fused operation."""

    def __init__(self, steps: Steps) -> None:
        self.steps = steps
        self.views: dict[str, View] = {}
        self.scalars: dict[str, int] = {}
        self._shared: list[str] = []
        self._values = 0

    def layouts(self) -> dict[str, Layout]:
        """Return the layout of each array."""
        return {name: view.layout for name, view in self.views.items()}

    def array(self, leaf: Leaf) -> Expression:
        """Return the variable for a leaf."""
        view, dtype = leaf.view, leaf.view.layout.dtype
        for name in self._shared:
            known = self.views[name]
            if known.layout.dtype == dtype and self.steps.are_same(known, view):
                return variable(name, dtype)
        name = f"in{len(self.views)}"
        self.views[name] = view
        self._shared.append(name)
        return variable(name, dtype)

    def forget_arrays(self) -> None:
        """Give later leaves names of their own."""
        self._shared = []

    def scalar(self, node: int, own: Expression) -> Expression:
        """Return the variable for a scalar of a node."""
        number = self.steps.scalar(node, own.name)
        known = (name for name, each in self.scalars.items() if each == number)
        name = next(known, f"scalar{len(self.scalars)}")
        self.scalars[name] = number
        return variable(name, own.dtype)

    def value(self, dtype: DType) -> Expression:
        """Return a new variable."""
        self._values += 1
        return variable(f"v{self._values}", dtype)

    def call(
        self, operation: Operation, outputs: Mapping[str, View], scratch: Iterable[int] = ()
    ) -> Call:
        """Return the call of an operation that uses these names."""
        named = {**self.views, **outputs}
        views = [named[name] for name in operation.arrays]
        operands = (*(view.operand for view in views), *scratch)
        distances = [view.offset - self.steps.offsets[view.operand] for view in views]
        distances += [0] * (len(operands) - len(views))
        scalars = tuple(self.scalars[name] for name in operation.scalars)
        return Call(operation, operands, tuple(distances), scalars)


class Chain:
    """Statements that compute values of a kernel, each once, rounded as a store would round it."""

    def __init__(
        self,
        names: Names,
        kernel: Kernel,
        read: Callable[[Leaf], Expression],
        statements: dict[Expression, Expression] | None = None,
    ) -> None:
        self._names = names
        self._kernel = kernel
        self._read = read
        # The variable that holds each expression, in order.
        self.statements = {} if statements is None else statements
        self._values: dict[int, Expression] = {}

    def value(self, at: int) -> Expression:
        """Return the variable that has one of the kernel's values."""
        if at not in self._values:
            value = self._kernel.values[at]
            if isinstance(value, Leaf):
                self._values[at] = self._read(value)
            elif (recipe := self._names.steps.recipe(value.node)).is_move:
                self._values[at] = self.value(*value.arguments.values())
            else:
                assert recipe.load is not None
                self.define(at, self.substituted(value, recipe.load))
        return self._values[at]

    def define(self, at: int, expression: Expression) -> None:
        """Let a term be `expression`."""
        term = self._kernel.values[at]
        assert isinstance(term, Term)
        expression = cast(expression, self._names.steps.recipe(term.node).out.dtype)
        if record_of(expression.dtype).is_narrow_float:
            expression = apply(_rounding_to(expression.dtype), expression)
        if expression not in self.statements:
            self.statements[expression] = self._names.value(expression.dtype)
        self._values[at] = self.statements[expression]

    def substituted(
        self, term: Term, expression: Expression, total: Expression | None = None
    ) -> Expression:
        """Return an expression of a term's node in the kernel's variables."""
        if expression.name in term.arguments:
            return reinterpret(self.value(term.arguments[expression.name]), expression.dtype)
        if expression.name in TOTALS:
            return total or expression
        if expression.name:
            return self._names.scalar(term.node, expression)
        operands = tuple(self.substituted(term, each, total) for each in expression.operands)
        return expression._replace(operands=operands)

    def as_expression(self, result: Expression) -> Expression:
        """Return `result`, with the statements as its steps."""
        if not self.statements:
            return result
        last = result if result.name else self._names.value(result.dtype)
        steps = [(held.name, value) for value, held in self.statements.items()]
        return last._replace(steps=(*steps, *[(last.name, result)] * (last is not result)))


def can_reinterpret(origin: DType, target: DType) -> bool:
    """Tell whether `reinterpret` gives what a store of one dtype and a load of the other would."""
    records = record_of(origin), record_of(target)
    is_plain = all(each.is_plain_real and not each.is_narrow_float for each in records)
    return origin == target or (origin.itemsize == target.itemsize and is_plain)


def reinterpret(value: Expression, dtype: DType) -> Expression:
    """Read the bits of `value` as `dtype`, as the reader of a fill or of a view does."""
    if value.dtype == dtype:
        return value
    if dtypes.BOOL in (dtype, value.dtype):
        return cast(value, dtype)
    return apply(_bits_of(value.dtype), value, constant(0, dtype))


@functools.cache
def _bits_of(dtype: DType) -> ScalarOp:
    # The second operand only gives T.
    return ScalarOp(f"{dtype.name}_as", XY, generic="as_T(x)")


@functools.cache
def _rounding_to(dtype: DType) -> ScalarOp:
    return ScalarOp("rounded", X, real=f"round_to_{dtype.name}(x)")
