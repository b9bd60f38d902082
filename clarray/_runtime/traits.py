"""What planners may know of a device."""

import os
import platform
from collections.abc import Callable
from typing import Any, NamedTuple

import pyopencl as cl

from clarray._runtime.drivers import extensions
from clarray._runtime.drivers.habits import is_nvidias_own, suits_cpu_loops, vendor_of
from clarray._runtime.drivers.pocl_cpu import obtain_amx, prefers_one_stream, usable_vnni
from clarray._runtime.launch import Launch

GROUP_LIMIT_VARIABLE = "CLARRAY_MAX_GROUP_SIZE"
LEAST_GROUP_LIMIT = 64

_BIGGEST_GROUP = 1024


class Traits(NamedTuple):
    """The properties of a device that decide which kernels it gets."""

    name: str
    vendor: str
    driver: str
    # Chunks, explicit vectors and no barriers if true; coalesced tiles if not.
    is_cpu: bool
    has_float64: bool
    compute_units: int
    vector_bytes: int
    # A power of two.
    max_group_size: int
    local_memory: int
    # NVIDIA's compute capability, such as 90, where inline PTX can be used; else 0.
    ptx_capability: int
    # Kernels index with 64 bits from this many elements on.
    wide_index_from: int
    # Whether one instruction multiplies and adds pairs of 16-bit integers, as in AVX2.
    multiplies_pairs: bool = False
    # Whether one does so for four bytes, and which: "avx512", "avx", Arm's "udot", or "".
    vnni: str = ""
    # Whether the "avx512" one also has Intel's matrix registers, and this process may use them.
    has_amx: bool = False
    # Whether a CPU reads long rows faster one after another than several in turns.
    prefers_one_stream: bool = False
    # Whether a GPU's driver offers the like, as DOT_OF_BYTES.
    dots_bytes: bool = False
    # Whether float32 arithmetic keeps subnormal numbers, and does not take them for zero.
    has_subnormals: bool = True
    # Where kernels may have limits of their own, what builds one and returns its largest group.
    group_limit: Callable[[Launch], int] | None = None
    # While the tuner tries a tiling: its kind of kernel, and its fields.
    trial: tuple[str, tuple[Any, ...]] | None = None

    @property
    def has_wide_registers(self) -> bool:
        """Whether it is a CPU with the 32 registers of AVX-512."""
        return self.is_cpu and self.vector_bytes == 64

    @property
    def group_size(self) -> int:
        """The work-group size of a GPU kernel that has no reason to use another."""
        return min(256, self.max_group_size)


def read_traits(device: cl.Device) -> Traits:
    """Ask the driver for the traits of `device`."""
    is_cpu = suits_cpu_loops(device)
    takes_ptx = is_nvidias_own(device)
    capability = 0
    if takes_ptx:
        capability = 10 * device.compute_capability_major_nv + device.compute_capability_minor_nv
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    group_limit = min(device.max_work_group_size, device.max_work_item_sizes[0], _wanted_limit())
    return Traits(
        name=device.name.strip(),
        vendor=vendor_of(device),
        driver=f"{device.platform.name} {device.driver_version}",
        is_cpu=is_cpu,
        has_float64="cl_khr_fp64" in device.extensions,
        compute_units=max(device.max_compute_units, 1),
        vector_bytes=max(32, 4 * device.native_vector_width_float) if is_cpu else 16,
        max_group_size=1 << (group_limit.bit_length() - 1),
        local_memory=device.local_mem_size,
        ptx_capability=capability,
        # Half the range of an int, so that a loop may step past the end without overflow.
        wide_index_from=0 if is_cpu else 2**30,
        multiplies_pairs=is_cpu and is_x86 and device.native_vector_width_int >= 8,
        vnni=(vnni := usable_vnni(device)),
        has_amx=vnni == "avx512" and obtain_amx(),
        prefers_one_stream=is_cpu and prefers_one_stream(),
        dots_bytes=bool(extensions.offered(extensions.DOT, device)),
        has_subnormals=bool(device.single_fp_config & cl.device_fp_config.DENORM),
    )


def _wanted_limit() -> int:
    given = os.environ.get(GROUP_LIMIT_VARIABLE) or str(_BIGGEST_GROUP)
    if not given.isdecimal() or int(given) < LEAST_GROUP_LIMIT:
        raise ValueError(
            f"{GROUP_LIMIT_VARIABLE}: {given!r} is not a whole number from {LEAST_GROUP_LIMIT} on"
        )
    return min(int(given), _BIGGEST_GROUP)
