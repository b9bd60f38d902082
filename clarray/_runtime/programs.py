"""Building programs, and keeping them in memory and across processes."""

import contextlib
import hashlib
import os
import threading
from pathlib import Path
from typing import NamedTuple

import platformdirs
import pyopencl as cl

# pyopencl's public Program adds a cache and per-kernel code generation that slow every first use.
from pyopencl._cl import _Program

from clarray._runtime import hopper
from clarray._runtime.drivers import is_pocl
from clarray._runtime.prototypes import SKIP_HEADER_OPTION, declare_builtins

_CACHE_FORMAT = "programs-1"
_DIGEST_BYTES = 32


class CacheInfo(NamedTuple):
    """Counts for this process, over all devices."""

    builds: int
    """Programs that a driver was asked to build."""
    hits: int
    """Launches whose program was already built."""
    programs: int
    """Programs now held in memory."""


class Programs:
    """The built programs of one device, looked up by source text."""

    def __init__(self, context: cl.Context, device: cl.Device) -> None:
        self._context = context
        self._device = device
        self._lock = threading.Lock()
        self._programs: dict[str, _Program] = {}
        self._kernels: dict[tuple[str, str], cl.Kernel] = {}
        self._options = "-w -cl-std=CL1.2"
        if device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
            self._options += " -cl-fp32-correctly-rounded-divide-sqrt"
        self._builds = 0
        self._hits = 0

    def info(self) -> CacheInfo:
        """Report the counts of this device."""
        return CacheInfo(self._builds, self._hits, len(self._programs))

    def kernel(self, source: str, name: str, options: str = "") -> cl.Kernel:
        """Return the kernel `name` of the program `source`, building it at first use."""
        kernel = self._kernels.get((source, name))
        if kernel is not None:
            self._hits += 1
            return kernel
        with self._lock:
            if source not in self._programs:
                self._programs[source] = self._obtain(source, f"{self._options} {options}")
                self._builds += 1
            return self._kernels.setdefault((source, name), cl.Kernel(self._programs[source], name))

    def _obtain(self, source: str, options: str) -> _Program:
        if is_pocl(self._device):
            # PoCL caches machine code itself, and exporting a binary costs it four builds.
            return self._compile(
                declare_builtins(source) + source, f"{options} {SKIP_HEADER_OPTION}"
            )
        return self._obtain_through_disk(source, options)

    def _obtain_through_disk(self, source: str, options: str) -> _Program:
        """Load the saved binary of `source`; build and save it if there is no sound one."""
        path = self._binary_path(source, options)
        with contextlib.suppress(OSError, cl.Error):
            saved = path.read_bytes()
            binary = saved[_DIGEST_BYTES:]
            if hashlib.sha256(binary).digest() == saved[:_DIGEST_BYTES]:
                return self._load(binary, options)
        program = self._compile(source, options)
        (binary,) = program.get_info(cl.program_info.BINARIES)  # type: ignore[misc]
        if hopper.hides_instructions(source):
            binary = hopper.uncover(binary)
            program = self._load(binary, options)
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            unfinished = path.with_suffix(f".{os.getpid()}")
            unfinished.write_bytes(hashlib.sha256(binary).digest() + binary)
            unfinished.replace(path)
        return program

    def _load(self, binary: bytes, options: str) -> _Program:
        program = _Program(self._context, [self._device], [binary])
        program._build(options.encode())
        return program

    def _binary_path(self, source: str, options: str) -> Path:
        device = self._device
        identity = [device.platform.version, device.name, device.driver_version, options]
        name = hashlib.sha256("\n".join([*identity, source]).encode()).hexdigest()
        return platformdirs.user_cache_path("clarray") / _CACHE_FORMAT / name

    def _compile(self, source: str, options: str) -> _Program:
        program = _Program(self._context, source)
        try:
            program._build(options.encode())
        except cl.Error as error:
            log = program.get_build_info(self._device, cl.program_build_info.LOG)
            lines = enumerate(source.splitlines(), 1)
            numbered = "\n".join(f"{number:4} {line}" for number, line in lines)
            raise RuntimeError(
                f"{self._device.name} could not build this program:\n{numbered}\n\n{log}"
            ) from error
        return program
