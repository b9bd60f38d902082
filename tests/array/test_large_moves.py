"""The loops that only large arrays reach, in gathers, repeats, products and transforms."""

import numpy as np
import pytest

import clarray as xp
from tests.like_numpy import assert_like_numpy
from tests.support import random


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_rows_are_moved_whether_or_not_they_are_aligned(device, dtype):
    def moves(lib, x, picks):
        gathered = [x[picks], x[:, 8:][picks], x[:, 1:-7][picks], lib.take(x[::-1], picks, 0)]
        x[picks] = gathered[3]
        x[picks[:1500]] = 1
        return gathered

    assert_like_numpy(moves, random((3000, 48), dtype), random(2000, "int64") % 3000 - 1500)


def test_repeat_with_unequal_counts(device):
    counts = random(40_000, "uint8") % 7 // 2 * 2
    counts[:3], counts[-3:], counts[9000] = 0, (9, 1, 0), 255
    x = random((40_000, 2), "int16")
    assert_like_numpy(lambda lib, x, n: (lib.repeat(x[::-1, 0], n), lib.repeat(x, n, 0)), x, counts)


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize(("length", "taps"), [(2000, 3), (2000, 253), (1900, 1500)])
def test_convolve_across_tiles_and_stretches(device, mode, length, taps):
    x, weights = random(length, "int32"), random(taps, "int32", 1)
    assert_like_numpy(lambda lib, x, w: lib.convolve(x, w, mode), x, weights)


def test_an_infinite_weight_does_not_reach_beyond_the_ends(device):
    x, weights = np.arange(1, 100, dtype="float32"), np.float32([np.inf, 1, 2, 3, 4])
    for each in (weights, weights[::-1]):
        assert_like_numpy(lambda lib, x, w: lib.convolve(x, w), x, each)


@pytest.mark.parametrize("key", [np.s_[:, :64], np.s_[1:, 2:], np.s_[:, 1:65], np.s_[::-1, ::2]])
def test_rfft_of_reals_that_can_and_cannot_be_read_in_pairs(device, key):
    x = random((300, 66), "float32")
    expected = np.fft.rfft(x[key].astype("float64"), 64)
    np.testing.assert_allclose(np.asarray(xp.fft.rfft(xp.asarray(x)[key], 64)), expected, atol=2e-5)


@pytest.mark.parametrize("dtype", ["int8", "complex64"])
def test_many_tiny_products(device, dtype):
    def products(lib, a, b):
        return a @ b, a[::-1].mT @ a[:, :1], a @ b[0, 0], a[..., :0] @ b[..., :0, :]

    a, b = (
        (random(shape, "int8") // 16).astype(dtype) for shape in ((300, 2, 3, 4), (300, 1, 4, 3))
    )
    assert_like_numpy(products, a, b)


def test_slices_that_lie_across_the_result(device):
    def gathers(lib, x, picks):
        return x.T[:, picks], lib.take(x.T[1:], picks.reshape(20, -1), 1), x.T[picks % 70]

    x, picks = random((300, 70), "float32"), random(1000, "int64") % 300 - 150
    assert_like_numpy(gathers, x, picks)
    compiled = xp.compile(lambda x, picks: x.T[:, picks])
    assert compiled(xp.asarray(x), xp.asarray(picks)).tolist() == x.T[:, picks].tolist()
