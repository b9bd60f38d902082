"""Integers that write down what is done with them, so that a plan for one size can serve others.

Arithmetic on a `Size` adds an assignment to its `Tape`. Whatever could steer the code, such as a
comparison or a use as a plain int, adds a guard. Where the guards hold, the same code would take
the same path, and the assignments give its numbers.

Whole multiples and products are kept in one form, so that a size which comes back by another way,
as the length of a padded convolution's result does, is the very same `Size`.
"""

import contextlib
import operator
import re
import struct
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar, cast

_Result = TypeVar("_Result")

_variables_in = re.compile(r"value\d+").findall


class Tape:
    """Lines of Python that redo some work for other sizes, or return None at a guard that fails."""

    def __init__(self, may_pin: bool = True) -> None:
        # Whether a size may be required to stay as it is.
        self.may_pin = may_pin
        self.lines: list[str] = []
        # The objects that the lines name.
        self.constants: dict[str, Any] = {}
        self.variables: dict[str, Size] = {}
        self._values: dict[str, Size] = {}
        self._guards: set[str] = set()
        # Whether any use of its sizes is an error.
        self.is_closed = False

    @contextlib.contextmanager
    def closed(self) -> Iterator[None]:
        """Refuse any use of its sizes for a while."""
        self.is_closed = True
        try:
            yield
        finally:
            self.is_closed = False

    def name(self, value: Any) -> str:
        """Return the text that stands for a value in a line."""
        if type(value) is Size:
            return value.name
        if type(value) is int:
            return f"({value})"
        name = f"constant{id(value)}"
        self.constants[name] = value
        return name

    def assign(self, expression: str, value: Any) -> "Size":
        """Return the variable that holds `expression`, which is `value` for the traced sizes."""
        self._check_open()
        if expression not in self._values:
            self._values[expression] = made = Size(self, f"value{len(self._values)}", value)
            self.lines.append(f"{made.name} = {expression}")
        return self._values[expression]

    def guard(self, condition: str, outcome: bool) -> bool:
        """Require `condition` to come out as it has now, and return that."""
        self._check_open()
        if condition not in self._guards:
            self._guards.add(condition)
            self.lines.append(f"if {'not ' * outcome}({condition}): return None")
        return outcome

    def to_function(self, parameters: Sequence[str], result: str) -> Callable[..., Any]:
        """Return the lines as a function, and clear the tape."""
        kept, needed = [], set()
        for line in reversed([*self.lines, f"return {result}"]):
            if not line.startswith("value") or line[: line.index(" ")] in needed:
                kept.append(line)
                needed.update(_variables_in(line))
        body = "\n    ".join(reversed(kept))
        exec(f"def sized({', '.join(parameters)}):\n    {body}", scope := self.constants)
        self.clear()
        function: Callable[..., Any] = scope.pop("sized")
        return function

    def clear(self) -> None:
        """Let go of all but numbers, since caches keep its sizes and so the tape itself."""
        for variable in self.variables.values():
            if not _is_number(variable.value):
                variable.value = None
        self.lines, self._guards = [], set()
        self.constants, self.variables, self._values = {}, {}, {}

    def _check_open(self) -> None:
        if self.is_closed:
            raise TypeError("a size was used where its tape cannot follow")


def value_of(each: Any) -> Any:
    """Return what a size is now, with no guard. Nothing but speed may depend on that."""
    return each.value if type(each) is Size else each


def _is_number(each: Any) -> bool:
    return type(each) in (Size, int, bool, float)


class _Term(NamedTuple):
    """`scale` times the product of the variables `factors`, plus `shift`."""

    scale: int
    factors: tuple[str, ...]
    shift: int

    def on(self, tape: Tape, value: int) -> Any:
        """Return it as a size, or as an int if it has no variable."""
        if not (self.scale and self.factors):
            return value
        if self == (1, self.factors[:1], 0):
            return tape.variables[self.factors[0]]
        product = " * ".join([str(self.scale)] * (self.scale != 1) + [*self.factors])
        size = tape.assign(f"{product} + {self.shift}" if self.shift else product, value)
        size.term = self
        return size


def _term_of(each: Any) -> _Term:
    return each.term if type(each) is Size else _Term(0, (), each)


