"""Remembering the nodes that an operation makes, for the layouts and options that it was given.

Checking and planning a product or a convolution takes many times as long as launching it. So the
operation is traced once on stand-ins, and this call and later ones submit the nodes of that trace.
No launch can then come before an error, either.
"""

import functools
from collections.abc import Callable, Sequence
from operator import add, is_
from typing import Any, NamedTuple, ParamSpec, TypeVar, cast

import numpy as np

from clarray._graph import modes
from clarray._graph.keeping import Derivations, hoist, sources_of
from clarray._graph.modes import modes as threads_in_modes
from clarray._graph.operation import Operation, picker
from clarray._graph.trace import Deferred, Trace, current_trace, deferred_places, filled_in
from clarray._graph.window import Window, window_of
from clarray._kernels.codegen.planning import cached
from clarray._kernels.codegen.scalar_ops import ScalarOp
from clarray._ops.core.any_size import cached_for_any_size
from clarray._ops.core.base import Array
from clarray._ops.core.running import Shortcut
from clarray._runtime.device import Device
from clarray._types.layout import Layout
from clarray._types.quantized import QuantizedDType
from clarray._types.sizes import Size

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
# Makes a call's result from its arrays and its varying numbers.
_Replayer = Callable[[list[Any], list[Any]], Array]

# Equal values of these types mean the same. Others are left out, or told apart by `_describe`.
_PLAIN = frozenset({type(None), int, str, type, ScalarOp})
_WHOLE = frozenset({int})
_ITEMS = frozenset({type(None), int, float, bool, str, tuple, list})


_CALLER = """
def caller({arguments}):
    device = {first}._device
    replay = {on_one_device}traced(cls, device, keywords, {key})
    return replay([{arrays}], [{numbers}]) if replay else afresh({arguments})
"""


class Varying(tuple[Any]):
    """Holds a number that only becomes a kernel's scalar. The operation gets it `Deferred`."""

    __slots__ = ()


class _UnrepeatableError(Exception):
    """The call depends on more than layouts and plain values."""


class _Trace(Trace):
    def __init__(self, window: Window) -> None:
        super().__init__(window)
        self.refuser = ""
        # Their own caches bound the memory of tables, so only the way to find each is kept.
        self.tables: list[Callable[[], Array]] = []

    def refuse_read(self) -> None:
        raise _UnrepeatableError

    def uploaded(self, values: Any) -> None:
        raise _UnrepeatableError


class _Step(NamedTuple):
    """A node whose memories are numbers: of arguments, tables, the result, derivations, others."""

    operation: Operation
    memories: tuple[int, ...]
    # From the offsets of those memories' arrays; None if all are 0.
    distances: tuple[int, ...] | None
    scalars: Sequence[Any]
    deferred: tuple[tuple[int, int], ...]
    # The memories to borrow before it, with their bytes, and those to give back after it.
    borrowed: tuple[tuple[int, int], ...]
    returned: tuple[int, ...]


class _Memo:
    """The nodes of one call."""

    def __init__(self, trace: _Trace, result: Array) -> None:
        home = result._memory.loan
        is_new = home in trace.made and not result._offset and result._span == home.block.size
        if trace.captured or not is_new or result._marks or not result._writeable:
            raise _UnrepeatableError
        assert trace.window is not None
        self.window, self.tables, self.formulas = trace.window, trace.tables, trace.formulas
        self.layout = result._layout
        numbers = {**trace.given, home: len(trace.given)}
        hoisted, nodes, _ = hoist(trace)
        self.derivations = Derivations(hoisted) if hoisted else None
        self.sources = tuple(numbers[loan] for loan in sources_of(hoisted))
        numbers.update((node[1][-1], len(numbers)) for node in hoisted)
        last_use = {loan: at for at, node in enumerate(nodes) for loan in node[1]}
        self.steps = []
        for at, (operation, loans, offsets, scalars) in enumerate(nodes):
            used = dict.fromkeys(loans)
            new = [loan for loan in used if loan not in numbers]
            numbers.update((loan, len(numbers)) for loan in new)
            ended = (x for x in used if last_use[x] == at and numbers[x] > numbers[home])
            step = _Step(
                operation,
                tuple(numbers[loan] for loan in loans),
                tuple(offsets) if any(offsets) else None,
                [None if type(each) is Deferred else each for each in scalars],
                deferred_places(scalars),
                tuple((numbers[loan], loan.block.size) for loan in new),
                tuple(numbers[loan] for loan in ended),
            )
            self.steps.append(step)
        self.spare = [None] * (len(numbers) - len(trace.given) - 1 - len(hoisted))
        self.latest: tuple[list[Any], list[Sequence[Any]]] = [], [x.scalars for x in self.steps]

    def scalars(self, numbers: list[Any]) -> list[Sequence[Any]]:
        """Return each step's scalars for the varying numbers, which are mostly the last call's."""
        given, scalars = self.latest
        if len(given) != len(numbers) or not all(map(is_, numbers, given)):
            values = self.formulas.evaluate(numbers)
            scalars = [filled_in(step.scalars, step.deferred, values) for step in self.steps]
            self.latest = numbers, scalars
        return scalars

    def submit(self, arrays: list[Any], numbers: list[Any]) -> Array:
        """Submit the nodes for the arrays and the varying numbers of a call; return its result."""
        window, first = self.window, arrays[0]
        values = iter(self.scalars(numbers))
        for find in self.tables:
            arrays.append(find())
        result = first._allocate(first._device, self.layout)
        arrays.append(result)
        memories = [array._memory for array in arrays]
        starts = [array._offset for array in arrays]
        if self.derivations:
            sources = [memories[place].loan for place in self.sources]
            memories += self.derivations.results(window, sources, [starts[x] for x in self.sources])
        memories += self.spare
        starts += [0] * (len(memories) - len(starts))
        for operation, places, distances, _, _, borrowed, returned in self.steps:
            for place, nbytes in borrowed:
                memories[place] = (window if threads_in_modes else window.pool).allocate(nbytes)
            offsets = [*map(starts.__getitem__, places)]
            window.submit(
                (
                    operation,
                    [memories[place].loan for place in places],
                    [*map(add, offsets, distances)] if distances else offsets,
                    next(values),
                )
            )
            for place in returned:
                memories[place] = None
        return result


