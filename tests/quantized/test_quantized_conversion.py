"""The quantized dtypes, and conversion to, from and between them."""

import copy
import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clarray as xp
from clarray._types import quantized
from clarray.testing import quantized_dtypes
from tests import quantized_model as model
from tests.quantized_support import (
    ASYMMETRIC,
    EXAMPLES,
    FAMILIES,
    FIXED,
    assert_codes,
    codes_of,
    from_codes,
    quantized_pairs,
)
from tests.support import assert_equal, random, shapes

TINY, HUGE = float(np.finfo(np.float32).smallest_normal), float(np.finfo(np.float32).max)
SPECIAL = [0.0, -0.0, math.inf, -math.inf, math.nan, HUGE, -HUGE, TINY, TINY / 2, -1e-45, 1e10]


def test_dtypes_are_frozen_values():
    dtype = xp.qasymm8(0.1, np.uint8(7))
    assert (dtype.scale, dtype.zero_point) == (float(np.float32(0.1)), 7)
    assert (dtype.kind, dtype.name, dtype.storage, dtype.itemsize) == ("q", "qasymm8", "uint8", 1)
    assert (xp.qs16(9).frac_bits, xp.qs16(9).scale, xp.qs16(9).zero_point) == (9, 1 / 512, 0)
    assert len({dtype, xp.qasymm8(scale=np.float32(0.1), zero_point=7)}) == 1
    assert len({xp.qs8(4), xp.qs16(4), xp.qasymm8_signed(1 / 16, 0), xp.qasymm8(1 / 16, 0)}) == 4
    assert dtype != np.dtype("uint8")
    assert np.dtype("uint8") != dtype
    for name in ("scale", "zero_point", "name", "anything"):
        with pytest.raises(AttributeError):
            setattr(dtype, name, 1)
    assert repr(dtype) == "qasymm8(scale=0.1, zero_point=7)"
    assert str(xp.qs8(4)) == "qs8(frac_bits=4)"


@given(quantized_dtypes(min_scale=TINY, max_scale=HUGE))
def test_dtypes_survive_repr_and_pickle(dtype):
    assert eval(repr(dtype), vars(xp)) == dtype
    assert pickle.loads(pickle.dumps(dtype)) == copy.deepcopy(dtype) == dtype


@pytest.mark.parametrize("family", ASYMMETRIC)
@pytest.mark.parametrize("scale", [0, -1.0, math.nan, math.inf, 1e-39, 1e39, 10**400, "1", None])
def test_bad_scales_are_refused(family, scale):
    with pytest.raises(ValueError, match=r"scale must be .* from 1.1754944e-38 to 3.4028235e\+38"):
        family(scale, 0)


@pytest.mark.parametrize(
    ("make", "low", "high"),
    [
        (lambda zero: xp.qasymm8(1, zero), 0, 255),
        (lambda zero: xp.qasymm8_signed(1, zero), -128, 127),
        (xp.qs8, 1, 7),
        (xp.qs16, 1, 15),
    ],
)
def test_bad_zero_points_and_frac_bits_are_refused(make, low, high):
    assert make(low) != make(high)
    for value in (low - 1, high + 1, 2.5, None):
        with pytest.raises(ValueError, match=f"must be an integer from {low} to {high}, not"):
            make(value)


@pytest.mark.parametrize(
    ("dtype", "values", "codes"),
    [
        (xp.qasymm8(0.5, 10), [0.25, 0.75, 1.25, -0.75, 200, -9], [10, 12, 12, 8, 255, 0]),
        (
            xp.qasymm8_signed(0.5, 3),
            [0.25, 0.75, 1.25, -0.75, 0.9, 100, -100],
            [3, 5, 5, 1, 5, 127, -128],
        ),
        (xp.qs8(4), [1.03125, -1.03125, 9, np.nextafter(np.float32(1 / 32), 0)], [17, -17, 127, 0]),
    ],
)
@pytest.mark.parametrize("repeats", [1, 1000])
def test_worked_conversions(device, dtype, values, codes, repeats):
    values, codes = np.tile(np.float32(values), repeats), np.tile(codes, repeats)
    assert_codes(xp.asarray(values).astype(dtype), codes, dtype)
    assert_codes(xp.asarray(values, dtype=dtype), codes, dtype)
    assert_codes(xp.quantize(values, dtype), codes, dtype)
    assert model.each(lambda x: model.quantize(x, dtype), int, values[:9]).tolist() == [*codes[:9]]


def around_ties(dtype, steps, floating=np.float32):
    """Return the values half-way between steps, and the three floats on each side of them."""
    with np.errstate(over="ignore"):
        found = [((np.asarray(steps) + 0.5) * dtype.scale).astype(floating)]
        for _ in range(3):
            found = [np.nextafter(found[0], -np.inf), *found, np.nextafter(found[-1], np.inf)]
    return np.concatenate([*found, floating(SPECIAL)])


