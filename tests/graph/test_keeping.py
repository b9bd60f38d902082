"""Rearranged weights are kept while the weights stay the same, and never for longer."""

import numpy as np
import pyopencl as cl
import pytest

import clarray as xp
from clarray._runtime.device import Device
from tests.linalg.test_tensor_paths import correlate, devices_for
from tests.support import assert_equal

_RANDOM = np.random.default_rng(0)
IMAGE = _RANDOM.integers(-3, 4, (1, 6, 7, 4)).astype(np.float32)
FILTERS = _RANDOM.integers(-3, 4, (3, 5, 4, 2, 2)).astype(np.float32)
CALLS = 4


def layer(x, w):
    """Convolve with channels-first weights, which every device rearranges."""
    return xp.conv2d(x.transpose(0, 3, 1, 2), w, layout="NCHW").transpose(0, 2, 3, 1)


def expected(w):
    return correlate(IMAGE, np.asarray(w).transpose(2, 3, 1, 0)).astype(np.float32)


def launches(call, *arguments):
    with xp.profile() as profile:
        kept = call(*arguments)
    del kept
    return [kernel.name for kernel in profile.kernels]


_WAYS = {
    "eager": lambda w: lambda x: layer(x, w),
    "fused": lambda w: xp.fuse(lambda x: layer(x, w)),
    "closed over": lambda w: xp.compile(lambda x: layer(x, w)),
    "argument": lambda w: lambda x, f=xp.compile(layer): f(x, w),  # noqa: B008
}


@pytest.fixture(params=_WAYS)
def warm(request):
    """Return an image, weights, and their layer, which has stopped rearranging them."""
    x, w = xp.asarray(IMAGE), xp.asarray(FILTERS[0])
    call = _WAYS[request.param](w)
    for _ in range(CALLS):
        assert_equal(call(x), expected(FILTERS[0]))
    assert launches(call, x) == ["conv2d"]
    return x, w, call


def _set(w):
    w[1] = 5


def _through_numpy(w):
    if w.device.kind != "cpu":
        pytest.skip("only a CPU shares its memory")
    np.from_dlpack(w)[1] = 5


_WRITES = {
    "element": lambda w: w.__setitem__((1, 1, 1, 1), 9),
    "in place": lambda w: w.__iadd__(3),
    "bytes": lambda w: w.view(xp.uint8)[2:].fill(0),
    "scatter": lambda w: w.__setitem__([0, 3], 5),
    "scan": lambda w: xp.cumsum(w + 2, axis=0, out=w),
    "fused": xp.fuse(_set),
    "compiled": xp.compile(_set),
    "closed over": lambda w: xp.compile(lambda: _set(w))(),
    "exported": _through_numpy,
}


@pytest.mark.parametrize("write", _WRITES.values(), ids=_WRITES)
def test_a_write_is_seen_by_the_next_call(warm, write):
    x, w, call = warm
    before = call(x)
    write(w)
    after = [call(x) for _ in range(CALLS)]
    assert_equal(before, expected(FILTERS[0]))
    assert not np.array_equal(w.get(), FILTERS[0])
    for each in after:
        assert_equal(each, expected(w.get()))


def test_exported_weights_are_read_afresh_each_time(warm):
    x, w, call = warm
    if w.device.kind != "cpu":
        pytest.skip("only a CPU shares its memory")
    host = np.from_dlpack(w)
    for _ in range(CALLS):
        host += 1
        assert_equal(call(x), expected(host))


@pytest.mark.parametrize("way", ["eager", "closed over"])
def test_weights_that_pyopencl_has_are_read_afresh_each_time(way):
    with xp.use_device(Device(xp.default_device()._cl_device)):
        x, w = xp.asarray(IMAGE), xp.asarray(FILTERS[0])
        call = _WAYS[way](w)
        for _ in range(CALLS):
            call(x)
        shared = xp.to_pyopencl(w)
        for values in (*FILTERS, *FILTERS):
            cl.enqueue_copy(shared.queue, shared.base_data, values)
            assert_equal(call(x), expected(values))


