"""matmul and addmm on codes.

Every kernel shape shares the epilogues, so their tests run on the default device alone.
"""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clarray as xp
from tests import quantized_nn_model as model
from tests.quantized_model import each, f32, quantize
from tests.quantized_nn_model import (
    assert_codes,
    coded,
    coded_pairs,
    dtypes_of,
    result_dtypes,
    steps,
)
from tests.support import assert_close, assert_equal, pairs, random

SIDES = st.sampled_from([1, 5, 8, 12, 33])
DEPTHS = st.sampled_from([0, 1, 3, 8, 20, 257])
# Products of these sizes share one program.
ODD_SIDES = st.sampled_from([7, 9, 17])
ODD_DEPTHS = st.sampled_from([3, 21, 257])
U8, S8 = xp.qasymm8(0.02, 131), xp.qasymm8_signed(0.05, -7)


def expected_product(a, b, da, db, dy, scales=None):
    sums = steps(a, da) @ steps(b, db)
    if scales is None:
        return each(lambda t: model.product(t, da, db, dy), dy.storage, sums)
    return each(lambda t, s: model.product(t, da, db, dy, s), dy.storage, sums, scales)


def check_matmul(data, families, sizes, views):
    *batch, rows, depth, columns = sizes
    if len(families) == 1:
        da = db = dy = data.draw(dtypes_of(families[0]))
    else:
        da, db = (data.draw(dtypes_of(family)) for family in families[:2])
        dy = data.draw(result_dtypes(families[2], da, db, depth))
    a = data.draw(coded_pairs((*batch, rows, depth), da, views, model.codes_near(da)))
    b = data.draw(coded_pairs((depth, columns), db, views, model.codes_near(db)))
    actual = xp.matmul(a.array, b.array, out_dtype=None if len(families) == 1 else dy)
    assert_codes(actual, expected_product(a.host, b.host, da, db, dy), dy)


@given(data=st.data(), sizes=st.tuples(st.integers(1, 2), SIDES, DEPTHS, SIDES))
def test_matmul_of_views_equals_the_model(device, data, sizes):
    check_matmul(data, ["qasymm8"] * 3, sizes, views=True)


@pytest.mark.parametrize("families", ["qasymm8_signed qs8 qasymm8_signed", "qs8", "qs16"])
@given(data=st.data(), sizes=st.tuples(ODD_SIDES | st.just(1), ODD_DEPTHS, ODD_SIDES))
def test_matmul_equals_the_model(families, data, sizes):
    check_matmul(data, families.split(), sizes, views=False)


@pytest.mark.parametrize("step", [2.0**-25, 2.0**-16, 0.125, 2, 4, 8, 16, 1024])
@pytest.mark.parametrize("nudge", [-(2.0**-24), 0, 2.0**-23])
def test_the_last_bits_of_a_multiplier_break_a_tie(device, step, nudge):
    whole, dy = xp.qasymm8_signed(1, 0), xp.qasymm8_signed(step * (1 + nudge), 0)
    a = np.arange(-127, 128, dtype=np.int8).reshape(-1, 1).repeat(3, axis=1)
    b = np.int8([[1, 2, 3, 4, 8, 64, 96]] * 3) * np.int8([[1], [0], [0]])
    actual = xp.matmul(coded(a, whole), coded(b, whole), out_dtype=dy)
    assert_codes(actual, expected_product(a, b, whole, whole, dy), dy)


@given(data=st.data(), rows=ODD_SIDES, depth=ODD_DEPTHS, columns=ODD_SIDES)
def test_channel_scales_equal_the_model(data, rows, depth, columns):
    da, db = data.draw(dtypes_of("qasymm8")), data.draw(dtypes_of("qasymm8_signed"))
    dy = data.draw(result_dtypes("qasymm8", da, db, depth))
    a = data.draw(coded_pairs((rows, depth), da, False))
    b = data.draw(coded_pairs((depth, columns), db, False))
    rare = st.sampled_from([0.0, 1.0, 2.0**-60, 2.0**20, 1 - 2.0**-24])
    factors = (st.floats(-2, 2, width=32, allow_subnormal=False) | rare).map(np.float32)
    scales = np.array([data.draw(factors) for _ in range(columns)])
    actual = xp.matmul(a.array, b.array, out_dtype=dy, channel_scales=scales)
    assert_codes(actual, expected_product(a.host, b.host, da, db, dy, scales), dy)


