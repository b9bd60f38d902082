"""Elementwise operations on quantized arrays."""

import math
import operator
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clarray as xp
from clarray.testing import quantized_dtypes
from tests import quantized_model as model
from tests.quantized_support import (
    EXAMPLES,
    FAMILIES,
    assert_codes,
    codes_of,
    from_codes,
    quantized_pairs,
)
from tests.support import assert_equal, random, shapes

OPERATORS = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
}
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
HOW_TO_CONVERT = r"dequantize\(x\)"


def modelled(name, a, b, first, second, result):
    dtypes = (result,) if name == "divide" else (first, second, result)
    return model.each(lambda x, y: getattr(model, name)(x, y, *dtypes), int, a, b)


def test_worked_fixed_point_examples():
    def q(*codes):
        return from_codes(codes, xp.qs8(4))

    assert_codes(q(100) + q(100), [127], xp.qs8(4))
    assert_codes(abs(q(-128)), [127], xp.qs8(4))
    assert_codes(q(24, 24) * q(3, -3), [5, -4], xp.qs8(4))
    assert_codes(q(-16, 1, 0, -1) / q(48, 0, 0, 0), [-5, 127, 127, -128], xp.qs8(4))


@pytest.mark.parametrize("family", FAMILIES)
@given(data=st.data())
def test_arithmetic_on_one_dtype_matches_the_model(family, data):
    dtype = data.draw(quantized_dtypes(family))
    shape = data.draw(shapes(max_rank=3, max_size=150))
    a, x = data.draw(quantized_pairs(shape, dtype))
    b, y = data.draw(quantized_pairs(shape[data.draw(st.integers(0, 1)) :], dtype))
    for name, function in OPERATORS.items():
        assert_codes(function(x, y), modelled(name, a, b, dtype, dtype, dtype), dtype)


@pytest.mark.parametrize(("dtype", "size"), list(zip(EXAMPLES, [512, 511, 511, 512], strict=True)))
def test_arithmetic_needs_no_float64_or_large_groups(small_gpu, dtype, size):
    a, b = random(size, dtype.storage), random(size, dtype.storage, 1)
    b[:9] = a[5:14] = dtype.zero_point
    x, y = from_codes(a, dtype), from_codes(b, dtype)
    for name, function in OPERATORS.items():
        assert_codes(function(x, y), modelled(name, a, b, dtype, dtype, dtype), dtype)


@pytest.mark.parametrize("scale", [2e-38, 1e-9, 2.0**-29, 1 / 3, 2.0**17, 1e30])
def test_division_holds_at_any_scale(scale):
    dtype = xp.qasymm8(scale, 3)
    a = np.uint8([0, 2, 3, 4, 5, 254, 255])
    x = from_codes(a, dtype)
    assert_codes(x[:, None] / x, modelled("divide", a[:, None], a, dtype, dtype, dtype), dtype)


@pytest.mark.parametrize("family", FAMILIES)
@given(data=st.data())
def test_negation_and_abs_match_the_model(family, data):
    dtype = data.draw(quantized_dtypes(family))
    a, x = data.draw(quantized_pairs(data.draw(shapes(max_size=300)), dtype))
    assert_codes(-x, model.each(lambda q: model.negative(q, dtype), int, a), dtype)
    assert_codes(abs(x), model.each(lambda q: model.absolute(q, dtype), int, a), dtype)


@pytest.mark.parametrize(
    ("name", "families"),
    [
        ("add", (xp.qasymm8, xp.qasymm8, xp.qasymm8)),
        ("subtract", (xp.qasymm8_signed, xp.qs16, xp.qasymm8)),
        ("multiply", (xp.qasymm8, xp.qasymm8_signed, xp.qasymm8_signed)),
        ("multiply", (xp.qs16, xp.qs16, xp.qs16)),
    ],
)
@given(data=st.data())
def test_out_and_out_dtype_requantize_as_the_model_does(name, families, data):
    first, second, result = (data.draw(quantized_dtypes(family)) for family in families)
    shape = data.draw(shapes(max_rank=3, max_size=150))
    a, x = data.draw(quantized_pairs(shape, first))
    b, y = data.draw(quantized_pairs(shape, second))
    expected = modelled(name, a, b, first, second, result)
    assert_codes(getattr(xp, name)(x, y, out_dtype=result), expected, result)
    out = data.draw(quantized_pairs(shape, result, broadcast=False)).array
    assert getattr(xp, name)(x, y, out=out) is out
    assert_codes(out, expected, result)


