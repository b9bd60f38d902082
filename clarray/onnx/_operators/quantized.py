"""Quantized operators. Codes pass between nodes as integers, and are viewed as quantized dtypes."""

import math
from typing import Any, Unpack

import numpy as np

import clarray as xp
from clarray.onnx import _narrow
from clarray.onnx._operators.convolution import AUTO_PADS, Window, convolve
from clarray.onnx._operators.table import Host, Tensor, Value, operator
from clarray.onnx._values import (
    along,
    is_float,
    is_tracing,
    kept_on_device,
    to_axis,
    to_device,
    widened,
)

_FAMILIES: dict[Any, Any] = {np.dtype(np.uint8): xp.qasymm8, np.dtype(np.int8): xp.qasymm8_signed}
_TINY, _HUGE = float(np.finfo(np.float32).tiny), float(np.finfo(np.float32).max)
_LEAST_ROW = 64
# Adding this rounds a small float32 to an integer, with ties to even, in one instruction.
_ROUNDER = 1.5 * 2**23


def dtype_of(storage: Any, scale: Any, zero: Any) -> Any:
    """Return the quantized dtype for one known scale and zero point, or None if there is none."""
    is_known = all(type(x) is np.ndarray and x.size == 1 for x in (scale, zero) if x is not None)
    if not is_known or storage not in _FAMILIES or not _TINY <= scale.item() <= _HUGE:
        return None
    return _FAMILIES[storage](scale.item(), 0 if zero is None else zero.item())


def _spread(parameter: Any, x: Any, axis: int, block_size: int) -> Any:
    """Return the scales or zero points of a tensor, an axis or blocks, to broadcast to `x`."""
    if parameter.size == 1:
        return parameter.reshape(())
    if not block_size:
        return along(parameter, axis, x.ndim)
    before = (slice(None),) * to_axis(axis, x.ndim)
    return xp.repeat(parameter, block_size, axis=axis)[(*before, slice(x.shape[axis]))]


@operator("QuantizeLinear", "com.microsoft.QuantizeLinear")
def quantize_linear(
    x: Tensor,
    scale: Value,
    zero: Value = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: Any = None,
    precision: Any = None,
    saturate: int = 1,
) -> Any:
    dtype = getattr(zero, "dtype", np.dtype(np.uint8)) if output_dtype is None else output_dtype
    real = precision or (scale.dtype if is_float(scale.dtype) else np.dtype(np.float32))
    if real == np.float32 and (quantized := dtype_of(dtype, scale, zero)):
        return x.astype(quantized).view(dtype)
    scale = _spread(to_device(scale), x, axis, block_size)
    zero = 0 if zero is None else _spread(to_device(zero), x, axis, block_size).astype(np.float32)
    steps = widened(x.astype(real, copy=False) / scale.astype(real, copy=False))
    if "float" in dtype.name:
        return _narrow.convert(steps + zero, dtype, bool(saturate))
    limits = _narrow.iinfo(dtype)
    codes = xp.clip(xp.round(steps) + zero, int(limits.min), int(limits.max))
    return codes.astype(_narrow.held_as(dtype))


@operator("DequantizeLinear", "com.microsoft.DequantizeLinear")
def dequantize_linear(
    x: Tensor,
    scale: Value,
    zero: Value = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: Any = None,
) -> Any:
    dtype = scale.dtype if output_dtype is None else output_dtype
    if quantized := dtype_of(x.dtype, scale, zero):
        return x.view(quantized).astype(dtype)
    steps = x.astype(np.float32)
    if zero is not None:
        steps = steps - _spread(to_device(zero), x, axis, block_size).astype(np.float32)
    return (steps * _spread(to_device(scale), x, axis, block_size)).astype(dtype, copy=False)


@xp.compile
def _spanning(low: Any, high: Any) -> tuple[Any, Any, Any]:
    """Return ONNX's scale for a range, the zero point less `_ROUNDER`, and the zero point."""
    low, high = xp.minimum(low, 0), xp.maximum(high, 0)
    scale = xp.where(high == low, 1, (high - low) / 255)
    zero = xp.round(xp.clip(-low / scale, 0, 255))
    return scale, zero - _ROUNDER, zero.astype(np.uint8)


