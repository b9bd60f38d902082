"""`x[mask]` in a compiled function, which cannot know how many elements that has.

Arithmetic on them is done at every position, and assigning through an equal mask keeps what is
wanted. So `x[mask] += 1` and `z[mask] = z[mask] ** 2 + c[mask]` work; any other use is refused.
"""

import operator
import weakref
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from clarray._graph import modes
from clarray._graph.bounds import written_by
from clarray._graph.trace import Deferred, Trace, current_trace
from clarray._kernels.codegen import scalar_ops
from clarray._ops.core import copying
from clarray._ops.core.base import Array, check_writeable
from clarray._ops.core.delivery import warn_of_lost_parts
from clarray._ops.core.promotion import kernel_scalar
from clarray._ops.elementwise.applying import elementwise
from clarray._runtime.pool import Loan
from clarray._types import dtypes

# How many nodes back the making of a mask is looked for.
_LOOK_BACK = 64
_NUMBERS = (Deferred, int, float, complex, np.generic)
_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
_BITWISE = ("and", "or", "xor", "lshift", "rshift")
_OTHER_OPERATORS = ("eq", "ne", "lt", "le", "gt", "ge", "neg", "pos", "abs", "invert")
_CONVERSIONS = ("array", "bool", "int", "float", "complex", "index", "repr", "reduce_ex")
_OTHER_USES = ("len", "iter", "getitem", "setitem", "matmul", "rmatmul", "divmod", "round")


class Uncounted:
    """The elements of `values` where `mask` was true after the first `since` nodes of a trace."""

    # NumPy's scalars then leave arithmetic to this class.
    __array_priority__ = 1000

    def __init__(self, values: Array, mask: Array, since: int, line: str) -> None:
        trace = current_trace()
        assert trace is not None
        self._trace: Trace = trace
        self._values, self._mask, self._since, self._line = values, mask, since, line
        trace.unfit.append(weakref.ref(self))

    @classmethod
    def of(cls, x: Array, mask: Array) -> Any:
        """Return `x[mask]`, for a mask of its shape."""
        trace = current_trace()
        assert trace is not None
        return cls(copying.copy(x), mask, len(trace.nodes), modes.users_line())

    def assign_to(self, x: Array, key: Any) -> None:
        """Do `x[key] = self`."""
        is_mask = isinstance(key, Array) and self._has_mask(key, len(self._trace.nodes))
        if not is_mask or x.shape != key.shape:
            self._refuse()
        check_writeable("assignment", x)
        warn_of_lost_parts("assignment", self._values.dtype, x.dtype, 2)
        bits = dtypes.bits_dtype(x.dtype)
        values, target = copying.cast(self._values, x.dtype)._as(bits), x._as(bits)
        elementwise(type(x), scalar_ops.WHERE, key, values, target, out=target)

    def _has_mask(self, mask: Array, since: int) -> bool:
        """Tell whether `mask`, after the first `since` nodes, is sure to equal this one's."""
        own = self._mask
        if (mask._layout, mask._offset) != (own._layout, own._offset):
            return False
        return _are_equal(self._trace, own._memory.loan, self._since, mask._memory.loan, since)

    def _operand(self, other: Any) -> Any:
        if type(other) is Uncounted and self._has_mask(other._mask, other._since):
            return other._values
        if not (issubclass(type(other), _NUMBERS) or (isinstance(other, Array) and not other.ndim)):
            self._refuse()
        return other

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise RuntimeError(
            "compile: a compiled function cannot count the elements that a mask picks, so it can "
            f"only do arithmetic on them and assign them through that mask; use where{self._line}"
        )

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        self._refuse()


def _are_equal(trace: Trace, a: Loan, a_since: int, b: Loan, b_since: int) -> bool:
    """Tell whether two memories, each after so many nodes, were computed alike from the same."""
    if a is b:
        between = trace.nodes[min(a_since, b_since) : max(a_since, b_since)]
        return not any(a in written_by(node) for node in between)
    a_at, b_at = _maker(trace, a, a_since), _maker(trace, b, b_since)
    if a_at is None or b_at is None:
        return False
    first, second = trace.nodes[a_at], trace.nodes[b_at]
    inputs = zip(first[1][: len(first[0].arrays) - 1], second[1], strict=False)
    return (
        first[0] is second[0]
        and [*first[2]] == [*second[2]]
        and [*map(_meaning, first[3])] == [*map(_meaning, second[3])]
        and all(_are_equal(trace, x, a_at, y, b_at) for x, y in inputs)
    )


def _maker(trace: Trace, loan: Loan, since: int) -> int | None:
    """Return the place of the last node that wrote a memory, if it is recent and wrote it all."""
    for at in reversed(range(max(since - _LOOK_BACK, 0), since)):
        if loan in written_by(node := trace.nodes[at]):
            recipe = node[0].recipe
            return (
                at if recipe and loan in trace.made and recipe.out.span == loan.block.size else None
            )
    return None


def _meaning(scalar: Any) -> Any:
    """Return what is equal for two scalars only if they are equal in every replay."""
    if not issubclass(type(scalar), Deferred):
        return bytes(memoryview(scalar))
    formulas = scalar.trace.formulas
    if scalar.number >= formulas.given:
        function, constants, places = formulas.steps[scalar.number - formulas.given]
        if function is kernel_scalar:
            return constants, places
    return scalar.number


def _operator(name: str, is_reflected: bool = False) -> Callable[..., Any]:
    function = getattr(operator, f"__{name}__")

    def method(self: Uncounted, *others: Any) -> Uncounted:
        operands = [self._values, *map(self._operand, others)]
        values = function(*(reversed(operands) if is_reflected else operands))
        is_in_place = values is self._values
        return self if is_in_place else Uncounted(values, self._mask, self._since, self._line)

    return method


for _name in (*_ARITHMETIC, *_BITWISE):
    setattr(Uncounted, f"__{_name}__", _operator(_name))
    setattr(Uncounted, f"__r{_name}__", _operator(_name, is_reflected=True))
    setattr(Uncounted, f"__i{_name}__", _operator(f"i{_name}"))
for _name in _OTHER_OPERATORS:
    setattr(Uncounted, f"__{_name}__", _operator(_name))
for _name in (*_CONVERSIONS, *_OTHER_USES):
    setattr(Uncounted, f"__{_name}__", Uncounted._refuse)
