"""A repeated call reuses its recorded plan only where that gives the same result."""

import threading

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


def test_an_empty_intermediate_array_can_be_profiled():
    codes = xp.zeros((0, 3), dtype=xp.qs8(3))
    with xp.profile() as launched:
        assert_equal(xp.prod(codes, axis=0), np.ones(3, np.float32))
    assert [record.bytes for record in launched.kernels] == [12]


@pytest.mark.parametrize("dtype", [xp.int64, xp.qs8(3)], ids=str)
def test_a_product_of_vectors_is_a_scalar_even_where_it_is_not_replayed(dtype):
    x = xp.ones(3, dtype=dtype)
    assert xp.isscalar(x @ x)
    assert xp.isscalar(xp.fuse(xp.matmul)(x, x))


def test_a_replay_takes_no_more_memory_than_its_steps():
    x = xp.ones((16, 1009), dtype=xp.complex64)

    def peak(points):
        xp.empty_cache()
        xp.fft.fft(x, points)
        return xp.memory_info().peak

    # A NumPy integer is no plain value, so that call is run step by step.
    peak(1009)
    assert peak(1009) <= peak(np.int64(1009)) + x.nbytes


def test_recordings_do_not_keep_tables_alive():
    codes = xp.zeros(4, dtype=xp.qs8(3))

    def used_after(betas):
        for beta in betas:
            xp.softmax(codes, beta=beta)
        return xp.memory_info().used

    assert used_after(range(100, 200)) >= used_after(range(200, 300))


@pytest.mark.parametrize(
    ("function", "dtype"),
    [(lambda x: xp.fft.fft(x, 13), xp.complex64), (xp.softmax, xp.qasymm8(0.0123, 7))],
    ids=["fft", "softmax"],
)
def test_a_table_first_made_in_a_fused_function_serves_other_threads(function, dtype):
    x, results = xp.ones(4, dtype=dtype), []

    @xp.fuse
    def with_a_thread(x):
        own = function(x)
        thread = threading.Thread(target=lambda: results.append(function(x)))
        thread.start()
        thread.join()
        return own

    own = with_a_thread(x)
    assert [result.tolist() for result in results] == [own.tolist()]