class _OneNode(Shortcut):
    """A memo of one node, which reads arguments from where they start."""

    __slots__ = ("_constants", "_derivations", "_pick", "_scalars", "_scratch", "_sources")

    def __init__(self, device: Device, memo: _Memo) -> None:
        (step,) = memo.steps
        super().__init__(device, step.operation, memo.layout)
        self._pick = picker(step.memories)
        self._constants, self._scalars = step.scalars, memo.scalars
        self._derivations, self._sources = memo.derivations, picker(memo.sources)
        self._scratch = [nbytes for _, nbytes in step.borrowed]

    def __call__(self, arrays: list[Any], numbers: list[Any]) -> Array:
        scalars = self._scalars(numbers)[0] if numbers else self._constants
        result: Array = self.result(type(arrays[0]))
        arrays.append(result)
        loans, offsets = [], []
        for array in self._pick(arrays):
            loans.append(array._memory.loan)
            offsets.append(array._offset)
        self.submit((self.operation, loans, offsets, scalars))
        return result

    def with_more_memory(self, arrays: list[Any], numbers: list[Any]) -> Array:
        """Do as a call does, for a node that has derivations or scratch."""
        scalars = self._scalars(numbers)[0] if numbers else self._constants
        result: Array = self.result(type(arrays[0]))
        arrays.append(result)
        window, loans, offsets, held = self.window, [], [], []
        for array in arrays:
            loans.append(array._memory.loan)
            offsets.append(array._offset)
        if self._derivations:
            held = self._derivations.results(window, self._sources(loans), self._sources(offsets))
        if self._scratch:
            held += map((window if threads_in_modes else window.pool).allocate, self._scratch)
        for memory in held:
            loans.append(memory.loan)
            offsets.append(0)
        self.submit((self.operation, self._pick(loans), self._pick(offsets), scalars))
        return result


def _replayer(trace: _Trace, device: Device, result: Array) -> _Replayer:
    memo = _Memo(trace, result)
    if len(memo.steps) != 1 or memo.tables or memo.steps[0].distances:
        return memo.submit
    node = _OneNode(device, memo)
    return node.with_more_memory if memo.derivations or memo.spare else node.__call__


