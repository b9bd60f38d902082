"""Distinct elements, and membership."""

from typing import Any, Generic

from clarray._kernels.codegen import scalar_ops
from clarray._kernels.indexing.visit import MOST_MEMBERS, plan_members
from clarray._ops.core import copying, host
from clarray._ops.core.base import A
from clarray._ops.core.promotion import promote
from clarray._ops.core.remembering import remembered
from clarray._ops.core.running import run
from clarray._ops.elementwise.applying import elementwise
from clarray._ops.indexing import searching
from clarray._ops.indexing.gathering import select
from clarray._ops.reduce import reductions, scans
from clarray._ops.shape import views
from clarray._ops.sort import sorting
from clarray._types import dtypes
from clarray._types.layout import dense_like
from clarray._types.records import record_of

_SCALARS = (bool, int, float, complex)


class Runs(Generic[A]):
    """The runs of equal elements in a sorted vector. Each NaN is a run of its own."""

    def __init__(self, ordered: A, marks: A | None = None) -> None:
        """Find the runs, unless `marks` gives them as `starts_of_runs` does."""
        self._ordered: A = ordered
        self._marks: A = sorting.starts_of_runs(ordered) if marks is None else marks
        bounds = searching.flat_nonzero(self._marks)
        self._starts: A = views.narrow(bounds, 0, 0, bounds.size - 1)
        self._ends: A = views.narrow(bounds, 0, 1, bounds.size - 1)

    def values(self) -> A:
        """Return the first element of each run."""
        return self.firsts(self._ordered)

    def firsts(self, x: A) -> A:
        """Return the elements of the vector `x` at the start of each run."""
        return select(x, self._starts).read()

    def counts(self) -> A:
        """Return the length of each run."""
        return elementwise(type(self._ends), scalar_ops.SUBTRACT, self._ends, self._starts)

    def inverse(self, order: A, x: A) -> A:
        """Return the number of the run that each element of `x` went to, when `order` sorted it."""
        inverse = copying.empty(type(x), order.shape, dtypes.INT64, x._device)
        if x.size:
            later_starts = views.narrow(self._marks, 0, 1, x.size - 1)
            select(inverse, order).write(scans.cumsum(later_starts, include_initial=True))
        return views.reshape("unique", inverse, x.shape)


def runs(x: A) -> Runs[A]:
    """Flatten and sort `x`, and find its runs."""
    return Runs(sorting.sort_rows(views.reshape("unique", x, x.size)))


def runs_with_order(x: A) -> tuple[Runs[A], A]:
    """Return the runs of `x`, and the indices that sort it when it is flattened."""
    ordered, order = sorting.sort_with_order(views.reshape("unique", x, x.size))
    return Runs(ordered), order


def isin(cls: type[A], x: Any, members: Any, invert: bool) -> A:
    """Tell for each element of `x` whether it equals one of `members`, or with `invert` none."""
    test = scalar_ops.NOT_EQUAL if invert else scalar_ops.EQUAL
    if type(members) in _SCALARS:
        return elementwise(cls, test, host.as_array("isin", cls, x), members)
    if type(x) in _SCALARS:
        return reductions.all_or_any(elementwise(cls, test, x, members), None, False, bool(invert))
    x, members = host.as_arrays("isin", cls, x, members)
    if members.size == 0 or x.size == 0:
        return copying.full("isin", cls, x.shape, bool(invert), dtypes.BOOL, x._device)
    common = promote(x._device, x.dtype, members.dtype)
    # No dtype holds both int64 and uint64.
    are_integers = record_of(x.dtype).is_integer and record_of(members.dtype).is_integer
    mixes_signs = are_integers and record_of(common).is_float
    if mixes_signs:
        common = dtypes.UINT64
    elif common == dtypes.BOOL:
        # Every byte of a bool but 0 is the same value.
        common = dtypes.UINT8
    members = copying.contiguous(copying.cast(members, common)._codes)
    members = views.reshape("isin", members, members.size)
    return _isin(copying.cast(x, common)._codes, members, bool(invert), mixes_signs)


@remembered
def _isin(x: A, members: A, invert: bool, mixes_signs: bool) -> A:
    cls, device, count = type(x), x._device, members.size
    if count > MOST_MEMBERS:
        halves = (views.narrow(members, 0, at, count - count // 2) for at in (0, count // 2))
        found = (_isin(x, half, invert, mixes_signs) for half in halves)
        return elementwise(cls, scalar_ops.MINIMUM if invert else scalar_ops.MAXIMUM, *found)
    size, plan = plan_members(device._traits, x._layout, count, invert, mixes_signs)
    slots = copying.full("isin", cls, (size,), 0, dtypes.UINT32, device)
    out = cls._allocate(device, dense_like([x._layout], x.shape, dtypes.BOOL))
    run(device, plan, {"x0": x, "members": members, "slots": slots, "out": out})
    return out
