"""QR factors. Small ones, and a CPU's, go to `lapack`."""

from typing import Any

import numpy as np

from clarray._kernels.codegen.expression import apply, cast, variable
from clarray._kernels.codegen.scalar_ops import ABS, CONJ, DIVIDE, MAXIMUM, MULTIPLY, ScalarOp, X
from clarray._kernels.linalg.householder import plan_q, plan_qr
from clarray._kernels.reduce.reduce import plain_fold
from clarray._ops.core import copying
from clarray._ops.core.base import A, Array
from clarray._ops.elementwise.applying import evaluate
from clarray._ops.linalg import lapack
from clarray._ops.linalg.matrices import (
    by_columns,
    check_matrices,
    part,
    result_dtype,
    run_steps,
    working_dtype,
)
from clarray._ops.reduce.reductions import reduce
from clarray._ops.shape import views
from clarray._types import dtypes
from clarray._types.records import record_of

# With fewer elements, the launches take longer than LAPACK does.
_LEAST_SIZE = 1 << 13
_POWER_BELOW = ScalarOp(
    "power_below", X, real="(x > 0.0) & (x < INFINITY) ? ldexp((T)1.0, ilogb(x)) : (T)1.0"
)


def qr(x: A, mode: str) -> list[A]:
    """Return Q and R, or R alone, or LAPACK's reflectors and their factors."""
    check_matrices("qr", x)
    if mode not in ("reduced", "complete", "r", "raw"):
        raise ValueError(f'qr: mode must be "reduced", "complete", "r" or "raw", not {mode!r}')
    if mode == "raw" or x._device._traits.is_cpu or x.size < _LEAST_SIZE:
        return lapack.run("qr", np.linalg.qr, x, mode=mode)
    work = by_columns(x, x.shape, working_dtype(x))
    copying.transfer(work, x)
    order = min(x.shape[-2:])
    found, kept = Reflected(work, order), x.shape[-2] if mode == "complete" else order
    results = [found.r(kept)] if mode == "r" else [found.q(kept), found.r(kept)]
    return [copying.cast(each, result_dtype(x)) for each in results]


class Reflected:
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

        self._weighted = weighted = by_columns(work, (*stack, rows, order), dtype)
        self._r, self._square = (by_columns(work, (*stack, order, columns), dtype) for _ in "rs")
        copying.fill("qr", weighted, 0)
        copying.fill("qr", self._r, 0)
        steps = plan_qr(device._traits, work._layout, weighted._layout, self._r._layout)
        run_steps(device, steps, a=work, weighted=weighted, r=self._r, square=self._square)

    def r(self, kept: int) -> Any:
        """Return `kept` rows of R, with zeros below the triangle's last."""
        work, order, (*stack, _, columns) = self._work, self._order, self._work.shape
        out = copying.full("qr", type(work), (*stack, kept, columns), 0, work.dtype, work._device)
        top, right = (0, order), (order, columns)
        copying.transfer(part(out, top, top), part(self._r, top, top))
        copying.transfer(part(out, top, right), part(work, top, right))
        self._scale(MULTIPLY, out)
        return out

    def leftovers(self) -> Any:
        """Return, once, what the reflectors have left of the later columns below the triangle."""
        order, (rows, columns) = self._order, self._work.shape[-2:]
        left = part(self._work, (order, rows), (order, columns))
        self._scale(MULTIPLY, left)
        return left

    def q(self, columns: int) -> Any:
        """Return the first `columns` of Q."""
        work, device, dtype = self._work, self._work._device, self._work.dtype
        corner = part(work, (0, columns), (0, self._order))
        q = copying.full("qr", type(work), (*work.shape[:-1], columns), 0, dtype, device)
        copying.fill("qr", views.diagonal(q), 1)
        arrays = {"a": work, "weighted": self._weighted, "square": self._square}
        arrays |= {"tops": copying.copy(views.matrix_transpose("qr", corner)), "q": q}
        run_steps(device, plan_q(device._traits, *(x._layout for x in arrays.values())), **arrays)
        if record_of(dtype).is_complex:
            evaluate("qr (conjugate)", apply(CONJ, variable("x0", dtype)), q, x0=q)
        return q

    def _scale(self, op: ScalarOp, x: Array) -> None:
        """Scale `x`, whose columns are the last ones."""
        scale = cast(variable("x1", self._scales.dtype), x.dtype)
        scales = views.narrow(
            self._scales, x.ndim - 1, self._work.shape[-1] - x.shape[-1], x.shape[-1]
        )
        evaluate("qr (scale)", apply(op, variable("x0", x.dtype), scale), x, x0=x, x1=scales)
