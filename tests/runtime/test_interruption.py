"""Ctrl-C and a lack of memory at any moment, and programs that end while clarray is busy."""

import ast
import dis
import shutil
import signal
import sys
from pathlib import Path
from types import CodeType, SimpleNamespace

import numpy as np
import pytest

import clarray as xp
from clarray._runtime import waiting
from clarray._runtime.queue import Queue
from tests.interrupting import interruptions
from tests.processes import output_of, run_python
from tests.support import assert_equal

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals")

# Products of 2^bits multiply-adds.
LONG_WORK = """
x = xp.broadcast_to(xp.asarray(1, dtype=xp.float32), (1024, 1 << {bits} - 20))
float((x[:, :128] @ x[:, :128].T)[0, 0])
backlog = x.device._queue._backlog
for _ in range({launches}):
    y = x @ x.T
"""


# Each changes `x`, given the module, and another matrix.
UPDATES = {
    "add": lambda lib, x, y: x.__iadd__(y),
    "overlap": lambda lib, x, y: x.__iadd__(x.T),
    "assign": lambda lib, x, y: x.__setitem__(..., [4, 3, 2, 1]),
    "scatter": lambda lib, x, y: x.__setitem__([3, 1], y[:2]),
    "sort": lambda lib, x, y: x.sort(),
    "scan": lambda lib, x, y: lib.cumsum(x, axis=1, out=x),
    "product": lambda lib, x, y: lib.matmul(x, y, out=x),
}


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
@pytest.mark.parametrize("update", UPDATES.values(), ids=UPDATES)
def test_an_array_is_as_before_or_after_an_update_that_fails_at_any_line(update, error):
    before = np.arange(16, 0, -1, dtype="float32").reshape(4, 4)
    after, other = before.copy(), before % 3
    update(np, after, other)
    x, y, seen = xp.asarray(before), xp.asarray(other), set()
    update(xp, x.copy(), y)
    for _ in interruptions(lambda: update(xp, x, y), error):  # noqa: B023 (the latest x)
        seen.add(np.asarray(x).tobytes())
        assert_equal(y, other)
        x = xp.asarray(before)
    assert before.tobytes() in seen
    assert seen <= {before.tobytes(), after.tobytes()}
    assert_equal(x, after)


def test_waiting_and_releasing_memory_may_be_interrupted_at_any_line():
    small, large = xp.asarray([1, 2]), xp.asarray(np.ones(1 << 19, int))

    def work():
        results = small + small, large + large, small + small + small
        xp.empty_cache()
        return results[0].tolist(), int(results[1][-1]), results[2].tolist()

    work()
    results = [work() for _ in interruptions(work, KeyboardInterrupt)]
    assert len(results) > 100
    assert results == [([2, 4], 2, [3, 6])] * len(results)


@pytest.mark.parametrize(
    ("work", "seconds", "most_queued"),
    [(1 << 24, 0.1, 4), (1 << 24, 3.0, 2), (1 << 30, 1e-3, 400), (1 << 18, 1e-2, 50)],
)
def test_the_host_gets_as_far_ahead_as_a_launch_is_quick(monkeypatch, work, seconds, most_queued):
    """A simulated device takes `seconds` for each launch, and the host takes no time."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(waiting, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    monkeypatch.setattr(waiting, "wait_for", lambda end: setattr(clock, "now", max(clock.now, end)))
    backlog, cost, end, queued = waiting.Backlog(), waiting.Cost(work), 0.0, []
    for _ in range(3000):
        end = max(end, clock.now) + seconds
        queued.append(round((end - clock.now) / seconds))
        if backlog.add(cost):
            backlog.end_stretch(end)
    assert most_queued / 4 <= max(queued[-1000:]) <= max(queued) <= most_queued


def test_a_handler_may_wait_in_the_middle_of_a_wait(monkeypatch):
    backlog, waited = waiting.Backlog(), []

    def strike(event):
        monkeypatch.setattr(waiting, "_poll", lambda event: None)
        backlog.wait()

    monkeypatch.setattr(waiting, "_poll", strike)
    monkeypatch.setattr(waiting, "wait_for", waited.append)
    backlog.add(waiting.Cost(1 << 40))
    backlog.end_stretch("event")
    backlog.wait()
    assert ({*waited}, len(backlog.stretches)) == ({"event"}, 0)


@pytest.mark.parametrize(("size", "most_queued"), [(1 << 23, 2), (1 << 16, 512)])
def test_a_loop_waits_for_its_earlier_launches(monkeypatch, size, most_queued):
    real = next((each for each in xp.devices() if each.kind == "cpu"), None)
    if real is None:
        pytest.skip("the sizes are a CPU's")
    twin = real._posing_as(real._traits)
    twin._opened = Queue(real._cl_device, shares_host_memory=True)
    x, waits = xp.asarray(np.zeros(size, "uint8"), device=twin), []
    monkeypatch.setattr(waiting, "wait_for", waits.append)
    # So that each operation is a launch, which the driver is given at once.
    twin._opened._bypass = None
    with xp.fusion(False):
        for _ in range(most_queued):
            x += 1
    assert len(waits) == 1
    assert np.asarray(x)[-1] == most_queued % 256


@pytest.mark.parametrize(
    ("bits", "launches", "wait"),
    [(40, 1, "xp.synchronize()"), (29, 1000, "y.tolist()"), (27, 100_000, "")],
)
def test_ctrl_c_ends_a_long_wait_and_the_process(bits, launches, wait):
    # Work counts for less in a GPU's loops. llvmpipe has those, but is slow to end a launch.
    device = xp.default_device()
    bits += 8 * (not device._traits.is_cpu and (launches == 1 or "llvmpipe" not in device.name))
    alarm = """
