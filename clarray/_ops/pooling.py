"""Maximum and average pooling."""

import math
from typing import Any

from clarray import _dtypes as dtypes
from clarray._kernels import scalar_ops
from clarray._kernels.expression import apply, cast, variable
from clarray._kernels.planning import cached
from clarray._kernels.pool import WindowFold, plan_pool
from clarray._kernels.windows import Windows
from clarray._layout import Layout, to_shape
from clarray._ops import copying, views
from clarray._ops import windows as geometry
from clarray._ops.base import A
from clarray._ops.promotion import floating
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits


def pool(
    function: str,
    x: A,
    kernel_size: Any,
    options: geometry.WindowOptions,
    *,
    averages: bool,
    count_padding: bool = False,
) -> A:
    """Return the maximum or the mean of each window of each channel."""
    stride, padding, dilation, rounding, layout = options
    rank = geometry.spatial_rank(function, x.shape)
    channels_first = geometry.is_channels_first(function, layout, rank)
    if x.dtype.kind == "c":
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
    out = copying.empty(type(x), shape, dtype, x._device)
    image = geometry.in_five_axes(x)
    rows = Layout((math.prod(shape[:-1]), shape[-1]), (shape[-1], 1), dtype)
    traits, spatial = x._device._traits, windows.in_three_axes()
    plan = _plan(traits, image._layout, rows, spatial, averages, bool(count_padding), function)
    x._device._queue.run(plan, {"a": image, "out": out})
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
) -> Plan:
    held = dtypes.value_dtype(out.dtype)
    total, pixel = variable("product", held), cast(variable("a", image.dtype), held)
    step = apply(scalar_ops.ADD if averages else scalar_ops.MAXIMUM, total, pixel)
    mean = apply(scalar_ops.DIVIDE, total, variable("count", held)) if averages else None
    fold = WindowFold(step, 0 if averages else dtypes.lowest(held), total, mean)
    return plan_pool(traits, fold, {"a": image, "out": out}, windows, label, count_padding)
