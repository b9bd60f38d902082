"""Floating-point functions over their whole range, and at zeros, infinities and NaN."""

import cmath
from math import factorial, inf, nan, pi

import numpy as np
import pytest

import clarray as xp
from tests.device_needs import flushes, kept, tolerance
from tests.support import assert_equal

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

TRANSCENDENTAL = [
    *("acos", "acosh", "asin", "asinh", "atan", "atanh", "cos", "cosh", "exp", "expm1", "log"),
    *("log1p", "log2", "log10", "sin", "sinh", "sqrt", "tan", "tanh"),
]
# Where the standard's special cases are not C's, or NumPy does not follow them.
COMPLEX_SPECIAL_CASES = {
    "acosh": [(complex(0, nan), complex(nan, pi / 2)), (complex(-inf, 0), complex(inf, pi))],
    "expm1": [
        (complex(-0.0, 0), complex(0, 0)),
        (complex(inf, 0), complex(inf, 0)),
        (complex(inf, 2), complex(-inf, inf)),
        (complex(-inf, 4), complex(-1, -0.0)),
        (complex(-inf, inf), complex(-1, 0)),
        (complex(-inf, nan), complex(-1, 0)),
        (complex(inf, nan), complex(inf, nan)),
        (complex(nan, 0), complex(nan, 0)),
        (complex(0.5, inf), complex(nan, nan)),
    ],
    "sign": [
        (complex(-0.0, -0.0), complex(0, 0)),
        (complex(inf, nan), complex(nan, nan)),
        (complex(2, -inf), complex(0, -1)),
    ],
    "tanh": [
        (complex(inf, 0), complex(1, 0)),
        (complex(inf, 2), complex(1, 0)),
        (complex(nan, 0), complex(nan, 0)),
        (complex(-inf, -2), complex(-1, -0.0)),
        (complex(0, inf), complex(0, nan)),
        (complex(0, nan), complex(0, nan)),
    ],
}


def special_values(dtype):
    limits = np.finfo(dtype)
    sizes = [0, limits.smallest_subnormal, limits.tiny, limits.eps, 0.5, 1, 2, 3, 100, limits.max]
    sizes = np.array([*sizes, inf, nan], limits.dtype)
    return kept(np.concatenate([sizes, -sizes]))


def special_pairs(dtype):
    return [each.ravel() for each in np.meshgrid(special_values(dtype), special_values(dtype))]


def hard_values(dtype, seed, count=1000):
    """Return finite values of every magnitude, shuffled so that each vector has a mix of them."""
    rng, limits = np.random.default_rng(seed), np.finfo(dtype)
    families = [
        2.0 ** rng.uniform(limits.minexp - limits.nmant, limits.maxexp - 1, count),
        2.0 ** rng.uniform(-12, min(70, limits.maxexp - 1), count),
        rng.uniform(0, 4, count),
        1 + rng.standard_normal(count) * 2.0 ** rng.uniform(-limits.nmant, 0, count),
        rng.uniform(0.98, 1.02, count) * np.log(limits.max),
        rng.uniform(0.1, 1, count) * limits.max,
    ]
    sizes = rng.permutation(np.concatenate(families))
    if flushes(dtype):
        sizes = np.where(abs(sizes) < limits.tiny, limits.tiny, sizes)
    return (sizes * rng.choice([-1, 1], sizes.size)).astype(limits.dtype)


def joined(real, imag):
    """Make complex numbers with no arithmetic, which would spoil infinities and signed zeros."""
    return np.stack([real, imag], -1).view(np.result_type(real, np.complex64))[:, 0]


def hard_complex_values(dtype, seed):
    circle = np.exp(1j * np.random.default_rng(seed).uniform(-pi, pi, 1000)).astype(dtype)
    return np.concatenate([joined(hard_values(dtype, seed), hard_values(dtype, seed + 1)), circle])


def precise(x):
    return x.astype(np.result_type(x, np.longdouble))


def assert_within(ulps, found, expected, scale=None):
    """Require real values within `ulps` spacings of the floats around `expected`, or `scale`."""
    limits, rounded = np.finfo(found.dtype), expected.astype(found.dtype)
    size = np.clip(abs(expected if scale is None else scale), limits.tiny, limits.max)
    spacing = np.ldexp(np.longdouble(limits.eps), np.frexp(size)[1] - 1)
    near = abs(found - expected) <= ulps * spacing
    if flushes(found.dtype):
        # Any term below the normal numbers may be lost.
        near |= abs(found - expected) < limits.tiny + ulps * spacing
    np.testing.assert_array_equal(np.where(near, rounded, found), rounded)


def assert_signs_agree(found, expected):
    known = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(found[known]), np.signbit(expected[known]))


def computed(name, *hosts):
    return np.asarray(getattr(xp, name)(*map(xp.asarray, hosts)))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", TRANSCENDENTAL)
def test_real_functions(name, dtype):
    x = np.concatenate([special_values(dtype), hard_values(dtype, 0)])
    found, expected = computed(name, x), getattr(np, name)(precise(x))
    assert_within(4, found, expected)
    assert_signs_agree(found, expected)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["atan2", "divide", "hypot", "logaddexp", "pow"])
def test_real_functions_of_two_operands(name, dtype):
    x, y = np.concatenate([special_pairs(dtype), [hard_values(dtype, n) for n in (0, 1)]], axis=1)
    found, expected = computed(name, x, y), getattr(np, name)(precise(x), precise(y))
    if name == "logaddexp":
        # The larger operand and a logarithm are added, and may cancel.
        assert_within(4, found, expected, np.maximum(abs(expected), abs(np.maximum(x, y))))
    else:
        assert_within(4, found, expected)
        assert_signs_agree(found, expected)


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_a_large_angle_leaves_the_other_lanes_alone(device, name):
    x = np.tile(np.linspace(0.001, 3, 16, dtype=np.float32), (5, 16, 1))
    for lane in range(16):
        x[:, lane, lane] = [2.0**22, 2.0**23, -1e30, inf, nan]
    assert_within(4, computed(name, x), getattr(np, name)(precise(x)))


