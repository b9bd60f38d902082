"""Integers, choices and permutations."""

import math
from collections.abc import MutableSequence
from typing import Any

import numpy as np

from clarray._api.elementwise.standard import log
from clarray._api.indexing.searching import nonzero, searchsorted, where
from clarray._api.indexing.take import take, take_along_axis
from clarray._api.reduce.cumulative import cumulative_sum
from clarray._api.sort.sets import unique_all
from clarray._api.sort.sorting import argsort, sort
from clarray._array import CLArray
from clarray._ops.core import copying, host
from clarray._ops.core.base import check_writeable
from clarray._ops.core.delivery import deliver
from clarray._ops.sort.sorting import order_of_uniform
from clarray._runtime.selection import use_device
from clarray._types.dtypes import INT64, UINT64, DTypeLike, finfo, to_dtype
from clarray._types.layout import Shape, broadcast_shapes, broadcasts_to, to_axis, to_integer
from clarray._types.records import is_bfloat16, record_of
from clarray.random._philox import Philox
from clarray.random._request import WEIGHT, Request, Size
from clarray.random._single import integer, is_single

# Up to this share of a population, distinct items are found by drawing with repeats.
_SPARSE_SHARE = 1 / 16


def integers(
    stream: Philox, function: str, low: Any, high: Any, size: Size, dtype: DTypeLike, endpoint: bool
) -> Any:
    """Draw integers from `low` up to `high`, or from 0 up to `low`."""
    kind = to_dtype(function, dtype)
    if not record_of(kind).is_whole:
        raise TypeError(f"{function}: dtype must be an integer type or bool, not {kind}")
    bounds = (0, low) if high is None else (low, high)
    if kind == INT64 and is_single(size, *bounds) and int(bounds[0]) < int(bounds[1]):
        value = integer(stream, int(bounds[0]), int(bounds[1]) - (not endpoint))
        return value if dtype is int else np.int64(value)
    with use_device(host.device_near(function, bounds)):
        call = Request(stream, function, size)
        low, high = (_bound(function, x) for x in bounds)
    shape = broadcast_shapes(function, *(x.shape for x in (low, high) if isinstance(x, CLArray)))
    if size is None:
        call.shape = shape
    elif not broadcasts_to(shape, call.shape):
        raise ValueError(f"{function}: bounds of shape {shape} do not broadcast to size {size}")
    if 0 in call.shape:
        return call.empty(kind)
    least, most = int(record_of(kind).lowest), int(record_of(kind).highest)
    gap = 0 if endpoint else 1
    lowest = low if isinstance(low, int) else int(low.min())
    highest = high if isinstance(high, int) else int(high.max())
    if lowest < least or highest - gap > most:
        raise ValueError(f"{function}: the range from {lowest} to {highest} does not fit {kind}")
    is_empty = low > high if endpoint else low >= high
    if is_empty if isinstance(is_empty, bool) else is_empty.any():
        raise ValueError(f"{function}: there is no integer from low = {low} to high = {high}")
    if isinstance(low, int) and isinstance(high, int):
        values = call.integers(low, high - gap, kind)
    else:
        first, last = (
            call.array((x - less) % 2**64, UINT64)
            if isinstance(x, int)
            else x.astype(UINT64) - less
            for x, less in ((low, 0), (high, gap))
        )
        values = copying.cast(call.sample("integers", first, last, dtype=UINT64), kind)
    return call.result(values, plain=dtype is int or dtype is bool)


def choice(
    stream: Philox, a: Any, size: Size, replace: bool, p: Any, axis: int, *, flat_only: bool
) -> Any:
    """Draw from the slices of `a` along `axis`, or from `range(a)`."""
    with use_device(host.device_near("choice", [a, p])):
        call = Request(stream, "choice", size)
        items = _population("choice", a)
        weights = None if p is None else Request(stream, "choice", None, p=(p, WEIGHT))
    if isinstance(items, int):
        total = items
    elif flat_only and items.ndim != 1:
        raise ValueError(f"choice: a must have one axis, not shape {items.shape}")
    else:
        axis = to_axis("choice", axis, items.ndim)
        total = items.shape[axis]
    count = math.prod(call.shape)
    if count and total <= 0:
        raise ValueError(f"choice: cannot take {count} of a population of {total}")
    if count > max(total, 0) and not replace:
        raise ValueError(f"choice: cannot take {count} of {total} items without replacement")
    if weights is not None:
        _check_weights(weights, p, total, 0 if replace else count)
    if not count:
        indices = call.empty(INT64)
    elif weights is not None:
        indices = _weighted(call, weights, replace)
    elif replace:
        indices = call.integers(0, total - 1, INT64)
    else:
        indices = _distinct(call, total, count).reshape(call.shape)
    if isinstance(items, int):
        return call.result(indices)
    return (
        _taken(items, indices, axis)
        if isinstance(items, np.ndarray)
        else call.result(_taken(items, indices, axis), plain=False)
    )


def permutation(stream: Philox, x: Any, axis: int) -> Any:
    """Return the slices of `x` along `axis`, or `range(x)`, in a random order."""
    with use_device(host.device_near("permutation", x)):
        call, items = Request(stream, "permutation", None), _population("permutation", x)
    if isinstance(items, int):
        return _order(call, (max(items, 0),))
    axis = to_axis("permutation", axis, items.ndim)
    return _taken(items, _order(call, (items.shape[axis],)), axis)


