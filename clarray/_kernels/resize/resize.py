"""The planner for one pass of `resize`, and the tables that it reads."""

import math
from typing import Any

import numpy as np
import numpy.typing as npt

from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import (
    LEAST_UNCACHED_BYTES,
    cached,
    cpu_shares,
    launch,
    vector_lanes,
)
from clarray._kernels.codegen.source import Access, Source
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import Layout, ceil_div

TAPS = {"nearest": 1, "linear": 2, "cubic": 4}
# The slope of Keys's cubic at 1, as PyTorch, OpenCV and ONNX have it.
CUBIC_SLOPE = -0.75
# A table has so many spare entries, for the lanes of a last vector.
_SPARE_ENTRIES = 16
# The ends of such a line go through the cache.
_LEAST_RAGGED_LINE_BYTES = 2048
_LEAST_COPIED_CPU_ROW = 64
_LEAST_COPIED_GPU_ROW = 8
# A GPU's work-item takes rows until it loads about so many elements.
_GPU_LOADED = 16
_MOST_GPU_ROWS = 4


def keys_cubic(distance: Any, slope: float) -> tuple[Any, Any]:
    """Return the pieces of Keys's kernel for distances from 0 to 1, and from 1 to 2."""
    near = ((slope + 2) * distance - (slope + 3)) * distance * distance + 1
    return near, slope * (distance - 1) * (distance - 2) ** 2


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
        weights = np.where(away <= 1, *keys_cubic(away, CUBIC_SLOPE))
    places = np.clip(floors + steps, 0, length - 1)[..., None] * repeats + np.arange(repeats)
    spare = (0, _SPARE_ENTRIES)
    return np.pad(places.ravel(), spare), np.pad(np.repeat(weights.ravel(), repeats), spare)


def merges_inner(traits: Traits, dtype: DType, inner: int) -> bool:
    """Tell whether an inner axis is too short for vectors, and is better spelled out in tables."""
    return traits.is_cpu and inner < vector_lanes(traits, [dtype])


def suits_a_copy(traits: Traits, dtype: DType, inner: int) -> bool:
    """Tell whether a copy, which can be fused, repeats rows of `inner` elements quickly enough."""
    if traits.is_cpu:
        return inner >= _LEAST_COPIED_CPU_ROW
    return inner >= _LEAST_COPIED_GPU_ROW and inner % vector_lanes(traits, [dtype]) == 0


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
    if not picks:
        images, outer_length, outer_size = 1, outer, outer
    lanes, macros = vector_lanes(traits, [x.dtype, out.dtype]), {"TAPS": taps, "PICKS": picks}
    params = {
        "outer_length": outer_length,
        "outer_size": outer_size,
        "length": length,
        "size": size,
        "inner": inner,
    }
    if traits.is_cpu:
        macros["GATHERS"] = gathers = inner == 1
        count = outer * (ceil_div(size, lanes) if gathers else size * ceil_div(inner, lanes))
        (groups, params["share"]), group_size = cpu_shares(traits, count, lanes * taps), 1
        suits_lines = inner % lanes == 0 or inner * out.dtype.itemsize >= _LEAST_RAGGED_LINE_BYTES
        params["bypasses_cache"] = suits_lines and out.span >= LEAST_UNCACHED_BYTES
    else:
        lanes = math.gcd(lanes, inner, x.alignment)
        macros["ROWS"] = rows = min(ceil_div(_GPU_LOADED, lanes * taps), _MOST_GPU_ROWS)
        count = images * ceil_div(outer_size, rows) * size * (inner // lanes)
        groups, group_size = ceil_div(count, traits.group_size), traits.group_size
    places = place_dtype(max(x.shape[1], length))
    unused = {"weights": taps == 1, "outer_places": not picks}
    return launch(
        traits,
        _source(traits.is_cpu, x.dtype, places, out.dtype, lanes, **macros),
        "resize",
        groups=groups,
        group_size=group_size,
        arrays=("x", "places", "weights", "outer_places", "out"),
        params={**params, "count": count},
        reach=max(x.size, out.size, taps * size),
        bind={name: "places" for name, is_unused in unused.items() if is_unused},
    )


@cached
def _source(is_cpu: bool, x: DType, places: DType, out: DType, lanes: int, **macros: int) -> str:
    source = Source(contract=True)
    access: Access = "any" if is_cpu else "aligned"
    source.define(CPU=is_cpu, LANES=lanes, **macros)
    source.forgo_read_ahead()
    source.array("x", x, lanes, access)
    source.array("places", places)
    source.array("weights", dtypes.value_dtype(out), lanes)
    source.array("out", out, lanes, access)
    source.include("past_cache.h")
    source.include("resize.h")
    source.include("resize_cpu.cl" if is_cpu else "resize_gpu.cl")
    return source.text()