@pytest.mark.parametrize("family", ["qasymm8_signed", "qs8", "qs16"])
@given(data=st.data(), rows=ODD_SIDES, depth=ODD_DEPTHS, columns=ODD_SIDES, in_place=st.booleans())
def test_addmm_equals_the_model(family, data, rows, depth, columns, in_place):
    da = db = dc = dy = data.draw(dtypes_of(family))
    if family == "qasymm8_signed":
        db, dc = data.draw(dtypes_of(family)), data.draw(dtypes_of(family))
        dy = dc if in_place else data.draw(result_dtypes(family, da, db, depth))
    alpha, beta = (data.draw(st.sampled_from([1, 0]) | st.floats(-0.99, 0.99)) for _ in "ab")
    a = data.draw(coded_pairs((rows, depth), da, False, model.codes_near(da)))
    b = data.draw(coded_pairs((depth, columns), db, False, model.codes_near(db)))
    c = data.draw(coded_pairs((rows, columns) if in_place else (columns,), dc, False))
    target = {"out": c.array} if in_place else {"out_dtype": dy}
    actual = xp.addmm(c.array, a.array, b.array, alpha=alpha, beta=beta, **target)
    expected = each(
        lambda total, code: model.addmm(total, code, da, db, dc, dy, alpha, beta),
        dy.storage,
        steps(a.host, da) @ steps(b.host, db),
        c.host,
    )
    assert_codes(actual, expected, dy)
    assert (actual is c.array) == in_place


def test_known_results():
    dtype = xp.qs8(4)
    a, b = coded([3] * 4, dtype), coded([2] * 4, dtype)
    assert_codes(a @ b, 2, dtype)
    assert_codes(xp.addmm(coded(40, dtype), a, b, beta=0.3), 15, dtype)
    quarter = xp.qasymm8_signed(4, 0)
    a, b = coded([[5], [6], [10], [-6]], xp.qasymm8_signed(1, 0)), coded([1], xp.qasymm8(1, 0))
    assert_codes(xp.matmul(a, b, out_dtype=quarter), [1, 2, 2, -2], quarter)


