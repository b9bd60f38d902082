"""Launches on PoCL run in the calling thread and its crew, in order and with the same results."""

import os
import platform
import threading
import time
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest

import clarray as xp
from clarray._runtime import bypass, scripts
from clarray._runtime.crew import Crew, crew_of
from clarray._runtime.drivers.pocl_cache import bitcode_path
from clarray._runtime.drivers.pocl_direct import WorkGroup, names_local_arrays
from clarray._runtime.prepared import PreparedLaunch
from clarray._runtime.queue import Queue
from tests.processes import output_of
from tests.support import assert_equal, random


@pytest.fixture
def given(monkeypatch):
    """Use a new queue that can be bypassed, and return the kernels that its driver is given."""
    real = xp.default_device()
    twin = real._posing_as(real._traits)
    twin._opened = Queue(real._cl_device, real.kind == "cpu")
    if twin._opened._bypass is None:
        pytest.skip("only PoCL's CPU device is bypassed")
    names, bind = [], PreparedLaunch.bind

    def noting(self, *arguments):
        names.append(self.kernel.function_name)
        return bind(self, *arguments)

    monkeypatch.setattr(PreparedLaunch, "bind", noting)
    with xp.use_device(twin):
        yield names
        xp.synchronize(twin)


CALLS = {
    "scalars": lambda x: xp.clip(x[3:], -0.5, 0.25),
    "complex scalar": lambda x: x * (2 - 0.5j),
    "sum": lambda x: x.sum(),
    "product": lambda x: x.reshape(8, 8) @ x.reshape(8, 8),
    "steps": xp.compile(lambda x: (x[::-1] + 2).copy()[1:].copy()[::2].copy()),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_only_the_first_start_needs_the_driver(given, call):
    host = random(64, "float64")
    x = xp.asarray(host)
    with xp.profile():
        first = np.asarray(call(x))
    assert given
    given.clear()
    assert np.asarray(call(x)).tobytes() == first.tobytes()
    assert not given
    np.testing.assert_allclose(first, getattr(call, "__wrapped__", call)(host), atol=1e-13)


def test_a_brief_launch_keeps_its_place_behind_a_long_one(given):
    x, queue = xp.asarray(np.zeros(1 << 21, int)), xp.default_device()._queue
    with xp.fusion(False):
        for _ in range(2):
            x[:2] += 1
            xp.synchronize(x.device)
        gate = cl.UserEvent(queue._context)
        cl.enqueue_barrier(queue._queue, [gate])
        given.clear()
        try:
            x *= 10
            x[:2] += 1
            assert len(given) == 2
        finally:
            gate.set_status(cl.command_execution_status.COMPLETE)
        # With no wait of the user's, it finds that the long one has ended.
        queue._bypass.last_long.wait()
        x[:2] += 1
    assert len(given) == 2
    assert_equal(x[:3], [22, 22, 0])


@pytest.fixture
def crew(given):
    found = crew_of(xp.default_device()._cl_device)
    if platform.machine() != "x86_64":
        pytest.skip("only x86 has a crew")
    assert any(found.is_ready() for _ in range(20))


def _starts_given(given, size, counts=(5, 5)):
    """Add to an array again and again, and count the last starts that the driver was given."""
    host = np.arange(size)
    x = xp.asarray(host)
    for count in counts:
        given.clear()
        for _ in range(count):
            x += 1
            xp.synchronize(x.device)
    starts = len(given)
    assert_equal(x, host + sum(counts))
    return starts


@pytest.mark.usefixtures("crew")
@pytest.mark.parametrize(("seconds", "last_given"), [(1e9, 0), (0, 5)])
def test_several_groups_stay_unless_they_prove_slow(given, monkeypatch, seconds, last_given):
    monkeypatch.setattr(bypass, "_MOST_SECONDS", seconds)
    assert _starts_given(given, 300_003) == last_given


@pytest.mark.parametrize(("size", "last_given"), [(65_536, 0), (300_003, 5)])
def test_with_no_crew_only_small_launches_stay(given, monkeypatch, size, last_given):
    monkeypatch.setattr(bypass, "_MOST_SECONDS", 1e9)
    monkeypatch.setattr(Crew, "is_ready", lambda _: False)
    assert _starts_given(given, size) == last_given


@pytest.mark.usefixtures("crew")
def test_the_crew_runs_each_group_once_for_any_queue_and_thread():
    real, sizes = xp.default_device(), (65_536, 100_003, 270_001, 1_200_007)
    other = real._posing_as(real._traits._replace(compute_units=7))
    other._opened = Queue(real._cl_device, True)
    results = []

    def count_up(device):
        arrays = [xp.asarray(np.zeros(size, int), device=device) for size in sizes]
        for turn in range(100):
            for x in arrays:
                xp.add(x, 1, out=x)
                xp.synchronize(device)
            # Long enough for the threads to fall asleep, or to be about to.
            time.sleep(turn % 4 * 5e-4)
        results.extend(set(np.unique(np.asarray(x))) for x in arrays)

    threads = [threading.Thread(target=count_up, args=(each,)) for each in (real, other)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == [{100}] * 8


@pytest.mark.usefixtures("crew")
@pytest.mark.parametrize("pins", ["0", "1"])
def test_the_crew_works_and_then_sleeps(pins):
    code = """
import contextlib, os, threading, time, numpy as np
def run_times(threads):
    times = []
    for each in threads:
        # Any that has ended was not the crew's.
        with contextlib.suppress(OSError):
            times.append(open(f"/proc/self/task/{each}/schedstat").read().split()[0])
    return times
x = xp.asarray(np.zeros(1 << 20, int))
x += 1
xp.synchronize()
others = set(os.listdir("/proc/self/task"))
for _ in range(20):
    x += 1
    xp.synchronize()
others.update(str(thread.native_id) for thread in threading.enumerate())
crew = set(os.listdir("/proc/self/task")) - others
def has_run(action):
    before = run_times(crew)
    action()
    time.sleep(0.05)
    return run_times(crew) != before
print(any(not has_run(lambda: None) for _ in range(100)))
print(any(has_run(lambda: (x.__iadd__(0), xp.synchronize())) for _ in range(100)))
print((np.asarray(x) == 21).all())
"""
    if len(os.sched_getaffinity(0)) < 2 or not Path("/proc/self/schedstat").exists():
        pytest.skip("needs two cores, and a system that tells how long a thread has run")
    assert output_of(code, POCL_AFFINITY=pins) == ["True"] * 3


@pytest.mark.usefixtures("crew")
@pytest.mark.parametrize(("seconds", "last_scripted"), [(1e9, 5), (0, 0)])
def test_a_replay_gets_a_script_unless_that_proves_slow(monkeypatch, seconds, last_scripted):
    monkeypatch.setattr(bypass, "_MOST_SECONDS", 1e9)
    monkeypatch.setattr(scripts, "_MOST_SECONDS", seconds)
    runs, run = [], scripts.Script.run
    monkeypatch.setattr(scripts.Script, "run", lambda *given: runs.append(run(*given)))

    def program(large, small, factor):
        # A launch of several groups, and steps; each has a value that is new at each call.
        large *= factor
        small[1:] = small[:-1] * factor
        return large[:4] + small

    step, hosts = xp.compile(program), (random(300_003), random(4, seed=1))
    arrays, results = [*map(xp.asarray, hosts)], []
    for turn in range(22):
        if turn == 17:
            runs.clear()
        # Each call has other memory, as the results and the earlier arguments are kept.
        results.append(arrays := [each.copy() for each in arrays])
        xp.synchronize()
        results.append(step(*arrays, 1 + turn / 8))
        assert_equal(results[-1], program(*hosts, 1 + turn / 8))
    assert_equal(arrays[0], hosts[0])
    assert len(runs) == last_scripted
    # Arguments that start elsewhere are bound as usual.
    moved = xp.concat([arrays[1], arrays[1]])[4:]
    assert_equal(step(arrays[0], moved, 0.5), program(*hosts, 0.5))


def test_a_shared_queue_is_given_everything(given):
    x = xp.asarray([1, 2])
    assert [(x + 40).tolist() for _ in range(3)] == [[41, 42]] * 3
    given.clear()
    xp.opencl_queue()
    assert_equal(x + 40, [41, 42])
    assert len(given) == 1


def test_the_driver_serves_where_no_function_is_found(given, monkeypatch):
    looks = []
    monkeypatch.setattr(WorkGroup, "find", lambda *_: looks.append(None))
    x = xp.asarray([1, 2])
    assert [(x + 40).tolist() for _ in range(9)] == [[41, 42]] * 9
    assert (len(given), len(looks)) == (9, bypass._LOOKS)


def test_local_arrays_are_found_in_the_bitcode(given):
    device, x = xp.default_device(), xp.asarray(random((5000, 3, 3)))
    for result in (xp.linalg.eigvalsh(x), x.sum(1), xp.argmax(x.ravel())):
        result.get()
    found = {
        (name, names_local_arrays(bitcode_path(each.program, device._cl_device).read_bytes(), name))
        for (_, _, name), each in device._queue.programs._kernels.items()
    }
    assert {name for name, has_some in found if has_some} == {"jacobi"}
    assert ("reduce", False) in found


def test_a_thread_with_a_small_stack_uses_the_driver(given):
    x, results = xp.asarray([1, 2]), []
    (x + 40).tolist()
    given.clear()
    # Far less than any stack that the C library may have kept for reuse.
    earlier = threading.stack_size(256 << 10)
    try:
        thread = threading.Thread(target=lambda: results.append((x + 40).tolist()))
        thread.start()
    finally:
        threading.stack_size(earlier)
    thread.join()
    assert (results, len(given)) == ([[41, 42]], 1)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="sets x86's control register")
@pytest.mark.usefixtures("given")
def test_the_threads_floating_point_settings_change_no_result():
    code = """
import ctypes, numpy as np
x, y = xp.asarray([5e-324, 1, 1]), xp.asarray([5e-324, 2**-54, -(2**-55)])
expected = np.array([1e-323, 1, 1]).tobytes()
libm, settings = ctypes.CDLL("libm.so.6"), (ctypes.c_uint * 8)()
libm.fegetenv(settings)
usual = settings[7]
# None twice; then rounding down, up and to zero, and the two ways to flush subnormals.
for bits in (0, 0, 0x2000, 0x4000, 0x6000, 0x8000, 0x40):
    settings[7] = usual | bits
    libm.fesetenv(settings)
    print(np.asarray(x + y).tobytes() == expected)
"""
    assert output_of(code) == ["True"] * 7
