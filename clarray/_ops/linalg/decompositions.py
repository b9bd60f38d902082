"""The named tuples that decompositions return."""

from typing import Generic, NamedTuple

from clarray._ops.core.base import A


class EigResult(NamedTuple, Generic[A]):
    """Eigenvalues, and a matrix with the eigenvector of each in the same column."""

    eigenvalues: A
    eigenvectors: A


class QRResult(NamedTuple, Generic[A]):
    """Orthonormal columns and an upper triangle, whose product is the matrix."""

    Q: A
    R: A


class SlogdetResult(NamedTuple, Generic[A]):
    """A determinant, as `sign * exp(logabsdet)`."""

    sign: A
    logabsdet: A


class SVDResult(NamedTuple, Generic[A]):
    """Left singular vectors in columns, singular values, and right singular vectors in rows."""

    U: A
    S: A
    Vh: A
