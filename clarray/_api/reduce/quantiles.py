"""Medians, quantiles and percentiles.

`overwrite_input` only gives leave to change the input, and it is never changed.
"""

import functools
import math
from typing import Any

import numpy as np
import numpy.typing as npt

from clarray._api.core.operands import aligned_weights, as_lines, not_complex, values_of
from clarray._api.indexing.searching import where
from clarray._array import CLArray
from clarray._ops.core import copying, host
from clarray._ops.core.base import Array
from clarray._ops.core.delivery import deliver
from clarray._ops.core.promotion import default_float, floating, on_device, promote
from clarray._ops.core.remembering import remembered, table
from clarray._ops.indexing.gathering import select_along
from clarray._ops.reduce import scans
from clarray._ops.shape import joining, views
from clarray._ops.sort import sorting
from clarray._runtime.device import Device
from clarray._types import dtypes
from clarray._types.layout import Axes, Shape, dense
from clarray._types.records import record_of

# Hyndman and Fan's plotting positions, alpha and beta, of the methods that have them.
_PLOTTING_POSITIONS = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (0.5, 0.5),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
_PICKING = ("inverted_cdf", "closest_observation", "lower", "higher", "nearest")
_METHODS = ("linear", "midpoint", "averaged_inverted_cdf", *_PLOTTING_POSITIONS, *_PICKING)
_KEPT_ROWS = 128


