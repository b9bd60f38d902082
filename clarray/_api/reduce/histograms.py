"""Counting values in bins."""

import math
from collections.abc import Sequence
from typing import Any

from clarray._api.core.operands import beside, flat, not_complex
from clarray._api.reduce.bin_edges import choose_edges, has_length
from clarray._array import CLArray
from clarray._kernels.codegen import scalar_ops
from clarray._ops.core import copying, host
from clarray._ops.core.promotion import default_float, on_device
from clarray._ops.elementwise import parts
from clarray._ops.elementwise.applying import elementwise
from clarray._ops.indexing import late_errors, searching
from clarray._ops.reduce import histograms
from clarray._types import dtypes
from clarray._types.dtypes import result_type
from clarray._types.layout import to_integer, to_shape
from clarray._types.records import record_of


def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> CLArray:
    """Count how often each integer from 0 up occurs in a vector, or add up its `weights`."""
    given = host.as_array("bincount", CLArray, x)
    if given.ndim != 1:
        raise ValueError(f"bincount: needs a vector, not shape {given.shape}")
    if not record_of(given.dtype).is_whole and (given.size or hasattr(x, "dtype")):
        raise TypeError(f"bincount: needs integers, not {given.dtype}")
    bins = to_integer("bincount", "minlength", minlength)
    if bins < 0:
        raise ValueError(f"bincount: minlength must not be negative, but is {bins}")
    weights = _real_weights("bincount", given, weights)
    places = copying.cast(given, dtypes.INT64)
    if places.size:
        # Negative integers look the largest of all.
        largest = int(places._as(dtypes.UINT64).max())
        if largest >= 2**63:
            raise ValueError(f"bincount: needs no negative elements, but has {int(places.min())}")
        (bins,) = to_shape("bincount", max(bins, largest + 1))
    return histograms.bincount(places, bins, weights if places.size else None)


def digitize(x: Any, bins: Any, right: bool = False) -> CLArray:
    """Return the index of the bin of each element, among rising or falling edges.

    A bin holds its lower edge, or with `right` its upper one.

    If an edge is NaN, the result may differ from NumPy's.
    """
    values, edges = not_complex("digitize", x, bins)
    if edges.ndim != 1:
        raise ValueError(f"digitize: bins must be a vector, not of shape {edges.shape}")
    side = "left" if right else "right"
    falls = (edges[1:] < edges[:-1]).any()
    if not (late_errors.are_wanted() or falls):
        return searching.searchsorted(CLArray, edges, values, side, None)
    mixed = "digitize: bins must be monotonically increasing or decreasing"
    late_errors.raise_if(falls & (edges[1:] > edges[:-1]).any(), ValueError, mixed)
    rising = elementwise(CLArray, scalar_ops.WHERE, falls, edges[::-1], edges)
    places = searching.searchsorted(CLArray, rising, values, side, None)
    return elementwise(CLArray, scalar_ops.WHERE, falls, edges.size - places, places)


def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> CLArray:
    """Return the edges that `histogram` uses."""
    x, weights = _sample("histogram_bin_edges", a, weights)
    return choose_edges("histogram_bin_edges", x, bins, range, weights is not None)[0]


def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: bool | None = None, weights: Any = None
) -> tuple[CLArray, CLArray]:
    """Return the number or the weight of the elements in each bin, and the edges of the bins.

    `bins` is their number, their edges or the name of a rule. Only the last holds its upper edge.

    Unlike NumPy's, it refuses complex numbers.
    """
    x, weights = _sample("histogram", a, weights)
    edges, is_even = choose_edges("histogram", x, bins, range, weights is not None)
    if weights is not None and record_of(weights.dtype).is_complex:
        places, count = histograms.find_bins(x, edges, is_even), max(edges.size - 1, 0)
        totals = copying.empty(CLArray, (count,), weights.dtype, x.device)
        for part in (parts.real_part, parts.imaginary_part):
            part(totals)[...] = histograms.bincount(places, count, part(weights))
    else:
        totals = histograms.tally(x, edges, is_even, weights)
        totals = totals if weights is None else copying.cast(totals, weights.dtype)
    return (totals / _widths(edges) / totals.sum() if density else totals), edges