@pytest.mark.parametrize("family", FAMILIES)
@given(data=st.data())
def test_floats_are_quantized_as_the_model_does(device, family, data):
    dtype = data.draw(quantized_dtypes(family) | quantized_dtypes(family, min_scale=TINY))
    reach = st.integers(dtype.min_code - 300, dtype.max_code + 300)
    values = around_ties(dtype, [-1, 0, *data.draw(st.lists(reach, min_size=20, max_size=20))])
    expected = model.each(lambda x: model.quantize(x, dtype), int, values)
    assert_codes(xp.asarray(values).astype(dtype), expected, dtype)
    assert_codes(xp.asarray(values, dtype=dtype), expected, dtype)


def test_every_tie_is_settled_as_a_correctly_rounded_division_would(small_gpu):
    rng = np.random.default_rng(0)
    scales = [TINY, 1.5 * TINY, HUGE, *rng.uniform(1, 2, 200) * 2.0 ** rng.integers(-126, 127, 200)]
    for scale in scales:
        dtype = xp.qasymm8(scale, rng.choice([0, 255, 101]))
        values = around_ties(dtype, range(-257, 257))
        with np.errstate(all="ignore"):
            steps = np.nan_to_num(np.rint(values / np.float32(dtype.scale)))
        expected = np.clip(steps + dtype.zero_point, 0, 255)
        assert_codes(xp.asarray(values).astype(dtype), expected, dtype)


@pytest.mark.parametrize("dtype", [xp.qasymm8(0.3, 9), xp.qs16(3)])
def test_other_real_dtypes_are_quantized_by_value(dtype):
    sources = [around_ties(dtype, range(-12, 12), np.float64), random(50, "float16")]
    for values in [*sources, random(50, "int8"), random(50, "uint64"), random(9, "bool")]:
        expected = model.each(lambda x: model.quantize(x, dtype), int, values)
        assert_codes(xp.asarray(values, dtype=dtype), expected, dtype)
        if values.dtype != np.float64 or xp.default_device().has_float64:
            assert_codes(xp.asarray(values).astype(dtype), expected, dtype)


def test_host_values_give_the_same_codes_without_float64(small_gpu):
    assert_codes(xp.asarray([1 / 32 - 1e-12, 1 / 32, 10**30], xp.qs8(4)), [0, 1, 127], xp.qs8(4))


@pytest.mark.parametrize("family", FAMILIES)
@given(data=st.data())
def test_codes_are_dequantized_as_the_model_does(family, data):
    dtype = data.draw(quantized_dtypes(family, min_scale=TINY, max_scale=HUGE))
    codes, x = data.draw(quantized_pairs(data.draw(shapes(max_size=300)), dtype))
    expected = model.each(lambda q: model.dequantize(q, dtype), np.float32, codes)
    assert_equal(xp.dequantize(x), expected)
    np.testing.assert_array_equal(np.asarray(x), expected, strict=True)
    assert x.tolist() == expected.tolist()


def test_conversion_to_other_dtypes_goes_by_the_float32_value():
    x = from_codes([0, 7, 10, 11, 255], xp.qasymm8(0.7, 10))
    values = np.float32([-10, -3, 0, 1, 245]) * np.float32(0.7)
    for dtype in ("bool", "int32", "float16", "complex64"):
        assert_equal(x.astype(dtype), values.astype(dtype))
    assert_equal(xp.dequantize(x, xp.float16), values.astype("float16"))


@pytest.mark.parametrize(
    ("origin", "target"), [*zip(FAMILIES, FAMILIES[1:] + FAMILIES[:1], strict=True)]
)
@given(data=st.data())
def test_requantization_matches_the_model(origin, target, data):
    first, second = data.draw(quantized_dtypes(origin)), data.draw(quantized_dtypes(target))
    codes, x = data.draw(quantized_pairs(data.draw(shapes(max_size=200)), first))
    expected = model.each(lambda q: model.requantize(q, first, second), int, codes)
    assert_codes(x.astype(second), expected, second)


def test_requantization_rounds_once_and_ties_go_to_even(device):
    x = from_codes([5, 6, 10, -6], xp.qasymm8_signed(1, 0))
    assert_codes(x.astype(xp.qs8(1)), [10, 12, 20, -12], xp.qs8(1))
    assert_codes(x.astype(xp.qasymm8_signed(4, 0)), [1, 2, 2, -2], xp.qasymm8_signed(4, 0))
    for power in (31, 32, 33, 34, 100):
        coarse = xp.qasymm8_signed(2.0**power, 5)
        assert_codes(x.astype(coarse), [5] * 4, coarse)
    with pytest.raises(ValueError, match=r"astype: .* limit is 2\*\*30"):
        x.astype(xp.qasymm8_signed(2.0**-30, 0))


