"""Every elementwise function against NumPy: views, broadcasting, dtypes and integer edges."""

import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clarray as xp
from tests.device_needs import flushes, held_dtype
from tests.support import DTYPES, assert_close, assert_equal, pairs, random, shapes, wide

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# The dtype that each function meets views in. Each further one would cost several builds.
EXACT = {
    "abs": "int16",
    "add": "complex64",
    "bitwise_and": "bool",
    "bitwise_invert": "uint64",
    "bitwise_left_shift": "uint8",
    "bitwise_or": "int32",
    "bitwise_right_shift": "int8",
    "bitwise_xor": "uint16",
    "ceil": "float32",
    "conj": "complex128",
    "copysign": "float16",
    "equal": "complex64",
    "floor": "float64",
    "floor_divide": "int64",
    "greater": "uint32",
    "greater_equal": "float16",
    "imag": "complex64",
    "isfinite": "float64",
    "isinf": "float16",
    "isnan": "float32",
    "less": "float64",
    "less_equal": "int8",
    "logical_and": "bool",
    "logical_not": "bool",
    "logical_or": "bool",
    "logical_xor": "bool",
    "maximum": "float32",
    "minimum": "uint8",
    "multiply": "int32",
    "negative": "uint32",
    "nextafter": "float32",
    "not_equal": "int16",
    "positive": "int64",
    "real": "complex128",
    "remainder": "int16",
    "round": "float32",
    "sign": "float32",
    "signbit": "float64",
    "square": "int8",
    "subtract": "float64",
    "trunc": "float16",
}
ROUNDED = [
    *("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cos", "cosh", "divide", "exp"),
    *("expm1", "hypot", "log", "log1p", "log2", "log10", "logaddexp", "pow", "reciprocal", "sin"),
    *("sinh", "sqrt", "tan", "tanh"),
]
COVERS = [*EXACT, *ROUNDED, "clip"]


def operand_count(name):
    return getattr(getattr(np, name), "nin", 1)


def mixed(shape, dtype, seed):
    """Return random values of which a third are special, or small enough to tie and to shift by."""
    values, rng = random(shape, dtype, seed), np.random.default_rng(seed + 1)
    if values.dtype.kind in "fc":
        common = np.array([0.0, -0.0, 0.5, -1.0, 1.5, 2.5, np.inf, -np.inf, np.nan])
    else:
        common = np.array([0, 1, 2, 7, 8, -1])
    return np.where(
        rng.random(shape) < 1 / 3, rng.choice(common, shape).astype(values.dtype), values
    )


@st.composite
def operands(draw, count, dtype):
    """Draw views that broadcast together."""
    shape = draw(shapes())
    kept = st.tuples(*(st.sampled_from([side, side, side, 1]) for side in shape))
    others = [draw(kept)[draw(st.integers(0, 1)) :] for _ in range(count - 1)]
    return [draw(pairs(each, dtype, mixed)) for each in draw(st.permutations([shape, *others]))]


@pytest.mark.parametrize("name", EXACT)
@given(data=st.data())
def test_exact_functions(device, name, data):
    hosts, arrays = zip(*data.draw(operands(operand_count(name), EXACT[name])), strict=True)
    expected = getattr(np, name)(*hosts)
    if name == "nextafter" and flushes(expected.dtype):
        # The neighbours of zero are then normal numbers.
        tiny = np.copysign(np.finfo(expected.dtype).tiny, expected)
        expected = np.where((abs(expected) < abs(tiny)) & (expected != 0), tiny, expected)
    assert_equal(getattr(xp, name)(*arrays), expected)


@pytest.mark.parametrize("name", ROUNDED)
@given(data=st.data())
def test_rounded_functions(device, name, data):
    hosts, arrays = zip(*data.draw(operands(operand_count(name), "float32")), strict=True)
    # NumPy takes a repeated exponent of 0.5 for sqrt, which differs at minus infinity.
    hosts = [wide(host).copy() for host in np.broadcast_arrays(*hosts)]
    expected = np.float_power(*hosts) if name == "pow" else getattr(np, name)(*hosts)
    # logaddexp adds terms of about 1 that may cancel.
    scale = 1.0 if name == "logaddexp" else 0.0
    assert_close(getattr(xp, name)(*arrays), expected, "float32", scale=scale)


@given(drawn=operands(3, "float32"))
def test_clip(device, drawn):
    hosts, arrays = zip(*drawn, strict=True)
    assert_equal(xp.clip(*arrays), np.minimum(np.maximum(hosts[0], hosts[1]), hosts[2]))