@pytest.mark.parametrize(("depth", "side"), [(33_025, 7), (33_026, 7), (140_000, 7), (140_000, 1)])
def test_deep_sums_do_not_wrap(device, depth, side):
    da, db = xp.qasymm8(0.02, 0), xp.qasymm8(0.05, 255)
    a, b = np.full((side, depth), 255, np.uint8), np.zeros((depth, side), np.uint8)
    a[1:, : depth // 2] = random((side - 1, depth // 2), "uint8")
    dy = xp.qasymm8(0.3 * depth, 255)
    expected = expected_product(a, b, da, db, dy)
    assert expected[0, 0] == 38
    assert_codes(xp.matmul(coded(a, da), coded(b, db), out_dtype=dy), expected, dy)


@given(data=st.data(), exponent=st.integers(-40, 60), offset=st.sampled_from([0, 0, 1, -1]))
def test_wide_sums_round_once_at_any_shift(data, exponent, offset):
    # The first sum is a tie, or next to one, wherever the ratio is a power of two below 1.
    da, db, dy = xp.qs16(1), xp.qs16(2), xp.qasymm8_signed(2.0 ** (exponent // 2 + 3), 3)
    tie = data.draw(st.integers(-5, 5).map(lambda n: 2 * n + 1)) * 2 ** max(exponent // 2 + 5, 0)
    high, low = divmod(tie + offset, 2**14)
    a, b = random((6, 1100), "int16") // 64, np.full((1100, 6), 2**14, np.int16)
    a[0], b[0] = 0, 1
    a[0, 0], a[0, 1:] = low, (high + np.arange(1099)) // 1099
    dc, c = xp.qasymm8_signed(0.1, 0), random((6, 6), "int8") * (np.arange(6) > 0)
    actual = xp.addmm(coded(c, dc), coded(a, da), coded(b, db), out_dtype=dy)
    sums = steps(a, da) @ steps(b, db)
    assert sums[0, 0] == tie + offset
    expected = each(lambda t, q: model.addmm(t, q, da, db, dc, dy, 1, 1), dy.storage, sums, c)
    assert_codes(actual, expected, dy)


def test_over_several_tiles(device):
    a, b = random((200, 301), "uint8", 1), random((301, 261), "uint8", 2)
    db, dy = xp.qasymm8(2.0**-4, 120), xp.qasymm8(1.28, 128)
    sums = steps(a, U8) @ steps(b, db)
    distinct, places = np.unique(sums[::3], return_inverse=True)
    expected = each(lambda t: model.product(t, U8, db, dy), dy.storage, distinct)[places]
    assert_codes(xp.matmul(coded(a, U8), coded(b, db), out_dtype=dy)[::3], expected, dy)


def test_on_a_small_gpu(small_gpu):
    a, b = random((40, 21), "uint8", 1), random((21, 35), "int8", 2)
    dy, scales = xp.qasymm8(0.5, 100), abs(random(35))
    actual = xp.matmul(coded(a, U8), coded(b, S8), out_dtype=dy, channel_scales=scales)
    assert_codes(actual, expected_product(a, b, U8, S8, dy, scales), dy)


@pytest.mark.parametrize("rows", [1, 9])
def test_asymmetric_products_are_float32(rows):
    a, b = random((rows, 70), "uint8", 1), random((70, 11), "int8", 2)
    unit = Fraction(f32(U8.scale * S8.scale))
    expected = each(lambda t: f32(Fraction(f32(t)) * unit), "float32", steps(a, U8) @ steps(b, S8))
    assert_equal(coded(a, U8) @ coded(b, S8), expected)


def test_codes_with_floats():
    x, c, scales = random((9, 70), seed=1), random(11, seed=2), random(11, seed=3)
    a, w = coded(random((9, 70), "uint8"), U8), coded(random((70, 11), "int8", 2), S8)
    values, weights = (np.asarray(operand).astype(float) for operand in (a, w))
    for actual, expected in [
        (xp.matmul(x, w, channel_scales=scales), x @ weights * scales),
        (xp.matmul(x[0], w), x[0] @ weights),
        (xp.addmm(c, a, w, alpha=0.5, beta=3), 0.5 * values @ weights + 3 * c),
        (xp.addmm(c * np.nan, a, w, beta=0), values @ weights),
    ]:
        assert_close(actual, expected, "float32", scale=300)


def test_float_products_are_quantized_as_astype_does():
    a, b = (random(shape, "int8").astype(np.float32) / 64 for shape in ((9, 20), (20, 11)))
    expected = each(lambda value: quantize(value, S8), S8.storage, a @ b)
    assert_codes(xp.matmul(a, b, out_dtype=S8), expected, S8)


@given(
    data=st.data(), shapes=st.sampled_from([((7,), (7, 9)), ((2, 5, 7), (7, 9)), ((5, 7), (7,))])
)
def test_channel_scales_of_floats(data, shapes):
    a, b = (random(shape, seed=seed) for seed, shape in enumerate(shapes))
    scales = data.draw(pairs(shapes[1][1:] or (1,)))
    expected = a.astype(float) @ b * scales.host
    actual = xp.matmul(a, b, channel_scales=scales.array)
    assert_close(actual, expected, "float32", scale=20)


def test_one_kernel_and_no_builds_for_new_parameters(unfused):
    a, b = xp.asarray(random((9, 21), "int8")), xp.asarray(random((21, 9), "int8"))

    def run(index):
        da, dy = xp.qasymm8_signed(0.01 * index, index), xp.qasymm8_signed(index, -index)
        fixed = xp.qs8(index)
        for first, result in ((da, dy), (fixed, fixed)):
            c = b[0].view(result)
            with xp.profile() as profile:
                xp.addmm(c, a.view(first), b.view(first), beta=index / 10, out_dtype=result)
            assert str(profile).count("addmm") == 1
            assert "astype" not in str(profile)

    run(1)
    builds = xp.cache_info().builds
    for index in range(2, 8):
        run(index)
    assert xp.cache_info().builds == builds


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda q, s: q @ xp.ones((2, 2), dtype=xp.int8), TypeError, "matmul.*int8.*dequantize"),
        (lambda q, s: q @ xp.ones((2, 2), dtype=xp.complex64), TypeError, "complex64"),
        (lambda q, s: xp.matmul(q, q, out_dtype=xp.int32), TypeError, "stored as int32"),
        (lambda q, s: xp.matmul(q, q, out_dtype=xp.qasymm8), TypeError, "needs its parameters"),
        (lambda q, s: xp.matmul(q, q, out=s, out_dtype=U8), ValueError, "out is qs8"),
        (lambda q, s: xp.matmul(q, q, out_dtype=xp.qasymm8(1e-20, 0)), ValueError, "larger scale"),
        (lambda q, s: xp.matmul(q, q, channel_scales=[1.0]), ValueError, r"shape \(2,\)"),
        (lambda q, s: xp.addmm(q, q, q, alpha=np.inf), ValueError, "alpha must be a finite"),
        (lambda q, s: xp.addmm(s, s, s, beta=8), ValueError, "beta must be 1 or fit qs8"),
        (lambda q, s: xp.addmm(s, s, s, alpha=-1e300), ValueError, "from -8.0 to 7.9375"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call(coded(np.ones((2, 2)), U8), coded(np.ones((2, 2)), xp.qs8(4)))
