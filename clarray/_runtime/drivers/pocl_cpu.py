"""Make the bundled PoCL compile on CPUs that are newer than its LLVM, and use what they offer.

LLVM 14 calls a CPU it does not know (AMD Zen 5, Intel family 19) "generic", and its own front end
then rejects that name, so every build fails. PoCL 3.0 has no setting for the name. It does keep
it in the struct behind the device handle and reads it for each build, so we replace it there.

The names of AMD's other Zen CPUs go the same way. They lack a tuning flag of the Intel CPU that the
built-ins were compiled for, so LLVM would inline none of those, not even `fabs`.
"""

import ctypes
import functools
import itertools
import re
from pathlib import Path

import pyopencl as cl

_BUNDLED_VERSION = (
    "OpenCL 3.0 PoCL 3.0-rc2  Linux, Release, RELOC, LLVM 14.0.6, SLEEF, DISTRO, POCL_DEBUG"
)
_TRIPLE = b"x86_64-unknown-linux-gnu"
# Where `llvm_target_triplet` and `llvm_cpu` lie in that build's device struct, in pointers.
_TRIPLE_FIELD = 79
_CPU_FIELD = 80
_UNSUITABLE = (b"generic", b"znver")
# The system call arch_prctl, with ARCH_REQ_XCOMP_PERM and XFEATURE_XTILEDATA.
_AMX_REQUEST = (158, 0x1023, 18)


def is_bundled_pocl(device: cl.Device) -> bool:
    """Tell whether the build of PoCL in pocl-binary-distribution 3.0 drives `device`."""
    return device.platform.version == _BUNDLED_VERSION


def name_unknown_cpu(device: cl.Device) -> None:
    """Give the bundled PoCL a CPU name that it can compile well for, if it has none."""
    if not is_bundled_pocl(device):
        return
    strings = ctypes.cast(device.int_ptr, ctypes.POINTER(ctypes.c_char_p))
    if strings[_TRIPLE_FIELD] != _TRIPLE or not strings[_CPU_FIELD].startswith(_UNSUITABLE):
        return
    name = choose_cpu_name(device.native_vector_width_float, _cpuinfo())
    # PoCL reads the string until the process ends, so Python must not own it.
    strdup = ctypes.CDLL(None).strdup
    strdup.restype = ctypes.c_void_p
    pointers = ctypes.cast(device.int_ptr, ctypes.POINTER(ctypes.c_void_p))
    pointers[_CPU_FIELD] = strdup(name.encode())


def target_cpu(device: cl.Device) -> str:
    """Return the CPU that the bundled PoCL compiles for, or nothing for another driver."""
    if not is_bundled_pocl(device):
        return ""
    return ctypes.cast(device.int_ptr, ctypes.POINTER(ctypes.c_char_p))[_CPU_FIELD].decode()


def choose_cpu_name(float_lanes: int, cpuinfo: str) -> str:
    """Name a CPU whose vector registers are those of the builtin library that PoCL will link.

    PoCL picks that library and its native vector width from the same CPU flags. A kernel compiled
    for narrower registers would pass its vectors to the builtins in the wrong place.
    """
    if float_lanes == 16:
        return "skylake-avx512"
    if float_lanes == 8:
        return "haswell" if {"avx2", "fma", "bmi2"} <= set(cpuinfo.split()) else "sandybridge"
    return "x86-64"


def usable_vnni(device: cl.Device) -> str:
    """Return `choose_vnni` for PoCL's CPU. No other driver is known to take the assembly."""
    is_pocl = device.platform.name == "Portable Computing Language"
    if not (is_pocl and device.type & cl.device_type.CPU):
        return ""
    return choose_vnni(device.native_vector_width_float, _cpuinfo())


def choose_vnni(float_lanes: int, cpuinfo: str) -> str:
    """Name the dot product of bytes that suits the registers that PoCL compiles for, if any.

    The compiler's own macros cannot tell, since it is often given the name of an older CPU.
    """
    flags = set(cpuinfo.split())
    if "asimddp" in flags and float_lanes <= 8:
        return "udot"
    if float_lanes == 16 and {"avx512_vnni", "avx512bw", "avx512vl"} <= flags:
        return "avx512"
    return "avx" if float_lanes == 8 and {"avx_vnni", "avx2"} <= flags else ""


def obtain_amx() -> bool:
    """Ask Linux to let this process use the CPU's AMX registers, and tell whether it may."""
    if not {"amx_tile", "amx_int8"} <= set(_cpuinfo().split()):
        return False
    return bool(ctypes.CDLL(None).syscall(*map(ctypes.c_long, _AMX_REQUEST)) == 0)


def prefers_one_stream() -> bool:
    """Tell whether a core reads one run of memory faster than several in turns, as Zen 5 does."""
    return re.search(r"AuthenticAMD\ncpu family\s*: 26\n", _cpuinfo()) is not None


@functools.cache
def _cpuinfo() -> str:
    """Return what Linux says of the first processor, which is quicker to read than all of them."""
    try:
        with Path("/proc/cpuinfo").open(encoding="utf-8") as lines:
            return "".join(itertools.takewhile(str.strip, lines))
    except OSError:
        return ""
