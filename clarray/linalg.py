"""Linear algebra on matrices and stacks of them, in the last two axes.

Integers are factored as the default float. Matrices that cannot be factored raise
`numpy.linalg.LinAlgError`. docs/host-fallbacks.md lists the functions that use the host's LAPACK.
"""

from typing import Literal

from clarray._array import CLArray
from clarray._dtypes import DTypeLike
from clarray._functions.linear_algebra import matrix_transpose, tensordot, vecdot
from clarray._functions.products import matmul
from clarray._layout import Axes
from clarray._ops import contractions, factorizations, lapack, norms
from clarray._ops.decompositions import EigResult, QRResult, SlogdetResult, SVDResult
from clarray._ops.host import as_array, as_arrays

__all__ = [
    "cholesky",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]


def cholesky(x: CLArray, /, *, upper: bool = False) -> CLArray:
    """Return the lower or upper Cholesky factor; only that triangle of `x` is read."""
    return factorizations.cholesky(as_array("cholesky", CLArray, x), bool(upper))


def cross(x1: CLArray, x2: CLArray, /, axis: int = -1) -> CLArray:
    """Return the cross products of the 3-vectors along `axis`; the other axes broadcast."""
    x1, x2 = as_arrays("cross", CLArray, x1, x2)
    return contractions.cross(x1, x2, axis)


def det(x: CLArray, /) -> CLArray:
    """Return the determinant of each matrix."""
    return factorizations.determinant("det", as_array("det", CLArray, x), logarithmic=False)[0]


def diagonal(x: CLArray, /, offset: int = 0) -> CLArray:
    """Return a read-only view of a diagonal of each matrix; those above the main one count up."""
    return contractions.diagonal("diagonal", as_array("diagonal", CLArray, x), offset)


def eig(x: CLArray, /) -> EigResult[CLArray]:
    """Return the eigenvalues and right eigenvectors of each matrix; both are always complex."""
    return EigResult(*lapack.eigen("eig", as_array("eig", CLArray, x), vectors=True))


def eigh(x: CLArray, /) -> EigResult[CLArray]:
    """Return the rising eigenvalues and the eigenvectors of Hermitian matrices."""
    return EigResult(*lapack.hermitian_eigen("eigh", as_array("eigh", CLArray, x), vectors=True))


def eigvals(x: CLArray, /) -> CLArray:
    """Return the eigenvalues of each matrix, which are always complex."""
    return lapack.eigen("eigvals", as_array("eigvals", CLArray, x), vectors=False)[0]


def eigvalsh(x: CLArray, /) -> CLArray:
    """Return the rising eigenvalues of Hermitian matrices, from their lower triangles."""
    return lapack.hermitian_eigen("eigvalsh", as_array("eigvalsh", CLArray, x), vectors=False)[0]


def inv(x: CLArray, /) -> CLArray:
    """Return the inverse of each matrix."""
    return factorizations.inverse("inv", as_array("inv", CLArray, x))


def matrix_norm(
    x: CLArray, /, *, keepdims: bool = False, ord: float | Literal["fro", "nuc"] | None = "fro"
) -> CLArray:
    """Return a norm of each matrix.

    `ord` is "fro", "nuc", or the largest column sum (1), singular value (2) or row sum (inf);
    -1, -2 and -inf give the smallest.
    """
    return norms.matrix_norm(as_array("matrix_norm", CLArray, x), keepdims, ord)


def matrix_power(x: CLArray, n: int, /) -> CLArray:
    """Raise each matrix to the power `n`; if that is negative, its inverse to the power `-n`."""
    return contractions.matrix_power(as_array("matrix_power", CLArray, x), n)


def matrix_rank(x: CLArray, /, *, rtol: float | CLArray | None = None) -> CLArray:
    """Count the singular values above `rtol` times the largest; by default `max(M, N) * eps`."""
    return lapack.rank(as_array("matrix_rank", CLArray, x), rtol)


def outer(x1: CLArray, x2: CLArray, /) -> CLArray:
    """Return the matrix of `x1[i] * x2[j]` for two vectors."""
    x1, x2 = as_arrays("outer", CLArray, x1, x2)
    return contractions.outer(x1, x2)


def pinv(x: CLArray, /, *, rtol: float | CLArray | None = None) -> CLArray:
    """Return the pseudo-inverse, from the singular values that `matrix_rank` counts."""
    return lapack.pseudo_inverse(as_array("pinv", CLArray, x), rtol)


def qr(x: CLArray, /, mode: Literal["reduced", "complete"] = "reduced") -> QRResult[CLArray]:
    """Return Q and R of each (M, N) matrix; Q has min(M, N) columns, or M if "complete"."""
    return QRResult(*lapack.qr(as_array("qr", CLArray, x), mode))


def slogdet(x: CLArray, /) -> SlogdetResult[CLArray]:
    """Return the sign of each determinant and the log of its modulus: 0 and -inf if singular."""
    x = as_array("slogdet", CLArray, x)
    return SlogdetResult(*factorizations.determinant("slogdet", x, logarithmic=True))


def solve(x1: CLArray, x2: CLArray, /) -> CLArray:
    """Solve `x1 @ result == x2`, where `x2` is one vector or matrices that broadcast with `x1`."""
    x1, x2 = as_arrays("solve", CLArray, x1, x2)
    return factorizations.solve(x1, x2)


def svd(x: CLArray, /, full_matrices: bool = True) -> SVDResult[CLArray]:
    """Return U, the falling singular values and Vh; U and Vh are square if `full_matrices`."""
    return SVDResult(*lapack.svd("svd", as_array("svd", CLArray, x), full_matrices))


def svdvals(x: CLArray, /) -> CLArray:
    """Return the falling singular values of each matrix."""
    return lapack.singular_values("svdvals", as_array("svdvals", CLArray, x))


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
