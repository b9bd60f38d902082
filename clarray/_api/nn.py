"""The operations of neural networks."""

from collections.abc import Sequence
from typing import TypeAlias

from clarray._api.core.docstrings import also_says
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

_SOFTMAX = """
- `x`: real numbers. A float dtype is kept, and integers and bools give the default float.
- `axis`: an axis, a tuple of them, or None for all.
- `beta`: the inverse of the temperature: 0, or any normal float32 of either sign.

The extreme element is subtracted before `beta` multiplies, so nothing overflows. With a positive
`beta`, -inf has probability 0, and a line with a NaN, a +inf or nothing but -inf is all NaN.

Raises TypeError for complex numbers, and ValueError for a bad axis or `beta`.
"""

_PATCHES = """\
- `kernel_size`: the size of a patch, which has `taps = prod(kernel_size)` pixels.
- `stride`, `dilation`: the steps between patches, and between the pixels of one. Like
  `kernel_size`, each is an integer, or one for each spatial axis.
- `padding`: an integer, or an integer or a (before, after) pair for each spatial axis.
- `patches_first`: whether the columns are (N, windows, C * taps), and not (N, C * taps, windows).

An axis has `(size + before + after - dilation * (kernel_size - 1) - 1) // stride + 1` windows.
Every dtype works, quantized ones too, and the result keeps it.

Raises ValueError for shapes that do not match, or a patch larger than the padded image.
"""

_WINDOWS = """\
- `stride`, `dilation`: the steps between windows, and between the taps of one. Each is an integer,
  or one for each spatial axis.
- `padding`: an integer; an integer or a (before, after) pair for each spatial axis; "valid" for
  none; or "same", which gives ceil(size / stride) outputs and puts an odd pixel after.
- `rounding`: "floor" drops a last window that overhangs the padding, and "ceil" keeps it.
  "ceil_mode" keeps it unless it starts after the image, as ONNX and PyTorch do. An axis has
  `(size + before + after - dilation * (kernel - 1) - 1) / stride + 1` outputs, so rounded.
"""

_CONVOLUTION = f"""\
{_WINDOWS}\
- `groups`: splits the channels and the filters into this many separate convolutions.
- `channel_scales`, `bias`: shape (Cout,). The sums are multiplied by the first, and then the second
  is added.
- `activation`: "relu", or bounds (lo, hi) of which either may be None. It clamps the result last.
- `out_dtype`: a real float or a quantized dtype for the result.

Floats promote as in NumPy, float16 is summed in float32, and integers give the default float.
Quantized operands are summed in integers and rounded once: by default to their QS dtype, or else to
float32. Their bias is real values, or int32 codes whose scale is that of `x` times that of `w` and
the channel's.

Padding is zeros, so an infinite or NaN weight on it gives NaN. A depthwise convolution, with one
filter for each channel, skips the padding and does not.

Raises ValueError for shapes that do not match, a filter larger than the padded input or a bad
option, and TypeError for complex numbers or an integer `out_dtype`.
"""

_POOLING = f"""\
- `kernel_size`: an integer, or one for each spatial axis. It is the default of `stride`.
{_WINDOWS}\
- `layout`: "NWC", "NHWC" or "NDHWC" by default; "NCW", "NCHW" or "NCDHW" for channels first. The
  result has it too.

Raises ValueError for a bad rank or option, or a window larger than the padded input, and TypeError
for complex numbers.
"""


@also_says(_SOFTMAX)
def softmax(x: CLArray, /, axis: Axes = -1, *, beta: float = 1.0) -> CLArray:
    """Return `exp(beta * x)` divided by its sum over `axis`.

    A QS array keeps its dtype. A QASYMM one keeps its family, with scale 1/256 and its lowest code
    for 0. Both are within one step of the true value.

    >>> xp.softmax(xp.asarray([0, -xp.inf, 0], dtype=xp.float32))
    CLArray([0.5, 0. , 0.5], dtype=float32)
    """
    return _softmax("softmax", as_array("softmax", CLArray, x), axis, beta, log=False)


@also_says(_SOFTMAX)
def log_softmax(x: CLArray, /, axis: Axes = -1, *, beta: float = 1.0) -> CLArray:
    """Return the logarithm of `softmax`, without its underflow, and accurate next to 0.

    A quantized array gives float32.

    >>> xp.log_softmax(xp.asarray([0, -1000], dtype=xp.float32), beta=2).tolist()[1]
    -2000.0
    """
    return _softmax("log_softmax", as_array("log_softmax", CLArray, x), axis, beta, log=True)


@also_says(_PATCHES)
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
    """Add patches into their places in images `(N, C, *output_size)`, as PyTorch's `fold` does.

    What falls in the padding is dropped. With the default kernel size nothing overlaps, and the
    elements are only moved: with `patches_first`, from (N, H * W, C) to (N, C, H, W).

    - `cols`: the patches, as `im2col` lays them out.
    - `output_size`: the 1 to 3 spatial sizes of an image.

    >>> cols = xp.asarray([[[1, 2, 3], [4, 5, 6]]], dtype=xp.float32)
    >>> xp.col2im(cols, 4, kernel_size=2).tolist()
    [[[1.0, 6.0, 8.0, 6.0]]]
    >>> xp.col2im(cols, (1, 2), patches_first=True).shape
    (1, 3, 1, 2)
    """
    cols = as_array("col2im", CLArray, cols)
    return col2im_ops.col2im(
        cols, output_size, kernel_size, stride, padding, dilation, patches_first
    )


