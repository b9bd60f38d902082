"""Series in Legendre polynomials, whose coefficients start with degree 0."""

import numpy as np

from clarray import _lazy
from clarray.polynomial._basis import LEGENDRE
from clarray.polynomial._series import Series

__all__ = [
    "Legendre",
    "legadd",
    "legcompanion",
    "legder",
    "legdiv",
    "legfit",
    "legfromroots",
    "leggrid2d",
    "leggrid3d",
    "legint",
    "legline",
    "legmul",
    "legmulx",
    "legpow",
    "legroots",
    "legsub",
    "legval",
    "legval2d",
    "legval3d",
    "legvander",
]
__getattr__, __dir__ = _lazy.sub_namespace(__name__, __all__)

legadd = LEGENDRE.add
legcompanion = LEGENDRE.companion
legder = LEGENDRE.der
legdiv = LEGENDRE.div
legfit = LEGENDRE.fit
legfromroots = LEGENDRE.fromroots
leggrid2d = LEGENDRE.grid2d
leggrid3d = LEGENDRE.grid3d
legint = LEGENDRE.integ
legline = LEGENDRE.line
legmul = LEGENDRE.mul
legmulx = LEGENDRE.mulx
legpow = LEGENDRE.pow
legroots = LEGENDRE.roots
legsub = LEGENDRE.sub
legval = LEGENDRE.val
legval2d = LEGENDRE.val2d
legval3d = LEGENDRE.val3d
legvander = LEGENDRE.vander


class Legendre(Series):
    """A series in Legendre polynomials, to call, fit and use in arithmetic."""

    _basis = LEGENDRE
    _printer = np.polynomial.Legendre
