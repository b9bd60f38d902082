"""Each fault ends in the right value or a clear exception, and the library works afterwards.

Forks are in test_runtime.py, Ctrl-C and exit in test_interruption.py, and faults of the cache in
test_program_cache.py.
"""

import dataclasses
import signal
import sys

import numpy as np
import pyopencl as cl
import pytest

import clarray as xp
from clarray._ops.core.copying import _prepare_fill
from clarray._ops.core.running import run
from clarray._runtime import pool, queue, staging, waiting
from clarray._runtime.launch import Plan
from clarray._runtime.prepared import PreparedLaunch
from tests.processes import output_of, run_python
from tests.support import assert_equal

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and limits")

STILL_WORKS = "\nprint(xp.asarray([1, 2]) + 40)"
ANSWER = "[41 42]"


def test_memory_runs_out_under_a_limit_of_the_process():
    code = f"""
import resource
{STILL_WORKS}
mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (mapped + 500_000_000,) * 2)
xp.empty(300_000_000, xp.uint8, device="cpu")
kept = xp.empty(400_000_000, xp.uint8, device="cpu")
try:
    xp.empty_like(kept)
except MemoryError as error:
    print(error)
del kept
{STILL_WORKS}
"""
    first, message, last = output_of(code)
    assert first == last == ANSWER
    assert "ran out of memory allocating 400,000,000 bytes: arrays hold 40" in message


def test_no_more_is_handed_out_than_the_device_has():
    code = """
from clarray._runtime.drivers import discovery, habits
device = xp.default_device()
is_integrated = device.kind == "gpu" and discovery.is_integrated(device._cl_device)
if is_integrated or habits.is_rusticl(device._cl_device):
    # Its memory is the system's, and may be claimed at once.
    device._queue.pool._total = 1 << 28
total, kept = xp.memory_info().total, []
try:
    while len(kept) < 100:
        kept.append(xp.empty(total // 16, xp.uint8))
except MemoryError as error:
    print(len(kept) <= 16, f"of its {total:,} bytes" in str(error))
kept.clear()
"""
    assert output_of(code + STILL_WORKS) == ["True True", ANSWER]


def test_a_driver_that_claims_memory_at_first_use_is_asked_twice(separate_memory, monkeypatch):
    def failing(original, times):
        left = iter(range(times))

        def call(*arguments, **options):
            if next(left, None) is not None:
                raise cl.MemoryError("MEM_OBJECT_ALLOCATION_FAILURE")
            return original(*arguments, **options)

        return call

    # The last launch of a stretch goes through pyopencl.
    monkeypatch.setattr(queue, "LAUNCHES_PER_STRETCH", 0)
    monkeypatch.setattr(separate_memory._queue, "_left_in_stretch", 0)
    for module, name, doing in (
        (staging, "start_write", "copying 16 bytes"),
        (cl, "enqueue_nd_range_kernel", "add"),
    ):
        original = getattr(module, name)
        monkeypatch.setattr(module, name, failing(original, 2))
        with pytest.raises(MemoryError, match=f"ran out of memory .*{doing}: arrays hold"):
            (xp.asarray([1, 2]) + 40).tolist()
        monkeypatch.setattr(module, name, failing(original, 1))
        assert_equal(xp.asarray([1, 2]) + 40, [41, 42])


def test_a_launch_that_is_tried_again_runs_once_and_before_the_next(separate_memory, monkeypatch):
    x, bind, refusals = xp.asarray([1, 2]), PreparedLaunch.bind, [cl.MemoryError("full")]

    def refusing(self, *arguments):
        if refusals:
            raise refusals.pop()
        return bind(self, *arguments)

    monkeypatch.setattr(PreparedLaunch, "bind", refusing)
    x += 40
    x *= 2
    assert_equal(x, [82, 84])
    assert not refusals


def test_a_kernel_that_fails_is_reported_once():
    failed, backlog = cl.UserEvent(xp.default_device()._queue._context), waiting.Backlog()
    failed.set_status(cl.status_code.OUT_OF_RESOURCES)
    backlog.end_stretch(failed)
    with pytest.raises(RuntimeError, match="a kernel failed on the device"):
        backlog.wait()
    assert not backlog.stretches


