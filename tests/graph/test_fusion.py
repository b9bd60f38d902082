"""Unchanged code that gets hot: how many kernels it becomes, and that nothing else shows it."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import clarray as xp
from clarray._graph import costs
from clarray._runtime.queue import Queue
from tests.graph.support import assert_same_bits, launched, start_afresh, unfused
from tests.processes import output_of
from tests.support import assert_close, assert_equal, random, wide

# No operation on such a square can be a step, so each kernel shows in a profile.
SIDE = 256


@pytest.fixture
def hot(monkeypatch):
    start_afresh(monkeypatch, is_hot=True)


def squares(dtype="float32"):
    return [random((SIDE, SIDE), dtype, seed) for seed in range(3)]


def run(source, module, hosts):
    """Return `r` after the statements `source`, which use copies of `hosts` as `a`, `b` and `c`."""
    names = {"xp": module, **dict(zip("abc", map(module.array, hosts), strict=True))}
    _, kernels = launched(exec, source, names)
    return names["r"], kernels


def fused_kernels(source, hosts, reference=None, scale=4):
    """Return the kernels of `source`, having checked its result against fusion off and NumPy."""
    result, kernels = run(source, xp, hosts)
    assert_same_bits([result], [unfused(run, source, xp, hosts)[0]])
    expected, _ = run(reference or source, np, [*map(wide, hosts)])
    assert_close(result, expected, hosts[0].dtype, ulps=8, scale=scale)
    return kernels


_LAYER_NORM = """
def norm(x):
    x = x - x.mean(-1, keepdims=True)
    return x / xp.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * b[0] + c[0]
r = norm(a)
"""


@pytest.mark.parametrize(
    ("source", "count"),
    [
        ("r = b; b[1:-1] = 0.5 * (a[2:] + a[:-2])", 1),
        ("r = b; b[1:-1, 1:-1] = 0.5 * (a[1:-1, 2:] + a[:-2, 1:-1])", 1),
        # Its own neighbours must all be read before any is written.
        ("r = a; a[1:-1] = 0.5 * (a[2:] + a[:-2])", 2),
        ("r = a; a += b * c; a *= 0.5", 1),
        ("r = (a * b).sum(1)", 1),
        ("r = (a - a.mean(1, keepdims=True)) / a.std(1, keepdims=True)", 1),
        (_LAYER_NORM, 1),
        ("r = xp.maximum(a @ b + c[0], 0)", 1),
        ("r = c; c[:] = 1.5 * (a @ b) + 0.5 * c", 1),
    ],
)
def test_patterns(hot, source, count):
    scale = SIDE if "@" in source or "sum" in source else 4
    assert len(fused_kernels(source, squares(), scale=scale)) == count


def test_a_product_computes_its_factor_unless_it_is_on_tensor_cores(hot, two_cores):
    traits = xp.default_device()._traits
    # The portable tiles are narrow, and each across the result would compute the factor again.
    part = "" if traits.is_cpu or traits.ptx_capability >= 80 else "[..., :64]"
    source = f"r = xp.maximum((a * 0.5 + c) @ b{part} + c[0]{part}, 0)"
    kernels = fused_kernels(source, squares(), scale=SIDE)
    assert len(kernels) == (2 if traits.ptx_capability >= 80 else 1)


@pytest.mark.parametrize(
    ("length", "finish", "count"), [(4, "+ 1", 2), (32, "+ 1", 1), (32, "** 1.5", 2)]
)
def test_a_cpu_finishes_short_rows_in_a_kernel_of_their_own(hot, length, finish, count):
    hosts = [each.reshape(-1, length) for each in squares()]
    kernels = fused_kernels(f"r = (a * a).sum(1) {finish}", hosts, scale=length**1.5)
    assert len(kernels) == (count if xp.default_device()._traits.is_cpu else 1)


@pytest.mark.parametrize(
    ("source", "pieces"),
    [
        ("r = xp.concat([a, b]) * c[0, 0]", 2),
        ("r = xp.roll(a, 1, 0) * c[0, 0]", 2),
        ("r = xp.pad(a, 1) * c[0, 0]", 5),
    ],
)
def test_rearranged_arrays_are_read_where_they_are(hot, monkeypatch, source, pieces):
    # As on a device that is slow to move memory.
    monkeypatch.setattr(costs, "launches_worth", lambda traits, nbytes: 8)
    kernels = fused_kernels(source, squares())
    assert len(kernels) <= pieces
    assert all(name == "steps" or name.endswith(", multiply") for name in kernels)


def test_before_and_after_a_softmax(hot):
    source = "r = xp.softmax(a * 0.125 + b, axis=-1) * c"
    reference = "e = xp.exp(a * 0.125 + b); r = e / e.sum(-1, keepdims=True) * c"
    assert fused_kernels(source, squares(), reference, scale=0.1) == [
        "fused multiply, add, softmax"
    ]


def test_before_and_after_a_convolution(hot):
    hosts = [random((1, 5000, 8)), random((3, 8, 40), seed=1), random(40, seed=2)]
    source = "r = xp.maximum(xp.conv1d(a * 0.5 + 1, b) + c, 0)"
    taps = "sum((a[:, n : n + 4998] * 0.5 + 1) @ b[n] for n in range(3))"
    kernels = fused_kernels(source, hosts, f"r = xp.maximum({taps} + c, 0)", scale=24)
    assert kernels == ["fused multiply, add, conv1d, maximum"]


def test_a_complex_product_takes_no_epilogue(hot):
    kernels = fused_kernels("r = (a @ b) * 2 + c", squares("complex64"), scale=SIDE)
    assert kernels[-2:] == ["matmul", "fused multiply, add"]


@pytest.mark.optimised
@pytest.mark.parametrize("side", [16, SIDE])
def test_no_product_is_contracted_with_a_sum(device, side):
    def function(x, y, z):
        return x * y + z, (x * y).sum(1), x @ y * z + z, xp.exp(x) - z

    # Each sum is exactly 0 unless the product keeps its low bits.
    x, y = random((side, side)), random((side, side), seed=1)
    arrays = [*map(xp.asarray, (x, y, -(x * y)))]
    expected = unfused(function, *arrays)
    assert_equal(expected[0], np.zeros_like(x))
    assert_same_bits(xp.fuse(function)(*arrays), expected)


def test_builtins_of_other_cpu_drivers_keep_their_own_kernels():
    real = xp.default_device()
    if not real._traits.is_cpu:
        pytest.skip("the GPU loops compute each lane apart")
    with xp.use_device(real._posing_as(real._traits._replace(driver="another"))):
        host = random(100)
        result, kernels = launched(xp.fuse(lambda x: xp.tanh(x * 2 + 1) * 2 + 1), xp.asarray(host))
    assert kernels == ["fused multiply, add", "tanh", "fused multiply, add"]
    assert_close(result, np.tanh(wide(host) * 2 + 1) * 2 + 1, "float32", scale=2)


def test_code_is_fused_once_that_has_paid(monkeypatch):
    start_afresh(monkeypatch, is_hot=True)
    monkeypatch.setattr(costs, "build_seconds", lambda *_: 50 * costs.LAUNCH_SECONDS)
    queue = xp.default_device()._queue
    monkeypatch.setattr(queue.programs, "has", lambda *_: False)
    a, b = map(xp.asarray, squares()[:2])
    counts = [len(launched(lambda: 0.5 * (a + b))[1]) for _ in range(60)]
    assert (counts[0], counts[-1]) == (2, 1)
    assert counts == sorted(counts, reverse=True)


def test_a_temporary_is_never_stored_and_takes_no_more_memory(hot):
    a, b, c = map(xp.asarray, squares())

    def measure():
        xp.empty_cache()
        before = xp.memory_info().peak
        with xp.profile() as profile:
            c[...] = 0.5 * (a + b)
        return xp.memory_info().peak - before, sum(each.bytes for each in profile.kernels)

    (peak, moved), (unfused_peak, _) = measure(), unfused(measure)
    assert moved == 3 * a.nbytes
    assert peak <= unfused_peak


def test_a_lack_of_memory_is_raised_by_the_call(hot):
    a = xp.asarray(squares()[0])
    huge = xp.broadcast_to(a, (1 << 30, SIDE, SIDE))
    kept = a + 1
    with pytest.raises(MemoryError):
        huge + 1
    assert_equal(kept, squares()[0] + 1)


@pytest.mark.parametrize("is_exported", [True, False])
def test_memory_shared_with_the_host_is_never_left_waiting(hot, is_exported):
    queue = xp.default_device()._queue
    if not queue.pool.on_host:
        pytest.skip("only a CPU shares the host's memory")
    host = np.ones(4096, dtype="float32")
    x = xp.asarray(host, copy=is_exported)
    shared = np.from_dlpack(x) if is_exported else host
    for _ in range(3):
        x += 1
        assert not queue.window._nodes
        assert not queue.commands
    xp.synchronize()
    assert shared.tolist() == [4] * 4096


def test_a_shared_queue_sees_each_operation():
    code = """
