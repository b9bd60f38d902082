"""The layers of neural networks, for inference.

Floats keep their dtype, and 16-bit ones are computed in float32 and rounded once. Unless a function
says otherwise, integers give the default float, quantized arrays give float32, and complex numbers
raise TypeError.
"""

import math
from typing import Any

from clarray import _lazy
from clarray._api.core.docstrings import also_says
from clarray._api.layers.recurrent import gru, lstm, rnn
from clarray._api.layers.sampling import deform_conv, grid_sample, roi_align
from clarray._api.layers.suppression import non_max_suppression
from clarray._api.nn import (
    Activation,
    Padding,
    PerAxis,
    avg_pool,
    col2im,
    conv1d,
    conv2d,
    conv3d,
    im2col,
    log_softmax,
    max_pool,
    softmax,
)
from clarray._array import CLArray
from clarray._kernels.codegen import activation_ops, scalar_ops, special_ops
from clarray._ops.core.host import as_array, as_arrays
from clarray._ops.elementwise.applying import binary
from clarray._ops.linalg.methods import precision
from clarray._ops.nn import activations, norms
from clarray._ops.nn.attention import attention as _attention
from clarray._ops.nn.conv_transpose import conv_transpose
from clarray._ops.nn.resize import resize as _resize
from clarray._ops.sort.top_k import top_k as _top_k
from clarray._types.dtypes import DTypeLike
from clarray._types.layout import Axes, to_integer, to_real
from clarray._types.records import record_of

__all__ = [
    "attention",
    "avg_pool",
    "col2im",
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
    "deform_conv",
    "gelu",
    "grid_sample",
    "group_norm",
    "gru",
    "im2col",
    "layer_norm",
    "leaky_relu",
    "log_softmax",
    "lstm",
    "max_pool",
    "non_max_suppression",
    "relu",
    "resize",
    "rms_norm",
    "rnn",
    "roi_align",
    "rope",
    "sigmoid",
    "silu",
    "softmax",
    "top_k",
]
__getattr__, __dir__ = _lazy.sub_namespace(__name__, __all__)

_DTYPES = """
- `x`: real numbers. A float dtype is kept, integers give the default float, and quantized values
  give float32. 16-bit floats are computed in float32 and rounded once.

Raises TypeError for complex numbers.
"""

_NORM = """\
- `eps`: a finite number that is not negative, added under the root.

The result has the dtype that the arrays promote to, or the default float for integers. 16-bit
floats are computed in float32 and rounded once.

Raises ValueError for shapes that do not match or a bad option, and TypeError for complex numbers.
"""

_TRANSPOSED = """\
- `stride`, `dilation`: the steps in the result between the copies, and between the taps of one.
  Like `output_padding`, each is an integer, or one for each spatial axis.
- `padding`: what is cut from the ends of the result. It is an integer; an integer or a (before,
  after) pair for each spatial axis; "valid" for none; or "same", for `size * stride` outputs.
- `output_padding`: outputs to add at the end. An axis has
  `(size - 1) * stride + dilation * (kernel - 1) + 1 - before - after + output_padding` of them.
- `groups`, `bias`, `channel_scales`, `activation`, `out_dtype`: as in `conv3d`, and so are the
  dtypes, quantized ones too. An infinite or NaN weight may give NaN near the edges.

Raises ValueError for shapes that do not match or a bad option, and TypeError for complex numbers or
an integer `out_dtype`.
"""


