"""Making arrays of indices, and converting between flat indices and coordinates."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from clarray._api.creation.arrays import arange, empty, ones, tril, triu
from clarray._array import CLArray
from clarray._ops.core import copying, host, orders
from clarray._ops.core.host import as_array
from clarray._ops.indexing import gathering, searching
from clarray._ops.shape import views
from clarray._types.dtypes import BOOL, INT64, DTypeLike
from clarray._types.layout import to_shape


def ix_(*args: Any) -> tuple[CLArray, ...]:
    """Return vectors of indices, or masks, shaped so that together they index their grid."""
    lines = []
    for given, x in zip(args, host.as_arrays("ix_", CLArray, *args), strict=True):
        if x.ndim != 1:
            raise ValueError(f"ix_: needs vectors, not shape {x.shape}")
        if x.dtype == BOOL:
            lines.append(searching.flat_nonzero(x))
        else:
            lines.append(x if x.size or hasattr(given, "dtype") else copying.cast(x, INT64))
    return views.crossed(lines)


def indices(dimensions: Any, dtype: DTypeLike = int, sparse: bool = False) -> Any:
    """Return each axis's index at each element of a shape; if `sparse`, as arrays to broadcast."""
    shape = to_shape("indices", dimensions)
    lines = views.crossed([arange(size, dtype=dtype) for size in shape])
    if sparse:
        return lines
    out = empty((len(shape), *shape), dtype)
    for axis, line in enumerate(lines):
        out[axis] = line
    return out


def unravel_index(indices: Any, shape: Any, order: str = "C") -> tuple[CLArray, ...]:
    """Return the coordinates, in `shape`, of flat indices."""
    function = "unravel_index"
    sizes, direction = to_shape(function, shape), _direction(function, order)
    x = as_array(function, CLArray, indices)
    flat = _within(function, x, math.prod(sizes), "raise")
    coordinates = searching.unravel(
        copying.copy(flat) if len(sizes) == 1 else flat, sizes[::direction]
    )
    return coordinates[::direction] if sizes else ()


def ravel_multi_index(
    multi_index: Any, dims: Any, mode: Any = "raise", order: str = "C"
) -> CLArray:
    """Return the flat indices of coordinates; `mode` is one for all axes, or one for each."""
    function = "ravel_multi_index"
    sizes, direction = to_shape(function, dims), _direction(function, order)
    coordinates = host.as_arrays(function, CLArray, *multi_index)
    modes = [mode] * len(sizes) if isinstance(mode, str) else mode
    if not len(coordinates) == len(modes) == len(sizes):
        raise ValueError(
            f"{function}: shape {sizes} needs {len(sizes)} coordinates and modes, "
            f"not {len(coordinates)} and {len(modes)}"
        )
    if any(x.size == 0 for x in coordinates):
        # Nothing is picked, so no coordinate is out of range.
        coordinates = list(views.broadcast_arrays(function, coordinates))
    flat = copying.full(function, CLArray, (), 0, INT64, host.device_near(function, coordinates))
    for x, size, each in list(zip(coordinates, sizes, modes, strict=True))[::direction]:
        flat = flat * size + _within(function, x, size, each)
    return flat


def _direction(function: str, order: str) -> int:
    return 1 if orders.to_order(function, order, "CF") == "C" else -1


def _within(function: str, x: CLArray, size: int, mode: str) -> CLArray:
    integers = gathering.as_integers(function, "indices", x, x, or_bools=True)
    return gathering.natural_picks(function, integers, size, mode)


def diag_indices(n: int, ndim: int = 2) -> tuple[CLArray, ...]:
    """Return the index of the main diagonal of an array with `ndim` axes of size `n`."""
    return (arange(n),) * ndim


def diag_indices_from(arr: Any) -> tuple[CLArray, ...]:
    """Return the index of the main diagonal of `arr`, whose axes have one size."""
    x = as_array("diag_indices_from", CLArray, arr)
    if x.ndim < 2 or len(set(x.shape)) > 1:
        raise ValueError(f"diag_indices_from: needs two or more equal sizes, not shape {x.shape}")
    return (arange(len(x), device=x.device),) * x.ndim


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[CLArray, ...]:
    """Return the rows and columns of an (n, m) matrix on and below diagonal `k`."""
    return _triangle(ones((n, n if m is None else m), BOOL), k, lower=True)


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[CLArray, ...]:
    """Return the rows and columns of an (n, m) matrix on and above diagonal `k`."""
    return _triangle(ones((n, n if m is None else m), BOOL), k, lower=False)


def tril_indices_from(arr: Any, k: int = 0) -> tuple[CLArray, ...]:
    """Return the rows and columns of the matrix `arr` on and below diagonal `k`."""
    return _triangle(_mask_like("tril_indices_from", arr), k, lower=True)


def triu_indices_from(arr: Any, k: int = 0) -> tuple[CLArray, ...]:
    """Return the rows and columns of the matrix `arr` on and above diagonal `k`."""
    return _triangle(_mask_like("triu_indices_from", arr), k, lower=False)


def _triangle(trues: CLArray, k: int, lower: bool) -> tuple[CLArray, ...]:
    mask, (rows, columns) = (tril if lower else triu)(trues, k), trues.shape
    # The elements to the left of the first diagonal that is upper, in each row.
    first = min(max(int(k) + lower, -rows), columns)
    left = int(np.arange(first, first + (columns and rows)).clip(0, columns).sum())
    return searching.nonzero(mask, left if lower else trues.size - left)


def _mask_like(function: str, arr: Any) -> CLArray:
    x = as_array(function, CLArray, arr)
    if x.ndim != 2:
        raise ValueError(f"{function}: needs a matrix, not shape {x.shape}")
    return ones(x.shape, BOOL, device=x.device)


def mask_indices(n: int, mask_func: Callable[..., Any], k: int = 0) -> tuple[CLArray, ...]:
    """Return the rows and columns where `mask_func(ones((n, n)), k)` is not zero."""
    return searching.nonzero(as_array("mask_indices", CLArray, mask_func(ones((n, n), INT64), k)))


def ndenumerate(arr: Any) -> Iterator[tuple[tuple[int, ...], CLArray]]:
    """Iterate in C order over pairs of an index and the element there."""
    x = as_array("ndenumerate", CLArray, arr)
    return ((index, x[index]) for index in np.ndindex(x.shape))
