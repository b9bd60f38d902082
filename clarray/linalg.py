"""Linear algebra on matrices and stacks of them, in the last two axes.

Integers are factored as the default float. Matrices that cannot be factored raise
`numpy.linalg.LinAlgError`. docs/host-fallbacks.md lists the functions that use the host's LAPACK.
"""

import math
from collections.abc import Sequence
from typing import Any, Literal

from numpy.linalg import LinAlgError

from clarray import _lazy
from clarray._api.linalg.factored import cho_solve, lu_factor, lu_solve, solve_triangular
from clarray._api.linalg.products import matmul
from clarray._api.linalg.tensordot import matrix_transpose, tensordot, vecdot
from clarray._api.linalg.vector_products import dot
from clarray._array import CLArray
from clarray._ops.core import copying
from clarray._ops.core.delivery import deliver
from clarray._ops.core.host import as_array, as_arrays
from clarray._ops.linalg import (
    contractions,
    factorizations,
    lapack,
    norms,
    orthogonal,
    ranks,
    spectra,
)
from clarray._ops.linalg.decompositions import EigResult, QRResult, SlogdetResult, SVDResult
from clarray._ops.shape import views
from clarray._types.dtypes import INT32, DTypeLike
from clarray._types.layout import Axes, to_axes, to_integer, to_real

__all__ = [
    "LinAlgError",
    "cho_solve",
    "cholesky",
    "cond",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "lstsq",
    "lu_factor",
    "lu_solve",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "multi_dot",
    "norm",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
    "tensordot",
    "tensorinv",
    "tensorsolve",
    "trace",
    "vecdot",
    "vector_norm",
]
__getattr__, __dir__ = _lazy.sub_namespace(__name__, __all__)


def cholesky(x: CLArray, /, *, upper: bool = False) -> CLArray:
    """Return the lower or upper Cholesky factor; only that triangle of `x` is read.

    The call waits, to tell whether to raise LinAlgError. On a CPU, matrices larger than 64 x 64 go
    to the host's LAPACK. On the device, float32 is not widened as it is in NumPy.
    """
    return factorizations.cholesky(as_array("cholesky", CLArray, x), bool(upper))


def cond(x: CLArray, p: float | Literal["fro"] | None = None) -> CLArray:
    """Return the condition number of each matrix in the norm `p`, by default the 2-norm.

    It waits, and is computed where `svd` is.
    """
    return ranks.condition(as_array("cond", CLArray, x), p)


def cross(x1: CLArray, x2: CLArray, /, axis: int = -1) -> CLArray:
    """Return the cross products of the 3-vectors along `axis`; the other axes broadcast."""
    x1, x2 = as_arrays("cross", CLArray, x1, x2)
    return contractions.cross(x1, x2, axis)


def det(x: CLArray, /) -> CLArray:
    """Return the determinant of each matrix.

    On a CPU, matrices larger than 64 x 64 go to the host's LAPACK. On the device, float32 is not
    widened as it is in NumPy.
    """
    return factorizations.determinant("det", as_array("det", CLArray, x), logarithmic=False)[0]


def diagonal(x: CLArray, /, offset: int = 0) -> CLArray:
    """Return a read-only view of a diagonal of each matrix; those above the main one count up."""
    return contractions.diagonal("diagonal", as_array("diagonal", CLArray, x), offset)


def eig(x: CLArray, /) -> EigResult[CLArray]:
    """Return the eigenvalues and right eigenvectors of each matrix; both are always complex.

    The host's LAPACK computes it, so the call waits.
    """
    return EigResult(*lapack.eigen("eig", as_array("eig", CLArray, x), vectors=True))


def eigh(x: CLArray, /, UPLO: str = "L") -> EigResult[CLArray]:  # noqa: N803
    """Return the rising eigenvalues and the eigenvectors of Hermitian matrices.

    Only the "L"ower or "U"pper triangle is read. A GPU computes large matrices and batches, and a
    CPU large batches of up to 4 x 4. There float32 is not widened as it is in NumPy, vectors can
    have other signs, and a matrix that is not finite gives NaNs. The host's LAPACK computes the
    rest, and the call then waits.
    """
    x = as_array("eigh", CLArray, x)
    return EigResult(*spectra.hermitian_eigen("eigh", x, UPLO, vectors=True))


def eigvals(x: CLArray, /) -> CLArray:
    """Return the eigenvalues of each matrix, which are always complex.

    The host's LAPACK computes it, so the call waits.
    """
    return lapack.eigen("eigvals", as_array("eigvals", CLArray, x), vectors=False)[0]


def eigvalsh(x: CLArray, /, UPLO: str = "L") -> CLArray:  # noqa: N803
    """Return the rising eigenvalues of Hermitian matrices, from the "L"ower or "U"pper triangle.

    It is computed where `eigh` is.
    """
    x = as_array("eigvalsh", CLArray, x)
    return spectra.hermitian_eigen("eigvalsh", x, UPLO, vectors=False)[0]