import os, signal, threading, time
signal.signal(signal.SIGINT, signal.default_int_handler)

def interrupt():
    while not backlog.stretches:
        time.sleep(0.01)
    time.sleep(0.3)
    os.kill(os.getpid(), signal.SIGINT)
"""
    # The first launch may have a program to build, and a product's second waits for its first.
    work = LONG_WORK.format(bits=bits, launches=launches)
    work += "    if _ == 0: threading.Thread(target=interrupt).start(); x.device._queue.flush()\n"
    # Work must be left at exit, or else the signal was seen only after it.
    left = "import atexit; atexit.register(lambda: print(bool(backlog.stretches)))\n"
    process = run_python(alarm + left + work + wait)
    assert process.stdout == "True\n"
    assert process.returncode == -signal.SIGINT
    assert process.stderr.splitlines()[-1] == "KeyboardInterrupt"


def test_work_goes_on_after_ctrl_c_at_any_moment():
    code = """
import numpy as np, random, signal

def work():
    small, large = xp.asarray([1, 2]), xp.asarray(np.ones(1 << 17, int))
    shared = xp.from_dlpack(np.ones(1 << 17, int), device=large.device)
    results = small + small + small + small, large + large + shared
    xp.empty_cache()
    assert results[0].tolist() == [4, 8] and (np.asarray(results[1]) == 3).all()

work()
signal.signal(signal.SIGALRM, signal.default_int_handler)
interrupted = 0
while interrupted < 500:
    try:
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 2e-3))
        while signal.getitimer(signal.ITIMER_REAL)[0]:
            work()
        signal.setitimer(signal.ITIMER_REAL, 0)
    except KeyboardInterrupt:
        interrupted += 1
work()
"""
    assert output_of(code + "print(interrupted)") == ["500"]


def test_no_python_code_runs_as_an_array_goes():
    """Python would drop a Ctrl-C that struck there."""
    arrays, calls = [xp.empty(3), xp.empty(3)[1:]], []
    used = xp.memory_info().used
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code.co_name))
    arrays.clear()
    sys.setprofile(None)
    assert (calls, xp.memory_info().used) == ([], used - 2 * 256)


def test_exit_with_work_in_flight(tmp_path):
    """The last launch is being compiled, and an earlier exit handler launches and reads."""
    code = """
import atexit, numpy as np

def at_exit():
    print(np.asarray(x).sum())
    x + x

atexit.register(at_exit)
x = xp.asarray(np.ones(1 << 22, int))
for _ in range(10):
    x = x + x
x * x
"""
    assert output_of(code, POCL_CACHE_DIR=tmp_path) == [str(1 << 32)]


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_to_the_whole_group_spares_the_linker(tmp_path, name):
    if "Portable Computing Language" not in xp.default_device().driver:
        pytest.skip("only PoCL runs a linker")
    linker = tmp_path / "ld"
    linker.write_text(f"""#!{sys.executable}
import os, signal, sys
if os.devnull not in sys.argv and not os.path.exists(__file__ + ".sent"):
    open(__file__ + ".sent", "w").close()
    os.killpg(0, signal.{name})