@operator("DynamicQuantizeLinear")
def dynamic_quantize_linear(x: Tensor) -> Any:
    lows = highs = x if x.size else xp.zeros(1, dtype=x.dtype)
    if is_tracing() and x.ndim > 1 and x.size and x.shape[-1] >= _LEAST_ROW:
        # A trace finds both ends of long rows in one pass, or in the kernel that makes them.
        lows, highs = x.min(axis=-1).reshape(-1), x.max(axis=-1).reshape(-1)
    scale, shift, code = _spanning(lows.min(), highs.max())
    return xp.clip(x / scale + _ROUNDER + shift, 0, 255).astype(np.uint8), scale, code


def _centred(codes: Any, zero: Any, axis: int) -> Any:
    """Return codes less their zero point, which is one number or lies along `axis`."""
    if zero is None:
        return codes
    zero = along(zero, axis, codes.ndim) if zero.ndim == 1 else zero
    return codes.astype(np.int16) - (zero.reshape(()) if zero.size == 1 else zero)


@operator("MatMulInteger")
def matmul_integer(a: Tensor, b: Tensor, a_zero: Tensor = None, b_zero: Tensor = None) -> Any:
    """Bytes multiply quickest as they are, so the zero points come off the sums."""
    if min(a.ndim, b.ndim) < 2:
        a, b = _centred(a, a_zero, -min(a.ndim, 2)), _centred(b, b_zero, -1)
        return xp.matmul(a, b, out_dtype=np.int32)
    sums = xp.matmul(a, b, out_dtype=np.int32)
    if b_zero is not None:
        b_zero = b_zero.astype(np.int32)
        sums = sums - a.sum(axis=-1, dtype=np.int32, keepdims=True) * b_zero
    if a_zero is not None:
        columns = b.sum(axis=-2, dtype=np.int32, keepdims=True)
        columns = columns if b_zero is None else columns - a.shape[-1] * b_zero
        sums = sums - (a_zero[:, None] if a_zero.ndim == 1 else a_zero) * columns
    return sums


@operator("ConvInteger", auto_pad=AUTO_PADS)
def conv_integer(
    x: Tensor,
    w: Tensor,
    x_zero: Tensor = None,
    w_zero: Tensor = None,
    *,
    group: int,
    **window: Unpack[Window],
) -> Any:
    """Convolutions give only floats, so the sums are taken in parts that float32 holds exactly."""
    x, w = _centred(x, x_zero, 1).astype(np.float32), _centred(w, w_zero, 0).astype(np.int16)
    bits = 8
    while bits > 1 and w[0].size * 255 << bits >= 1 << 24:
        bits -= 1
    total: Any = 0
    for shift in range(0, 8, bits):
        digits = w >> shift if shift + bits >= 8 else (w >> shift) & ((1 << bits) - 1)
        sums = convolve(x, digits.astype(np.float32), None, group, window)
        total = total + (xp.round(sums).astype(np.int32) << shift)
    return total


def _viewed(codes: Any, scale: Any, zero: Any, axis: int, state: dict[str, Any]) -> tuple[Any, Any]:
    """Return codes in a quantized dtype, and the scales of their channels along `axis`, if any.

    Codes whose channels have different zero points fit no dtype, so they become floats.
    """
    if zero is not None and zero.size > 1 and (zero == zero.flat[0]).all():
        zero = np.asarray(zero.flat[0])
    if quantized := dtype_of(codes.dtype, scale, zero):
        return codes.view(quantized), None
    if scale.ndim == 1 and axis != -2 and (unit := dtype_of(codes.dtype, np.ones(1), zero)):
        # Constant scales are uploaded once, so that products can keep what they derive from them.
        known, scales = state.get("scales", (None, None))
        if known is not scale:
            scales = kept_on_device(scale.astype(np.float32))
            state["scales"] = scale, scales
        return codes.view(unit), scales
    scale = scale.astype(np.float32)
    if scale.ndim > 1:
        return _centred(codes, to_device(zero), axis).astype(np.float32) * to_device(scale), None
    return dequantize_linear(codes, scale, zero, axis=axis), None