@pytest.mark.parametrize("wrap", [lambda f: f, xp.fuse, xp.compile])
def test_a_function_may_change_its_weights_between_uses(wrap):
    @wrap
    def train(x, w):
        results = [layer(x, w) for _ in range(3)]
        w += 1
        return results[-1], layer(x, w)

    x, w = xp.asarray(IMAGE), xp.asarray(FILTERS[0])
    for step in range(CALLS):
        for added, found in enumerate(train(x, w), step):
            assert_equal(found, expected(FILTERS[0] + added))


@pytest.mark.parametrize("call", [layer, xp.compile(layer)])
def test_other_weights_are_never_taken_for_the_kept_ones(call):
    x, stack = xp.asarray(IMAGE), xp.asarray(FILTERS)
    for _ in range(CALLS):
        for number, values in enumerate(FILTERS):
            assert_equal(call(x, stack[number]), expected(values))
    for values in FILTERS:
        # It gets the block of the last.
        w = xp.asarray(values)
        for _ in range(CALLS):
            assert_equal(call(x, w), expected(values))
        del w


def test_multipliers_follow_both_their_scales_and_their_bias():
    codes = xp.qasymm8_signed(1, 0)
    x, w = (xp.asarray(each).astype(codes) for each in (IMAGE, FILTERS[0].transpose(2, 3, 1, 0)))
    w, scales, bias = w.copy(), xp.ones(5, dtype=xp.float32), xp.zeros(5, dtype=xp.float32)

    def call(dtype=codes):
        return xp.conv2d(x, w, bias, channel_scales=scales, out_dtype=dtype)

    for changed in (scales, bias, scales):
        changed[...] = changed + 1
        wanted = expected(FILTERS[0]) * scales.get() + bias.get()
        for _ in range(CALLS):
            assert_equal(call().astype(xp.float32), wanted.clip(-128, 127))
            finer = call(xp.qasymm8_signed(0.5, 0))
            assert_equal(finer.astype(xp.float32), wanted.clip(-64, 63.5))
        assert launches(call) == ["conv2d"]


@pytest.mark.parametrize("wrap", [lambda f: f, xp.fuse, xp.compile])
@pytest.mark.parametrize(("kind", "dtype"), [("split", np.float32), ("tensor", np.float16)])
def test_tensor_cores_lay_out_their_weights_once(kind, dtype, wrap):
    a, b = (_RANDOM.integers(-2, 3, shape).astype(dtype) for shape in ((70, 64), (64, 67)))
    device = devices_for(kind)[0]
    x, w = xp.asarray(a, device=device), xp.asarray(b, device=device)
    call = wrap(lambda x: x @ w + 1)
    for added in range(2):
        for _ in range(CALLS):
            assert_equal(call(x), a @ (b + added) + 1)
        assert not {"aligned copy", "split into parts"} & {*launches(call, x)}
        w += 1


@pytest.mark.parametrize("end", [lambda _: xp.empty_cache(), lambda w: w[0].fill(1), list.clear])
def test_kept_memory_counts_as_cached_and_goes_with_its_weights(end):
    x, pool = xp.asarray(IMAGE), xp.default_device()._queue.pool
    xp.empty_cache()
    weights = [xp.asarray(FILTERS[0])]
    used = xp.memory_info().used
    layer(x, *weights)
    assert pool.kept_bytes() == 0
    layer(x, *weights)
    assert pool.kept_bytes() >= FILTERS[0].nbytes
    assert xp.memory_info().used == used
    end(weights)
    xp.synchronize()
    assert not pool.kept


@pytest.mark.parametrize("wrap", [lambda f: f, xp.compile])
def test_no_more_is_kept_than_the_limit(monkeypatch, wrap):
    pool = xp.default_device()._queue.pool
    xp.empty_cache()
    monkeypatch.setattr(pool, "most_kept", 3 * FILTERS[0].nbytes // 2)
    x, weights = xp.asarray(IMAGE), [*map(xp.asarray, FILTERS)]
    call = wrap(lambda x: [layer(x, w) for w in weights])
    for _ in range(CALLS):
        for found, values in zip(call(x), FILTERS, strict=True):
            assert_equal(found, expected(values))
    assert sum(memory is not None for memory, _, _ in pool.kept.values()) == 1