@pytest.mark.parametrize("dtype", [xp.qasymm8(0.125, 100), xp.qs16(6)])
@pytest.mark.parametrize("name", OPERATORS)
def test_a_scalar_that_the_dtype_holds_acts_as_an_array_of_it(dtype, name):
    x = from_codes(np.arange(256) - 100 * (dtype.zero_point == 0), dtype)
    for value in (0, 1, -2, 0.125, -0.5, 4):
        y = xp.full_like(x, value)
        assert_codes(OPERATORS[name](x, value), codes_of(OPERATORS[name](x, y)), dtype)
        assert_codes(OPERATORS[name](value, x), codes_of(OPERATORS[name](y, x)), dtype)


@pytest.mark.parametrize("family", [xp.qasymm8, xp.qs16])
@pytest.mark.parametrize("name", OPERATORS)
@given(data=st.data())
def test_other_scalars_are_not_rounded_or_saturated_first(family, name, data):
    dtype = data.draw(quantized_dtypes(family))
    value = data.draw((st.floats(-40, 40) | st.floats(-1e300, 1e300) | st.integers()).filter(bool))
    order = data.draw(st.sampled_from([1, -1]))
    codes = random(40, dtype.storage, data.draw(st.integers(0, 99))).tolist()
    codes = [code for code in codes if code != dtype.zero_point]
    result = OPERATORS[name](*(from_codes(codes, dtype), value)[::order])
    assert result.dtype == dtype
    step = Fraction(dtype.scale)
    allowed = 1 if name == "divide" and model.is_qs(dtype) else 0.5
    for code, found in zip(codes, codes_of(result).tolist(), strict=True):
        exact = OPERATORS[name](*((code - dtype.zero_point) * step, Fraction(value))[::order])
        assert abs(found - model.sat(exact / step + dtype.zero_point, dtype)) <= allowed + 1e-4


@pytest.mark.parametrize("dtype", [xp.qasymm8(0.25, 8), xp.qs16(2)])
def test_scalars_that_are_not_finite(dtype):
    x = xp.asarray([-1, 0, 1], dtype)
    bottom, zero, top = dtype.min_code, dtype.zero_point, dtype.max_code
    assert_codes(x + math.inf, [top] * 3, dtype)
    assert_codes(x - math.inf, [bottom] * 3, dtype)
    assert_codes(x * -math.inf, [top, zero, bottom], dtype)
    assert_codes(x / math.inf, [zero] * 3, dtype)
    assert_codes(x + math.nan, [zero] * 3, dtype)
    assert (x / 0.1)[2].item() == 10


def test_the_promotion_table():
    x, y = xp.asarray([1.5, -2], xp.qs8(4)), xp.asarray([0.3, 7], xp.qasymm8(0.1, 0))
    a, b = np.asarray(x), np.asarray(y)
    assert_equal(x + y, a + b)
    assert_equal(x * xp.asarray(b, xp.float16), a * b.astype("float16"))
    assert_equal(b - x, b - a)
    assert_equal(x + np.float32(100), a + 100)
    assert_equal(x + 1j, a + 1j)
    assert_equal(x**2, a**2)
    assert_equal(xp.add(x, x * 5, out_dtype=xp.float32), a + np.float32([7.5, -8]))
    if x.device.has_float64:
        assert_equal(y + xp.ones(2, xp.float64), b + np.ones(2))


@pytest.mark.parametrize("other", [np.int32([1]), np.uint8([1]), np.array([True]), np.int64(1)])
def test_integers_and_bools_are_refused(other):
    x = xp.ones(1, xp.qs8(4))
    for function in (xp.add, xp.less, xp.maximum, xp.pow, operator.iadd):
        with pytest.raises(TypeError, match=HOW_TO_CONVERT):
            function(x, other)
    with pytest.raises(TypeError, match=HOW_TO_CONVERT):
        xp.add(xp.asarray(other), 1, out=x)


def test_float_results_are_quantized_in_the_kernel(device):
    dtype = xp.qasymm8(0.02, 128)
    a, b = random(1000), random(1000, seed=1)
    x, y = xp.asarray(a), xp.asarray(b)
    with xp.profile() as launches:
        total = xp.add(x, y, out_dtype=dtype)
    assert len(launches.kernels) == 1
    assert_codes(total, model.each(lambda v: model.quantize(v, dtype), int, a + b), dtype)
    expected = model.each(lambda v: model.quantize(v, dtype), int, np.asarray(total) * b)
    total *= y
    assert_codes(total, expected, dtype)


@pytest.mark.parametrize("side", [2, 70])
def test_in_place_operators_read_first_and_keep_the_dtype(device, side):
    dtype, other = xp.qasymm8(0.1, 128), xp.qasymm8(0.3, 7)
    a = random((side, side), "uint8")
    x = from_codes(a, dtype)
    x += x.T.view(other)
    assert_codes(x, modelled("add", a, a.T, dtype, other, dtype), dtype)