def remembered(operation: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Speed up an operation that returns one new array, or else one of its arguments.

    It must write to no other argument, see none as a dtype of another size, and get any array that
    outlives it from `table`.
    """
    traced = cached_for_any_size(functools.partial(_trace, operation))
    caller_for = cached(functools.partial(_write_caller, operation, traced))

    @functools.wraps(operation)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if keywords:
            arguments += (*keywords.values(),)
        return caller_for((*keywords,), *map(type, arguments))(*arguments)

    return cast(Callable[_Arguments, _Result], call)


def _write_caller(
    operation: Callable[..., Any],
    traced: Callable[..., Any],
    keywords: tuple[str, ...],
    *kinds: type,
) -> Callable[..., Any]:
    """Return the function that takes arguments of these types, of which the last have `keywords`.

    It is written out, since a loop over the arguments would take longer than the rest of a call.
    """
    names = [f"argument{number}" for number in range(len(kinds))]
    arrays, numbers, key, cls = [], [], [], None
    for name, kind in zip(names, kinds, strict=True):
        if kind in _PLAIN:
            key.append(name)
        elif issubclass(kind, Array):
            arrays.append(name)
            key.append(f"{name}._layout")
            cls = kind
        elif kind is Varying:
            numbers.append(f"{name}[0]")
            key.append(f"describe_varying({name}[0].__class__)")
        else:
            key.append(f"({name},)" if kind is bool else f"describe({name})")

    def afresh(*arguments: Any) -> Any:
        return _call(operation, keywords, [x[0] if type(x) is Varying else x for x in arguments])

    if not arrays:
        return afresh
    text = _CALLER.format(
        arguments=", ".join(names),
        first=arrays[0],
        on_one_device="".join(f"{name}._device is device and " for name in arrays[1:]),
        key=", ".join(key),
        arrays=", ".join(arrays),
        numbers=", ".join(numbers),
    )
    known = {"traced": traced, "cls": cls, "keywords": keywords, "afresh": afresh}
    scope: dict[str, Any] = {**known, "describe": _describe, "describe_varying": _describe_varying}
    exec(text, scope)
    caller: Callable[..., Any] = scope["caller"]
    return caller


def _call(operation: Callable[..., Any], keywords: tuple[str, ...], arguments: list[Any]) -> Any:
    positional = len(arguments) - len(keywords)
    named = dict(zip(keywords, arguments[positional:], strict=True))
    return operation(*arguments[:positional], **named)


def table(find: Callable[..., Array], device: Device, *arguments: Any) -> Array:
    """Return the cached table `find(device, *arguments)`, to be an operand of a plan."""
    found = _find_table(find, device, *(x.pinned() if type(x) is Size else x for x in arguments))
    trace = current_trace()
    if not isinstance(trace, _Trace):
        return found
    trace.tables.append(functools.partial(_find_table, find, device, *arguments))
    return Array._on(device, found._layout, trace.stand_in())


def _find_table(find: Callable[..., Array], device: Device, *arguments: Any) -> Array:
    if not threads_in_modes:
        return find(device, *arguments)
    # The table outlives a traced or fused function that happens to be the first to ask for it.
    with modes.using(modes.AUTOMATIC):
        return find(device, *arguments)


class _Listed(tuple[Any, ...]):
    """A list in a cache key."""

    __slots__ = ()


def _describe(value: Any) -> Any:
    """Return `value` with what `==` would overlook, its type and a zero's sign, as a cache key.

    Return `NotImplemented` for what can be no key.
    """
    kind = type(value)
    if kind is float or kind is complex:
        return (value, kind, value == 0 and repr(value))
    if kind is tuple and _WHOLE.issuperset(map(type, value)):
        return (value,)
    if kind is tuple or kind is list:
        frozen = _frozen(value)
        return frozen if frozen is NotImplemented else (frozen, repr(value))
    if issubclass(kind, np.integer | np.bool_):
        return (value, kind)
    return (value,) if issubclass(kind, np.dtype | QuantizedDType) else NotImplemented


@functools.cache
def _describe_varying(kind: type) -> tuple[Varying, type]:
    return Varying([kind(1)]), kind


def _frozen(items: Any) -> Any:
    kinds = {*map(type, items)}
    if not kinds <= _ITEMS:
        return NotImplemented
    if tuple in kinds or list in kinds:
        items = type(items)(_frozen(x) if type(x) in (tuple, list) else x for x in items)
        if any(item is NotImplemented for item in items):
            return NotImplemented
    return _Listed(items) if type(items) is list else items


def _thawed(value: Any) -> Any:
    if type(value) is _Listed:
        return [*map(_thawed, value)]
    return tuple(map(_thawed, value)) if type(value) is tuple else value


def _trace(
    operation: Callable[..., Any],
    cls: type[Array],
    device: Device,
    keywords: tuple[str, ...],
    *key: Any,
) -> _Replayer | None:
    """Return None if the operation has to be run each time."""
    if any(entry is NotImplemented for entry in key):
        return None
    trace = _Trace(window_of(device))
    arguments: list[Any] = []
    for entry in key:
        if type(entry) is Layout:
            arguments.append(cls._on(device, entry, trace.stand_in()))
        elif type(entry) is tuple and type(entry[0]) is Varying:
            arguments.append(trace.variable(entry[0][0], Deferred))
        else:
            arguments.append(_thawed(entry[0]) if type(entry) is tuple else entry)
    try:
        with modes.using(trace):
            result = _call(operation, keywords, arguments)
        return _replayer(trace, device, result)
    except _UnrepeatableError:
        return None
    finally:
        trace.thread = None
        modes.current()
