"""NumPy's functions and ufuncs call clarray's when they are given a CLArray.

These protocols ask for the public names, so this module, and no other, looks up the layers.
"""

import functools
import inspect
import sys
from collections.abc import Callable, Collection, Mapping
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from clarray._array import callers
from clarray._kernels.codegen import scalar_ops
from clarray._ops.core.base import Array
from clarray._ops.elementwise import ufunc_protocol
from clarray._ops.elementwise.applying import binary
from clarray._runtime.selection import use_device
from clarray._types.records import record_of

_OPERATORS: dict[np.ufunc | None, scalar_ops.ScalarOp] = {
    op.like: op
    for op in (scalar_ops.ADD, scalar_ops.SUBTRACT, scalar_ops.MULTIPLY, scalar_ops.DIVIDE)
}
_REAL_SCALARS = frozenset({np.float64, np.float32, np.int64, np.int32})

_Function = Callable[..., Any]

_API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
_MODULES = {
    "numpy": (),
    "numpy.fft": ("fft",),
    "numpy.linalg": ("linalg",),
    "numpy.lib.scimath": ("lib", "scimath"),
    "numpy.lib.stride_tricks": ("lib", "stride_tricks"),
}
# These change their first argument.
_IN_PLACE = {"copyto", "fill_diagonal", "place", "put", "put_along_axis", "putmask"}


class _Parameters(NamedTuple):
    """The names that a function takes by position and by keyword, and their defaults."""

    positional: tuple[str, ...]
    keywords: frozenset[str]
    defaults: Mapping[str, Any]
    takes_any_number: bool


class Dispatching(Array):
    """Values go to the host only to meet what must stay there, or for a ufunc clarray lacks."""

    __slots__ = ()

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None and api_version not in _API_VERSIONS:
            raise ValueError(
                f"__array_namespace__: api_version {api_version!r} is not one of {_API_VERSIONS}"
            )
        return sys.modules["clarray"]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
        # This is how a NumPy scalar's operators come here.
        op = _OPERATORS.get(ufunc)
        if op and method == "__call__" and not options and type(inputs[0]) in _REAL_SCALARS:
            return binary(type(self), op, inputs[0], self)
        return ufunc_protocol.dispatch(self.__array_namespace__(), ufunc, method, inputs, options)

    def __array_function__(
        self,
        func: _Function,
        types: Collection[type],
        args: tuple[Any, ...],
        kwargs: Mapping[str, Any],
    ) -> Any:
        if not all(issubclass(kind, Array | np.ndarray) for kind in types):
            return NotImplemented
        # Among any number of arrays, None is one of them: an array of objects.
        has_none = _parameters(func).takes_any_number and any(x is None for x in args)
        stays = has_none or _needs_host((*args, *kwargs.values()))
        out = _destination(func, args, kwargs)
        if stays or isinstance(out, np.ndarray) or callers.is_host_solver(callers.caller()):
            return _call_on_host(func, args, kwargs, out)
        twin = _twin(self.__array_namespace__(), func)
        if kwargs or len(args) > 1:
            args, kwargs = _translated(_parameters(func), _parameters(twin), args, kwargs)
        with use_device(self._device):
            return twin(*args, **kwargs)


@functools.cache
def _twin(namespace: ModuleType, func: _Function) -> _Function:
    """Return clarray's function of the name that `func` has in NumPy."""
    module, name = func.__module__, func.__name__
    try:
        return functools.reduce(getattr, (*_MODULES[module], name), namespace)  # type: ignore[return-value]
    except (AttributeError, KeyError):
        raise TypeError(
            f"{module}.{name} has no counterpart in clarray. To run it on the host, copy each "
            f"array there first: {module}.{name}(numpy.asarray(x), ...)"
        ) from None


@functools.cache
def _parameters(func: _Function) -> _Parameters:
    try:
        found = inspect.signature(func).parameters.values()
    except ValueError:
        # Before NumPy 2.4, the functions written in C have no signature.
        return _Parameters((), frozenset(), {}, True)
    return _Parameters(
        tuple(p.name for p in found if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)),
        frozenset(p.name for p in found if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)),
        {p.name: p.default for p in found if p.default is not p.empty},
        any(p.kind is p.VAR_POSITIONAL for p in found),
    )


def _destination(func: _Function, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
    """Return the array that the call writes to, if any."""
    names = _parameters(func).positional
    given = dict(zip(names, args, strict=False), **kwargs)
    if func.__name__ in _IN_PLACE:
        return args[0] if args else given.get(names[0])
    return given.get("out")


def _needs_host(value: Any) -> bool:
    """Tell whether `value` has a NumPy array in it that no device can hold."""
    if type(value) in (list, tuple):
        return any(map(_needs_host, value))
    # Asking for a mask by name spares the import of numpy.ma.
    is_numpy = isinstance(value, np.ndarray)
    return is_numpy and (record_of(value.dtype).is_foreign or hasattr(value, "mask"))


def _call_on_host(
    func: _Function, args: tuple[Any, ...], kwargs: Mapping[str, Any], out: Any
) -> Any:
    """Call NumPy's function on host copies, and copy back what it writes to `out`."""

    def fetched(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(fetched, value))
        if not isinstance(value, Array):
            return value
        return host_out if value is out else np.asarray(value)

    host_out = np.asarray(out) if isinstance(out, Array) else out
    result = func(*fetched(args), **{key: fetched(x) for key, x in kwargs.items()})
    if host_out is out:
        return result
    out[...] = host_out
    return out if result is host_out else result


def _translated(
    theirs: _Parameters, ours: _Parameters, args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Return NumPy's arguments as ours, whose first are often positional and named otherwise."""
    named = dict(kwargs)
    if not theirs.takes_any_number and not ours.takes_any_number:
        kept = len(ours.positional)
        named.update(zip(theirs.positional[kept:], args[kept:], strict=False))
        args = args[:kept]
    # Passing on a default would fail where clarray lacks the parameter, or has another marker.
    unset = object()
    named = {key: x for key, x in named.items() if x is not theirs.defaults.get(key, unset)}
    for name, own_name in list(zip(theirs.positional, ours.positional, strict=False))[len(args) :]:
        if name not in named or (name != own_name and name in ours.keywords):
            break
        args = (*args, named.pop(name))
    return args, named
