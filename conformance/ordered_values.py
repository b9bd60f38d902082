"""Values that put sorting and searching to the test."""

import numpy as np

from tests.device_needs import kept
from tests.support import random

_SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan]


def with_ties(shape, dtype, seed=0):
    """Return values with many repeats, among them the extremes, both zeros and both NaNs."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "c":
        parts = with_ties((*shape, 2), np.finfo(dtype).dtype, seed)
        return parts.view(dtype).reshape(shape)
    if dtype.kind == "f":
        special = [*_SPECIAL, np.finfo(dtype).smallest_subnormal, np.finfo(dtype).min]
    else:
        special = [0, 1] if dtype.kind == "b" else [0, np.iinfo(dtype).min, np.iinfo(dtype).max]
    common = np.concatenate([kept(np.array(special, dtype)), random(4, dtype)])
    return np.where(rng.random(shape) < 0.5, rng.choice(common, shape), random(shape, dtype, seed))
