"""The part of `numpy.polynomial` for power series, whose coefficients start with the constant."""

from clarray._lazy import refusal
from clarray.polynomial import polynomial, polyutils

__all__ = ["polynomial", "polyutils"]

__getattr__ = refusal("polynomial")
