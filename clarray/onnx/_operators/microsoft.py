"""The operators that ONNX Runtime's optimisers and quantizers put into models."""

from collections.abc import Callable
from typing import Any, Unpack

import numpy as np

import clarray as xp
from clarray import nn
from clarray.onnx._operators import convolution, layers, quantized
from clarray.onnx._operators.convolution import AUTO_PADS, Window
from clarray.onnx._operators.layers import join_heads, split_heads
from clarray.onnx._operators.quantized import result_dtype, stored
from clarray.onnx._operators.table import Host, Tensor, Value, operator
from clarray.onnx._values import to_device, to_host


@operator("com.microsoft.BiasGelu")
def bias_gelu(x: Tensor, bias: Tensor) -> Any:
    return nn.gelu(x + bias)


@operator("com.microsoft.FastGelu")
def fast_gelu(x: Tensor, bias: Tensor = None) -> Any:
    return nn.gelu(x if bias is None else x + bias, approximate=True)


@operator("com.microsoft.FusedMatMul", trans_batch_a=(0,), trans_batch_b=(0,))
def fused_matmul(
    a: Tensor,
    b: Tensor,
    *,
    alpha: float = 1.0,
    trans_a: int = 0,
    trans_b: int = 0,
    trans_batch_a: int = 0,
    trans_batch_b: int = 0,
) -> Any:
    product = (a.mT if trans_a and a.ndim > 1 else a) @ (b.mT if trans_b and b.ndim > 1 else b)
    return product if alpha == 1 else product * alpha


@operator("com.microsoft.SkipLayerNormalization")
def skip_layer_normalization(
    x: Tensor,
    skip: Tensor,
    scale: Tensor,
    shift: Tensor = None,
    bias: Tensor = None,
    *,
    epsilon: float = 1e-12,
) -> Any:
    total = x + skip if bias is None else x + skip + bias
    return nn.layer_norm(total, scale, shift, eps=epsilon), None, None, total


@operator("com.microsoft.SkipSimplifiedLayerNormalization")
def skip_rms_normalization(
    x: Tensor, skip: Tensor, scale: Tensor, bias: Tensor = None, *, epsilon: float = 1e-12
) -> Any:
    total = x + skip if bias is None else x + skip + bias
    return nn.rms_norm(total, scale, eps=epsilon), None, None, total


@operator("com.microsoft.EmbedLayerNormalization")
def embed_layer_normalization(
    ids: Tensor,
    segment_ids: Tensor,
    words: Tensor,
    positions: Tensor,
    segments: Tensor,
    scale: Tensor,
    shift: Tensor,
    mask: Tensor = None,
    position_ids: Tensor = None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: int = 1,
) -> Any:
    total = words[ids] + positions[slice(ids.shape[1]) if position_ids is None else position_ids]
    total = total if segments is None else total + segments[segment_ids]
    lengths = (xp.zeros_like(ids) if mask is None else mask).sum(axis=1, dtype=np.int32)
    return nn.layer_norm(total, scale, shift, eps=epsilon), lengths, total


def _with_padding(bias: Any, mask: Any, k: Any, hidden: float) -> Any:
    """Return what is added to the scores, given lengths of keys or a mask of ones and zeros."""
    if mask is None:
        return bias
    if mask.shape == k.shape[:1]:
        mask = xp.arange(k.shape[2]) < mask[:, None]
    if mask.ndim not in (2, 3):
        raise NotImplementedError(f"a mask of shape {list(mask.shape)} is not supported")
    added = (mask == 0).astype(np.float32) * hidden
    added = added[:, None, None] if mask.ndim == 2 else added[:, None]
    return added if bias is None else added + bias


@operator("com.microsoft.MultiHeadAttention")
def multi_head_attention(
    q: Tensor,
    k: Tensor = None,
    v: Tensor = None,
    bias: Tensor = None,
    mask: Tensor = None,
    score_bias: Tensor = None,
    past_k: Tensor = None,
    past_v: Tensor = None,
    *,
    num_heads: int,
    mask_filter_value: float = -10000.0,
    scale: float = 0.0,
    unidirectional: int = 0,
) -> Any:
    if v is None:
        raise NotImplementedError("packed queries, keys and values are not supported")
    if bias is not None:
        width = q.shape[2]
        q = q + bias[:width]
        if k.ndim == 3:
            k, v = k + bias[width : 2 * width], v + bias[2 * width :]
    q, k, v = (split_heads(x, num_heads) if x.ndim == 3 else x for x in (q, k, v))
    if past_k is not None:
        k, v = xp.concat((past_k, k), axis=2), xp.concat((past_v, v), axis=2)
    added = _with_padding(score_bias, mask, k, mask_filter_value)
    result = nn.attention(q, k, v, mask=added, causal=bool(unidirectional), scale=scale or None)
    return join_heads(result), k, v


