"""A float argument of a compiled function, which is a run-time value until it is looked at."""

import operator
import sys
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from clarray._graph.trace import Deferred, Trace
from clarray._ops.core.base import Array
from clarray._ops.indexing.uncounted import Uncounted

FLOAT_TYPES = frozenset({float, np.float16, np.float32, np.float64})

_ARRAYS = (Array, Uncounted)
_NUMBERS = (bool, int, float, np.integer, np.floating)
_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
_CONVERSIONS = ("bool", "float", "int", "round", "trunc", "floor", "ceil", "hash", "repr", "str")
_OTHER_USES = ("eq", "ne", "lt", "le", "gt", "ge", "divmod", "rdivmod", "format", "reduce_ex")


class ValueNeededError(BaseException):
    """The function must be traced again, with real floats. It cannot catch this."""


class FloatTrace(Trace):
    """A trace that knows which of its floats have been looked at."""

    def __init__(self) -> None:
        super().__init__()
        # The given floats, by number, whose values are needed, and whose types clarray asked for.
        self.needed: set[int] = set()
        self.inspected: set[int] = set()
        # Those whose values the function has been told, with no need to trace it again.
        self.seen: set[int] = set()
        # The numbers of the results of arithmetic, and how many lead up to the last that is real
        # only for some floats.
        self.arithmetic: list[int] = []
        self.doubtful = 0

    def real_for(self) -> Callable[[Sequence[Any]], bool] | None:
        """Return a test that the arithmetic on other floats stays real, unless it always does."""
        formulas = self.formulas
        steps = [(n, *formulas.steps[n - formulas.given]) for n in self.arithmetic[: self.doubtful]]

        def test(floats: Sequence[Any]) -> bool:
            values = dict(enumerate(floats))
            for number, function, constants, places in steps:
                arguments = constants.copy()
                for at, source in places:
                    arguments[at] = values[source]
                values[number] = function(*arguments)
                if type(values[number]) is complex:
                    return False
            return True

        return test if steps else None


class TracedFloat(Deferred):
    """Stands for a float, or for arithmetic on floats."""

    __slots__ = ("__weakref__", "sources")
    # NumPy's scalars then leave arithmetic to this class.
    __array_priority__ = 1000

    trace: FloatTrace
    # The given floats that it follows from.
    sources: frozenset[int]

    def __init__(self, trace: Trace, number: int, sample: Any) -> None:
        super().__init__(trace, number, sample)
        trace.objects.append(weakref.ref(self))

    def _value(self, is_exact: bool = False) -> Any:
        """Return the value, which becomes part of the key.

        A trace goes on only if the use `is_exact`, which means that a real float gives the same.
        """
        if self.trace.thread is not None:
            (self.trace.seen if is_exact else self.trace.needed).update(self.sources)
            if not is_exact:
                raise ValueNeededError
        return self.sample

    def _compute(self, function: Callable[..., Any], *operands: Any) -> Any:
        traced = [each for each in operands if type(each) is TracedFloat]
        try:
            result = function(*(x.sample if type(x) is TracedFloat else x for x in operands))
        except ArithmeticError:
            # The function may catch it, and go another way than it would with other values.
            result = None
        if any(each.trace.thread is None for each in traced) or type(result) not in FLOAT_TYPES:
            return function(*(x._value(True) if type(x) is TracedFloat else x for x in operands))
        new = self.trace.apply(result, function, *operands, kind=TracedFloat)
        new.sources = frozenset().union(*(each.sources for each in traced))
        self.trace.arithmetic.append(new.number)
        if function is operator.pow and type(result) is float and type(operands[1]) is not int:
            self.trace.doubtful = len(self.trace.arithmetic)
        return new

    def __neg__(self) -> Any:
        return self._compute(operator.neg, self)

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return self._compute(abs, self)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(self._value(), dtype)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._value() if hasattr(self.sample, name) else self.sample, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """What `isinstance` falls back on. clarray's own checks let the value pass unseen."""
        if _is_asked_by_clarray():
            self.trace.inspected |= self.sources
            return TracedFloat
        return type(self._value(True))


def _is_asked_by_clarray() -> bool:
    """Tell whether the caller's caller is ours, which would treat a real float otherwise."""
    return sys._getframe(2).f_globals.get("__name__", "").startswith("clarray.")


def _arithmetic(function: Callable[[Any, Any], Any], is_reflected: bool) -> Callable[..., Any]:
    def method(self: TracedFloat, other: Any) -> Any:
        if type(other) is TracedFloat or isinstance(other, _NUMBERS):
            return self._compute(function, *((other, self) if is_reflected else (self, other)))
        if isinstance(other, _ARRAYS):
            return NotImplemented
        return function(other, self._value()) if is_reflected else function(self._value(), other)

    return method


def _other_use(name: str) -> Callable[..., Any]:
    def method(self: TracedFloat, *arguments: Any) -> Any:
        if arguments and issubclass(type(arguments[0]), _ARRAYS):
            return NotImplemented
        is_exact = not _is_asked_by_clarray()
        others = (x._value(is_exact) if type(x) is TracedFloat else x for x in arguments)
        return getattr(self._value(is_exact), name)(*others)

    return method


for _name in _ARITHMETIC:
    setattr(TracedFloat, f"__{_name}__", _arithmetic(getattr(operator, _name), False))
    setattr(TracedFloat, f"__r{_name}__", _arithmetic(getattr(operator, _name), True))
for _name in (*_CONVERSIONS, *_OTHER_USES):
    setattr(TracedFloat, f"__{_name}__", _other_use(f"__{_name}__"))
