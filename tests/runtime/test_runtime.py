"""Devices, the memory pool, the program cache, the profiler and threads."""

import gc
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import platformdirs
import pyopencl as cl
import pytest

import clarray as xp
from clarray._graph import modes
from clarray._runtime import programs, tables
from clarray._runtime.pool import Pool
from clarray._runtime.staging import Staging
from tests.processes import output_of, run_python
from tests.support import assert_equal

SOURCE = "kernel void answer(global int *out) { *out = 42; }"


def test_a_device_is_chosen_by_kind_index_or_name():
    first = xp.devices()[0]
    for choice in (first, 0, "0", first.kind, first.name.upper(), first.name[1:], first.driver):
        with xp.use_device(choice) as chosen:
            assert chosen is xp.default_device() is first
        assert xp.empty(1, device=choice).device is first


@pytest.mark.parametrize("choice", ["no such device", "", -1, 99])
def test_an_unknown_device_lists_the_known_ones(choice):
    with pytest.raises(ValueError, match=r"empty: no device matches .* The devices are 0: "):
        xp.empty(1, device=choice)


def test_a_device_is_not_any_object():
    with pytest.raises(TypeError, match="a Device, a name or an index"):
        xp.empty(1, device=True)


def test_use_device_nests_and_stays_in_its_thread(small_gpu):
    with pytest.raises(KeyError), xp.use_device(0):
        raise KeyError
    assert xp.default_device() is small_gpu
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(xp.default_device).result() in xp.devices()


def test_the_environment_names_the_default_device():
    last = len(xp.devices()) - 1
    code = "print(xp.devices().index(xp.empty(1).device))"
    assert run_python(code, CLARRAY_DEVICE=str(last)).stdout == f"{last}\n"
    refused = run_python(code, CLARRAY_DEVICE="abacus")
    assert "CLARRAY_DEVICE: no device matches 'abacus'" in refused.stderr


def test_importing_opens_no_device_and_loads_no_other_library():
    code = """
import sys
from clarray._runtime import selection
xp.synchronize(), xp.empty_cache()
print(selection._found, tuple(xp.cache_info()), "array_api_compat" in sys.modules)
"""
    assert run_python(code).stdout == "[] (0, 0, 0) False\n"


@pytest.fixture
def twin():
    """Make another device the default, which is like the first."""
    first = xp.devices()[0]
    with xp.use_device(first._posing_as(first._traits)):
        yield


@pytest.mark.parametrize(
    "call",
    [
        xp.add,
        xp.CLArray.__iadd__,
        lambda a, b: a.__setitem__(..., b),
        lambda a, b: xp.concat([a, b]),
        lambda a, b: xp.diff(a, append=b),
        xp.meshgrid,
    ],
)
def test_operands_on_two_devices_raise(twin, call):
    with pytest.raises(ValueError, match=r"two devices.*to_device"):
        call(xp.arange(2), xp.arange(2, device=0))


def test_results_and_host_operands_follow_the_array(twin):
    x = xp.arange(2, device=0)
    for result in (x + np.arange(2), xp.concat([[1], x]), xp.ones_like(x), xp.full(2, x[0])):
        assert result.device is x.device


@pytest.fixture
def start():
    """Empty the pool, and return what is still held."""
    gc.collect()
    xp.empty_cache()
    return xp.memory_info()


def test_memory_is_counted_reused_and_given_back(start):
    size = 1 << 20
    assert (start.cached, start.peak) == (0, start.used)
    view = xp.empty(size, xp.uint8)[:1]
    held = start._replace(used=start.used + size, peak=start.peak + size)
    assert xp.memory_info() == held
    del view
    assert xp.memory_info() == held._replace(used=start.used, cached=size)
    nearly = xp.empty(size - 100, xp.uint8)
    assert xp.memory_info() == held
    del nearly
    xp.empty_cache()
    assert xp.memory_info() == start


def test_a_loop_settles_on_a_few_blocks(start):
    x = xp.zeros(1 << 16, xp.int32)
    for _ in range(5000):
        x = x + 1
    assert xp.memory_info().peak - start.peak == 2 * x.nbytes
    assert_equal(x, np.full(1 << 16, 5000, np.int32))


def test_a_block_is_not_refilled_while_a_kernel_reads_it():
    results = [xp.asarray(np.full(1 << 20, value, np.int32)) + 1 for value in range(8)]
    xp.empty_cache()
    for value, result in enumerate(results):
        assert_equal(result, np.full(1 << 20, value + 1, np.int32))


def test_too_large_an_array_is_a_memory_error(start):
    with pytest.raises(MemoryError, match=r"cannot allocate .* at most"):
        xp.zeros(start.total + 1, xp.uint8)
    assert xp.memory_info() == start


def test_a_full_device_gives_up_its_cache_before_it_fails(start, monkeypatch):
    original = Pool._new_block

    def within_three_megabytes(self, size):
        if self._held + size > start.used + 3_000_000:
            raise MemoryError
        return original(self, size)

    monkeypatch.setattr(Pool, "_new_block", within_three_megabytes)
    xp.empty(2_000_000, xp.uint8)
    kept = xp.empty(2_500_000, xp.uint8)
    with pytest.raises(MemoryError, match="ran out of memory allocating 2,500,000 bytes"):
        xp.empty_like(kept)


