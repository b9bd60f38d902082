"""Solving, inverting, powers, determinants and Cholesky factors. Large ones go to `lapack`."""

import math
from typing import Any

import numpy as np

from clarray._kernels.linalg.factor import (
    LARGEST_ORDER,
    plan_determinant,
    plan_factor,
    plan_substitute,
)
from clarray._ops.core import copying
from clarray._ops.core.base import A, Array
from clarray._ops.core.promotion import promote
from clarray._ops.core.running import run
from clarray._ops.creation import triangles
from clarray._ops.indexing import late_errors
from clarray._ops.linalg import lapack, products
from clarray._ops.linalg.matrices import check_square, result_dtype, working_dtype
from clarray._ops.shape import views
from clarray._types import dtypes
from clarray._types.layout import broadcast_shapes, to_integer


def solve(a: A, b: A) -> A:
    """Return x such that `a @ x == b`; `b` is one vector, or matrices that broadcast with `a`."""
    check_square("solve", a)
    sides = views.insert_axes(b, (1,)) if b.ndim == 1 else b
    if b.ndim == 0 or sides.shape[-2] != a.shape[-1]:
        raise ValueError(
            f"solve: right-hand sides of shape {b.shape} do not fit matrices of shape {a.shape}"
        )
    dtype = promote(a._device, result_dtype(a), result_dtype(b))
    solution = _solve("solve", copying.cast(a, dtype), sides)
    return views.remove_axes(solution, (solution.ndim - 1,)) if b.ndim == 1 else solution


def inverse(function: str, a: A) -> A:
    """Return the inverse of each matrix."""
    check_square(function, a)
    n = a.shape[-1]
    if n > LARGEST_ORDER:
        return lapack.run(function, np.linalg.inv, a)[0]
    return _solve(function, a, triangles.eye(type(a), n, n, 0, working_dtype(a), a._device))


def determinant(function: str, a: A, logarithmic: bool) -> list[A]:
    """Return the determinants or, if `logarithmic`, their signs and the logs of their moduli."""
    check_square(function, a)
    device, stack, n = a._device, a.shape[:-2], a.shape[-1]
    if n > LARGEST_ORDER:
        return lapack.run(function, np.linalg.slogdet if logarithmic else np.linalg.det, a)
    factors, pivots = _lu(a)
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
    if n > LARGEST_ORDER:
        return lapack.run("cholesky", np.linalg.cholesky, a, upper=upper)[0]
    if not upper:
        transposed = cholesky(views.matrix_transpose("cholesky", a), upper=True)
        return views.matrix_transpose("cholesky", transposed)
    factors, failed = copying.copy(a, working_dtype(a)), _cleared_flag(a)
    plan = plan_factor(device._traits, factors.dtype, math.prod(a.shape[:-2]), n, cholesky=True)
    run(device, plan, {"a": factors, "status": failed})
    message = f"cholesky: Matrix is not positive definite, in shape {a.shape}"
    late_errors.raise_if(failed, np.linalg.LinAlgError, message)
    return copying.cast(factors, result_dtype(a))


def _solve(function: str, a: A, b: A) -> A:
    device = a._device
    stack = broadcast_shapes(function, a.shape[:-2], b.shape[:-2])
    if a.shape[-1] > LARGEST_ORDER:
        return lapack.run(function, np.linalg.solve, a, b)[0]
    factors, pivots = _lu(a)
    out = copying.copy(views.broadcast_to(function, b, stack + b.shape[-2:]), factors.dtype)
    failed = _cleared_flag(a)
    plan = plan_substitute(device._traits, factors._layout, out._layout)
    run(device, plan, {"factors": factors, "pivots": pivots, "out": out, "failed": failed})
    message = f"{function}: Singular matrix, in shape {a.shape}"
    late_errors.raise_if(failed, np.linalg.LinAlgError, message)
    return copying.cast(out, result_dtype(a))


def _lu(a: A) -> tuple[A, A]:
    """Return the LU factors, packed in one matrix, and the row swaps of partial pivoting."""
    device, count, n = a._device, math.prod(a.shape[:-2]), a.shape[-1]
    factors = copying.copy(a, working_dtype(a))
    pivots = copying.empty(type(a), a.shape[:-1], dtypes.INT32, device)
    plan = plan_factor(device._traits, factors.dtype, count, n, cholesky=False)
    run(device, plan, {"a": factors, "status": pivots})
    return factors, pivots


def _cleared_flag(a: Array) -> Array:
    return copying.full("fill", Array, (), 0, dtypes.INT32, a._device)
