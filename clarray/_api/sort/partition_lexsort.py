"""Sorting by several keys, and sorting in part."""

from typing import Any

from clarray._array import CLArray
from clarray._ops.core import copying
from clarray._ops.core.host import as_array, as_arrays
from clarray._ops.core.promotion import on_device
from clarray._ops.shape import views
from clarray._ops.sort import sorting
from clarray._types import dtypes
from clarray._types.layout import to_axis
from clarray._types.records import record_of


def lexsort(keys: Any, axis: int = -1) -> CLArray:
    """Return the indices along `axis` that sort by the last of `keys`, then by the one before."""
    if not isinstance(keys, list | tuple):
        keys = list(as_array("lexsort", CLArray, keys))
    arrays = as_arrays("lexsort", CLArray, *keys)
    if not arrays:
        raise TypeError("lexsort: needs at least one key")
    if len(shapes := {key.shape for key in arrays}) > 1:
        raise ValueError(f"lexsort: the keys must have one shape, not {sorted(shapes)}")
    if arrays[0].ndim == 0:
        return copying.full("lexsort", CLArray, (), 0, dtypes.INT64, arrays[0].device)
    axis = to_axis("lexsort", axis, arrays[0].ndim)
    order = sorting.lexical_order([views.moveaxis("lexsort", key, axis, -1) for key in arrays])
    return copying.contiguous(views.moveaxis("lexsort", order, -1, axis))


def sort_complex(a: Any) -> CLArray:
    """Sort along the last axis by real part and then imaginary part, into a complex array."""
    x = sorting.sort("sort_complex", as_array("sort_complex", CLArray, a), -1, False, ranks=False)
    is_narrow = x.dtype == dtypes.COMPLEX64 or (
        record_of(x.dtype).is_integer and x.dtype.itemsize <= 2
    )
    return copying.cast(
        x, dtypes.COMPLEX64 if is_narrow else on_device(dtypes.COMPLEX128, x.device)
    )


def partition(
    a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect", order: None = None
) -> CLArray:
    """Return a copy in which the elements at `kth` are those that a sort would put there.

    None before one of them is greater, and none after it is less.

    The rest may be in another order than NumPy's. On a GPU it is a full sort.
    """
    sorting.check_options("partition", kind, order, ("introselect",))
    return sorting.partition("partition", as_array("partition", CLArray, a), kth, axis, False)


def argpartition(
    a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect", order: None = None
) -> CLArray:
    """Return the int64 indices that arrange `a` as `partition` does."""
    return as_array("argpartition", CLArray, a).argpartition(kth, axis, kind, order)
