"""How products and convolutions are done: at the precision asked for, by a kernel that builds."""

import warnings
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from clarray._graph.operation import Operation
from clarray._kernels.codegen.planning import cached
from clarray._kernels.gemm.gemm_problem import Method
from clarray._runtime.device import Device

precision: ContextVar[Method] = ContextVar("matmul_precision", default="float32")


def operation_on(
    device: Device, method: Method, describe: Callable[..., Operation], *arguments: Any
) -> Operation:
    """Return `describe(traits, method, *arguments)`, or its portable twin if that won't build."""
    traits = device._traits
    operation = describe(traits, method, *arguments)
    # The tuner wants to hear of the failure.
    if not traits.ptx_capability or traits.trial:
        return operation
    launches = operation.plan.launches
    if all(builds(device, each.source, each.kernel, each.options) for each in launches):
        return operation
    return describe(traits, "portable", *arguments)


@cached
def builds(device: Device, source: str, kernel: str, options: str) -> bool:
    """Build a program now if it is one for tensor cores, and tell whether it can be had."""
    try:
        if "cp.async" in source or "mma.sync" in source:
            device._queue.programs.kernel(source, kernel, options)
    except RuntimeError as error:
        # A build error ends with the compiler's own words.
        reason = str(error).strip().rpartition("\n")[2]
        warnings.warn(
            f"{device.name} could not build a product for its tensor cores, so a slower kernel "
            f"is used: {reason}",
            RuntimeWarning,
            stacklevel=1,
        )
        return False
    return True
