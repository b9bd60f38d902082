"""The part of `numpy.polynomial` for power series, whose coefficients start with the constant."""

from clarray import _lazy
from clarray.polynomial import polynomial, polyutils

__all__ = ["polynomial", "polyutils"]
__getattr__, __dir__ = _lazy.sub_namespace(__name__, __all__)
