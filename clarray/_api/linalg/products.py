"""Matrix products."""

from typing import Unpack

from clarray._array import CLArray
from clarray._ops.core.delivery import check_out
from clarray._ops.core.host import as_arrays
from clarray._ops.linalg import products
from clarray._ops.linalg.product_options import ProductOptions, product
from clarray._types.dtypes import DTypeLike


def matmul(
    x1: CLArray,
    x2: CLArray,
    /,
    out: CLArray | None = None,
    *,
    out_dtype: DTypeLike = None,
    channel_scales: CLArray | None = None,
    **options: Unpack[ProductOptions],
) -> CLArray:
    """Return the matrix product `x1 @ x2`. Leading axes are batches, and they broadcast.

    float16 is summed in float32. With an `out_dtype` wider than the operands, the sums are as wide.
    Quantized operands are summed in integers and rounded once, to `out_dtype`: by default their QS
    dtype, or else float32. `channel_scales` has a factor for each column of `x2`.

    `options` are `dtype`, `casting` and `order`, as for a `ufunc`, and `axes`: a list that says
    where the matrices lie in each operand and the result, such as `[(0, 1), (0, 1), (0, 1)]`.
    """
    scales = () if channel_scales is None else (channel_scales,)
    a, b, *given = as_arrays("matmul", CLArray, x1, x2, *scales)
    if options or (out is not None and not isinstance(out, CLArray)):
        ranks = min(a.ndim, 2), min(b.ndim, 2), (a.ndim > 1) + (b.ndim > 1)

        def multiply(a: CLArray, b: CLArray) -> CLArray:
            return products.matmul("matmul", a, b, None, out_dtype, *given)

        return product("matmul", multiply, (a, b), ranks, out, options)
    return products.matmul("matmul", a, b, out, out_dtype, *given)


def addmm(
    c: CLArray,
    a: CLArray,
    b: CLArray,
    /,
    *,
    beta: complex = 1.0,
    alpha: complex = 1.0,
    out: CLArray | None = None,
    out_dtype: DTypeLike = None,
) -> CLArray:
    """Return `alpha * (a @ b) + beta * c`; `c` broadcasts to the product.

    If `beta` is 0, `c` is not read, so its NaNs do not spread. `out` may be `c`. Quantized
    operands are summed as in `matmul`; with one QS dtype, `alpha` and `beta` are rounded to it.
    """
    c, a, b = as_arrays("addmm", CLArray, c, a, b)
    check_out("addmm", CLArray, out)
    return products.addmm(c, a, b, beta, alpha, out, out_dtype)
