"""What a driver is known to do, where OpenCL leaves it the choice."""

import sys

import pyopencl as cl

from clarray._runtime.drivers.discovery import is_pocl

# Options that tell kernels which compiler builds them.
INTEL_GPU = "-DINTEL_GPU"
MESA = "-DMESA"
MESA_GPU = "-DMESA -DMESA_GPU"
# Where `fma` is a library's routine, and no instruction.
SLOW_FMA = "-DSLOW_FMA"

_AMD = 0x1002
_INTEL = 0x8086
_NVIDIA = 0x10DE
_QUALCOMM = 0x5143
_VENDORS = {_AMD: "amd", _INTEL: "intel", _QUALCOMM: "qualcomm"}


def compiler_option(device: cl.Device) -> str:
    """Return the options that name the compiler of `device`, if kernels need to know it."""
    if is_rusticl(device):
        if device.name.startswith("llvmpipe"):
            # It makes true calls of functions that it is not told to inline, and crashes in some.
            return f"{MESA} {SLOW_FMA}"
        return f"{MESA_GPU} {SLOW_FMA}" if device.vendor_id == _QUALCOMM else MESA_GPU
    if device.vendor_id == _QUALCOMM and not device.single_fp_config & cl.device_fp_config.FMA:
        return SLOW_FMA
    return INTEL_GPU if device.vendor_id == _INTEL and device.type & cl.device_type.GPU else ""


def vendor_of(device: cl.Device) -> str:
    """Return the name that the vendor has in tuning.json, whichever driver it is."""
    if is_nvidias_own(device):
        return "nvidia"
    return _VENDORS.get(device.vendor_id) or device.vendor.strip().lower()


def can_round_division(device: cl.Device) -> bool:
    """Tell whether the driver has an option for correctly rounded division and square roots."""
    return bool(device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT)


def divides_roughly(device: cl.Device) -> bool:
    """Tell whether kernels need rounding.h. A CPU's own instructions round correctly."""
    return not (can_round_division(device) or suits_cpu_loops(device))


def is_rusticl(device: cl.Device) -> bool:
    """Tell whether Mesa drives `device`."""
    return device.platform.name == "rusticl"


def is_cpu(device: cl.Device) -> bool:
    """Tell whether `device` is a CPU. A simulator may claim to be of every type."""
    return bool(device.type & cl.device_type.CPU) and not device.type & cl.device_type.GPU


def suits_cpu_loops(device: cl.Device) -> bool:
    """Tell whether a work-item has a thread and its stack to itself.

    Mesa runs a CPU as it does a GPU, with a work-item in each lane and little private memory.
    """
    return is_cpu(device) and not is_rusticl(device)


def starts_unflushed(device: cl.Device) -> bool:
    """Tell whether work starts as it is queued. Other drivers may hold it until a flush."""
    # On Windows, NVIDIA's driver gathers launches into batches.
    return is_pocl(device) or (is_nvidias_own(device) and sys.platform == "linux")


def limits_kernels(device: cl.Device) -> bool:
    """Tell whether a built kernel may allow a smaller work-group than the device does.

    NVIDIA's driver reports such limits, but runs kernels beyond them. AMD's and Intel's GPUs, and
    llvmpipe, have room for 256 work-items of any kernel, and no plan for them has more.
    """
    is_roomy = device.vendor_id in (_AMD, _INTEL) or device.name.startswith("llvmpipe")
    return bool(device.type & cl.device_type.GPU) and not (is_roomy or is_nvidias_own(device))


def is_nvidias_own(device: cl.Device) -> bool:
    """Tell whether NVIDIA's driver, and not Mesa, drives `device`."""
    return device.vendor_id == _NVIDIA and "cl_nv_device_attribute_query" in device.extensions


def is_amds_own(device: cl.Device) -> bool:
    """Tell whether `device` is a GPU that AMD's driver, and not Mesa, drives."""
    return device.vendor_id == _AMD and "cl_amd_device_attribute_query" in device.extensions
