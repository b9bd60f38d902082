"""The functions and classes of `polynomial`."""

import pickle
import re

import numpy as np
import pytest

import clarray as xp
from tests.device_needs import lacks_float64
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


BASES = {
    "poly": ("polynomial", "Polynomial"),
    "cheb": ("chebyshev", "Chebyshev"),
    "leg": ("legendre", "Legendre"),
    "lag": ("laguerre", "Laguerre"),
    "herm": ("hermite", "Hermite"),
    "herme": ("hermite_e", "HermiteE"),
}
C = np.array([1.0, -2.0, 0.5, 3.0, 2.0])
# Whether real roots have a complex dtype depends on the basis and on the version of NumPy.
IN_EVERY_BASIS = """
add(c, [1, 2]), sub(c, c), sub([1], c), mul(c, c[:3]), mulx(c), mulx([0]), pow(c[:2], 3)
div(c, c[:3]), div(c[:2], c), div(c, 2), fromroots(c), fromroots([]), companion(c), companion(c[:2])
der(c), der(c, 2, 0.5), der(c, 7), der(x, axis=1), int(c), int(c, 2, [1, 2], -1, 2), int([0], 2, 1)
int(x, axis=1), val(x, c), val(c, x), vander(x, 4), val2d(c, c, x), grid2d(c, c[:2], x)
val3d(c, c, c, x[None]), grid3d(c, c, 2.0, x[None]), roots(c[:2]), roots([1])
line(3.0, 2), fit(c, c * c, 3), fit(c, c * c, [3, 0], w=c), roots(fromroots(c)) + 0j
"""
OF_EVERY_CLASS = """
p + q, 1 - p, p * q, c[:2] * p, p / 2, p // q, p % q, -p, q**3, p(q), p.deriv(2), p.integ(2, [1], 1)
p.convert(), p.convert([0, 1], lib.polynomial.Legendre), kind.cast(p), p.cutdeg(2), p.trim(2.5)
kind.fit(c, c * c, 2), kind.fromroots(c, None), kind.identity([1, 4]), kind.basis(3), p.copy()
"""


@pytest.mark.parametrize("prefix", BASES)
def test_the_functions_of_each_basis(prefix):
    def code(lib, c, x):
        module = getattr(lib.polynomial, BASES[prefix][0])
        names = {name.removeprefix(prefix): getattr(module, name) for name in module.__all__}
        return [eval(line, names | {"c": c, "x": x}) for line in IN_EVERY_BASIS.strip().split("\n")]

    assert_like_numpy(code, C, X, rtol=1e-10, atol=1e-11)


@pytest.mark.parametrize("name", [name for _, name in BASES.values()])
def test_the_classes(name):
    def code(lib, c):
        kind = getattr(lib.polynomial, name)
        p, q = kind(c, [0, 3]), kind(c[:2], [0, 3])
        names = {"lib": lib, "kind": kind, "p": p, "q": q, "c": c}
        made = [s for line in OF_EVERY_CLASS.strip().split("\n") for s in eval(line, names)]
        texts = [str(p), repr(q)]
        if lacks_float64():
            # NumPy's domain and window are float64 whatever the coefficients are.
            texts = [re.sub(r"(?<=\.\d{6})\d+|, dtype=float32", "", x) for x in texts]
        facts = [*texts, p.degree(), p == q, pickle.loads(pickle.dumps(p)) == p]
        values = [p(c), p(2), q.roots(), p.linspace(4), p.mapparms()]
        return [facts, values, [(type(s).__name__, s.coef, s.domain, s.window) for s in made]]

    assert_like_numpy(code, C, rtol=1e-10, atol=1e-11)


def test_chebyshev_interpolation():
    assert_like_numpy(
        lambda lib: lib.polynomial.Chebyshev.interpolate(lib.sqrt, 5, [1, 2]).coef, atol=1e-14
    )


def test_series_that_do_not_match_are_not_combined():
    p = xp.polynomial.Polynomial([1, 2])
    with pytest.raises(TypeError, match="classes"):
        p + xp.polynomial.Chebyshev([1, 2])
    with pytest.raises(TypeError, match="domains"):
        p * xp.polynomial.Polynomial([1, 2], [0, 1])
    with pytest.raises(ZeroDivisionError):
        p // 0
