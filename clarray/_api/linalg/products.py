"""Matrix products."""

from contextlib import AbstractContextManager, ExitStack
from typing import Literal

from clarray._api.blocks import BlockQuantized
from clarray._array import CLArray
from clarray._ops.blocks import products as block_products
from clarray._ops.core.delivery import check_out
from clarray._ops.core.host import as_array, as_arrays
from clarray._ops.elementwise.ufunc_calls import Casting
from clarray._ops.linalg import products
from clarray._ops.linalg.methods import precision
from clarray._ops.linalg.product_options import CoreAxes, are_defaults, product
from clarray._types.dtypes import DTypeLike


def matmul(
    x1: CLArray,
    x2: CLArray | BlockQuantized,
    /,
    out: CLArray | None = None,
    *,
    out_dtype: DTypeLike = None,
    channel_scales: CLArray | None = None,
    axes: CoreAxes = None,
    dtype: DTypeLike = None,
    casting: Casting = "same_kind",
    order: str | None = "K",
    subok: bool = True,
) -> CLArray:
    """Return the matrix product `x1 @ x2`.

    - `x1`, `x2`: shapes (..., M, K) and (..., K, N). Leading axes are batches, and they broadcast.
      A vector is a row on the left or a column on the right, and that axis is left out. `x2` may
      be the transpose of a `BlockQuantized` matrix.
    - `out`: an array of the result's shape, to write to and return. It may overlap an operand.
    - `out_dtype`: the dtype of the result. If it is wider than the operands, so are the sums.
    - `channel_scales`: shape (N,), a factor for each column of the result.
    - `axes`: a list of where the matrices lie in each operand and the result, such as
      `[(0, 1), (0, 1), (0, 1)]`.
    - `dtype`, `casting`, `order`, `subok`: as for a `ufunc`. Unlike NumPy's, this is not one.

    Every dtype works, and they promote as in NumPy. float16 is summed in float32, and integer sums
    wrap in the result's dtype. Quantized operands are summed in integers and rounded once: by
    default to their QS dtype, or else to float32.

    Raises ValueError for shapes that do not match, and TypeError for a result dtype of a lower kind
    than the product's, or a quantized operand with an integer one.

    >>> a = xp.asarray([[100, 100]], dtype=xp.int8)
    >>> xp.matmul(a, a.T, out_dtype=xp.int32)
    CLArray([[20000]], dtype=int32)
    """
    options = (axes, dtype, casting, order)
    if isinstance(x2, BlockQuantized) and are_defaults(options):
        if out is out_dtype is channel_scales is None:
            return block_products.matmul(CLArray, x1, x2)
        return block_products.multiply("matmul", CLArray, x1, x2, out, out_dtype, channel_scales)
    scales = () if channel_scales is None else (channel_scales,)
    a, b, *given = as_arrays("matmul", CLArray, x1, x2, *scales)
    if not are_defaults(options) or (out is not None and not isinstance(out, CLArray)):
        ranks = min(a.ndim, 2), min(b.ndim, 2), (a.ndim > 1) + (b.ndim > 1)

        def multiply(a: CLArray, b: CLArray) -> CLArray:
            return products.matmul("matmul", a, b, None, out_dtype, *given)

        return product("matmul", multiply, (a, b), ranks, out, options)
    return products.matmul("matmul", a, b, out, out_dtype, *given)


def addmm(
    c: CLArray,
    a: CLArray,
    b: CLArray | BlockQuantized,
    /,
    *,
    beta: complex = 1.0,
    alpha: complex = 1.0,
    out: CLArray | None = None,
    out_dtype: DTypeLike = None,
    channel_scales: CLArray | None = None,
) -> CLArray:
    """Return `alpha * (a @ b) + beta * c`, scaled and added in the product's own kernel.

    - `c`: broadcasts to the shape of the product.
    - `a`, `b`: matrices, batches of them or vectors, as for `matmul`.
    - `beta`, `alpha`: numbers. If `beta` is 0, `c` is not read, so its NaNs do not spread.
    - `out`: an array of the result's shape, to write to and return. It may be `c`, or overlap any
      operand.
    - `out_dtype`: the dtype of the result. If it is wider than the operands, so are the sums.
    - `channel_scales`: shape (N,), a factor for each column of `a @ b`, but not of `c`.

    The dtypes are as in `matmul`, and a whole `alpha` or `beta` does not make integers floats.
    With one QS dtype throughout, `alpha` and `beta` are rounded to it.

    Raises ValueError for shapes that do not match or a factor that such a dtype cannot hold, and
    TypeError for a factor that is no number, or for the dtypes that `matmul` refuses.

    >>> a = xp.asarray([[1, 2], [3, 4]], dtype=xp.float32)
    >>> bias = xp.asarray([100, 200], dtype=xp.float32)
    >>> xp.addmm(bias, a, a, alpha=2).tolist()
    [[114.0, 220.0], [130.0, 244.0]]
    """
    if type(c) is type(a) is type(b) is CLArray and out is channel_scales is None:
        return products.addmm(c, a, b, beta, alpha, None, out_dtype)
    if isinstance(b, BlockQuantized):
        factors = products.to_number("beta", beta), products.to_number("alpha", alpha)
        options = (out, out_dtype, channel_scales, as_array("addmm", CLArray, c, b.device))
        return block_products.multiply("addmm", CLArray, a, b, *options, *factors)
    scales = () if channel_scales is None else (channel_scales,)
    c, a, b, *given = as_arrays("addmm", CLArray, c, a, b, *scales)
    check_out("addmm", CLArray, out)
    return products.addmm(c, a, b, beta, alpha, out, out_dtype, *given)


def matmul_precision(name: Literal["float32", "tf32"], /) -> AbstractContextManager[object]:
    """Choose how this thread or task multiplies float32 in matrix products and convolutions.

    - `name`: "float32", the default, keeps float32's accuracy. "tf32" lets NVIDIA's tensor cores
      cut each factor to 11 significant bits, which is several times quicker and leaves relative
      errors near 1e-3. The sums stay float32. It also lets a CPU round a few rows to 16 bits for
      a product with `BlockQuantized` weights. Other devices and small products ignore it.

    The choice holds from this call on. As the subject of a `with`, it ends with the block. Raises
    ValueError for any other name.

    >>> a = xp.asarray([[1, 2], [3, 4]], dtype=xp.float32)
    >>> with xp.matmul_precision("tf32"):
    ...     (a @ a).tolist()
    [[7.0, 10.0], [15.0, 22.0]]
    """
    if not isinstance(name, str) or name not in ("float32", "tf32"):
        raise ValueError(f'matmul_precision: takes "float32" or "tf32", not {name!r}')
    block = ExitStack()
    block.callback(precision.set, precision.get())
    precision.set(name)
    return block
