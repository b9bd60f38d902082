"""Series in Chebyshev polynomials of the first kind, whose coefficients start with degree 0."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from clarray import _lazy
from clarray._api.creation.arrays import arange
from clarray._api.elementwise.standard import sin
from clarray._types.layout import to_integer
from clarray.polynomial._basis import CHEBYSHEV
from clarray.polynomial._series import Series
from clarray.polynomial.polyutils import mapdomain

__all__ = [
    "Chebyshev",
    "chebadd",
    "chebcompanion",
    "chebder",
    "chebdiv",
    "chebfit",
    "chebfromroots",
    "chebgrid2d",
    "chebgrid3d",
    "chebint",
    "chebline",
    "chebmul",
    "chebmulx",
    "chebpow",
    "chebroots",
    "chebsub",
    "chebval",
    "chebval2d",
    "chebval3d",
    "chebvander",
]
__getattr__, __dir__ = _lazy.sub_namespace(__name__, __all__)

chebadd = CHEBYSHEV.add
chebcompanion = CHEBYSHEV.companion
chebder = CHEBYSHEV.der
chebdiv = CHEBYSHEV.div
chebfit = CHEBYSHEV.fit
chebfromroots = CHEBYSHEV.fromroots
chebgrid2d = CHEBYSHEV.grid2d
chebgrid3d = CHEBYSHEV.grid3d
chebint = CHEBYSHEV.integ
chebline = CHEBYSHEV.line
chebmul = CHEBYSHEV.mul
chebmulx = CHEBYSHEV.mulx
chebpow = CHEBYSHEV.pow
chebroots = CHEBYSHEV.roots
chebsub = CHEBYSHEV.sub
chebval = CHEBYSHEV.val
chebval2d = CHEBYSHEV.val2d
chebval3d = CHEBYSHEV.val3d
chebvander = CHEBYSHEV.vander


class Chebyshev(Series):
    """A series in Chebyshev polynomials of the first kind, to call, fit and use in arithmetic."""

    _basis = CHEBYSHEV
    _printer = np.polynomial.Chebyshev

    @classmethod
    def interpolate(
        cls, func: Callable[..., Any], deg: int, domain: Any = None, args: tuple[Any, ...] = ()
    ) -> Self:
        """Return the series of degree `deg` that equals `func(x, *args)` at Chebyshev's points."""
        if to_integer("interpolate", "deg", deg) < 0:
            raise ValueError(f"interpolate: deg must not be negative, but is {deg}")
        points = sin(arange(-deg, deg + 1, 2) * (np.pi / (2 * deg + 2)))
        values = func(
            mapdomain(points, cls.window, cls.domain if domain is None else domain), *args
        )
        coef = chebvander(points, deg).T @ values * (2 / (deg + 1))
        coef[0] /= 2
        return cls(coef, domain)
