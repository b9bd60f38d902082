"""clarray.testing."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st

import clarray as xp
from clarray.testing import arrays, assert_allclose, assert_array_equal, quantized_dtypes
from tests.device_needs import held_dtype
from tests.quantized_support import FAMILIES, codes_of, from_codes

DTYPE = xp.qasymm8(0.1, 20)

EPSILON = float(np.finfo(held_dtype()).eps)


def test_the_assertions_need_no_hypothesis():
    code = (
        "import sys; sys.modules['hypothesis'] = None; from clarray import testing; "
        "testing.assert_allclose([1], [1]); testing.assert_array_equal([1], [1])"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_plain_arrays_compare_as_in_numpy():
    x = xp.asarray([1, np.nan], xp.float32)
    assert_array_equal(x, [1, np.nan])
    assert_allclose(x, [1.05, np.nan], rtol=0.1)
    with pytest.raises(AssertionError, match="a note"):
        assert_allclose(x, [1.05, np.nan], err_msg="a note")
    with pytest.raises(AssertionError):
        assert_array_equal(x, [1, 2])
    with pytest.raises(AssertionError):
        assert_array_equal(x, [1, np.nan], strict=True)


def test_quantized_arrays_compare_in_steps():
    x, y = from_codes([0, 100, 255], DTYPE), from_codes([1, 100, 252], DTYPE)
    assert_array_equal(x, x.copy(), strict=True)
    assert_array_equal(xp.dequantize(x), x)
    assert_allclose(x[:2], y[:2])
    assert_allclose(x, y, steps=3)
    assert_allclose(x, xp.dequantize(y), rtol=0, steps=3)
    assert_allclose(x, y, atol=0.31, steps=0)
    assert_allclose(x[1], 8.04, steps=0.5)
    assert_allclose(x, x.astype(xp.qasymm8(1, 5)), steps=0.5)
    with pytest.raises(AssertionError, match=r"2 of 3 elements .* 3 steps, at index \(2,\)"):
        assert_array_equal(x, y)
    with pytest.raises(AssertionError, match=r"1 of 3 elements"):
        assert_allclose(x, y, steps=2)
    for wrong in (8.06, np.nan, np.inf):
        with pytest.raises(AssertionError, match="1 of 1 elements"):
            assert_allclose(x[1], wrong, steps=0.5)


def test_dtypes_and_shapes_must_agree():
    x = xp.zeros(3, DTYPE)
    assert_array_equal(x, 0)
    with pytest.raises(AssertionError, match="dtypes differ"):
        assert_array_equal(x, xp.zeros(3, xp.qs8(1)))
    with pytest.raises(AssertionError, match="dtypes differ"):
        assert_array_equal(x, np.zeros(3, "float32"), strict=True)
    with pytest.raises(AssertionError, match="shapes differ"):
        assert_allclose(x, x[:1])


@given(quantized_dtypes(xp.qasymm8, xp.qasymm8_signed, min_scale=0.25, max_scale=3))
def test_dtypes_keep_to_their_families_and_bounds(dtype):
    assert dtype.name.startswith("qasymm8")
    assert 0.25 <= dtype.scale <= 3


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_is_drawn(family):
    assert type(find(quantized_dtypes(), lambda dtype: isinstance(dtype, family))) is family


def test_bad_strategy_arguments_are_refused():
    with pytest.raises(TypeError, match="each family"):
        quantized_dtypes(xp.qs8(1))
    with pytest.raises(ValueError, match="is above"):
        quantized_dtypes(min_scale=2, max_scale=1)


@given(st.data(), st.lists(st.integers(0, 4), max_size=3).map(tuple), st.booleans())
def test_arrays_have_the_dtype_shape_and_elements(data, shape, writeable):
    dtypes = st.sampled_from([DTYPE, np.dtype("int8")])
    x = data.draw(arrays(dtypes, shape, elements=st.integers(1, 9), writeable=writeable))
    stored = codes_of(x) if x.dtype == DTYPE else np.asarray(x)
    assert (x.shape, x.dtype in (DTYPE, "int8")) == (shape, True)
    assert ((stored >= 1) & (stored <= 9)).all()
    if writeable:
        x[...] = 0


@pytest.mark.parametrize(
    "is_wanted",
    [
        lambda strides: strides == (3, 1),
        lambda strides: min(strides) < 0,
        lambda strides: 0 in strides,
        lambda strides: 0 < strides[0] < strides[1],
        lambda strides: min(strides) > 1,
    ],
)
def test_every_kind_of_view_is_drawn(is_wanted):
    patient = settings(max_examples=500, derandomize=True)
    x = find(arrays(DTYPE, (2, 3)), lambda x: is_wanted(x.strides), settings=patient)
    assert is_wanted(x.strides)


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("assert_equal", 1.0, 1 + 4 * EPSILON),
        ("assert_almost_equal", 1 + 1e-7, 1 + 1e-6),
        ("assert_array_almost_equal", 1 + 1e-6, 1 + 1e-5),
        ("assert_approx_equal", 1 + 1e-7, 1 + 1e-5),
        ("assert_array_less", 1.5, 1.0),
        ("assert_array_almost_equal_nulp", 1 + EPSILON, 1 + 2 * EPSILON),
        ("assert_array_max_ulp", 1 + EPSILON, 1 + 2 * EPSILON),
    ],
)
def test_numpys_assertions(name, good, bad):
    check = getattr(xp.testing, name)
    check(xp.asarray(1.0), xp.asarray(good))
    with pytest.raises(AssertionError):
        check(xp.asarray(1.0), xp.asarray(bad))


def test_assert_equal_looks_into_containers():
    xp.testing.assert_equal({"a": (xp.asarray([1, 2]), "b")}, {"a": ([1, 2], "b")})
    with pytest.raises(AssertionError):
        xp.testing.assert_equal({"a": (xp.asarray([1, 2]), "b")}, {"a": ([1, 3], "b")})
