"""Making each call's results, and its changes to lists and dicts, as the traced call did."""

from collections.abc import Callable
from operator import is_
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any, TypeAlias

import numpy as np

from clarray._api.compile.arguments import Arguments, is_container, items_of, refill, refilled
from clarray._array.array import CLArray
from clarray._graph.trace import Deferred, Trace
from clarray._runtime.pool import Loan, Memory

_ONE_USE = (GeneratorType, CoroutineType, AsyncGeneratorType, map, filter, zip, enumerate)


class Call:
    """What one call has, from which its results are made."""

    __slots__ = ("arguments", "arrays", "memories", "places", "shifts", "values")

    def __init__(
        self,
        arguments: Arguments,
        memories: list[Memory],
        places: dict[Loan, int],
        shifts: list[tuple[int, int]],
        values: list[Any],
    ) -> None:
        self.arguments = arguments
        # As `Replay.run` has them, and the place among them of each stand-in.
        self.memories = memories
        self.places = places
        self.shifts = shifts
        self.values = values
        # The arrays made so far, so that one that is returned twice is one object.
        self.arrays: dict[int, CLArray] = {}


_Maker: TypeAlias = Callable[[Call], Any]


class Results:
    """The shape of what a traced function gave back. It holds none of the trace's stand-ins."""

    def __init__(
        self,
        trace: Trace,
        result: Any,
        arrays: list[CLArray],
        generators: list[Any],
        containers: list[Any],
        earlier: list[tuple[list[Any], list[Any]]],
    ) -> None:
        """The three lists stood for the arguments'. The `containers` began as `earlier`."""
        self._trace: Any = trace
        self._arrays = {id(array): place for place, array in enumerate(arrays)}
        self._generators = {id(each): place for place, each in enumerate(generators)}
        self._containers = {id(each): place for place, each in enumerate(containers)}
        # The stand-ins that must have memory after a call.
        self.loans: set[Loan] = set()
        self._result = self._maker(result)
        self._changes = []
        for place, (container, (keys, items)) in enumerate(zip(containers, earlier, strict=True)):
            now = contents(container)
            if len(now[1]) != len(items) or now[0] != keys or not all(map(is_, now[1], items)):
                named = now[0] if isinstance(container, dict) else None
                self._changes.append((place, named, [*map(self._maker, now[1])]))
        self.changes_containers = bool(self._changes)
        self._trace = None

    def make(self, call: Call) -> Any:
        """Change the call's containers, and return its result."""
        for place, keys, makers in self._changes:
            refill(call.arguments.containers[place], keys, [make(call) for make in makers])
        return self._result(call)

    def _maker(self, value: Any) -> _Maker:
        kind = type(value)
        if id(value) in self._arrays:
            place = self._arrays[id(value)]
            return lambda call: call.arguments.arrays[place]
        if id(value) in self._generators:
            place = self._generators[id(value)]
            return lambda call: call.arguments.generators[place]
        if id(value) in self._containers:
            place = self._containers[id(value)]
            return lambda call: call.arguments.containers[place]
        if kind is CLArray and type(value._memory) is not Memory:
            self.loans.add(value._memory.loan)
            return _array_maker(value, value._memory.loan in self._trace.given)
        if kind is CLArray:
            self._trace.check_not_imported([value._memory.loan], "return")
        if issubclass(kind, Deferred) and value.trace is self._trace:
            number = value.number
            return lambda call: call.values[number]
        if is_container(kind):
            makers = [*map(self._maker, items_of(value))]
            if kind is tuple:
                return lambda call: tuple([make(call) for make in makers])
            empty = refilled(value, [None] * len(makers))
            return lambda call: refilled(empty, [make(call) for make in makers])
        if kind in _ONE_USE:
            raise RuntimeError(
                f"compile: a compiled function cannot return a {kind.__name__}, which only its "
                "first caller could use; return a list"
            )
        if kind in (np.ndarray, set, bytearray):
            kept = value.copy()
            return lambda _: kept.copy()
        return _constant(value)


def contents(container: Any) -> tuple[list[Any], list[Any]]:
    """Return the keys, if it has any, and the values of a container."""
    return list(container) if isinstance(container, dict) else [], list(items_of(container))


def _constant(value: Any) -> _Maker:
    return lambda _: value


def _array_maker(traced: CLArray, is_view_of_argument: bool) -> _Maker:
    identity, loan, device, layout = id(traced), traced._memory.loan, traced._device, traced._layout
    offset, writeable, marks = traced._offset, traced._writeable, traced._owner._marks
    holds_one = not layout.shape and not traced._is_scalar

    def make(call: Call) -> CLArray:
        array = call.arrays.get(identity)
        if array is None:
            place = call.places[loan]
            array = call.arrays[identity] = CLArray._on(device, layout, call.memories[place])
            array._offset, array._writeable, array._marks = offset, writeable, marks
            if is_view_of_argument:
                array._base = call.arguments.leaders[array._memory.loan]._owner
                elements, itemsize = call.shifts[place] if call.shifts else (0, 0)
                array._offset += elements * itemsize // layout.dtype.itemsize
            if holds_one:
                array._as_container()
        return array

    return make
