"""Series in powers of x, whose coefficients start with degree 0."""

from typing import Any

import numpy as np

from clarray import _lazy
from clarray._array import CLArray
from clarray.polynomial._basis import POWERS, lined_up
from clarray.polynomial._series import Series

__all__ = [
    "Polynomial",
    "polyadd",
    "polycompanion",
    "polyder",
    "polydiv",
    "polyfit",
    "polyfromroots",
    "polygrid2d",
    "polygrid3d",
    "polyint",
    "polyline",
    "polymul",
    "polymulx",
    "polypow",
    "polyroots",
    "polysub",
    "polyval",
    "polyval2d",
    "polyval3d",
    "polyvalfromroots",
    "polyvander",
]
__getattr__, __dir__ = _lazy.sub_namespace(__name__, __all__)

polyadd = POWERS.add
polycompanion = POWERS.companion
polyder = POWERS.der
polydiv = POWERS.div
polyfit = POWERS.fit
polyfromroots = POWERS.fromroots
polygrid2d = POWERS.grid2d
polygrid3d = POWERS.grid3d
polyint = POWERS.integ
polyline = POWERS.line
polymul = POWERS.mul
polymulx = POWERS.mulx
polypow = POWERS.pow
polyroots = POWERS.roots
polysub = POWERS.sub
polyval = POWERS.val
polyval2d = POWERS.val2d
polyval3d = POWERS.val3d
polyvander = POWERS.vander


class Polynomial(Series):
    """A series in powers of x, to call, fit and use in arithmetic."""

    _basis = POWERS
    _printer = np.polynomial.Polynomial


def polyvalfromroots(x: Any, r: Any, tensor: bool = True) -> CLArray:
    """Return the values at `x` of the monic polynomials whose roots lie along `r`'s first axis."""
    points, roots = lined_up("polyvalfromroots", x, r, tensor)
    if points.ndim >= roots.ndim:
        raise ValueError(
            f"polyvalfromroots: without tensor, x of shape {points.shape} needs fewer axes than r "
            f"of shape {roots.shape}"
        )
    return (points - roots).prod(axis=0)
