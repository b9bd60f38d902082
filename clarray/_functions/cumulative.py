"""Running sums and products."""

from clarray._array import CLArray
from clarray._dtypes import DTypeLike
from clarray._ops import scans
from clarray._ops.host import as_array


def cumulative_prod(
    x: CLArray,
    /,
    axis: int | None = None,
    dtype: DTypeLike = None,
    *,
    include_initial: bool = False,
) -> CLArray:
    """Return the product up to each element along `axis`, which only a vector may leave out.

    Integers widen to 64 bits unless `dtype` is given. `include_initial` puts a 1 in front.
    """
    x = as_array("cumulative_prod", CLArray, x)
    return scans.running_product(x, axis, dtype, include_initial)


def cumulative_sum(
    x: CLArray,
    /,
    axis: int | None = None,
    dtype: DTypeLike = None,
    *,
    include_initial: bool = False,
) -> CLArray:
    """Return the sum up to each element along `axis`, which only a vector may leave out.

    Integers widen to 64 bits unless `dtype` is given. `include_initial` puts a 0 in front.
    """
    return scans.running_sum(as_array("cumulative_sum", CLArray, x), axis, dtype, include_initial)