def inv(x: CLArray, /) -> CLArray:
    """Return the inverse of each matrix.

    The call waits, to tell whether to raise LinAlgError. On a CPU, matrices larger than 64 x 64 go
    to the host's LAPACK. On the device, float32 is not widened as it is in NumPy.
    """
    return factorizations.inverse("inv", as_array("inv", CLArray, x))


def lstsq(a: CLArray, b: CLArray, rcond: float | None = None) -> tuple[CLArray, ...]:
    """Return the shortest x that minimises `norm(a @ x - b)`, and what NumPy returns with it.

    That is the sums of the squared residuals, and the rank and the singular values of `a`.

    It works in float64, and waits. A GPU computes large problems, and the host's LAPACK the rest.
    """
    a, b = as_arrays("lstsq", CLArray, a, b)
    cutoff = None if rcond is None else to_real("lstsq", "rcond", rcond)
    solution, residuals, rank, values = ranks.least_squares(a, b, cutoff)
    return solution, residuals, copying.cast(rank, INT32), values


def matrix_norm(
    x: CLArray, /, *, keepdims: bool = False, ord: float | Literal["fro", "nuc"] | None = "fro"
) -> CLArray:
    """Return a norm of each matrix.

    `ord` is "fro", "nuc", or the largest column sum (1), singular value (2) or row sum (inf);
    -1, -2 and -inf give the smallest.

    The norms 2, -2 and "nuc" come from `svdvals`, so those calls wait.
    """
    return norms.matrix_norm(as_array("matrix_norm", CLArray, x), keepdims, ord)


def matrix_power(x: CLArray, /, n: int) -> CLArray:
    """Raise each matrix to the power `n`; if that is negative, its inverse to the power `-n`.

    Unlike in NumPy, a power of 1 is a copy.
    """
    return factorizations.matrix_power(as_array("matrix_power", CLArray, x), n)


def matrix_rank(
    x: CLArray,
    /,
    tol: float | CLArray | None = None,
    hermitian: bool = False,
    *,
    rtol: float | CLArray | None = None,
) -> CLArray:
    """Count the singular values above `tol`, or above `rtol` times the largest.

    By default `rtol` is `max(M, N) * eps`. A vector has rank 1 unless it is all zeros.

    It waits, and is computed where `svd` is.
    """
    x = as_array("matrix_rank", CLArray, x)
    if tol is not None and rtol is not None:
        raise ValueError("matrix_rank: takes tol or rtol, but not both")
    return x.any().astype(int) if x.ndim < 2 else ranks.rank(x, tol, rtol, hermitian)


def multi_dot(arrays: Sequence[CLArray], *, out: CLArray | None = None) -> CLArray:
    """Multiply matrices in the cheapest order. The first and the last may be vectors."""
    chain = as_arrays("multi_dot", CLArray, *arrays)
    if len(chain) < 2:
        raise ValueError(f"multi_dot: needs at least two arrays, not {len(chain)}")
    return deliver("multi_dot", dot(*chain) if len(chain) == 2 else contractions.chain(chain), out)


