"""The planner for the overlap-add form of col2im."""

import math

import numpy as np

from clarray._kernels.codegen import c_types, scalar_ops
from clarray._kernels.codegen.expression import apply, cast, constant, variable
from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import cached, cpu_shares, launch, vector_lanes
from clarray._kernels.codegen.source import Source
from clarray._kernels.conv.windows import Windows
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import Layout, ceil_div

_VECTORS_PER_STRETCH = 128
_PLANES_PER_ITEM = 8


@cached
@fitted
def plan_col2im(
    traits: Traits, cols: Layout, windows: Windows, zero_point: int | None = None
) -> Plan:
    """Plan the sum of `cols` (images, channels * taps, windows) into a C-ordered `out`.

    With a `zero_point` the entries are codes, whose exact sums are saturated.
    """
    channels = cols.shape[1] // windows.taps
    planes, pixels = cols.shape[0] * channels, math.prod(windows.image)
    if planes * pixels == 0:
        return Plan()
    held = cols.dtype
    if zero_point is not None:
        held = dtypes.INT32 if windows.taps * 256**held.itemsize < 2**31 else dtypes.INT64
    if traits.is_cpu:
        lanes, stretch, group_size = vector_lanes(traits, [held]), _VECTORS_PER_STRETCH, 1
        count = planes * pixels // windows.image[2]
        groups, share = cpu_shares(traits, count, windows.image[2] * windows.taps)
    else:
        lanes, stretch, group_size = 1, _PLANES_PER_ITEM, traits.group_size
        count, share = planes, 0
        groups = ceil_div(ceil_div(planes, stretch) * pixels, group_size)
    image_step, tap_step, window_step = cols.strides
    return launch(
        traits,
        _source(cols.dtype, held, lanes, stretch, windows.stride == (1, 1, 1), traits.is_cpu),
        "col2im",
        groups=groups,
        group_size=group_size,
        arrays=("cols", "out"),
        params={
            **windows.params(),
            "kernel_size": windows.kernel,
            "cols_strides": (image_step, windows.taps * tap_step, tap_step, window_step),
            "extent": cols.extent,
            "channels": channels,
            "count": count,
            "share": share,
            "zero": zero_point or 0,
        },
        reach=max(cols.reach, planes * pixels, *windows.covered),
    )


@cached
def _source(
    dtype: DType, held: DType, lanes: int, stretch: int, unit_stride: bool, is_cpu: bool
) -> str:
    source = Source()
    source.define(CPU=is_cpu, LANES=lanes, STRETCH=stretch, UNIT_STRIDE=unit_stride)
    source.array("cols", dtype, lanes)
    source.array("out", dtype, lanes)
    source.typedef("acc", held, lanes)
    source.typedef("place", dtypes.INT32, lanes)
    source.define(LANE_NUMBERS=c_types.lane_numbers(dtypes.INT32, lanes))
    test = variable("test", dtypes.INT32)
    mask = np.dtype(f"i{dtypes.value_dtype(dtypes.part_dtype(dtype)).itemsize}")
    source.function("to_mask", cast(test, mask), lanes, test)
    total, entry, zero = variable("total", held), variable("entry", dtype), variable("zero", held)
    term, result = entry, total
    if held != dtype:
        term = apply(scalar_ops.SUBTRACT, cast(entry, held), zero)
        limits = (constant(limit(dtype), held) for limit in (dtypes.lowest, dtypes.highest))
        result = cast(apply(scalar_ops.CLIP, apply(scalar_ops.ADD, total, zero), *limits), dtype)
    source.function("add", apply(scalar_ops.ADD, total, term), lanes, total, entry, zero)
    source.function("add_one", apply(scalar_ops.ADD, total, term), 1, total, entry, zero)
    source.function("finish", result, lanes, total, zero)
    source.include("col2im.cl")
    return source.text()