@operator("com.microsoft.Attention")
def attention(
    x: Tensor,
    weights: Tensor,
    bias: Tensor = None,
    mask: Tensor = None,
    past: Tensor = None,
    score_bias: Tensor = None,
    *,
    num_heads: int,
    mask_filter_value: float = -10000.0,
    qkv_hidden_sizes: Any = None,
    scale: float = 0.0,
    unidirectional: int = 0,
    outputs: int,
) -> Any:
    joined = x @ weights if bias is None else xp.addmm(bias, x, weights)
    width = qkv_hidden_sizes[0] if qkv_hidden_sizes else joined.shape[2] // 3
    q, k, v = xp.split(joined, [width, 2 * width], axis=2)
    result, k, v = multi_head_attention(
        *(q, k, v, None, mask, score_bias, *(() if past is None else past)),
        num_heads=num_heads,
        mask_filter_value=mask_filter_value,
        scale=scale,
        unidirectional=unidirectional,
    )
    return (result, xp.stack((k, v))) if outputs > 1 else result


@operator(
    "com.microsoft.GroupQueryAttention",
    local_window_size=(-1,),
    softcap=(0,),
    smooth_softmax=(0, -1),
)
def group_query_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    past_k: Tensor,
    past_v: Tensor,
    last_places: Tensor,
    total: Host,
    cos: Tensor = None,
    sin: Tensor = None,
    positions: Tensor = None,
    score_bias: Tensor = None,
    *,
    num_heads: int,
    kv_num_heads: int,
    do_rotary: int = 0,
    local_window_size: int = -1,
    rotary_interleaved: int = 0,
    scale: float = 0.0,
    smooth_softmax: int = 0,
    softcap: float = 0.0,
) -> Any:
    batch, length, _ = q.shape
    if k is None:
        heads = split_heads(q, num_heads + 2 * kv_num_heads)
        q, k, v = xp.split(heads, [num_heads, num_heads + kv_num_heads], axis=1)
    else:
        q, k, v = split_heads(q, num_heads), *(split_heads(x, kv_num_heads) for x in (k, v))
    # A first prompt starts at 0, however much of it is padding.
    ends = xp.maximum(last_places.reshape(batch) + 1, length)
    places = (ends - length)[:, None] + xp.arange(length)
    if do_rotary:
        at = places if positions is None else positions
        angles = cos[at][:, None], sin[at][:, None]
        q, k = (nn.rope(x, *angles, interleaved=bool(rotary_interleaved)) for x in (q, k))
    caches = []
    for past, new in ((past_k, k), (past_v, v)):
        old = new[:, :, :0] if past is None else past
        cache = xp.pad(old, [(0, 0), (0, 0), (0, max(total.item() - old.shape[2], 0)), (0, 0)])
        cache.swapaxes(1, 2)[xp.arange(batch)[:, None], places] = new.swapaxes(1, 2)
        caches.append(cache)
    options: dict[str, Any] = {"mask": score_bias, "scale": scale or None, "key_lengths": ends}
    return join_heads(nn.attention(q, caches[0], caches[1], causal=True, **options)), *caches


@operator("com.microsoft.RotaryEmbedding", is_packed_batching=(0,), scale=(1.0,))
def rotary_embedding(
    x: Tensor,
    positions: Tensor,
    cos: Tensor,
    sin: Tensor,
    *,
    interleaved: int = 0,
    is_packed_batching: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
) -> Any:
    if positions.size == 1:
        positions = positions.reshape(1, 1) + xp.arange(x.shape[-2])
    heads = num_heads or x.shape[-1] // (2 * cos.shape[1])
    options = {"interleaved": interleaved, "rotary_embedding_dim": rotary_embedding_dim}
    return layers.rotary_embedding(x, cos, sin, positions, num_heads=heads, **options)


@operator("com.microsoft.MatMulIntegerToFloat")
def matmul_integer_to_float(
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    a_zero: Tensor = None,
    b_zero: Tensor = None,
    bias: Tensor = None,
) -> Any:
    sums = quantized.matmul_integer(a, b, a_zero, b_zero)
    result = (sums.astype(np.float32) * (a_scale * b_scale)).astype(a_scale.dtype, copy=False)
    return result if bias is None else result + bias


@operator("com.microsoft.DynamicQuantizeMatMul")
def dynamic_quantize_matmul(
    x: Tensor, b: Tensor, b_scale: Tensor, b_zero: Tensor = None, bias: Tensor = None
) -> Any:
    a, a_scale, a_zero = quantized.dynamic_quantize_linear(x)
    return matmul_integer_to_float(a, b, a_scale, b_scale, a_zero, b_zero, bias)


