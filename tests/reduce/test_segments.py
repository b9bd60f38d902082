"""Segments and repeated indices of very unequal lengths, which go through totals of blocks."""

import numpy as np
import pytest

import clarray as xp
from tests.like_numpy import assert_like_numpy, assert_same
from tests.support import random

LENGTH = 64**3 + 4200
# On and beside the edges of the blocks of each level, and backwards.
EDGES = [0, 1, 63, 64, 65, 128, 4095, 4096, 4097, 8192, 8300, 64**3 - 1, 64**3, LENGTH - 1]


@pytest.mark.parametrize(("name", "dtype"), [("add", "int64"), ("maximum", "float32")])
def test_reduceat_between_any_two_places(device, name, dtype):
    starts = np.asarray([[first, end] for first in EDGES for end in EDGES]).ravel()
    x = random(LENGTH, dtype)
    assert_like_numpy(lambda lib, x, starts: getattr(lib, name).reduceat(x, starts), x, starts)


def test_reduceat_along_each_axis_of_a_view(device):
    x, starts = random((9000, 3), "int64"), [5, 4000, 4000, 70, 4499]
    assert_like_numpy(lambda lib, x: lib.add.reduceat(x[::-2], starts), x)
    assert_like_numpy(lambda lib, x: lib.add.reduceat(x.T, starts, 1), x)
    assert_like_numpy(lambda lib, x: lib.subtract.reduceat(x, starts), x)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_at_with_long_and_short_runs(device, dtype):
    picks = np.minimum(random(20_000, "uint16") % 1000, random(20_000, "uint16", 1) % 3 * 400)
    picks = picks.astype("int64") - 300

    def updates(lib, x, rows, picks, values):
        lib.add.at(x, picks, values)
        lib.add.at(x[::-1], picks, values[0])
        lib.add.at(rows, picks[:5000], values[:10_000].reshape(-1, 2))
        lib.add.at(rows[::-1], (picks, picks % 2), values)

    assert_like_numpy(
        updates, random(900, dtype), random((900, 2), dtype), picks, random(20_000, dtype)
    )


def test_at_keeps_the_order_of_short_runs_and_of_other_operations(device):
    picks, values = random(5000, "uint16") % 500, random(5000, "float32")
    assert_like_numpy(lambda lib, *given: lib.add.at(*given), random(500, "float32"), picks, values)
    assert_like_numpy(lambda lib, *given: lib.subtract.at(*given), values[:2], picks % 2, values)


def test_weighted_counts_of_more_bins_than_local_memory_holds(device):
    places = np.where(random(30_000, "bool"), 7, random(30_000, "uint16").astype("int64"))
    weights = (random(30_000, "int8") / 4).astype("float32")
    found = xp.bincount(places, weights, 2**16)
    assert_same(found, np.bincount(places, weights, 2**16).astype(found.dtype))
