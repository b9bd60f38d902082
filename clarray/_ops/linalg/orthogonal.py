"""QR factors, and least squares by way of them. Small ones, and a CPU's, go to `lapack`."""

from typing import Any

import numpy as np

from clarray._kernels.codegen.expression import apply, cast, variable
from clarray._kernels.codegen.scalar_ops import ABS, CONJ, DIVIDE, MAXIMUM, MULTIPLY, ScalarOp, X
from clarray._kernels.linalg.householder import plan_q, plan_qr
from clarray._kernels.reduce.reduce import plain_fold
from clarray._ops.core import copying
from clarray._ops.core.base import A, Array
from clarray._ops.core.promotion import promote
from clarray._ops.elementwise.applying import evaluate
from clarray._ops.linalg import lapack, norms
from clarray._ops.linalg.matrices import check_matrices, result_dtype, run_steps, working_dtype
from clarray._ops.reduce.reductions import reduce
from clarray._ops.shape import views
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import Shape, dense
from clarray._types.records import record_of

# With fewer elements, the launches take longer than LAPACK does.
_LEAST_SIZES = {"qr": 1 << 13, "lstsq": 1 << 15}
_POWER_BELOW = ScalarOp(
    "power_below", X, real="(x > 0.0) & (x < INFINITY) ? ldexp((T)1.0, ilogb(x)) : (T)1.0"
)


def qr(x: A, mode: str) -> list[A]:
    """Return Q and R, or R alone, or LAPACK's reflectors and their factors."""
    check_matrices("qr", x)
    if mode not in ("reduced", "complete", "r", "raw"):
        raise ValueError(f'qr: mode must be "reduced", "complete", "r" or "raw", not {mode!r}')
    if mode == "raw" or not _is_for_device("qr", x):
        return lapack.run("qr", np.linalg.qr, x, mode=mode)
    work = _by_columns(x, x.shape, working_dtype(x))
    copying.transfer(work, x)
    order = min(x.shape[-2:])
    found, kept = _Reflected(work, order), x.shape[-2] if mode == "complete" else order
    results = [found.r(kept)] if mode == "r" else [found.q(kept), found.r(kept)]
    return [copying.cast(each, result_dtype(x)) for each in results]


def least_squares(a: A, b: A, rcond: float | None) -> list[A]:
    """Return the solution, the sums of squared residuals, the rank and the singular values.

    Reflectors turn a tall problem into a small one that has the same four.
    """
    if a.ndim != 2 or b.ndim not in (1, 2) or a.shape[0] != b.shape[0]:
        raise np.linalg.LinAlgError(
            f"lstsq: needs a matrix and as many rows of sides, not shapes {a.shape} and {b.shape}"
        )
    dtype, (rows, n) = promote(a._device, result_dtype(a), result_dtype(b)), a.shape
    # NumPy finds the rank in double precision, whatever the dtype.
    can_reduce = a._device._traits.has_float64 and b.size and rows >= 2 * n
    if not (can_reduce and _is_for_device("lstsq", a)):
        return lapack.run("lstsq", np.linalg.lstsq, copying.cast(a, dtype), b, rcond=rcond)
    sides = views.insert_axes(b, (1,)) if b.ndim == 1 else b
    work = _by_columns(a, (rows, n + sides.shape[1]), dtypes.result_type(dtype, dtypes.FLOAT64))
    copying.transfer(_part(work, (0, rows), (0, n)), a)
    copying.transfer(_part(work, (0, rows), (n, work.shape[1])), sides)
    cutoff = rows * np.finfo(np.float64).eps if rcond is None else rcond

    def routine(r: Any) -> tuple[Any, ...]:
        return np.linalg.lstsq(r[:, :n], r[:, n] if b.ndim == 1 else r[:, n:], cutoff)

    small = _Reflected(work, n).r(n + 1)
    return lapack.run("lstsq", routine, small, stands_for=dense(a.shape, dtype))


class _Reflected:
    """Matrices whose first `order` columns have been made a triangle. They become the vectors."""

    def __init__(self, work: Any, order: int) -> None:
        device, dtype, (*stack, rows, columns) = work._device, work.dtype, work.shape
        self._work, self._order, self._down = work, order, (len(stack),)
        # Scaling a column by a power of two changes no bit of Q, and keeps its squares in range.
        real = dtypes.part_dtype(dtype)
        fold, finish = plain_fold(MAXIMUM, real, 0), apply(_POWER_BELOW, variable("total", real))
        sizes = apply(ABS, variable("x0", dtype))
        self._scales = reduce("qr (scale)", fold, sizes, self._down, True, real, finish, x0=work)
        self._scale(DIVIDE, work)

        self._weighted = weighted = _by_columns(work, (*stack, rows, order), dtype)
        self._r, self._square = (_by_columns(work, (*stack, order, columns), dtype) for _ in "rs")
        copying.fill("qr", weighted, 0)
        copying.fill("qr", self._r, 0)
        steps = plan_qr(device._traits, work._layout, weighted._layout, self._r._layout)
        run_steps(device, steps, a=work, weighted=weighted, r=self._r, square=self._square)

    def r(self, kept: int) -> Any:
        """Return `kept` rows of R. The one past the triangle has the norms of all that is left."""
        work, order, (*stack, rows, columns) = self._work, self._order, self._work.shape
        out = copying.full("qr", type(work), (*stack, kept, columns), 0, work.dtype, work._device)
        top, right = (0, order), (order, columns)
        copying.transfer(_part(out, top, top), _part(self._r, top, top))
        copying.transfer(_part(out, top, right), _part(work, top, right))
        if kept > order and columns > order:
            left = norms.vector_norm(_part(work, (order, rows), right), self._down, True, 2)
            copying.transfer(_part(out, (order, order + 1), right), left)
        self._scale(MULTIPLY, out)
        return out

    def q(self, columns: int) -> Any:
        """Return the first `columns` of Q."""
        work, device, dtype = self._work, self._work._device, self._work.dtype
        corner = _part(work, (0, columns), (0, self._order))
        q = copying.full("qr", type(work), (*work.shape[:-1], columns), 0, dtype, device)
        copying.fill("qr", views.diagonal(q), 1)
        arrays = {"a": work, "weighted": self._weighted, "square": self._square}
        arrays |= {"tops": copying.copy(views.matrix_transpose("qr", corner)), "q": q}
        run_steps(device, plan_q(device._traits, *(x._layout for x in arrays.values())), **arrays)
        if record_of(dtype).is_complex:
            evaluate("qr (conjugate)", apply(CONJ, variable("x0", dtype)), q, x0=q)
        return q

    def _scale(self, op: ScalarOp, x: Array) -> None:
        scale = cast(variable("x1", self._scales.dtype), x.dtype)
        evaluate("qr (scale)", apply(op, variable("x0", x.dtype), scale), x, x0=x, x1=self._scales)


def _is_for_device(function: str, x: Array) -> bool:
    return not x._device._traits.is_cpu and x.size >= _LEAST_SIZES[function]


def _by_columns(like: A, shape: Shape, dtype: DType) -> A:
    """Return uninitialised matrices whose columns are contiguous."""
    rank = len(shape) - 2
    return like._allocate(like._device, dense(shape, dtype, (*range(rank), rank + 1, rank)))


def _part(x: A, rows: tuple[int, int], columns: tuple[int, int]) -> A:
    """Return the rows and the columns of each matrix from one number up to another."""
    for axis, (first, end) in enumerate((rows, columns), x.ndim - 2):
        x = views.narrow(x, axis, first, end - first)
    return x
