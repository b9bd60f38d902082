"""xarray over CLArrays, against the same objects over NumPy arrays."""

import numpy as np
import pytest
import xarray as xr

import clarray as xp
from tests.like_numpy import assert_same
from tests.support import random

VALUES = random((6, 4), "float64")
VALUES[1, 2] = np.nan
COORDINATES = {"time": np.arange(6), "place": list("abcd"), "season": ("time", [0, 0, 1, 1, 0, 2])}


def labelled(values):
    return xr.DataArray(values, dims=("time", "place"), coords=COORDINATES, name="heat")


PROGRAMS = {
    "arithmetic": lambda a: 2 * a - a.isel(time=0) / np.exp(a),
    "with NumPy data": lambda a: labelled(VALUES) + a,
    "alignment": lambda a: a[1:] + a[:-2].T,
    "sum": lambda a: a.sum("time"),
    "mean": lambda a: a.mean(),
    "mean with NaN": lambda a: a.mean("place", skipna=False),
    "std": lambda a: a.std("time", ddof=1),
    "max": lambda a: a.max("place"),
    "argmax": lambda a: a.argmax("time"),
    "median": lambda a: a.median("time"),
    "quantile": lambda a: a.quantile([0.25, 0.5], "time"),
    "count": lambda a: a.count("time"),
    "cumsum": lambda a: a.cumsum("time"),
    "weighted": lambda a: a.weighted(a.isel(place=0, drop=True) ** 2).mean("time"),
    "groupby": lambda a: a.groupby("season").mean(),
    "anomaly": lambda a: a.groupby("season") - a.groupby("season").mean(),
    "rolling": lambda a: a.rolling(time=3, center=True, min_periods=1).mean(),
    "rolling max": lambda a: a.rolling(time=2).max(),
    "coarsen": lambda a: a.coarsen(time=2).sum(),
    "isel": lambda a: a.isel(time=[4, 0], place=slice(1, None)),
    "isel twice": lambda a: a.isel(time=[4, 0], place=[3, 1, 1]),
    "sel": lambda a: a.sel(time=slice(1, 3), place="c"),
    "reindex": lambda a: a.reindex(time=[5, 9, 0]),
    "concat": lambda a: xr.concat([a, a + 1], "run"),
    "where": lambda a: a.where(a > 0),
    "where with drop": lambda a: a.where(a > 1, drop=True),
    "xarray.where": lambda a: xr.where(a > 0, a, 0),
    "fillna": lambda a: a.fillna(0).clip(-1, 1),
    "shift": lambda a: a.shift(time=1).roll(place=1).diff("time"),
    "stack": lambda a: a.stack(point=("place", "time")).unstack(),
    "dot": lambda a: xr.dot(a, a, dim="time"),
    "dataset": lambda a: xr.Dataset({"a": a, "b": a * a}).mean("time").to_dataarray(),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_data_stays_on_the_device(name):
    found, expected = (PROGRAMS[name](labelled(x)) for x in (xp.asarray(VALUES), VALUES))
    assert_same(found.data, expected.data, rtol=1e-12, atol=1e-14)
    xr.testing.assert_allclose(found.as_numpy(), expected)


def test_printing_and_pandas():
    array = labelled(xp.asarray(VALUES))
    assert repr(array.data) in repr(array)
    assert "heat" in repr(array.to_dataset())
    assert "CLArray" in array._repr_html_()
    assert array.to_pandas().equals(labelled(VALUES).to_pandas())
