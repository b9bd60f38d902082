"""LU and Cholesky factors, and what follows from them. A CPU's large ones go to `lapack`."""

import math
from typing import Any

import numpy as np

from clarray._kernels.linalg.blocked import plan_cholesky, plan_lu
from clarray._kernels.linalg.factor import (
    LARGEST_TINY,
    is_small,
    is_unblocked,
    plan_determinant,
    plan_factor,
    plan_tiny_lu,
    plan_tiny_solve,
)
from clarray._ops.core import copying
from clarray._ops.core.base import A, Array
from clarray._ops.core.running import run
from clarray._ops.creation import triangles
from clarray._ops.indexing import late_errors
from clarray._ops.linalg import lapack, products
from clarray._ops.linalg.matrices import (
    check_matrices,
    check_square,
    cleared_flag,
    result_dtype,
    run_steps,
    working_dtype,
)
from clarray._ops.linalg.substitution import System, solve_factored
from clarray._ops.shape import views
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import to_integer


def solve(a: A, b: A, function: str = "solve") -> A:
    """Return x such that `a @ x == b`; `b` is one vector, or matrices that broadcast with `a`."""
    system = System(function, a, b)
    if _is_for_lapack(a):
        a = copying.cast(a, system.dtype)
        return system.result(lapack.run(function, np.linalg.solve, a, system.given_sides)[0])
    return _solved(system, a, checks=True)


def inverse(function: str, a: A) -> A:
    """Return the inverse of each matrix."""
    check_square(function, a)
    if _is_for_lapack(a):
        return lapack.run(function, np.linalg.inv, a)[0]
    return device_inverse(function, a, checks=True)


def device_inverse(function: str, a: A, checks: bool) -> A:
    """Return the inverses from the device. Unless it `checks`, a singular one's is not finite."""
    check_square(function, a)
    n = a.shape[-1]
    if n <= LARGEST_TINY:
        return _tiny_solved(System(function, a, a), None, checks)
    identity = triangles.eye(type(a), n, n, 0, result_dtype(a), a._device)
    return _solved(System(function, a, identity), a, checks)


def determinant(function: str, a: A, logarithmic: bool) -> list[A]:
    """Return the determinants or, if `logarithmic`, their signs and the logs of their moduli."""
    check_square(function, a)
    device, stack, n = a._device, a.shape[:-2], a.shape[-1]
    if _is_for_lapack(a):
        return lapack.run(function, np.linalg.slogdet if logarithmic else np.linalg.det, a)
    factors, pivots = _lu(a, working_dtype(a))
    wanted = {"out": result_dtype(a)}
    if logarithmic:
        wanted["logs"] = dtypes.part_dtype(wanted["out"])
    results = {
        name: copying.empty(type(a), stack, dtypes.value_dtype(dtype), device)
        for name, dtype in wanted.items()
    }
    plan = plan_determinant(device._traits, factors.dtype, math.prod(stack), n, logarithmic)
    run(device, plan, {"factors": factors, "pivots": pivots, **results})
    return [copying.cast(results[name], dtype) for name, dtype in wanted.items()]


def matrix_power(x: A, n: Any) -> A:
    """Raise each matrix to the whole power `n`, by repeated squaring."""
    check_square("matrix_power", x)
    exponent = to_integer("matrix_power", "n", n)
    x = copying.dequantized(x)
    if exponent == 0:
        identity = triangles.eye(type(x), x.shape[-1], x.shape[-1], 0, x.dtype, x._device)
        return copying.copy(views.broadcast_to("matrix_power", identity, x.shape))
    power = base = inverse("matrix_power", x) if exponent < 0 else x
    for bit in f"{abs(exponent):b}"[1:]:
        power = products.matmul("matrix_power", power, power)
        if bit == "1":
            power = products.matmul("matrix_power", power, base)
    return copying.copy(x) if power is x else power


def cholesky(a: A, upper: bool) -> A:
    """Return the Cholesky factor, reading only the triangle of `a` that it fills."""
    check_square("cholesky", a)
    device, n = a._device, a.shape[-1]
    if _is_for_lapack(a):
        return lapack.run("cholesky", np.linalg.cholesky, a, upper=upper)[0]
    if not upper:
        transposed = cholesky(views.matrix_transpose("cholesky", a), upper=True)
        return views.matrix_transpose("cholesky", transposed)
    out = work = copying.copy(a, working_dtype(a))
    failed = cleared_flag(device)
    if is_small(device._traits, n):
        plan = plan_factor(device._traits, out.dtype, math.prod(a.shape[:-2]), n, cholesky=True)
        run(device, plan, {"a": out, "status": failed})
    else:
        out = copying.full("cholesky", type(a), a.shape, 0, work.dtype, device)
        steps = plan_cholesky(device._traits, work._layout)
        run_steps(device, steps, a=work, out=out, failed=failed)
    message = f"cholesky: Matrix is not positive definite, in shape {a.shape}"
    late_errors.raise_if(failed, np.linalg.LinAlgError, message)
    return copying.cast(out, result_dtype(a))


def lu_factor(a: A) -> tuple[A, A]:
    """Return the LU factors, packed in one matrix, and the row swaps of partial pivoting."""
    check_matrices("lu_factor", a)
    factors, pivots = _lu(a, working_dtype(a))
    return copying.cast(factors, result_dtype(a)), pivots


def _is_for_lapack(a: Array) -> bool:
    traits = a._device._traits
    return traits.is_cpu and not is_small(traits, a.shape[-1])


def _solved(system: System, a: A, checks: bool) -> A:
    if a.shape[-1] <= LARGEST_TINY:
        return _tiny_solved(system, copying.cast(system.given_sides, system.held), checks)
    return solve_factored(system, *_lu(a, system.held), checks)


def _tiny_solved(system: System, sides: Array | None, checks: bool) -> Any:
    """Solve in one launch. With no `sides`, return the inverses."""
    a, device, failed = system.matrices(), system.device, cleared_flag(system.device)
    out = copying.empty(type(a), system.shape, system.held, device)
    given = {} if sides is None else {"sides": sides}
    layouts = a._layout, None if sides is None else sides._layout, out._layout
    run_steps(
        device, plan_tiny_solve(device._traits, *layouts), a=a, out=out, failed=failed, **given
    )
    if checks:
        system.raise_if_singular(failed)
    return system.result(out)


def _lu(a: A, dtype: DType) -> tuple[A, A]:
    """Return factors of `dtype` with no gaps, and their pivots."""
    device, (*stack, rows, columns) = a._device, a.shape
    pivots = copying.empty(type(a), (*stack, min(rows, columns)), dtypes.INT32, device)
    if rows == columns <= LARGEST_TINY:
        a, factors = copying.cast(a, dtype), copying.empty(type(a), a.shape, dtype, device)
        steps = plan_tiny_lu(device._traits, a._layout, factors._layout)
        run_steps(device, steps, a=a, out=factors, pivots=pivots)
    elif rows == columns and is_unblocked(device._traits, rows):
        factors = copying.copy(a, dtype)
        plan = plan_factor(device._traits, dtype, math.prod(stack), rows, cholesky=False)
        run(device, plan, {"a": factors, "status": pivots})
    else:
        factors = views.matrix_transpose("lu", copying.copy(views.matrix_transpose("lu", a), dtype))
        run_steps(device, plan_lu(device._traits, factors._layout), a=factors, pivots=pivots)
    return factors, pivots
