"""The only computations on the host: NumPy's LAPACK, for what docs/host-fallbacks.md lists.

Each waits for its operands, copies them to the host, and puts its results back on their device.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from clarray._ops.core import host
from clarray._ops.core.base import A, Array
from clarray._ops.linalg.matrices import check_matrices, check_square, result_dtype, working_dtype
from clarray._types import dtypes
from clarray._types.layout import Layout, broadcasts_to, dense
from clarray._types.records import record_of


def run(
    function: str,
    routine: Callable[..., Any],
    *operands: A,
    stands_for: Layout | None = None,
    **options: Any,
) -> list[A]:
    """Return what `routine` does, in the precision of the first operand or of `stands_for`."""
    x = operands[0]
    arguments = [host.download(each).astype(working_dtype(x), copy=False) for each in operands]
    shape, _, dtype, _ = stands_for or dense(x.shape, result_dtype(x))
    real = dtypes.part_dtype(dtype)
    held = {"f": real, "c": dtypes.result_type(real, 1j), "i": dtypes.INT64}
    # Overflow is silent here, as it is on the device.
    with np.errstate(all="ignore"):
        try:
            found = routine(*arguments, **options)
        except np.linalg.LinAlgError as error:
            raise np.linalg.LinAlgError(f"{function}: {error}, in shape {shape}") from None
        results = map(np.asarray, found if isinstance(found, tuple) else (found,))
        return [host.upload(function, type(x), y, held[y.dtype.kind], x._device) for y in results]


def svd(function: str, x: A, **options: Any) -> list[A]:
    """Return U, S and Vh, or S alone, as NumPy's `options` say."""
    check_matrices(function, x)
    return run(function, np.linalg.svd, x, **options)


def singular_values(function: str, x: A) -> A:
    """Return the singular values, largest first."""
    check_matrices(function, x)
    return run(function, np.linalg.svdvals, x)[0]


def eigen(function: str, x: A, vectors: bool) -> list[A]:
    """Return the eigenvalues, and the eigenvectors if `vectors`; both are always complex."""

    def routine(a: Any) -> tuple[Any, ...]:
        found = np.linalg.eig(a) if vectors else (np.linalg.eigvals(a),)
        return tuple(each.astype(np.result_type(a, 1j), copy=False) for each in found)

    check_square(function, x)
    return run(function, routine, x)


def hermitian_eigen(function: str, x: A, triangle: str, vectors: bool) -> list[A]:
    """Return the real eigenvalues, smallest first, and the eigenvectors if `vectors`."""
    check_square(function, x)
    if triangle not in ("L", "U", "l", "u"):
        raise ValueError(f'{function}: UPLO must be "L" or "U", not {triangle!r}')
    return run(function, np.linalg.eigh if vectors else np.linalg.eigvalsh, x, UPLO=triangle)


def pseudo_inverse(x: A, rtol: Any, hermitian: bool) -> A:
    """Return the pseudo-inverse, for which singular values up to `rtol` of the largest are 0."""
    return run("pinv", np.linalg.pinv, x, rtol=_tolerance("pinv", x, rtol), hermitian=hermitian)[0]


def rank(x: A, tol: Any, rtol: Any, hermitian: bool) -> A:
    """Count the singular values above `tol`, or else above `rtol` of the largest."""
    tolerance = _tolerance("matrix_rank", x, rtol if tol is None else tol)

    def routine(a: Any) -> Any:
        values = np.linalg.svd(a, compute_uv=False, hermitian=hermitian)
        unit = values[..., :1] if tol is None else 1
        return np.sum(values > unit * tolerance[..., None], axis=-1)

    return run("matrix_rank", routine, x)[0]


def condition(x: A, order: Any) -> A:
    """Return the condition numbers in the norm of the given order."""
    check_matrices("cond", x)
    return run("cond", np.linalg.cond, x, p=order)[0]


def _tolerance(function: str, x: Array, rtol: Any) -> Any:
    check_matrices(function, x)
    if rtol is None:
        rtol = max(x.shape[-2:]) * np.finfo(working_dtype(x)).eps
    tolerance = host.download(rtol) if isinstance(rtol, Array) else np.asarray(rtol)
    if not (record_of(tolerance.dtype).is_integer or record_of(tolerance.dtype).is_float):
        raise TypeError(f"{function}: rtol must be real, not {rtol!r}")
    if not broadcasts_to(tolerance.shape, x.shape[:-2]):
        raise ValueError(
            f"{function}: rtol of shape {tolerance.shape} does not fit matrices of shape {x.shape}"
        )
    return tolerance
