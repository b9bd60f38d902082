"""Long permutations, whose entries are their positions enciphered."""

import numpy as np
import pytest
from scipy import stats

import clarray as xp

LEAST_LIKELY = 1e-4


@pytest.mark.parametrize("total", [4096, 4097, 70_001])
def test_each_number_occurs_once(device, total):
    first, second = (np.asarray(xp.random.default_rng(seed).permutation(total)) for seed in (0, 1))
    np.testing.assert_array_equal(np.sort(first), np.arange(total))
    assert np.count_nonzero(first == second) < 10


def test_a_few_of_a_huge_population(device):
    drawn = np.asarray(xp.random.default_rng(0).choice(2**63 - 5, 3000, replace=False))
    assert np.unique(drawn).size == 3000
    assert stats.kstest(drawn / 2**63, "uniform").pvalue > LEAST_LIKELY


@pytest.mark.parametrize("total", [4096, 4099])
def test_permutations_look_uniform(total):
    lines = xp.broadcast_to(xp.arange(total)[:, None], (total, 200))
    orders = np.asarray(xp.random.default_rng(0).permuted(lines, axis=0)).T
    assert (np.sort(orders) == np.arange(total)).all()
    # Entries whose positions share their high part, or their low one, are unrelated.
    for lag in (1, 2, 64, 128):
        gaps = (orders[:, lag:] - orders[:, :-lag]) % total
        assert stats.chisquare(np.bincount(gaps.ravel())[1:]).pvalue > LEAST_LIKELY
    assert stats.kstest(orders[:, 0] / total, "uniform").pvalue > LEAST_LIKELY
    # The least of each cycle is found by doubling steps.
    least, steps = np.broadcast_to(np.arange(total), orders.shape), orders
    for _ in range(total.bit_length()):
        least = np.minimum(least, np.take_along_axis(least, steps, 1))
        steps = np.take_along_axis(steps, steps, 1)
    cycles = (least == np.arange(total)).sum(1)
    assert abs(cycles.mean() - (1 / np.arange(1, total + 1)).sum()) < 0.8
    assert stats.binomtest(int((cycles % 2).sum()), 200).pvalue > LEAST_LIKELY
