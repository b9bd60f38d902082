"""What follows from singular values: pseudo-inverses, ranks, condition numbers, least squares.

Where LAPACK would find the values, it does the rest too.
"""

import math
from typing import Any

import numpy as np

from clarray._kernels.codegen import scalar_ops as ops
from clarray._ops.core import copying, host
from clarray._ops.core.base import A, Array
from clarray._ops.core.promotion import promote
from clarray._ops.elementwise.applying import elementwise
from clarray._ops.linalg import factorizations, lapack, norms, products, spectra
from clarray._ops.linalg.matrices import (
    adjoint,
    by_columns,
    check_matrices,
    part,
    result_dtype,
    working_dtype,
)
from clarray._ops.linalg.orthogonal import Reflected
from clarray._ops.reduce import reductions
from clarray._ops.shape import views
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import broadcasts_to, dense
from clarray._types.records import record_of

# With fewer elements, the launches of a least-squares problem take longer than LAPACK does.
_LEAST_FITTED_SIZE = 1 << 15
_NORMS_OF_INVERSES = (1, -1, math.inf, -math.inf, "fro", "nuc")


def pseudo_inverse(x: A, rtol: Any, hermitian: bool) -> A:
    """Return the pseudo-inverse, for which singular values up to `rtol` of the largest are 0."""
    tolerance, cls = _tolerance("pinv", x, rtol), type(x)
    if not spectra.is_for_device(x, 1 if hermitian else 2, vectors=True):
        routine = np.linalg.pinv if hermitian else lapack.without_infinities(np.linalg.pinv)
        return lapack.run("pinv", routine, x, rtol=_on_host(tolerance), hermitian=hermitian)[0]
    a = copying.cast(x, working_dtype(x))
    if hermitian:
        values, u = spectra.hermitian_eigen("pinv", a, "L", vectors=True)
        v = u
    else:
        u, values, vh = spectra.svd("pinv", a, vectors=True)
        v = adjoint(vh)
    counted = _counted("pinv", values, tolerance, is_relative=True)
    weights = elementwise(cls, ops.WHERE, counted, elementwise(cls, ops.RECIPROCAL, values), 0)
    weighted = elementwise(cls, ops.MULTIPLY, v, views.insert_axes(weights, (x.ndim - 2,)))
    return copying.cast(products.matmul("pinv", weighted, adjoint(u)), result_dtype(x))


def rank(x: A, tol: Any, rtol: Any, hermitian: bool) -> A:
    """Count the singular values above `tol`, or else above `rtol` of the largest."""
    tolerance = _tolerance("matrix_rank", x, rtol if tol is None else tol)

    def routine(a: Any) -> Any:
        values = np.linalg.svd(a, compute_uv=False, hermitian=hermitian)
        unit = values[..., :1] if tol is None else 1
        return np.sum(values > unit * _on_host(tolerance)[..., None], axis=-1)

    if not spectra.is_for_device(x, 1 if hermitian else 2, vectors=False):
        return lapack.run("matrix_rank", routine, x)[0]
    a = copying.cast(x, working_dtype(x))
    if hermitian:
        (values,) = spectra.hermitian_eigen("matrix_rank", a, "L", vectors=False)
    else:
        values = spectra.singular_values("matrix_rank", a)
    return reductions.sum(_counted("matrix_rank", values, tolerance, tol is None), -1, None, False)


def condition(x: A, order: Any) -> A:
    """Return the condition numbers in the norm of the given order."""
    check_matrices("cond", x)
    if not (
        spectra.is_for_device(x, 2, vectors=False) and order in (None, 2, -2, *_NORMS_OF_INVERSES)
    ):
        return lapack.run("cond", np.linalg.cond, x, p=order)[0]
    a, cls = copying.cast(x, working_dtype(x)), type(x)
    if order in _NORMS_OF_INVERSES:
        inverse = factorizations.device_inverse("cond", a, checks=False)
        # Infinities become NaNs, which even the least of the sums shows.
        inverse = elementwise(cls, ops.ADD, inverse, elementwise(cls, ops.MULTIPLY, inverse, 0))
        size = norms.matrix_norm(a, False, order)
        ratios = elementwise(cls, ops.MULTIPLY, size, norms.matrix_norm(inverse, False, order))
    else:
        values = spectra.singular_values("cond", a)
        size, least = (reductions.max_or_min(values, -1, False, most) for most in (True, False))
        ratios = elementwise(cls, ops.DIVIDE, *((least, size) if order == -2 else (size, least)))
    # As in NumPy, only a NaN that was given stays one.
    has_nan = reductions.all_or_any(elementwise(cls, ops.ISNAN, a), (-2, -1), False, every=False)
    is_singular = elementwise(cls, ops.GREATER, elementwise(cls, ops.ISNAN, ratios), has_nan)
    ratios = elementwise(cls, ops.WHERE, is_singular, math.inf, ratios)
    return copying.cast(ratios, dtypes.part_dtype(result_dtype(x)))