def test_idle_blocks_are_bounded_in_number(monkeypatch):
    monkeypatch.setattr(pool, "_MOST_IDLE_BLOCKS", 100)
    xp.empty_cache()
    [xp.empty(1) for _ in range(200)]
    assert xp.memory_info().cached == 200 * 256
    kept = xp.empty(12345)
    assert (kept.size, xp.memory_info().cached) == (12345, 0)


def test_impossible_shapes_are_refused_before_any_launch():
    code = """
x = xp.asarray([1, 2])
tall = xp.broadcast_to(x[:1], (1 << 40,))
calls = [
    lambda: xp.zeros((1,) * 65), lambda: x[(None,) * 64], lambda: x.reshape((2,) + (1,) * 64),
    lambda: xp.expand_dims(x[(None,) * 63], axis=0), lambda: xp.stack([x[(None,) * 63]] * 2),
    lambda: xp.ones(-1), lambda: xp.ones((1 << 40, 1 << 40)), lambda: xp.ones(1 << 62),
    lambda: xp.broadcast_to(x, (1 << 62, 2)), lambda: tall[:, None] + tall, lambda: tall + tall,
    lambda: xp.arange(1 << 62), lambda: xp.arange(1e30), lambda: xp.eye(1 << 40),
    lambda: xp.tile(x, (1 << 62,)), lambda: xp.repeat(x, 1 << 62), lambda: xp.pad(x, 1 << 62),
    lambda: xp.linspace(0, 1, 1 << 70), lambda: xp.concat([tall] * 2), lambda: xp.sort(tall),
    lambda: tall[:, None] @ tall[None], lambda: xp.cumulative_sum(tall),
]
for number, call in enumerate(calls):
    try:
        print(number, "gave", call().shape)
    except (ValueError, IndexError, MemoryError):
        pass
print(xp.cache_info().builds)
"""
    assert output_of(code + STILL_WORKS) == ["0", ANSWER]


def test_host_memory_may_be_dropped_or_changed_while_kernels_run():
    code = """
import numpy as np
results = []
for take in (xp.asarray, xp.from_dlpack):
    host = np.ones(1 << 23, int)
    x = take(host, device=xp.default_device())
    for _ in range(5):
        total = x + x
    results.append(total + total)
    host[:] = 9
    del host, x, total
    xp.empty_cache()
exported = np.from_dlpack(results[0] + results[1], device="cpu")
del results
xp.empty_cache()
print(np.unique(exported))
"""
    assert output_of(code) == ["[8]"]


def test_the_hosts_signal_handlers_and_stderr_are_as_they_were(tmp_path):
    code = f"""
import ctypes, faulthandler, os, signal

def state():
    actions = [ctypes.create_string_buffer(256) for _ in range(32)]
    for number, action in enumerate(actions):
        ctypes.CDLL(None).sigaction(number, None, action)
    return [action.raw[:8] for action in actions], os.fstat(2).st_ino

faulthandler.enable()
signal.signal(signal.SIGUSR1, lambda *_: print("SIGUSR1"))
before = state()
{STILL_WORKS}
print(xp.asarray([1, 2]) // 0, state() == before)
os.kill(os.getpid(), signal.SIGUSR1)
print(flush=True, end="")
ctypes.string_at(0)
"""
    cold = {"POCL_CACHE_DIR": tmp_path, "XDG_CACHE_HOME": tmp_path}
    process = run_python(code, shell="ulimit -c 0", **cold)
    assert process.stdout.splitlines() == [ANSWER, "[0 0] True", "SIGUSR1"]
    assert process.returncode == -signal.SIGSEGV
    assert process.stderr.startswith("Fatal Python error: Segmentation fault")


def test_a_server_that_ignores_its_children_computes_and_is_left_no_zombie(tmp_path):
    code = """
import os, signal
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
from clarray._runtime.drivers.host_process import children_reported
x = xp.asarray([1, 2])
print(x + 40, (xp.broadcast_to(x, (1 << 18, 2)) + 40)[-1])
with children_reported():
    os.waitid(os.P_PID, os.posix_spawnp("true", ["true"], {}), os.WEXITED | os.WNOWAIT)
try:
    os.posix_spawnp("true", ["true"], {})
    print(os.wait())
except ChildProcessError:
    print("no child")
"""
    assert output_of(code, POCL_CACHE_DIR=tmp_path) == ["[41 42] [41 42]", "no child"]


