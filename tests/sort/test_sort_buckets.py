"""The CPU's sort of wide keys, on data that crowds its buckets."""

import numpy as np
import pytest

import clarray as xp
from tests.support import random

pytestmark = pytest.mark.parametrize("device", ["cpu"], indirect=True)


def _with_zeros_and_nans(shape):
    values = random(shape, "float64").round()
    payloads = (random(shape, "uint64", 1) | np.uint64(0x7FF8 << 48)).view(np.float64)
    return np.where(random(shape, "uint8", 2) < 20, payloads, values)


KINDS = {
    "normal": lambda shape: random(shape, "float64"),
    "zeros and NaNs": _with_zeros_and_nans,
    "all NaN": lambda shape: np.full(shape, np.nan),
    "every scale": lambda shape: random(shape, "int64") >> (random(shape, "int64", 1) & 63),
    "one outlier": lambda shape: np.where(
        np.arange(shape[-1]) == 5, 2**63 - 1, random(shape, "int64") % 100_000
    ),
    "single precision": lambda shape: np.exp(9 * random(shape, "float32")),
}
SHAPES = [(3, 16), (50, 17), (20, 128), (20, 129), (3, 1000), (40_000,), (2, 70_001)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kind", KINDS)
def test_sorts_are_stable_to_the_bit(device, kind, shape):
    host = KINDS[kind](shape)
    for descending in (False, True):
        reverse = np.negative if host.dtype.kind == "f" else np.invert
        order = np.argsort(reverse(host) if descending else host, kind="stable")
        np.testing.assert_array_equal(np.asarray(xp.argsort(host, descending=descending)), order)
        found = np.asarray(xp.sort(host, descending=descending))
        assert found.tobytes() == np.take_along_axis(host, order, -1).tobytes()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kind", KINDS)
def test_partitions_separate_the_stretches(device, kind, shape):
    host, places = KINDS[kind](shape), [1, shape[-1] // 2, shape[-1] - 3]
    found = np.asarray(xp.partition(host, places))
    by_index = np.take_along_axis(host, np.asarray(xp.argpartition(host, places)), -1)
    assert found.tobytes() == by_index.tobytes()
    stretches = np.split(found, sorted([*places, *(place + 1 for place in places)]), -1)
    np.testing.assert_array_equal(np.concat([np.sort(x) for x in stretches], -1), np.sort(host))
