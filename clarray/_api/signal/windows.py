"""The windows that taper a signal."""

import math
from typing import Any

from clarray._api.creation.arrays import arange, ones
from clarray._api.elementwise.pointwise import i0
from clarray._api.elementwise.standard import cos, sqrt
from clarray._array import CLArray
from clarray._types.layout import to_real


def bartlett(M: int) -> CLArray:  # noqa: N803
    """Return the triangular window of `M` points."""
    return 1 - abs(_positions("bartlett", M))


def blackman(M: int) -> CLArray:  # noqa: N803
    """Return Blackman's window of `M` points."""
    angles = math.pi * _positions("blackman", M)
    if angles.size == 1:
        return ones(1)
    return 0.42 + 0.5 * cos(angles) + 0.08 * cos(2 * angles)


def hamming(M: int) -> CLArray:  # noqa: N803
    """Return Hamming's window of `M` points."""
    return 0.54 + 0.46 * cos(math.pi * _positions("hamming", M))


def hanning(M: int) -> CLArray:  # noqa: N803
    """Return Hann's window of `M` points, a raised cosine."""
    return 0.5 + 0.5 * cos(math.pi * _positions("hanning", M))


def kaiser(M: int, beta: float) -> CLArray:  # noqa: N803
    """Return Kaiser's window of `M` points, which is narrower the greater `beta` is."""
    positions, shape = _positions("kaiser", M), to_real("kaiser", "beta", beta)
    radii = sqrt(1 - positions * positions)
    return i0(shape * radii) / i0(shape)


def _positions(function: str, points: Any) -> CLArray:
    """Return even steps from -1 to 1; a single point is at 0."""
    count = to_real(function, "M", points)
    return arange(1 - count, count, 2.0) / (count - 1 or 1)
