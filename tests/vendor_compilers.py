"""The compilers of GPUs that we cannot run on, and what each says that a kernel needs."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pyopencl as cl

from clarray._runtime.drivers import habits
from clarray._runtime.programs import header

OPTIONS = ["-w", "-cl-std=CL1.2"]
_ROUNDED = "-cl-fp32-correctly-rounded-divide-sqrt"
_LIBRARIES = Path("/usr/lib")
_SECONDS = 300


class Needs(NamedTuple):
    """For one work-item. Scratch is in bytes, and spills are registers, or bytes on Intel."""

    registers: int
    scratch: int
    spills: int
    # The work-items that the compiler has run as one.
    width: int


class BuildError(Exception):
    pass


def _run(command, **options):
    done = subprocess.run(
        command, check=False, capture_output=True, text=True, timeout=_SECONDS, **options
    )
    if done.returncode:
        raise BuildError((done.stderr + done.stdout)[-2000:])
    return done


def _completed(path, *headers):
    """Return a file beside `path` that has its program as the runtime would give it to a driver."""
    whole = path.with_suffix(".whole.cl")
    whole.write_text("".join([*map(header, (*headers, "extensions.h")), path.read_text()]))
    return whole


def _number(text, field):
    found = re.search(rf"(?<![\w]){field}: +(\d+)", text)
    return int(found[1]) if found else 0


def read_amd(assembly):
    """Return the needs of each kernel, by name, from the metadata in clang's assembly."""
    listed = assembly.partition("amdhsa.kernels:")[2]
    return {
        re.search(r"\.symbol: +(\w+)\.kd", entry)[1]: Needs(
            _number(entry, "vgpr_count"),
            _number(entry, "private_segment_fixed_size"),
            _number(entry, "vgpr_spill_count"),
            _number(entry, "wavefront_size"),
        )
        for entry in re.split(r"^  - ", listed, flags=re.MULTILINE)
        if ".symbol:" in entry
    }


def read_intel(binary):
    """Return the needs of each kernel, by name, from the text in ocloc's binary."""
    listed = binary.decode("latin-1").partition("\nkernels:\n")[2]
    listed = re.split(r"^\w", listed, maxsplit=1, flags=re.MULTILINE)[0]
    return {
        entry.split()[0]: Needs(
            _number(entry, "grf_count"),
            # It is given for a thread, which runs several work-items.
            _number(entry, "private_size") // _number(entry, "simd_size"),
            _number(entry, "spill_size"),
            _number(entry, "simd_size"),
        )
        for entry in re.split(r"^  - name:", listed, flags=re.MULTILINE)[1:]
    }


class Amd:
    """The compiler of ROCm: clang, with AMD's device libraries."""

    vendor, target = "amd", "gfx1100"

    def __init__(self):
        self.libraries = max(_LIBRARIES.glob("llvm-*/lib/clang/*/amdgcn/bitcode"), default=None)
        self.clang = self.libraries and self.libraries.parents[4] / "bin" / "clang"
        self.is_installed = bool(self.clang and self.clang.exists())

    def build(self, path):
        target = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={self.target}", "-O3", _ROUNDED]
        libraries = f"--rocm-device-lib-path={self.libraries}"
        options = [*OPTIONS, "-DSHUFFLE_AMD", "-DDOT_AMD", "-S", "-o-"]
        assembly = _run([self.clang, *target, libraries, *options, _completed(path)]).stdout
        path.with_suffix(".amd.s").write_text(assembly)
        return read_amd(assembly)


class Intel:
    """The compiler of Intel's GPU driver."""

    vendor, target = "intel", "dg2-g10"

    def __init__(self):
        self.is_installed = bool(shutil.which("ocloc"))

    def build(self, path):
        binary = path.with_suffix(".bin")
        command = ["ocloc", "compile", "-q", "-file", _completed(path), "-device", self.target]
        command += [
            "-options",
            " ".join([*OPTIONS, _ROUNDED, habits.INTEL_GPU, "-DSHUFFLE_INTEL", "-DDOT_KHRONOS"]),
            "-output_no_suffix",
        ]
        _run([*command, "-out_dir", path.parent, "-output", binary.stem], cwd=path.parent)
        return read_intel(binary.read_bytes())


class Mesa:
    """Rusticl's driver for AMD GPUs, on a stand-in for the kernel's driver that runs nothing."""

    vendor, target = "amd", "navi31"

    def __init__(self):
        self.shim = next(_LIBRARIES.glob("*/libamdgpu_noop_drm_shim.so"), None)
        self.is_installed = bool(self.shim and Path("/etc/OpenCL/vendors/rusticl.icd").exists())

    def build(self, path):
        settings = {
            "LD_PRELOAD": str(self.shim),
            "AMDGPU_GPU_ID": self.target,
            "RUSTICL_ENABLE": "radeonsi",
            "OCL_ICD_VENDORS": "/etc/OpenCL/vendors/rusticl.icd",
            "AMD_DEBUG": "cs,stats,asm",
            "MESA_SHADER_CACHE_DISABLE": "true",
        }
        command = [sys.executable, "-P", __file__, _completed(path, "rounding.h")]
        done = _run(command, env=os.environ | settings)
        path.with_suffix(".mesa.s").write_text(done.stderr)
        # The figures name no kernel, so each is given the most of its program.
        registers, spills = (
            max(map(int, re.findall(rf"^{field}: (\d+)", done.stderr, re.MULTILINE)), default=0)
            for field in ("VGPRS", "Spilled VGPRs")
        )
        sizes = json.loads(done.stdout.splitlines()[-1])
        return {
            name: Needs(registers, size, spills, width) for name, (size, width) in sizes.items()
        }


COMPILERS = {"amd": Amd, "intel": Intel, "mesa": Mesa}


def _print_private_sizes(path):
    platform = next(each for each in cl.get_platforms() if each.name == "rusticl")
    device = platform.get_devices()[0]
    program = cl.Program(cl.Context([device]), Path(path).read_text())
    options = [*OPTIONS, habits.MESA_GPU, "-DSHUFFLE_KHRONOS", "-DDOT_KHRONOS"]
    kernels = program.build(options, cache_dir=False).all_kernels()
    about = cl.kernel_work_group_info
    wanted = about.PRIVATE_MEM_SIZE, about.PREFERRED_WORK_GROUP_SIZE_MULTIPLE
    sizes = {x.function_name: [x.get_work_group_info(y, device) for y in wanted] for x in kernels}
    print(json.dumps(sizes))


if __name__ == "__main__":
    _print_private_sizes(sys.argv[1])