def norm(x: CLArray, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> CLArray:
    """Return `vector_norm` over one axis, or `matrix_norm` over two.

    With no `ord` and no `axis`, it is the 2-norm of all the elements.
    """
    x = as_array("norm", CLArray, x)
    axes = to_axes("norm", axis, x.ndim)
    if len(axes) == 1 or (ord is None and axis is None):
        return norms.vector_norm(x, axes, keepdims, ord)
    if len(axes) != 2:
        raise ValueError(f"norm: works over one axis or two, not axes {axes} of shape {x.shape}")
    matrices = views.moveaxis("norm", x, axes, (-2, -1))
    found = norms.matrix_norm(matrices, False, "fro" if ord == "f" else ord)
    return views.insert_axes(found, axes) if keepdims else found


def outer(x1: CLArray, x2: CLArray, /) -> CLArray:
    """Return the matrix of `x1[i] * x2[j]` for two vectors."""
    x1, x2 = as_arrays("outer", CLArray, x1, x2)
    return contractions.outer(x1, x2)


def pinv(
    x: CLArray,
    /,
    rcond: float | CLArray | None = None,
    hermitian: bool = False,
    *,
    rtol: float | CLArray | None = None,
) -> CLArray:
    """Return the pseudo-inverse, from the singular values that `matrix_rank` counts.

    `rcond` is NumPy's older name for `rtol`.

    It waits, and is computed where `svd` is. Unlike NumPy's, the default `rtol` is
    `max(M, N) * eps`.
    """
    if rcond is not None and rtol is not None:
        raise ValueError("pinv: takes rcond or rtol, but not both")
    x = as_array("pinv", CLArray, x)
    return ranks.pseudo_inverse(x, rtol if rcond is None else rcond, hermitian)


def qr(x: CLArray, /, mode: Literal["reduced", "complete", "r", "raw"] = "reduced") -> Any:
    """Return Q and R of each (M, N) matrix; Q has min(M, N) columns, or M if "complete".

    Mode "r" gives R alone, and "raw" gives LAPACK's reflectors and their factors.

    For "raw", for fewer than 8,192 elements, and on a CPU, the host's LAPACK computes it, so the
    call waits. On the device, float32 is not widened as it is in NumPy.
    """
    found = orthogonal.qr(as_array("qr", CLArray, x), mode)
    if mode == "r":
        return found[0]
    return tuple(found) if mode == "raw" else QRResult(*found)


def slogdet(x: CLArray, /) -> SlogdetResult[CLArray]:
    """Return the sign of each determinant and the log of its modulus: 0 and -inf if singular.

    On a CPU, matrices larger than 64 x 64 go to the host's LAPACK. On the device, float32 is not
    widened as it is in NumPy.
    """
    x = as_array("slogdet", CLArray, x)
    return SlogdetResult(*factorizations.determinant("slogdet", x, logarithmic=True))


def solve(x1: CLArray, x2: CLArray, /) -> CLArray:
    """Solve `x1 @ result == x2`, where `x2` is one vector or matrices that broadcast with `x1`.

    The call waits, to tell whether to raise LinAlgError. On a CPU, matrices larger than 64 x 64 go
    to the host's LAPACK. On the device, float32 is not widened as it is in NumPy.
    """
    x1, x2 = as_arrays("solve", CLArray, x1, x2)
    return factorizations.solve(x1, x2)


def svd(
    x: CLArray, /, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """Return U, the falling singular values and Vh, or the values alone if not `compute_uv`.

    U and Vh are square if `full_matrices`.

    The call waits, since a NaN raises LinAlgError. A matrix with an infinity gives NaNs.

    A GPU computes large matrices and batches, and a CPU large batches of up to 4 x 4. There float32
    is not widened as it is in NumPy, and vectors can have other signs. The host's LAPACK computes
    the rest.
    """
    x = as_array("svd", CLArray, x)
    found = spectra.svd("svd", x, bool(compute_uv), bool(full_matrices), bool(hermitian))
    return SVDResult(*found) if compute_uv else found[0]


def svdvals(x: CLArray, /) -> CLArray:
    """Return the falling singular values of each matrix.

    It waits, and is computed where `svd` is.
    """
    return spectra.singular_values("svdvals", as_array("svdvals", CLArray, x))


def tensorinv(a: CLArray, ind: int = 2) -> CLArray:
    """Return the inverse of `a` under `tensordot` over `ind` axes.

    On a CPU, matrices larger than 64 x 64 go to the host's LAPACK. On the device, float32 is not
    widened as it is in NumPy.
    """
    a = as_array("tensorinv", CLArray, a)
    if to_integer("tensorinv", "ind", ind) <= 0:
        raise ValueError(f"tensorinv: ind must be positive, not {ind}")
    rows, columns = a.shape[:ind], a.shape[ind:]
    matrix = a.reshape(math.prod(rows), math.prod(columns))
    return factorizations.inverse("tensorinv", matrix).reshape(columns + rows)


def tensorsolve(a: CLArray, b: CLArray, axes: Sequence[int] | None = None) -> CLArray:
    """Solve `tensordot(a, x, x.ndim) == b`, after moving `axes` of `a` to the end.

    On a CPU, matrices larger than 64 x 64 go to the host's LAPACK. On the device, float32 is not
    widened as it is in NumPy.
    """
    a, b = as_arrays("tensorsolve", CLArray, a, b)
    if axes is not None:
        a = views.moveaxis("tensorsolve", a, axes, range(-len(axes), 0))
    shape = a.shape[b.ndim :]
    size = math.prod(shape)
    if a.size != size * size:
        raise LinAlgError(f"tensorsolve: shapes {a.shape} and {b.shape} make no square system")
    return factorizations.solve(a.reshape(size, size), b.reshape(-1)).reshape(shape)


def trace(x: CLArray, /, offset: int = 0, *, dtype: DTypeLike = None) -> CLArray:
    """Return the sum of a diagonal of each matrix; integers widen to 64 bits unless `dtype`."""
    return contractions.trace(as_array("trace", CLArray, x), offset, dtype)


def vector_norm(
    x: CLArray, /, axis: Axes = None, *, keepdims: bool = False, ord: float = 2
) -> CLArray:
    """Return `sum(abs(x) ** ord) ** (1 / ord)` over `axis`, with no overflow on the way.

    An `ord` of 0 counts the elements that are not zero; inf and -inf give the extreme moduli.
    """
    return norms.vector_norm(as_array("vector_norm", CLArray, x), axis, keepdims, ord)
