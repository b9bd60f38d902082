"""softmax, argmax and argmin on codes."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

import clarray as xp
from clarray._ops.quantized import softmax as tables
from tests import quantized_nn_model as model
from tests.quantized_nn_model import FAMILIES, assert_codes, coded, coded_pairs, dtypes_of
from tests.support import assert_close, assert_equal, random, shapes

BETAS = st.sampled_from([1.0, 1.0, 0.0, -1.0, 0.3, 40.0, 1e-9, 3e38, -0.02])


def litert_cases():
    with np.load(Path(__file__).parents[1] / "data" / "qsoftmax.npz") as stored:
        settings = zip(stored["scale"], stored["offset"], stored["beta"], strict=True)
        for index, (scale, offset, beta) in enumerate(settings):
            x, y = stored[f"x{index}"], stored[f"y{index}"]
            family = xp.qasymm8 if x.dtype == np.uint8 else xp.qasymm8_signed
            yield x, y, family(scale, offset), float(beta)


def test_equals_litert(device):
    cases = list(litert_cases())
    assert len(cases) == 92
    for x, y, dtype, beta in cases:
        result = model.softmax_dtype(dtype)
        assert_codes(xp.softmax(coded(x, dtype), beta=beta), y, result)
        if x.dtype == np.uint8:
            assert_codes(xp.softmax(coded(x.T.copy(), dtype), 0, beta=beta), y.T, result)


def test_the_model_equals_litert():
    for x, y, dtype, beta in litert_cases():
        np.testing.assert_array_equal(model.softmax(x, dtype, (1,), beta), y)


@pytest.mark.parametrize(
    ("dtype", "x", "expected"),
    [
        (xp.qasymm8(0.1, 7), [100, 110, 120, 0], [23, 63, 170, 0]),
        (xp.qasymm8(0.1, 0), [9] * 512, [0] * 512),
        (xp.qasymm8(0.1, 0), [9] * 511, [1] * 511),
        (xp.qasymm8(0.1, 0), [9] * 8193, [0] * 8193),
        (xp.qasymm8_signed(0.1, 0), 5, 127),
        (xp.qs8(4), [16, 32, 48], [1, 4, 11]),
        (xp.qs8(6), [5] * 4, [16] * 4),
        (xp.qs16(8), [256, 512, 768], [23, 63, 170]),
        (xp.qs16(15), [-32768], [32767]),
        (xp.qs8(4), np.zeros((3, 0)), np.zeros((3, 0))),
    ],
)
def test_known_results(dtype, x, expected):
    assert_codes(xp.softmax(coded(x, dtype)), expected, model.softmax_dtype(dtype))


@pytest.mark.parametrize("family", FAMILIES)
@given(data=st.data(), shape=shapes(1, 3, 1, 3000), beta=BETAS)
def test_equals_the_model(device, family, data, shape, beta):
    dtype = data.draw(dtypes_of(family))
    x = data.draw(coded_pairs(shape, dtype, family in ("qasymm8", "qs16")))
    axes = tuple(data.draw(st.sets(st.integers(0, len(shape) - 1), min_size=1)))
    expected = model.softmax(x.host, dtype, axes, beta)
    assert_codes(xp.softmax(x.array, axes, beta=beta), expected, model.softmax_dtype(dtype))


def check_long_lines(dtype, shape, axis, beta):
    # Peaks stand out from the crowd, so that the results are not all 0.
    x = random(shape, dtype.storage) // 2
    x[random(shape, seed=1) > 3.3] += dtype.max_code // 2
    result = xp.softmax(coded(x, dtype), axis, beta=beta)
    assert_codes(result, model.softmax(x, dtype, (axis,), beta), model.softmax_dtype(dtype))
    exact = special.softmax(beta * dtype.scale * x.astype(float), axis)
    assert exact.max() > 4 * result.dtype.scale
    assert abs(np.asarray(result) - exact).max() <= result.dtype.scale


@pytest.mark.parametrize(
    ("dtype", "shape", "axis", "beta"),
    [
        (xp.qasymm8(0.1, 3), (3, 4096), 1, 1.0),
        (xp.qasymm8(0.1, 3), (3, 4097), 1, 1.0),
        (xp.qasymm8(0.1, 3), (2, 70_000), 1, 1.0),
        (xp.qasymm8(0.1, 3), (4096, 8), 0, 1.0),
        (xp.qasymm8(0.1, 3), (2, 1500, 36), 1, 1.0),
        (xp.qasymm8(0.1, 3), (5, 1100), 0, 1.0),
        (xp.qs16(12), (70_001,), 0, 2.0),
        (xp.qs16(12), (9000, 3), 0, -2.0),
    ],
)
def test_long_lines_are_within_a_step_of_the_truth(device, dtype, shape, axis, beta):
    check_long_lines(dtype, shape, axis, beta)


def test_on_a_small_gpu(small_gpu):
    check_long_lines(xp.qasymm8_signed(0.1, 3), (2, 20_000), 1, 1.0)
    check_long_lines(xp.qasymm8_signed(0.1, 3), (3000, 8), 0, 1.0)


def test_new_parameters_build_nothing_and_tables_are_bounded(unfused):
    x = xp.asarray(random((8, 40), "uint8"))
    xp.softmax(x.view(xp.qasymm8(0.1, 0)))
    builds = xp.cache_info().builds
    for index in range(1, 50):
        with xp.profile() as profile:
            xp.softmax(x.view(xp.qasymm8(0.01 * index, index)), beta=1 + index / 7)
        assert str(profile).count("softmax") == 1
    assert xp.cache_info().builds == builds
    assert tables._table.cache_info().currsize < 49


def test_log_softmax_is_float32():
    x = coded(random((5, 40), "uint8"), xp.qasymm8(0.05, 9))
    expected = special.log_softmax(np.asarray(x).astype(float), 1)
    assert_close(xp.log_softmax(x), expected, "float32", scale=1)


@pytest.mark.parametrize(("family", "function"), [("qasymm8", "argmax"), ("qs16", "argmin")])
@given(data=st.data(), shape=shapes(1, 2, 1))
def test_argmax_and_argmin(family, data, shape, function):
    x = data.draw(coded_pairs(shape, data.draw(dtypes_of(family))))
    axis = data.draw(st.none() | st.integers(0, len(shape) - 1))
    assert_equal(getattr(xp, function)(x.array, axis), getattr(np, function)(x.host, axis))
