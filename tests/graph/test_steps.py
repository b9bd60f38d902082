"""Runs of small operations in one launch: the bits of their own kernels, and NumPy's values."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clarray as xp
from clarray._graph.fusing import Fuser
from tests.graph.support import assert_same_bits, launched, unfused
from tests.support import assert_close, assert_equal, pairs, random, shapes, wide


@pytest.fixture(autouse=True)
def _joined_but_not_fused(monkeypatch):
    monkeypatch.setattr(Fuser, "fuse", lambda self, nodes, *_: nodes)


def joined(function, *args):
    """Return the results of `function` and its kernels, having checked them against fusion off."""
    results, kernels = launched(xp.fuse(function), *args)
    assert_same_bits(results, unfused(function, *args))
    return results, kernels


def _maps(x, y):
    a = x * y
    b = a - x
    b *= y
    return a, b, b - a


def _check_maps(data):
    shape = data.draw(shapes(max_rank=5, min_side=1, max_size=3000))
    x, y = data.draw(pairs(shape, "int32")), data.draw(pairs(shape, "int32"))
    results, kernels = joined(_maps, x.array, y.array)
    assert kernels == ["steps"] or len(shape) == 5
    with np.errstate(over="ignore"):
        for result, expected in zip(results, _maps(x.host, y.host), strict=True):
            assert_equal(result, expected)


@given(data=st.data())
def test_maps_of_any_views(device, data):
    _check_maps(data)


@given(data=st.data())
def test_maps_on_a_small_gpu(small_gpu, data):
    _check_maps(data)


def _check_sums(data):
    shape = data.draw(shapes(max_rank=5, max_size=3000))
    axes = tuple(axis for axis in range(len(shape)) if data.draw(st.booleans()))
    x = data.draw(pairs(shape))

    def sums(x):
        total = x.sum(axes, keepdims=True)
        return total, (x - total).sum(axes), (x - x).sum()

    (total, _, zero), _ = joined(sums, x.array)
    exact = wide(x.host)
    scale = abs(exact).sum(axes, keepdims=True)
    assert_close(total, exact.sum(axes, keepdims=True), "float32", scale=scale)
    assert zero == 0


@given(data=st.data())
def test_sums_keep_their_order(device, data):
    _check_sums(data)


@given(data=st.data())
def test_sums_on_a_small_gpu(small_gpu, data):
    _check_sums(data)


@pytest.mark.parametrize("shape", [(1, 1), (3, 7), (4, 32), (2, 1000), (1, 2047), (13, 64)])
def test_rows_and_their_totals_are_one_launch(device, shape):
    host = random(shape)
    results, kernels = joined(lambda x: (t := x.sum(1), x - t[:, None], t - t), xp.asarray(host))
    assert kernels == ["steps"]
    assert_close(results[0], wide(host).sum(1), "float32", scale=abs(wide(host)).sum(1))


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "complex64"])
def test_each_class_of_dtype(device, dtype):
    def program(x, module=xp):
        y = module.full((5, 19), 3, dtype=dtype)
        y[1:, ::-2] = x[:-1, ::2]
        z = y * x + x.dtype.type(1)
        return y, z, z.sum(1), z != y

    host = (random((5, 19), "int8") // 32 % 3).astype(dtype)
    results, kernels = joined(program, xp.asarray(host))
    assert kernels[0] == "steps"
    for result, expected in zip(results, program(host, np), strict=True):
        assert_equal(result, expected)


def test_scalars_of_mixed_sizes_follow_each_other(device):
    def program(a, b, c):
        return a + 3, b * 0.1, a + 5, c * (2 - 1j), a + 7, b * huge

    real, huge = ("float64", 1e300) if device.has_float64 else ("float32", 1e30)
    hosts = random(9, "int8"), random(9, real), np.arange(9, dtype="complex64")
    results, kernels = joined(program, *map(xp.asarray, hosts))
    assert kernels == ["steps"]
    for result, expected in zip(results, program(*hosts), strict=True):
        assert_equal(result, expected)


def test_other_folds_and_quantized_values(device):
    def program(x):
        q = x.astype(xp.qasymm8(0.1, 128))
        return x.max(1), x.mean(1), (x > 0).any(1), q * q, xp.var(x, axis=1)

    host = random((3, 21))
    results, kernels = joined(program, xp.asarray(host))
    assert kernels[0] == "steps"
    assert_equal(results[0], host.max(1))
    assert_close(results[1], wide(host).mean(1), "float32", scale=1)
    assert_equal(results[2], (host > 0).any(1))
    assert_close(results[4], wide(host).var(1), "float32")


def test_each_step_sees_what_other_work_items_wrote(device):
    def program(x, y):
        for _ in range(100):
            y -= x[::-1]
            x -= y[::-1]
        return x, y

    x, y = random(777, "int32"), random(777, "int32", 1)
    results, kernels = launched(xp.fuse(program), xp.asarray(x), xp.asarray(y))
    assert kernels == ["steps"]
    for result, expected in zip(results, program(x, y), strict=True):
        assert_equal(result, expected)


def test_more_buffers_than_a_launch_can_reach(device):
    hosts = [random(5, "int32", seed) for seed in range(40)]
    results, kernels = joined(lambda *all: [x * x for x in all], *map(xp.asarray, hosts))
    assert set(kernels) == {"steps"}
    for result, host in zip(results, hosts, strict=True):
        assert_equal(result, host * host)