def result_dtype(scale: Any, zero: Any, storage: Any) -> Any:
    """Return the dtype of a result: float32 with no scale, and else a quantized one."""
    if scale is None:
        return np.dtype(np.float32)
    dtype = dtype_of(storage if zero is None else zero.dtype, scale, zero)
    if dtype is None:
        raise ValueError(
            f"its result needs one positive scale and 8-bit codes, not {scale}, {zero}"
        )
    return dtype


def stored(result: Any) -> Any:
    """Return the codes of a quantized result, or a float one as it is."""
    return result.view(result.dtype.storage) if xp.isdtype(result.dtype, "quantized") else result


def _real_bias(bias: Any, x: Any, w: Any, x_scale: Any, w_scale: Any) -> Any:
    """Return a bias of int32 codes as the values that it stands for, if an operand is floats."""
    if bias is None or bias.dtype != np.int32 or np.float32 not in (x.dtype, w.dtype):
        return bias
    return bias.astype(np.float32) * xp.asarray((x_scale * w_scale).astype(np.float32).ravel())


@operator("QLinearConv", auto_pad=AUTO_PADS)
def qlinear_conv(
    x: Tensor,
    x_scale: Host,
    x_zero: Host,
    w: Tensor,
    w_scale: Host,
    w_zero: Host,
    y_scale: Host,
    y_zero: Host,
    bias: Tensor = None,
    *,
    group: int,
    state: dict[str, Any],
    **window: Unpack[Window],
) -> Any:
    dtype = result_dtype(y_scale, y_zero, np.dtype(np.uint8))
    x, _ = _viewed(x, x_scale, x_zero, -2, state)
    w, scales = _viewed(w, w_scale, w_zero, 0, state)
    bias = _real_bias(bias, x, w, x_scale, w_scale)
    options = {"out_dtype": dtype, "channel_scales": scales}
    return stored(convolve(x, w, bias, group, window, **options))


@operator("QLinearMatMul")
def qlinear_matmul(
    a: Tensor,
    a_scale: Host,
    a_zero: Host,
    b: Tensor,
    b_scale: Host,
    b_zero: Host,
    y_scale: Host,
    y_zero: Host,
    *,
    state: dict[str, Any],
) -> Any:
    dtype = result_dtype(y_scale, y_zero, np.dtype(np.uint8))
    a, _ = _viewed(a, a_scale, a_zero, -2, state)
    b, scales = _viewed(b, b_scale, b_zero, -1, state)
    return stored(xp.matmul(a, b, out_dtype=dtype, channel_scales=scales))


@operator("com.microsoft.QGemm")
def qgemm(
    a: Tensor,
    a_scale: Host,
    a_zero: Host,
    b: Tensor,
    b_scale: Host,
    b_zero: Host,
    bias: Tensor = None,
    y_scale: Host = None,
    y_zero: Host = None,
    *,
    alpha: float = 1.0,
    trans_a: int = 0,
    trans_b: int = 0,
    state: dict[str, Any],
) -> Any:
    """A convolution of one tap is the product that takes both a bias and channels' scales."""
    a, b = a.mT if trans_a and a.ndim > 1 else a, b if trans_b else b.T
    rows = a.reshape(math.prod(a.shape[:-1]), a.shape[-1])
    if bias is not None and bias.size not in (1, bias.shape[-1] if bias.ndim else 1):
        raise NotImplementedError("QGemm supports only a bias that is the same for each row")
    bias = None if bias is None else xp.broadcast_to(bias.reshape(-1), b.shape[:1])
    operands = rows.T[None], a_scale * np.float32(alpha), a_zero, b[..., None], b_scale, b_zero
    return qlinear_conv(*operands, y_scale, y_zero, bias, group=1, state=state)[0].T.reshape(
        *a.shape[:-1], len(b)
    )


@operator("clarray.DynamicLinear")
def dynamic_linear(
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    sums: Tensor,
    bias: Tensor = None,
    *,
    b_zero: int,
) -> Any:
    """Return `MatMulInteger` as floats, scaled. `sums` has those of the centred columns."""
    middle = 128 if a.dtype == np.uint8 else 0
    excess, scale = (a_zero.astype(np.float32) - middle) * sums, a_scale * b_scale
    product = a.view(_FAMILIES[a.dtype](1, middle)) @ b.view(_FAMILIES[b.dtype](1, b_zero))
    result = (product - excess) * scale
    return result if bias is None else result + bias
