"""The arithmetic of docs/quantization.md in Python integers and fractions, an element at a time.

Of a dtype it reads only the family's name and the parameters.
"""

import math
from fractions import Fraction

import numpy as np

RANGES = {
    "qasymm8": (0, 255),
    "qasymm8_signed": (-128, 127),
    "qs8": (-128, 127),
    "qs16": (-32768, 32767),
}


def is_qs(dtype):
    return dtype.name in ("qs8", "qs16")


def sat(v, dtype):
    low, high = RANGES[dtype.name]
    return min(max(v, low), high)


def rne(v):
    return round(Fraction(v))


def rna(v):
    return math.floor(abs(Fraction(v)) + Fraction(1, 2)) * (1 if v > 0 else -1)


def up(v, k):
    return (v + 2 ** (k - 1)) // 2**k


def even(v, k):
    return rne(Fraction(v, 2**k))


def f32(v):
    """Return the nearest float32 to a rational number, as a Python float."""
    if v != v or v in (0, math.inf, -math.inf):
        return float(v)
    step = Fraction(2) ** max(_exponent(abs(Fraction(v))) - 24, -149)
    rounded = rne(Fraction(v) / step) * step
    return float(rounded) if abs(rounded) < 2**128 else math.inf if v > 0 else -math.inf


def _exponent(r):
    """Return the e for which r / 2**e is at least a half and less than 1."""
    e = r.numerator.bit_length() - r.denominator.bit_length()
    return e + (r >= Fraction(2) ** e)


def split(r):
    e = _exponent(Fraction(r))
    m = rna(Fraction(r) * Fraction(2) ** (31 - e))
    return (2**30, e + 1) if m == 2**31 else (m, e)


def multipliers(ratios):
    largest = max(map(abs, ratios))
    k = 31 - split(largest)[1] if largest else 1
    if k < 1:
        raise ValueError("the ratio is too large")
    return [rna(Fraction(r) * 2**k) for r in ratios], k


def rescale(terms, ratios, dtype):
    factors, k = multipliers(ratios)
    total = sum(m * t for m, t in zip(factors, terms, strict=True))
    return sat(dtype.zero_point + even(total, k), dtype)


def quantize(x, dtype):
    if x != x:
        return dtype.zero_point
    if not is_qs(dtype):
        x = f32(x)
        x = x if math.isinf(x) else f32(Fraction(x) / Fraction(dtype.scale))
    if math.isinf(x):
        return sat(x, dtype)
    if is_qs(dtype):
        return sat(rna(Fraction(x) * 2**dtype.frac_bits), dtype)
    return sat(rne(x) + dtype.zero_point, dtype)


def dequantize(q, dtype):
    return f32(Fraction(dtype.scale) * (q - dtype.zero_point))


def requantize(a, da, dy):
    return rescale([a - da.zero_point], [da.scale / dy.scale], dy)


def add(a, b, da, db, dy, sign=1):
    if is_qs(dy) and da == db == dy:
        return sat(a + sign * b, dy)
    terms = [a - da.zero_point, b - db.zero_point]
    return rescale(terms, [da.scale / dy.scale, sign * db.scale / dy.scale], dy)


def subtract(a, b, da, db, dy):
    return add(a, b, da, db, dy, -1)


def multiply(a, b, da, db, dy):
    if is_qs(dy) and da == db == dy:
        return sat(up(a * b, dy.frac_bits), dy)
    term = (a - da.zero_point) * (b - db.zero_point)
    return rescale([term], [da.scale * db.scale / dy.scale], dy)


def divide(a, b, dtype):
    a, b = a - dtype.zero_point, b - dtype.zero_point
    if b == 0 and (a or is_qs(dtype)):
        return sat(math.inf if a >= 0 else -math.inf, dtype)
    if is_qs(dtype):
        return sat(math.trunc(Fraction(a * 2**dtype.frac_bits, b)), dtype)
    m, e = split(1 / dtype.scale)
    return sat(dtype.zero_point + rne(Fraction(m * a, b or 1) * Fraction(2) ** (e - 31)), dtype)


def negative(a, dtype):
    return sat(2 * dtype.zero_point - a, dtype)


def absolute(a, dtype):
    return sat(dtype.zero_point + abs(a - dtype.zero_point), dtype)


def each(function, result, *arrays):
    """Apply `function` to broadcast NumPy arrays, as Python numbers; give the dtype `result`."""
    arrays = np.broadcast_arrays(*arrays)
    columns = (array.ravel().tolist() for array in arrays)
    return np.array(list(map(function, *columns)), result).reshape(arrays[0].shape)
