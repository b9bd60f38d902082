"""A seed's permutations are those of earlier releases, since people split their data by them."""

import numpy as np
import pytest

import clarray as xp


@pytest.mark.parametrize("total", [10, 70_001])
def test_a_permutation_is_the_order_of_the_seeds_integers(device, total):
    keys = np.asarray(xp.random.default_rng(5).integers(2**64, size=total, dtype="uint64"))
    order = xp.random.default_rng(5).permutation(total)
    np.testing.assert_array_equal(np.asarray(order), np.argsort(keys))
