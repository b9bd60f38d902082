"""Solving with triangles, and with factors that are already known."""

from typing import Any

import numpy as np

from clarray._kernels.linalg.substitute import (
    plan_permute,
    plan_small_lu_solve,
    plan_triangles,
    solves_alone,
)
from clarray._ops.core import copying
from clarray._ops.core.base import A, Array, same_device
from clarray._ops.core.promotion import promote
from clarray._ops.indexing import late_errors
from clarray._ops.linalg.matrices import (
    adjoint,
    check_square,
    cleared_flag,
    result_dtype,
    run_steps,
)
from clarray._ops.shape import views
from clarray._types import dtypes
from clarray._types.layout import broadcast_shapes
from clarray._types.records import record_of

# Triangles, as whether each is the lower one and whether its diagonal is ones.
_LU = ((True, True), (False, False))
_TRANSPOSED_LU = ((True, False), (False, True))
_TRANSPOSITIONS = {0: 0, 1: 1, 2: 2, "N": 0, "T": 1, "C": 2}


class System:
    """Checked matrices, and their right-hand sides as matrices of the whole stack."""

    def __init__(self, function: str, a: Any, b: Any) -> None:
        check_square(function, a)
        self.function, self.device = function, same_device(function, a, b)
        self.is_vector = b.ndim == 1
        sides = views.insert_axes(b, (1,)) if self.is_vector else b
        if b.ndim == 0 or sides.shape[-2] != a.shape[-1]:
            raise ValueError(
                f"{function}: right-hand sides of shape {b.shape} do not fit matrices of shape "
                f"{a.shape}"
            )
        self.dtype = promote(self.device, result_dtype(a), result_dtype(b))
        self.held = dtypes.value_dtype(self.dtype)
        self.a, self.given_sides = a, sides
        self.shape = broadcast_shapes(function, a.shape[:-2], sides.shape[:-2]) + sides.shape[-2:]

    def copied_sides(self) -> Any:
        """Return a copy of the sides to solve in."""
        whole = views.broadcast_to(self.function, self.given_sides, self.shape)
        return copying.copy(whole, self.held)

    def matrices(self, transposition: int = 0) -> Any:
        """Return the matrices as they are (0), transposed (1), or conjugated too (2)."""
        a = copying.cast(self.a, self.held)
        if transposition == 2:
            return adjoint(a)
        return views.matrix_transpose(self.function, a) if transposition else a

    def permuted(self, sides: A, pivots: Array, failed: Array, undoes: bool = False) -> A:
        """Return a copy of `sides` with the row swaps made or undone."""
        sides = copying.cast(sides, self.held)
        out = copying.empty(type(sides), self.shape, self.held, self.device)
        steps = plan_permute(
            self.device._traits, pivots._layout, sides._layout, out._layout, undoes
        )
        run_steps(self.device, steps, pivots=pivots, sides=sides, out=out, failed=failed)
        return out

    def substitute(self, a: Array, out: Array, failed: Array, *turns: tuple[bool, bool]) -> None:
        """Solve in `out` with triangles of `a`, and set `failed` if one is singular."""
        steps = plan_triangles(self.device._traits, a._layout, out._layout, *turns)
        run_steps(self.device, steps, a=a, out=out, failed=failed)

    def result(self, out: A) -> A:
        """Return the solutions in the shape and dtype that the caller expects."""
        out = copying.cast(out, self.dtype)
        return views.remove_axes(out, (out.ndim - 1,)) if self.is_vector else out

    def raise_if_singular(self, failed: Array) -> None:
        """Raise LinAlgError if `failed` is set."""
        message = f"{self.function}: Singular matrix, in shape {self.a.shape}"
        late_errors.raise_if(failed, np.linalg.LinAlgError, message)


def solve_factored(system: System, factors: A, pivots: Array, checks: bool) -> A:
    """Solve with factors of our own making; if it `checks`, raise LinAlgError for singular ones."""
    device, failed = system.device, cleared_flag(system.device)
    if solves_alone(device._traits, factors.shape[-1]):
        out: A = system.copied_sides()
        steps = plan_small_lu_solve(device._traits, factors._layout, out._layout)
        run_steps(device, steps, a=factors, pivots=pivots, out=out, failed=failed)
    else:
        out = system.permuted(system.given_sides, pivots, failed)
        system.substitute(factors, out, failed, *_LU)
    if checks:
        system.raise_if_singular(failed)
    return system.result(out)


def solve_triangular(a: A, b: A, trans: Any, is_lower: bool, is_unit: bool) -> A:
    """Solve with one triangle of `a`."""
    system = System("solve_triangular", a, b)
    transposition = _transposition("solve_triangular", trans)
    out: A = system.copied_sides()
    failed, turn = cleared_flag(system.device), (is_lower != bool(transposition), is_unit)
    system.substitute(system.matrices(transposition), out, failed, turn)
    if not is_unit:
        system.raise_if_singular(failed)
    return system.result(out)


def cho_solve(factors: A, is_lower: bool, b: A) -> A:
    """Solve with a Cholesky factor and its conjugate transpose."""
    system = System("cho_solve", factors, b)
    out: A = system.copied_sides()
    unread = cleared_flag(system.device)
    system.substitute(system.matrices(0 if is_lower else 2), out, unread, (True, False))
    system.substitute(system.matrices(2 if is_lower else 0), out, unread, (False, False))
    return system.result(out)


def lu_solve(factors: A, pivots: A, b: A, trans: Any, checks_pivots: bool) -> A:
    """Solve with LAPACK's packed LU factors and row swaps."""
    system = System("lu_solve", factors, b)
    transposition, n = _transposition("lu_solve", trans), factors.shape[-1]
    same_device("lu_solve", factors, pivots)
    if not record_of(pivots.dtype).is_integer:
        raise TypeError(f"lu_solve: pivots must be integers, not {pivots.dtype}")
    if pivots.shape != factors.shape[:-1]:
        raise ValueError(
            f"lu_solve: pivots of shape {pivots.shape} do not fit factors of shape {factors.shape}"
        )
    pivots = copying.contiguous(pivots)
    a = system.matrices(transposition)
    stray, unread = cleared_flag(system.device), cleared_flag(system.device)
    if transposition:
        out: A = system.copied_sides()
        system.substitute(a, out, unread, *_TRANSPOSED_LU)
        out = system.permuted(out, pivots, stray, undoes=True)
    else:
        out = system.permuted(system.given_sides, pivots, stray)
        system.substitute(a, out, unread, *_LU)
    if checks_pivots:
        late_errors.raise_if(stray, ValueError, f"lu_solve: pivots must be from 0 to {n - 1}")
    return system.result(out)


def _transposition(function: str, trans: Any) -> int:
    if not isinstance(trans, int | np.integer | str) or trans not in _TRANSPOSITIONS:
        raise ValueError(f'{function}: trans must be 0, 1, 2, "N", "T" or "C", not {trans!r}')
    return _TRANSPOSITIONS[trans]