def test_a_failed_build_is_an_error_with_the_source_and_the_log():
    code = """
try:
    xp.default_device()._queue.programs.kernel("kernel void broken() { missing; }", "broken")
except RuntimeError as error:
    print("kernel void broken" in str(error), "error" in str(error))
"""
    process = run_python(code + STILL_WORKS)
    assert process.stdout.splitlines() == ["True True", ANSWER]


def test_eight_threads_build_read_and_write_shared_arrays():
    code = """
import numpy as np, sys, threading
from concurrent.futures import ThreadPoolExecutor
sys.setswitchinterval(1e-5)
common, rows = xp.asarray(np.arange(1000)), xp.asarray(np.zeros((8, 1000), int))
barrier, doubled = threading.Barrier(8), xp.fuse(lambda x: x + x)

def work(number):
    barrier.wait()
    row = rows[number]
    for turn in range(1, 41):
        row += doubled(common) + number
        assert int(np.asarray(row)[-1]) == turn * (1998 + number)
        if turn % 8 == number:
            xp.empty_cache()

with ThreadPoolExecutor(8) as threads:
    list(threads.map(work, range(8)))
print((np.asarray(rows) == 40 * (2 * np.arange(1000) + np.arange(8)[:, None])).all())
"""
    assert output_of(code) == ["True"]


def test_a_full_disk_and_damaged_files(tmp_path):
    code = f"""
import numpy as np, pathlib, resource
folder = pathlib.Path({str(tmp_path)!r})
small, large = xp.asarray([1, 2]), xp.asarray(np.random.default_rng(0).random(20_000, "f"))
limits = resource.getrlimit(resource.RLIMIT_FSIZE)
savers = {{"a.npy": xp.save, "b.npz": xp.savez, "c.npz": xp.savez_compressed}}
for name, save in savers.items():
    path = folder / name
    save(path, small)
    earlier = path.read_bytes()
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        save(path, large)
    except OSError:
        print(path.read_bytes() == earlier)
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    for damaged in (earlier[:-1], earlier[:70], earlier.replace(b"(2,)", b"(3,)")[:-1], b""):
        path.write_bytes(damaged)
        try:
            print("loaded", xp.load(path))
        except ValueError as error:
            assert name in str(error), error
print(sorted(each.name for each in folder.iterdir()) == list(savers))
"""
    assert output_of(code + STILL_WORKS) == ["True"] * 4 + [ANSWER]


def test_a_product_runs_under_a_small_stack_limit():
    code = "x = xp.ones((700, 700), xp.float32); print(float((x @ x)[-1, -1]))"
    if xp.default_device().kind == "cpu" and "Intel(R) OpenCL" in xp.default_device().driver:
        # This driver would run it on the main thread's stack.
        assert "Raise that with `ulimit -s" in run_python(code, shell="ulimit -s 256").stderr
    else:
        assert output_of(code, shell="ulimit -s 256") == ["700.0"]


def test_a_work_group_that_the_kernel_cannot_take_is_a_clear_error():
    out = xp.empty(4, xp.int64)
    (launch,) = _prepare_fill(out.device, out._layout).operation.plan.launches
    size = (1 << 20,)
    too_large = dataclasses.replace(launch, global_size=size, group_size=size)
    message = r"fill: .* work-groups of 1048576, .* Set CLARRAY_MAX_GROUP_SIZE=\d+"
    with pytest.raises(RuntimeError, match=message):
        run(out.device, Plan((too_large,)), {"x0": np.int64(0), "out": out})
    assert_equal(xp.asarray([1, 2]) + 40, [41, 42])


def test_the_environment_limits_work_groups(monkeypatch):
    device = xp.default_device()._cl_device
    monkeypatch.setenv("CLARRAY_MAX_GROUP_SIZE", "100")
    assert xp.Device(device)._traits.max_group_size == 64
    monkeypatch.setenv("CLARRAY_MAX_GROUP_SIZE", "few")
    with pytest.raises(ValueError, match="CLARRAY_MAX_GROUP_SIZE: 'few' is not a whole number"):
        xp.Device(device)


def test_a_cpu_driver_that_keeps_copies_of_host_memory_gets_copies(monkeypatch):
    def copying_block(context, host):
        return pool.Block(
            cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=host), host, host.size
        )

    monkeypatch.setattr(pool, "_block_in", copying_block)
    real = xp.default_device()
    twin = real._posing_as(real._traits)
    twin._opened = queue.Queue(real._cl_device, shares_host_memory=True)
    assert_equal(xp.asarray([1, 2], device=twin) + 40, [41, 42])
