"""Finding drivers. They read their settings once, so most cases need a process of their own."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pyopencl as cl
import pytest

import clarray as xp
from clarray._runtime.drivers import discovery, pocl_linker
from clarray._runtime.drivers.pocl_cpu import choose_cpu_name
from tests.processes import without_notices

needs_bundled_pocl = pytest.mark.skipif(
    not any(importlib.metadata.distributions(name="pocl-binary-distribution")),
    reason="the bundled PoCL exists for Linux x86-64 alone",
)

# Hides every other driver, wherever it is registered, as on a machine that has none.
PRELUDE = """
import numpy as np, pyopencl as cl
from clarray._runtime.drivers import discovery, pocl_cpu

def only_bundled(every_platform=cl.get_platforms):
    return [p for p in every_platform() if p.version == pocl_cpu._BUNDLED_VERSION]

cl.get_platforms = only_bundled

def compute(device):
    queue = cl.CommandQueue(cl.Context([device]))
    x = np.linspace(0, 1, 16, dtype=np.float32)
    buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=x)
    source = "kernel void apply(global float16 *x) { *x = exp(*x); }"
    cl.Program(queue.context, source).build("-w").apply(queue, (1,), (1,), buffer)
    y = np.empty_like(x)
    cl.enqueue_copy(queue, y, buffer)
    np.testing.assert_allclose(y, np.exp(x), rtol=1e-6)
    print("computed")
"""
COMPUTE = PRELUDE + "compute(discovery.find_devices()[0])"


@pytest.fixture
def python(tmp_path):
    def run(code, **variables):
        own = {"POCL_CACHE_DIR": tmp_path / "pocl", "CLARRAY_DEVICE": None}
        environment = os.environ | own | variables
        return subprocess.run(
            [sys.executable, "-c", code],
            env={name: str(value) for name, value in environment.items() if value is not None},
            cwd=Path(__file__).parents[2],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )

    return run


def write_linker(folder, script, name="ld"):
    linker = folder / name
    linker.write_text(script)
    linker.chmod(0o755)


def assert_names_both_cures(process, cause):
    assert process.returncode == 1, process.stderr  # An abort would be -6.
    message = process.stderr.splitlines()[-1]
    assert message.startswith("RuntimeError")
    assert cause in message
    assert "install gcc" in message
    assert "`intel` extra" in message


@needs_bundled_pocl
def test_empty_path_is_an_error_and_not_an_abort(python):
    assert_names_both_cures(python(COMPUTE, PATH=""), "no `ld` on PATH")


@needs_bundled_pocl
@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("#!/bin/sh\necho 'cannot find -lgcc_s' >&2; exit 1", "cannot find -lgcc_s"),
        ("#!/bin/sh\nexit 3", "exit status 3"),
        ("#!/no/such/interpreter\n", "does not start"),
    ],
)
def test_broken_linker_is_an_error_and_not_an_abort(python, tmp_path, script, cause):
    write_linker(tmp_path, script)
    assert_names_both_cures(python(COMPUTE, PATH=tmp_path), cause)


@needs_bundled_pocl
def test_missing_libraries_are_noticed(monkeypatch):
    assert pocl_linker.find_linker_problem() is None
    monkeypatch.setattr(pocl_linker, "_GCC_PREFIXES", ())
    monkeypatch.delenv("LIBRARY_PATH", raising=False)
    assert "-lgcc" in pocl_linker.find_linker_problem()


@needs_bundled_pocl
@pytest.mark.parametrize(
    ("variable", "name"), [("PATH", "x86_64-unknown-linux-gnu-ld"), ("COMPILER_PATH", "ld")]
)
def test_a_linker_that_pocl_finds_is_accepted(python, tmp_path, variable, name):
    write_linker(tmp_path, f'#!/bin/sh\nexec {shutil.which("ld")} "$@"', name)
    process = python(COMPUTE, **{"PATH": "", variable: tmp_path})
    assert process.stdout == "computed\n", process.stderr


@needs_bundled_pocl
def test_a_cpu_that_llvm_does_not_know_computes(python):
    code = """
import ctypes
device = cl.get_platforms()[0].get_devices()[0]
name = ctypes.create_string_buffer(b"generic")
fields = ctypes.cast(device.int_ptr, ctypes.POINTER(ctypes.c_void_p))
fields[pocl_cpu._CPU_FIELD] = ctypes.addressof(name)
try:
    compute(device)
except cl.Error as error:
    print("refused" if "unknown target CPU 'generic'" in str(error) else error)
compute(discovery.find_devices()[0])
"""
    process = python(PRELUDE + code)
    assert process.stdout == "refused\ncomputed\n", process.stderr


@pytest.mark.parametrize(
    ("lanes", "flags", "name"),
    [
        (16, "avx avx2 fma bmi2 avx512f", "skylake-avx512"),
        (8, "avx avx2 fma bmi2", "haswell"),
        (8, "avx f16c", "sandybridge"),
        (4, "sse2 sse4_1", "x86-64"),
    ],
)
def test_cpu_name_has_the_registers_of_the_builtin_library(lanes, flags, name):
    assert choose_cpu_name(lanes, f"flags\t: {flags}\n") == name


def test_no_driver_says_what_to_install(python, tmp_path):
    code = """
