"""The layers of `clarray.nn` in NumPy's float64, written from their definitions."""

import itertools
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


def conv_transpose(x, w, stride, padding, output_padding, dilation, groups=1):
    """Take PyTorch's layout, and a (before, after) pair of padding for each axis."""
    image, kernel = np.array(x.shape[2:]), np.array(w.shape[2:])
    ends = (image - 1) * stride + (kernel - 1) * dilation + 1 + output_padding
    room = image * stride + kernel * dilation + output_padding
    out = np.zeros((len(x), groups, w.shape[1], *room))
    x = x.reshape(len(x), groups, x.shape[1] // groups, *image).astype(np.float64)
    w = w.reshape(groups, len(w) // groups, *w.shape[1:])
    for tap in np.ndindex(*kernel):
        starts = np.multiply(tap, dilation)
        reached = map(slice, starts, starts + image * stride, stride)
        out[(..., *reached)] += np.einsum("ngi...,gio->ngo...", x, w[(..., *tap)])
    kept = (slice(before, end - after) for (before, after), end in zip(padding, ends, strict=True))
    return out.reshape(len(x), groups * w.shape[2], *room)[(..., *kept)]


def _keys_cubic(distance, a=-0.75):
    if distance <= 1:
        return (a + 2) * distance**3 - (a + 3) * distance**2 + 1
    return a * distance**3 - 5 * a * distance**2 + 8 * a * distance - 4 * a


def resize(x, size, mode="nearest", align_corners=False):
    """Take channels first, and multiply each axis by a matrix."""
    for axis, new in enumerate(size, 2):
        old = x.shape[axis]
        if mode == "nearest":
            x = x.take([i * old // new for i in range(new)], axis)
            continue
        matrix = np.zeros((new, old))
        for i in range(new):
            at = i * (old - 1) / max(new - 1, 1) if align_corners else (i + 0.5) * old / new - 0.5
            for j in range(math.floor(at) - 1, math.floor(at) + 3):
                weight = _keys_cubic(abs(at - j)) if mode == "cubic" else max(1 - abs(at - j), 0)
                matrix[i, min(max(j, 0), old - 1)] += weight
        x = np.moveaxis(np.tensordot(matrix, x, (1, axis)), 0, axis)
    return x


def grid_sample(x, grid, mode="linear", padding="zeros", align_corners=False):
    """Take channels last, and finite points."""

    def inside(at, size):
        low, high = (0, size - 1) if align_corners else (-0.5, size - 0.5)
        if padding == "reflection" and high > low:
            turns, rest = np.divmod(at - low, high - low)
            at = np.where(turns % 2, high - rest, low + rest)
        return at if padding == "zeros" else at.clip(0, size - 1)

    axes, grid = [], np.asarray(grid, np.float64)
    for point, size in zip(np.moveaxis(grid, -1, 0)[::-1], x.shape[1:-1], strict=True):
        at = (point + 1) / 2 * (size - 1) if align_corners else (point + 1) / 2 * size - 0.5
        if mode == "cubic":
            places, cubic = [np.floor(at) + j for j in range(-1, 3)], np.vectorize(_keys_cubic, "d")
            axes.append([(inside(j, size), cubic(abs(at - j))) for j in places])
            continue
        at = inside(at, size)
        linear = [(np.floor(at), 1 - at % 1), (np.floor(at) + 1, at % 1)]
        axes.append(linear if mode == "linear" else [(np.rint(at), np.ones_like(at))])
    framed = np.pad(x.astype(np.float64), [(0, 0), *[(0, 1)] * len(axes), (0, 0)])
    images, total = np.arange(len(x)).reshape(len(x), *[1] * len(axes)), 0
    for corner in itertools.product(*axes):
        places, weights = zip(*corner, strict=True)
        picks = (j.clip(-1, size).astype(int) for j, size in zip(places, x.shape[1:], strict=False))
        total += math.prod(weights)[..., None] * framed[(images, *picks)]
    return total


def top_k(x, k, axis=-1, largest=True):
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    order = np.argsort(-ranks if largest else ranks, axis, stable=True).take(range(k), axis)
    return np.take_along_axis(x, order, axis), order
