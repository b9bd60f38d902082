"""Histograms and moments, against NumPy."""

import numpy as np
import pytest

import clarray as xp
from tests.device_needs import as_held, held_dtype, kept, lacks_float64
from tests.like_numpy import assert_like_numpy, assert_same
from tests.support import random

COVERS = [
    *["bincount", "digitize", "histogram", "histogram2d", "histogramdd", "histogram_bin_edges"],
    *["average", "cov", "corrcoef"],
]

SAMPLE = random(5000, "float64")
WEIGHTS = abs(random(5000, "float64", 1))
NEAR = 1 + as_held(np.array([0.0, 5])) * np.finfo(held_dtype()).eps
WHOLE = random(5000, "int64") % 50


@pytest.mark.parametrize(("size", "bins"), [(0, 3), (1, 1), (70_001, 7), (1500, 2000)])
def test_bincount(device, size, bins):
    places, weights = random(size, "int64") % bins, random(size, "float64")
    assert_like_numpy(
        lambda np, x, w: (np.bincount(x[::-1]), np.bincount(x, w, bins + 2)),
        places,
        weights,
        atol=1e-10,
    )


def test_values_on_and_beside_edges(device):
    # NumPy spaces edges in float64, so a device with none can agree only on exact ones.
    span = (-0.75, 3.0) if lacks_float64() else (-0.7, 2.3)
    edges = as_held(np.linspace(*span, 31))
    x = np.concat([edges, np.nextafter(edges, 9), np.nextafter(edges, -9), [np.nan, np.inf]])
    x = kept(x)
    assert_like_numpy(
        lambda np, x, edges: (
            np.histogram(x, 30, span),
            np.histogram(x[::2], edges),
            np.histogram(x, [-np.inf, 0, 0, 1, np.inf]),
            np.histogram2d(x, x[::-1], (30, edges[::3]), [span, None]),
        ),
        x,
        edges,
    )


def test_histogram():
    assert_like_numpy(
        lambda np, x, w, n: (
            np.histogram(x.reshape(50, 100)),
            np.histogram(x, 7, density=True, weights=w),
            np.histogram(x, [-1, 0, 2], weights=n),
            np.histogram(n, [0, 10, 49]),
            np.histogram(n, 7),
            np.histogram(x[:0], 2),
            np.histogram(x[:1], 3),
            np.histogram(x, 3, (x.min(), x.max())),
            np.histogram(x, [1.0]),
        ),
        SAMPLE,
        WEIGHTS,
        WHOLE,
        rtol=1e-12,
    )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "rule", ["auto", "fd", "doane", "scott", "stone", "rice", "sturges", "sqrt"]
)
def test_rules(rule):
    for x, limits in ((SAMPLE**2, (0, 3)), (WHOLE % 5, None), (np.ones(4), None), ([], None)):
        assert_like_numpy(lambda np, x, r: np.histogram_bin_edges(x, rule, r), x, limits)


def test_several_axes():
    assert_like_numpy(
        lambda np, x, w: (
            np.histogramdd(x.reshape(-1, 4)[:, :3], (2, 3, 4), density=True, weights=w[::4]),
            np.histogramdd([x, w], 3),
            np.histogramdd(x),
            np.histogram2d(x, w, [-1, 0, 1, 2]),
            np.histogram2d(x[:0], w[:0]),
        ),
        SAMPLE,
        WEIGHTS,
        rtol=1e-12,
    )


@pytest.mark.parametrize("right", [False, True])
@pytest.mark.parametrize("bins", [[-1, 0, 0, 2], [2.0, 1, 1, -1], [1], []])
def test_digitize(bins, right):
    x = np.array([[-2, -1, 0], [1, 2.5, np.nan]])
    assert_like_numpy(lambda np, x: np.digitize(x, bins, right), x)


def test_moments():
    assert_like_numpy(
        lambda np, x, w, n: (
            np.average(n, returned=True),
            np.average(x, 1, w[0], True, keepdims=True),
            np.average(x, (1, 0), n.T),
            np.cov(x),
            np.cov(x[0], bias=True),
            np.cov(x.T, w.T, rowvar=False, ddof=2),
            np.cov(x, fweights=n[0]),
            np.cov(x, fweights=n[0], aweights=w[0]),
            np.corrcoef(x[0], n[0]),
            np.corrcoef(x[0]),
        ),
        *(x[:60].reshape(3, 20) for x in (SAMPLE, WEIGHTS, WHOLE)),
        rtol=1e-12,
    )


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (ValueError, lambda np: np.bincount([1, -1])),
        (ValueError, lambda np: np.bincount([[1]])),
        (ValueError, lambda np: np.bincount([1], [1, 2])),
        (ValueError, lambda np: np.bincount([1], minlength=-1)),
        (TypeError, lambda np: np.bincount(SAMPLE)),
        (ValueError, lambda np: np.digitize([1], [1, 3, 2])),
        (ValueError, lambda np: np.histogram([1, np.nan])),
        (ValueError, lambda np: np.histogram([1], 0)),
        (TypeError, lambda np: np.histogram([1], 2.5)),
        (ValueError, lambda np: np.histogram([1], [2, 1])),
        (ValueError, lambda np: np.histogram([1], range=(2, 1))),
        (ValueError, lambda np: np.histogram([1], "best")),
        (ValueError, lambda np: np.histogram(NEAR, 100)),
        (TypeError, lambda np: np.histogram([1], "auto", weights=[1])),
        (ValueError, lambda np: np.histogram2d([1], [1, 2])),
        (ValueError, lambda np: np.histogramdd(np.ones((4, 2)), [1, 2, 3])),
        (ZeroDivisionError, lambda np: np.average([1, 2], weights=[1, -1])),
        (TypeError, lambda np: np.average([[1, 2]], weights=[1, 1])),
        (TypeError, lambda np: np.cov([1, 2], fweights=[1, 1.5])),
        (RuntimeError, lambda np: np.cov([1, 2], aweights=[1])),
    ],
)
def test_errors(error, code):
    for namespace in (np, xp):
        with pytest.raises(error):
            code(namespace)


def test_quantized_arrays_give_real_values():
    q = xp.asarray(SAMPLE, dtype=xp.qasymm8(0.05, 100))
    assert_same(xp.histogram(q), np.histogram(np.asarray(q)))
    assert_same(xp.cov(q), np.cov(np.asarray(q)), rtol=1e-12)
    with pytest.raises(TypeError, match="bincount"):
        xp.bincount(q)


def test_without_float64(small_gpu):
    x = SAMPLE.astype(np.float32)
    assert_same(xp.histogram(x, 20, (-2, 2)), np.histogram(x, 20, (-2, 2)))
    assert_same(xp.percentile(x[:99], 30), np.percentile(x[:99], 30), rtol=1e-6)
