"""The arguments and results of a compiled function: arrays and floats in nested containers."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from clarray._api.compile.floats import FLOAT_TYPES
from clarray._array.array import CLArray
from clarray._ops.core import host

_PLAIN = frozenset({type(None), int, str})


def is_container(kind: type) -> bool:
    """Tell whether arrays are looked for inside values of this type."""
    return (
        kind is tuple
        or issubclass(kind, list | dict)
        or (issubclass(kind, tuple) and hasattr(kind, "_make"))
    )


def _is_generator(kind: type) -> bool:
    return kind.__module__ == "clarray.random"


def items_of(container: Any) -> Any:
    """Return the values in a container."""
    return container.values() if isinstance(container, dict) else container


def refilled(container: Any, items: list[Any]) -> Any:
    """Return a container like the given one, with other values."""
    if isinstance(container, tuple):
        return container._make(items) if hasattr(container, "_make") else tuple(items)
    twin = container.copy()
    refill(twin, list(container) if isinstance(container, dict) else None, items)
    return twin


def refill(container: Any, keys: list[Any] | None, items: list[Any]) -> None:
    """Replace all that a list or a dict holds."""
    if keys is None:
        container[:] = items
    else:
        container.clear()
        container.update(zip(keys, items, strict=True))


class _Identity:
    """An object that cannot be hashed, as a key."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.value is self.value


class Arguments:
    """The arguments of one call. Calls with equal `key`s can share a trace."""

    __slots__ = (
        "_parts",
        "arrays",
        "containers",
        "floats",
        "generators",
        "given",
        "key",
        "leaders",
    )

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.given = args, kwargs
        self.arrays: list[CLArray] = []
        self.floats: list[Any] = []
        self.generators: list[Any] = []
        # The lists and dicts among them, which the function may change.
        self.containers: list[Any] = []
        # The first array in each memory, by its loan. How the others lie beside it is in the key.
        self.leaders: dict[Any, CLArray] = {}
        self._parts: list[Any] = [len(args), *kwargs]
        self._add((*args, *kwargs.values()) if kwargs else args)
        if len(self.leaders) < len(self.arrays):
            places = {loan: place for place, loan in enumerate(self.leaders)}
            firsts: dict[int, int] = {}
            for number, array in enumerate(self.arrays):
                leader = self.leaders[loan := array._memory.loan]
                first = firsts.setdefault(id(array), number)
                self._parts.append((places[loan], _start(array) - _start(leader), first))
        self.key = tuple(self._parts)

    def _add(self, values: Any) -> None:
        parts = self._parts
        for value in values:
            kind = type(value)
            if kind is np.ndarray:
                value, kind = _uploaded(value), CLArray  # noqa: PLW2901
            if kind is CLArray:
                self.arrays.append(value)
                self.leaders.setdefault(value._memory.loan, value)
                layout = value._layout
                is_scalar = not layout.shape and value._is_scalar
                parts += layout, value._device, value._writeable, is_scalar
            elif kind in _PLAIN:
                parts.append(value)
            elif kind in FLOAT_TYPES:
                self.floats.append(value)
                parts.append(kind)
            elif is_container(kind):
                parts.append(
                    (kind, len(value), *(map(_as_key, value) if isinstance(value, dict) else ()))
                )
                if not isinstance(value, tuple):
                    self.containers.append(value)
                self._add(items_of(value))
            elif _is_generator(kind):
                self.generators.append(value)
                parts.append(kind)
            else:
                parts.append(_as_key(value))

    def replaced(
        self, arrays: list[CLArray], floats: list[Any], generators: list[Any], containers: list[Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Return the arguments with these in their places; `containers` gets the new ones."""
        sources = iter(arrays), iter(floats), iter(generators)
        replace = functools.partial(_replaced, sources, containers)
        args, kwargs = self.given
        return tuple(map(replace, args)), {name: replace(x) for name, x in kwargs.items()}

    def described(self, names: Callable[[int], str]) -> dict[str, str]:
        """Return a few words on each value, by the way to it; `names` gives the positional ones."""
        args, kwargs = self.given
        named = {names(place): value for place, value in enumerate(args)} | kwargs
        return dict(each for name, value in named.items() for each in _described(name, value))


def _replaced(sources: tuple[Iterator[Any], ...], containers: list[Any], value: Any) -> Any:
    # A closure that called itself would keep the stand-ins until garbage is collected.
    arrays, floats, generators = sources
    kind = type(value)
    if kind is CLArray or kind is np.ndarray:
        return next(arrays)
    if kind in FLOAT_TYPES:
        return next(floats)
    if not is_container(kind):
        return next(generators) if _is_generator(kind) else value
    place = len(containers)
    if not isinstance(value, tuple):
        containers.append(None)
    twin = refilled(value, [_replaced(sources, containers, item) for item in items_of(value)])
    if not isinstance(value, tuple):
        containers[place] = twin
    return twin


def _described(path: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, CLArray | np.ndarray):
        yield path, f"{value.dtype} of shape {value.shape} and strides {value.strides}"
    elif is_container(type(value)):
        yield path, f"{len(value)} items"
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _described(f"{path}[{key!r}]", item)
    else:
        is_brief = isinstance(value, int | float | complex | str | np.generic | None)
        yield path, repr(value)[:80] if is_brief else object.__repr__(value)


def _start(array: CLArray) -> int:
    return array._offset * array._layout.dtype.itemsize


def _uploaded(values: Any) -> CLArray:
    array = host.as_array("compile", CLArray, values)
    # A write would never reach the NumPy array.
    array._writeable = False
    return array


def _as_key(value: Any) -> Any:
    """Return what tells a value from any other that a function could treat differently."""
    kind = type(value)
    if kind in _PLAIN:
        return value
    if issubclass(kind, complex | float | np.generic | slice | bytearray):
        return kind, repr(value)
    if kind is set:
        return kind, frozenset(value)
    if kind is tuple:
        return kind, *map(_as_key, value)
    try:
        hash(value)
    except TypeError:
        return _Identity(value)
    return kind, value
