"""A repeated call reuses its recorded plan only where that gives the same result."""

import numpy as np
import pytest

import clarray as xp
from tests.support import assert_equal


def test_views_of_one_layout_are_read_at_their_own_offsets():
    host = np.arange(6 * 16 * 8, dtype=np.int64).reshape(6, 16, 8) % 7
    x = xp.asarray(host)
    for first in range(5):
        assert_equal(x[first] @ x[first + 1].T, host[first] @ host[first + 1].T)
        assert_equal(x[first, :, first:].sum(1), host[first, :, first:].sum(1))


def test_a_result_is_new_each_time():
    x = xp.arange(4)
    first = x.sum()
    x += 1
    assert [int(x.sum()), int(first)] == [10, 6]


def test_equal_options_of_other_types_are_checked_again():
    x = xp.ones((2, 3), dtype=xp.int64)
    assert_equal(x.sum((0, 1)), np.int64(6))
    for axis in ((0, 1.0), 1.0):
        x.sum(1)
        with pytest.raises(TypeError, match="sum"):
            x.sum(axis)


def test_an_option_held_in_an_array_is_read_each_time():
    host = np.arange(6).reshape(2, 3)
    x = xp.asarray(host)
    for axis in (0, 1):
        assert_equal(x.sum(xp.asarray(axis)), host.sum(axis))


def test_out_may_overlap_an_operand_after_a_call_where_it_did_not():
    host = np.arange(16 * 16, dtype=np.int64).reshape(16, 16) % 5
    x, other = xp.asarray(host), xp.empty((16, 16), dtype=xp.int64)
    xp.matmul(x, x, out=other)
    xp.matmul(x, x, out=x)
    assert_equal(x, host @ host)
    assert_equal(other, host @ host)


def test_nothing_is_launched_before_an_error():
    x = xp.ones((2, 2))
    with xp.profile() as launched, pytest.raises(TypeError, match="addmm"):
        xp.addmm(x, x, x, beta=0, out_dtype=xp.int32)
    assert not launched.kernels
