"""Building programs, and keeping them in memory and across processes."""

import contextlib
import functools
import os
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import pyopencl as cl

from clarray._pickles import pickled
from clarray._runtime import disk_cache
from clarray._runtime.drivers import extensions, habits, hopper, pocl_cache
from clarray._runtime.drivers.cache_folders import make_kernel
from clarray._runtime.drivers.discovery import is_pocl
from clarray._runtime.drivers.host_process import signal_handlers_kept
from clarray._runtime.drivers.pocl_cpu import target_cpu
from clarray._runtime.exiting import driver_lock, give_way_to_exit
from clarray._runtime.prototypes import SKIP_HEADER_OPTION, declare_builtins
from clarray._runtime.pyopencl_private import build_program

_MOST_PROGRAMS = 4096


@pickled
class CacheInfo(NamedTuple):
    """Counts for this process, over all devices."""

    builds: int
    """Programs that a driver was asked to build."""
    hits: int
    """Launches whose program was already built."""
    programs: int
    """Programs now held in memory."""


@functools.cache
def header(name: str) -> str:
    """Return a file of `drivers` that goes before the programs of some devices."""
    return (Path(habits.__file__).parent / name).read_text(encoding="utf-8")


class Programs:
    """The built programs of one device, looked up by source text and options."""

    def __init__(self, context: cl.Context, device: cl.Device) -> None:
        self._context = context
        self._device = device
        self._lock = driver_lock()
        self._programs: dict[tuple[str, str], Any] = {}
        self._kernels: dict[tuple[str, str, str], cl.Kernel] = {}
        self._disowned: set[tuple[str, str]] = set()
        self._options = f"-w -cl-std=CL1.2 {habits.compiler_option(device)}".strip()
        if habits.can_round_division(device):
            self._options += " -cl-fp32-correctly-rounded-divide-sqrt"
        self._prelude = header("rounding.h") if habits.divides_roughly(device) else ""
        self._extensions: dict[extensions.Extension, str] = {}
        self._builds = 0
        self.hits = 0

    def info(self) -> CacheInfo:
        """Report the counts of this device."""
        return CacheInfo(self._builds, self.hits, len(self._programs))

    def kernel(self, source: str, name: str, options: str = "") -> cl.Kernel:
        """Return the kernel `name` of the program `source`, building it at first use."""
        kernel = self._kernels.get((source, options, name))
        if kernel is not None:
            self.hits += 1
            return kernel
        give_way_to_exit()
        with self._lock:
            try:
                if (source, options) not in self._programs:
                    self._programs[source, options] = self._obtain_or_twin(source, options)
                    self._builds += 1
                kernel = make_kernel(self._programs[source, options], name)
            except cl.Error as error:
                # Such as a binary that the driver cannot turn into machine code.
                raise RuntimeError(f"{self._device.name} could not load {name}: {error}") from error
            kernel = self._kernels.setdefault((source, options, name), kernel)
            if len(self._programs) > _MOST_PROGRAMS:
                self._forget_oldest()
            return kernel

    def has(self, source: str, options: str = "") -> bool:
        """Tell whether this process or an earlier one has built the program `source`."""
        if (source, options) in self._programs:
            return (source, options) not in self._disowned
        return disk_cache.has(self._key(*self._completed(source, options)))

    def group_limit(self, kernel: cl.Kernel) -> int:
        """Return the largest work-group that the driver allows `kernel`."""
        return kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, self._device)

    def local_bytes(self, kernel: cl.Kernel) -> int:
        """Return how much local memory a work-group of `kernel` has."""
        return kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, self._device)

    def disown(self, source: str, options: str) -> None:
        """Have `has` deny a program that could not be launched, so that no one counts on it."""
        self._disowned.add((source, options))
        disk_cache.remove(self._key(*self._completed(source, options)))

    def option_for(self, extension: extensions.Extension) -> str:
        """Return the option that gives kernels `extension`, or "" if it does not work here."""

        def build(trial: str) -> Any:
            return self._obtain(header("extensions.h") + trial, f"{self._options} {option}")

        with self._lock:
            if extension not in self._extensions:
                option = extensions.offered(extension, self._device)
                works = option and extensions.passes_trial(extension, self._context, build)
                self._extensions[extension] = option if works else ""
            return self._extensions[extension]

    def _completed(self, source: str, options: str) -> tuple[str, str]:
        """Return the source and the options that the driver is given for a program."""
        used = (each for each in extensions.ALL if each.macro in source)
        if chosen := " ".join(filter(None, map(self.option_for, used))):
            source, options = header("extensions.h") + source, f"{options} {chosen}"
        return self._prelude + source, f"{self._options} {options}"

    def _obtain_or_twin(self, source: str, options: str) -> Any:
        """Obtain a program, without its vendor's instructions if the driver refuses those."""
        completed = self._completed(source, options)
        try:
            return self._obtain(*completed)
        except RuntimeError as error:
            if completed[0] == self._prelude + source and extensions.HAS_TWIN not in source:
                raise
            # A build error ends with the compiler's own words.
            reason = str(error).strip().rpartition("\n")[2]
        options = f"{self._options} {options} {extensions.PORTABLE}"
        twin = self._obtain(self._prelude + source, options)
        warnings.warn(
            f"{self._device.name} could not build a kernel with its own instructions, so a "
            f"portable one is used: {reason}",
            RuntimeWarning,
            stacklevel=1,
        )
        return twin

    def _forget_oldest(self) -> None:
        """Drop a program. The driver keeps it for as long as a launch in flight needs it."""
        oldest = next(iter(self._programs))
        del self._programs[oldest]
        self._disowned.discard(oldest)
        self._kernels = {key: each for key, each in self._kernels.items() if key[:2] != oldest}

    def _key(self, source: str, options: str) -> str:
        device = self._device
        identity = [device.platform.version, device.name, device.driver_version, target_cpu(device)]
        return "\n".join([*identity, options, source])

    def _obtain(self, source: str, options: str) -> Any:
        obtain = self._obtain_on_pocl if is_pocl(self._device) else self._obtain_as_binary
        with signal_handlers_kept():
            return obtain(self._key(source, options), source, options)

    def _obtain_as_binary(self, key: str, source: str, options: str) -> Any:
        """Load the saved binary of `source`; build and save it if there is no sound one."""
        with contextlib.suppress(disk_cache.DamagedEntryError, cl.Error):
            if saved := disk_cache.load(key):
                return build_program(self._context, saved, options)
        program = self._compile(source, options)
        binaries: Any = program.get_info(cl.program_info.BINARIES)
        binary = binaries[0]
        if hopper.hides_instructions(source):
            binary = hopper.uncover(binary)
            program = build_program(self._context, binary, options)
        disk_cache.save(key, binary)
        return program

    def _obtain_on_pocl(self, key: str, source: str, options: str) -> Any:
        """Go through PoCL's own cache, but keep it away from a folder that may be damaged."""
        record, salt = None, bytes(pocl_cache.SALT_BYTES)
        try:
            if saved := disk_cache.load(key):
                record = pocl_cache.Record.from_bytes(saved)
                if not record.is_sound():
                    pocl_cache.remove(saved)
                    raise disk_cache.DamagedEntryError
                salt = record.salt
        except disk_cache.DamagedEntryError:
            record, salt = None, os.urandom(pocl_cache.SALT_BYTES)
        if record and record.binary:
            with contextlib.suppress(cl.Error):
                return build_program(self._context, record.binary, options)
        options += f" {SKIP_HEADER_OPTION}" + f" -DSALT={salt.hex()}" * any(salt)
        program = self._compile(declare_builtins(source) + source, options)
        built = pocl_cache.describe(program, self._device, salt)
        if built and built != record:
            disk_cache.save(key, built.to_bytes())
        return program

    def _compile(self, source: str, options: str) -> Any:
        try:
            return build_program(self._context, source, options)
        except cl.Error as error:
            log = "\n".join(getattr(error, "__notes__", [str(error)]))
            lines = enumerate(source.splitlines(), 1)
            numbered = "\n".join(f"{number:4} {line}" for number, line in lines)
            raise RuntimeError(
                f"{self._device.name} could not build this program:\n{numbered}\n\n{log}"
            ) from error
