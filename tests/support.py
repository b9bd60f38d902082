"""Random arrays with random views, and comparison with NumPy."""

import math
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

import clarray as xp
from tests.device_needs import as_held, held, held_dtype, underflow

SIGNED = ["int8", "int16", "int32", "int64"]
UNSIGNED = ["uint8", "uint16", "uint32", "uint64"]
INTEGERS = SIGNED + UNSIGNED
FLOATS = held(["float16", "float32", "float64"])
COMPLEX = held(["complex64", "complex128"])
REAL = ["bool", *INTEGERS, *FLOATS]
DTYPES = REAL + COMPLEX


class Pair(NamedTuple):
    """The same values, in the same kind of view, on the host and on the device."""

    host: np.ndarray
    array: xp.CLArray


def random(shape, dtype="float32", seed=0):
    """Return normal floats, or integers from the whole range of `dtype`."""
    rng, dtype = np.random.default_rng(seed), held_dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind in "iu":
        return np.asarray(
            rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, True)
        )
    imaginary = 1j * rng.standard_normal(shape) if dtype.kind == "c" else 0
    return np.asarray(rng.standard_normal(shape) + imaginary).astype(dtype)


def shapes(min_rank=0, max_rank=4, min_side=0, max_size=20_000):
    """Draw shapes whose sides lie on both sides of the vector widths and group sizes."""
    sides = st.integers(min_side, 9) | st.sampled_from([15, 16, 17, 32, 33, 64, 100, 257, 1024])

    def limited(drawn):
        while math.prod(side or 1 for side in drawn) > max_size:
            drawn[np.argmax(drawn)] //= 4
        return tuple(drawn)

    return st.lists(sides, min_size=min_rank, max_size=max_rank).map(limited)


@st.composite
def pairs(draw, shape, dtype="float32", values=random, broadcast=True):
    """Draw a Pair that is plain, or an offset, stepped, reversed, transposed or broadcast view.

    `values(shape, dtype, seed)` makes the elements.
    """
    shape, seed = tuple(shape), draw(st.integers(0, 2**16))
    if not draw(st.integers(0, 2)):
        host = values(shape, dtype, seed)
        return Pair(host, xp.asarray(host))
    order = draw(st.permutations(range(len(shape))))
    moves = st.sampled_from([1, 1, 1, -1, 2, -2, *([0] if broadcast else [])])
    stored, key = [], []
    for axis in order:
        step, margin = draw(moves), draw(st.sampled_from([0, 0, 1, 4]))
        span = shape[axis] * abs(step) if step else 1
        stored.append(margin + span)
        key.append((slice(margin, None), slice(None, None, step or 1)))
    host = values(tuple(stored), dtype, seed)
    views = []
    for module, base in ((np, host), (xp, xp.asarray(host))):
        view = base[(*(crop for crop, _ in key), ...)][(*(walk for _, walk in key), ...)]
        view = module.permute_dims(view, [order.index(axis) for axis in range(len(shape))])
        views.append(view if view.shape == shape else module.broadcast_to(view, shape))
    return Pair(*views)


def wide(host):
    """Return floats in double precision, for computing expected values."""
    return host.astype(np.result_type(host, np.float64)) if host.dtype.kind in "fc" else host


def assert_equal(actual, expected):
    """Require NumPy's shape, dtype and values."""
    assert isinstance(actual, xp.CLArray)
    expected = np.asarray(expected) if actual.device.has_float64 else as_held(np.asarray(expected))
    np.testing.assert_array_equal(np.asarray(actual), expected, strict=True)


def assert_close(actual, expected, dtype, ulps=4, scale=0.0):
    """Require `dtype`, and an error within `ulps` roundings of the expected value plus `scale`."""
    expected, dtype = np.asarray(expected), held_dtype(dtype)
    assert (actual.shape, actual.dtype) == (expected.shape, dtype)
    limits, found = np.finfo(dtype), wide(np.asarray(actual))
    with np.errstate(all="ignore"):
        allowed = ulps * (float(limits.eps) * (abs(expected) + scale) + limits.smallest_subnormal)
        allowed += underflow(dtype)
        near = np.isfinite(expected) & (abs(found - expected) <= allowed)
        rounded = wide(expected.astype(dtype))
    np.testing.assert_array_equal(np.where(near, rounded, found), rounded)
