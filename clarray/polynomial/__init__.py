"""Series in powers and in orthogonal polynomials, as in `numpy.polynomial`."""

from clarray import _lazy
from clarray.polynomial import (
    chebyshev,
    hermite,
    hermite_e,
    laguerre,
    legendre,
    polynomial,
    polyutils,
)
from clarray.polynomial.chebyshev import Chebyshev
from clarray.polynomial.hermite import Hermite
from clarray.polynomial.hermite_e import HermiteE
from clarray.polynomial.laguerre import Laguerre
from clarray.polynomial.legendre import Legendre
from clarray.polynomial.polynomial import Polynomial

__all__ = [
    "Chebyshev",
    "Hermite",
    "HermiteE",
    "Laguerre",
    "Legendre",
    "Polynomial",
    "chebyshev",
    "hermite",
    "hermite_e",
    "laguerre",
    "legendre",
    "polynomial",
    "polyutils",
]
__getattr__, __dir__ = _lazy.sub_namespace(__name__, __all__)