def median(
    a: Any,
    axis: Axes = None,
    out: CLArray | None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> CLArray:
    """Return the middle value over `axis`, or the mean of the middle two; NaN if there is one.

    Unlike NumPy's, it gives NaN for an empty line without a warning.
    """
    return deliver("median", _median("median", a, axis, keepdims), out)


def nanmedian(
    a: Any,
    axis: Axes = None,
    out: CLArray | None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> CLArray:
    """Return the median over `axis` of the elements that are not NaN.

    Unlike NumPy's, it gives NaN for a line with no number without a warning.
    """
    return deliver("nanmedian", _median("nanmedian", a, axis, keepdims), out)


def quantile(
    a: Any,
    q: Any,
    axis: Axes = None,
    out: CLArray | None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
) -> CLArray:
    """Return the quantiles `q`, from 0 to 1, over `axis`. The axes of `q` come first.

    `method` is any of NumPy's thirteen; only "inverted_cdf" takes `weights`.
    """
    return _quantile("quantile", a, q, axis, out, method, keepdims, weights)


def nanquantile(
    a: Any,
    q: Any,
    axis: Axes = None,
    out: CLArray | None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
) -> CLArray:
    """Return `quantile` of the elements that are not NaN."""
    return _quantile("nanquantile", a, q, axis, out, method, keepdims, weights)


def percentile(
    a: Any,
    q: Any,
    axis: Axes = None,
    out: CLArray | None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
) -> CLArray:
    """Return `quantile` for `q` from 0 to 100."""
    return _quantile("percentile", a, q, axis, out, method, keepdims, weights)


def nanpercentile(
    a: Any,
    q: Any,
    axis: Axes = None,
    out: CLArray | None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: Any = None,
) -> CLArray:
    """Return `percentile` of the elements that are not NaN."""
    return _quantile("nanpercentile", a, q, axis, out, method, keepdims, weights)


def _skips_nan(function: str, x: CLArray) -> bool:
    return function.startswith("nan") and record_of(x.dtype).is_inexact


def _median(function: str, a: Any, axis: Axes, keepdims: bool) -> CLArray:
    lines, shape = as_lines(function, values_of(function, a), axis, keepdims)
    dtype = floating(lines.dtype, lines.device)
    if lines.size == 0:
        return copying.full(function, CLArray, shape, math.nan, dtype, lines.device)
    middles = _nan_middles if _skips_nan(function, lines) else _middles
    return middles(lines, dtype).reshape(shape)._as_result()


@remembered
def _middles(lines: CLArray, dtype: dtypes.DType) -> CLArray:
    length = lines.shape[1]
    wanted = (*range((length - 1) // 2, length // 2 + 1), length - 1)
    found = sorting.at_ranks(lines, _row_of(wanted, dtypes.INT64, lines), wanted)
    return _spread_nan(copying.cast(found[:, :-1], dtype).mean(1, keepdims=True), found)


@remembered
def _nan_middles(lines: CLArray, dtype: dtypes.DType) -> CLArray:
    count = _count_numbers(lines)
    found = sorting.at_ranks(lines, (count - _row_of((1, 0), dtypes.INT64, lines)) // 2)
    low, high = found[:, :1], found[:, 1:]
    total = copying.cast(low, dtypes.value_dtype(dtype)) + high
    return copying.cast(where(count % 2 == 1, low, total / 2), dtype)


def _quantile(
    function: str,
    a: Any,
    q: Any,
    axis: Axes,
    out: CLArray | None,
    method: str,
    keepdims: bool,
    weights: Any,
) -> CLArray:
    (x,) = not_complex(function, a)
    if method not in _METHODS:
        raise ValueError(f"{function}: method must be one of {', '.join(_METHODS)}, not {method!r}")
    levels = _levels(function, q)
    lines, shape = as_lines(function, x, axis, keepdims)
    picks = method in _PICKING or (method == "linear" and not record_of(levels.dtype).is_float)
    dtype = x.dtype
    if not picks:
        dtype = promote(x.device, dtype, 0.0 if type(q) in (int, float) else levels.dtype, 0.0)
    if weights is not None and method != "inverted_cdf":
        raise ValueError(f"{function}: only method 'inverted_cdf' takes weights, not {method!r}")
    if lines.size == 0:
        if lines.shape[0] and not function.startswith("nan"):
            raise IndexError(f"{function}: shape {x.shape} has no elements along axis {axis}")
        sizes, dtype = (lines.shape[0], levels.size), floating(dtype, x.device)
        found = copying.full(function, CLArray, sizes, math.nan, dtype, x.device)
    elif weights is not None:
        spread = views.broadcast_to(function, aligned_weights(function, x, weights, axis), x.shape)
        found = _weighted(function, lines, as_lines(function, spread, axis, False)[0], levels)
    else:
        found = _unweighted(function, lines, levels.reshape(1, -1), method, picks, dtype)
    result = copying.contiguous(found.T).reshape((*levels.shape, *shape))
    if isinstance(out, CLArray) and result.ndim == 0 and out.size == 1:
        result = result.reshape(out.shape)
    return deliver(function, result._as_result(), out)


def _levels(function: str, q: Any) -> npt.NDArray[Any]:
    """Return `q` on the host, as fractions of 1."""
    given, whole = np.asarray(host.to_host(q)), 100 if "percentile" in function else 1
    if not record_of(given.dtype).is_plain_real:
        raise TypeError(f"{function}: q must be real numbers, not {given.dtype}")
    if not np.all((given >= 0) & (given <= whole)):
        raise ValueError(f"{function}: q must be in the range [0, {whole}], but is {given}")
    return given if whole == 1 else np.asarray(given / whole)


def _unweighted(
    function: str,
    lines: CLArray,
    levels: npt.NDArray[Any],
    method: str,
    picks: bool,
    dtype: dtypes.DType,
) -> CLArray:
    if _skips_nan(function, lines):
        return _nan_quantiles(lines, tuple(levels[0].tolist()), method, picks, dtype)
    length = lines.shape[1]
    fractions = levels if record_of(levels.dtype).is_float else levels.astype(float)
    below, above, part = _neighbours(length, fractions, method)
    ranks = np.concatenate([below[0], *[above[0]] * (not picks), [length - 1]]).astype(np.int64)
    return _quantiles(lines, tuple(ranks.tolist()), tuple(part[0].tolist()), picks, dtype)


@remembered
def _quantiles(
    lines: CLArray, ranks: Shape, parts: tuple[float, ...], picks: bool, dtype: dtypes.DType
) -> CLArray:
    """`ranks` are those below the quantiles, those above unless it `picks`, and the last."""
    found = sorting.at_ranks(lines, _row_of(ranks, dtypes.INT64, lines), ranks)
    if picks:
        return _spread_nan(copying.copy(found[:, :-1]), found)
    part = _row_of(parts, default_float(lines.device), lines)
    return _spread_nan(_between(found[:, :-1], part, dtype), found)


@remembered
def _nan_quantiles(
    lines: CLArray, levels: tuple[float, ...], method: str, picks: bool, dtype: dtypes.DType
) -> CLArray:
    real = default_float(lines.device)
    count = copying.cast(_count_numbers(lines), real)
    below, above, part = _neighbours(count, _row_of(levels, real, lines), method)
    ranks = joining.concat("quantile", [below] if picks else [below, above], 1)
    found = sorting.at_ranks(lines, copying.contiguous(copying.cast(ranks, dtypes.INT64)))
    return found if picks else _between(found, part, dtype)


def _between(ends: CLArray, part: CLArray, dtype: dtypes.DType) -> CLArray:
    """Go `part` of the way from the first half of the columns of `ends` to the second."""
    ends, part, count = copying.cast(ends, dtype), copying.cast(part, dtype), part.shape[1]
    low, high = ends[:, :count], ends[:, count:]
    gap = high - low
    # Going from the nearer end gives that end exactly.
    return where(part < 0.5, low + gap * part, high - gap * (1 - part))


def _neighbours(count: Any, q: Any, method: str) -> tuple[Any, Any, Any]:
    """Return the ranks on each side of quantiles `q` of `count` values, and how far between it is.

    This uses operators alone, so that it serves arrays on the host and on the device.
    """
    if method in _PLOTTING_POSITIONS:
        alpha, beta = _PLOTTING_POSITIONS[method]
        place = count * q + (alpha + q * (1 - alpha - beta)) - 1
    elif method in ("inverted_cdf", "averaged_inverted_cdf"):
        place = count * q - 1
    elif method == "closest_observation":
        place = count * q - 1.5
    else:
        place = (count - 1) * q
    below, part = place // 1, place % 1
    if method in ("inverted_cdf", "higher"):
        below = below + (part > 0)
    elif method == "closest_observation":
        below = below + ((part > 0) | (below % 2 == 0))
    elif method == "nearest":
        below = below + ((part > 0.5) | ((part == 0.5) & (below % 2 == 1)))
    elif method == "midpoint":
        part = 0.5 * (part > 0)
    elif method == "averaged_inverted_cdf":
        part = 0.5 + 0.5 * (part > 0)

    def clipped(rank: Any) -> Any:
        rank = rank - (rank - (count - 1)) * (rank >= count)
        return rank * (rank > 0)

    return clipped(below), clipped(below + 1), part


def _weighted(function: str, lines: CLArray, weights: CLArray, levels: npt.NDArray[Any]) -> CLArray:
    if (weights < 0).any():
        raise ValueError(f"{function}: weights must not be negative")
    skips, real = _skips_nan(function, lines), default_float(lines.device)
    ordered, order = sorting.sort_with_order(lines)
    shares = _at(copying.cast(weights, real), order)
    shares = scans.cumsum(where(ordered == ordered, shares, 0) if skips else shares, 1)
    shares = shares / shares[:, -1:]
    is_bad = shares[:, -1] != 1
    if (is_bad & (ordered[:, 0] == ordered[:, 0]) if skips else is_bad).any():
        raise ValueError(f"{function}: the weights are all zero, or one is not finite")
    held = on_device(levels.dtype, lines.device) if record_of(levels.dtype).is_float else real
    shares = copying.cast(where(shares == 0, -1, shares), held)
    ranks = (shares[:, None, :] < _upload(levels.reshape(-1, 1), held, lines)).sum(2)
    found = _at(ordered, ranks)
    return found if skips else _spread_nan(found, ordered)


def _upload(values: npt.NDArray[Any], dtype: dtypes.DType, near: CLArray) -> CLArray:
    return host.upload("quantile", CLArray, values, dtype, near.device)


def _row_of(values: tuple[float, ...], dtype: dtypes.DType, near: CLArray) -> CLArray:
    """Return a matrix of one row, which stays on the device for later calls. Do not write it."""
    kept = table(_kept, near.device, values, dtype)
    return CLArray._on(near.device, dense((1, len(values)), dtype), kept._memory)


@functools.lru_cache(maxsize=_KEPT_ROWS)
def _kept(device: Device, values: tuple[float, ...], dtype: dtypes.DType) -> Array:
    return host.upload_table(np.asarray(values, dtype), device)


def _count_numbers(lines: CLArray) -> CLArray:
    return (lines == lines).sum(1, keepdims=True)


def _at(lines: CLArray, ranks: CLArray) -> CLArray:
    """Return the elements at valid `ranks` of each row; -1 is the last."""
    spread = views.broadcast_to("quantile", ranks, (lines.shape[0], ranks.shape[1]))
    return select_along(lines, spread, 1).read()


def _spread_nan(found: CLArray, ordered: CLArray) -> CLArray:
    """Make the results NaN for the rows that end in one."""
    last = ordered[:, -1:]
    return where(last == last, found, last) if record_of(last.dtype).is_inexact else found