def attention(
    q: CLArray,
    k: CLArray,
    v: CLArray,
    /,
    *,
    mask: CLArray | None = None,
    causal: bool = False,
    scale: float | None = None,
    key_lengths: CLArray | None = None,
) -> CLArray:
    """Return `softmax(scale * q @ k.mT + mask) @ v`, without ever storing the scores.

    - `q`: shape (..., heads, queries, width). The result has that shape, with the width of `v`.
    - `k`, `v`: shapes (..., key_heads, keys, width) and (..., key_heads, keys, value_width).
      `key_heads` divides `heads`, and each serves that many neighbouring heads of `q`. The axes
      before the heads broadcast, and an operand with two axes has one head.
    - `mask`: broadcasts to (..., heads, queries, keys). Bools, where True attends, or floats that
      are added to the scores.
    - `causal`: whether each query sees only the keys up to its own position. The last query is
      aligned with the last valid key, so new tokens can attend to a cache. PyTorch aligns the
      first with the first.
    - `scale`: a finite number, by default `1 / sqrt(width)`.
    - `key_lengths`: integers that broadcast to the axes before the heads, and are clipped to
      [0, keys]. Keys and values from there on are not read. They stay on the device, so under
      `compile` one trace serves a cache as it fills.

    A query that sees no key gives zeros. Values that only `mask` or `causal` hides must be finite.
    The result has the dtype that `q`, `k` and `v` promote to, or the default float for integers.
    16-bit floats are summed in float32. With over 64 queries for each head of keys, NVIDIA's tensor
    cores round the weights to 16 bits too, as they do for PyTorch.

    Raises ValueError for shapes that do not match, and TypeError for complex numbers, a mask of
    integers, or lengths that are not integers.

    >>> q = k = xp.zeros((1, 3, 4), dtype=xp.float32)  # Equal scores, so each query takes a mean.
    >>> v = xp.asarray([[[2], [4], [9]]], dtype=xp.float32)
    >>> xp.nn.attention(q[:, :2], k[:, :2], v[:, :2], causal=True).tolist()
    [[[2.0], [3.0]]]
    >>> xp.nn.attention(q[:, :1], k, v, key_lengths=xp.asarray(2)).tolist()
    [[[3.0]]]
    """
    factor = None if scale is None else _finite("attention", "scale", scale)
    q, k, v, mask, key_lengths = _arrays("attention", (q, k, v), mask, key_lengths)
    return _attention(q, k, v, mask, key_lengths, bool(causal), factor)


@also_says(_NORM)
def layer_norm(
    x: CLArray,
    /,
    weight: CLArray | None = None,
    bias: CLArray | None = None,
    *,
    axis: Axes = -1,
    eps: float = 1e-5,
) -> CLArray:
    """Return `(x - mean) / sqrt(variance + eps) * weight + bias`.

    - `x`: real numbers.
    - `axis`: an axis, a tuple of them, or None for all. The mean and the variance, which has no
      correction, are taken over these.
    - `weight`, `bias`: have the sizes of those axes, in the order that `x` has them.

    >>> x = xp.asarray([[1, 3], [0, 8]], dtype=xp.float32)
    >>> xp.nn.layer_norm(x, bias=xp.ones(2, dtype=xp.float32), eps=0).tolist()
    [[0.0, 2.0], [0.0, 2.0]]
    """
    x, weight, bias = _arrays("layer_norm", (x,), weight, bias)
    return norms.normalise("layer_norm", x, weight, bias, axis, _eps("layer_norm", eps), True)


@also_says(_NORM)
def rms_norm(
    x: CLArray, /, weight: CLArray | None = None, *, axis: Axes = -1, eps: float = 1e-6
) -> CLArray:
    """Return `x / sqrt(mean(x**2) + eps) * weight`.

    - `x`: real numbers.
    - `axis`: an axis, a tuple of them, or None for all. The mean is taken over these.
    - `weight`: has the sizes of those axes, in the order that `x` has them.

    >>> xp.nn.rms_norm(xp.asarray([4, 0, 0, 0], dtype=xp.float32), eps=0).tolist()
    [2.0, 0.0, 0.0, 0.0]
    """
    x, weight = _arrays("rms_norm", (x,), weight)
    return norms.normalise("rms_norm", x, weight, None, axis, _eps("rms_norm", eps), False)


