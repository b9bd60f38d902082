"""The layers of `clarray.nn` in NumPy's float64, written from their definitions."""

import math

import numpy as np
from scipy import special


def attention(q, k, v, mask=None, causal=False, scale=None, key_lengths=None):
    q, k, v = (np.asarray(x, np.float64) for x in (q, k, v))
    if q.ndim > 2 and k.ndim > 2 and k.shape[-3]:
        k, v = (np.repeat(x, q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    queries, keys = q.shape[-2], k.shape[-2]
    scores = q @ k.mT * (1 / math.sqrt(q.shape[-1] or 1) if scale is None else scale)
    valid = keys
    if key_lengths is not None:
        valid = np.clip(np.asarray(key_lengths).astype(np.int64), 0, keys)
        valid = valid[..., None, None, None] if valid.ndim else valid
    back = np.arange(queries)[::-1, None] if causal else 0
    scores = np.where(np.arange(keys) < valid - back, scores, -np.inf)
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    peak = scores.max(-1, keepdims=True, initial=-np.inf)
    weights = np.exp(scores - np.where(peak == -np.inf, 0, peak))
    sums = weights.sum(-1, keepdims=True)
    return weights / np.where(sums == 0, 1, sums) @ v


def _normalised(x, axes, eps, centres):
    x = np.asarray(x, np.float64)
    if x.size and centres:
        x = x - x.mean(axes, keepdims=True)
    return x / np.sqrt((x * x).mean(axes, keepdims=True) + eps) if x.size else x


def _affine(x, axes, weight, bias):
    shape = [size if axis in axes else 1 for axis, size in enumerate(x.shape)]
    x = x if weight is None else x * np.reshape(weight, shape)
    return x if bias is None else x + np.reshape(bias, shape)


def layer_norm(x, weight=None, bias=None, axis=-1, eps=1e-5, centres=True):
    axes = np.lib.array_utils.normalize_axis_tuple(axis, x.ndim)
    return _affine(_normalised(x, axes, eps, centres), axes, weight, bias)


def rms_norm(x, weight=None, axis=-1, eps=1e-6):
    return layer_norm(x, weight, None, axis, eps, centres=False)


def group_norm(x, groups, weight=None, bias=None, eps=1e-5):
    """Take channels first."""
    grouped = x.reshape(len(x), groups, math.prod(x.shape[1:]) // groups)
    return _affine(_normalised(grouped, 2, eps, True).reshape(x.shape), (1,), weight, bias)


def gelu(x, approximate=False):
    if approximate:
        return x * special.expit(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))
    return x * special.ndtr(x)


def silu(x):
    return x * special.expit(x)


def leaky_relu(x, negative_slope=0.01):
    return np.where(x < 0, x * negative_slope, x)


def rope(x, cos, sin, interleaved=False):
    out, pairs = np.array(x, np.float64), cos.shape[-1]
    first = np.arange(pairs) * (2 if interleaved else 1)
    second = first + (1 if interleaved else pairs)
    turned = (out[..., first] + 1j * out[..., second]) * (cos + 1j * sin.astype(np.float64))
    out[..., first], out[..., second] = turned.real, turned.imag
    return out
