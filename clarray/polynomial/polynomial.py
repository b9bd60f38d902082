"""Power series, whose coefficients start with the constant."""

from typing import Any

from clarray import _lazy
from clarray._array import CLArray
from clarray._functions.creation import eye
from clarray._layout import to_integer
from clarray._numpy import polynomials
from clarray._numpy.making import vander
from clarray._ops import copying
from clarray._ops.host import as_array, as_arrays
from clarray._ops.promotion import floating
from clarray.polynomial.polyutils import as_series

__all__ = ["polycompanion", "polyfit", "polyval", "polyvalfromroots", "polyvander"]
__getattr__, __dir__ = _lazy.sub_namespace(__name__, __all__)


def polyval(x: Any, c: Any, tensor: bool = True) -> CLArray:
    """Return the values at `x` of the series along the first axis of `c`.

    With `tensor`, every series meets every point; without it, they broadcast.
    """
    points, coefficients = _lined_up("polyval", x, c, tensor)
    if len(coefficients) == 0:
        raise ValueError("polyval: needs at least one coefficient")
    values = coefficients[-1] + points * 0
    for coefficient in coefficients[-2::-1]:
        values = values * points + coefficient
    return values


def polyfit(
    x: Any, y: Any, deg: int, rcond: float | None = None, full: bool = False, w: Any = None
) -> Any:
    """Return the series of degree `deg` that fits `y`, or each column of it, by least squares.

    `w` multiplies the residuals. `full` adds a list: the rest of `linalg.lstsq`, and `rcond`.
    """
    found = polynomials.polyfit(x, y, to_integer("polyfit", "deg", deg), rcond, full, w)
    return (found[0][::-1], list(found[1:])) if full else found[::-1]


def polyvalfromroots(x: Any, r: Any, tensor: bool = True) -> CLArray:
    """Return the values at `x` of the monic polynomials whose roots lie along `r`'s first axis."""
    points, roots = _lined_up("polyvalfromroots", x, r, tensor)
    if points.ndim >= roots.ndim:
        raise ValueError(
            f"polyvalfromroots: without tensor, x of shape {points.shape} needs fewer axes than r "
            f"of shape {roots.shape}"
        )
    return (points - roots).prod(axis=0)


def polyvander(x: Any, deg: int) -> CLArray:
    """Return `x` to the powers 0 to `deg`, along a new last axis."""
    if to_integer("polyvander", "deg", deg) < 0:
        raise ValueError(f"polyvander: deg must not be negative, but is {deg}")
    points = _inexact(as_array("polyvander", CLArray, x))
    powers = vander(points.ravel(), deg + 1, increasing=True)
    return copying.cast(powers, points.dtype).reshape(*points.shape, deg + 1)


def polycompanion(c: Any) -> CLArray:
    """Return the matrix whose eigenvalues are the roots of the series `c`."""
    (series,) = as_series([c])
    if len(series) < 2:
        raise ValueError("polycompanion: the series must have a degree of at least 1")
    matrix = eye(len(series) - 1, k=-1, dtype=series.dtype, like=series)
    matrix[:, -1] = -series[:-1] / series[-1]
    return matrix


def _inexact(x: CLArray) -> CLArray:
    """Return `x` in floating point, with at least one axis."""
    return copying.cast(x, floating(x.dtype, x.device)).reshape(x.shape or 1)


def _lined_up(function: str, x: Any, terms: Any, tensor: bool) -> tuple[Any, CLArray]:
    points, terms = as_arrays(function, CLArray, x, terms)
    terms = _inexact(terms)
    if type(x) in (int, float):
        points = copying.cast(points, terms.dtype)
    terms = terms.reshape(terms.shape + (1,) * points.ndim) if tensor else terms
    return copying.dequantized(points), terms
