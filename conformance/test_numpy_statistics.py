"""Closeness, order statistics, the nan-functions and sets, against NumPy."""

import numpy as np
import pytest

import clarray as xp
from tests.device_needs import held_dtype
from tests.like_numpy import assert_like_numpy, assert_same
from tests.support import random

NAN_REDUCTIONS = ["nansum", "nanprod", "nanmean", "nanvar", "nanstd", "nanmax", "nanmin"]
NAN_SCANS = ["nancumsum", "nancumprod"]
QUANTILES = ["quantile", "percentile", "nanquantile", "nanpercentile"]
SET_OPERATIONS = ["intersect1d", "union1d", "setdiff1d", "setxor1d"]
COVERS = [
    *NAN_REDUCTIONS,
    *NAN_SCANS,
    *QUANTILES,
    *SET_OPERATIONS,
    *["isclose", "allclose", "array_equal", "array_equiv", "nanargmax", "nanargmin"],
    *["median", "nanmedian", "unique", "ediff1d", "isin"],
    *["sort", "argsort", "lexsort", "sort_complex", "partition", "argpartition"],
]
METHODS = [
    *["linear", "lower", "higher", "nearest", "midpoint", "inverted_cdf", "averaged_inverted_cdf"],
    *["closest_observation", "interpolated_inverted_cdf", "hazen", "weibull"],
    *["median_unbiased", "normal_unbiased"],
]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

PLAIN = random((5, 8), "float64")
WHOLE = random((5, 8), "int64") % 7
HOLED = np.where(random((5, 8), "bool") & (np.arange(5) > 0)[:, None], np.nan, PLAIN)
HOLED[3] = np.nan


def test_closeness():
    x = np.array([0, 1e-9, 1, 1 + 1e-6, 1.1, np.inf, -np.inf, np.nan])
    for options in ({}, {"equal_nan": True}, {"rtol": 0.095, "atol": 0}, {"atol": [0.2] * 8}):
        assert_like_numpy(lambda np, x, o=options: np.isclose(x[:, None], x, **o), x)
    assert_like_numpy(lambda np, x: np.isclose(x[:, None] + 1j, x + 1j, equal_nan=True), x)
    assert_like_numpy(lambda np, x: (np.isclose(x, 3, 0, 1), np.isclose(1, 1.0)), WHOLE)
    for y in (x, x[:7], x[None], 1, [[1], [1]], None):
        assert_like_numpy(
            lambda np, x, y: (
                np.array_equal(x, y),
                np.array_equal(x[:7], y),
                np.array_equiv(x[2:3], y),
                np.array_equiv(x[:7], y),
            ),
            x,
            y,
        )
    assert xp.array_equal(x, x, equal_nan=True) is True
    assert (xp.allclose(x, x), xp.allclose(x, x, equal_nan=True)) == (False, True)


@pytest.mark.parametrize("name", [*NAN_REDUCTIONS, *NAN_SCANS, "median", "nanmedian"])
def test_reductions(name):
    for x in (HOLED, WHOLE, np.array(2.0)):
        for axis in (None, -1, 0)[: 1 + 2 * x.ndim]:
            assert_like_numpy(lambda np, x, a=axis: getattr(np, name)(x, a), x, rtol=1e-13)
    if name not in NAN_SCANS:
        assert_like_numpy(
            lambda np, x, out: getattr(np, name)(x, (2, 0), out=out, keepdims=True),
            HOLED.reshape(5, 2, 4),
            np.zeros((1, 2, 1)),
            rtol=1e-13,
        )
    if name not in ("nanmax", "nanmin"):
        assert_like_numpy(lambda np, x: getattr(np, name)(x, 0), np.zeros((0, 3)))


