"""Distinct elements and membership against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clarray as xp
from conformance.ordered_values import with_ties
from tests.support import assert_equal, pairs, shapes

COVERS = ["isin", "unique_all", "unique_counts", "unique_inverse", "unique_values"]


def check_unique(host, x):
    expected = np.unique_all(host)
    for function in (xp.unique_all, xp.unique_counts, xp.unique_inverse):
        for field, found in function(x)._asdict().items():
            assert_equal(found, getattr(expected, field))
    assert_equal(xp.unique_values(x), expected.values)


@pytest.mark.parametrize("dtype", ["bool", "int64", "float32", "complex64"])
@given(data=st.data())
def test_unique(device, dtype, data):
    check_unique(*data.draw(pairs(data.draw(shapes(max_size=5000)), dtype, with_ties)))


def test_unique_of_a_million_elements(device):
    host = np.random.default_rng(0).integers(-300_000, 300_000, (1000, 1001)).astype(np.float32)
    found = xp.unique_all(xp.asarray(host))
    for array, expected in zip(found, np.unique_all(host), strict=True):
        assert_equal(array, expected)


def test_nans_are_distinct_and_zeros_are_not(device):
    values, counts = xp.unique_counts(np.float32([np.nan, -0.0, 0.0, np.nan]))
    assert_equal(values, np.float32([0, np.nan, np.nan]))
    assert_equal(counts, [2, 1, 1])


@pytest.mark.parametrize(
    "dtypes", [("int64", "int64"), ("uint8", "int64"), ("float32",) * 2, ("complex64",) * 2]
)
@given(data=st.data())
def test_isin(device, dtypes, data):
    x, members = (
        data.draw(pairs(data.draw(shapes(max_size=2000)), dtype, with_ties)) for dtype in dtypes
    )
    invert = data.draw(st.booleans())
    expected = (x.host[..., None] == members.host.ravel()).any(-1) ^ invert
    assert_equal(xp.isin(x.array, members.array, invert=invert), expected)


def test_isin_of_a_million_elements(device):
    x, members = np.random.default_rng(0).integers(0, 2_000_000, (2, 1_000_000))
    found = xp.isin(xp.asarray(x, dtype=xp.float32), xp.asarray(members, dtype=xp.float32))
    assert_equal(found, np.isin(x, members))


def test_isin_is_exact_across_signs(device):
    signed = xp.asarray([-1, 2**62, 2**62 + 1])
    unsigned = xp.asarray([2**64 - 1, 2**62 + 1], dtype=xp.uint64)
    assert_equal(xp.isin(signed, unsigned), [False, False, True])
    assert_equal(xp.isin(unsigned, signed), [False, True])


def test_isin_takes_scalars_and_lists(device):
    x = xp.asarray([1, 5, 7])
    assert_equal(xp.isin(x, 5), [False, True, False])
    assert_equal(xp.isin(x, [7, 1], invert=True), [False, True, False])
    assert_equal(xp.isin(x, []), [False, False, False])
    assert_equal(xp.isin(5, x), True)
    assert_equal(xp.isin(5, 5), True)
    assert_equal(xp.isin(5, x, invert=True), False)
    assert_equal(xp.isin(2**70, x), False)
