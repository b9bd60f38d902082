"""Find the OpenCL devices that can really run a kernel, and rank them."""

import functools
import importlib.metadata
import os
import sys
from dataclasses import dataclass

import pyopencl as cl

from clarray._runtime.drivers.cache_folders import drop_unusable_pyopencl_cache, usable_pocl_cache
from clarray._runtime.drivers.pocl_cpu import is_bundled_pocl, name_unknown_cpu
from clarray._runtime.drivers.pocl_linker import find_linker_problem

_INTEL_LIBRARIES = ("libintelocl.so", "intelocl64.dll")
_INTEL_CPU_PLATFORM = "Intel(R) OpenCL"
_LEAST_STACK = 4 << 20
_SIMULATORS = ("Oclgrind", "FPGA Emulation", "Microsoft Basic Render Driver")

_INTEL_CURE = 'install Intel\'s CPU driver, the `intel` extra (pip install ".[intel]" in a clone)'
_NO_DRIVER = (
    "No OpenCL driver offers one. For a GPU, install its vendor's OpenCL driver. For the CPU, "
    "install PoCL (pip install pocl-binary-distribution==3.0 on Linux x86-64, otherwise your "
    f"system's package, such as pocl-opencl-icd) or {_INTEL_CURE}. If PoCL is installed, check "
    "that it can create its cache folder, which POCL_CACHE_DIR moves."
)


@dataclass(frozen=True)
class _Survey:
    usable: tuple[cl.Device, ...]
    problems: tuple[str, ...]


def find_devices() -> list[cl.Device]:
    """Return every usable device once, best first, or raise an error that says what to install."""
    survey = _survey()
    if not survey.usable:
        advice = " ".join(survey.problems) or _NO_DRIVER
        raise RuntimeError(f"clarray found no usable OpenCL device. {advice}")
    return list(survey.usable)


def device_problems() -> list[str]:
    """Say, for each device that `find_devices` leaves out, why it does and what cures that."""
    return list(_survey().problems)


def is_pocl(device: cl.Device) -> bool:
    """Tell whether any build of PoCL drives `device`."""
    return device.platform.name == "Portable Computing Language"


@functools.cache
def _survey() -> _Survey:
    # Drivers read their settings once, when the platforms are first listed. PoCL's SIGFPE handler
    # would make integer division by zero yield garbage everywhere in the process.
    os.environ.setdefault("POCL_SIGFPE_HANDLER", "0")
    # Unpinned, PoCL's threads often wake on one core and stay there for a whole kernel. It pins
    # them by number, which is right only for a process that may use every core.
    if sys.platform == "linux" and len(os.sched_getaffinity(0)) == os.cpu_count():
        os.environ.setdefault("POCL_AFFINITY", "1")
    _register_intel_driver()
    drop_unusable_pyopencl_cache()

    with usable_pocl_cache():
        listed = _list_devices()
    usable, problems = [], []
    for device in listed:
        if problem := _find_problem(device):
            problems.append(f"{device.name.strip()} cannot be used: {problem}.")
        else:
            name_unknown_cpu(device)
            usable.append(device)
    return _Survey(tuple(sorted(usable, key=_rank)), tuple(problems))


def _register_intel_driver() -> None:
    """Point the loader at the `intel` extra's library, whose own .icd file has a wrong path."""
    try:
        files = importlib.metadata.files("intel-opencl-rt") or []
    except importlib.metadata.PackageNotFoundError:
        return
    ours = [os.path.normpath(str(file.locate())) for file in files if file.name in _INTEL_LIBRARIES]
    theirs = os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep)
    os.environ["OCL_ICD_FILENAMES"] = os.pathsep.join(dict.fromkeys(filter(None, theirs + ours)))


def _list_devices() -> list[cl.Device]:
    """List each driver's devices once, even when the driver is registered twice."""
    try:
        platforms = cl.get_platforms()
    except cl.Error:  # The loader reports "no platform" as an error.
        return []
    by_driver: dict[tuple[str, ...], list[cl.Device]] = {}
    for platform in platforms:
        try:
            devices = list(platform.get_devices())
        except cl.Error:  # A driver left behind without its hardware must not hide the others.
            continue
        identities = (f"{device.name} {device.driver_version}" for device in devices)
        by_driver.setdefault((platform.name, platform.version, *identities), devices)
    return [device for devices in by_driver.values() for device in devices]


def _find_problem(device: cl.Device) -> str | None:
    if not device.available:
        return "its driver reports it as unavailable"
    if not device.compiler_available:
        return "its driver has no OpenCL C compiler"
    if device.profile == "EMBEDDED_PROFILE" and "cles_khr_int64" not in device.extensions:
        return "it has no 64-bit integers, which clarray's indices and offsets are"
    if is_bundled_pocl(device) and (problem := find_linker_problem()):
        return (
            f"PoCL links each kernel with the system's linker, but {problem}. Either install gcc "
            "with the C library's development files (apt install gcc libc6-dev, or dnf install "
            f"gcc), or {_INTEL_CURE}, which needs no linker"
        )
    if device.platform.name == _INTEL_CPU_PLATFORM and device.type == cl.device_type.CPU:
        return _find_stack_problem()
    return None


def _find_stack_problem() -> str | None:
    """Intel's CPU runtime runs kernels in the thread that waits for them, on its stack."""
    if sys.platform != "linux":
        return None
    import resource

    limit = resource.getrlimit(resource.RLIMIT_STACK)[0]
    if 0 <= limit < _LEAST_STACK:
        return (
            f"its kernels run on this process's stack, whose limit is {limit >> 10} KB. "
            f"Raise that with `ulimit -s {_LEAST_STACK >> 10}`"
        )
    return None


def _rank(device: cl.Device) -> tuple[int, int]:
    """Sort key: the class of device, then the better one of its class."""
    if any(name in device.name for name in _SIMULATORS):
        return 4, 0
    if device.type & cl.device_type.GPU:
        # Whole GiB, so that cards of one model keep the driver's order.
        return int(is_integrated(device)), -round(device.global_mem_size / 2**30)
    if device.type & cl.device_type.CPU:
        return 3, 0 if is_bundled_pocl(device) else 1
    return 2, 0


def is_integrated(device: cl.Device) -> bool:
    """Tell whether `device` is a GPU that uses the host's memory."""
    try:
        return bool(device.type & cl.device_type.GPU and device.host_unified_memory)
    except cl.Error:  # The query is deprecated since OpenCL 2.0.
        return False
