"""Distinct elements, and membership.

The distinct values come sorted. Each NaN is distinct, and -0 is the same as +0.
"""

from typing import NamedTuple

from clarray._array import CLArray
from clarray._ops.core.host import as_array
from clarray._ops.sort import sets
from clarray._pickles import pickled


@pickled
class UniqueAllResult(NamedTuple):
    """What `unique_all` returns."""

    values: CLArray
    indices: CLArray
    inverse_indices: CLArray
    counts: CLArray


@pickled
class UniqueCountsResult(NamedTuple):
    """What `unique_counts` returns."""

    values: CLArray
    counts: CLArray


@pickled
class UniqueInverseResult(NamedTuple):
    """What `unique_inverse` returns."""

    values: CLArray
    inverse_indices: CLArray


def isin(
    x1: CLArray | complex,
    x2: CLArray | complex,
    /,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
) -> CLArray:
    """Tell for each element of `x1` whether it is in `x2`, or with `invert` whether it is not.

    `assume_unique` and `kind` are hints for speed, and the result is the same without them.

    Unlike in NumPy, a Python scalar takes the array's precision, so 0.1 matches a float32 0.1.
    """
    if kind not in (None, "sort", "table"):
        raise ValueError(f"isin: kind must be None, 'sort' or 'table', not {kind!r}")
    return sets.isin(CLArray, x1, x2, invert)


def unique_all(x: CLArray, /) -> UniqueAllResult:
    """Return all that `unique_inverse` and `unique_counts` do, and where each value is first.

    Those `indices` are into the flattened array.
    """
    x = as_array("unique_all", CLArray, x)
    runs, order = sets.runs_with_order(x)
    return UniqueAllResult(runs.values(), runs.firsts(order), runs.inverse(order, x), runs.counts())


def unique_counts(x: CLArray, /) -> UniqueCountsResult:
    """Return the sorted distinct values of `x`, and how often each occurs."""
    runs = sets.runs(as_array("unique_counts", CLArray, x))
    return UniqueCountsResult(runs.values(), runs.counts())


def unique_inverse(x: CLArray, /) -> UniqueInverseResult:
    """Return the sorted distinct values of `x`, and the index among them of each element."""
    x = as_array("unique_inverse", CLArray, x)
    runs, order = sets.runs_with_order(x)
    return UniqueInverseResult(runs.values(), runs.inverse(order, x))


def unique_values(x: CLArray, /) -> CLArray:
    """Return the sorted distinct values of `x`. Each NaN is distinct."""
    return sets.runs(as_array("unique_values", CLArray, x)).values()