def permuted(stream: Philox, x: Any, axis: int | None, out: CLArray | None) -> CLArray:
    """Return `x` with each line along `axis` in an order of its own."""
    items = host.as_array("permuted", CLArray, x, host.device_near("permuted", [x, out]))
    with use_device(items.device):
        call = Request(stream, "permuted", None)
    lines = items.reshape(-1) if axis is None else items
    axis = 0 if axis is None else to_axis("permuted", axis, items.ndim)
    result = take_along_axis(lines, _order(call, lines.shape, axis), axis).reshape(items.shape)
    return deliver("permuted", result, out, "safe")


def shuffle(stream: Philox, x: Any, axis: int) -> None:
    """Reorder an array, a NumPy array or a list in place."""
    if not isinstance(x, CLArray | np.ndarray | MutableSequence) or getattr(x, "ndim", 1) == 0:
        raise TypeError(f"shuffle: needs a list or an array with an axis, not {x!r}")
    if isinstance(x, CLArray):
        check_writeable("shuffle", x)
        x[...] = permutation(stream, x, axis)
    elif isinstance(x, np.ndarray):
        axis = to_axis("shuffle", axis, x.ndim)
        x[...] = _taken(x, permutation(stream, x.shape[axis], 0), axis)
    else:
        to_axis("shuffle", axis, 1)
        for place, item in enumerate(
            [x[index] for index in permutation(stream, len(x), 0).tolist()]
        ):
            x[place] = item


def _bound(function: str, x: Any) -> Any:
    """Return a bound as an int, or as an array of integers if it has an axis."""
    if isinstance(x, int | float | np.integer | np.floating):
        return int(x)
    array = copying.dequantized(host.as_array(function, CLArray, x))
    if record_of(array.dtype).is_complex:
        raise TypeError(f"{function}: bounds must be integers, not {array.dtype}")
    if not array.ndim:
        return int(array)
    return array if array.dtype == UINT64 else copying.cast(array, INT64)


def _population(function: str, a: Any) -> Any:
    """Return an int, an array, or a NumPy array of what no device holds, such as strings."""
    holds_arrays = isinstance(a, list | tuple) and bool(host.arrays_in(a))
    if not isinstance(a, CLArray) and not holds_arrays:
        a = np.asarray(host.to_host(a))
    if not holds_arrays and a.ndim == 0:
        if not record_of(a.dtype).is_integer:
            raise ValueError(f"{function}: needs an integer or a sequence, not {a!r}")
        return to_integer(function, "a", a)
    is_foreign = isinstance(a, np.ndarray) and record_of(a.dtype).is_foreign
    return a if is_foreign else host.as_array(function, CLArray, a)


def _taken(items: Any, indices: CLArray, axis: int) -> Any:
    if isinstance(items, np.ndarray):
        return np.take(items, np.asarray(indices), axis)
    return take(items, indices, axis)


def _order(call: Request, shape: Shape, axis: int = 0) -> CLArray:
    """Sort random 64-bit keys. Ties are too rare to bias the order measurably."""
    return order_of_uniform(call.integers(0, 2**64 - 1, UINT64, shape), axis)


def _distinct(call: Request, total: int, count: int) -> CLArray:
    if count > total * _SPARSE_SHARE:
        return _order(call, (total,))[:count].copy()
    while True:
        drawn = call.integers(0, total - 1, INT64, (count + count // 8 + 16,))
        firsts = unique_all(drawn).indices
        if firsts.size >= count:
            return take(drawn, sort(firsts)[:count])


def _check_weights(call: Request, given: Any, total: int, distinct: int) -> None:
    (p,) = call.values
    if p.shape != (total,):
        raise ValueError(f"choice: p must have shape ({total},), not {p.shape}")
    width = min(p.dtype.itemsize, getattr(given, "itemsize", 8))
    kind: Any = getattr(given, "dtype", None)
    is_coarse = isinstance(kind, np.dtype) and is_bfloat16(kind)
    tolerance = float(finfo(kind if is_coarse else np.dtype(f"f{max(width, 2)}")).eps) ** 0.5
    if not abs((whole := float(p.sum())) - 1) <= tolerance:
        raise ValueError(f"choice: p must sum to 1, not to {whole}")
    if distinct and (possible := int((p > 0).sum())) < distinct:
        raise ValueError(f"choice: cannot take {distinct} items when p allows only {possible}")


def _weighted(call: Request, weights: Request, replace: bool) -> CLArray:
    (given,), (p,) = weights.values, weights.parameters
    if replace:
        # Rounding in a parallel sum could give an impossible item a sliver, so those are left out.
        if isinstance(given, CLArray):
            (possible,) = nonzero(p)
        else:
            possible = weights.array(np.flatnonzero(given.astype(p.dtype)), INT64)
        steps = cumulative_sum(take(p, possible))
        return take(
            possible, searchsorted(steps[:-1], call.draw("uniform") * steps[-1], side="right")
        )
    # In a race of exponential clocks, the items finish in the order of successive draws.
    shape, call.shape = call.shape, p.shape
    times = where(p > 0, log(call.draw("exponential")) - log(p), np.inf)
    return argsort(times)[: math.prod(shape)].copy().reshape(shape)
