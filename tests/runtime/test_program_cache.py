"""The programs that outlive a process: damaged, shared, bounded and cleared."""

import os
import shutil

import numpy as np
import pyopencl as cl
import pytest

import clarray as xp
from clarray.__main__ import main
from clarray._runtime import disk_cache, programs
from clarray._runtime.drivers.discovery import is_pocl
from clarray._runtime.drivers.pocl_cpu import is_bundled_pocl
from tests.processes import output_of, start_python, wait_for

COMPUTE = "print(xp.asarray([1, 2]) + 40)"
COUNT_COMPILATIONS = """
from clarray._runtime.programs import Programs
compile_source = Programs._compile
Programs._compile = lambda *arguments: print("compiled") or compile_source(*arguments)
"""
SOURCE = "kernel void answer(global int *out) { *out = ANSWER; }"


def folders_in(root):
    return {"XDG_CACHE_HOME": root / "user", "POCL_CACHE_DIR": root / "pocl"}


def files_in(root):
    return [each for each in root.rglob("*") if each.is_file() and each.stat().st_size]


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """A cache that three processes have filled at once."""
    root = tmp_path_factory.mktemp("filled")
    for process in [start_python(COMPUTE, **folders_in(root)) for _ in range(3)]:
        done = wait_for(process)
        assert (done.returncode, done.stdout, done.stderr) == (0, "[41 42]\n", "")
    return root


@pytest.fixture
def cache(filled, tmp_path):
    return shutil.copytree(filled, tmp_path / "cache")


def test_a_later_process_compiles_nothing(cache):
    device = xp.default_device()._cl_device
    has_no_binaries = is_pocl(device) and not is_bundled_pocl(device)
    lines = output_of(COUNT_COMPILATIONS + COMPUTE, **folders_in(cache))
    assert lines == ["compiled"] * has_no_binaries + ["[41 42]"]


@pytest.mark.parametrize(
    ("pattern", "spoil"),
    [
        ("*", lambda contents: contents[: len(contents) // 2]),
        ("*.bc", lambda contents: contents[: len(contents) // 2]),
        ("*.so", lambda contents: contents[:4096]),
        ("*.so", lambda contents: bytes(len(contents))),
    ],
)
def test_a_damaged_cache_heals(cache, pattern, spoil):
    for file in files_in(cache):
        if file.match(pattern):
            file.write_bytes(spoil(file.read_bytes()))
    assert output_of(COMPUTE, **folders_in(cache)) == ["[41 42]"]
    healed = sorted(files_in(cache))
    assert output_of(COMPUTE, **folders_in(cache)) == ["[41 42]"]
    assert sorted(files_in(cache)) == healed


def test_a_cache_may_go_before_and_during_a_run(cache):
    shutil.rmtree(cache / "pocl", ignore_errors=True)
    code = f"""
{COMPUTE}
from clarray._runtime import disk_cache
disk_cache.clear()
{COMPUTE}
print(xp.asarray([1, 2]) * 40)
"""
    assert output_of(code, **folders_in(cache)) == ["[41 42]", "[41 42]", "[40 80]"]


def test_a_read_only_cache_is_left_as_it_is(cache):
    before = sorted(cache.rglob("*"))
    for each in (*before, cache):
        each.chmod(0o555)
    # Permissions do not bind the superuser, whom `access` must therefore be made to refuse.
    code = f"""
import os
access = os.access
os.access = lambda path, *rest: not str(path).startswith({str(cache)!r}) and access(path, *rest)
{COMPUTE}
"""
    assert output_of(code, **folders_in(cache)) == ["[41 42]"]
    assert sorted(cache.rglob("*")) == before


def test_clearing_removes_programs_and_nothing_else(cache, monkeypatch, capsys):
    for name, folder in folders_in(cache).items():
        monkeypatch.setenv(name, str(folder))
    other = cache / "pocl" / "AA" / "notes"
    other.parent.mkdir(parents=True, exist_ok=True)
    other.write_text("kept")
    assert main(["cache", "clear"]) == 0
    assert str(cache / "pocl") in capsys.readouterr().out
    assert files_in(cache / "user" / "clarray") + files_in(cache / "pocl") == [other]


def test_the_entries_longest_unused_go_with_their_pocl_folders(cache, monkeypatch):
    for name, folder in folders_in(cache).items():
        monkeypatch.setenv(name, str(folder))
    monkeypatch.setattr(disk_cache, "_MOST_ENTRIES", 8)
    (oldest,) = files_in(cache / "user" / "clarray")
    os.utime(oldest, (0, 0))
    for number in range(300):
        disk_cache.save(str(number), b"program")
    assert disk_cache.load("299") == b"program"
    assert len(files_in(oldest.parent)) < 100
    assert not oldest.exists()
    assert not list(cache.rglob("*.so"))


def test_programs_in_memory_are_told_apart_by_options_and_bounded(monkeypatch):
    monkeypatch.setattr(programs, "_MOST_PROGRAMS", 2)
    device = xp.default_device()._cl_device
    context = cl.Context([device])
    queue, held = cl.CommandQueue(context), programs.Programs(context, device)
    buffer, out = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4), np.zeros(1, np.int32)
    for answer in (1, 2, 3, 1):
        kernel = held.kernel(SOURCE, "answer", f"-DANSWER={answer}")
        kernel.set_arg(0, buffer)
        cl.enqueue_nd_range_kernel(queue, kernel, (1,), (1,))
        cl.enqueue_copy(queue, out, buffer)
        assert out[0] == answer
    assert (held.info(), len(held._kernels)) == ((4, 0, 2), 2)
