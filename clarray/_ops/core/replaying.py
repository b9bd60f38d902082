"""Remembering all that an operation does for the layouts and options that it was given.

Checking and planning a product or a convolution takes many times as long as launching it. So the
operation is run once on stand-in arrays, whose device only takes notes, and those notes become one
plan that this call and later ones run. No launch can then come before an error, either.
"""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple, NoReturn, ParamSpec, TypeVar, cast

import numpy as np

from clarray._kernels.codegen.planning import cached
from clarray._ops.core.base import Array
from clarray._runtime.device import Device
from clarray._runtime.launch import Launch, Plan
from clarray._runtime.recording import recorders
from clarray._types.layout import Layout
from clarray._types.quantized import QuantizedDType

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

# Equal values of these types mean the same. Others are left out, or told apart by `_describe`.
_PLAIN = frozenset({type(None), int, str, type})
_NUMBERS = frozenset({type(None), int, float})
_NAMES = tuple(f"argument {index}" for index in range(16))

# What the operation that is being recorded has asked for.
_steps: ContextVar[Any] = ContextVar("steps", default=None)


class _UnrepeatableError(Exception):
    """The call depends on more than layouts and plain values."""


class _Recording(NamedTuple):
    plan: Plan
    result: Layout
    scalars: dict[str, Any]
    # Their own caches bound the memory of tables, so a recording holds only the way to find them.
    tables: tuple[tuple[str, Callable[[], Array]], ...]


def replayed(operation: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Speed up an operation that returns one new array, or else one of its arguments.

    It must write to no other argument, and get any array that outlives it from `table`.
    """
    run: Callable[..., Any] = operation

    @functools.wraps(operation)
    def call(*arguments: Any, **keywords: Any) -> Any:
        # `fuse` needs to see each step, and so does the recording of an outer operation.
        if recorders or _steps.get() is not None:
            return run(*arguments, **keywords)
        operands: dict[str, Any] = {}
        key: list[Any] = []
        device: Any = None
        for argument in (*arguments, *keywords.values()) if keywords else arguments:
            if type(argument) in _PLAIN:
                key.append(argument)
            elif isinstance(argument, Array) and device in (None, argument._device):
                cls, device = type(argument), argument._device
                operands[_NAMES[len(key)]] = argument
                key.append(argument._layout)
            else:
                key.append(_describe(argument))
        recording = device and _record(run, cls, device, tuple(keywords), *key)
        if recording is None:
            return run(*arguments, **keywords)
        operands["result"] = result = cls._allocate(device, recording.result)
        operands.update(recording.scalars)
        for name, find in recording.tables:
            operands[name] = find()
        device._queue.run(recording.plan, operands)
        return result

    return cast(Callable[_Arguments, _Result], call)


def table(find: Callable[..., Array], device: Device, *arguments: Any) -> Any:
    """Return the cached table `find(device, *arguments)`, to be an operand of a plan."""
    notes: Any = device._queue
    if isinstance(notes, _Notes):
        return functools.partial(find, notes.device, *arguments)
    return find(device, *arguments)


def _describe(value: Any) -> Any:
    """Return `value` with what `==` would overlook, its type and a zero's sign, as a cache key.

    Return `NotImplemented` for what can be no key.
    """
    kind = type(value)
    if kind is float or kind is bool or kind is complex:
        return (value, kind, value == 0 and repr(value))
    if kind is tuple and _NUMBERS.issuperset(map(type, value)):
        return (value, repr(value))
    return (value,) if isinstance(value, np.dtype | QuantizedDType) else NotImplemented


@cached
def _record(
    operation: Callable[..., Any],
    cls: type[Array],
    device: Device,
    keywords: tuple[str, ...],
    *key: Any,
) -> _Recording | None:
    """Return None if the operation has to be run each time."""
    if any(entry is NotImplemented for entry in key):
        return None
    arguments = []
    for name, entry in zip(_NAMES, key, strict=False):
        if isinstance(entry, Layout):
            array = cls._allocate(_note_taker(device), entry)
            array._memory = cast(Any, _Place(name, start=entry.alignment))
            array._offset = entry.alignment
            arguments.append(array)
        else:
            arguments.append(entry[0] if isinstance(entry, tuple) else entry)
    positional = len(arguments) - len(keywords)
    named = dict(zip(keywords, arguments[positional:], strict=True))
    steps: list[tuple[Plan, Mapping[str, Any]]] = []
    token = _steps.set(steps)
    try:
        return _join(steps, operation(*arguments[:positional], **named))
    except _UnrepeatableError:
        return None
    finally:
        _steps.reset(token)


def _join(steps: list[tuple[Plan, Mapping[str, Any]]], result: Any) -> _Recording:
    """Make one plan of the steps, in which intermediate arrays are scratch."""
    if result._memory.name or result._offset or result._span != result._memory.nbytes:
        raise _UnrepeatableError
    result._memory.name = "result"
    launches, scalars, tables = [], {}, []
    scratch: dict[str, int] = {}
    for step, (plan, operands) in enumerate(steps):
        names = {name: f"{name} of step {step}" for name in (*plan.scratch, *operands)}
        scratch.update((names[name], nbytes) for name, nbytes in plan.scratch.items())
        for name, operand in operands.items():
            if isinstance(operand, functools.partial):
                tables.append((names[name], operand))
            elif isinstance(operand, Array):
                place = cast(_Place, operand._memory)
                if operand._offset != place.start:
                    raise _UnrepeatableError
                if not place.name:
                    place.name = names[name]
                    scratch[place.name] = place.nbytes
                names[name] = place.name
            else:
                scalars[names[name]] = operand
        for launch in plan.launches:
            arrays = tuple(names[name] for name in launch.arrays)
            values = tuple(names[name] for name in launch.scalars)
            launches.append(dataclasses.replace(launch, arrays=arrays, scalars=values))
    return _Recording(_sharing_scratch(launches, scratch), result._layout, scalars, tuple(tables))


def _sharing_scratch(launches: list[Launch], scratch: Mapping[str, int]) -> Plan:
    """Hand each scratch array on to a later one of its size, as the pool does between steps."""
    last_use = {name: index for index, launch in enumerate(launches) for name in launch.arrays}
    homes: dict[str, str] = {}
    busy_until: dict[str, int] = {}
    renamed = []
    for index, launch in enumerate(launches):
        for name in launch.arrays:
            if name in scratch and name not in homes:
                idle = (home for home, last in busy_until.items() if last < index)
                homes[name] = next((home for home in idle if scratch[home] == scratch[name]), name)
                busy_until[homes[name]] = last_use[name]
        arrays = tuple(homes.get(name, name) for name in launch.arrays)
        renamed.append(dataclasses.replace(launch, arrays=arrays))
    return Plan(tuple(renamed), {home: scratch[home] for home in busy_until})


@dataclasses.dataclass(eq=False)
class _Place:
    """Stands in for memory."""

    name: str = ""
    nbytes: int = 0
    # The offset of the argument that it belongs to.
    start: int = 0
    shared: bool = False


class _Notes:
    """Stands in for a queue and its pool."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.pool = self

    def allocate(self, nbytes: int) -> _Place:
        return _Place(nbytes=nbytes)

    def run(self, plan: Plan, operands: Mapping[str, Any]) -> None:
        _steps.get().append((plan, operands))

    def __getattr__(self, name: str) -> NoReturn:
        raise _UnrepeatableError


@functools.cache
def _note_taker(device: Device) -> Device:
    twin = device._posing_as(device._traits)
    twin._opened = cast(Any, _Notes(device))
    return twin
