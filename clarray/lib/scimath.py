"""Functions that give complex results for real numbers outside their real domain.

Each waits for its operands, since one such element makes the whole result complex.
"""

from typing import Any

import numpy as np

from clarray import _lazy
from clarray._api.core.operands import real_values, values_of
from clarray._api.elementwise import standard as elementwise
from clarray._array import CLArray
from clarray._ops.core import copying
from clarray._ops.core.promotion import floating, on_device
from clarray._types.records import record_of

__all__ = ["arccos", "arcsin", "arctanh", "log", "log2", "log10", "logn", "power", "sqrt"]
__getattr__, __dir__ = _lazy.sub_namespace(__name__, __all__)


def sqrt(x: Any) -> CLArray:
    """Return the square roots, which are complex if an element is negative."""
    return elementwise.sqrt(_complex_if_negative(values_of("sqrt", x)))


def log(x: Any) -> CLArray:
    """Return the natural logarithms, which are complex if an element is negative."""
    return elementwise.log(_complex_if_negative(values_of("log", x)))


def log2(x: Any) -> CLArray:
    """Return the logarithms to base 2, which are complex if an element is negative."""
    return elementwise.log2(_complex_if_negative(values_of("log2", x)))


def log10(x: Any) -> CLArray:
    """Return the logarithms to base 10, which are complex if an element is negative."""
    return elementwise.log10(_complex_if_negative(values_of("log10", x)))


def logn(n: Any, x: Any) -> CLArray:
    """Return the logarithms of `x` to base `n`, which are complex if either has a negative."""
    bases, values = real_values("logn", n, x)
    return log(values) / log(bases)


def power(x: Any, p: Any) -> CLArray:
    """Return `x ** p`: complex if `x` has a negative element, and not integers if `p` has one."""
    bases, exponents = real_values("power", x, p)
    if record_of(exponents.dtype).is_signed_integer and (exponents < 0).any():
        exponents = copying.cast(exponents, floating(exponents.dtype, exponents.device))
    return elementwise.pow(_complex_if_negative(bases), exponents)


def arccos(x: Any) -> CLArray:
    """Return the inverse cosines, which are complex if an element lies outside [-1, 1]."""
    return elementwise.acos(_complex_if_beyond_one(values_of("arccos", x)))


def arcsin(x: Any) -> CLArray:
    """Return the inverse sines, which are complex if an element lies outside [-1, 1]."""
    return elementwise.asin(_complex_if_beyond_one(values_of("arcsin", x)))


def arctanh(x: Any) -> CLArray:
    """Return the inverse hyperbolic tangents, complex if an element lies outside [-1, 1]."""
    return elementwise.atanh(_complex_if_beyond_one(values_of("arctanh", x)))


def _complex_if_negative(x: CLArray) -> CLArray:
    has_sign = record_of(x.dtype).is_signed_integer or record_of(x.dtype).is_float
    return _as_complex(x) if has_sign and (x < 0).any() else x


def _complex_if_beyond_one(x: CLArray) -> CLArray:
    is_real = record_of(x.dtype).is_integer or record_of(x.dtype).is_float
    return _as_complex(x) if is_real and ((x < -1) | (x > 1)).any() else x


def _as_complex(x: CLArray) -> CLArray:
    is_single = x.dtype == np.float32 or (record_of(x.dtype).is_integer and x.dtype.itemsize <= 2)
    dtype = np.dtype(np.complex64 if is_single else np.complex128)
    return copying.cast(x, on_device(dtype, x.device))