def test_cache_info_counts_builds_and_hits():
    code = """
x = xp.asarray([1, 2, 3])
for value in range(4):
    x + value
print(tuple(xp.cache_info()))
"""
    assert run_python(code, CLARRAY_FUSION=1).stdout == "(1, 3, 1)\n"


def test_a_launch_is_prepared_once_and_started_on_any_memory():
    code = """
import numpy as np
from clarray._ops.core.copying import _prepare_fill
x, y = xp.asarray(np.zeros(40, "int64")), xp.asarray(np.zeros(40, "int64"))
queue, (launch,) = x.device._queue, _prepare_fill(x.device, x[:2]._layout).operation.plan.launches
queue.prepare(launch)
queue.programs.kernel = None
for array, offset, value in [(x, 0, 5), (y, 32, 6), (x, 32, 7)]:
    queue.commands.append((launch, [array._memory.block], [offset], [np.int64(value)], 0, None))
    queue.drain()
print([{at: value for at, value in enumerate(each.tolist()) if value} for each in (x, y)])
"""
    assert output_of(code) == [str([{0: 5, 1: 5, 32: 7, 33: 7}, {32: 6, 33: 6}])]


def test_a_table_of_steps_is_sent_once_while_there_is_room(separate_memory, monkeypatch):
    def shift(x, by):
        for _ in range(3):
            x[1:] = x[:-1] + by

    host = np.arange(9.0, dtype="float32")
    x, compiled, queue = xp.asarray(host), xp.compile(shift), separate_memory._queue
    staging = Staging()
    monkeypatch.setattr(queue, "_tables", tables.Tables(queue.pool, staging))
    monkeypatch.setattr(tables, "_BLOCK_BYTES", tables.TABLE_BYTES + 4096)
    for values, sent in (([1.0, 2.0] * 3, 2), ([*range(3, 33), 1], 33)):
        for by in map(float, values):
            compiled(x, by)
            shift(host, by)
            host[0], x[0] = host[-1], float(x[-1])
        assert_equal(x, host)
        assert len(staging._sent) == sent


def test_a_small_upload_keeps_its_values_without_waiting(separate_memory):
    values, arrays = np.zeros((3, 2), np.float32), []
    for _ in range(200):
        arrays.append(xp.asarray(values.T))
        values += np.arange(2, dtype=np.float32)
    assert [x.tolist() for x in arrays] == [[[0] * 3, [n] * 3] for n in range(200)]


def test_pyopencls_public_ways_serve_where_the_private_are_missing(tmp_path):
    code = """
import pyopencl as cl
from clarray._runtime import prepared, pyopencl_private
pyopencl_private._extension = None
prepared._enqueue = pyopencl_private.find_enqueue()
del cl.Kernel._set_arg_buf
x = xp.asarray([1, 2])
for _ in range(300):
    x = x + 2
print(x, prepared._enqueue)
try:
    x.device._queue.programs.kernel("kernel void broken() { missing; }", "broken")
except RuntimeError as error:
    print("kernel void broken" in str(error), "undeclared" in str(error))
"""
    # The first process builds from source, and the second loads what it saved.
    for _ in range(2):
        process = run_python(code, XDG_CACHE_HOME=tmp_path)
        assert process.stdout.splitlines() == ["[601 602] None", "True True"], process.stderr


def test_binaries_are_saved_and_damaged_ones_replaced(tmp_path, monkeypatch):
    device = xp.default_device()._cl_device
    context, compiled, original = cl.Context([device]), [], programs.Programs._compile
    queue = cl.CommandQueue(context)

    def counting(self, source, *options):
        compiled.append(source)
        return original(self, source, *options)

    def run_as_a_new_process():
        kernel = programs.Programs(context, device).kernel(SOURCE, "answer")
        buffer, out = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4), np.zeros(1, np.int32)
        kernel.set_arg(0, buffer)
        cl.enqueue_nd_range_kernel(queue, kernel, (1,), (1,))
        cl.enqueue_copy(queue, out, buffer)
        return out[0], len(compiled)

    monkeypatch.setattr(programs, "is_pocl", lambda device: False)
    monkeypatch.setattr(programs.Programs, "_compile", counting)
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda name: tmp_path)
    assert run_as_a_new_process() == run_as_a_new_process() == (42, 1)
    (saved,) = tmp_path.glob("*/*")
    saved.write_bytes(saved.read_bytes()[:-100])
    assert run_as_a_new_process() == run_as_a_new_process() == (42, 2)
    # No folder can be made under a file.
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda name: saved)
    assert run_as_a_new_process() == (42, 3)


