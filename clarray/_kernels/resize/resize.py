"""The planner for one pass of `resize`, and the tables that it reads."""

import math
from typing import Any

import numpy as np
import numpy.typing as npt

from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import cached, cpu_shares, launch, vector_lanes
from clarray._kernels.codegen.source import Access, Source
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import Layout, ceil_div

TAPS = {"nearest": 1, "linear": 2, "cubic": 4}
# The slope of Keys's cubic at 1, as PyTorch, OpenCV and ONNX have it.
_CUBIC_SLOPE = -0.75
# A table has so many spare entries, for the lanes of a last vector.
_SPARE_ENTRIES = 16
_LEAST_UNCACHED_BYTES = 16 << 20
# The ends of such a line go through the cache.
_LEAST_RAGGED_LINE_BYTES = 2048


def tables(
    mode: str, align_corners: bool, length: int, size: int, repeats: int
) -> tuple[npt.NDArray[Any], npt.NDArray[Any]]:
    """Return the places and the weights of the taps, where a position is `repeats` elements."""
    positions = np.arange(size, dtype=np.int64)
    if mode == "nearest":
        numerators, denominator = positions * length, size
    elif align_corners:
        numerators, denominator = positions * (length - 1), max(size - 1, 1)
    else:
        numerators, denominator = (2 * positions + 1) * length - size, 2 * size
    if mode == "linear":
        numerators = np.clip(numerators, 0, (length - 1) * denominator)
    floors, rests = np.divmod(numerators, denominator)
    steps = np.arange(TAPS[mode])[:, None] - (mode == "cubic")
    away = abs(rests / denominator - steps)
    weights = 1 - away
    if mode == "cubic":
        near = ((_CUBIC_SLOPE + 2) * away - (_CUBIC_SLOPE + 3)) * away * away + 1
        weights = np.where(away <= 1, near, _CUBIC_SLOPE * (away - 1) * (away - 2) ** 2)
    places = np.clip(floors + steps, 0, length - 1)[..., None] * repeats + np.arange(repeats)
    spare = (0, _SPARE_ENTRIES)
    return np.pad(places.ravel(), spare), np.pad(np.repeat(weights.ravel(), repeats), spare)


def merges_inner(traits: Traits, dtype: DType, inner: int) -> bool:
    """Tell whether an inner axis is too short for vectors, and is better spelled out in tables."""
    return traits.is_cpu and inner < vector_lanes(traits, [dtype])


def place_dtype(length: int) -> DType:
    """Return the dtype of a table's places along an axis of `length`."""
    return dtypes.INT32 if length < 2**31 else dtypes.INT64


@cached
@fitted
def plan_resize(traits: Traits, x: Layout, out: Layout, taps: int) -> Plan:
    """Plan the dense `out` (images, outer, size, inner) from `x`, `places` and perhaps `weights`.

    If the second axis of `x` has another length, `outer_places` picks along it.
    """
    images, outer_size, size, inner = out.shape
    _, outer_length, length, _ = x.shape
    outer, picks = images * outer_size, outer_size != outer_length
    lanes, gathers = vector_lanes(traits, [x.dtype, out.dtype]), inner == 1
    access: Access = "any" if traits.is_cpu else "aligned"
    if not traits.is_cpu:
        lanes = math.gcd(lanes, inner, x.alignment)
    count = outer * (ceil_div(size, lanes) if gathers else size * ceil_div(inner, lanes))
    groups, group_size, share = ceil_div(count, traits.group_size), traits.group_size, 1
    if traits.is_cpu:
        (groups, share), group_size = cpu_shares(traits, count, lanes * taps), 1
    places = place_dtype(max(outer_length, length))
    suits_lines = inner % lanes == 0 or inner * out.dtype.itemsize >= _LEAST_RAGGED_LINE_BYTES
    macros = {"CPU": traits.is_cpu, "TAPS": taps, "GATHERS": gathers, "PICKS": picks}
    unused = {"weights": taps == 1, "outer_places": not picks}
    return launch(
        traits,
        _source(x.dtype, places, out.dtype, lanes, access, **macros),
        "resize",
        groups=groups,
        group_size=group_size,
        arrays=("x", "places", "weights", "outer_places", "out"),
        params={
            "outer_length": outer_length,
            "outer_size": outer_size,
            "length": length,
            "size": size,
            "inner": inner,
            "count": count,
            "share": share,
            "bypasses_cache": suits_lines and out.span >= _LEAST_UNCACHED_BYTES,
        },
        reach=max(x.size, out.size, taps * size),
        bind={name: "places" for name, is_unused in unused.items() if is_unused},
    )


@cached
def _source(x: DType, places: DType, out: DType, lanes: int, access: Access, **macros: int) -> str:
    source = Source(contract=True)
    source.define(LANES=lanes, **macros)
    source.forgo_read_ahead()
    source.array("x", x, lanes, access)
    source.array("places", places)
    source.array("weights", dtypes.value_dtype(out), lanes)
    source.array("out", out, lanes, access)
    source.include("past_cache.h")
    source.include("resize.cl")
    return source.text()
