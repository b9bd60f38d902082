"""Planning once for a family of calls that differ only in sizes, as those on a growing cache do.

When a planner keeps being given new sizes, it is run on `Size`s. Its tape, followed by lines that
build its result, becomes a function that gives the very same result for other sizes, ten times
sooner. Sizes that fail that function's guards are planned as usual, and may get one of their own.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any, TypeVar, cast

from clarray._graph.operation import Operation, derivation_of
from clarray._types.layout import Layout
from clarray._types.sizes import Size, Tape

_Planner = TypeVar("_Planner", bound=Callable[..., Any])

# Writing a function takes about as long as planning so many times.
_LEAST_PLANNED = 8
# Where sizes are known to vary, the first call gets a function, and later ones wait less.
_LEAST_PLANNED_AHEAD = 3
_MOST_RESULTS_AHEAD = 512
_MOST_FUNCTIONS = 24
_MOST_FAMILIES = 1024
# A loop over a triangle makes thousands of shapes.
_MOST_RESULTS = 1 << 15


class _Numbers(tuple[Any, ...]):
    """An argument that is nothing but sizes."""

    __slots__ = ()


class _Family:
    """The calls whose arguments are equal but for the sizes and strides of their layouts."""

    def __init__(self, least_planned: int) -> None:
        self.functions: list[Callable[..., Any]] = []
        # The numbers of the first call, and the places at which others have differed.
        self.first: Sequence[int] = ()
        self.varying: set[int] = set()
        # The calls that were planned, and served by a function, since the last one was written.
        self.planned = self.served = 0
        self.patience = self._least_planned = least_planned

    def plan(
        self, planner: Callable[..., Any], arguments: Sequence[Any], numbers: Sequence[int]
    ) -> Any:
        """Return `planner(*arguments)`, whose sizes and strides are `numbers`."""
        for function in self.functions:
            if (result := function(*numbers)) is not None:
                self.served += 1
                return result
        result = planner(*arguments)
        is_due = result is not None and self._is_due(numbers)
        if is_due and (written := _write_function(planner, arguments, self.varying, result)):
            self.functions = [written, *self.functions[: _MOST_FUNCTIONS - 1]]
        return result

    def _is_due(self, numbers: Sequence[int]) -> bool:
        """Count a call that was planned, and tell whether to write a function for its like."""
        self.first = self.first or numbers
        self.varying.update(at for at, each in enumerate(numbers) if each != self.first[at])
        self.planned += 1
        least = self._least_planned
        has_paid = self.served >= least
        if self.planned < (least if has_paid else self.patience):
            return False
        # Where functions do not pay, as for shapes at random, they become ever rarer.
        self.patience = least if has_paid else 2 * self.patience
        self.planned = self.served = 0
        return True


def cached_for_any_size(planner: _Planner) -> _Planner:
    """Cache a pure function of layouts and other hashable values, and be quick for new sizes."""
    family_of = functools.lru_cache(maxsize=_MOST_FAMILIES)(lambda *others: _Family(_LEAST_PLANNED))

    @functools.lru_cache(maxsize=_MOST_RESULTS)
    @functools.wraps(planner)
    def plan(*arguments: Any) -> Any:
        numbers: list[int] = []
        alignments: list[int] = []
        others = [*arguments]
        for at, each in enumerate(arguments):
            if type(each) is Layout:
                numbers += each.shape + each.strides
                others[at] = (len(each.shape), each.dtype, each.alignment)
                alignments.append(each.alignment)
        # Within a traced planner, the outer tape must see all.
        if Size in map(type, numbers + alignments):
            return planner(*arguments)
        return family_of(*others).plan(planner, arguments, numbers)

    return cast(_Planner, plan)


def cached_for_any_numbers(planner: _Planner) -> _Planner:
    """Do as `cached_for_any_size` for a function of numbers, all of which are expected to vary."""
    family = _Family(_LEAST_PLANNED_AHEAD)

    def spread(numbers: _Numbers) -> Any:
        return planner(*numbers)

    @functools.lru_cache(maxsize=_MOST_RESULTS_AHEAD)
    def plan(*numbers: Any) -> Any:
        if not family.varying:
            family.varying, family.planned = {*range(len(numbers))}, family.patience
        return family.plan(spread, [_Numbers(numbers)], numbers)

    return cast(_Planner, plan)


def _write_function(
    planner: Callable[..., Any], arguments: Sequence[Any], varying: set[int], expected: Any
) -> Callable[..., Any] | None:
    """Return what gives the planner's result from the numbers of its layouts, if it can be traced.

    `expected` is its result for these very `arguments`.
    """
    tape = Tape()
    parameters: list[str] = []
    sizes: dict[int, Size] = {}

    def traced(number: int) -> Any:
        size = Size(tape, f"number{len(parameters)}", number)
        # Numbers that are equal now, such as the depths of two factors, must stay so.
        stands_for = sizes.setdefault(number, size) if len(parameters) in varying else number
        parameters.append(size.name)
        if stands_for is not size:
            tape.guard(f"{size.name} == {tape.name(stands_for)}", True)
        return stands_for

    given = [*arguments]
    for at, x in enumerate(arguments):
        if type(x) is Layout:
            given[at] = Layout((*map(traced, x.shape),), (*map(traced, x.strides),), *x[2:])
        elif type(x) is _Numbers:
            given[at] = _Numbers(map(traced, x))
    try:
        result = _Builder(tape).text(planner(*given), expected)
    except (TypeError, AttributeError, RecursionError, _UnlikeError):
        # It does something with a size that only an int can do, or its result cannot be built.
        return None
    return tape.to_function(parameters, result or tape.name(expected))


def _arguments_of_derivation(operation: Operation) -> tuple[Any, ...]:
    arrays = tuple(zip(operation.arrays, operation.layouts, strict=True))
    return operation.traits, arrays, operation.plan.launches


class _UnlikeError(Exception):
    """The traced result is not the expected one, or holds sizes where they cannot be replaced."""


class _Builder:
    """Writes the lines that build a traced result, while checking it against the expected one."""

    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        # By identity, so that what the result holds twice is built once.
        self._built: dict[int, tuple[Any, str | None]] = {}

    def text(self, traced: Any, expected: Any) -> str | None:
        """Return the name of what is built, or None if `expected` serves for any sizes."""
        if traced is expected:
            return None
        if type(traced) is Size:
            if not callable(expected) and traced.value != expected:
                raise _UnlikeError
            return traced.name
        if id(traced) not in self._built:
            expression = self._expression(traced, expected)
            name = expression and self._tape.assign(expression, None).name
            self._built[id(traced)] = traced, name
        return self._built[id(traced)][1]

    def _expression(self, traced: Any, expected: Any) -> str | None:
        kind, name = type(traced), self._tape.name
        if kind is not type(expected):
            raise _UnlikeError
        if isinstance(traced, tuple | list):
            items = self._items(traced, expected)
            if items and kind not in (tuple, list):
                return f"{name(tuple.__new__)}({name(kind)}, ({items}))"
            return items and (f"({items})" if kind is tuple else f"[{items}]")
        if kind is dict:
            self._require_same([*traced], [*expected])
            items = self._items([*traced.values()], [*expected.values()], [*map(name, expected)])
            return items and f"{{{items}}}"
        if kind is functools.partial:
            self._require_same([traced.keywords], [expected.keywords])
            items = self._items(*([x.func, *x.args] for x in (traced, expected)))
            return items and f"{name(kind)}({items}**{name(expected.keywords)})"
        if dataclasses.is_dataclass(traced):
            fields = [field.name for field in dataclasses.fields(traced) if field.init]
            items = self._items(
                *([getattr(x, each) for each in fields] for x in (traced, expected))
            )
            return items and f"{name(kind)}({items})"
        if kind is MethodType:
            items = self._items(*([x.__func__, x.__self__] for x in (traced, expected)))
            return items and f"{name(kind)}({items})"
        if kind is Operation and traced.is_derivation:
            # What is kept of weights goes by the operation's identity, which only its cache gives.
            items = self._items(*map(_arguments_of_derivation, (traced, expected)))
            return items and f"{name(derivation_of)}({items})"
        if kind.__module__.startswith("clarray.") and traced != expected:
            return self._instance(traced, expected)
        if traced != expected:
            raise _UnlikeError
        return None

    def _instance(self, traced: Any, expected: Any) -> str | None:
        slots = (x for kind in type(traced).__mro__ for x in getattr(kind, "__slots__", ()))
        values = {
            each: getattr(expected, each) for each in (*slots, *getattr(traced, "__dict__", ()))
        }
        texts = {each: self.text(getattr(traced, each), value) for each, value in values.items()}
        if not any(texts.values()):
            return None
        name, lines = self._tape.name, self._tape.lines
        made = f"instance{len(lines)}"
        lines.append(f"{made} = {name(object.__new__)}({name(type(traced))})")
        lines += (f"{made}.{each} = {text or name(values[each])}" for each, text in texts.items())
        return made

    def _items(
        self, traced: Sequence[Any], expected: Sequence[Any], keys: Sequence[str] = ()
    ) -> str | None:
        if len(traced) != len(expected):
            raise _UnlikeError
        texts = [*map(self.text, traced, expected)]
        if not any(texts):
            return None
        items = [text or self._tape.name(each) for text, each in zip(texts, expected, strict=True)]
        return ", ".join(map("{}: {}".format, keys, items) if keys else items) + ","

    def _require_same(self, traced: list[Any], expected: list[Any]) -> None:
        if self._items(traced, expected):
            raise _UnlikeError