@also_says(_NORM)
def group_norm(
    x: CLArray,
    groups: int,
    /,
    weight: CLArray | None = None,
    bias: CLArray | None = None,
    *,
    eps: float = 1e-5,
    layout: str | None = None,
) -> CLArray:
    """Do as `layer_norm` over all the pixels of each group of channels, in each image.

    - `x`: a batch with up to 3 spatial axes.
    - `groups`: divides the channels. With a group for each, this is instance normalisation.
    - `weight`, `bias`: shape (C,).
    - `layout`: "NWC", "NHWC" or "NDHWC" by default; "NCW", "NCHW" or "NCDHW" for channels first.

    >>> x = xp.asarray([[[1, 10], [3, 18]]], dtype=xp.float32)
    >>> xp.nn.group_norm(x, 2, eps=0).tolist()
    [[[-1.0, -1.0], [1.0, 1.0]]]
    """
    x, weight, bias = _arrays("group_norm", (x,), weight, bias)
    count = to_integer("group_norm", "groups", groups)
    return norms.group_norm(x, count, weight, bias, _eps("group_norm", eps), layout)


@also_says(_DTYPES)
def gelu(x: CLArray, /, *, approximate: bool = False) -> CLArray:
    """Return `x` times the standard normal distribution function of `x`.

    If `approximate` is True, that is `(1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))) / 2`.

    >>> xp.nn.gelu(xp.asarray([0, 1, 10], dtype=xp.float16)).tolist()
    [0.0, 0.84130859375, 10.0]
    """
    if isinstance(approximate, str):
        raise TypeError(f"gelu: approximate must be True or False, not {approximate!r}")
    op = activation_ops.TANH_GELU if approximate else activation_ops.GELU
    return activations.activate("gelu", op, as_array("gelu", CLArray, x))


@also_says(_DTYPES)
def silu(x: CLArray, /) -> CLArray:
    """Return `x * sigmoid(x)`, which is also called swish.

    >>> xp.nn.silu(xp.asarray([0, 100], dtype=xp.float32)).tolist()
    [0.0, 100.0]
    """
    return activations.activate("silu", activation_ops.SILU, as_array("silu", CLArray, x))


@also_says(_DTYPES)
def sigmoid(x: CLArray, /) -> CLArray:
    """Return `1 / (1 + exp(-x))`.

    >>> xp.nn.sigmoid(xp.asarray([-xp.inf, 0, 100], dtype=xp.float32)).tolist()
    [0.0, 0.5, 1.0]
    """
    return activations.activate("sigmoid", special_ops.EXPIT, as_array("sigmoid", CLArray, x))


def relu(x: CLArray, /) -> CLArray:
    """Return `maximum(x, 0)`, which keeps NaN.

    - `x`: real numbers. The result keeps the dtype of floats, integers and quantized values.

    Raises TypeError for complex numbers.

    >>> xp.nn.relu(xp.asarray([-2, 3])).tolist()
    [0, 3]
    """
    x = as_array("relu", CLArray, x)
    if record_of(x.dtype).is_complex:
        raise TypeError(f"relu: x must be real, not {x.dtype}")
    return binary(CLArray, scalar_ops.MAXIMUM, x, 0)


@also_says(_DTYPES)
def leaky_relu(x: CLArray, /, negative_slope: float = 0.01) -> CLArray:
    """Return `x * negative_slope` where `x` is negative, and `x` elsewhere.

    - `negative_slope`: a finite number.

    >>> xp.nn.leaky_relu(xp.asarray([-2, 3], dtype=xp.float32), 0.25).tolist()
    [-0.5, 3.0]
    """
    slope = _finite("leaky_relu", "negative_slope", negative_slope)
    x = as_array("leaky_relu", CLArray, x)
    return activations.activate("leaky_relu", activation_ops.LEAKY_RELU, x, slope)


def rope(x: CLArray, cos: CLArray, sin: CLArray, /, *, interleaved: bool = False) -> CLArray:
    """Apply a rotary embedding: turn each pair (a, b) into (a cos - b sin, b cos + a sin).

    - `x`: shape (..., width). A float dtype is kept, whatever that of the angles.
    - `cos`, `sin`: shape (..., pairs), whose other axes broadcast to those of `x`. Elements of `x`
      from `2 * pairs` on are copied as they are.
    - `interleaved`: whether pair i is elements 2i and 2i + 1, as in GPT-J, and not i and
      i + pairs, as in Llama.

    Raises ValueError for shapes that do not match, and TypeError for complex numbers.

    >>> x = xp.asarray([1, 2, 3, 4], dtype=xp.float32)
    >>> xp.nn.rope(x, [0, 1], [1, 0]).tolist()  # A quarter turn for the first pair, (1, 3).
    [-3.0, 2.0, 1.0, 4.0]
    """
    x, cos, sin = as_arrays("rope", CLArray, x, cos, sin)
    return activations.rope(x, cos, sin, bool(interleaved))