def test_a_failed_build_shows_numbered_source_and_the_log():
    before = xp.cache_info().programs
    source = "kernel void broken(global int *out)\n{\n    *out = missing;\n}"
    # The line has the number that the log gives it, whatever a driver needs before the program.
    with pytest.raises(RuntimeError, match=r"(?s)could not build.* (\d+) +\*out = missing;.*:\1:"):
        xp.default_device()._queue.programs.kernel(source, "broken")
    assert xp.cache_info().programs == before


def test_profile_records_the_launches_of_its_block():
    x = xp.ones(100_000, xp.float32)
    with xp.profile() as outer:
        _kept = x + xp.broadcast_to(x[:1], x.shape)
        with xp.profile() as inner:
            x += 1
    x + x
    assert [(each.name, each.bytes) for each in outer.kernels] == [
        ("add", 2 * x.nbytes + x.itemsize),
        ("add", 2 * x.nbytes),
    ]
    assert inner.kernels == outer.kernels[1:]
    assert outer.seconds > inner.seconds > 0
    rows = [line.split()[:2] for line in str(outer).splitlines()]
    assert rows == [["kernel", "calls"], ["add", "2"], ["total", "2"]]


def test_eight_threads_share_kernels_and_the_pool(device):
    barrier = threading.Barrier(8)

    def work(number):
        barrier.wait()
        x = xp.asarray(np.full(1001, number, np.int32), device=device)
        for turn in range(200):
            x = x + number
            if turn % 50 == number:
                xp.empty_cache()
        return x

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            results = list(pool.map(work, range(8)))
    finally:
        sys.setswitchinterval(interval)
    for number, result in enumerate(results):
        assert_equal(result, np.full(1001, 201 * number, np.int32))


FORK = """
import os, signal, sys
{before}
if (child := os.fork()) == 0:
    signal.alarm(60)
    for attempt in [{attempts}]:
        try:
            print(attempt())
        except RuntimeError as error:
            print("refused" if "fork" in str(error) and "spawn" in str(error) else error)
    # Mesa never ends a fork that runs its exit handlers.
    if os.environ.get("RUSTICL_ENABLE"):
        sys.stdout.flush()
        os._exit(7)
    sys.exit(7)
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), int(xp.sum(xp.ones(3))))
"""
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")


@needs_fork
def test_a_fork_after_use_is_refused_and_exits_with_work_in_flight():
    before = "x = xp.ones(1 << 22)\nfor _ in range(50): x += x"
    before += "\nreplay = xp.compile(lambda: x + x)\nreplay()"
    attempts = "lambda: x + x, lambda: float(x[0]), lambda: xp.ones(1), xp.synchronize, xp.devices"
    process = run_python(FORK.format(before=before, attempts=f"{attempts}, replay"))
    assert process.stdout.split() == [*["refused"] * 6, "7", "3"], process.stderr


@needs_fork
@pytest.mark.parametrize(("before", "answer"), [("", "2"), ("xp.devices()", "refused")])
def test_a_fork_computes_unless_the_devices_were_listed(before, answer):
    process = run_python(FORK.format(before=before, attempts="lambda: int(xp.sum(xp.ones(2)))"))
    assert process.stdout.split() == [answer, "7", "3"], process.stderr


@needs_fork
def test_a_forked_pool_reports_that_it_cannot_use_an_array():
    code = """
import multiprocessing, operator
x = xp.asarray([[1, 2]])
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.map(operator.attrgetter("shape"), [x]))
    for function in (operator.neg, operator.itemgetter(0), operator.methodcaller("tolist")):
        try:
            print(pool.map_async(function, [x]).get(30))
        except Exception as error:
            print("fork" in str(error) and "spawn" in str(error))
"""
    assert output_of(code) == ["[(1, 2)]", "True", "True", "True"]


def test_reading_and_exit_do_not_wait_for_a_thread_that_never_stops_launching():
    code = """
import faulthandler, threading
faulthandler.dump_traceback_later(60, exit=True)
x, busy = xp.ones(1 << 18, "float32"), threading.Event()
def launch():
    while True:
        for _ in range(20):
            x + x
        busy.set()
threading.Thread(target=launch, daemon=True).start()
busy.wait()
print(float(x[0]))
"""
    process = run_python(code)
    assert (process.returncode, process.stdout) == (0, "1.0\n"), process.stderr


def test_threads_may_start_and_end_profiles_while_others_launch(monkeypatch):
    # Forced, a negation would share a launch with another thread's sum, under another name.
    monkeypatch.setattr(modes, "DEFAULT", modes.AUTOMATIC)
    x = xp.ones(8, "float32")

    def negations_seen(_):
        x + x
        with xp.profile() as recorded:
            xp.negative(x)
        return sum(record.name == "negative" for record in recorded.kernels)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as threads:
            assert min(threads.map(negations_seen, range(1000))) >= 1
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize("count", [1, 255, 256, 257, 5000])
def test_a_run_of_tiny_launches_is_finished_by_any_wait(count):
    x = xp.zeros(4, xp.int64)
    for _ in range(count):
        x += 1
    large = xp.ones((1 << 18, 4), xp.int64) * x
    x += 1
    assert (int(large[-1, -1]), x.tolist()) == (count, [count + 1] * 4)
