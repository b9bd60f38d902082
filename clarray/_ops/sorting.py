"""Stable sorting along an axis."""

from clarray import _dtypes as dtypes
from clarray._kernels import scalar_ops
from clarray._kernels.ordering.sort import plan_sort
from clarray._layout import to_axis
from clarray._ops import copying, parts, views
from clarray._ops.base import A
from clarray._ops.elementwise import elementwise
from clarray._ops.gathering import select_along


def sort(function: str, x: A, axis: int | None, descending: bool, ranks: bool) -> A:
    """Return `x` sorted along `axis` or flattened; with `ranks`, the indices that sort it."""
    if axis is None or (ranks and x.ndim == 0):
        x = views.reshape(function, x, x.size)
    axis = to_axis(function, -1 if axis is None else axis, x.ndim)
    last = x.ndim - 1
    rows = views.permute(x, (*range(axis), *range(axis + 1, x.ndim), axis))
    descending = bool(descending)
    result = sort_with_order(rows, descending)[1] if ranks else sort_rows(rows, descending)
    return copying.contiguous(views.permute(result, (*range(axis), last, *range(axis, last))))


def sort_rows(x: A, descending: bool = False) -> A:
    """Return `x` sorted along its last axis, in C order."""
    if x.dtype.kind == "c":
        return sort_with_order(x, descending)[0]
    return _sort_real(x, None, descending, x.dtype.itemsize)


def sort_with_order(x: A, descending: bool = False, key_bytes: int = 0) -> tuple[A, A]:
    """Return `x` sorted along its last axis, and the position that each element came from.

    Given `key_bytes`, the bytes of integers above that many may be ignored.
    """
    if x.dtype.kind == "c":
        order = _complex_order(x, descending)
        return _reordered(x, order), order
    order = copying.empty(type(x), x.shape, dtypes.INT64, x._device)
    return _sort_real(x, order, descending, key_bytes or x.dtype.itemsize), order


def starts_of_runs(x: A) -> A:
    """Mark each element of a vector that differs from the one before, and one past the end."""
    marks = copying.full("sort", type(x), (x.size + 1,), True, dtypes.BOOL, x._device)
    if x.size > 1:
        earlier, later = (views.narrow(x, 0, start, x.size - 1) for start in (0, 1))
        inner = views.narrow(marks, 0, 1, x.size - 1)
        elementwise(type(x), scalar_ops.NOT_EQUAL, earlier, later, out=inner)
    return marks


def _sort_real(x: A, order: A | None, descending: bool, key_bytes: int) -> A:
    x = copying.contiguous(x)
    out = copying.empty(type(x), x.shape, x.dtype, x._device)
    length = x.shape[-1]
    rows = x.size // max(length, 1)
    ranks, stored = order is not None, dtypes.storage_dtype(x.dtype)
    plan = plan_sort(x._device._traits, stored, rows, length, descending, ranks, key_bytes)
    x._device._queue.run(plan, {"x0": x, "out": out, "order": order})
    return out


def _complex_order(x: A, descending: bool) -> A:
    """Sort by the imaginary part, then by the real part, and then put those with a NaN last."""
    has_nan = elementwise(type(x), scalar_ops.NOT_EQUAL, x, x)
    order = sort_with_order(parts.imaginary_part(x), descending)[1]
    for key, reverse in ((parts.real_part(x), descending), (has_nan, False)):
        order = _reordered(order, sort_with_order(_reordered(key, order), reverse)[1])
    return order


def _reordered(x: A, order: A) -> A:
    return select_along(x, order, x.ndim - 1).read()
