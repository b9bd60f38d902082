"""Assertions and Hypothesis strategies, for testing code that uses clarray.

Only the strategies need Hypothesis, and they import it when they are called.
"""

from numpy.testing import assert_, assert_no_warnings, assert_raises, assert_raises_regex

from clarray import _lazy
from clarray.testing._assertions import (
    assert_allclose,
    assert_almost_equal,
    assert_approx_equal,
    assert_array_almost_equal,
    assert_array_almost_equal_nulp,
    assert_array_equal,
    assert_array_less,
    assert_array_max_ulp,
    assert_equal,
)
from clarray.testing._strategies import arrays, quantized_dtypes

__all__ = [
    "arrays",
    "assert_",
    "assert_allclose",
    "assert_almost_equal",
    "assert_approx_equal",
    "assert_array_almost_equal",
    "assert_array_almost_equal_nulp",
    "assert_array_equal",
    "assert_array_less",
    "assert_array_max_ulp",
    "assert_equal",
    "assert_no_warnings",
    "assert_raises",
    "assert_raises_regex",
    "quantized_dtypes",
]
__getattr__, __dir__ = _lazy.sub_namespace(__name__, __all__)
