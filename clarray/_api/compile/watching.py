"""Noticing that what a traced function read from outside itself has changed."""

import functools
import inspect
import itertools
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from operator import attrgetter, is_
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from clarray._api.compile.restoring import Snapshot, held
from clarray._ops.core.base import Array

# Rebinding a name to an equal value of one of these types changes nothing.
_VALUES = (bool, int, float, complex, str, bytes, type(None))
# Looking through more at each call would cost too much.
_MOST_WATCHED_ITEMS = 4096
_MOST_WATCHED_BYTES = 1 << 16
_MOST_EXPLORED = 1 << 16
_layout_of = attrgetter("_layout")
_contents = attrgetter("cell_contents")


class Names:
    """The global and closure names of a function, and of those of its module that it refers to."""

    def __init__(self, function: Callable[..., Any], given: list[Any]) -> None:
        """Functions among the arguments that are `given` count as ones that it refers to."""
        self._roots = [getattr(function, "__self__", function), *given]
        self._globals: dict[str, Any] = {}
        self._names: list[str] = []
        self._cells: list[CellType] = []
        self._cell_names: list[str] = []
        # What is called with no name for it: defaults, and the arguments of partial functions.
        self._bound: list[Any] = []
        self._explore(function, given)
        self._values = self._read()
        # The lists that those names lead to, and the values and the keys of the dicts.
        self._containers: list[Any] = []
        self._items: list[Any] = []
        # The ids of those containers.
        self.reached: set[int] = set()
        # The arrays among the values, whose shapes can be set in place.
        self._arrays: list[Array] = []
        self._layouts: list[Any] = []

    def _explore(self, function: Callable[..., Any], given: list[Any]) -> None:
        """Watch the functions that it leads to: by names, items, and attributes that it names."""
        # The attributes of the objects met so far, by name, until some function uses that name.
        unnamed: dict[str, list[Any]] = defaultdict(list)
        seen: dict[int, Any] = {}
        waiting = [*given, function]
        while waiting and len(seen) < _MOST_EXPLORED:
            value = waiting.pop()
            if type(value) not in _VALUES and id(value) not in seen:
                seen[id(value)] = value
                waiting += self._leads_from(value)
                for scope in _scopes(value):
                    for name, attribute in list(scope.items()):
                        unnamed[name].append(attribute)
                waiting += unnamed.pop("__wrapped__", []) + unnamed.pop("__call__", [])
            if not waiting:
                waiting = [x for name in unnamed.keys() & self._names for x in unnamed.pop(name)]

    def _leads_from(self, value: Any) -> list[Any]:
        """Return what using a value may use, with any function that it calls last."""
        kind = type(value)
        if kind is FunctionType:
            self._globals = self._globals or getattr(inspect.unwrap(value), "__globals__", {})
            if value.__globals__ is not self._globals:
                return self._add(value)
            bound = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
            self._bound += bound
            return bound + self._add(value)
        if kind is functools.partial:
            bound = [*value.args, *value.keywords.values()]
            self._bound += bound
            return [*bound, value.func]
        if kind is MethodType:
            return [value.__self__, value.__func__]
        if kind is staticmethod or kind is classmethod:
            return [value.__func__]
        if kind is property:
            return [value.fget]
        if issubclass(kind, list | tuple | dict) and len(value) <= _MOST_WATCHED_ITEMS:
            return [*(value.values() if isinstance(value, dict) else value)]
        return []

    def snapshot(self) -> Snapshot:
        """Return what can undo the assignments of a trace that fails."""
        return Snapshot(self._globals, self._names, self._cells, [*self._roots, *self._values])

    def watch_contents(self, host_values: "HostValues") -> None:
        """Watch what the lists, dicts and small NumPy arrays that they lead to hold from now on."""
        self._roots = []
        waiting, seen, room = [*self._values, *self._bound], self.reached, _MOST_WATCHED_ITEMS
        for value in waiting:
            kind = type(value)
            if kind is np.ndarray and _owner(value).nbytes <= _MOST_WATCHED_BYTES:
                host_values.add(value)
            is_new = issubclass(kind, list | tuple | dict) and id(value) not in seen
            if is_new and len(value) <= room:
                seen.add(id(value))
                room -= len(value)
                items = value.values() if isinstance(value, dict) else value
                waiting += items
                if not isinstance(value, tuple):
                    self._containers += [items, value] if isinstance(value, dict) else [items]
        self._items = self._read_contents()
        self._arrays = [value for value in waiting if issubclass(type(value), Array)]
        self._layouts = [*map(_layout_of, self._arrays)]

    def _read_contents(self) -> list[Any]:
        return [*map(len, self._containers), *itertools.chain.from_iterable(self._containers)]

    def _add(self, function: FunctionType) -> list[Any]:
        """Watch the names of a function, and return their values."""
        values: list[Any] = []
        if function.__globals__ is self._globals:
            names = {*_names_in(function.__code__)} - {*self._names}
            self._names += sorted(names)
            values += map(self._globals.get, names)
        elif str(function.__module__).partition(".")[0] == "clarray":
            return values
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            self._cells.append(cell)
            self._cell_names.append(name)
            values.append(held(cell))
        return values

    def _read(self) -> list[Any]:
        try:
            return [*map(self._globals.get, self._names), *map(_contents, self._cells)]
        except ValueError:
            return [*map(self._globals.get, self._names), *map(held, self._cells)]

    def change(self) -> str:
        """Return words for what has been given another value, or none if nothing has."""
        values = self._read()
        if not all(map(is_, values, self._values)):
            names = *self._names, *self._cell_names
            for name, new, old in zip(names, values, self._values, strict=True):
                if not _are_alike(new, old):
                    return f"the name {name} was rebound"
            self._values = values
        if self._containers and not all(map(is_, items := self._read_contents(), self._items)):
            if not all(map(_are_alike, items, self._items)):
                return "a list or a dict that it refers to was changed"
            self._items = items
        if self._arrays and [*map(_layout_of, self._arrays)] != self._layouts:
            return "an array that it refers to was given another shape or dtype"
        return ""


