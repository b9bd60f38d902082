"""The functions of `polynomial`."""

import numpy as np
import pytest

import clarray as xp
from tests.like_numpy import assert_like_numpy, assert_same

X = np.array([[0.5, -1.0], [2.0, 3.0]])
EXPRESSIONS = """
p.polyval(x, [1, 2, 3]), p.polyval(2, x), p.polyval(x[0], x), p.polyval(x[0], x, False)
p.polyval(x, 4), p.polyvalfromroots(x, [1, 2]), p.polyvalfromroots(x[0], x, False)
p.polyvander(x, 2), p.polyvander(3, 0), p.polycompanion([1, 2, 4, 0]), p.polycompanion(x[0])
u.as_series([[1, 0], x[0], 3]), u.as_series([[1, 0]], False), u.trimseq(x[0] * [1, 0])
u.trimseq(x[0] * 0), u.trimcoef([0, 2, 0.5, 0], 0.5), u.trimcoef([0, 0])
"""


@pytest.mark.parametrize("source", EXPRESSIONS.strip().splitlines())
def test_expressions(source):
    def code(lib, x):
        return eval(source, {"p": lib.polynomial.polynomial, "u": lib.polynomial.polyutils, "x": x})

    assert_like_numpy(code, X, rtol=1e-15)


def test_fits():
    def fits(lib, x, y):
        fit = lib.polynomial.polynomial.polyfit
        series, (residuals, rank, singular_values, _) = fit(x, y, 2, full=True, w=x + 1)
        return [fit(x, y[:, 0], 1), series, residuals, rank, singular_values]

    assert_like_numpy(fits, np.arange(6.0), np.sqrt(np.arange(12.0)).reshape(6, 2), rtol=1e-10)


@pytest.mark.parametrize(
    "call",
    [
        lambda lib: lib.polynomial.polyvander([1], -1),
        lambda lib: lib.polynomial.polycompanion([1, 0]),
        lambda lib: lib.polynomial.polyvalfromroots([1], [1], tensor=False),
        lambda lib: lib.polyutils.as_series([[]]),
        lambda lib: lib.polyutils.trimcoef([1], -1),
    ],
)
def test_errors(call):
    with pytest.raises(ValueError, match=r"^\w+: "):
        call(xp.polynomial)


def test_quantized_arrays_give_their_values():
    x = xp.asarray([0.5, 2], xp.qasymm8(0.5, 9))
    assert_same(xp.polynomial.polynomial.polyval(x, x), np.float32([1.5, 4.5]))