@given(st.lists(st.floats(-1e8, 1e8), min_size=1, max_size=2).filter(any))
def test_multipliers_match_the_model(ratios):
    assert quantized.multipliers("test", ratios) == model.multipliers(ratios)


def test_worked_multipliers():
    ratio = model.f32(0.02) * model.f32(0.05) / model.f32(0.3)
    assert quantized.multipliers("test", [ratio]) == ([1832519293], 39)
    assert quantized.split(1 - 2.0**-40) == model.split(1 - Fraction(1, 2**40)) == (2**30, 1)
    codes = [model.rescale([t], [ratio], xp.qasymm8(0.3, 128)) for t in (1000, -4321, 99999)]
    assert codes == [131, 114, 255]


def test_views_share_the_codes():
    codes = xp.asarray([1, 2, 3, 4], dtype=xp.uint8)
    x = codes.view(xp.qasymm8(0.5, 2))
    codes[0] = 12
    assert x.tolist() == [5, 0, 0.5, 1]
    assert codes_of(codes.view(xp.qs16(1))).tolist() == [2 * 256 + 12, 4 * 256 + 3]
    assert xp.asarray(x) is x.astype(x.dtype, copy=False) is x


@pytest.mark.parametrize("dtype", EXAMPLES)
def test_moving_between_devices_keeps_the_codes(dtype, small_gpu):
    other = next((each for each in xp.devices() if each._traits.is_cpu), xp.devices()[-1])
    assert other is not small_gpu
    x = from_codes([[0, 1, 127]], dtype).T
    for moved in (x.to_device(other), xp.asarray(x, device=other), xp.asarray([*x], device=other)):
        assert moved.device is other
        assert_codes(moved, [[0], [1], [127]], dtype)


@pytest.mark.parametrize(
    ("values", "family", "expected"),
    [
        ([0, 2, -3, -2.5, 1.34, 0.5], xp.qasymm8, xp.qasymm8(5 / 255, 153)),
        ([1, 2.55 * 2], xp.qasymm8_signed, xp.qasymm8_signed(np.float32(5.1).item() / 255, -128)),
        ([-255, -7, math.inf, math.nan], xp.qasymm8, xp.qasymm8(1, 255)),
        ([0, 0], xp.qasymm8, xp.qasymm8(1, 0)),
        ([], xp.qasymm8_signed, xp.qasymm8_signed(1, -128)),
        ([2e-38], xp.qasymm8, xp.qasymm8(TINY, 0)),
        ([-HUGE, HUGE / 4], xp.qasymm8, xp.qasymm8(HUGE * 1.25 / 255, 204)),
        ([-1, 0.99], xp.qs8, xp.qs8(7)),
        ([-1, 1], xp.qs8, xp.qs8(6)),
        ([100.5], xp.qs16, xp.qs16(8)),
    ],
)
def test_quantize_chooses_parameters_from_the_range(values, family, expected):
    x = xp.quantize(xp.asarray(values, dtype=xp.float32), family)
    assert_codes(x, [model.quantize(model.f32(each), expected) for each in values], expected)


@pytest.mark.parametrize("family", FAMILIES)
def test_chosen_parameters_lose_at_most_half_a_step(family):
    values = random((40, 50)) * 3 + 1
    values[0, 0] = 0
    x = xp.quantize(xp.asarray(values).T, family)
    assert abs(np.asarray(x) - values.T).max() <= x.dtype.scale * 0.5001
    assert float(x[0, 0]) == 0
    assert np.ptp(codes_of(x).astype(int)) > (x.dtype.max_code - x.dtype.min_code) // 4


def test_bad_conversions_say_what_is_wrong():
    x = xp.ones(2, xp.float32)
    for family in FIXED:
        with pytest.raises(ValueError, match=f"do not fit {family.name}"):
            xp.quantize(x * 1e5, family)
    with pytest.raises(TypeError, match="qs8 needs its parameters"):
        x.astype(xp.qs8)
    with pytest.raises(TypeError, match="needs a quantized dtype"):
        xp.quantize(x, xp.int8)
    with pytest.raises(TypeError, match="needs a quantized array"):
        xp.dequantize(x)
    with pytest.raises(TypeError, match="real floating-point"):
        xp.dequantize(x.astype(xp.qs8(1)), xp.int8)
    for values in (xp.asarray([1j]), [1j], ["1"], [None]):
        with pytest.raises(TypeError, match="only real numbers"):
            xp.quantize(values, xp.qs8(1))
