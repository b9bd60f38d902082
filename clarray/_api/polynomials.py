"""Polynomials, as vectors of coefficients from the highest power down."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

from clarray._api.core.operands import beside, flat, real_values, values_of
from clarray._api.creation.arrays import arange, eye, zeros
from clarray._api.creation.making import vander
from clarray._api.shape.manipulation import concat
from clarray._api.signal.convolve import convolve
from clarray._array import CLArray
from clarray._kernels.codegen import scalar_ops
from clarray._ops.core import copying, host
from clarray._ops.core.promotion import default_float, floating, promote
from clarray._ops.elementwise import parts
from clarray._ops.elementwise.applying import elementwise
from clarray._ops.indexing import searching
from clarray._ops.linalg import lapack, ranks
from clarray._ops.sort import sorting
from clarray._types import dtypes
from clarray._types.dtypes import DTypeLike, finfo
from clarray._types.layout import to_integer
from clarray._types.records import record_of

__all__ = [
    "poly",
    "poly1d",
    "polyadd",
    "polyder",
    "polydiv",
    "polyfit",
    "polyint",
    "polymul",
    "polysub",
    "polyval",
    "roots",
]

# `polydiv` drops leading coefficients of the remainder up to this size.
_NEGLIGIBLE = 1e-8


def polyval(p: Any, x: Any) -> Any:
    """Return the values of `p` at `x` by Horner's rule; if `x` is a `poly1d`, the composition."""
    if isinstance(x, poly1d):
        composed = poly1d(0)
        for coefficient in _coefficients("polyval", p)[0]:
            composed = composed * x + coefficient
        return composed
    coefficients, points = real_values("polyval", p.coeffs if isinstance(p, poly1d) else p, x)
    values = copying.full("polyval", CLArray, points.shape, 0, points.dtype, points.device)
    for number, coefficient in enumerate(coefficients):
        out = values if number else None
        values = elementwise(CLArray, scalar_ops.MULTIPLY_ADD, values, points, coefficient, out=out)
    return values


def polyadd(a1: Any, a2: Any) -> Any:
    """Return the sum of two polynomials."""
    p, q = _aligned("polyadd", a1, a2)
    return _like(p + q, a1, a2)


def polysub(a1: Any, a2: Any) -> Any:
    """Return the difference of two polynomials."""
    p, q = _aligned("polysub", a1, a2)
    return _like(p - q, a1, a2)


def polymul(a1: Any, a2: Any) -> Any:
    """Return the product of two polynomials, whose leading zeros do not count."""
    p, q = map(_trimmed, _coefficients("polymul", a1, a2))
    return _like(convolve(p, q), a1, a2)


def polydiv(u: Any, v: Any) -> tuple[Any, Any]:
    """Return the quotient and the remainder of two polynomials."""
    dividend, divisor = _coefficients("polydiv", u, v)
    dtype = promote(divisor.device, *(floating(p.dtype, p.device) for p in (dividend, divisor)))
    rest, steps = copying.copy(dividend, dtype), len(dividend) - len(divisor) + 1
    quotient = zeros(max(steps, 1), dtype, device=rest.device)
    reciprocal = 1 / copying.cast(divisor[0], dtype)
    for step in range(steps):
        quotient[step] = factor = rest[step] * reciprocal
        rest[step : step + len(divisor)] -= factor * divisor
    matters = searching.flat_nonzero(~(abs(rest) <= _NEGLIGIBLE))
    return _like(quotient, u, v), _like(rest[int(matters[0]) if matters.size else -1 :], u, v)


def polyder(p: Any, m: int = 1) -> Any:
    """Return the `m`-th derivative of a polynomial."""
    (result,) = _coefficients("polyder", p)
    for _ in range(_order("polyder", m)):
        result = result[:-1] * arange(len(result) - 1, 0, -1, device=result.device)
    return _like(result, p)


def polyint(p: Any, m: int = 1, k: Any = None) -> Any:
    """Return the `m`-th integral of a polynomial. `k` is the constant of each, or of all."""
    (result,) = _coefficients("polyint", p)
    order, constants = (
        _order("polyint", m),
        flat(beside("polyint", result, 0.0 if k is None else k)),
    )
    if len(constants) < order and len(constants) != 1:
        raise ValueError(f"polyint: {len(constants)} constants are too few for {order} integrals")
    for step in range(order):
        scaled = result / arange(len(result), 0, -1, device=result.device)
        result = concat([scaled, constants[step % len(constants)]], None)
    return _like(result, p)


