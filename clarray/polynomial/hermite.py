"""Series in the physicists' Hermite polynomials, whose coefficients start with degree 0."""

import numpy as np

from clarray import _lazy
from clarray.polynomial._basis import HERMITE
from clarray.polynomial._series import Series

__all__ = [
    "Hermite",
    "hermadd",
    "hermcompanion",
    "hermder",
    "hermdiv",
    "hermfit",
    "hermfromroots",
    "hermgrid2d",
    "hermgrid3d",
    "hermint",
    "hermline",
    "hermmul",
    "hermmulx",
    "hermpow",
    "hermroots",
    "hermsub",
    "hermval",
    "hermval2d",
    "hermval3d",
    "hermvander",
]
__getattr__, __dir__ = _lazy.sub_namespace(__name__, __all__)

hermadd = HERMITE.add
hermcompanion = HERMITE.companion
hermder = HERMITE.der
hermdiv = HERMITE.div
hermfit = HERMITE.fit
hermfromroots = HERMITE.fromroots
hermgrid2d = HERMITE.grid2d
hermgrid3d = HERMITE.grid3d
hermint = HERMITE.integ
hermline = HERMITE.line
hermmul = HERMITE.mul
hermmulx = HERMITE.mulx
hermpow = HERMITE.pow
hermroots = HERMITE.roots
hermsub = HERMITE.sub
hermval = HERMITE.val
hermval2d = HERMITE.val2d
hermval3d = HERMITE.val3d
hermvander = HERMITE.vander


class Hermite(Series):
    """A series in the physicists' Hermite polynomials, to call, fit and use in arithmetic."""

    _basis = HERMITE
    _printer = np.polynomial.Hermite
