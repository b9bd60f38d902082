"""NumPy's products of vectors and matrices."""

from typing import Any

from clarray._array import CLArray
from clarray._ops.core import copying
from clarray._ops.core.delivery import deliver
from clarray._ops.core.host import as_arrays
from clarray._ops.elementwise.ufunc_calls import Casting
from clarray._ops.linalg import contractions, products
from clarray._ops.linalg.product_options import CoreAxes, product
from clarray._ops.shape import views
from clarray._types.dtypes import DTypeLike
from clarray._types.layout import to_axis


def dot(a: Any, b: Any, out: CLArray | None = None) -> CLArray:
    """Sum the products over the last axis of `a` and the last but one, or only one, of `b`."""
    return contractions.dot(CLArray, a, b, out)


def vdot(a: Any, b: Any, /) -> CLArray:
    """Return the sum of `conj(a) * b` over all their elements."""
    x, y = as_arrays("vdot", CLArray, a, b)
    if x.size != y.size:
        raise ValueError(f"vdot: shapes {x.shape} and {y.shape} have different sizes")
    return contractions.vecdot(x.reshape(-1), y.reshape(-1), 0)


def inner(a: Any, b: Any, /) -> CLArray:
    """Sum the products over the last axes of both."""
    x, y = as_arrays("inner", CLArray, a, b)
    return x * y if x.ndim == 0 or y.ndim == 0 else contractions.over_last("inner", x, y, -1)


def outer(a: Any, b: Any, out: CLArray | None = None) -> CLArray:
    """Return the matrix of the products of each element of `a` with each of `b`."""
    x, y = as_arrays("outer", CLArray, a, b)
    return deliver("outer", contractions.outer(x.reshape(-1), y.reshape(-1)), out)


def kron(a: Any, b: Any) -> CLArray:
    """Return the Kronecker product: a block `a[index] * b` for each element of `a`."""
    x, y = as_arrays("kron", CLArray, a, b)
    x, y = views.with_rank(x, y.ndim), views.with_rank(y, x.ndim)
    coarse = views.insert_axes(x, tuple(range(1, 2 * x.ndim, 2)))
    fine = views.insert_axes(y, tuple(range(0, 2 * x.ndim, 2)))
    shape = [m * n for m, n in zip(x.shape, y.shape, strict=True)]
    return (coarse * fine).reshape(shape)._as_result()


def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> CLArray:
    """Return cross products. A 2-vector has z = 0, and two of them give the z component alone."""
    if axis is not None:
        axisa = axisb = axisc = axis
    x, y = (
        views.moveaxis("cross", each, to_axis("cross", along, each.ndim), -1)
        for each, along in zip(as_arrays("cross", CLArray, a, b), (axisa, axisb), strict=True)
    )
    lengths = {x.shape[-1], y.shape[-1]}
    if not lengths <= {2, 3}:
        raise ValueError(f"cross: vectors have 2 or 3 elements, not {sorted(lengths - {2, 3})}")
    result = contractions.cross(_in_space(x), _in_space(y), -1)
    if lengths == {2}:
        return copying.copy(result[..., 2])
    return views.moveaxis("cross", result, -1, axisc)


def _in_space(x: CLArray) -> CLArray:
    if x.shape[-1] == 3:
        return x
    out = copying.full("cross", CLArray, (*x.shape[:-1], 3), 0, x.dtype, x.device)
    out[..., :2] = x
    return out


def matvec(
    x1: Any,
    x2: Any,
    /,
    out: CLArray | None = None,
    *,
    axes: CoreAxes = None,
    dtype: DTypeLike = None,
    casting: Casting = "same_kind",
    order: str | None = "K",
    subok: bool = True,
) -> CLArray:
    """Multiply the matrices `x1` by the vectors `x2`. Batches and keywords are as in `matmul`."""
    options = (axes, dtype, casting, order)
    return product("matvec", _matvec, as_arrays("matvec", CLArray, x1, x2), (2, 1, 1), out, options)


def _matvec(matrix: CLArray, vector: CLArray) -> CLArray:
    _check_ranks("matvec", matrix, vector)
    if vector.ndim == 1:
        return products.matmul("matvec", matrix, vector)
    return products.matmul("matvec", matrix, vector[..., None])[..., 0]


def vecmat(
    x1: Any,
    x2: Any,
    /,
    out: CLArray | None = None,
    *,
    axes: CoreAxes = None,
    dtype: DTypeLike = None,
    casting: Casting = "same_kind",
    order: str | None = "K",
    subok: bool = True,
) -> CLArray:
    """Multiply the conjugates of the vectors `x1` by the matrices `x2`, as `matvec` does."""
    options = (axes, dtype, casting, order)
    return product("vecmat", _vecmat, as_arrays("vecmat", CLArray, x1, x2), (1, 2, 1), out, options)


def _vecmat(vector: CLArray, matrix: CLArray) -> CLArray:
    _check_ranks("vecmat", matrix, vector)
    if vector.ndim == 1:
        return products.matmul("vecmat", vector.conj(), matrix)
    row = vector.conj()[..., None, :]
    return products.matmul("vecmat", row, matrix)[..., 0, :]


def _check_ranks(function: str, matrix: CLArray, vector: CLArray) -> None:
    if matrix.ndim < 2 or vector.ndim < 1:
        raise ValueError(
            f"{function}: needs matrices and vectors, not shapes {matrix.shape} and {vector.shape}"
        )