@also_says(_TRANSPOSED)
def conv_transpose3d(
    x: CLArray,
    w: CLArray,
    /,
    bias: CLArray | None = None,
    *,
    stride: PerAxis = 1,
    padding: Padding | str = 0,
    output_padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    activation: Activation = None,
    layout: str = "NDHWC",
    out_dtype: DTypeLike = None,
    channel_scales: CLArray | None = None,
) -> CLArray:
    """Add a copy of the filters `w`, times each voxel of `x`, into the result: `conv3d` transposed.

    - `x`: shape (N, D, H, W, Cin). The result has the same layout, with Cout channels.
    - `w`: shape (kD, kH, kW, Cin / groups, Cout).
    - `layout`: "NDHWC" for those shapes. With "NCDHW", as in PyTorch and ONNX, `x` is
      (N, Cin, D, H, W) and `w` is (Cin, Cout / groups, kD, kH, kW).

    >>> x = xp.ones((1, 4, 4, 4, 8), dtype=xp.float32)
    >>> w = xp.ones((2, 2, 2, 8, 3), dtype=xp.float32)
    >>> xp.nn.conv_transpose3d(x, w, stride=2).shape
    (1, 8, 8, 8, 3)
    """
    options = (stride, padding, output_padding, dilation, groups, activation, layout, out_dtype)
    return _transposed("conv_transpose3d", 3, x, w, bias, channel_scales, options)


@also_says(_TRANSPOSED)
def conv_transpose2d(
    x: CLArray,
    w: CLArray,
    /,
    bias: CLArray | None = None,
    *,
    stride: PerAxis = 1,
    padding: Padding | str = 0,
    output_padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    activation: Activation = None,
    layout: str = "NHWC",
    out_dtype: DTypeLike = None,
    channel_scales: CLArray | None = None,
) -> CLArray:
    """Add a copy of the filters `w`, times each pixel of `x`, into the result: `conv2d` transposed.

    - `x`: shape (N, H, W, Cin). The result has the same layout, with Cout channels.
    - `w`: shape (kH, kW, Cin / groups, Cout).
    - `layout`: "NHWC" for those shapes. With "NCHW", as in PyTorch and ONNX, `x` is
      (N, Cin, H, W) and `w` is (Cin, Cout / groups, kH, kW).

    >>> x = xp.ones((1, 8, 5, 5), dtype=xp.float32)
    >>> w = xp.ones((8, 3, 4, 4), dtype=xp.float32)
    >>> xp.nn.conv_transpose2d(x, w, stride=2, padding=1, layout="NCHW").shape
    (1, 3, 10, 10)
    """
    options = (stride, padding, output_padding, dilation, groups, activation, layout, out_dtype)
    return _transposed("conv_transpose2d", 2, x, w, bias, channel_scales, options)


@also_says(_TRANSPOSED)
def conv_transpose1d(
    x: CLArray,
    w: CLArray,
    /,
    bias: CLArray | None = None,
    *,
    stride: PerAxis = 1,
    padding: Padding | str = 0,
    output_padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    activation: Activation = None,
    layout: str = "NWC",
    out_dtype: DTypeLike = None,
    channel_scales: CLArray | None = None,
) -> CLArray:
    """Add a copy of the filters `w`, times each step of `x`, into the result: `conv1d` transposed.

    - `x`: shape (N, W, Cin). The result has the same layout, with Cout channels.
    - `w`: shape (kW, Cin / groups, Cout).
    - `layout`: "NWC" for those shapes. With "NCW", as in PyTorch and ONNX, `x` is
      (N, Cin, W) and `w` is (Cin, Cout / groups, kW).

    >>> signal = xp.asarray([1, 10], dtype=xp.float32).reshape(1, 2, 1)
    >>> taps = xp.asarray([1, 2, 3], dtype=xp.float32).reshape(3, 1, 1)
    >>> xp.nn.conv_transpose1d(signal, taps, stride=2)[0, :, 0].tolist()
    [1.0, 2.0, 13.0, 20.0, 30.0]
    """
    options = (stride, padding, output_padding, dilation, groups, activation, layout, out_dtype)
    return _transposed("conv_transpose1d", 1, x, w, bias, channel_scales, options)


