"""Forms of call, and types of error, that NumPy's tests of lib, linalg and fft rely on."""

from collections import namedtuple

import numpy as np
import pytest

import clarray as xp
from tests.like_numpy import assert_like_numpy

X = np.arange(1.0, 13).reshape(3, 4)

EXPRESSIONS = """
lib.percentile(x, 30, out=lib.zeros(1)), lib.nanquantile(x, 0.5, out=lib.zeros(1))
lib.nanvar(x * 1j, 1, complex), lib.nanstd(x * 1j, 1, complex), lib.nanvar(x * 1j, 1)
lib.iscomplexobj(Described(np.dtype("c8"))), lib.isrealobj(Described(np.dtype("f4")))
lib.subtract(x, 1, dtype=type(x.dtype))
lib.fft.fftn(x, s=(None, 2), axes=(0, 1)), lib.fft.irfftn(x, s=(2, None), axes=(0, 1))
"""
WRONG_INDICES = """
lib.take_along_axis(x, x, 1)
lib.take_along_axis(x, x > 1, 1)
lib.put_along_axis(x, x, 0, 1)
lib.insert(x, x[0], 0)
lib.delete(x, x[0])
"""


@pytest.mark.filterwarnings("ignore:Passing an array containing `None`:DeprecationWarning")
@pytest.mark.parametrize("expression", EXPRESSIONS.strip().splitlines())
def test_like_numpy(expression):
    names = {"np": np, "Described": namedtuple("Described", "dtype")}
    assert_like_numpy(lambda lib, x: eval(expression, names | {"lib": lib, "x": x}), X, atol=1e-13)


@pytest.mark.parametrize("expression", WRONG_INDICES.strip().splitlines())
@pytest.mark.parametrize(("lib", "error"), [(np, IndexError), (xp, IndexError), (xp, TypeError)])
def test_indices_that_are_not_integers(expression, lib, error):
    with pytest.raises(error):
        eval(expression, {"lib": lib, "x": lib.array(X)})