@pytest.mark.parametrize("exponent", [2, 0.5])
def test_squares_and_square_roots_by_pow_are_exact(exponent):
    x = abs(hard_values("float32", 0))
    expected = x * x if exponent == 2 else np.sqrt(x)
    found = np.asarray(xp.asarray(x) ** exponent)
    np.testing.assert_array_equal(kept(found), kept(expected), strict=True)


@pytest.mark.parametrize("name", ["sin", "exp", "round", "sign"])
def test_every_float16(name):
    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    assert_within(0.51, computed(name, x), getattr(np, name)(x.astype(np.float64)))


@pytest.mark.parametrize("towards", [-inf, 0, 1, inf, nan])
def test_nextafter_steps_through_every_float16(device, towards):
    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    y = np.full_like(x, towards)
    found, expected = computed("nextafter", x, y), np.where(x == y, y, np.nextafter(x, y))
    np.testing.assert_array_equal(found, expected, strict=True)
    assert_signs_agree(found, expected)


@pytest.mark.parametrize("name", ["copysign", "nextafter", "remainder", "floor_divide"])
def test_exact_functions_of_special_values(name):
    x, y = special_pairs("float32")
    found, expected = computed(name, x, y), getattr(np, name)(x, y)
    if name == "floor_divide":
        # With an infinity, the standard prefers this to Python's result.
        expected = np.where(np.isinf(x) | np.isinf(y), np.floor(x / y), expected)
    # A step from or to a subnormal number that the device lacks may end on either side of those.
    is_known = (kept(expected) == expected) | np.isnan(expected)
    np.testing.assert_array_equal(found[is_known], expected[is_known], strict=True)
    assert_signs_agree(found, expected)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("name", sorted({*TRANSCENDENTAL} - {"expm1", "log1p"}))
def test_each_part_of_complex_functions(name, dtype):
    x = np.concatenate([joined(*special_pairs(dtype)), hard_complex_values(dtype, 0)])
    if name in ("acosh", "tan", "tanh"):
        # C libraries differ on a zero beside a NaN or an infinity; the table above has those.
        x = x[np.isfinite(x) | ((x.real != 0) & (x.imag != 0))]
    found, expected = computed(name, x), getattr(np, name)(precise(x))
    # Beside a NaN, and for exp at infinity, the standard leaves signs open.
    signed = ~(np.isnan(x) | np.isnan(expected) | (np.isinf(x.real) & np.isinf(x.imag)))
    if name in ("tan", "tanh"):
        # At infinity C gives the zero the sign of a sine, and the standard does not.
        signed &= np.isfinite(x)
    for part in (np.real, np.imag):
        assert_within(8, abs(part(found)), abs(part(expected)))
        assert_signs_agree(part(found)[signed], part(expected)[signed])


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("name", ["expm1", "log1p", "sign", "abs", "reciprocal", "divide"])
def test_complex_functions_by_their_modulus(name, dtype):
    hosts = [hard_complex_values(dtype, 0)]
    if name == "divide":
        hosts.append(hard_complex_values(dtype, 2))
    wide = [precise(host) for host in hosts]
    expected = getattr(np, name)(*wide)
    if name in ("expm1", "log1p"):
        # Near zero NumPy's own cancel, so they give way to the series.
        series = {"expm1": factorial, "log1p": lambda n: n * (-1) ** (n + 1)}[name]
        near_zero = sum(wide[0] ** n / series(n) for n in range(20, 0, -1))
        expected = np.where(abs(wide[0]) < 0.1, near_zero, expected)
    found = computed(name, *hosts)
    for part in (np.real, np.imag):
        assert_within(6, part(found), part(expected), abs(expected))


def test_log1p_keeps_a_tiny_real_part():
    # |1 + x|^2 is 1 + 2^-82, because the terms in 2^-40 cancel.
    x = np.array([complex(-(2.0**-41), 2.0**-20)])
    assert_within(4, computed("log1p", x).real, np.array([2.0**-83]))


@pytest.mark.parametrize("name", COMPLEX_SPECIAL_CASES)
def test_complex_special_cases(name):
    x, expected = map(np.array, zip(*COMPLEX_SPECIAL_CASES[name], strict=True))
    found = computed(name, x)
    for part in (np.real, np.imag):
        assert_within(1, part(found), part(expected))
        assert_signs_agree(part(found), part(expected))


@pytest.mark.parametrize("name", ["isfinite", "isinf", "isnan", "round"])
def test_exact_functions_of_special_complex_values(name):
    x = joined(*special_pairs("complex64"))
    assert_equal(getattr(xp, name)(xp.asarray(x)), getattr(np, name)(x))


def test_complex_powers():
    x = np.array([1j, 1 + 1j, 2j, 0, 0, 0, complex(inf, 1), complex(nan, 1)])
    y = np.array([2, 7, -2, 0, 2.5, -1, 1, 0], np.complex128)
    expected = [-1, 8 - 8j, -0.25, 1, 0, complex(nan, nan), complex(inf, 1), 1]
    np.testing.assert_array_equal(computed("pow", x, y), expected)
    found = computed("pow", np.array([-8 + 0j]), np.array([1 / 3 + 0j]))
    assert cmath.isclose(found[0], complex(1, 3**0.5), rel_tol=tolerance(1e-15))
