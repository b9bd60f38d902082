"""Saying why a driver refused a launch."""

import contextlib
from collections.abc import Sequence
from typing import Any

import pyopencl as cl

from clarray._runtime.launch import Launch
from clarray._runtime.traits import GROUP_LIMIT_VARIABLE, LEAST_GROUP_LIMIT


def refusal(
    device: cl.Device, kernel: Any, launch: Launch, scalars: Sequence[Any], error: cl.Error | str
) -> RuntimeError:
    """Return the error for a launch that failed, with each of the device's limits that it passes.

    Limits are looked at only now, because some drivers run kernels beyond those that they report.
    """
    reasons = [f"{launch.label}: {device.name} refused the launch ({error})."]
    argument_bytes = len(launch.arrays) * device.address_bits // 8 + launch.offsets.size
    argument_bytes += len(launch.params) + sum(scalar.nbytes for scalar in scalars)
    if argument_bytes > device.max_parameter_size:
        reasons.append(
            f"Its arguments take {argument_bytes} bytes, and the device allows "
            f"{device.max_parameter_size}. Use fewer axes, or operands in one memory order."
        )
    with contextlib.suppress(cl.Error):
        about = cl.kernel_work_group_info
        local_bytes = kernel.get_work_group_info(about.LOCAL_MEM_SIZE, device)
        if local_bytes > device.local_mem_size:
            reasons.append(
                f"It needs {local_bytes} bytes of local memory, of {device.local_mem_size}."
            )
        most = kernel.get_work_group_info(about.WORK_GROUP_SIZE, device)
        if launch.group_size[0] > most:
            reasons.append(
                f"It has work-groups of {launch.group_size[0]}, and the driver allows this kernel "
                f"{most}."
            )
            if most >= LEAST_GROUP_LIMIT:
                reasons.append(f"Set {GROUP_LIMIT_VARIABLE}={most} for smaller ones.")
    return RuntimeError(" ".join(reasons))
