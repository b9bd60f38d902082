"""A seed's permutations are those of earlier releases, since people split their data by them."""

import numpy as np
import pytest

import clarray as xp
from clarray._ops.sort.sorting import order_of_uniform


@pytest.mark.parametrize("total", [10, 70_001])
def test_a_permutation_is_the_order_of_the_seeds_integers(device, total):
    keys = np.asarray(xp.random.default_rng(5).integers(2**64, size=total, dtype="uint64"))
    order = xp.random.default_rng(5).permutation(total)
    np.testing.assert_array_equal(np.asarray(order), np.argsort(keys))


@pytest.mark.parametrize("device", ["gpu"], indirect=True)
@pytest.mark.parametrize("axis", [0, 1])
def test_keys_that_start_alike_are_told_apart_by_their_last_bits_and_places(device, axis):
    rng = np.random.default_rng(0)
    # Ten random bits, far apart, so that runs tie at each depth.
    keys = rng.integers(2**64, size=(2, 3000), dtype="uint64") & np.uint64(0xE1018000_80000103)
    keys = keys if axis else keys.T
    order = order_of_uniform(xp.asarray(keys), axis)
    np.testing.assert_array_equal(np.asarray(order), np.argsort(keys, axis, stable=True))
