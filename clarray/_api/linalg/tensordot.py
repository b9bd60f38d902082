"""The linear algebra of the main namespace, but for the matrix products."""

from collections.abc import Sequence

from clarray._array import CLArray
from clarray._ops.core.host import as_array, as_arrays
from clarray._ops.elementwise.ufunc_calls import Casting
from clarray._ops.linalg import contractions
from clarray._ops.linalg.product_options import CoreAxes, are_defaults, product
from clarray._ops.shape import views
from clarray._types.dtypes import DTypeLike


def matrix_transpose(x: CLArray, /) -> CLArray:
    """Return a view with the last two axes swapped."""
    return views.matrix_transpose("matrix_transpose", as_array("matrix_transpose", CLArray, x))


def tensordot(
    x1: CLArray, x2: CLArray, /, axes: int | tuple[Sequence[int], Sequence[int]] = 2
) -> CLArray:
    """Sum the products over the last `axes` of `x1` and the first of `x2`, or over listed axes."""
    x1, x2 = as_arrays("tensordot", CLArray, x1, x2)
    return contractions.tensordot(x1, x2, axes)


def vecdot(
    x1: CLArray,
    x2: CLArray,
    /,
    axis: int = -1,
    *,
    out: CLArray | None = None,
    keepdims: bool = False,
    axes: CoreAxes = None,
    dtype: DTypeLike = None,
    casting: Casting = "same_kind",
    order: str | None = "K",
    subok: bool = True,
) -> CLArray:
    """Return the sum of `conj(x1) * x2` along `axis`; the other axes broadcast.

    `keepdims` leaves that axis with size 1. The other keywords are as for `matmul`.
    """
    operands = as_arrays("vecdot", CLArray, x1, x2)
    if isinstance(axis, CLArray) and axis.ndim and out is None:
        # NumPy's third argument is the output.
        out, axis = axis, -1
    if axes is not None and axis != -1:
        raise TypeError("vecdot: give axis or axes, not both")

    def multiply(a: CLArray, b: CLArray) -> CLArray:
        result = contractions.vecdot(a, b, axis)
        return views.expand_dims("vecdot", result, axis) if keepdims else result

    if keepdims and axes is not None and len(axes) == 2:
        axes = [*axes, -1]
    options = (axes, dtype, casting, order)
    if out is None and are_defaults(options):
        return multiply(*operands)
    return product("vecdot", multiply, operands, (1, 1, int(keepdims)), out, options)