def test_division_in_place_by_another_dtype():
    x = xp.asarray([3, -3, 1, 0, 5], xp.qs16(2))
    x /= xp.asarray([8, 8, 0, 0, -2], xp.qasymm8_signed(0.5, 1))
    assert_codes(x, [2, -2, 32767, 0, -10], xp.qs16(2))


@pytest.mark.parametrize("compare", COMPARISONS)
@given(data=st.data())
def test_comparisons_go_by_value(compare, data):
    first, second = (data.draw(quantized_dtypes(xp.qasymm8, min_scale=0.25)) for _ in range(2))
    a, b = np.arange(256, dtype="uint8"), random((9, 1), "uint8", data.draw(st.integers(0, 99)))
    values = model.each(lambda q: model.dequantize(q, first), "float32", a)
    x = from_codes(a, first)
    for dtype in (first, second):
        others = model.each(lambda q, dtype=dtype: model.dequantize(q, dtype), "float32", b)
        assert_equal(compare(x, from_codes(b, dtype)), compare(values, others))
    for scalar in (float(values[77]), float(values[77]) + 0.01, 10**6, -1e6, math.nan):
        assert_equal(compare(x, scalar), compare(values, np.float32(scalar)))


def test_choices_keep_the_dtype():
    dtype = xp.qasymm8_signed(0.1, -3)
    a, b = random(99, dtype.storage), random(99, dtype.storage, 1)
    x, y = from_codes(a, dtype), from_codes(b, dtype)
    low, high = model.quantize(-1.0, dtype), model.quantize(2.5, dtype)
    assert_codes(xp.maximum(x, y), np.maximum(a, b), dtype)
    assert_codes(xp.minimum(x, 0), np.minimum(a, dtype.zero_point), dtype)
    assert_codes(xp.where(a > b, x, -1), np.where(a > b, a, low), dtype)
    assert_codes(xp.clip(x, -1, 2.5), np.clip(a, low, high), dtype)
    assert_codes(xp.clip(x, max=2.5), np.minimum(a, high), dtype)
    assert_codes(xp.clip(x, -1e9), a, dtype)


def test_parameters_and_scalars_never_cause_a_build(unfused):
    def work(scale, zero, bits):
        x = xp.asarray(np.ones(64, "float32")).astype(xp.qasymm8(scale, zero))
        y = x.astype(xp.qs16(bits))
        for each in (x, y):
            results = (each + each, each * each, each / each, each * scale, each > zero, each.sum())
            xp.dequantize(results[0])
        xp.add(x, x, out_dtype=xp.qasymm8(scale * 3, 255 - zero))

    work(0.1, 5, 3)
    before = xp.cache_info().builds
    for parameters in ((1, 0, 15), (1e-20, 255, 1), (7.3, 128, 8)):
        work(*parameters)
    assert xp.cache_info().builds == before


def test_out_and_out_dtype_of_plain_arrays():
    a = np.int8([100, -100, 7])
    x = xp.asarray(a)
    assert_equal(xp.add(x, x, out_dtype=xp.int32), np.add(a, a, dtype="int32"))
    assert_equal(xp.multiply(x, 3, out_dtype="int32"), np.multiply(a, 3, dtype="int32"))
    out = xp.empty((2, 3), xp.int8)
    assert xp.subtract(x, 100, out=out) is out
    assert_equal(out, np.subtract(a, 100, out=np.empty((2, 3), "int8")))


def test_a_bad_out_is_refused():
    x = xp.ones(3, xp.qs8(4))
    with pytest.raises(TypeError, match="out must be a CLArray"):
        xp.add(x, x, out=np.ones(3))
    with pytest.raises(ValueError, match="but out_dtype is"):
        xp.add(x, x, out=x, out_dtype=xp.qs8(3))
    with pytest.raises(ValueError, match="does not fit"):
        xp.add(x, x, out=x[:2])
    with pytest.raises(ValueError, match="read-only"):
        xp.add(x, x, out=xp.broadcast_to(x, (2, 3)))
    with pytest.raises(TypeError, match="cannot be stored as int8"):
        xp.add(x, x, out_dtype=xp.int8)
    with pytest.raises(TypeError, match="only real numbers"):
        xp.add(x, 1j, out=x)
    with pytest.raises(ValueError, match=r"multiply: .* limit is 2\*\*30"):
        xp.multiply(x, x, out_dtype=xp.qasymm8(1e-20, 0))
