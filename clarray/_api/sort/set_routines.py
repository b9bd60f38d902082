"""Arrays as sets. `assume_unique` lets a function skip the search for repeats."""

import math
from typing import Any

from clarray._api.core.operands import beside, flat, real_values, values_of
from clarray._api.shape.manipulation import concat, moveaxis
from clarray._array import CLArray
from clarray._ops.core import copying, host
from clarray._ops.indexing.gathering import select
from clarray._ops.sort import sets, sorting
from clarray._types import dtypes
from clarray._types.dtypes import can_cast
from clarray._types.layout import to_axis
from clarray._types.records import record_of


def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """Return the distinct elements, or slices along `axis`. They always come in order.

    On request come also where each is first, which one each of `ar` is, and how often each occurs.
    """
    x = host.as_array("unique", CLArray, ar)
    axis = None if axis is None else to_axis("unique", axis, x.ndim)
    if axis is not None and x.ndim > 1:
        slices = moveaxis(x, axis, 0)
        runs, order = _runs_of_rows(slices.reshape(len(slices), math.prod(slices.shape[1:])))
        values, numbered = select(x, runs.firsts(order), axis).read(), order
    else:
        if return_index or return_inverse:
            ordered, order = sorting.sort_with_order(flat(x))
        else:
            ordered = sorting.sort_rows(flat(x))
        runs = sets.Runs(ordered, _starts(ordered, equal_nan))
        values, numbered = runs.values(), x
    results = [values]
    if return_index:
        results.append(runs.firsts(order))
    if return_inverse:
        results.append(runs.inverse(order, numbered))
    if return_counts:
        results.append(runs.counts())
    return tuple(results) if len(results) > 1 else values


def intersect1d(
    ar1: Any, ar2: Any, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    """Return the sorted values that are in both arrays, and on request where each is first."""
    x, y = map(flat, real_values("intersect1d", ar1, ar2))
    if not (return_indices or assume_unique) and _are_like_integers(x, y):
        fewer, more = sorted((x, y), key=len)
        distinct = unique(fewer)
        return distinct[sets.isin(CLArray, distinct, more, invert=False)]
    if not return_indices:
        both = sorting.sort_rows(concat([x, y] if assume_unique else [unique(x), unique(y)]))
        return both[:-1][both[1:] == both[:-1]]
    (x, x_firsts), (y, y_firsts) = unique(x, True), unique(y, True)
    both, order = sorting.sort_with_order(concat([x, y]))
    twice, places = both[1:] == both[:-1], concat([x_firsts, y_firsts])[order]
    return both[:-1][twice], places[:-1][twice], places[1:][twice]


def union1d(ar1: Any, ar2: Any) -> CLArray:
    """Return the sorted values that are in either array."""
    return unique(concat(real_values("union1d", ar1, ar2), None))


def setdiff1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> CLArray:
    """Return the values of `ar1` that are not in `ar2`, sorted unless `assume_unique`."""
    x, y = real_values("setdiff1d", ar1, ar2)
    x = flat(x) if assume_unique else unique(x)
    return x[sets.isin(CLArray, x, y, invert=True)]


def setxor1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> CLArray:
    """Return the sorted values that are in just one of the arrays."""
    pair = real_values("setxor1d", ar1, ar2)
    if not assume_unique and _are_like_integers(*pair):
        union = unique(concat(pair, None))
        in_first, in_second = (sets.isin(CLArray, union, x, invert=False) for x in pair)
        return union[in_first != in_second]
    both = sorting.sort_rows(concat(pair if assume_unique else [unique(x) for x in pair], None))
    starts = sorting.starts_of_runs(both)
    return both[starts[1:] & starts[:-1]]


def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> CLArray:
    """Return the differences of neighbours in the flattened array, between the given ends."""
    x = flat(values_of("ediff1d", ary))

    def end(name: str, given: Any) -> list[CLArray]:
        if given is None:
            return []
        values = beside("ediff1d", x, given)
        if not can_cast(values.dtype, x.dtype, "same_kind"):
            raise TypeError(f"ediff1d: {name} of {values.dtype} cannot be stored as {x.dtype}")
        return [copying.cast(values, x.dtype)]

    pieces = [*end("to_begin", to_begin), x[1:] - x[:-1], *end("to_end", to_end)]
    return concat(pieces, None) if len(pieces) > 1 else pieces[0]


def _are_like_integers(x: CLArray, y: CLArray) -> bool:
    """Tell whether equal values are the very same, so that hashing can stand in for two sorts."""
    return x.dtype == y.dtype and record_of(x.dtype).is_integer


def _starts(ordered: CLArray, equal_nan: bool) -> CLArray:
    starts = sorting.starts_of_runs(ordered)
    if equal_nan and record_of(ordered.dtype).is_inexact and ordered.size > 1:
        # Only NaN follows a NaN.
        inner, earlier = starts[1:-1], ordered[:-1]
        inner &= earlier == earlier
    return starts


def _runs_of_rows(rows: CLArray) -> tuple[sets.Runs[CLArray], CLArray]:
    """Return the runs of equal rows of a matrix, and the order that brings them together."""
    # Rows with no elements all tie.
    order = sorting.lexical_order(list(rows.T[::-1]) or [rows.any(1)])
    ordered = select(rows, order).read()
    starts = copying.full("unique", CLArray, (len(rows) + 1,), True, dtypes.BOOL, rows.device)
    starts[1:-1] = (ordered[1:] != ordered[:-1]).any(1)
    return sets.Runs(order, starts), order