def test_keywords_of_nan_reductions():
    assert_like_numpy(
        lambda np, x, mask: (
            np.nansum(x, 1, initial=3, where=mask),
            np.nanmax(x, 1, initial=0.5, where=mask),
            np.nanmin(x[:, :0], 1, initial=0.5),
            np.nanmean(x, 1, where=mask),
            np.nanvar(x, 1, ddof=4),
            np.nanstd(x, 1, correction=1, mean=np.nanmean(x, 1, keepdims=True)),
            np.nanargmax(x, 0),
            np.nanargmin(x, keepdims=True),
        ),
        HOLED,
        WHOLE[0] > 2,
        rtol=1e-13,
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", QUANTILES)
def test_quantiles(name, method):
    levels = np.array([0, 0.01, 0.125, 0.25, 0.3, 0.5, 0.5625, 0.75, 0.99, 1])
    levels = levels * (100 if "percentile" in name else 1)

    def code(np, x, q):
        f = getattr(np, name)
        return (
            f(x, q, 1, method=method),
            f(x, q.reshape(2, 5), 0, method=method, keepdims=True),
            f(x, 0.4, method=method),
            f(x[0], 1, method=method),
        )

    for x in (HOLED, WHOLE):
        assert_like_numpy(code, x, levels, rtol=1e-13)


@pytest.mark.parametrize("name", ["quantile", "nanquantile"])
def test_weighted_quantiles(name):
    def code(np, x, weights):
        f, q = getattr(np, name), [0, 0.3, 0.5, 1]
        return (
            f(x, q, 1, method="inverted_cdf", weights=weights),
            f(x[0], 0.5, method="inverted_cdf", weights=weights[1]),
        )

    assert_like_numpy(code, HOLED, WHOLE)


@pytest.mark.parametrize("x", [WHOLE % 2, HOLED.round(), np.zeros((0, 2)), np.zeros((3, 0))])
def test_unique(x):
    for axis in (None, 0, -1):
        assert_like_numpy(lambda np, x, a=axis: np.unique(x[:, :3], True, True, True, a), x)
    assert_like_numpy(lambda np, x: (np.unique(x), np.unique(x, equal_nan=False)), x)


@pytest.mark.parametrize("name", SET_OPERATIONS)
def test_set_operations(name):
    for pair in ((WHOLE, [9, 3, 3, 1]), (HOLED.round(), np.array([0, np.nan, 5])), ([], WHOLE)):
        assert_like_numpy(lambda np, x, y: getattr(np, name)(x, y), *pair)
    if name != "union1d":
        assert_like_numpy(lambda np: getattr(np, name)([5, 1, 3], [3, 0], assume_unique=True))


def test_sorts():
    assert_like_numpy(
        lambda np, x, y: (
            np.sort(x, None, "quicksort"),
            np.argsort(y, 0, kind="stable"),
            np.lexsort((x, y)),
            np.lexsort((x, y), 0),
            np.lexsort(y),
            np.sort_complex(y),
            np.isin(y, [1, 2], True, True, kind="sort"),
        ),
        HOLED,
        WHOLE,
    )


@pytest.mark.parametrize(("kth", "axis"), [(3, -1), ([0, -2], 0), (17, None)])
def test_partitions(kth, axis):
    expected = np.sort(HOLED, axis)
    by_index = np.take_along_axis(HOLED, np.asarray(xp.argpartition(HOLED, kth, axis)), axis)
    for found in (np.asarray(xp.partition(HOLED, kth, axis)), by_index):
        np.testing.assert_array_equal(found.take(kth, axis), expected.take(kth, axis))
        np.testing.assert_array_equal(np.sort(found, axis), expected)


def test_indices_of_intersection_and_differences():
    assert_like_numpy(lambda np, x: np.intersect1d(x, [9, 3, 3, 1], return_indices=True), WHOLE)
    assert_like_numpy(lambda np, x: (np.ediff1d(x), np.ediff1d(x[:0], [1, 2], 7)), WHOLE)


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (ValueError, lambda np: np.nanargmax(HOLED, 1)),
        (ValueError, lambda np: np.nanmax([])),
        (ValueError, lambda np: np.nanmin(PLAIN, where=WHOLE > 1)),
        (TypeError, lambda np: np.nanmean(PLAIN, dtype=int)),
        (ValueError, lambda np: np.nanvar(PLAIN, ddof=1, correction=1)),
        (ValueError, lambda np: np.quantile(PLAIN, 1.5)),
        (ValueError, lambda np: np.percentile(PLAIN, np.nan)),
        (ValueError, lambda np: np.quantile(PLAIN, 0.5, method="middle")),
        (ValueError, lambda np: np.quantile(PLAIN, 0.5, weights=WHOLE)),
        (ValueError, lambda np: np.quantile(PLAIN, 0.5, method="inverted_cdf", weights=0 * WHOLE)),
        (TypeError, lambda np: np.quantile([1j], 0.5)),
        (IndexError, lambda np: np.quantile([], 0.5)),
        (np.exceptions.AxisError, lambda np: np.median(PLAIN, 2)),
        (ValueError, lambda np: np.partition(PLAIN, 8)),
        (TypeError, lambda np: np.partition(PLAIN, 1.5)),
        (ValueError, lambda np: np.sort(PLAIN, kind="bubble")),
        (ValueError, lambda np: np.sort(PLAIN, order="x")),
        (ValueError, lambda np: np.lexsort(([1], [1, 2]))),
        (ValueError, lambda np: np.isin(WHOLE, 1, kind="hash")),
        (TypeError, lambda np: np.ediff1d([1, 2], to_end=0.5)),
    ],
)
def test_errors(error, code):
    for namespace in (np, xp):
        with pytest.raises(error):
            code(namespace)


def test_quantized_arrays_give_real_values():
    q = xp.asarray(PLAIN, dtype=xp.qasymm8(0.05, 100))
    values = np.asarray(q)
    assert_same([xp.median(q), xp.nanmax(q)], [np.median(values), np.nanmax(values)])
    np.testing.assert_array_equal(np.asarray(xp.unique(q)), np.unique(values))
    assert xp.allclose(q, values)


@pytest.mark.parametrize("name", [*NAN_REDUCTIONS, *NAN_SCANS, "median", "nanmedian"])
def test_floats_are_not_cut_to_fit_out(name):
    with pytest.raises(TypeError, match=f"does not allow {held_dtype()} to be int64"):
        getattr(xp, name)([1.5], out=xp.zeros(1 if name in NAN_SCANS else (), int))


@pytest.mark.parametrize("name", ["nansum", "nanprod", "nanmax", "nanmin"])
def test_nan_reductions_read_their_keywords_as_the_plain_ones_do(name):
    assert_like_numpy(lambda lib: getattr(lib, name)([1.5, 4], initial=2, where=[1, 0]))
    assert_like_numpy(lambda lib: getattr(lib, name)(2.5, axis=0))
    with pytest.raises(ValueError, match="initial must be a scalar"):
        getattr(xp, name)([1.5, 4], initial=[1, 2])


def test_a_real_dtype_keeps_the_imaginary_deviations():
    assert_same(xp.nanvar([1 + 1j, 2, np.nan], dtype=float), np.var([1 + 1j, 2]))
