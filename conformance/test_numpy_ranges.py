"""Ranges whose bounds are narrow floats, or whose steps are tiny."""

import numpy as np
import pytest

from tests.device_needs import lacks_float64, require_float64
from tests.like_numpy import assert_like_numpy

# x holds 0, 0.1 and 0.3 in float32, where 0.3 / 0.1 is 3. In float64 it is a little more.
EXPRESSIONS = """
lib.mgrid[f(0.1) : f(0.33) : f(0.1),], lib.mgrid[x[0] : x[2] : x[1], 0:2], lib.mgrid[0 : x[2] : 3j]
lib.ogrid[x[0] : x[2] : x[1], x[1] : 1 : 3j], lib.mgrid[np.int8(1) : np.int8(4),]
lib.mgrid[x[0] : x[2] : x[1]], lib.mgrid[0 : 1 : np.complex64(3j)], lib.mgrid[0.1:0.7:0.1]
lib.r_[x[0] : x[2] : 4j], lib.r_[f(0) : f(0.3) : f(0.1)], lib.c_[x[1] : 1 : 3j, x]
lib.arange(x[0], x[2], x[1]), lib.arange(0, f(0.3), 0.1), lib.arange(f(0.1), 1, f(0.3))
lib.arange(np.int8(-10), np.int8(90), np.int8(30))
lib.arange(0, 4 * tiny, tiny)
lib.linspace(0, 5 * tiny, 10, endpoint=False), lib.linspace(3 * tiny, tiny, 9)
lib.linspace([0, 1], [5 * tiny, 2], 11), lib.linspace(x[0], f(3e-45), 7), lib.r_[0 : tiny : 4j]
"""


@pytest.mark.parametrize("expression", EXPRESSIONS.strip().splitlines())
def test_ranges_have_numpys_dtypes_and_values(expression):
    names = {"np": np, "f": np.float32, "tiny": 5e-324}
    bounds = np.array([0, 0.1, 0.3], np.float32)
    if "tiny" in expression:
        require_float64()
    # NumPy computes a range of float32 in float64.
    rtol = 2**-52 * lacks_float64()
    assert_like_numpy(
        lambda lib, x: eval(expression, names | {"lib": lib, "x": x}), bounds, rtol=rtol
    )
