"""Softmax, products and pooling of codes in Python integers, as docs/quantization.md has them."""

import math
from fractions import Fraction

import numpy as np
from hypothesis import strategies as st

import clarray as xp
from tests.quantized_model import RANGES, f32, is_qs, rescale, rna, rne, sat, split, up
from tests.support import Pair, pairs, random

FAMILIES = list(RANGES)


def dtypes_of(family):
    """Draw dtypes of one family."""
    make = getattr(xp, family)
    if family.startswith("qs"):
        return st.builds(make, st.integers(1, 7 if family == "qs8" else 15))
    scales = st.sampled_from([2.0**-6, 0.25]) | st.floats(1e-3, 1.0)
    return st.builds(make, scales, st.integers(*RANGES[family]))


def result_dtypes(family, da, db, depth):
    """Draw QASYMM dtypes in which few sums of `depth` random products saturate or vanish."""
    typical = da.scale * db.scale * 2 ** (depth.bit_length() // 2 + 6)
    scales = (st.just(1.0) | st.floats(0.1, 8.0)).map(lambda factor: factor * typical)
    return st.builds(getattr(xp, family), scales, st.integers(*RANGES[family]))


def codes_near(dtype):
    """Return a maker of codes: for QS, mostly of values below 1, whose products fit the format."""

    def values(shape, storage, seed):
        spare_bits = 8 * dtype.itemsize - dtype.frac_bits if is_qs(dtype) and seed % 4 else 0
        return np.asarray(random(shape, storage, seed) >> max(spare_bits - 1, 0))

    return values


def coded_pairs(shape, dtype, views=True, values=random):
    """Draw arrays that have codes on the host, and `dtype` on the device.

    Each kind of view costs a build, so tests of arithmetic alone go without `views`.
    """
    hosts = st.integers(0, 2**16).map(lambda seed: values(shape, dtype.storage, seed))
    plain = hosts.map(lambda host: Pair(host, xp.asarray(host)))
    drawn = pairs(shape, dtype.storage, values) if views else plain
    return drawn.map(lambda pair: Pair(pair.host, pair.array.view(dtype)))


def coded(codes, dtype):
    return xp.asarray(np.asarray(codes, dtype.storage)).view(dtype)


def steps(codes, dtype):
    return np.asarray(codes, np.int64) - dtype.zero_point


def assert_codes(actual, expected, dtype):
    assert actual.dtype == dtype
    found = np.asarray(actual.view(dtype.storage))
    np.testing.assert_array_equal(found, np.asarray(expected, dtype.storage), strict=True)


def times(a, b):
    return up(a * b, 31)


def fixed_exp(a):
    if a == 0:
        return 2**31 - 1
    u = a % 2**24 - 2**24
    m = (u - a) // 2**24
    t = 32 * u + 2**28
    t2 = times(t, t)
    t3, t4 = times(t2, t), times(t2, t2)
    w = up(times(up(t4, 2) + t3, 715827883) + t2, 1)
    y = 1895147668 + times(1895147668, t + w)
    for j, k in enumerate([1672461947, 1302514674, 790015084, 290630308, 39332535, 720401, 242]):
        y = times(y, k) if m // 2**j % 2 else y
    return y


def pipeline_counts(line, r):
    m, e = split(r)
    top = max(line)
    terms = {
        q: fixed_exp(times((q - top) * 2**e, m)) if top - q <= 31 * 2**26 // 2**e else 0
        for q in set(line)
    }
    total = sum(up(terms[q], 12) for q in line)
    length = total.bit_length()
    if length > 28:
        return [0] * len(line)
    h = total * 2 ** (31 - length)
    v = 1515870810 + times(h, -1010580540)
    for _ in range(3):
        v += 4 * times(v, 2**29 - times(h, v))
    return [up(times(min(2 * v, 2**31 - 1), terms[q]), length + 3) for q in line]


def accurate_counts(line, rate, whole):
    bits = 62 - max(16, math.ceil(math.log2(len(line))))
    peak = min(line) if rate < 0 else max(line)
    weights = {q: round(2**bits * math.exp(-abs(rate) * abs(q - peak))) for q in set(line)}
    total = sum(weights[q] for q in line)
    return [(2 * whole * weights[q] + total) // (2 * total) for q in line]


def softmax_dtype(dtype):
    return dtype if is_qs(dtype) else type(dtype)(1 / 256, RANGES[dtype.name][0])


def softmax_line(line, dtype, beta):
    line, rate, result = line.tolist(), f32(beta) * dtype.scale, softmax_dtype(dtype)
    r = min(rate * 2**26, 2**31 - 1)
    if not is_qs(dtype) and len(line) <= 4096 and r > 1:
        counts = pipeline_counts(line, r)
    else:
        counts = accurate_counts(line, rate, round(1 / result.scale))
    return np.array([sat(result.zero_point + count, result) for count in counts])


def softmax(codes, dtype, axes, beta=1.0):
    last = range(-len(axes), 0)
    moved = np.moveaxis(codes, axes, last)
    lines = moved.reshape(-1, math.prod(codes.shape[axis] for axis in axes))
    results = np.array([softmax_line(line, dtype, beta) for line in lines])
    return np.moveaxis(results.reshape(moved.shape), last, axes)


def product(total, da, db, dy, channel_scale=None):
    """Return the code of a sum of products of steps, which includes any bias."""
    if is_qs(dy) and da == db == dy and channel_scale is None:
        return sat(up(total, dy.frac_bits), dy)
    ratio = Fraction(da.scale * db.scale / dy.scale)
    return rescale([total], [ratio * Fraction(1 if channel_scale is None else channel_scale)], dy)


def addmm(total, c, da, db, dc, dy, alpha, beta):
    if is_qs(dy) and da == db == dc == dy:
        p = dy.frac_bits
        first, second = rna(Fraction(alpha) * 2**p), rna(Fraction(beta) * 2**p)
        return sat(sat(up(first * total, 2 * p), dy) + sat(up(second * c, p), dy), dy)
    ratios = [alpha * da.scale * db.scale / dy.scale, beta * dc.scale / dy.scale]
    return rescale([total, c - dc.zero_point], ratios, dy)


def bias_steps(value, da, db, dy, channel_scale=1):
    """Return a real bias in steps of the sums."""
    if is_qs(dy) and da == db == dy:
        value = rna(Fraction(value) / Fraction(dy.scale)) * dy.scale
    m, e = split(Fraction(da.scale * db.scale) * Fraction(channel_scale))
    return rne(Fraction(value) / (m * Fraction(2) ** (e - 31)))


def mean(total, count, dx, dy):
    fine = rne(Fraction(total * 2**16, count or 1))
    return rescale([fine], [dx.scale / dy.scale / 2**16], dy)
