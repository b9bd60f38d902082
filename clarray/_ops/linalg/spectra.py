"""Eigenvalues of Hermitian matrices and singular values, with their vectors.

What would take the device longer goes to `lapack`. On the device, a matrix that is not finite is
replaced by zeros, so that no iteration meets it, and its results by NaNs.
"""

import math
from typing import Any

import numpy as np

from clarray._kernels.codegen import scalar_ops as ops
from clarray._kernels.codegen.expression import apply, cast, constant, variable
from clarray._kernels.linalg import spectral
from clarray._kernels.linalg.householder import plan_reflect, runs_layout
from clarray._kernels.reduce.reduce import plain_fold
from clarray._ops.core import copying
from clarray._ops.core.base import A, Array
from clarray._ops.creation import triangles
from clarray._ops.elementwise import parts
from clarray._ops.elementwise.applying import elementwise, evaluate
from clarray._ops.indexing import late_errors
from clarray._ops.linalg import lapack, products
from clarray._ops.linalg.matrices import (
    adjoint,
    by_columns,
    check_matrices,
    check_square,
    cleared_flag,
    part,
    result_dtype,
    run_steps,
    working_dtype,
)
from clarray._ops.linalg.orthogonal import Reflected
from clarray._ops.reduce.reductions import reduce
from clarray._ops.shape import views
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import Shape
from clarray._types.records import record_of

# With less than these, LAPACK is done sooner. The sizes count the elements of all the matrices.
_LEAST_ROTATED_COUNT = 4
_LEAST_ROTATED_SIZE = 1 << 9
# For eigenvalues alone. It is halved for vectors, and again for singular values.
_LEAST_CONDENSED_SIZE = 40_000
# The elements times the shorter side, by whether vectors are wanted.
_LEAST_OBLONG_WORK = {False: 1 << 22, True: 1 << 20}
_LEAST_CPU_SIZE = 1 << 13
_MOST_CPU_ROWS = 4
# The power of two below x, within y and its reciprocal. What is not finite stays.
_UNIT = ops.ScalarOp(
    "unit_below", ops.XY, real="x < INFINITY ? ldexp((T)1.0, ilogb(clamp(x, y, (T)1.0 / y))) : x"
)


def is_for_device(x: Array, sides: int, vectors: bool) -> bool:
    """Tell whether the device beats LAPACK at eigenvalues (1 side) or singular values (2)."""
    count, (n, rows) = math.prod(x.shape[:-2]), sorted(x.shape[-2:])
    if x._device._traits.is_cpu:
        return rows <= _MOST_CPU_ROWS and count * n * n >= _LEAST_CPU_SIZE
    if _is_for_jacobi(x, sides):
        return count >= _LEAST_ROTATED_COUNT and count * n * n >= _LEAST_ROTATED_SIZE
    size = count * n * n * sides * (1 + vectors)
    if rows == n:
        return size >= _LEAST_CONDENSED_SIZE
    return size >= 2 * _LEAST_CONDENSED_SIZE or x.size * n >= _LEAST_OBLONG_WORK[vectors]


def hermitian_eigen(function: str, x: A, triangle: str, vectors: bool) -> list[A]:
    """Return the real eigenvalues, smallest first, and the eigenvectors if `vectors`."""
    check_square(function, x)
    if triangle not in ("L", "U", "l", "u"):
        raise ValueError(f'{function}: UPLO must be "L" or "U", not {triangle!r}')
    if not is_for_device(x, 1, vectors):
        routine = np.linalg.eigh if vectors else np.linalg.eigvalsh
        return lapack.run(function, routine, x, UPLO=triangle)
    a = copying.cast(x, working_dtype(x))
    a = adjoint(a) if triangle in "Uu" else a
    if _is_for_jacobi(a, 1):
        return _rounded(x, _rotated(a, 1, a.shape[-1] * vectors)[0])
    a = _mirrored(a)
    units = _Units(function, a)
    values, found = _of_band(units, a, 1, vectors)
    return _rounded(x, [values, *found])


def svd(
    function: str, x: A, vectors: bool, is_full: bool = False, hermitian: bool = False
) -> list[A]:
    """Return U, S and Vh, or S alone. If `hermitian`, only the lower triangle is read."""
    (check_square if hermitian else check_matrices)(function, x)
    if not is_for_device(x, 2, vectors):
        routine = np.linalg.svd if hermitian else lapack.without_infinities(np.linalg.svd)
        return lapack.run(
            function, routine, x, full_matrices=is_full, compute_uv=vectors, hermitian=hermitian
        )
    a = copying.cast(x, working_dtype(x))
    a = _mirrored(a) if hermitian else a
    is_wide = a.shape[-2] < a.shape[-1]
    tall = views.matrix_transpose(function, a) if is_wide else a
    found, failed = _svd_of_tall(function, tall, tall.shape[-2 if is_full else -1] * vectors)
    message = f"{function}: SVD did not converge, in shape {x.shape}"
    late_errors.raise_if(failed, np.linalg.LinAlgError, message)
    if not vectors:
        return _rounded(x, found)
    values, vh, u = found
    if is_wide:
        u, vh = (views.matrix_transpose(function, each) for each in (vh, u))
    return _rounded(x, [u, values, vh])


