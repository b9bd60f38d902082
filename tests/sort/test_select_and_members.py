"""Order statistics that need no sort, sorts of narrow ranges, and the hash table of `isin`."""

import numpy as np
import pytest

import clarray as xp
from clarray._ops.sort import sets, sorting
from tests.device_needs import held
from tests.like_numpy import assert_like_numpy
from tests.support import random

LEVELS = [0, 0.2501, 1]


@pytest.mark.parametrize("dtype", held(["int8", "int32", "float16", "float64"]))
def test_quantiles_of_long_rows_are_the_sorted_elements(device, dtype):
    x = random((3, 4501), dtype)
    x[1] = x[1, random(4501, "uint8") % 3]
    x[2] = np.sort(x[2])
    for method in ("lower", "higher"):
        assert_like_numpy(lambda lib, x, how: lib.quantile(x, LEVELS, 1, method=how), x, method)
    assert_like_numpy(lambda lib, x: lib.quantile(x.T, 0.7, method="nearest"), x)


def test_quantiles_of_long_rows_with_special_values(device):
    x = random((4, 3000), "float32")
    x[0, :2000], x[1, ::3], x[2, ::2], x[2, 1:400:2], x[3] = -0.0, np.nan, -np.inf, np.inf, -np.nan
    assert_like_numpy(lambda lib, x: lib.median(x[:3], 1), x)
    assert_like_numpy(lambda lib, x: lib.nanmedian(x[:3, 1:], 1), x)
    assert_like_numpy(lambda lib, x: lib.percentile(x[:2], 90, 1), x, rtol=1e-6)
    assert_like_numpy(lambda lib, x: lib.nanpercentile(x[:2], 90, 1), x, rtol=1e-6)
    assert np.isnan(xp.nanmedian(x, 1).tolist()).tolist() == [False, False, False, True]


def test_a_gpu_does_not_sort_for_a_median(small_gpu):
    x = random(5000, "float32")
    with xp.profile() as ran:
        assert xp.median(x) == np.median(x)
    assert "sort" not in [kernel.name for kernel in ran.kernels]


@pytest.mark.parametrize("dtype", held(["bool", "int64", "float16", "float32", "complex128"]))
def test_isin_finds_each_member_and_nothing_else(device, dtype):
    x = random((70, 90), dtype)
    members = np.concatenate([x[::3].ravel(), x[0], random(500, dtype, 1)])
    if dtype == "bool":
        members = members[members]
    elif x.dtype.kind in "fc":
        x[1, :3], members[-3:] = (0, np.nan, np.inf), (-0.0, np.nan, np.inf)
    assert_like_numpy(
        lambda lib, x, y: (lib.isin(x, y), lib.isin(x.T, y[::2], invert=True)), x, members
    )


def test_isin_takes_more_members_than_one_table_holds(monkeypatch):
    monkeypatch.setattr(sets, "MOST_MEMBERS", 10)
    x, members = np.arange(90) << 32, np.arange(0, 75, 3) << 32
    assert_like_numpy(lambda lib, x, y: (lib.isin(x, y), lib.isin(x, y, invert=True)), x, members)


@pytest.mark.parametrize(
    ("dtype", "least", "span"),
    [("int64", -5, 11), ("int64", 2**63 - 2**32, 2**32), ("int64", 0, 2**32 + 1), ("uint32", 7, 1)],
)
def test_a_gpu_sorts_a_narrow_range_in_fewer_passes(small_gpu, monkeypatch, dtype, least, span):
    monkeypatch.setattr(sorting, "_LEAST_NARROWED_SIZE", 0)
    x = (random((2, 40_000), "uint64") % span).astype(dtype) + least
    x[0, :2] = least, least + span - 1
    assert_like_numpy(lambda lib, x: (lib.sort(x), lib.argsort(x, stable=True)), x)
    with xp.profile() as ran:
        descending = xp.sort(x, descending=True)
    assert descending.tolist() == np.sort(x)[:, ::-1].tolist()
    passes = [kernel.name for kernel in ran.kernels].count("sort")
    assert passes == {11: 1, 2**32: 4, 2**32 + 1: 8, 1: 1}[span]


@pytest.mark.parametrize("shape", [(2, 70_001), (1_000_003,)])
def test_rows_of_many_tiles_sort_stably(device, shape):
    x = np.random.default_rng(0).integers(-(2**15), 2**15, shape, "int16")
    np.testing.assert_array_equal(xp.argsort(x, stable=True).get(), np.argsort(x, stable=True))