def poly(seq_of_zeros: Any) -> Any:
    """Return the polynomial with the given roots, or the characteristic one of a square matrix.

    The host's LAPACK finds a matrix's eigenvalues.
    """
    given = values_of("poly", seq_of_zeros)
    if given.ndim == 2 and given.shape[0] == given.shape[1] > 0:
        given = lapack.run("poly", np.linalg.eigvals, given)[0]
    elif given.ndim > 1:
        raise ValueError(f"poly: needs a vector or a square matrix, not shape {given.shape}")
    if given.size == 0:
        return 1.0
    is_wide = record_of(given.dtype).is_inexact and not record_of(given.dtype).is_narrow_float
    dtype = given.dtype if is_wide else default_float(given.device)
    given = copying.cast(flat(given), dtype)
    result = zeros(given.size + 1, dtype, device=given.device)
    result[0] = 1
    for root in given:
        result[1:] -= root * result[:-1]
    if (
        record_of(dtype).is_complex
        and (sorting.sort_rows(given) == sorting.sort_rows(given.conj())).all()
    ):
        return parts.real_part(result).copy()
    return result


def roots(p: Any) -> CLArray:
    """Return the roots of a polynomial: the eigenvalues of its companion matrix, from LAPACK."""
    (given,) = _coefficients("roots", p)
    places, device = searching.flat_nonzero(given).tolist(), given.device
    if len(places) < 2:
        return zeros(len(given) - 1 - places[0] if places else 0, device=device)
    kept = copying.cast(given[places[0] : places[-1] + 1], floating(given.dtype, device))
    companion = eye(len(kept) - 1, k=-1, dtype=kept.dtype, device=device)
    companion[0] = -kept[1:] / kept[0]
    (found,) = lapack.run("roots", eigenvalues, companion)
    return concat([found, zeros(len(given) - 1 - places[-1], found.dtype, device=device)])


def eigenvalues(matrix: Any) -> Any:
    """Return a host matrix's eigenvalues, as real numbers if a real one has no others."""
    values = np.linalg.eigvals(matrix)
    return values.real if record_of(matrix.dtype).is_float and not values.imag.any() else values


def polyfit(
    x: Any,
    y: Any,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: Any = None,
    cov: bool | str = False,
) -> Any:
    """Return the polynomial of degree `deg` that fits `y`, or each column of it, by least squares.

    `w` multiplies the residuals. `full` adds the rest of what `linalg.lstsq` returns, and `rcond`.
    Otherwise `cov` adds the covariance of the coefficients, which may be "unscaled".

    The host's LAPACK solves for it, so the call waits.
    """
    terms = int(deg) + 1
    if deg < 0:
        raise ValueError(f"polyfit: deg must not be negative, but is {deg}")
    points, values, weights, cutoff = fit_operands("polyfit", x, y, w, rcond)
    powers = vander(points, terms)
    if weights is not None:
        powers, values = powers * weights[:, None], (values.T * weights).T
    # Columns of one length make the problem better conditioned.
    lengths = elementwise(CLArray, scalar_ops.SQRT, (powers * powers).sum(0))
    powers = powers / lengths
    scaled, residuals, rank, singular_values = ranks.least_squares(powers, values, cutoff)
    fit = (scaled.T / lengths).T
    if full:
        return fit, residuals, copying.cast(rank, dtypes.INT32), singular_values, cutoff
    if rank != terms:
        message = f"polyfit: the fit is poorly conditioned, with rank {int(rank)} of {terms}"
        warnings.warn(message, np.exceptions.RankWarning, stacklevel=2)
    if not cov:
        return fit
    spread = lapack.run("polyfit", np.linalg.inv, powers.T @ powers)[0]
    spread = (spread / (lengths[:, None] * lengths))[(..., *[None] * (values.ndim - 1))]
    if cov == "unscaled":
        return fit, spread
    if len(points) <= terms:
        raise ValueError(f"polyfit: scaling the covariance takes more than {terms} points")
    return fit, spread * (residuals / (len(points) - terms))


def fit_operands(
    function: str, x: Any, y: Any, w: Any, rcond: float | None
) -> tuple[CLArray, CLArray, CLArray | None, float]:
    """Return the points, values and weights of a fit in floating point, and its `rcond`."""
    given = real_values(function, x, y, *([] if w is None else [w]))
    points, values, *weights = (copying.cast(a, floating(a.dtype, a.device)) for a in given)
    vectors = {a.shape for a in (points, *weights)}
    if values.ndim not in (1, 2) or vectors != {values.shape[:1]} or points.size == 0:
        raise TypeError(
            f"{function}: x and w must be vectors with an element for each row of y, and not "
            f"empty; the shapes are {', '.join(str(a.shape) for a in given)}"
        )
    cutoff = len(points) * finfo(points.dtype).eps if rcond is None else rcond
    return points, values, weights[0] if weights else None, float(cutoff)


