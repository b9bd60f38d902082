"""One Python number at a time, worked out on the host as `draw.cl` would, with no launch."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from clarray._graph import modes
from clarray._kernels.random.random import Form
from clarray._runtime.selection import default_device
from clarray.random._philox import Philox

_NUMBERS = frozenset({int, float, np.float64})
_HALF = 2**32 - 1
_NORMAL = NormalDist()


def is_single(size: Any, *parameters: Any) -> bool:
    """Tell whether a call asks for one float64, and its parameters are finite Python numbers."""
    return (
        size is None
        and all(type(each) in _NUMBERS and abs(each) < 2**63 for each in parameters)
        and not modes.current().refuser
        and default_device().has_float64
    )


def variate(stream: Philox, form: Form) -> float:
    """Return the next uniform, normal or exponential variate."""
    word = _first_word(*stream._advance(), turn=0)
    if form == "uniform":
        return (word >> 11) / 2**53
    inside = ((word >> 12) + 0.5) / 2**52
    if form == "exponential":
        return -math.log(inside)
    below = _NORMAL.inv_cdf(inside / 2)
    return below if word & 1 else -below


def integer(stream: Philox, low: int, last: int) -> int:
    """Return the next integer from `low` to `last`."""
    (key, call), span, turn = stream._advance(), last - low + 1, 0
    while (product := _first_word(key, call, turn) * span) % 2**64 < 2**64 % span:
        turn += 1
    return low + (product >> 64)


def _first_word(key: int, call: int, turn: int) -> int:
    x0, x1, x2, x3 = 0, turn << 16, call & _HALF, call >> 32
    low_key, high_key = key & _HALF, key >> 32
    for _ in range(10):
        left, right = x0 * 0xD2511F53, x2 * 0xCD9E8D57
        x0, x2 = ((right >> 32) ^ x1 ^ low_key) & _HALF, ((left >> 32) ^ x3 ^ high_key) & _HALF
        x1, x3 = right, left
        low_key, high_key = low_key + 0x9E3779B9, high_key + 0xBB67AE85
    return x0 | (x1 & _HALF) << 32