def _simplified(sign: str, left: Any, right: Any) -> _Term | None:
    """Return the result of some arithmetic on integers, if it is a term."""
    (a, x, b), (c, y, d) = _term_of(left), _term_of(right)
    if sign in "+-" and (x == y or not (x and y)):
        return _Term(a + c, x or y, b + d) if sign == "+" else _Term(a - c, x or y, b - d)
    if sign == "*" and not (x and y):
        return _Term(a * d + c * b, x or y, b * d)
    if sign == "*" and b == d == 0:
        return _Term(a * c, (*sorted(x + y),), 0)
    if sign in ("//", "%") and not y and a % d == 0:
        return _Term(a // d, x, b // d) if sign == "//" else _Term(0, (), b % d)
    if sign in ("//", "%") and y and b == d == 0 and a % c == 0:
        rest = Counter(x)
        rest.subtract(y)
        # The last test adds the guard against dividing by 0.
        if min(rest.values()) >= 0 and right:
            return _Term(a // c * (sign == "//"), (*rest.elements(),), 0)
    return None


def _arithmetic(function: Callable[[Any, Any], Any], sign: str) -> Any:
    """Return an operator's method and its reflection."""

    def forward(left: Any, right: Any) -> Any:
        if not (_is_number(left) and _is_number(right)):
            return NotImplemented
        tape = (left if type(left) is Size else right).tape
        value = function(value_of(left), value_of(right))
        if type(value_of(left)) is int is type(value_of(right)) and (
            term := _simplified(sign, left, right)
        ):
            return term.on(tape, value)
        return tape.assign(f"{tape.name(left)} {sign} {tape.name(right)}", value)

    def reflected(right: Any, left: Any) -> Any:
        return forward(right, left) if sign in ("+", "*") else forward(left, right)

    return forward, reflected


def _comparison(function: Callable[[Any, Any], bool], sign: str) -> Any:
    def compare(size: "Size", other: Any) -> Any:
        if not _is_number(other):
            is_numeric = hasattr(other, "__float__")
            return function(size.pinned(), other) if is_numeric else NotImplemented
        outcome = function(size.value, value_of(other))
        if other is size:
            return outcome
        return size.tape.guard(f"{size.name} {sign} {size.tape.name(other)}", outcome)

    return compare


class Size:
    """A size or a stride that may be another one later, or a value that is computed from those.

    It is no `int`, so no built-in can read it without a guard. It hashes by identity, so a cache
    never gives it what was worked out for a plain number; do not use a set to tell sizes apart.
    """

    __slots__ = ("name", "tape", "term", "value")
    __hash__ = object.__hash__

    def __init__(self, tape: Tape, name: str, value: Any) -> None:
        self.tape, self.name, self.value = tape, name, value
        self.term = _Term(1, (name,), 0)
        tape.variables[name] = self

    __add__, __radd__ = _arithmetic(operator.add, "+")
    __sub__, __rsub__ = _arithmetic(operator.sub, "-")
    __mul__, __rmul__ = _arithmetic(operator.mul, "*")
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv, "//")
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv, "/")
    __mod__, __rmod__ = _arithmetic(operator.mod, "%")
    __eq__ = _comparison(operator.eq, "==")
    __ne__ = _comparison(operator.ne, "!=")
    __lt__ = _comparison(operator.lt, "<")
    __le__ = _comparison(operator.le, "<=")
    __gt__ = _comparison(operator.gt, ">")
    __ge__ = _comparison(operator.ge, ">=")

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> Any:
        return self if self >= 0 else -self

    def __bool__(self) -> bool:
        return self.tape.guard(self.name, bool(self.value))

    def __index__(self) -> int:
        return operator.index(self.pinned())

    def __repr__(self) -> str:
        return repr(self.pinned())

    @property
    def dtype(self) -> Any:
        """That of a NumPy scalar."""
        return self.value.dtype

    def bit_length(self) -> int:
        """Do as an int does. The result is a plain one, since it mostly picks a program."""
        bits: int = self.value.bit_length()
        self.tape.guard(f"{self.name}.bit_length() == {bits}", True)
        return bits

    def pinned(self) -> Any:
        """Return the plain value, and require it to stay the same."""
        if not self.tape.may_pin:
            raise TypeError("this needs a size that never changes")
        self.tape.guard(f"{self.name} == {self.tape.name(self.value)}", True)
        return self.value


def derive(function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Return `function(*arguments)`, without pinning those that are sizes. It must be pure."""
    if Size not in map(type, arguments):
        return function(*arguments)
    tape = next(each.tape for each in arguments if type(each) is Size)
    call = f"{tape.name(function)}({', '.join(map(tape.name, arguments))})"
    return cast(_Result, tape.assign(call, function(*map(value_of, arguments))))


def pack(layout: str, *values: Any) -> bytes:
    """Do as `struct.pack`, for a kernel's parameters."""
    return derive(struct.pack, layout, *values)


def sliced(size: Any, item: slice) -> tuple[Any, Any, Any]:
    """Return the first place that a slice picks on an axis, how many it picks, and their step."""
    if Size not in map(type, (size, item.start, item.stop)):
        picked = range(size)[item]
        return picked.start, len(picked), picked.step
    step = range(0)[:: item.step].step
    first, last = (0, size) if step > 0 else (size - 1, -1)
    low, high = (first, last) if step > 0 else (last, first)

    def place(end: Any, default: Any) -> Any:
        if end is None:
            return default
        end = end if type(end) is Size else operator.index(end)
        return max(end + size, low) if end < 0 else min(end, high)

    start, stop = place(item.start, first), place(item.stop, last)
    length = stop - start if step == 1 else -((start - stop) // step)
    return start, max(length, 0), step