class poly1d:  # noqa: N801
    """A polynomial that can be called and used in arithmetic. `p[k]` is the factor of `x ** k`."""

    __module__ = "clarray"
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, c_or_r: Any, r: bool = False, variable: str | None = None) -> None:
        """Take the coefficients from the highest power down, or with `r` the roots."""
        inherited = c_or_r.variable if isinstance(c_or_r, poly1d) else "x"
        self.variable: str = inherited if variable is None else variable
        self.coeffs: CLArray = _trimmed(_coefficients("poly1d", poly(c_or_r) if r else c_or_r)[0])

    @property
    def coefficients(self) -> CLArray:
        """The coefficients, from the highest power down."""
        return self.coeffs

    @property
    def order(self) -> int:
        """The degree."""
        return len(self.coeffs) - 1

    @property
    def roots(self) -> CLArray:
        """The places where the polynomial is zero."""
        return roots(self.coeffs)

    c = coef = coefficients
    o = order
    r = roots

    def deriv(self, m: int = 1) -> "poly1d":
        """Return the `m`-th derivative."""
        return polyder(self, m)

    def integ(self, m: int = 1, k: Any = 0) -> "poly1d":
        """Return the `m`-th integral, with the constants `k`."""
        return polyint(self, m, k)

    def __call__(self, val: Any) -> Any:
        return polyval(self, val)

    def __neg__(self) -> "poly1d":
        return poly1d(-self.coeffs)

    def __pos__(self) -> "poly1d":
        return self

    def __add__(self, other: Any) -> "poly1d":
        return polyadd(self, other)

    def __sub__(self, other: Any) -> "poly1d":
        return polysub(self, other)

    def __rsub__(self, other: Any) -> "poly1d":
        return polysub(other, self)

    def __mul__(self, other: Any) -> "poly1d":
        return poly1d(self.coeffs * other) if _is_number(other) else polymul(self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> Any:
        return poly1d(self.coeffs / other) if _is_number(other) else polydiv(self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return poly1d(other / self.coeffs) if _is_number(other) else polydiv(other, self)

    def __pow__(self, val: int) -> "poly1d":
        if not _is_number(val) or val < 0 or val != int(val):
            raise ValueError(f"poly1d: a power must be a whole number from 0 up, not {val!r}")
        result = poly1d(beside("poly1d", self.coeffs, 1))
        for _ in range(int(val)):
            result = result * self
        return result

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, poly1d):
            return NotImplemented
        return self.order == other.order and bool((self.coeffs == other.coeffs).all())

    def __len__(self) -> int:
        return self.order

    def __iter__(self) -> Iterator[CLArray]:
        return iter(self.coeffs)

    def __getitem__(self, power: int) -> CLArray:
        if 0 <= power <= self.order:
            return self.coeffs[self.order - power]
        return zeros((), self.coeffs.dtype, device=self.coeffs.device)

    def __setitem__(self, power: int, value: Any) -> None:
        if power < 0:
            raise ValueError(f"poly1d: there is no power {power}")
        self.coeffs = _padded(self.coeffs, power + 1)
        self.coeffs[self.order - power] = value

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> npt.NDArray[Any]:
        return self.coeffs.__array__(dtype, copy)

    def __repr__(self) -> str:
        return repr(np.poly1d(host.download(self.coeffs)))

    def __str__(self) -> str:
        return str(np.poly1d(host.download(self.coeffs), variable=self.variable))


def _is_number(x: Any) -> bool:
    return isinstance(x, int | float | complex) or getattr(x, "ndim", None) == 0


def _coefficients(function: str, *polynomials: Any) -> list[CLArray]:
    arrays = real_values(function, *(p.coeffs if isinstance(p, poly1d) else p for p in polynomials))
    for p in arrays:
        if p.ndim > 1:
            raise ValueError(f"{function}: coefficients must be a vector, not of shape {p.shape}")
    return [flat(p) for p in arrays]


def _like(result: CLArray, *operands: Any) -> Any:
    return poly1d(result) if any(isinstance(p, poly1d) for p in operands) else result


def _trimmed(p: CLArray) -> CLArray:
    """Wait for `p`, and return it without leading zeros; of all zeros, one is left."""
    places = searching.flat_nonzero(p)
    return p[int(places[0]) :] if places.size else zeros(1, p.dtype, device=p.device)


def _padded(p: CLArray, length: int) -> CLArray:
    return concat([zeros(length - len(p), p.dtype, device=p.device), p]) if length > len(p) else p


def _aligned(function: str, *polynomials: Any) -> list[CLArray]:
    arrays = _coefficients(function, *polynomials)
    return [_padded(p, max(map(len, arrays))) for p in arrays]


def _order(function: str, m: Any) -> int:
    order = to_integer(function, "m", m)
    if order < 0:
        raise ValueError(f"{function}: m must not be negative, but is {order}")
    return order