import os
from clarray._runtime.drivers import discovery
os.environ["PYOPENCL_HOME"] = os.environ["OCL_ICD_VENDORS"]  # Where the bundled PoCL is sought.
discovery._register_intel_driver = lambda: None
discovery.find_devices()
"""
    process = python(code, OCL_ICD_VENDORS=tmp_path, OCL_ICD_FILENAMES=None)
    assert process.returncode == 1
    message = process.stderr.splitlines()[-1]
    assert message.startswith("RuntimeError: clarray found no usable OpenCL device")
    assert "pocl-binary-distribution" in message
    assert "`intel` extra" in message


def test_importing_lists_no_platform(python):
    process = python("import pyopencl; del pyopencl.get_platforms; import clarray")
    assert process.returncode == 0, process.stderr


@pytest.mark.parametrize(("given", "expected"), [(None, "0"), ("1", "1")])
def test_sigfpe_handler_is_off_unless_asked_for(python, given, expected):
    code = """
import os
from clarray._runtime.drivers.discovery import find_devices
find_devices()
print(os.environ["POCL_SIGFPE_HANDLER"])
"""
    assert python(code, POCL_SIGFPE_HANDLER=given).stdout.strip() == expected


def test_intel_library_joins_the_users_own_once(monkeypatch, tmp_path):
    record = tmp_path / "site" / "intel_opencl_rt-1.dist-info" / "RECORD"
    record.parent.mkdir(parents=True)
    record.write_text("../libintelocl.so,,\n../libintelocl.so.1,,\n")
    (tmp_path / "libintelocl.so").touch()
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setenv("OCL_ICD_FILENAMES", "mine.so")
    discovery._register_intel_driver()
    discovery._register_intel_driver()
    libraries = os.environ["OCL_ICD_FILENAMES"].split(os.pathsep)
    assert libraries == ["mine.so", str(tmp_path / "libintelocl.so")]


def fake_platform(name, *devices, version="OpenCL 3.0"):
    platform = SimpleNamespace(name=name, version=version, get_devices=lambda: devices)
    for device in devices:
        device.platform = platform
    return platform


def fake_device(name, kind, *, unified=False, gib=8, compiler=True):
    return SimpleNamespace(
        name=name,
        type=kind,
        driver_version="1",
        available=True,
        profile="FULL_PROFILE",
        compiler_available=compiler,
        host_unified_memory=unified,
        global_mem_size=gib * 2**30,
    )


def test_devices_are_ranked_and_listed_once(monkeypatch):
    kind = cl.device_type

    def twin_cards():
        return fake_platform("A", fake_device("card", kind.GPU), fake_device("card", kind.GPU))

    def no_hardware():
        raise cl.RuntimeError("clGetDeviceIDs failed")

    platforms = [
        fake_platform("Oclgrind", fake_device("Oclgrind Simulator", kind.GPU | kind.CPU)),
        fake_platform("B", fake_device("other CPU", kind.CPU)),
        fake_platform("C", fake_device("bundled", kind.CPU), version="bundled"),
        SimpleNamespace(get_devices=no_hardware),
        fake_platform("D", fake_device("accelerator", kind.ACCELERATOR)),
        fake_platform("E", fake_device("integrated", kind.GPU, unified=True, gib=64)),
        fake_platform("F", fake_device("binaries only", kind.GPU, compiler=False)),
        twin_cards(),
        twin_cards(),
        fake_platform("G", fake_device("large card", kind.GPU, gib=24)),
    ]
    monkeypatch.setattr(cl, "get_platforms", lambda: platforms)
    monkeypatch.setattr(discovery, "is_bundled_pocl", lambda device: device.name == "bundled")
    monkeypatch.setattr(discovery, "find_linker_problem", lambda: None)
    monkeypatch.setattr(discovery, "_survey", discovery._survey.__wrapped__)
    assert [device.name for device in discovery.find_devices()] == [
        "large card",
        "card",
        "card",
        "integrated",
        "accelerator",
        "bundled",
        "other CPU",
        "Oclgrind Simulator",
    ]
    assert discovery.device_problems() == [
        "binaries only cannot be used: its driver has no OpenCL C compiler."
    ]


def test_is_pocl_follows_the_version_string():
    for device in discovery.find_devices():
        assert discovery.is_pocl(device) == ("pocl" in device.platform.version.lower())


@needs_bundled_pocl
@pytest.mark.parametrize("variable", ["POCL_CACHE_DIR", "XDG_CACHE_HOME"])
def test_a_cache_folder_that_cannot_be_made_is_replaced_until_exit(python, tmp_path, variable):
    (tmp_path / "file").touch()
    (tmp_path / "temporary").mkdir()
    variables = {"POCL_CACHE_DIR": None, variable: tmp_path / "file" / "cache"}
    code = PRELUDE + "import clarray; print(clarray.full(2, 7))"
    process = python(code, TMPDIR=tmp_path / "temporary", PYOPENCL_NO_CACHE=None, **variables)
    assert (process.stdout, without_notices(process.stderr)) == ("[7 7]\n", "")
    assert not list((tmp_path / "temporary").iterdir())


@needs_bundled_pocl
def test_pocl_is_chosen_by_its_short_name():
    with xp.use_device("PoCL") as device:
        assert device.driver.startswith("Portable Computing Language")


@pytest.mark.skipif(
    not any(importlib.metadata.distributions(name="intel-opencl-rt")),
    reason="needs the intel extra",
)
def test_the_intel_extra_needs_no_set_up_and_no_path(python):
    code = "import clarray as xp\nwith xp.use_device('intel(r) opencl'): print(xp.arange(3) + 1)"
    process = python(code, PATH="", OCL_ICD_FILENAMES=None, LD_LIBRARY_PATH=None)
    assert (process.stdout, process.stderr) == ("[1 2 3]\n", "")