def resize(
    x: CLArray,
    size: PerAxis,
    /,
    *,
    mode: str = "nearest",
    align_corners: bool = False,
    layout: str | None = None,
) -> CLArray:
    """Resample a batch of sequences, images or volumes, as PyTorch's `interpolate` does.

    - `x`: a batch with 1 to 3 spatial axes.
    - `size`: the new size of all those axes, or one for each.
    - `mode`: "nearest" takes pixel `i * old // new`, and keeps any dtype. "linear" mixes two pixels
      along each axis, and "cubic" four, by Keys's kernel with a = -0.75. These two keep a float
      dtype, and give the default float for integers and float32 for quantized values. Edge pixels
      are repeated, and nothing is smoothed before it shrinks.
    - `align_corners`: for those two, whether the centres of the corner pixels stay in place, and
      not their outer edges.
    - `layout`: "NWC", "NHWC" or "NDHWC" by default; "NCW", "NCHW" or "NCDHW" for channels first.

    Raises ValueError for a bad rank or option, and TypeError for mixing complex numbers.

    >>> x = xp.asarray([0, 4], dtype=xp.float32).reshape(1, 2, 1)
    >>> xp.nn.resize(x, 4)[0, :, 0].tolist()
    [0.0, 0.0, 4.0, 4.0]
    >>> xp.nn.resize(x, 4, mode="linear")[0, :, 0].tolist()
    [0.0, 1.0, 3.0, 4.0]
    """
    return _resize(as_array("resize", CLArray, x), size, mode, bool(align_corners), layout)


def top_k(
    x: CLArray, k: int, /, *, axis: int = -1, largest: bool = True
) -> tuple[CLArray, CLArray]:
    """Return the values and the int64 indices of the `k` largest elements along `axis`.

    They come in order, the best first, and among equals the first. NaN is larger than any number.

    - `x`: any real or quantized dtype, which the values keep.
    - `largest`: False for the smallest elements.

    Raises ValueError for a bad axis or a `k` beyond its size, and TypeError for complex numbers.

    >>> values, indices = xp.nn.top_k(xp.asarray([3, 7, 1, 7]), 3)
    >>> values.tolist(), indices.tolist()
    ([7, 7, 3], [1, 3, 0])
    """
    return _top_k(as_array("top_k", CLArray, x), to_integer("top_k", "k", k), axis, bool(largest))


def _transposed(
    function: str, rank: int, x: Any, w: Any, bias: Any, scales: Any, options: tuple[Any, ...]
) -> CLArray:
    x, w, bias, scales = _arrays(function, (x, w), bias, scales)
    return conv_transpose(function, precision.get(), rank, x, w, bias, scales, *options)


def _arrays(function: str, needed: tuple[Any, ...], *optional: Any) -> list[Any]:
    """Return the operands as arrays on one device. Those of `optional` may be None, and stay so."""
    given = (each for each in optional if each is not None)
    arrays = as_arrays(function, CLArray, *needed, *given)
    rest = iter(arrays[len(needed) :])
    return [*arrays[: len(needed)], *(None if each is None else next(rest) for each in optional)]


def _finite(function: str, name: str, value: Any) -> float:
    number = value if type(value) is float else to_real(function, name, value)
    if not math.isfinite(number):
        raise ValueError(f"{function}: {name} must be finite, not {value!r}")
    return number


def _eps(function: str, value: Any) -> float:
    if (eps := _finite(function, "eps", value)) < 0:
        raise ValueError(f"{function}: eps must not be negative, but is {value!r}")
    return eps
