"""Noticing that what a traced function read from outside itself has changed."""

import functools
import weakref
from collections.abc import Callable, Iterator
from operator import attrgetter, is_
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

# Rebinding a name to an equal value of one of these types changes nothing.
_VALUES = (bool, int, float, complex, str, bytes, type(None))
_contents = attrgetter("cell_contents")


class Names:
    """The global and closure names of a function, and of those of its module that it refers to."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._globals: dict[str, Any] = {}
        self._names: list[str] = []
        self._cells: list[CellType] = []
        self._cell_names: list[str] = []
        seen: list[FunctionType] = []
        waiting = list(_functions_in(function))
        while waiting:
            each = waiting.pop()
            self._globals = self._globals or each.__globals__
            if each not in seen:
                seen.append(each)
                waiting += (x for value in self._add(each) for x in _functions_in(value))
        self._values = self._read()

    def _add(self, function: FunctionType) -> list[Any]:
        """Watch the names of a function, and return their values."""
        values: list[Any] = []
        if function.__globals__ is self._globals:
            names = {*_names_in(function.__code__)} - {*self._names}
            self._names += sorted(names)
            values += map(self._globals.get, names)
        elif function.__module__.partition(".")[0] == "clarray":
            return values
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            self._cells.append(cell)
            self._cell_names.append(name)
            values.append(_held(cell))
        return values

    def _read(self) -> list[Any]:
        try:
            return [*map(self._globals.get, self._names), *map(_contents, self._cells)]
        except ValueError:
            return [*map(self._globals.get, self._names), *map(_held, self._cells)]

    def rebound(self) -> str | None:
        """Return a name that has been given another value, if there is one."""
        values = self._read()
        if all(map(is_, values, self._values)):
            return None
        for name, new, old in zip(
            (*self._names, *self._cell_names), values, self._values, strict=True
        ):
            is_value = type(new) is type(old) and type(new) in _VALUES
            if new is not old and not (is_value and repr(new) == repr(old)):
                return name
        self._values = values
        return None


def _held(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def _functions_in(value: Any) -> Iterator[FunctionType]:
    """Yield the Python functions that calling `value` runs first."""
    kind = type(value)
    if kind is FunctionType:
        yield value
    if kind is MethodType:
        yield from _functions_in(value.__func__)
    elif kind is functools.partial:
        yield from _functions_in(value.func)
    elif callable(value) and "__wrapped__" in getattr(value, "__dict__", ()):
        yield from _functions_in(value.__wrapped__)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


class HostValues:
    """The NumPy arrays that a trace uploaded, and that are still there to be changed."""

    def __init__(self) -> None:
        self._copies: dict[int, tuple[weakref.ref[Any], bytes]] = {}

    def add(self, values: Any) -> None:
        """Watch `values`, if they are a NumPy array."""
        while isinstance(values, np.ndarray) and isinstance(values.base, np.ndarray):
            values = values.base
        known = self._copies.get(id(values))
        if isinstance(values, np.ndarray) and not (known and known[0]() is values):
            self._copies[id(values)] = weakref.ref(values), values.tobytes()

    def have_changed(self) -> bool:
        """Tell whether any has."""
        for key, (reference, copy) in list(self._copies.items()):
            if (values := reference()) is None:
                self._copies.pop(key, None)
            elif values.tobytes() != copy:
                return True
        return False
