"""fuse: the eager results, in fewer kernels."""

import functools
import math
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import clarray as xp
from clarray._graph import schedule
from clarray._kernels.steps import steps
from clarray._runtime.queue import Queue
from tests.device_needs import held_dtype
from tests.processes import output_of
from tests.support import assert_close, assert_equal, random, wide


@pytest.fixture
def tanh_fuses(monkeypatch):
    """Most CPU drivers' `tanh` is left unfused, in case its last bit depends on the vector."""
    monkeypatch.setattr(steps, "_STEADY_DRIVER", "")


def gelu(x, module=xp):
    return 0.5 * x * (1 + module.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


def layer_norm(x, gain, bias, eps=1e-5, module=xp):
    centred = x - x.mean(-1, keepdims=True)
    variance = (centred * centred).mean(-1, keepdims=True)
    return centred / module.sqrt(variance + eps) * gain + bias


def arrays(*shapes, dtype="float32"):
    return [xp.asarray(random(shape, dtype, seed)) for seed, shape in enumerate(shapes)]


def whole_numbers(*shapes):
    """Return float32 arrays whose sums are exact in any order."""
    return [
        xp.asarray((random(shape, "int8", seed) // 32).astype("float32"))
        for seed, shape in enumerate(shapes)
    ]


def run(function, *args, **kwargs):
    """Return the result of `function` fused, and the number of kernels that it launched."""
    with xp.profile() as profile:
        result = xp.fuse(function)(*args, **kwargs)
    return result, len(profile.kernels)


def check(function, *args, kernels=None):
    """Require the eager values and strides, from the given number of kernels."""
    (actual, launched), expected = run(function, *args), function(*args)
    several = isinstance(expected, tuple)
    for ours, eager in zip(actual, expected, strict=True) if several else [(actual, expected)]:
        assert_equal(ours, np.asarray(eager))
        assert ours.strides == eager.strides
    assert kernels in (None, launched)


def test_gelu_is_one_kernel(device, tanh_fuses):
    host = random((33, 100))
    result, kernels = run(gelu, xp.asarray(host))
    assert kernels == 1
    assert_close(result, gelu(wide(host), np), "float32", scale=1)


@pytest.mark.parametrize(
    "shape", [(1, 4), (300, 12), (2, 3, 1000), (5, 4096), (3, 1023), (2, 8192)]
)
def test_layer_norm_is_one_kernel(device, shape):
    hosts = [random(each, seed=seed) for seed, each in enumerate([shape, shape[-1:], shape[-1:]])]
    result, kernels = run(layer_norm, *map(xp.asarray, hosts))
    assert kernels == 1
    assert_close(result, layer_norm(*map(wide, hosts), module=np), "float32", ulps=8, scale=2)


@pytest.mark.parametrize(("length", "is_held"), [(2048, True), (2052, False)])
def test_layer_norm_on_a_small_gpu(small_gpu, length, is_held):
    hosts = [random((5, length)), random(length, seed=1), random(length, seed=2)]
    result, kernels = run(layer_norm, *map(xp.asarray, hosts))
    assert (kernels == 1) == is_held
    assert_close(result, layer_norm(*map(wide, hosts), module=np), "float32", ulps=8, scale=2)


def test_float16_rounds_after_every_step(device):
    def chain(x, y):
        return (x * 3000.1 + y) * 9.7 / 7 - x * 1e-6

    x, y = random(1000, "float16"), random(1000, "float16", 1)
    result, kernels = run(chain, xp.asarray(x), xp.asarray(y))
    assert kernels == 1
    with np.errstate(over="ignore"):
        assert_equal(result, chain(x, y))


def test_float16_totals_are_rounded_before_use(device):
    def centre(x):
        return x - x.mean(1, keepdims=True)

    host = (random((9, 24), "int8") / 4).astype("float16")
    result, kernels = run(centre, xp.asarray(host))
    assert kernels == 1
    assert_equal(result, centre(host))


def test_integer_and_bool_chains_are_exact(device):
    def chain(a, b, module=xp):
        wrapped = a * a + 100
        mask = (wrapped > 0) ^ (b % 3 == 0)
        return module.where(mask, wrapped // 7, b >> 2), mask, mask.any(-1), wrapped.sum(-1)

    a, b = random((7, 37), "int8"), random((7, 37), "int32", 1)
    results, kernels = run(chain, xp.asarray(a), xp.asarray(b))
    assert kernels == 1
    for result, expected in zip(results, chain(a, b, np), strict=True):
        assert_equal(result, expected)


@pytest.mark.parametrize(
    ("function", "kernels"),
    [
        (lambda x, y: (x * y + 1).sum(0), 1),
        (lambda x, y: (x * y + 1).sum(), None),
        (lambda x, y: (x * y).argmax(1), 1),
        (lambda x, y: (x * y).sum(1) * 2, 1),
        (lambda x, y: (x - x.max(1)[:, None], x.min(1) + 1), 1),
        (lambda x, y: x - (x * y).sum(0), 1),
        (lambda x, y: (x + y, x * y), 1),
    ],
)
def test_reductions_and_several_results(device, function, kernels):
    check(function, *whole_numbers((12, 20), (20,)), kernels=kernels)


def test_long_reductions_and_results_come_in_parts(device):
    x, y = whole_numbers((3, 20_000), (20_000,))
    check(lambda x, y: (x * y + 1).sum(), x, y)
    check(lambda x, y: (x + y, x * y), x, y, kernels=1)
    check(lambda x, y: x - (x * y).sum(1, keepdims=True), x, y)


def test_variance_and_complex_rows(device):
    def standardise(x):
        return (x - x.mean(1, keepdims=True)) / xp.std(x, axis=1, keepdims=True)

    host = random((5, 18), "complex64")
    result, kernels = run(standardise, xp.asarray(host))
    assert kernels == 1
    exact = wide(host)
    expected = (exact - exact.mean(1, keepdims=True)) / exact.std(1, keepdims=True)
    assert_close(result, expected, "complex64", ulps=8, scale=1)


def test_rows_of_views(device):
    (x,) = whole_numbers((6, 42))
    for view in (x[::-1, 1:], x[:, ::2], x.T, xp.broadcast_to(x[:, :1], (6, 5)), x[:0], x[:, :1]):
        check(lambda x: x - x.sum(1, keepdims=True), view)


def _update_in_place(x):
    y = x * 2
    before = y + 1
    y += x
    y *= 3
    return before, y


def _overwrite_a_part(x):
    y = x * 2
    before = y + 1
    y[1] = 7
    y[xp.asarray([0, 2])] = x[3]
    return before * y


def _update_after_a_wait(x):
    y = x + 1
    row = y[0]
    picked = y[y > 0]
    y *= 2
    return picked, row, y


@pytest.mark.parametrize(
    ("function", "kernels"),
    [
        (lambda x: x * 2 + (x + 1) @ x - 1, None),
        (lambda x: xp.sort(x * 2) + 1, 3),
        (lambda x: (y := x * 2)[1:] - y[:-1], 1),
        (lambda x: (y := x * 2) + y.T, 1),
        (lambda x: (x * 2).T + 1, 1),
        (lambda x: (x * 2).reshape(-1) + 1, 1),
        (lambda x: (x * 2).view("int32") + 1, 1),
        (lambda x: x + xp.ones_like(x).copy(), 1),
        (lambda x: x - x.sum(1), 1),
        (lambda x: xp.concat([x * 2, x + 1]) + 1, None),
        (lambda x: xp.cumulative_sum(x * 2, axis=0) + 1, None),
        (lambda x: xp.softmax(x * 2) + 1, 1),
        (lambda x: xp.unique_values(x * 2) + 1, None),
        (lambda x: xp.linalg.svdvals(x * 2) + 1, None),
        (lambda x: (x * 2).astype(xp.qs8(3)).astype("float32") + 1, None),
        (lambda x: abs((q := x.astype(xp.qasymm8(0.1, 128))) * q - 0.3) + x, None),
        (lambda x: x * np.arange(8, dtype="float32") + 1, 1),
        (lambda x: x[0, 0] * 2 + 1, 1),
        (lambda x: (x * 2, x)[1], 0),
        (_update_in_place, 1),
        (_overwrite_a_part, None),
        (_update_after_a_wait, None),
    ],
)
def test_other_operations_split_the_trace(function, kernels):
    check(function, *whole_numbers((8, 8)), kernels=kernels)


def test_uploads_and_waits_with_separate_memory(separate_memory):
    check(_update_after_a_wait, *whole_numbers((8, 8)))
    check(lambda x: x * np.arange(8, dtype="float32") + 1, *whole_numbers((8, 8)), kernels=1)


def test_new_values_and_shapes_cost_no_build_and_values_no_plan(monkeypatch):
    fused = xp.fuse(lambda x, *, scale: x * scale + math.sqrt(scale))
    fused(*arrays((4, 8)), scale=1.0)
    builds = xp.cache_info().builds
    monkeypatch.setattr(schedule, "fuse_steps", None)
    for scale in (0.25, 9.0):
        host = random((4, 8), seed=3)
        assert_equal(fused(xp.asarray(host), scale=scale), host * scale + math.sqrt(scale))
    monkeypatch.undo()
    fused(*arrays((3, 5, 4)), scale=2.0)
    assert xp.cache_info().builds == builds


def test_closed_over_arrays_and_values_are_never_stale():
    state = {"weights": xp.ones(4, dtype="float32"), "shift": 1.0, "negate": False}

    @xp.fuse
    def function(x):
        y = x * state["weights"] + state["shift"]
        return -y if state["negate"] else y

    x = xp.full(4, 2, dtype="float32")
    assert function(x).tolist() == [3] * 4
    state["weights"][...] = 2
    assert function(x).tolist() == [5] * 4
    state["weights"] = x * 2
    assert function(x).tolist() == [9] * 4
    state["weights"] = x
    state.update(shift=0.5, negate=True)
    assert function(x).tolist() == [-4.5] * 4


def test_nested_calls_and_any_structure_of_results():
    kept = []
    inner = xp.fuse(lambda x, *, by: x * by)

    def outer(pair):
        kept.append(inner(pair[0], by=2.0))
        return {"sum": [inner(kept[0] + pair[1], by=3.0)], "name": "result"}

    a, b = random(9), random(9, seed=1)
    result, kernels = run(outer, pair=(xp.asarray(a), xp.asarray(b)))
    assert (kernels, result["name"]) == (1, "result")
    assert_equal(kept[0], a * 2)
    assert_equal(result["sum"][0], (a * 2 + b) * 3)


@pytest.fixture
def launches(monkeypatch):
    """Collect the launches that reach a device."""
    seen, start = [], Queue._start

    def spy(queue, command):
        launch, _, _, scalars, _, table = command
        seen.append((launch, 0 if table else sum(scalar.nbytes for scalar in scalars)))
        return start(queue, command)

    monkeypatch.setattr(Queue, "_start", spy)
    return seen


def test_a_long_chain_of_shared_values_stays_small(launches):
    def chain(x):
        for _ in range(1100):
            x = x * x + x
        return x

    # Too large for its kernels to be joined as steps.
    host = random(40_000, "int64")
    assert_equal(xp.fuse(chain)(xp.asarray(host)), chain(host))
    assert len(launches) < 40
    assert len({launch.source for launch, _ in launches}) <= 4
    # Each of the 2200 operations is written out once, and no kernel has more than 64.
    calls = [
        len(re.findall(r"(?:add|multiply)_int64x\d+\((?!long)", launch.source))
        for launch, _ in launches
    ]
    assert (sum(calls), max(calls)) == (2200, 64)


def test_a_repeated_expression_is_computed_once(launches):
    xp.fuse(lambda x: xp.exp(x) / xp.exp(x).sum(1, keepdims=True))(*arrays((3, 8)))
    ((launch, _),) = launches
    assert len(re.findall(r"= exp_float32", launch.source)) == 1


def test_many_operands_stay_within_the_limit_on_arguments(launches):
    def combine(parts):
        return functools.reduce(lambda total, part: total * 3 + part, parts)

    hosts = [random(6, "int64", seed) for seed in range(60)]
    assert_equal(xp.fuse(combine)([xp.asarray(host) for host in hosts]), combine(hosts))
    assert len(launches) < 10
    for launch, scalar_bytes in launches:
        assert 16 * len(launch.arrays) + len(launch.params) + scalar_bytes <= 1024


def test_intermediates_take_no_memory(tanh_fuses):
    (x,) = arrays(1 << 16)
    xp.empty_cache()
    before = xp.memory_info()
    result = xp.fuse(gelu)(x)
    assert xp.memory_info().peak - before.peak == result.nbytes
    del result
    assert xp.memory_info().used <= before.used


@pytest.mark.parametrize(
    "read", [bool, float, int, np.asarray, np.from_dlpack, xp.CLArray.item, xp.CLArray.tolist]
)
def test_reading_a_value_is_refused(read):
    with pytest.raises(RuntimeError, match="a fused function cannot read"):
        xp.fuse(lambda x: read(x + 1))(xp.ones((), dtype="float32"))


def test_printing_shows_the_values():
    assert xp.fuse(lambda x: str(x + 1))(xp.ones(2, dtype="float32")) == "[2. 2.]"


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x.__iadd__(1),
        lambda x: x.T.__setitem__(0, 5),
        lambda x: x.__setitem__(x > 0, 5),
        lambda x: x.__setitem__([0, 1], 5),
        lambda x: x.__imatmul__(x),
        lambda x: xp.fuse(lambda y: y.__iadd__(1))(x[1]),
    ],
)
def test_writing_to_an_input(write):
    host = np.array([[1, -2], [3, 4]], dtype="float32")
    x = xp.asarray(host)
    xp.fuse(write)(x)
    write(host)
    assert_equal(x, host)


def test_an_error_ends_the_trace_and_leaves_sound_arrays():
    kept = []

    @xp.fuse
    def function(x):
        kept.append(x + 1)
        return x + xp.ones(3, dtype="float32")

    with pytest.raises(ValueError, match="cannot be broadcast"):
        function(xp.ones(2, dtype="float32"))
    kept[0] += 1
    assert kept[0].tolist() == [3, 3]
    with pytest.raises(TypeError, match="needs a function"):
        xp.fuse(3)


def test_shared_memory_is_read_when_the_call_is_made():
    if not xp.default_device()._queue.pool.on_host:
        pytest.skip("only a CPU shares the host's memory")
    host = np.ones(64, held_dtype())
    shared = xp.asarray(host, copy=False)

    def function(x):
        y = x + shared
        host[:] = 10
        return y + shared

    assert xp.fuse(function)(xp.zeros(64)).tolist() == [11] * 64


@pytest.mark.parametrize("error", ["KeyboardInterrupt", "MemoryError"])
def test_a_step_that_fails_at_any_line_leaves_its_state_readable(error):
    code = f"""
import numpy as np
from tests.interrupting import interruptions
before = np.linspace(-1, 1, 8, dtype="float32")
state = {{"u": xp.asarray(before)}}

@xp.fuse
def step():
    state["u"] = xp.tanh(state["u"] * 2 + 1)

step()
state["u"] = xp.asarray(before)
for _ in interruptions(step, {error}):
    values = np.asarray(state["u"])
    assert np.array_equal(values, before) or np.allclose(values, np.tanh(before * 2.0 + 1))
    state["u"] = xp.asarray(before)
print("readable")
"""
    assert output_of(code) == ["readable"]


def test_threads_have_their_own_traces():
    meeting = threading.Barrier(3, timeout=60)

    def function(x, scale):
        y = x * scale
        meeting.wait()
        return y + 1

    def work(scale):
        call = xp.fuse(function) if scale else function
        return [call(xp.full(5, float(n), dtype="float32"), scale).tolist() for n in range(20)]

    with ThreadPoolExecutor(3) as pool:
        for scale, results in enumerate(pool.map(work, [0.0, 1.0, 2.0])):
            assert results == [[n * scale + 1] * 5 for n in range(20)]


def test_another_thread_may_read_an_unfinished_array():
    def function(x):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(np.asarray, x + 1).result()

    assert xp.fuse(function)(xp.ones(2, dtype="float32")).tolist() == [2, 2]