x = xp.ones(4096, dtype="float32")
shared = xp.to_pyopencl(x)
for _ in range(3):
    x += 1
    print(shared.get().min())
"""
    assert output_of(code) == ["2.0", "3.0", "4.0"]


@pytest.mark.parametrize("size", [8, SIDE**2])
def test_a_host_operand_is_copied_at_the_call(hot, size):
    x, host, results = xp.ones(size, dtype="float32"), np.zeros(size, dtype="float32"), []
    for turn in range(4):
        host[:] = turn
        results.append(0.5 * (x + host))
    host[:] = -1
    assert [float(each[-1]) for each in results] == [0.5, 1, 1.5, 2]


def test_large_work_starts_while_the_host_does_something_else(monkeypatch):
    queue = xp.default_device()._queue
    # It counts as large by its bytes, on any device.
    size = int(costs.bytes_per_second(xp.default_device()._traits) * 2e-3) // 8
    x = xp.zeros(size, dtype="float32")
    xp.synchronize()
    started, drain = threading.Event(), Queue.drain
    monkeypatch.setattr(Queue, "drain", lambda self: (drain(self), started.set()))
    x += 1
    assert started.wait(60)
    assert not queue.window._nodes
    assert x[-1] == 1


def test_what_an_earlier_process_built_is_fused_at_once(tmp_path):
    code = f"""
a = xp.asarray([[1.0] * {SIDE}] * {SIDE}, dtype="float32")
chain = lambda: a * 2 + 1
with xp.profile() as profile:
    kept = chain()
print(len(profile.kernels))
xp.fuse(chain)().tolist()
"""
    counts = [output_of(code, XDG_CACHE_HOME=str(tmp_path), CLARRAY_FUSION=1) for _ in range(2)]
    assert counts == [["2"], ["1"]]


def test_threads_share_a_window(hot):
    def work(seed, module=xp):
        a = module.asarray(random(5000, "int32", seed))
        for _ in range(200):
            a[1:] += a[:-1] * 3
        return a

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(3) as pool:
            results = list(pool.map(work, range(3)))
    finally:
        sys.setswitchinterval(interval)
    for seed, result in enumerate(results):
        assert_equal(result, work(seed, np))
