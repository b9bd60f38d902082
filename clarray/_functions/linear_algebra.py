"""The linear algebra of the main namespace, but for the matrix products."""

from collections.abc import Sequence

from clarray._array import CLArray
from clarray._ops import contractions, views
from clarray._ops.host import as_array, as_arrays


def matrix_transpose(x: CLArray, /) -> CLArray:
    """Return a view with the last two axes swapped."""
    return views.matrix_transpose("matrix_transpose", as_array("matrix_transpose", CLArray, x))


def tensordot(
    x1: CLArray, x2: CLArray, /, axes: int | tuple[Sequence[int], Sequence[int]] = 2
) -> CLArray:
    """Sum the products over the last `axes` of `x1` and the first of `x2`, or over listed axes."""
    x1, x2 = as_arrays("tensordot", CLArray, x1, x2)
    return contractions.tensordot(x1, x2, axes)


def vecdot(x1: CLArray, x2: CLArray, /, axis: int = -1) -> CLArray:
    """Return the sum of `conj(x1) * x2` along `axis`; the other axes broadcast."""
    x1, x2 = as_arrays("vecdot", CLArray, x1, x2)
    return contractions.vecdot(x1, x2, axis)