def singular_values(function: str, x: A) -> A:
    """Return the singular values, largest first."""
    return svd(function, x, vectors=False)[0]


def _svd_of_tall(function: str, a: A, columns: int) -> tuple[list[A], Array]:
    """Return S, then Vh and `columns` of U unless those are 0, and the flag of NaNs."""
    if _is_for_jacobi(a, 2):
        return _rotated(a, 2, columns)
    units, (rows, n) = _Units(function, a), a.shape[-2:]
    if rows == n:
        values, found = _of_band(units, a, 2, columns > 0)
        return [values, *found[::-1]], units.failed()
    work = by_columns(a, a.shape, a.dtype)
    units.divide(a, work)
    reflected = Reflected(work, n)
    (values, *found), _ = _svd_of_tall(function, reflected.r(n), min(n, columns))
    if not columns:
        return [units.restored(values)], units.failed()
    for each in found:
        units.spoil(each, each)
    (vh, turn), q = found, reflected.q(columns)
    leading = part(q, (0, rows), (0, n))
    u = products.matmul(function, leading, turn)
    if columns > n:
        copying.transfer(leading, u)
    return [units.restored(values), vh, q if columns > n else u], units.failed()


def _is_for_jacobi(x: Array, sides: int) -> bool:
    return spectral.fits_jacobi(x._device._traits, working_dtype(x), max(x.shape[-2:]), sides)


def _rotated(a: A, sides: int, columns: int) -> tuple[list[A], Array]:
    """Return the values and, unless `columns` is 0, the vectors; and the flag of NaNs."""
    device, (*stack, rows, n) = a._device, a.shape
    values = _empty(a, (*stack, n), dtypes.part_dtype(a.dtype))
    shapes = [(n, n), (rows, columns)][:sides] if columns else []
    found = [_empty(a, (*stack, *shape), a.dtype) for shape in shapes]
    arrays = {"a": a, "values": views.insert_axes(values, (values.ndim,))}
    arrays |= zip(("right", "left"), found, strict=False)
    if len(found) == 2:
        arrays["right"] = views.matrix_transpose("svd", arrays["right"])
    steps = spectral.plan_jacobi(device._traits, sides, *(x._layout for x in arrays.values()))
    failed = cleared_flag(device)
    run_steps(device, steps, **arrays, failed=failed)
    return [values, *found], failed


def _of_band(units: "_Units", a: A, sides: int, vectors: bool) -> tuple[A, list[A]]:
    """Return the values of square matrices and, if wanted, their eigenvectors, or U and Vh."""
    device, stack, n, real = a._device, a.shape[:-2], a.shape[-1], dtypes.part_dtype(a.dtype)
    count, traits = math.prod(stack), device._traits
    band, reflectors = _condensed(units, a, sides)
    if not vectors:
        values = _empty(a, (*stack, n), real)
        steps = spectral.plan_bisect(traits, real, count, n, sides)
        run_steps(device, steps, band=band, values=values)
        return units.restored(values), []

    values, of_band = _merged(band, sides)
    out = _empty(a, (count, sides, n, n), a.dtype)
    units.spoil(of_band, out)
    arrays = {**reflectors, "out": out}
    steps = plan_reflect(traits, *(x._layout for x in arrays.values()))
    run_steps(device, steps, **arrays, runs=a._allocate(device, runs_layout(traits, out._layout)))
    values = units.restored(views.reshape(units.function, values, (*stack, n)))
    out = views.reshape(units.function, out, (*stack, sides, n, n))
    if sides == 1:
        return values, [views.remove_axes(out, (len(stack),))]
    u, v = views.unstack(units.function, out, -3)
    return values, [copying.copy(u), copying.contiguous(adjoint(v))]


