"""Products, norms and attention."""

import math
from typing import Any

import numpy as np

import clarray as xp
from clarray import nn
from clarray.onnx._operators.table import Tensor, operator
from clarray.onnx._values import along, is_float, to_axis, widened


@operator("MatMul")
def matmul(a: Tensor, b: Tensor) -> Any:
    return a @ b


@operator("clarray.Linear")
def linear(a: Tensor, b: Tensor, bias: Tensor) -> Any:
    return xp.addmm(bias, a, b)


@operator("Gemm")
def gemm(
    a: Tensor, b: Tensor, c: Tensor = None, *, alpha: float, beta: float, trans_a: int, trans_b: int
) -> Any:
    if b.ndim != 2:
        raise ValueError("B must be a matrix")
    a, b = a.mT if trans_a and a.ndim > 1 else a, b.T if trans_b else b
    if c is None:
        result = a @ b if alpha == 1 else (a @ b) * alpha
    else:
        result = xp.addmm(c, a, b, alpha=alpha, beta=beta)
    return result.astype(a.dtype, copy=False)


@operator("Einsum")
def einsum(*operands: Tensor, equation: str) -> Any:
    return xp.einsum(equation, *operands)


@operator("Det")
def det(x: Tensor) -> Any:
    return xp.linalg.det(widened(x)).astype(x.dtype, copy=False)


def normalised(function: Any, x: Any, terms: tuple[Any, ...], axis: Any, eps: float) -> Any:
    """Apply a norm. Its scale and bias go into its kernel if they have the shape of its axes."""
    shape = tuple(x.shape[each] for each in axis)
    if all(term is None or term.shape == shape for term in terms):
        return function(x, *terms, axis=axis, eps=eps)
    result = function(x, axis=axis, eps=eps)
    for combine, term in zip((xp.multiply, xp.add), terms, strict=False):
        result = result if term is None else combine(result, term)
    return result


def _from(axis: int, x: Any) -> tuple[int, ...]:
    return tuple(range(to_axis(axis, x.ndim), x.ndim))


@operator("LayerNormalization", has_no_schema=True)
def layer_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
    outputs: int,
) -> Any:
    axes = _from(axis, x)
    result = normalised(nn.layer_norm, x, (scale, bias), axes, epsilon)
    if outputs == 1:
        return result
    x = x.astype(np.float32, copy=False)
    spread = xp.sqrt(x.var(axis=axes, keepdims=True) + epsilon)
    return result, x.mean(axis=axes, keepdims=True), 1 / spread


@operator("clarray.LayerNorm")
def layer_norm(
    x: Tensor, scale: Tensor = None, bias: Tensor = None, *, axes: Any, epsilon: float
) -> Any:
    axes = tuple(sorted(to_axis(axis, x.ndim) for axis in axes))
    if axes != _from(axes[0], x):
        result = nn.layer_norm(x, axis=axes, eps=epsilon)
        return result if scale is None else result * scale + bias
    return normalised(nn.layer_norm, x, (scale, bias), axes, epsilon)


