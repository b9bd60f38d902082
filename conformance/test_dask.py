"""dask.array with CLArray chunks, in threads and on a cluster of two worker processes."""

import os

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.ndimage
from dask.sizeof import sizeof
from dask.tokenize import tokenize
from distributed import Client, LocalCluster, futures_of
from distributed.protocol import deserialize, serialize

import clarray as xp
import clarray.dask
from examples import dask_cluster
from tests.like_numpy import assert_same
from tests.support import assert_equal, random

X = random((12, 8), "float64")
WEIGHTS = random((3, 3), "float64", seed=1)


def chunked():
    return da.from_array(X, chunks=(6, 4)).to_backend("clarray")


def assigned(x):
    x = x.copy()
    x[2:9, 1] = 5
    return x


# Each is run on a Dask array and on the NumPy array.
PROGRAMS = {
    "elementwise": lambda x: np.where(x > 0, np.exp(x), 2 * x) + X,
    "sum": lambda x: x.sum(),
    "mean": lambda x: x - x.mean(axis=0),
    "std": lambda x: x.std(axis=1),
    "max": lambda x: x.max(axis=0),
    "nanmean": lambda x: np.nanmean(np.where(x > 1, np.nan, x), axis=0),
    "argmax": lambda x: x.argmax(axis=0),
    "flat argmin": lambda x: x.argmin(),
    "cumsum": lambda x: x.cumsum(axis=0),
    "matmul": lambda x: x @ x.T,
    "tensordot": lambda x: np.tensordot(x, x, (0, 0)),
    "einsum": lambda x: np.einsum("ij,kj->ik", x, x),
    "concatenate": lambda x: np.concatenate([x, x[::-1]], axis=1),
    "reshape": lambda x: x.reshape(4, 3, 8),
    "take": lambda x: x[[7, 0, 11, 3]],
    "mask": lambda x: x[x[:, 0] > 0],
    "assign": assigned,
    "pad": lambda x: np.pad(x, 2),
    "tril": np.tril,
    "zeros_like": np.zeros_like,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_chunks_stay_on_the_device(name):
    lazy = PROGRAMS[name](chunked())
    assert isinstance(lazy._meta, xp.CLArray)
    assert_same(lazy.compute(), PROGRAMS[name](X), rtol=1e-12, atol=1e-14)


def test_arrays_go_in_and_out():
    lazy = da.from_array(xp.asarray(X), chunks=5)
    assert_equal((xp.asarray(X) + lazy.rechunk(7)).compute(), 2 * X)
    assert_equal(np.add(xp.asarray(X), lazy).compute(), 2 * X)
    back = lazy.to_backend("numpy").compute()
    assert type(back) is np.ndarray
    np.testing.assert_array_equal(back, X)


def test_the_backend_creates_chunks_on_the_device():
    with dask.config.set({"array.backend": "clarray"}):
        assert_equal(da.ones((3, 5), chunks=2).compute(), np.ones((3, 5)))
        assert_equal(da.zeros(5, dtype=int, chunks=2).compute(), np.zeros(5, int))
        assert_equal(da.full(5, 1.5, chunks=2).compute(), np.full(5, 1.5))
        assert_equal(da.arange(2, 9, chunks=3).compute(), np.arange(2, 9))
        assert isinstance(da.empty(5, chunks=2).compute(), xp.CLArray)


@pytest.mark.parametrize("name", ["default_rng", "RandomState"])
def test_each_random_chunk_has_its_own_stream(name):
    with dask.config.set({"array.backend": "clarray"}):
        make = getattr(da.random, name)
        first, again = (make(1).uniform(size=1000, chunks=500).compute() for _ in range(2))
    assert_equal(first, again)
    assert len(set(first.tolist())) == 1000
    assert abs(np.asarray(first).mean() - 0.5) < 0.05


def test_tokens_follow_values_shapes_and_dtypes():
    x = xp.arange(6, dtype=xp.int8)
    assert tokenize(x, ensure_deterministic=True) == tokenize(x.copy())
    others = [x[::-1], x.reshape(2, 3), x.view(xp.qs8(1)), x.view(xp.qs8(2)), np.asarray(x)]
    assert len({tokenize(each) for each in [x, *others]}) == 6


def test_sizes_count_a_broadcast_element_once():
    assert sizeof(xp.empty((100, 10), int)) == 8000
    assert sizeof(xp.broadcast_to(xp.empty(10, int), (100, 10))) == 80
    assert sizeof(xp.empty((), int)) == 8


def test_data_is_sent_in_a_frame_of_its_own():
    header, frames = serialize(xp.asarray(X).T)
    assert bytes(frames[-1]) == X.T.tobytes()
    assert_equal(deserialize(header, frames), X.T)


@pytest.fixture(scope="module")
def client():
    """Two workers, each of which sees two devices if its driver is PoCL. The second starts late."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 2}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    twice = "cpu cpu" if xp.default_device().name.startswith("cpu") else "pthread pthread"
    with (
        LocalCluster(n_workers=1, env={"POCL_DEVICES": twice}, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        clarray.dask.assign_devices(client)
        cluster.scale(2)
        client.wait_for_workers(2)
        yield client


def convolve(block, weights):
    image = block[None, :, :, None]
    return xp.conv2d(image, xp.asarray(weights)[:, :, None, None], padding=1)[0, :, :, 0]


def test_chunks_stay_on_the_devices_of_two_processes(client):
    devices = clarray.dask.assign_devices(client)
    # Each worker starts with half of the chunks, so that some must cross to the other.
    halves = [
        client.persist(da.from_array(half, chunks=(6, 4)).to_backend("clarray"), workers=address)
        for half, address in zip(np.split(X, 2), devices, strict=True)
    ]
    x = da.concatenate(halves)
    smoothed = x.map_overlap(convolve, depth=1, boundary=0, weights=WEIGHTS)
    cases = [(PROGRAMS[name](x), PROGRAMS[name](X)) for name in ("elementwise", "mean", "matmul")]
    cases += [(x.sum(), X.sum()), (smoothed, scipy.ndimage.correlate(X, WEIGHTS, mode="constant"))]

    def describe(chunk):
        return type(chunk), chunk.device is xp.default_device(), os.getpid()

    seen = set()
    for lazy, expected in [(x, X), *cases]:
        kept = client.persist(lazy)
        seen.update(client.gather(client.map(describe, futures_of(kept))))
        assert_same(client.compute(kept).result(), expected, rtol=1e-12, atol=1e-14)
    assert seen == {(xp.CLArray, True, pid) for pid in client.run(os.getpid).values()}


def test_workers_get_different_devices(client):
    def count_alike():
        return sum(each.driver == xp.default_device().driver for each in xp.devices())

    counts = set(client.run(count_alike).values())
    assert counts == {2} or "Portable" not in xp.default_device().driver
    devices = clarray.dask.assign_devices(client)
    assert len(set(devices.values())) == min(2, *counts)
    for address, index in devices.items():
        used = client.submit(
            lambda: xp.devices().index(xp.empty(1).device), workers=address, pure=False
        )
        assert used.result() == index


def test_the_example(client, capsys):
    dask_cluster.run(client, side=200)
    *workers, result = capsys.readouterr().out.splitlines()
    assert len(workers) == 2
    assert float(result.split()[-1]) == pytest.approx(1 / 3, abs=0.01)
