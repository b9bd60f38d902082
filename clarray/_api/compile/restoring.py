"""Taking back the stand-ins that an abandoned trace has left where the user's arrays were."""

import itertools
from collections.abc import Iterable, Iterator
from types import CellType, ModuleType
from typing import Any

from clarray._graph.trace import Deferred, Trace
from clarray._ops.core.base import Array
from clarray._runtime.pool import Memory

_MOST_HOLDERS = 1000
_MOST_ITEMS = 10_000


class Snapshot:
    """What some names hold, and the lists, dicts and attributes that are reached from `roots`."""

    def __init__(self, names: dict[str, Any], cells: list[CellType], roots: Iterable[Any]) -> None:
        found = itertools.islice(_holders(roots), _MOST_HOLDERS)
        self._holders = [(holder, holder.copy()) for holder in (names, *found)]
        self._cells = [(cell, held(cell)) for cell in cells]

    def restore(self, trace: Trace) -> None:
        """Put back each value that has been replaced by a stand-in of `trace`."""
        for cell, earlier in self._cells:
            if _has_stand_in(held(cell), trace, 0):
                cell.cell_contents = earlier
        # Inner ones first, so that an outer one is left alone if that mends it.
        for holder, earlier in reversed(self._holders):
            if isinstance(holder, list):
                if _has_stand_in(holder, trace, 0):
                    holder[:] = earlier
                continue
            for key, value in list(holder.items()):
                if value is not earlier.get(key) and _has_stand_in(value, trace, 0):
                    if key in earlier:
                        holder[key] = earlier[key]
                    else:
                        del holder[key]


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
    return vars(value) if has_attributes and not kind.__module__.startswith("clarray") else ()


def _holders(roots: Iterable[Any]) -> Iterator[Any]:
    waiting, seen = list(roots), set()
    for value in waiting:
        inside = _inside(value)
        if id(inside) not in seen:
            seen.add(id(inside))
            waiting += inside.values() if isinstance(inside, dict) else inside
            if isinstance(inside, list | dict):
                yield inside


def _has_stand_in(value: Any, trace: Trace, depth: int) -> bool:
    if issubclass(type(value), Array):
        return type(value._memory) is not Memory and value._memory.backing[0] is trace
    if issubclass(type(value), Deferred):
        return value.trace is trace
    inside = _inside(value) if depth < 4 else ()
    items = inside.values() if isinstance(inside, dict) else inside
    return any(_has_stand_in(item, trace, depth + 1) for item in list(items))
