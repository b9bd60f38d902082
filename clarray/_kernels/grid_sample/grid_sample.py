"""The planner for `grid_sample`."""

import math

from clarray._kernels.codegen import c_types
from clarray._kernels.codegen.expression import cast, variable
from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import cached, cpu_shares, launch, vector_lanes
from clarray._kernels.codegen.source import Access, Source
from clarray._kernels.resize.resize import CUBIC_SLOPE
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import Layout, ceil_div

PADDINGS = ("zeros", "border", "reflection")
# With fewer channels, a CPU's vectors run along the points.
_LEAST_CPU_LANES = 4
# For how many planes, or on a GPU vectors or lone channels of a pixel, corners are found once.
_PLANES_PER_MEMBER = 16
_VECTORS_PER_MEMBER = 2
_SCALARS_PER_MEMBER = 4


def has_planes(x: Layout) -> bool:
    """Tell whether the channels of `x` (images, *sizes, channels) lie further apart than pixels."""
    (_, *sizes, channels), (_, *steps, apart) = x.shape, map(abs, x.strides)
    pixels = zip(sizes, steps, strict=True)
    return channels > 1 and any(size > 1 and 0 < step < apart for size, step in pixels)


@cached
@fitted
def plan_grid_sample(
    traits: Traits, x: Layout, points: int, taps: int, padding: str, align_corners: bool
) -> Plan:
    """Plan `out` from `x` (images, *sizes, channels) and a dense `grid` (images, points, axes).

    `out` is dense: (images, channels, points) if `has_planes(x)`, else (images, points, channels).
    """
    (images, *sizes, channels), (image_stride, *strides, channel_stride) = x.shape, x.strides
    rank, is_planar = len(sizes), has_planes(x)
    lanes, gathers = _lanes(traits, x)
    block = lanes if traits.is_cpu else 1
    if is_planar:
        team = ceil_div(channels, _PLANES_PER_MEMBER)
    else:
        taken = lanes * _VECTORS_PER_MEMBER if lanes > 1 else _SCALARS_PER_MEMBER
        team = 1 if traits.is_cpu else ceil_div(channels, taken)
    tasks = images * ceil_div(points, block)
    count, loads = tasks * team, images * points * channels * taps**rank
    groups, group_size, share = ceil_div(count, traits.group_size), traits.group_size, 1
    if traits.is_cpu:
        (groups, share), group_size = cpu_shares(traits, count, ceil_div(loads, count)), 1
    places = dtypes.INT32 if x.reach < 2**30 else dtypes.INT64
    macros = {"RANK": rank, "TAPS": taps, "GATHERS": gathers}
    return launch(
        traits,
        _source(x.dtype, places, lanes, block, **macros),
        "grid_sample",
        groups=groups,
        group_size=group_size,
        arrays=("x", "grid", "out"),
        params={
            "sizes": sizes,
            "strides": strides,
            "image_stride": image_stride,
            "channel_stride": channel_stride,
            "out_channel_stride": points if is_planar else 1,
            "out_point_stride": 1 if is_planar else channels,
            "channels": channels,
            "points": points,
            "tasks": tasks,
            "team": team,
            "count": count,
            "share": share,
            "padding": PADDINGS.index(padding),
            "aligns_corners": align_corners,
        },
        reach=max(x.reach, images * points * max(channels, rank)),
        positions=loads,
    )


def _lanes(traits: Traits, x: Layout) -> tuple[int, bool]:
    """Return the width of the vectors, and whether they run along the points."""
    most, channels = vector_lanes(traits, [x.dtype]), x.shape[-1]
    if not traits.is_cpu:
        steps = (step for size, step in zip(x.shape[:-1], x.strides, strict=False) if size > 1)
        return math.gcd(most, channels, x.alignment, *steps) if x.strides[-1] == 1 else 1, False
    if x.strides[-1] != 1 or channels < _LEAST_CPU_LANES:
        return most, True
    while most > channels:
        most //= 2
    return most, False


@cached
def _source(dtype: DType, places: DType, lanes: int, block: int, **macros: int) -> str:
    source, real = Source(), dtypes.value_dtype(dtype)
    source.define(LANES=lanes, POINTS=block, CUBIC_SLOPE=f"{CUBIC_SLOPE}f", **macros)
    source.define(**{name.upper(): number for number, name in enumerate(PADDINGS)})
    source.define(
        AS_LANES=f"as_{c_types.value_type(real, lanes)}",
        AS_MASK=f"as_{c_types.mask_type(real, lanes)}",
    )
    source.forgo_read_ahead()
    access: Access = "any" if block > 1 else "aligned"
    source.array("x", dtype, lanes, access)
    source.array("grid", dtype, block, "strided")
    source.array("out", dtype, lanes, access)
    source.add(f"typedef {c_types.mask_type(real, lanes)} out_mask;")
    source.typedef("one", real)
    source.typedef("real", real, block)
    source.typedef("place", places, block)
    position = variable("position", real)
    source.function("place_of", cast(position, places), block, position)
    source.include("grid_sample.cl")
    return source.text()