@also_says(_PATCHES)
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
    """Copy each patch of a batch of images into a column, as PyTorch's `unfold` does.

    - `x`: shape `(N, C, *size)`, with 1 to 3 spatial axes. Its padding is zeros.

    >>> x = xp.asarray([[[1, 2, 3, 4]]], dtype=xp.float32)
    >>> xp.im2col(x, 2, patches_first=True).tolist()
    [[[1.0, 2.0], [2.0, 3.0], [3.0, 4.0]]]
    """
    x = as_array("im2col", CLArray, x)
    return col2im_ops.im2col(x, kernel_size, stride, padding, dilation, patches_first)


@also_says(_CONVOLUTION)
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
    """Slide the filters `w` over the volumes `x`. The filters are not flipped.

    - `x`: shape (N, D, H, W, Cin). The result has the same layout, with Cout channels.
    - `w`: shape (kD, kH, kW, Cin / groups, Cout).
    - `layout`: "NDHWC" for those shapes. With "NCDHW", as in PyTorch and ONNX, `x` is
      (N, Cin, D, H, W) and `w` is (Cout, Cin / groups, kD, kH, kW).

    >>> x = xp.ones((1, 4, 4, 4, 2), dtype=xp.float32)
    >>> w = xp.ones((3, 3, 3, 2, 5), dtype=xp.float32)
    >>> y = xp.conv3d(x, w, padding="same")
    >>> y.shape
    (1, 4, 4, 4, 5)
    >>> y[0, 0, 0, :, 0].tolist()  # Along an edge, most taps fall on the padding.
    [16.0, 24.0, 24.0, 16.0]
    """
    options = (stride, padding, dilation, rounding, layout)
    return conv(
        "conv3d", 3, CLArray, x, w, bias, channel_scales, *options, groups, activation, out_dtype
    )


@also_says(_CONVOLUTION)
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
    """Slide the filters `w` over the images `x`. The filters are not flipped.

    - `x`: shape (N, H, W, Cin). The result has the same layout, with Cout channels.
    - `w`: shape (kH, kW, Cin / groups, Cout).
    - `layout`: "NHWC" for those shapes. With "NCHW", as in PyTorch and ONNX, `x` is
      (N, Cin, H, W) and `w` is (Cout, Cin / groups, kH, kW).

    >>> x = xp.ones((1, 4, 4, 2), dtype=xp.float32)
    >>> w = xp.ones((3, 3, 2, 5), dtype=xp.float32)
    >>> xp.conv2d(x, w, stride=2, padding=1, activation=(0, 15))[0, :, :, 0].tolist()
    [[8.0, 12.0], [12.0, 15.0]]
    """
    options = (stride, padding, dilation, rounding, layout)
    return conv(
        "conv2d", 2, CLArray, x, w, bias, channel_scales, *options, groups, activation, out_dtype
    )


@also_says(_CONVOLUTION)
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
    """Slide the filters `w` over the sequences `x`. The filters are not flipped.

    - `x`: shape (N, W, Cin). The result has the same layout, with Cout channels.
    - `w`: shape (kW, Cin / groups, Cout).
    - `layout`: "NWC" for those shapes. With "NCW", as in PyTorch and ONNX, `x` is
      (N, Cin, W) and `w` is (Cout, Cin / groups, kW).

    >>> signal = xp.asarray([1, 2, 3, 4, 5], dtype=xp.float32).reshape(1, 5, 1)
    >>> taps = xp.asarray([1, 10], dtype=xp.float32).reshape(2, 1, 1)
    >>> xp.conv1d(signal, taps, stride=2, rounding="ceil")[0, :, 0].tolist()
    [21.0, 43.0, 5.0]
    """
    options = (stride, padding, dilation, rounding, layout)
    return conv(
        "conv1d", 1, CLArray, x, w, bias, channel_scales, *options, groups, activation, out_dtype
    )


@also_says(_POOLING)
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
    """Return the maximum of each window of each channel, or NaN if the window has one.

    Padding is left out, so a window of nothing else gives -inf, or the lowest integer or code.

    - `x`: a batch with 1 to 3 spatial axes, of any real or quantized dtype, which the result keeps.

    >>> x = xp.asarray([1, 5, 2, 4, 3], dtype=xp.float32).reshape(1, 5, 1)
    >>> xp.max_pool(x, 2, rounding="ceil")[0, :, 0].tolist()
    [5.0, 4.0, 3.0]
    """
    options = (stride, padding, dilation, rounding, layout)
    return pool("max_pool", as_array("max_pool", CLArray, x), kernel_size, *options, averages=False)


@also_says(_POOLING)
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
    """Return the mean of each window of each channel.

    - `x`: a batch with 1 to 3 spatial axes. A float dtype is kept, integers give the default float,
      and quantized values give float32.
    - `out_dtype`: a real float or a quantized dtype for the result, such as that of `x`.
    - `count_padding`: whether padding counts as zeros, or is left out. What overhangs the padding
      counts as more of it with `rounding="ceil"`, and never with "ceil_mode", as in PyTorch.

    >>> x = xp.asarray([2, 4, 6], dtype=xp.float32).reshape(1, 3, 1)
    >>> xp.avg_pool(x, 2, rounding="ceil")[0, :, 0].tolist()
    [3.0, 3.0]
    >>> xp.avg_pool(x, 2, rounding="ceil_mode")[0, :, 0].tolist()
    [3.0, 6.0]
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
