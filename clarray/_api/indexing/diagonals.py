"""Reading, summing and setting diagonals."""

from typing import Any

from clarray._array import CLArray
from clarray._ops.core.delivery import check_target
from clarray._ops.core.host import as_array, as_values
from clarray._ops.core.promotion import kernel_scalar
from clarray._ops.shape import repeating
from clarray._types.dtypes import DTypeLike


def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> CLArray:
    """Return a read-only view of a diagonal of two axes, as the last axis of the result."""
    return as_array("diagonal", CLArray, a).diagonal(offset, axis1, axis2)


def trace(
    a: Any,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: DTypeLike = None,
    out: CLArray | None = None,
) -> CLArray:
    """Return the sum of a diagonal of two axes; integers widen to 64 bits unless `dtype`."""
    return as_array("trace", CLArray, a).trace(offset, axis1, axis2, dtype, out)


def fill_diagonal(a: CLArray, val: Any, wrap: bool = False) -> None:
    """Set the main diagonal to `val`, repeated. With `wrap`, it restarts below a tall matrix's."""
    check_target("fill_diagonal", CLArray, a)
    if a.ndim < 2 or (a.ndim > 2 and len(set(a.shape)) > 1):
        raise ValueError(f"fill_diagonal: needs a matrix or equal sizes, not shape {a.shape}")
    starts = range(0, len(a), a.shape[1] + 1) if wrap else range(1)
    lines = [
        part._view((min(part.shape),), (sum(part._layout.strides),))
        for part in (a[start:] if start else a for start in starts)
    ]
    if type(val) in (bool, int, float):
        kernel_scalar("fill_diagonal", val, a.dtype)  # For its errors.
        for line in lines:
            line[...] = val
        return
    values = as_values("fill_diagonal", a, val)
    if values.size:
        values = repeating.cycled(values, sum(line.size for line in lines))
        for index, line in enumerate(lines):
            line[...] = values[index * a.shape[1] :][: line.size]
