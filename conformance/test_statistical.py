"""The standard's statistical and utility functions, against NumPy."""

import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import valid_tuple_axes

import clarray as xp
from tests.support import assert_close, assert_equal, pairs, random, shapes, wide

EXACT = {"max": "float32", "min": "int16", "sum": "int8", "prod": "uint64"}
TRUTHS = ["all", "any"]
SPREADS = ["var", "std"]
COVERS = [*EXACT, *TRUTHS, *SPREADS, "mean", "diff"]


@st.composite
def reductions(draw, dtype, values=random, min_side=1):
    """Draw a Pair, and the keywords of a reduction of it."""
    shape = draw(shapes(min_side=min_side))
    axis = draw(st.none() | valid_tuple_axes(len(shape)))
    return draw(pairs(shape, dtype, values)), {"axis": axis, "keepdims": draw(st.booleans())}


def odd(shape, dtype, seed):
    """Integers whose product does not soon wrap to 0."""
    return np.asarray(random(shape, dtype, seed) | 1)


def nearly_uniform(shape, dtype, seed):
    """Mostly zeros or mostly not, so that both answers of `all` and `any` occur."""
    rare = np.random.default_rng(seed).random(shape) < 0.01
    return np.asarray(rare ^ bool(seed % 2)).astype(dtype)


@pytest.mark.parametrize("name", EXACT)
@given(data=st.data())
def test_exact_reductions(device, name, data):
    values, min_side = (odd, 0) if name in ("sum", "prod") else (random, 1)
    x, keywords = data.draw(reductions(EXACT[name], values, min_side))
    assert_equal(getattr(xp, name)(x.array, **keywords), getattr(np, name)(x.host, **keywords))


@pytest.mark.parametrize("name", TRUTHS)
@given(case=reductions("float32", nearly_uniform, min_side=0))
def test_truths(device, name, case):
    x, keywords = case
    assert_equal(getattr(xp, name)(x.array, **keywords), getattr(np, name)(x.host, **keywords))


@given(case=reductions("float32"))
def test_mean(device, case):
    x, keywords = case
    magnitude = np.mean(abs(wide(x.host)), **keywords)
    expected = np.mean(wide(x.host), **keywords)
    assert_close(xp.mean(x.array, **keywords), expected, "float32", 1, 32 * magnitude)


@pytest.mark.parametrize("name", SPREADS)
@given(case=reductions("float32"), correction=st.sampled_from([0, 1, 0.5]))
def test_spreads(device, name, case, correction):
    x, keywords = case
    assume(x.host.size // np.sum(x.host, **keywords).size > correction)
    actual = getattr(xp, name)(x.array, correction=correction, **keywords)
    expected = getattr(np, name)(wide(x.host), correction=correction, **keywords)
    # The error of the mean, a few roundings of the values, is a floor under the deviations.
    floor = 1 if name == "std" else 1e-5
    assert_close(actual, expected, "float32", 32, floor)


@pytest.mark.parametrize("dtype", ["bool", "int16", "float16", "complex64"])
def test_variance_of_other_dtypes(dtype):
    host = random((5, 3000), dtype)
    assert_close(xp.var(host, 1), np.var(wide(host), 1), np.var(host[0, :2]).dtype, 32)


@pytest.mark.parametrize(
    ("shape", "axis"), [((1_000_003,), 0), ((70_000, 16), 0), ((16, 70_000), 1)]
)
def test_a_large_mean_does_not_cancel_the_variance(device, shape, axis):
    host = random(shape) + np.float32(10_000)
    # The mean is known to within 10,000 roundings, and the square of that adds to the variance.
    assert_close(xp.var(host, axis), np.var(wide(host), axis), "float32", 128)


def test_no_degrees_of_freedom_give_nan():
    x = xp.asarray([1.0, 2.0], xp.float32)
    for undefined in (xp.var(x, correction=2), xp.std(x, correction=3), xp.var(x[:0])):
        assert math.isnan(undefined)
    assert math.isnan(xp.var(xp.asarray([1, np.nan], xp.float32)))
    assert math.isnan(xp.mean(x[:0]))


@given(
    data=st.data(),
    shape=shapes(1),
    n=st.integers(1, 4),
    dtype=st.sampled_from(["bool", "int16", "float32"]),
)
def test_diff(device, data, shape, n, dtype):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    x, ends = data.draw(pairs(shape, dtype)), {}
    for end in data.draw(st.lists(st.sampled_from(["prepend", "append"]), unique=True)):
        sizes = list(shape)
        sizes[axis] = data.draw(st.integers(0, 2))
        ends[end] = data.draw(pairs(data.draw(st.sampled_from([sizes, ()])), dtype))
    actual = xp.diff(x.array, n=n, axis=axis, **{end: y.array for end, y in ends.items()})
    assert_equal(actual, np.diff(x.host, n, axis, **{end: y.host for end, y in ends.items()}))


def test_diff_edges():
    assert_equal(xp.diff([1, 4, 9], prepend=0), np.array([1, 3, 5]))
    assert_equal(xp.diff([1, 4, 9], n=0), np.array([1, 4, 9]))
    assert xp.diff([1, 4, 9], n=10**12).shape == (0,)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: xp.var(x, axis=2), IndexError, "var: axis 2"),
        (lambda x: xp.std(x, correction="one"), ValueError, "std: 'one'"),
        (lambda x: xp.diff(x, n=-1), ValueError, "diff: n"),
        (lambda x: xp.diff(x[0, 0]), IndexError, "diff: axis"),
        (lambda x: xp.diff(x, append=x.T), ValueError, "diff: shapes"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(xp.zeros((2, 3)))