os.execv({shutil.which("ld")!r}, sys.argv)
""")
    linker.chmod(0o755)
    code = f"""
import os, signal
os.setsid()
signal.signal(signal.{name}, signal.default_int_handler)
try:
    (xp.asarray([1, 2]) + 40).tolist()
except KeyboardInterrupt:
    print("interrupted")
print(xp.asarray([1, 2]) + 40)
"""
    lines = output_of(code, POCL_CACHE_DIR=tmp_path, COMPILER_PATH=tmp_path)
    # A PoCL that links within the process sends no signal.
    assert lines == ["interrupted"] * (tmp_path / "ld.sent").exists() + ["[41 42]"]


@pytest.mark.parametrize("ending", ["pass", "raise KeyboardInterrupt"])
def test_exit_while_a_daemon_thread_builds(tmp_path, ending):
    code = f"""
import itertools, threading, time
from clarray._runtime.programs import Programs

class SlowExit:
    def __del__(self, sleep=time.sleep):
        sleep(0.5)

def compile_source(*arguments, original=Programs._compile):
    building.set()
    return original(*arguments)

def build(programs=xp.default_device()._queue.programs):
    for number in itertools.count():
        programs.kernel(f"kernel void put(global int *out) {{{{ *out = {{number}}; }}}}", "put")

# The thread leaves the driver while the interpreter is being torn down.
threading.slow_exit = time.slow_exit = SlowExit()
building, Programs._compile = threading.Event(), compile_source
threading.Thread(target=build, daemon=True).start()
building.wait()
time.sleep(0.01)
{ending}
"""
    process = run_python(code, POCL_CACHE_DIR=tmp_path, XDG_CACHE_HOME=tmp_path)
    # After Ctrl-C, Python exits with 1 if another thread has since run `exec`, as pyopencl does.
    assert process.returncode in ((0,) if ending == "pass" else (1, -signal.SIGINT))
    assert process.stderr.splitlines()[-1:] == ending.split()[1:]


@pytest.mark.parametrize(
    "stay", ["programs.kernel(SOURCE, 'put', f'-DN={number}')", "backlog.end_stretch(event)"]
)
def test_exit_is_not_starved_of_a_lock(tmp_path, stay):
    """The thread never lets go, as can happen by chance with one that soon takes the lock again."""
    code = f"""
import itertools, threading, time, types
from clarray._runtime import waiting

SOURCE = "kernel void put(global int *out) {{ *out = N; }}"
queue, holding = xp.default_device()._queue, threading.Event()
event = types.SimpleNamespace(wait=lambda: time.sleep(0.01), command_execution_status=0)

def work(programs=queue.programs, backlog=waiting.Backlog()):
    with queue.lock:
        for number in itertools.count():
            holding.set()
            {stay}

threading.Thread(target=work, daemon=True).start()
holding.wait()
"""
    assert output_of(code, POCL_CACHE_DIR=tmp_path, XDG_CACHE_HOME=tmp_path) == []


def test_an_exit_handler_may_join_a_daemon_thread_that_computes():
    code = """
import atexit, threading
ending = threading.Event()

def compute():
    ending.wait()
    print(xp.asarray([1, 2]) + 40)

thread = threading.Thread(target=compute, daemon=True)
atexit.register(lambda: (ending.set(), thread.join()))
thread.start()
xp.asarray([1, 2]) + 40
"""
    assert output_of(code) == ["[41 42]"]


def test_no_loop_escapes_the_lock_around_it():
    """Python 3.12 and later leave some jumps of a loop outside the handler of their `with`."""
    escaping = []
    for path in Path(xp.__file__).parent.rglob("*.py"):
        source = path.read_text()
        guarded = {
            line
            for block in ast.walk(ast.parse(source))
            if isinstance(block, ast.With) and type(block.items[0].context_expr) is not ast.Call
            for line in range(block.body[0].lineno, block.end_lineno + 1)
        }
        codes = [compile(source, path, "exec")]
        for code in codes:
            codes += [each for each in code.co_consts if isinstance(each, CodeType)]
            steps = dis.Bytecode(code)
            handled = {at for each in steps.exception_entries for at in range(each.start, each.end)}
            lines = {step.offset: step.positions.lineno for step in steps}
            escaping += [
                f"{path}:{lines[step.argval]}"
                for step in steps
                if step.opname == "JUMP_BACKWARD" and not code.co_name.startswith("<")
                if lines[step.argval] in guarded and step.offset not in handled
            ]
    assert escaping == []