def _are_alike(new: Any, old: Any) -> bool:
    is_value = type(new) is type(old) and type(new) in _VALUES
    return new is old or (is_value and repr(new) == repr(old))


def _owner(values: Any) -> Any:
    while isinstance(values, np.ndarray) and isinstance(values.base, np.ndarray):
        values = values.base
    return values


def _scopes(value: Any) -> list[Any]:
    """Return the attributes of a value and of its classes. Of clarray's, only what it wraps."""
    kind = type(value)
    if issubclass(kind, ModuleType):
        return []
    is_class = issubclass(kind, type)
    own = vars(value) if kind.__dictoffset__ and not is_class else {}
    classes = (value if is_class else kind).__mro__
    if str(classes[0].__module__).partition(".")[0] in ("builtins", "clarray", "numpy"):
        return [{"__wrapped__": own.get("__wrapped__")}]
    return [own, *map(vars, classes[:-1])]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


class HostValues:
    """The NumPy arrays that a trace uploaded, and that are still there to be changed."""

    def __init__(self) -> None:
        self.copies: dict[int, tuple[weakref.ref[Any], bytes]] = {}

    def add(self, values: Any) -> None:
        """Watch `values`, if they are a NumPy array."""
        values = _owner(values)
        known = self.copies.get(id(values))
        if isinstance(values, np.ndarray) and not (known and known[0]() is values):
            self.copies[id(values)] = weakref.ref(values), values.tobytes()

    def have_changed(self) -> bool:
        """Tell whether any has."""
        for key, (reference, copy) in list(self.copies.items()):
            if (values := reference()) is None:
                self.copies.pop(key, None)
            elif values.tobytes() != copy:
                return True
        return False
