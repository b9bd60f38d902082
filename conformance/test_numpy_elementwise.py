"""The elementwise functions that NumPy has beyond the standard."""

import mpmath
import numpy as np
import pytest

import clarray as xp
from conformance.test_accuracy import hard_values, special_pairs, special_values
from tests.device_needs import as_held, lacks_float64, underflow, widest
from tests.like_numpy import assert_like_numpy, assert_same
from tests.support import assert_close, random

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

ALIASES = {
    **{f"arc{name}": f"a{name}" for name in ("cos", "cosh", "sin", "sinh", "tan", "tan2", "tanh")},
    **{name: f"bitwise_{name}" for name in ("invert", "left_shift", "right_shift")},
    "absolute": "abs",
    "around": "round",
    "bitwise_not": "bitwise_invert",
    "conjugate": "conj",
    "degrees": "rad2deg",
    "mod": "remainder",
    "power": "pow",
    "radians": "deg2rad",
    "true_divide": "divide",
}
EXACT = ("deg2rad", "fabs", "fmax", "fmin", "fmod", "frexp", "heaviside", "modf", "rad2deg", "rint")
ROUNDED = ("cbrt", "exp2", "float_power", "logaddexp2")
INTEGRAL = ("bitwise_count", "divmod", "fmod", "gcd", "lcm")
POINTWISE = ("angle", "fix", "iscomplex", "isneginf", "isposinf", "isreal", "nan_to_num", "sinc")
COVERS = (
    *(*ALIASES, *EXACT, *ROUNDED, *INTEGRAL, *POINTWISE),
    *("errstate", "geterr", "i0", "ldexp", "real_if_close", "seterr", "spacing", "unwrap"),
)

FLOAT = widest(float)
FLOATS = [
    np.concatenate([special, hard_values(FLOAT, seed, 100)])
    for seed, special in enumerate(special_pairs(FLOAT))
]
EPSILON = np.finfo(FLOAT).eps


def test_aliases_are_the_same_functions():
    assert all(getattr(xp, alias) is getattr(xp, name) for alias, name in ALIASES.items())


@pytest.mark.parametrize("name", [*EXACT, "spacing"])
def test_exact_functions(name):
    operands = FLOATS[: getattr(np, name).nin]
    assert_like_numpy(lambda m, *x: getattr(m, name)(*x), *operands, atol=underflow())


@pytest.mark.parametrize("name", ROUNDED)
def test_rounded_functions(name):
    operands = FLOATS[: getattr(np, name).nin]
    expected = getattr(np, name)(*(x.astype(np.longdouble) for x in operands)).astype("float64")
    scale = float(name == "logaddexp2")
    assert_close(getattr(xp, name)(*operands), expected, "float64", scale=scale)


@pytest.mark.parametrize("name", INTEGRAL)
def test_integer_functions(name):
    values = np.array([0, 1, -1, 12, -18, 2**63 - 1, -(2**63), *random(9, "int64")])
    operands = np.meshgrid(values, values)[: getattr(np, name).nin]
    assert_like_numpy(lambda m, *x: getattr(m, name)(*x), *operands)


def test_ldexp():
    exponents = np.array([0, 1, -1, 53, 1023, 1024, -1074, -1075, 2097, 2**40, -(2**40)])
    assert_like_numpy(
        lambda m, x, e: m.ldexp(x[:, None], e), FLOATS[0], exponents, atol=underflow()
    )
    with pytest.raises(TypeError, match="ldexp"):
        xp.ldexp(1.0, 0.5)


def test_i0():
    largest = int(np.log(np.finfo(FLOAT).max))
    x = np.concatenate([np.linspace(-12, 12, 193), np.geomspace(12, largest, 50), [np.nan]])
    x = as_held(x)
    with mpmath.workdps(30):
        expected = [float(mpmath.besseli(0, each)) for each in x[:-1].tolist()]
    assert_close(xp.i0(x), [*expected, np.nan], "float64")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("name", POINTWISE)
def test_functions_that_are_not_ufuncs(name):
    # NumPy takes integers in float64, where the zeros of `sinc` are nearer to 0.
    close = {"rtol": 4 * EPSILON, "atol": EPSILON * (name == "sinc" and lacks_float64())}
    for x in (special_values(FLOAT), np.arange(-2, 3), 2.5):
        assert_like_numpy(lambda m, x: m.asarray(getattr(m, name)(x)), x, **close)


def test_complex_operands():
    def calls(m, z):
        near = m.real(z) + 1e-15j
        tests = m.isreal(z), m.iscomplex(z), m.real_if_close(near), m.real_if_close(near, 1e-16)
        return *tests, m.angle(z, deg=True), m.nan_to_num(z, False, 2, posinf=9)

    assert_like_numpy(calls, np.array([1, -1j, complex(np.inf, np.nan), -2 + 1j]), rtol=4 * EPSILON)


def test_unwrap():
    def calls(m, x, whole):
        by_period = [m.unwrap(whole, period=period) for period in (4, 5, 4.0)]
        return m.unwrap(x), m.unwrap(x, 5, 0), m.unwrap(x[:, :1]), *by_period

    whole = np.array([0, 2, 0, 3, 9, -4, -2])
    assert_like_numpy(calls, random((3, 9), "float64") * 4, whole, atol=1e-13)


def test_round_and_clip():
    def calls(m, x, whole):
        rounded = [m.round(each, places) for each in (x, whole) for places in (2, -1)]
        return *rounded, m.clip(x, a_min=0, a_max=9), m.clip(x, -5, None, x), m.round(x, 1, x)

    assert_like_numpy(calls, random(40, "float64") * 30, np.arange(-25, 40, 5))


def test_error_modes():
    before = xp.geterr()
    with xp.errstate(divide="ignore"):
        assert xp.geterr() == before | {"divide": "ignore"}
    assert xp.seterr(**xp.seterr(all="ignore")) == dict.fromkeys(before, "ignore")
    assert xp.geterr() == before
    with pytest.raises(ValueError, match="over='raise'"):
        xp.errstate(over="raise")


def test_quantized_arrays_count_by_value():
    values = np.float32([1.5, -0.25, 30])
    q = xp.asarray(values, xp.qasymm8(0.25, 7))
    for call in (lambda m, x: m.sinc(x), lambda m, x: m.fabs(x), lambda m, x: m.round(x, 1)):
        assert_same(call(xp, q), call(np, values), atol=1e-6)
    with pytest.raises(TypeError, match=r"dequantize\(x\)"):
        xp.gcd(q, q)