@pytest.mark.parametrize(
    ("low", "high"), [(None, None), (-5, None), (None, 9), (9, -5), (-5, 9), (None, 0.5)]
)
def test_clip_to_scalars(low, high):
    x = random(100, "int8")
    expected = x if low is high is None else np.clip(x, low, high)
    assert_equal(xp.clip(xp.asarray(x), min=low, max=high), expected)


def test_clip_to_bounds_past_the_dtype():
    x = np.array([-128, 0, 127], np.int8)
    assert_equal(xp.clip(xp.asarray(x), -1000, 1000), x)
    low = np.array([1000, -1000, 0], np.int16)
    assert_equal(xp.clip(xp.asarray(x), low), np.array([1000, 0, 127], np.int16))


@pytest.mark.parametrize("name", sorted({*EXACT, *ROUNDED}))
def test_result_dtypes_and_refusals(name):
    # Empty arrays need no kernel, so every pair of dtypes can be tried.
    empty = [(np.empty(0, dtype), xp.empty(0, dtype)) for dtype in DTYPES]
    binary = operand_count(name) == 2
    for chosen in [(x, y) for x in empty for y in empty] if binary else [(x,) for x in empty]:
        hosts, arrays = zip(*chosen, strict=True)
        kinds = {host.dtype.kind for host in hosts}
        try:
            expected = getattr(np, name)(*hosts).dtype
        except TypeError:
            expected = None
        if name in ("ceil", "floor", "round", "trunc") and kinds <= set("biu"):
            expected = hosts[0].dtype
        if expected is None:
            with pytest.raises(TypeError, match=f"{name} is not defined for"):
                getattr(xp, name)(*arrays)
        else:
            assert getattr(xp, name)(*arrays).dtype == held_dtype(expected)


@pytest.mark.parametrize("dtype", ["int8", "uint64"])
@pytest.mark.parametrize("name", ["abs", "negative", "sign", "square", "isinf"])
def test_integer_extremes(name, dtype):
    limits = np.iinfo(dtype)
    x = np.array([limits.min, limits.min + 1, 0, 1, 2, limits.max - 1, limits.max], dtype)
    assert_equal(getattr(xp, name)(xp.asarray(x)), getattr(np, name)(x))


def test_integer_reciprocals_round_towards_zero():
    assert xp.reciprocal(xp.asarray([-2, -1, 0, 1, 2])).tolist() == [0, -1, 0, 1, 0]
    assert xp.reciprocal(xp.asarray([0, 1, 255], xp.uint8)).tolist() == [0, 1, 0]


@pytest.mark.parametrize("function", [xp.pow, operator.pow, operator.ipow])
@pytest.mark.parametrize("exponent", [-1, np.int8(-2)])
def test_integer_to_a_negative_scalar_power_raises(function, exponent):
    with pytest.raises(ValueError, match=f"pow: .* negative integer power {exponent}"):
        function(xp.asarray([1, 2]), exponent)


def test_logical_functions_take_any_dtype():
    x, y = np.array([0, 0, np.nan, -0.5]), np.array([0, 1j, 0, 2])
    assert_equal(xp.logical_xor(xp.asarray(x), xp.asarray(y)), np.logical_xor(x, y))


def test_real_and_imag_write_through():
    z = xp.asarray([1 + 2j, 3 + 4j, 5 + 6j])
    xp.real(z[1:])[0] = 7
    xp.imag(z[::-1])[0] = 8
    assert z.tolist() == [1 + 2j, 7 + 4j, 5 + 8j]


def test_a_real_array_has_read_only_zeros_for_imag():
    zeros = xp.imag(xp.ones((2, 3), xp.float32))
    assert_equal(zeros, np.zeros((2, 3), np.float32))
    with pytest.raises(ValueError, match="read-only"):
        zeros[0] = 1


@pytest.mark.parametrize("name", ["pow", "atanh", "tanh"])
def test_complex_functions_need_no_float64(small_gpu, name):
    hosts = [random(100, "complex64", seed) for seed in range(operand_count(name))]
    found = getattr(xp, name)(*map(xp.asarray, hosts))
    # The error of a power grows with its logarithm.
    ulps = 32 if name == "pow" else 4
    assert_close(found, getattr(np, name)(*map(wide, hosts)), "complex64", ulps)


def test_integers_give_float32_without_float64(small_gpu):
    assert_close(xp.sqrt(xp.asarray([2, 9])), np.sqrt([2, 9]), "float32")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: xp.clip(xp.empty(3), xp.empty(4)), ValueError, r"clip: shapes \(3,\).*\(4,\)"),
        (lambda: xp.clip(xp.empty(3, "uint8"), 300), OverflowError, "clip: 300 .* uint8"),
        (lambda: xp.sin("text"), TypeError, "sin: dtype"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()
