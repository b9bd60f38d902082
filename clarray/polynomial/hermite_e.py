"""Series in the probabilists' Hermite polynomials, whose coefficients start with degree 0."""

import numpy as np

from clarray import _lazy
from clarray.polynomial._basis import HERMITE_E
from clarray.polynomial._series import Series

__all__ = [
    "HermiteE",
    "hermeadd",
    "hermecompanion",
    "hermeder",
    "hermediv",
    "hermefit",
    "hermefromroots",
    "hermegrid2d",
    "hermegrid3d",
    "hermeint",
    "hermeline",
    "hermemul",
    "hermemulx",
    "hermepow",
    "hermeroots",
    "hermesub",
    "hermeval",
    "hermeval2d",
    "hermeval3d",
    "hermevander",
]
__getattr__, __dir__ = _lazy.sub_namespace(__name__, __all__)

hermeadd = HERMITE_E.add
hermecompanion = HERMITE_E.companion
hermeder = HERMITE_E.der
hermediv = HERMITE_E.div
hermefit = HERMITE_E.fit
hermefromroots = HERMITE_E.fromroots
hermegrid2d = HERMITE_E.grid2d
hermegrid3d = HERMITE_E.grid3d
hermeint = HERMITE_E.integ
hermeline = HERMITE_E.line
hermemul = HERMITE_E.mul
hermemulx = HERMITE_E.mulx
hermepow = HERMITE_E.pow
hermeroots = HERMITE_E.roots
hermesub = HERMITE_E.sub
hermeval = HERMITE_E.val
hermeval2d = HERMITE_E.val2d
hermeval3d = HERMITE_E.val3d
hermevander = HERMITE_E.vander


class HermiteE(Series):
    """A series in the probabilists' Hermite polynomials, to call, fit and use in arithmetic."""

    _basis = HERMITE_E
    _printer = np.polynomial.HermiteE
