"""Choosing the edges of bins. Evenly spaced ones are worked out on the host, from statistics."""

import math
import warnings
from typing import Any

import numpy as np

from clarray._api.core.operands import beside, not_complex
from clarray._api.creation.arrays import arange
from clarray._api.reduce.quantiles import percentile
from clarray._api.shape.manipulation import stack
from clarray._array import CLArray
from clarray._ops.core import host
from clarray._ops.core.promotion import floating, on_device
from clarray._ops.indexing import late_errors
from clarray._ops.reduce import histograms
from clarray._types import dtypes
from clarray._types.dtypes import result_type
from clarray._types.layout import to_integer
from clarray._types.records import record_of

_RULES = ("auto", "fd", "doane", "scott", "stone", "rice", "sturges", "sqrt")


_LEAST_STONE_TRIALS = 100


def has_length(x: Any) -> bool:
    """Tell whether `x` is a sequence, or an array with an axis."""
    return getattr(x, "ndim", 1) > 0 and hasattr(x, "__len__")


def choose_edges(
    function: str, x: CLArray, bins: Any, limits: Any, weighted: bool, follows_data: bool = True
) -> tuple[CLArray, bool]:
    """Return the edges, and whether they are evenly spaced.

    Unless `follows_data`, their dtype comes from the limits alone.
    """
    if has_length(bins) and not isinstance(bins, str):
        (edges,) = not_complex(function, beside(function, x, bins))
        if edges.ndim != 1:
            raise ValueError(f"{function}: bins must be a vector, not of shape {edges.shape}")
        falls = (edges[:-1] > edges[1:]).any()
        late_errors.raise_if(falls, ValueError, f"{function}: bins must increase monotonically")
        return edges, False
    x = x.astype(dtypes.UINT8) if x.dtype == dtypes.BOOL else x
    if isinstance(bins, str):
        if bins not in _RULES:
            raise ValueError(f"{function}: {bins!r} is not one of the rules {', '.join(_RULES)}")
        if weighted:
            raise TypeError(f"{function}: the rule {bins!r} does not take weights")
        low, high = _limits(function, x, limits)
        inside = x if limits is None else x[(x >= low) & (x <= high)]
        width = _width(bins, inside, low, high) if inside.size else 0
        width = max(width, 1) if width and not record_of(x.dtype).is_float else width
        count = math.ceil(_span(low, high) / width) if width else 1
    else:
        count = to_integer(function, "bins", bins)
        if count < 1:
            raise ValueError(f"{function}: bins must be positive, but is {count}")
        if limits is None and x.size and late_errors.are_wanted() and _is_spaced_alike(x):
            return _edges_without_waiting(function, x, count, follows_data), True
        low, high = _limits(function, x, limits)
    dtype = result_type(low, high, *([x.dtype] if follows_data else []))
    dtype = on_device(floating(dtype, x.device), x.device)
    values = np.linspace(low, high, count + 1, dtype=dtype)
    if follows_data and (values[:-1] >= values[1:]).any():
        raise ValueError(f"{function}: {count} bins are too many for the range [{low}, {high}]")
    return host.upload(function, CLArray, values, dtype, x.device), True


def _is_spaced_alike(x: CLArray) -> bool:
    """Tell whether the device can space edges in the dtype that the host would."""
    is_whole = record_of(x.dtype).is_whole
    return x.device._traits.has_float64 if is_whole else not record_of(x.dtype).is_narrow_float


def _edges_without_waiting(function: str, x: CLArray, count: int, must_differ: bool) -> CLArray:
    dtype = dtypes.FLOAT64 if record_of(x.dtype).is_whole else x.dtype
    least, most = x.min(), x.max()
    margin = (least == most).astype(dtype) / 2
    # Subtracting 0 keeps the sign of a zero.
    low, high = least.astype(dtype) - margin, most.astype(dtype) - (0 - margin)
    edges = arange(count + 1, device=x.device).astype(dtype) * ((high - low) / count) + low
    edges[-1] = high
    is_infinite = (low - low) + (high - high) != 0
    late_errors.raise_if(is_infinite, ValueError, f"{function}: the range is not finite")
    if must_differ:
        message = f"{function}: {count} bins are too many for the range"
        late_errors.raise_if((edges[:-1] >= edges[1:]).any(), ValueError, message)
    return edges


def _extremes(x: CLArray) -> Any:
    return [host.download(end)[()] for end in (x.min(), x.max())]


def _span(low: Any, high: Any) -> Any:
    return int(high) - int(low) if isinstance(low, np.integer) else high - low


def _limits(function: str, x: CLArray, limits: Any) -> tuple[Any, Any]:
    if limits is None:
        low, high = _extremes(x) if x.size else (0, 1)
    else:
        low, high = (host.download(end)[()] if isinstance(end, CLArray) else end for end in limits)
    if not (math.isfinite(low) and math.isfinite(high) and low <= high):
        raise ValueError(f"{function}: the range [{low}, {high}] is not finite and rising")
    return (low - 0.5, high + 0.5) if low == high else (low, high)


def _width(rule: str, x: CLArray, low: Any, high: Any) -> float:
    """Return the width of a bin by a rule of thumb, or 0 if the sample is too poor to tell."""
    size, span = x.size, float(_span(*_extremes(x)))
    by_size = {
        "sqrt": span / math.sqrt(size),
        "sturges": span / (math.log2(size) + 1),
        "rice": span / (2 * size ** (1 / 3)),
    }
    if rule in by_size or span == 0:
        return by_size.get(rule, 0)
    if rule in ("fd", "auto"):
        lower, upper = percentile(x, [25, 75]).tolist()
        width = 2 * (upper - lower) * size ** (-1 / 3)
        return width if rule == "fd" else min(max(width, by_size["sqrt"] / 2), by_size["sturges"])
    if rule == "stone":
        return span / _cross_validated_count(x, span, low, high)
    deviations = x - x.mean()
    spread = math.sqrt((deviations * deviations).mean())
    if rule == "scott":
        return (24 * math.sqrt(math.pi) / size) ** (1 / 3) * spread
    if size <= 2 or spread == 0:
        return 0
    scores = deviations / spread
    skewness = abs(float((scores * scores * scores).mean()))
    error = math.sqrt(6 * (size - 2) / ((size + 1) * (size + 3)))
    return span / (1 + math.log2(size) + math.log2(1 + skewness / error))


def _cross_validated_count(x: CLArray, span: float, low: Any, high: Any) -> int:
    """Return the number of bins with the least estimated squared error, which is Stone's rule."""
    trials = range(1, max(_LEAST_STONE_TRIALS, math.isqrt(x.size)) + 1)
    edges = (choose_edges("histogram", x, count, (low, high), False) for count in trials)
    places = (histograms.find_bins(x, *each) for each in edges)
    shares = (
        histograms.bincount(each, count, None) / x.size for count, each in enumerate(places, 1)
    )
    squares = stack([(share * share).sum() for share in shares]).tolist()
    best = min(trials, key=lambda count: (2 - (x.size + 1) * squares[count - 1]) / (span / count))
    if best == trials[-1]:
        message = f"histogram: {best} bins are the most that are tried, and more may be better"
        warnings.warn(message, RuntimeWarning, stacklevel=5)
    return best
