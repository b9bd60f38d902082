"""Series in Laguerre polynomials, whose coefficients start with degree 0."""

import numpy as np

from clarray import _lazy
from clarray.polynomial._basis import LAGUERRE
from clarray.polynomial._series import Series

__all__ = [
    "Laguerre",
    "lagadd",
    "lagcompanion",
    "lagder",
    "lagdiv",
    "lagfit",
    "lagfromroots",
    "laggrid2d",
    "laggrid3d",
    "lagint",
    "lagline",
    "lagmul",
    "lagmulx",
    "lagpow",
    "lagroots",
    "lagsub",
    "lagval",
    "lagval2d",
    "lagval3d",
    "lagvander",
]
__getattr__, __dir__ = _lazy.sub_namespace(__name__, __all__)

lagadd = LAGUERRE.add
lagcompanion = LAGUERRE.companion
lagder = LAGUERRE.der
lagdiv = LAGUERRE.div
lagfit = LAGUERRE.fit
lagfromroots = LAGUERRE.fromroots
laggrid2d = LAGUERRE.grid2d
laggrid3d = LAGUERRE.grid3d
lagint = LAGUERRE.integ
lagline = LAGUERRE.line
lagmul = LAGUERRE.mul
lagmulx = LAGUERRE.mulx
lagpow = LAGUERRE.pow
lagroots = LAGUERRE.roots
lagsub = LAGUERRE.sub
lagval = LAGUERRE.val
lagval2d = LAGUERRE.val2d
lagval3d = LAGUERRE.val3d
lagvander = LAGUERRE.vander


class Laguerre(Series):
    """A series in Laguerre polynomials, to call, fit and use in arithmetic."""

    _basis = LAGUERRE
    _printer = np.polynomial.Laguerre
    domain = window = np.array([0.0, 1.0])