def least_squares(a: A, b: A, rcond: float | None) -> list[A]:
    """Return the solution, the sums of squared residuals, the rank and the singular values.

    Reflectors turn a tall problem into one with one more row than columns, and the same four.
    """
    if a.ndim != 2 or b.ndim not in (1, 2) or a.shape[0] != b.shape[0]:
        raise np.linalg.LinAlgError(
            f"lstsq: needs a matrix and as many rows of sides, not shapes {a.shape} and {b.shape}"
        )
    dtype, (rows, n) = promote(a._device, result_dtype(a), result_dtype(b)), a.shape
    traits, given = a._device._traits, dense(a.shape, dtype)
    cutoff = max(rows, n) * float(np.finfo(np.float64).eps) if rcond is None else rcond
    # NumPy finds the rank in double precision, whatever the dtype.
    if traits.is_cpu or not (traits.has_float64 and b.size) or a.size < _LEAST_FITTED_SIZE:
        return lapack.run("lstsq", _fit_on_host, copying.cast(a, dtype), b, cutoff=cutoff)
    sides = views.insert_axes(b, (1,)) if b.ndim == 1 else b
    columns = n + sides.shape[1]
    both = by_columns(a, (rows, columns), dtypes.result_type(dtype, dtypes.FLOAT64))
    copying.transfer(part(both, (0, rows), (0, n)), a)
    copying.transfer(part(both, (0, rows), (n, columns)), sides)
    if rows > n:
        reflected = Reflected(both, n)
        both = reflected.r(n + 1)
        left = norms.vector_norm(reflected.leftovers(), 0, True, 2)
        copying.transfer(part(both, (n, n + 1), (n, columns)), left)
    if min(rows, n) * n >= _LEAST_FITTED_SIZE:
        solution, *others = _fit_on_device(both, given.shape, dtype, cutoff)
        return [views.remove_axes(solution, (1,)) if b.ndim == 1 else solution, *others]

    def routine(r: Any) -> tuple[Any, ...]:
        return _fit_on_host(r[:, :n], r[:, n] if b.ndim == 1 else r[:, n:], cutoff)

    return lapack.run("lstsq", routine, both, stands_for=given)


def _fit_on_host(a: Any, b: Any, cutoff: float) -> tuple[Any, ...]:
    # LAPACK would print complaints, and then fail or never return.
    if not np.isfinite(a).all():
        raise np.linalg.LinAlgError("SVD did not converge")
    return np.linalg.lstsq(a, b, cutoff)


def _fit_on_device(both: A, shape: tuple[int, ...], dtype: DType, cutoff: float) -> list[A]:
    """Solve for a matrix that stands for one of `shape`, and for the sides to its right."""
    cls, n, top, right = type(both), shape[1], (0, min(shape)), (shape[1], both.shape[1])
    u, values, vh = spectra.svd("lstsq", part(both, top, (0, n)), vectors=True)
    known = host.download(values)
    if np.isnan(known[0]):
        raise np.linalg.LinAlgError(f"lstsq: SVD did not converge, in shape {shape}")
    # This is how LAPACK reads a cutoff.
    kept = int(np.sum(known > known[0] * (cutoff if 0 < cutoff < 1 else 2.0**-53)))
    along = products.matmul("lstsq", adjoint(views.narrow(u, 1, 0, kept)), part(both, top, right))
    divisors = views.insert_axes(views.narrow(values, 0, 0, kept), (1,))
    along = elementwise(cls, ops.DIVIDE, along, divisors)
    solution = products.matmul("lstsq", adjoint(views.narrow(vh, 0, 0, kept)), along)
    has_residuals = kept == n < shape[0]
    left = views.reshape("lstsq", part(both, (top[1], top[1] + has_residuals), right), (-1,))
    residuals = elementwise(cls, ops.SQUARE, elementwise(cls, ops.ABS, left))
    real = dtypes.part_dtype(dtype)
    count = copying.full("lstsq", cls, (), kept, dtypes.INT64, u._device)
    return [
        copying.cast(solution, dtype),
        copying.cast(residuals, real),
        count,
        copying.cast(values, real),
    ]


def _counted(function: str, values: A, tolerance: Any, is_relative: bool) -> A:
    """Tell which moduli exceed `tolerance`, or that times the largest."""
    cls = type(values)
    sizes = elementwise(cls, ops.ABS, values)
    limits: Any
    if tolerance.ndim or isinstance(tolerance, Array):
        limits = host.as_values(function, values, tolerance)
        limits = views.insert_axes(limits, (limits.ndim,))
    else:
        limits = float(tolerance)
    if is_relative:
        largest = reductions.max_or_min(sizes, -1, True, largest=True)
        limits = elementwise(cls, ops.MULTIPLY, largest, limits)
    return elementwise(cls, ops.GREATER, sizes, limits)


def _tolerance(function: str, x: Array, rtol: Any) -> Any:
    """Return a checked tolerance, as an array of NumPy's or of ours."""
    check_matrices(function, x)
    if rtol is None:
        rtol = max(x.shape[-2:]) * np.finfo(working_dtype(x)).eps
    is_beside = isinstance(rtol, Array) and rtol._device is x._device
    tolerance = copying.dequantized(rtol) if is_beside else _on_host(rtol)
    if not (record_of(tolerance.dtype).is_integer or record_of(tolerance.dtype).is_float):
        raise TypeError(f"{function}: rtol must be real, not {rtol!r}")
    if not broadcasts_to(tolerance.shape, x.shape[:-2]):
        raise ValueError(
            f"{function}: rtol of shape {tolerance.shape} does not fit matrices of shape {x.shape}"
        )
    return tolerance


def _on_host(tolerance: Any) -> Any:
    return host.download(tolerance) if isinstance(tolerance, Array) else np.asarray(tolerance)
