"""The operations of neural networks."""

from collections.abc import Sequence
from typing import TypeAlias

from clarray._array import CLArray
from clarray._ops.core.host import as_array
from clarray._ops.nn import col2im as col2im_ops
from clarray._ops.nn.conv import conv
from clarray._ops.nn.pool import pool
from clarray._ops.nn.softmax import softmax as _softmax
from clarray._types.dtypes import DTypeLike
from clarray._types.layout import Axes

PerAxis: TypeAlias = int | Sequence[int]
Padding: TypeAlias = int | Sequence[int | Sequence[int]]
Activation: TypeAlias = str | tuple[float | None, float | None] | None


def softmax(x: CLArray, /, axis: Axes = -1, *, beta: float = 1.0) -> CLArray:
    """Return `exp(beta * x)` divided by its sum over `axis`, which may be a tuple, or None for all.

    With a positive `beta`, -inf gives 0; a NaN, a +inf or nothing but -inf makes a line all NaN.
    A QS result has the dtype of `x`. A QASYMM one has scale 1/256, and its lowest code is 0.0.
    """
    return _softmax("softmax", as_array("softmax", CLArray, x), axis, beta, log=False)


def log_softmax(x: CLArray, /, axis: Axes = -1, *, beta: float = 1.0) -> CLArray:
    """Return the logarithm of `softmax`, without its underflow."""
    return _softmax("log_softmax", as_array("log_softmax", CLArray, x), axis, beta, log=True)


def col2im(
    cols: CLArray,
    /,
    output_size: PerAxis,
    kernel_size: PerAxis = 1,
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    patches_first: bool = False,
) -> CLArray:
    """Add patches into their places in images (N, C, *output_size), dropping the padding.

    `cols` is (N, C * taps, windows), or (N, windows, C * taps) if `patches_first`. With the default
    kernel size nothing overlaps, and the elements are only moved.
    """
    cols = as_array("col2im", CLArray, cols)
    return col2im_ops.col2im(
        cols, output_size, kernel_size, stride, padding, dilation, patches_first
    )


def im2col(
    x: CLArray,
    /,
    kernel_size: PerAxis,
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    patches_first: bool = False,
) -> CLArray:
    """Copy each patch of the images `x` (N, C, *size) into a column, laid out as `col2im` takes."""
    x = as_array("im2col", CLArray, x)
    return col2im_ops.im2col(x, kernel_size, stride, padding, dilation, patches_first)


def conv3d(
    x: CLArray,
    w: CLArray,
    /,
    bias: CLArray | None = None,
    *,
    stride: PerAxis = 1,
    padding: Padding | str = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    rounding: str = "floor",
    activation: Activation = None,
    layout: str = "NDHWC",
    out_dtype: DTypeLike = None,
    channel_scales: CLArray | None = None,
) -> CLArray:
    """Slide the filters `w` over the volumes `x`; the filters are not flipped.

    In layout "NDHWC", `w` is (kD, kH, kW, Cin / groups, Cout). In "NCDHW" it is
    (Cout, Cin / groups, kD, kH, kW), and the result has that layout too. `padding` is an integer,
    one integer or (before, after) pair for each axis, "same" or "valid". `rounding="ceil"` keeps a
    last window that overhangs the padding. Each filter's sums are multiplied by its entry of
    `channel_scales`, then `bias` is added, then `activation` clamps them: "relu", or (lo, hi).

    Quantized operands are summed in integers and rounded once, to `out_dtype`: by default their QS
    dtype, or else float32. Their bias is real values, or int32 codes whose scale is that of `x`
    times that of `w` and the channel's.
    """
    options = (stride, padding, dilation, rounding, layout)
    return conv(
        "conv3d", 3, CLArray, x, w, bias, channel_scales, *options, groups, activation, out_dtype
    )


def conv2d(
    x: CLArray,
    w: CLArray,
    /,
    bias: CLArray | None = None,
    *,
    stride: PerAxis = 1,
    padding: Padding | str = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    rounding: str = "floor",
    activation: Activation = None,
    layout: str = "NHWC",
    out_dtype: DTypeLike = None,
    channel_scales: CLArray | None = None,
) -> CLArray:
    """Like `conv3d` on images: layout "NHWC" with `w` (kH, kW, Cin / groups, Cout), or "NCHW"."""
    options = (stride, padding, dilation, rounding, layout)
    return conv(
        "conv2d", 2, CLArray, x, w, bias, channel_scales, *options, groups, activation, out_dtype
    )


def conv1d(
    x: CLArray,
    w: CLArray,
    /,
    bias: CLArray | None = None,
    *,
    stride: PerAxis = 1,
    padding: Padding | str = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    rounding: str = "floor",
    activation: Activation = None,
    layout: str = "NWC",
    out_dtype: DTypeLike = None,
    channel_scales: CLArray | None = None,
) -> CLArray:
    """Like `conv3d` on sequences: layout "NWC" with `w` (kW, Cin / groups, Cout), or "NCW"."""
    options = (stride, padding, dilation, rounding, layout)
    return conv(
        "conv1d", 1, CLArray, x, w, bias, channel_scales, *options, groups, activation, out_dtype
    )


def max_pool(
    x: CLArray,
    /,
    kernel_size: PerAxis,
    *,
    stride: PerAxis | None = None,
    padding: Padding | str = 0,
    dilation: PerAxis = 1,
    rounding: str = "floor",
    layout: str | None = None,
) -> CLArray:
    """Return the maximum of each window of each channel, over 1 to 3 spatial axes.

    `stride` defaults to `kernel_size`, and `layout` to channels last. Padding is left out, so a
    window that has nothing else gives -inf, or the lowest integer. `rounding="ceil"` keeps a last
    window that overhangs the padding. "ceil_mode" is the rule of ONNX and PyTorch: the same, unless
    that window starts after the image.
    """
    options = (stride, padding, dilation, rounding, layout)
    return pool("max_pool", as_array("max_pool", CLArray, x), kernel_size, *options, averages=False)


def avg_pool(
    x: CLArray,
    /,
    kernel_size: PerAxis,
    *,
    stride: PerAxis | None = None,
    padding: Padding | str = 0,
    dilation: PerAxis = 1,
    rounding: str = "floor",
    layout: str | None = None,
    count_padding: bool = True,
    out_dtype: DTypeLike = None,
) -> CLArray:
    """Return the mean of each window of each channel, with the arguments of `max_pool`.

    Padding counts as zeros, or with `count_padding=False` is left out. What overhangs the padding
    counts as padding with `rounding="ceil"`, and never with "ceil_mode", as in PyTorch. The mean of
    quantized values is float32; `out_dtype=x.dtype` requantizes it in the same kernel.
    """
    options = (stride, padding, dilation, rounding, layout)
    return pool(
        "avg_pool",
        as_array("avg_pool", CLArray, x),
        kernel_size,
        *options,
        averages=True,
        count_padding=count_padding,
        out_dtype=out_dtype,
    )
