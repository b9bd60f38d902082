"""Maximum and average pooling."""

import math
from typing import Any

from clarray._kernels.codegen import scalar_ops
from clarray._kernels.codegen.expression import apply, cast, variable
from clarray._kernels.codegen.planning import cached
from clarray._kernels.codegen.quantized import Scalars, convert
from clarray._kernels.conv.windows import Windows
from clarray._kernels.pool.pool import WindowFold, plan_pool
from clarray._kernels.pool.quantized_pool import mean_fold
from clarray._ops.core import copying
from clarray._ops.core.base import A
from clarray._ops.core.promotion import floating, requested_dtype
from clarray._ops.core.remembering import remembered
from clarray._ops.core.running import run
from clarray._ops.nn import windows as geometry
from clarray._ops.shape import views
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.dtypes import DTypeLike
from clarray._types.layout import Layout, to_shape
from clarray._types.quantized import QuantizedDType
from clarray._types.records import record_of


@remembered
def pool(
    function: str,
    x: A,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    rounding: str,
    layout: str | None,
    *,
    averages: bool,
    count_padding: bool = False,
    out_dtype: DTypeLike = None,
) -> A:
    """Return the maximum or the mean of each window of each channel."""
    rank = geometry.spatial_rank(function, x.shape)
    channels_first = geometry.is_channels_first(function, layout, rank)
    if record_of(x.dtype).is_complex:
        raise TypeError(f"{function} is not defined for {x.dtype}")
    if channels_first:
        x = geometry.channels_to_last(x)
    stride = kernel_size if stride is None else stride
    windows = geometry.make_windows(
        function, x.shape[1:-1], kernel_size, stride, padding, dilation, rounding
    )
    images, channels = x.shape[0], x.shape[-1]
    # Where channels lie far apart, each is pooled as an image of its own, and they stay apart.
    planar = channels > 1 and abs(x._layout.strides[-1]) > abs(x._layout.strides[-2])
    if planar:
        planes = (images * channels, *windows.image, 1)
        x = views.reshape(function, geometry.channels_to_first(x), planes)
    shape = to_shape(function, (x.shape[0], *windows.counts, x.shape[-1]))
    dtype = floating(x.dtype, x._device) if averages else x.dtype
    if out_dtype is not None:
        dtype = requested_dtype(function, out_dtype, x._device)
        if not record_of(dtype).has_fractions:
            raise TypeError(
                f"{function}: out_dtype must be real floating or quantized, not {dtype}"
            )
    out = copying.empty(type(x), shape, dtype, x._device)
    image = geometry.in_five_axes(x)
    rows = Layout((math.prod(shape[:-1]), shape[-1]), (shape[-1], 1), dtype)
    traits, spatial = x._device._traits, windows.in_three_axes()
    plan, scalars = _plan(
        traits, image._layout, rows, spatial, averages, bool(count_padding), function
    )
    run(x._device, plan, {"a": image, "out": out, **scalars})
    if planar:
        out = views.reshape(function, out, (images, channels, *windows.counts))
        out = geometry.channels_to_last(out)
    return geometry.channels_to_first(out) if channels_first else out


@cached
def _plan(
    traits: Traits,
    image: Layout,
    out: Layout,
    windows: Windows,
    averages: bool,
    count_padding: bool,
    label: str,
) -> tuple[Plan, Scalars]:
    scalars, pixel = Scalars(), variable("a", image.stored.dtype)
    if not averages:
        total = variable("product", dtypes.value_dtype(pixel.dtype))
        step = apply(scalar_ops.MAXIMUM, total, cast(pixel, total.dtype))
        fold = WindowFold(step, dtypes.lowest(total.dtype), total)
    elif isinstance(image.dtype, QuantizedDType):
        fold = mean_fold(label, scalars, image.dtype, windows.taps, out.dtype)
    else:
        held = dtypes.FLOAT64 if dtypes.FLOAT64 in (image.dtype, out.dtype) else dtypes.FLOAT32
        total = variable("product", held)
        fold = WindowFold(
            apply(scalar_ops.ADD, total, cast(pixel, held)),
            0,
            convert(label, scalars, total, held, out.dtype),
            apply(scalar_ops.DIVIDE, total, variable("count", held)),
        )
    layouts = {"a": image.stored, "out": out.stored}
    return plan_pool(traits, fold, layouts, windows, label, count_padding), scalars
