"""The named tuples that decompositions return."""

from typing import Generic, NamedTuple

from clarray._ops.core.base import A
from clarray._pickles import pickled


@pickled
class EigResult(NamedTuple, Generic[A]):
    """Eigenvalues, and a matrix with the eigenvector of each in the same column."""

    eigenvalues: A
    eigenvectors: A


@pickled
class QRResult(NamedTuple, Generic[A]):
    """Orthonormal columns and an upper triangle, whose product is the matrix."""

    Q: A
    R: A


@pickled
class SlogdetResult(NamedTuple, Generic[A]):
    """A determinant, as `sign * exp(logabsdet)`."""

    sign: A
    logabsdet: A


@pickled
class SVDResult(NamedTuple, Generic[A]):
    """Left singular vectors in columns, singular values, and right singular vectors in rows."""

    U: A
    S: A
    Vh: A