def _condensed(units: "_Units", a: A, sides: int) -> tuple[A, dict[str, A]]:
    """Return the band, and the reflectors of each side as `plan_reflect` takes them."""
    device, (*stack, _, n) = a._device, a.shape
    problem = device._traits, a.dtype, math.prod(stack), n, sides
    layouts = spectral.condensing_layouts(*problem)
    arrays = {name: a._allocate(device, layout) for name, layout in layouts.items()}
    work = arrays.pop("a")
    corners = views.reshape(units.function, part(work, (0, n), (0, n)), (*stack, sides, n, n))
    given, *others = views.unstack(units.function, corners, -3)
    units.divide(a, given)
    for other in others:
        copying.transfer(other, adjoint(given))
    for each in arrays.values():
        copying.fill(units.function, each, 0)
    run_steps(device, spectral.plan_condense(*problem), a=work, **arrays)
    return arrays["band"], {name: arrays[name] for name in ("vectors", "weighted")}


def _merged(band: A, sides: int) -> tuple[A, A]:
    """Return views of the band's values and of its vectors, for singular ones the left first."""
    device, count, n = band._device, band.shape[0], band.shape[1] // 2
    layouts = spectral.merging_layouts(band.dtype, count, n, sides)
    arrays = {name: band._allocate(device, layout) for name, layout in layouts.items()}
    steps = spectral.plan_merges(device._traits, band.dtype, count, n, sides)
    run_steps(device, steps, band=band, **arrays)
    values = views.remove_axes(arrays["numbers"], (2,))
    vectors = views.reshape("svd", arrays["vectors"], (count, sides, n + sides - 1, -1))
    if sides == 1:
        return values, part(vectors, (0, n), (0, n))
    falling = views.flip("svd", part(vectors, (0, n), (1, n + 1)), (1, 3))
    return views.narrow(values, 1, n, n, -1), falling


class _Units:
    """For each matrix, a power of two near its largest entry, or else its infinity or its NaN."""

    def __init__(self, function: str, a: Any) -> None:
        self.function, real = function, dtypes.part_dtype(a.dtype)
        finish = apply(_UNIT, variable("total", real), variable("least", real))
        fold, sizes = plain_fold(ops.MAXIMUM, real, 0), apply(ops.ABS, variable("x0", a.dtype))
        axes, least = (a.ndim - 2, a.ndim - 1), np.finfo(real).smallest_normal
        self._label, self._unit = f"{function} (scale)", variable("x1", real)
        self._units = reduce(self._label, fold, sizes, axes, True, real, finish, x0=a, least=least)

    def divide(self, a: Array, out: Array) -> None:
        """Set `out` to the matrices in these units, or to zeros."""
        factor = cast(apply(ops.RECIPROCAL, self._unit), a.dtype)
        scaled = apply(ops.MULTIPLY, variable("x0", a.dtype), factor)
        chosen = apply(ops.WHERE, apply(ops.ISFINITE, self._unit), scaled, constant(0, a.dtype))
        evaluate(self._label, chosen, out, x0=a, x1=self._units)

    def restored(self, values: A) -> A:
        """Return values in the units of the given matrices."""
        units = views.remove_axes(self._units, (self._units.ndim - 1,))
        return elementwise(type(values), ops.MULTIPLY, values, units)

    def spoil(self, vectors: Array, out: Array) -> None:
        """Set `out` to `vectors`, or to NaNs. Its stack is the given one, or (count, sides)."""
        units, stack = self._units, out.shape[:-2]
        if units.shape[:-2] != stack:
            units = views.reshape(self.function, units, (-1, 1, 1, 1))
        nothing = cast(apply(ops.SUBTRACT, self._unit, self._unit), vectors.dtype)
        spoilt = apply(ops.ADD, variable("x0", vectors.dtype), nothing)
        evaluate(self._label, spoilt, out, x0=vectors, x1=units)

    def failed(self) -> Any:
        """Return the flag that some matrix has a NaN."""
        flags = cast(apply(ops.ISNAN, variable("x0", self._units.dtype)), dtypes.INT32)
        fold, axes = plain_fold(ops.MAXIMUM, dtypes.INT32, 0), (*range(self._units.ndim),)
        return reduce(self._label, fold, flags, axes, False, dtypes.INT32, x0=self._units)


def _mirrored(a: A) -> A:
    """Return the Hermitian matrices that have the lower triangles of `a`."""
    below = triangles.triangle(a, -1, lower=True)
    out = elementwise(type(a), ops.ADD, below, adjoint(below))
    copying.transfer(views.diagonal(out), parts.real_part(views.diagonal(a)))
    return out


def _empty(like: A, shape: Shape, dtype: DType) -> A:
    return copying.empty(type(like), shape, dtype, like._device)


def _rounded(x: Array, results: list[A]) -> list[A]:
    """Return the results in the precision that `x` asks for."""
    dtype = result_dtype(x)
    return [each if record_of(dtype).is_complex else copying.cast(each, dtype) for each in results]
