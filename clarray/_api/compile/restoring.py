"""Noticing, and undoing, that a traced function has put arrays in other places."""

import itertools
from collections.abc import Iterable, Iterator
from operator import is_
from types import CellType, ModuleType
from typing import Any

from clarray._graph.trace import Deferred
from clarray._ops.core.base import Array

_MOST_HOLDERS = 1000
_MOST_ITEMS = 10_000
_DEEPEST = 3


class Snapshot:
    """What some names hold, and the lists, dicts and attributes that are reached from `roots`."""

    def __init__(
        self, scope: dict[str, Any], names: list[str], cells: list[CellType], roots: Iterable[Any]
    ) -> None:
        found = itertools.islice(_holders(roots), _MOST_HOLDERS)
        self._holders = [(holder, holder.copy()) for holder in found]
        self._scope, self._names = (scope, scope.copy()), names
        self._cells = [(cell, held(cell)) for cell in cells]

    def has_changed(self) -> bool:
        """Tell whether an array has come to, or gone from, a list, a dict or an attribute."""
        return any(_moves(holder, earlier) for holder, earlier in self._holders)

    def restore(self) -> None:
        """Put all arrays back where they were, since those of a failed trace have no values."""
        for cell, value in self._cells:
            if _is_move(held(cell), value):
                cell.cell_contents = value
        holders = [(*self._scope, self._names), *((*pair, None) for pair in self._holders)]
        for holder, earlier, names in holders:
            for key in _moves(holder, earlier, names):
                if isinstance(holder, list):
                    holder[:] = earlier
                elif key in earlier:
                    holder[key] = earlier[key]
                else:
                    del holder[key]


def _moves(holder: Any, earlier: Any, keys: Iterable[Any] | None = None) -> list[Any]:
    """Return the keys of a dict whose arrays differ. For a list, return one key or none."""
    if isinstance(holder, list):
        is_same = len(holder) == len(earlier) and all(map(is_, holder, earlier))
        return [None] if not is_same and _is_move(holder, earlier) else []
    keys = {*holder, *earlier} if keys is None else keys
    return [key for key in keys if _is_move(holder.get(key), earlier.get(key))]


def _is_move(new: Any, old: Any) -> bool:
    return new is not old and (_has_array(new, 0) or _has_array(old, 0))


def held(cell: CellType) -> Any:
    """Return what a cell holds, or None if it is empty."""
    try:
        return cell.cell_contents
    except ValueError:
        return None


def _inside(value: Any) -> Any:
    """Return the list, tuple or dict of what `value` holds."""
    kind = type(value)
    if issubclass(kind, list | tuple | dict):
        return value if len(value) <= _MOST_ITEMS else ()
    has_attributes = kind.__dictoffset__ and not issubclass(kind, type | ModuleType)
    return vars(value) if has_attributes and not str(kind.__module__).startswith("clarray") else ()


def _holders(roots: Iterable[Any]) -> Iterator[Any]:
    waiting, seen = list(roots), set()
    for value in waiting:
        inside = _inside(value)
        if id(inside) not in seen:
            seen.add(id(inside))
            waiting += inside.values() if isinstance(inside, dict) else inside
            if isinstance(inside, list | dict):
                yield inside


def _has_array(value: Any, depth: int) -> bool:
    if issubclass(type(value), Array | Deferred):
        return True
    inside = _inside(value) if depth < _DEEPEST else ()
    items = inside.values() if isinstance(inside, dict) else inside
    return any(_has_array(item, depth + 1) for item in list(items))
