"""SciPy's functions for making a factorization once and solving with it many times."""

from typing import Any, Literal, TypeAlias

from clarray._api.elementwise.standard import isfinite
from clarray._array import CLArray
from clarray._ops.core import copying
from clarray._ops.core.host import as_array, as_arrays
from clarray._ops.indexing import late_errors
from clarray._ops.linalg import factorizations, substitution

Transposition: TypeAlias = Literal[0, 1, 2, "N", "T", "C"]


def solve_triangular(
    a: CLArray,
    b: CLArray,
    trans: Transposition = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> CLArray:
    """Solve `a @ result == b` for triangular matrices, as `scipy.linalg.solve_triangular` does.

    - `a`: shape (..., N, N). Only one triangle counts.
    - `b`: one vector, or shape (..., N, K), whose leading axes broadcast with those of `a`.
    - `trans`: solve with `a` (0 or "N"), its transpose (1 or "T"), or its conjugate transpose (2 or
      "C").
    - `lower`: whether the triangle is the lower one.
    - `unit_diagonal`: whether to take the diagonal as ones.
    - `overwrite_b`: has no effect; `b` is never written.
    - `check_finite`: whether to wait, and raise ValueError for an infinity or a NaN.

    The dtypes promote as for `solve`. Unless `unit_diagonal`, the call waits, and raises
    LinAlgError for a zero on the diagonal.

    >>> xp.linalg.solve_triangular([[2.0, 1.0], [0.0, 4.0]], [4.0, 8.0]).tolist()
    [1.0, 2.0]
    """
    a, b = as_arrays("solve_triangular", CLArray, a, b)
    if check_finite:
        _check_finite("solve_triangular", a, b)
    return substitution.solve_triangular(a, b, trans, bool(lower), bool(unit_diagonal))


def lu_factor(
    a: CLArray, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[CLArray, CLArray]:
    """Return LU factors with partial pivoting, as `scipy.linalg.lu_factor` does.

    - `a`: shape (..., M, N). Integers are factored as the default float.
    - `overwrite_a`: has no effect; `a` is never written.
    - `check_finite`: whether to wait, and raise ValueError for an infinity or a NaN.

    The first result has U on and above its diagonal, and below it L, whose diagonal is ones. The
    second is int32 of shape (..., min(M, N)): step i swapped row i with the row that it names. A
    singular matrix gets a zero on the diagonal, and unlike in SciPy, no warning.

    >>> lu, pivots = xp.linalg.lu_factor([[1.0, 3.0], [2.0, 4.0]])
    >>> lu.tolist(), pivots.tolist()
    ([[2.0, 4.0], [0.5, 1.0]], [1, 1])
    """
    a = as_array("lu_factor", CLArray, a)
    if check_finite:
        _check_finite("lu_factor", a)
    return factorizations.lu_factor(a)


def lu_solve(
    lu_and_piv: tuple[CLArray, CLArray],
    b: CLArray,
    trans: Transposition = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> CLArray:
    """Solve `a @ result == b` from the LU factors of `a`, as `scipy.linalg.lu_solve` does.

    - `lu_and_piv`: what `lu_factor`, or SciPy's, returns for square matrices.
    - `b`, `trans`, `overwrite_b`: as for `solve_triangular`.
    - `check_finite`: whether to wait, and raise ValueError for an infinity or a NaN in `b`, or for
      a pivot that names no row. If not, such a pivot swaps nothing.

    The dtypes promote as for `solve`. Singular factors give infinities or NaNs.

    >>> factors = xp.linalg.lu_factor([[1.0, 3.0], [2.0, 4.0]])
    >>> xp.linalg.lu_solve(factors, [7.0, 10.0]).tolist()
    [1.0, 2.0]
    """
    lu, pivots, b = as_arrays("lu_solve", CLArray, *_pair("lu_solve", "(lu, piv)", lu_and_piv), b)
    if check_finite:
        _check_finite("lu_solve", b)
    return substitution.lu_solve(lu, pivots, b, trans, checks_pivots=bool(check_finite))


def cho_solve(
    c_and_lower: tuple[CLArray, bool],
    b: CLArray,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> CLArray:
    """Solve `a @ result == b` from a Cholesky factor of `a`, as `scipy.linalg.cho_solve` does.

    - `c_and_lower`: the factor, and whether it is the lower one. Only that triangle counts.
    - `b`, `overwrite_b`, `check_finite`: as for `solve_triangular`.

    The dtypes promote as for `solve`. A singular factor gives infinities or NaNs.

    >>> factor = xp.linalg.cholesky([[4.0, 2.0], [2.0, 5.0]])
    >>> xp.linalg.cho_solve((factor, True), [8.0, 12.0]).tolist()
    [1.0, 2.0]
    """
    factor, lower = _pair("cho_solve", "(c, lower)", c_and_lower)
    factor, b = as_arrays("cho_solve", CLArray, factor, b)
    if check_finite:
        _check_finite("cho_solve", factor, b)
    return substitution.cho_solve(factor, bool(lower), b)


def _pair(function: str, form: str, given: Any) -> tuple[Any, Any]:
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise TypeError(f"{function}: the first argument must be a pair {form}, not {given!r}")
    return given[0], given[1]


def _check_finite(function: str, first: CLArray, *others: CLArray) -> None:
    is_finite = isfinite(copying.dequantized(first)).all()
    for x in others:
        is_finite = is_finite & isfinite(copying.dequantized(x)).all()
    late_errors.raise_if(
        ~is_finite, ValueError, f"{function}: arrays must not contain infs or NaNs"
    )