def histogram2d(
    x: Any,
    y: Any,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: Any = None,
) -> tuple[CLArray, CLArray, CLArray]:
    """Return `histogramdd` of points with the coordinates `x` and `y`, and both sets of edges."""
    if has_length(bins) and len(bins) > 2:
        bins = [bins, bins]
    totals, edges = _histogram("histogram2d", [x, y], bins, range, density, weights)
    return totals, edges[0], edges[1]


def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: bool | None = None, weights: Any = None
) -> tuple[CLArray, list[CLArray]]:
    """Return the number of points in each cell of a grid, as floats, and the edges of each axis.

    `sample` is an array with a row for each point, or a sequence with a vector for each axis.
    """
    if isinstance(sample, list | tuple) and sample and all(map(has_length, sample)):
        columns = list(sample)
    else:
        (points,) = not_complex("histogramdd", sample)
        columns = list(points.T) if points.ndim == 2 else [points]
    return _histogram("histogramdd", columns, bins, range, density, weights)


def _histogram(
    function: str, sample: Sequence[Any], bins: Any, limits: Any, density: Any, weights: Any
) -> tuple[CLArray, list[CLArray]]:
    columns, rank = not_complex(function, *sample), len(sample)
    shapes = {column.shape for column in columns}
    if len(shapes) != 1 or columns[0].ndim != 1:
        raise ValueError(f"{function}: needs vectors of one length, not shapes {sorted(shapes)}")
    if isinstance(bins, str):
        raise TypeError(f"{function}: bins must be numbers or edges, not {bins!r}")
    bins = bins if has_length(bins) else [bins] * rank
    limits = [None] * rank if limits is None else limits
    if len(bins) != rank or len(limits) != rank:
        raise ValueError(f"{function}: bins and range need an entry for each of {rank} axes")
    weights = _real_weights(function, columns[0], weights)
    common = result_type(*(column.dtype for column in columns))
    columns = [copying.cast(x, on_device(common, x.device)) for x in columns]
    axes = [
        choose_edges(function, x, each, limit, False, follows_data=False)
        for x, each, limit in zip(columns, bins, limits, strict=True)
    ]
    shape = to_shape(function, [max(edges.size - 1, 0) for edges, _ in axes])
    places = histograms.find_bins(columns[0], *axes[0])
    for x, (edges, is_even) in zip(columns[1:], axes[1:], strict=True):
        places = histograms.find_bins(x, edges, is_even, places)
    totals = histograms.bincount(places, math.prod(shape), weights).reshape(shape)
    totals = copying.cast(totals, default_float(totals.device))
    if density:
        whole = totals.sum()
        for axis, (edges, _) in enumerate(axes):
            totals = totals / _widths(edges).reshape(shape[axis], *[1] * (rank - 1 - axis))
        totals = totals / whole
    return totals, [edges for edges, _ in axes]


def _widths(edges: CLArray) -> CLArray:
    return copying.cast(edges[1:] - edges[:-1], default_float(edges.device))


def _weights(function: str, x: CLArray, weights: Any) -> CLArray:
    given = beside(function, x, weights)
    if given.shape != x.shape:
        raise ValueError(f"{function}: weights of shape {given.shape} do not match {x.shape}")
    return flat(given)


def _real_weights(function: str, x: CLArray, weights: Any) -> CLArray | None:
    if weights is None:
        return None
    return copying.cast(
        not_complex(function, _weights(function, x, weights))[0], default_float(x.device)
    )


def _sample(function: str, a: Any, weights: Any) -> tuple[CLArray, CLArray | None]:
    (x,) = not_complex(function, a)
    return flat(x), None if weights is None else _weights(function, x, weights)
