"""Splitting an array into views."""

import itertools
from typing import Any

import numpy as np

from clarray._array import CLArray
from clarray._ops.core.host import as_array
from clarray._types.layout import to_axis


def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[CLArray]:
    """Return views cut at the given indices, or so many views of nearly equal length."""
    return _split("array_split", ary, indices_or_sections, axis, evenly=False)


def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[CLArray]:
    """Return views cut at the given indices, or so many views of equal length."""
    return _split("split", ary, indices_or_sections, axis)


def hsplit(ary: Any, indices_or_sections: Any) -> list[CLArray]:
    """Do as `split` along axis 1, or along a vector."""
    x = as_array("hsplit", CLArray, ary)
    return _split("hsplit", x, indices_or_sections, int(x.ndim > 1))


def vsplit(ary: Any, indices_or_sections: Any) -> list[CLArray]:
    """Do as `split` along axis 0 of an array with at least two axes."""
    x = as_array("vsplit", CLArray, ary)
    if x.ndim < 2:
        raise ValueError(f"vsplit: needs at least two dimensions, not shape {x.shape}")
    return _split("vsplit", x, indices_or_sections, 0)


def dsplit(ary: Any, indices_or_sections: Any) -> list[CLArray]:
    """Do as `split` along axis 2."""
    return _split("dsplit", ary, indices_or_sections, 2)


def _split(function: str, ary: Any, cuts: Any, axis: int, evenly: bool = True) -> list[CLArray]:
    x = as_array(function, CLArray, ary)
    axis = to_axis(function, axis, x.ndim)
    size, given = x.shape[axis], np.asarray(cuts)
    if given.ndim:
        bounds = [0, *given.tolist(), size]
    else:
        count = int(given)
        if evenly and count != given:
            raise ValueError(f"{function}: the number of sections must be whole, not {given}")
        if count <= 0:
            raise ValueError(f"{function}: the number of sections must be positive, not {count}")
        length, longer = divmod(size, count)
        if longer and evenly:
            raise ValueError(f"{function}: {size} elements do not make {count} equal sections")
        bounds = [index * length + min(index, longer) for index in range(count + 1)]
    before = (slice(None),) * axis
    return [x[*before, start:stop] for start, stop in itertools.pairwise(bounds)]