def blocks_of(codes: Any, scales: Any, zeros: Any, attributes: dict[str, Any]) -> Any:
    """Return the matrix of a MatMulNBits node, from NumPy's copies of its packed parts."""
    rows, depth, bits, size = (attributes[name] for name in ("n", "k", "bits", "block_size"))
    groups = -(-depth // size)

    def unpacked(packed: Any, count: int) -> Any:
        shifts = np.arange(0, 8, bits, dtype=np.uint8)
        fields = (packed.reshape(rows, -1, 1) >> shifts) & (2**bits - 1)
        return fields.reshape(rows, -1)[:, :count]

    if zeros is None:
        zeros = 2 ** (bits - 1)
    else:
        zeros = unpacked(zeros, groups) if zeros.dtype == np.uint8 else zeros.reshape(rows, groups)
    codes, scales = unpacked(codes, depth), scales.reshape(rows, groups)
    return xp.BlockQuantized.from_codes(codes, scales, zeros, bits=max(bits, 4), group_size=size)


@operator("com.microsoft.MatMulNBits", bits=(2, 4, 8))
def matmul_n_bits(
    x: Tensor,
    w: Value,
    scales: Host,
    zeros: Host = None,
    group_indices: Host = None,
    bias: Tensor = None,
    *,
    k: int,
    n: int,
    block_size: int,
    bits: int = 4,
    accuracy_level: int = 0,
) -> Any:
    """Constant weights have been made into blocks at load."""
    if group_indices is not None:
        raise NotImplementedError("MatMulNBits with g_idx is not supported")
    if not isinstance(w, xp.BlockQuantized):
        attributes = {"k": k, "n": n, "bits": bits, "block_size": block_size}
        w = blocks_of(to_host(w), scales, zeros, attributes)
    result = x @ w.T if bias is None else xp.addmm(bias, x, w.T)
    return result.astype(x.dtype, copy=False)


def _values(codes: Any, scale: Any, zero: Any) -> Any:
    return codes.view(result_dtype(scale, zero, codes.dtype))


def _arithmetic(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(
        a: Tensor,
        a_scale: Host,
        a_zero: Host,
        b: Tensor,
        b_scale: Host,
        b_zero: Host,
        scale: Host,
        zero: Host = None,
    ) -> Any:
        operands = _values(a, a_scale, a_zero), _values(b, b_scale, b_zero)
        return stored(function(*operands, out_dtype=result_dtype(scale, zero, a.dtype)))

    return apply


operator("com.microsoft.QLinearAdd")(_arithmetic(xp.add))
operator("com.microsoft.QLinearMul")(_arithmetic(xp.multiply))


def _through_floats(function: Callable[..., Any], x: Any, *parameters: Any) -> Any:
    values = xp.dequantize(_values(x, *parameters[:2]))
    return stored(function(values).astype(result_dtype(parameters[2], parameters[3], x.dtype)))


@operator("com.microsoft.QLinearSigmoid")
def qlinear_sigmoid(x: Tensor, x_scale: Host, x_zero: Host, scale: Host, zero: Host = None) -> Any:
    return _through_floats(nn.sigmoid, x, x_scale, x_zero, scale, zero)


@operator("com.microsoft.QLinearLeakyRelu")
def qlinear_leaky_relu(
    x: Tensor, x_scale: Host, x_zero: Host, scale: Host, zero: Host = None, *, alpha: float = 0.01
) -> Any:
    return _through_floats(lambda x: nn.leaky_relu(x, alpha), x, x_scale, x_zero, scale, zero)


@operator("com.microsoft.QLinearSoftmax")
def qlinear_softmax(
    x: Tensor, x_scale: Host, x_zero: Host, scale: Host, zero: Host, *, axis: int = -1, opset: int
) -> Any:
    axes = axis if opset >= 13 else tuple(range(axis % x.ndim, x.ndim))
    return _through_floats(lambda x: nn.softmax(x, axes), x, x_scale, x_zero, scale, zero)


@operator("com.microsoft.QLinearGlobalAveragePool", channels_last=(0,))
def qlinear_global_average_pool(
    x: Tensor, x_scale: Host, x_zero: Host, scale: Host, zero: Host, *, channels_last: int = 0
) -> Any:
    means = convolution.global_average_pool(_values(x, x_scale, x_zero))
    return stored(means.astype(result_dtype(scale, zero, x.dtype)))


@operator("com.microsoft.QLinearAveragePool", channels_last=(0,), auto_pad=AUTO_PADS)
def qlinear_average_pool(
    x: Tensor,
    x_scale: Host,
    x_zero: Host,
    scale: Host,
    zero: Host = None,
    *,
    ceil_mode: int = 0,
    channels_last: int = 0,
    count_include_pad: int = 0,
    **window: Unpack[Window],
) -> Any:
    means = convolution.average_pool(
        _values(x, x_scale, x_zero),
        ceil_mode=ceil_mode,
        count_include_pad=count_include_pad,
        **window,
    )
    return stored(means.astype(result_dtype(scale, zero, x.dtype)))


@operator("com.microsoft.QLinearConcat")
def qlinear_concat(scale: Host, zero: Host, *triples: Value, axis: int) -> Any:
    dtype = result_dtype(scale, zero, zero.dtype)
    parts = zip(triples[::3], triples[1::3], triples[2::3], strict=True)
    values = [_values(to_device(x), to_host(step), to_host(at)) for x, step, at in parts]
    return stored(xp.concat([each.astype(dtype, copy=False) for each in values], axis=axis))
