"""Reductions and sorts of quantized arrays, on any view."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clarray as xp
from clarray.testing import quantized_dtypes
from tests.quantized_support import assert_codes, from_codes, quantized_pairs
from tests.support import assert_close, assert_equal, random, shapes


@given(data=st.data())
def test_sums_add_the_codes_exactly(device, data):
    dtype = data.draw(quantized_dtypes(xp.qasymm8))
    codes, x = data.draw(quantized_pairs(data.draw(shapes(1, 2, min_side=1, max_size=600)), dtype))
    axis = data.draw(st.sampled_from([None, 0, -1]))
    steps = codes.astype(np.int64) - dtype.zero_point
    assert_equal(xp.sum(x, axis), np.float32(steps.sum(axis)) * np.float32(dtype.scale))
    assert_close(xp.mean(x, axis), steps.mean(axis) * dtype.scale, "float32")


def test_sums_neither_wrap_nor_count_the_zero_point():
    x = xp.broadcast_to(from_codes(32767, xp.qs16(1)), (1 << 17,))
    assert x.sum().item() == 32767 * 2**16
    nothing = xp.empty(0, xp.qasymm8(0.5, 7))
    assert nothing.sum().item() == 0
    assert np.isnan(nothing.mean().item())


@pytest.mark.parametrize(
    ("dtype", "length"), [(xp.qasymm8_signed(0.1, 9), 3000), (xp.qs16(3), 7)], ids=str
)
def test_order_follows_the_values(dtype, length):
    codes = random((length, 2), dtype.storage)
    x = from_codes(codes, dtype)
    assert_codes(xp.sort(x, axis=0), np.sort(codes, axis=0), dtype)
    assert_equal(xp.argsort(x, axis=0), np.argsort(codes, axis=0, stable=True))
    assert_codes(xp.max(x, axis=0), codes.max(axis=0), dtype)
    assert_codes(xp.min(x, axis=0, keepdims=True), codes.min(axis=0, keepdims=True), dtype)


def test_truth_goes_by_the_value_at_any_size():
    x = xp.zeros(1 << 16, xp.qasymm8(1, 7))
    x[5] = -7
    assert (int(xp.count_nonzero(x)), bool(x.any()), bool(x[6:].any())) == (1, True, False)
    assert xp.nonzero(x)[0].tolist() == [5]
