"""Quantized arrays with random views, and comparison of their codes."""

import numpy as np
from hypothesis import strategies as st

import clarray as xp
from tests.support import Pair, assert_equal, pairs, random

FAMILIES = [xp.qasymm8, xp.qasymm8_signed, xp.qs8, xp.qs16]
ASYMMETRIC, FIXED = FAMILIES[:2], FAMILIES[2:]
EXAMPLES = [xp.qasymm8(0.05, 100), xp.qasymm8_signed(0.1, -3), xp.qs8(4), xp.qs16(8)]


def _mixed_codes(shape, storage, seed):
    """Return codes from the whole range, with many at its ends and many small ones."""
    limits, rng = np.iinfo(storage), np.random.default_rng(seed)
    special = rng.choice([limits.min, limits.max, *range(max(limits.min, -4), 5)], shape)
    return np.where(rng.random(shape) < 0.3, special, random(shape, storage, seed)).astype(storage)


@st.composite
def quantized_pairs(draw, shape, dtype, broadcast=True):
    """Draw a Pair of codes on the host and the quantized view of them on the device."""
    host, array = draw(pairs(shape, dtype.storage, _mixed_codes, broadcast))
    return Pair(host, array.view(dtype))


def from_codes(codes, dtype):
    return xp.asarray(np.asarray(codes, dtype.storage)).view(dtype)


def codes_of(x):
    return np.asarray(x.view(x.dtype.storage))


def assert_codes(actual, expected, dtype):
    """Require the dtype, the shape and every bit."""
    assert actual.dtype == dtype
    assert_equal(actual.view(dtype.storage), np.asarray(expected).astype(dtype.storage))
