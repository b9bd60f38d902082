"""Running sums and products."""

from clarray._array import CLArray
from clarray._ops.core.delivery import deliver
from clarray._ops.core.host import as_array
from clarray._ops.reduce import scans
from clarray._types.dtypes import DTypeLike


def cumulative_prod(
    x: CLArray,
    /,
    axis: int | None = None,
    dtype: DTypeLike = None,
    *,
    out: CLArray | None = None,
    include_initial: bool = False,
) -> CLArray:
    """Return the product up to each element along `axis`, which only a vector may leave out.

    Integers widen to 64 bits unless `dtype` is given. `include_initial` puts a 1 in front.
    """
    x = as_array("cumulative_prod", CLArray, x)
    return deliver("cumulative_prod", scans.cumprod(x, axis, dtype, include_initial), out)


def cumulative_sum(
    x: CLArray,
    /,
    axis: int | None = None,
    dtype: DTypeLike = None,
    *,
    out: CLArray | None = None,
    include_initial: bool = False,
) -> CLArray:
    """Return the sum up to each element along `axis`, which only a vector may leave out.

    Integers widen to 64 bits unless `dtype` is given. `include_initial` puts a 0 in front.
    """
    x = as_array("cumulative_sum", CLArray, x)
    return deliver("cumulative_sum", scans.cumsum(x, axis, dtype, include_initial), out)
