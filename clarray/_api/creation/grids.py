"""The objects that build arrays from slices: `r_`, `c_`, `mgrid` and `ogrid`."""

import math
from typing import Any

import numpy as np
from numpy import index_exp, s_

from clarray._api.creation.arrays import arange, asarray, linspace
from clarray._array import CLArray
from clarray._ops.core import host
from clarray._ops.core.promotion import on_device, promote
from clarray._ops.creation import ranges
from clarray._ops.shape import joining, views
from clarray._pickles import pickled
from clarray._runtime.device import Device
from clarray._runtime.selection import default_device
from clarray._types.layout import to_axis

__all__ = ["c_", "index_exp", "mgrid", "ogrid", "r_", "s_"]

_PYTHON_NUMBERS = (bool, int, float, complex)
_COMPLEX = (complex, np.complexfloating)


@pickled
class _Joiner:
    """Joins arrays, numbers and ranges. The slice `a:b:nj` is `linspace(a, b, n)`.

    A first item "axis,rank,place" names the axis to join along, the least rank of each part, and
    where a part of lower rank has its own axes.
    """

    def __init__(self, name: str, *settings: int) -> None:
        self._name = name
        self._settings = settings

    def __getitem__(self, key: Any) -> CLArray:
        name = self._name
        items = list(key) if isinstance(key, tuple) else [key]
        given = self._read_settings(items.pop(0)) if items and isinstance(items[0], str) else []
        axis, rank, place = *given, *self._settings[len(given) :]
        device = host.device_near(name, items)
        parts = [self._read_part(item, device) for item in items]
        dtype = promote(device, *(x.dtype if isinstance(x, CLArray) else x for x in parts))
        arrays = [x if isinstance(x, CLArray) else asarray(x, dtype, device=device) for x in parts]
        return joining.concat(name, [self._raised(x, rank, place) for x in arrays], axis, dtype)

    def _read_settings(self, text: str) -> list[int]:
        try:
            return [int(field) for field in text.split(",", 2)]
        except ValueError:
            raise ValueError(
                f'{self._name}: a directive is "axis", "axis,rank" or "axis,rank,place", '
                f"not {text!r}"
            ) from None

    def _read_part(self, item: Any, device: Device) -> Any:
        if isinstance(item, str):
            raise ValueError(f"{self._name}: the directive {item!r} must be the first item")
        if isinstance(item, slice):
            start, stop, step = _bounds(self._name, item)
            if isinstance(step, _COMPLEX):
                return linspace(start, stop, int(abs(complex(step))), device=device)
            return arange(start, stop, step, device=device)
        if type(item) in _PYTHON_NUMBERS:
            return item
        return host.as_array(self._name, CLArray, item, device)

    def _raised(self, x: CLArray, rank: int, place: int) -> CLArray:
        x = views.with_rank(x, 1)
        if x.ndim >= rank:
            return x
        before = to_axis(self._name, place, rank - x.ndim + 1)
        return views.insert_axes(x, (*range(before), *range(before + x.ndim, rank)))


@pickled
class _Grid:
    """Gives the coordinates of the grid that slices span. A step `nj` asks for `n` points."""

    def __init__(self, name: str, sparse: bool) -> None:
        self._name = name
        self._sparse = sparse

    def __getitem__(self, key: Any) -> Any:
        name = self._name
        bounds = [_bounds(name, item) for item in (key if isinstance(key, tuple) else (key,))]
        if not isinstance(key, tuple) and not isinstance(bounds[0][2], _COMPLEX):
            return arange(*bounds[0])
        numbers = (each for start, stop, step in bounds for each in (start, stop, abs(step)))
        dtype = on_device(np.result_type(0, *numbers), default_device())
        lines = []
        for start, stop, step in bounds:
            if isinstance(step, _COMPLEX):
                count = int(abs(complex(step)))
                spacing = (stop - start) / max(count - 1, 1)
            else:
                count, spacing = math.ceil((stop - start) / step), step
            lines.append(arange(count, dtype=dtype) * dtype.type(spacing) + dtype.type(start))
        if not isinstance(key, tuple):
            return lines[0]
        crossed = views.crossed(lines)
        if self._sparse:
            return crossed
        return joining.stack(name, views.broadcast_arrays(name, crossed), 0)


def _bounds(function: str, item: Any) -> list[Any]:
    """Return the start, stop and step of a slice as numbers, which keep their dtypes."""
    if not isinstance(item, slice) or item.stop is None:
        raise TypeError(f"{function}: a range is a slice with a stop, not {item!r}")
    given = 0 if item.start is None else item.start, item.stop, item.step
    return [1 if x is None else ranges.to_number(function, x) for x in given]


r_ = _Joiner("r_", 0, 1, -1)
c_ = _Joiner("c_", -1, 2, 0)
mgrid = _Grid("mgrid", sparse=False)
ogrid = _Grid("ogrid", sparse=True)