@operator("RMSNormalization", "SimplifiedLayerNormalization", has_no_schema=True)
def rms_normalization(
    x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Any:
    result = normalised(nn.rms_norm, x, (scale,), _from(axis, x), epsilon)
    return result.astype(scale.dtype, copy=False)


@operator("GroupNormalization", "InstanceNormalization")
def group_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    *,
    epsilon: float,
    num_groups: int = 0,
    stash_type: int = 1,
) -> Any:
    channels = x.shape[1]
    if scale.size == num_groups != channels:
        scale, bias = (xp.repeat(each, channels // num_groups) for each in (scale, bias))
    flat = x if 3 <= x.ndim <= 5 else x.reshape(*x.shape[:2], math.prod(x.shape[2:]))
    groups = num_groups or channels
    if flat.strides[1] == flat.itemsize:
        last = nn.group_norm(xp.moveaxis(flat, 1, -1), groups, scale, bias, eps=epsilon)
        return xp.moveaxis(last, -1, 1).reshape(x.shape)
    layout = ("NCW", "NCHW", "NCDHW")[flat.ndim - 3]
    return nn.group_norm(flat, groups, scale, bias, eps=epsilon, layout=layout).reshape(x.shape)


@operator("BatchNormalization")
def batch_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float,
    momentum: float,
    training_mode: int = 0,
) -> Any:
    running: tuple[Any, ...] = ()
    if training_mode:
        axes, old = (0, *range(2, x.ndim)), (mean, variance)
        new = mean, variance = widened(x).mean(axis=axes), widened(x).var(axis=axes)
        pairs = zip(old, new, strict=True)
        running = tuple((a * momentum + b * (1 - momentum)).astype(a.dtype) for a, b in pairs)
    factor = scale / xp.sqrt(widened(variance) + epsilon)
    mean, factor, bias = (along(each, min(1, x.ndim - 1), x.ndim) for each in (mean, factor, bias))
    return ((widened(x) - mean) * factor + bias).astype(x.dtype, copy=False), *running


@operator("LpNormalization", p=(1, 2))
def lp_normalization(x: Tensor, *, axis: int, p: int) -> Any:
    norm = xp.linalg.vector_norm(x, axis=axis, keepdims=True, ord=p)
    return xp.where(norm == 0, 0, x / norm)


@operator("LRN")
def lrn(x: Tensor, *, alpha: float, beta: float, bias: float, size: int) -> Any:
    widths = [(0, 0), ((size - 1) // 2, size // 2)] + [(0, 0)] * (x.ndim - 2)
    squares = xp.pad(widened(x) * x, widths)
    sums = xp.lib.stride_tricks.sliding_window_view(squares, size, axis=1).sum(axis=-1)
    return (x / (bias + alpha / size * sums) ** beta).astype(x.dtype, copy=False)


def split_heads(x: Any, heads: int) -> Any:
    """Return (batch, length, heads * width) as (batch, heads, length, width)."""
    batch, length, width = x.shape
    return x.reshape(batch, length, heads, width // heads).transpose(0, 2, 1, 3)


def join_heads(x: Any) -> Any:
    """Undo `split_heads`."""
    batch, heads, length, width = x.shape
    return x.transpose(0, 2, 1, 3).reshape(batch, length, heads * width)


@operator("Attention")
def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor = None,
    past_k: Tensor = None,
    past_v: Tensor = None,
    lengths: Tensor = None,
    *,
    is_causal: int,
    q_num_heads: int = 0,
    kv_num_heads: int = 0,
    scale: float | None = None,
    softcap: float,
    softmax_precision: int = 0,
    qk_matmul_output_mode: int,
    left_window_size: int = -1,
    right_window_size: int = -1,
    outputs: int,
) -> Any:
    is_windowed = max(left_window_size, right_window_size) >= 0
    if outputs > 3 or softcap or is_windowed or lengths is not None:
        return NotImplemented
    keys = k.shape[-2] + (0 if past_k is None else past_k.shape[-2])
    if mask is not None and (mask.shape[-1] != keys or mask.dtype.kind in "iu"):
        return NotImplemented
    # The first query is aligned with the first new key, so no query sees any keys beyond these.
    seen = keys - k.shape[-2] + q.shape[-2] if is_causal else keys
    if seen > keys:
        return NotImplemented
    is_flat = q.ndim == 3
    if is_flat:
        q, k, v = split_heads(q, q_num_heads), *(split_heads(x, kv_num_heads) for x in (k, v))
    if past_k is not None:
        k, v = xp.concat((past_k, k), axis=2), xp.concat((past_v, v), axis=2)
    mask = None if mask is None else mask[..., :seen]
    operands = q, k[:, :, :seen], v[:, :, :seen]
    result = nn.attention(*operands, mask=mask, causal=bool(is_causal), scale=scale)
    result = result.astype(q.dtype, copy=False)
    return join_heads(result) if is_flat else result, k, v


@operator("clarray.Attention")
def spelled_out_attention(
    q: Tensor,
    keys: Tensor,
    v: Tensor,
    mask: Tensor = None,
    *,
    scale: float,
    axis: int,
    guarded: bool,
    version: int,
) -> Any:
    """Return `softmax(scale * q @ keys + mask, axis) @ v`, with 0 for NaN weights if `guarded`."""
    shape = (*q.shape[:-1], keys.shape[-1])
    if (
        q.ndim == keys.ndim == v.ndim >= 2
        and q.shape[:-2] == keys.shape[:-2] == v.shape[:-2]
        and axis in (-1, q.ndim - 1)
        and (
            mask is None
            or (is_float(mask.dtype) and xp.broadcast_shapes(mask.shape, shape) == shape)
        )
    ):
        return nn.attention(q, keys.mT, v, mask=mask, scale=scale)
    scores = (q @ keys) * scale
    scores = scores if mask is None else scores + mask
    weights = xp.softmax(scores, axis if version >= 13 else _from(axis, scores))
    return (xp.where(xp.isnan(weights), 0, weights) if guarded else weights) @ v


@operator("RotaryEmbedding")
def rotary_embedding(
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    positions: Tensor = None,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Any:
    heads = split_heads(x, num_heads) if x.ndim == 3 else x
    pairs = (rotary_embedding_dim or heads.shape[-1]) // 2
    cos, sin = ((each if positions is None else each[positions]) for each in (cos, sin))
    cos, sin = cos[:, None, :, :pairs], sin[:, None, :, :pairs]
    result = nn.rope(heads, cos, sin, interleaved=bool(interleaved))
    return join_heads(result) if x.ndim == 3 else result
