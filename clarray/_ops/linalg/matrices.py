"""The checks, dtypes and launching that the functions on stacks of matrices share."""

import numpy as np

from clarray._graph.operation import Operation
from clarray._graph.window import window_of
from clarray._kernels.codegen.planning import cached
from clarray._kernels.linalg.blocks import Steps
from clarray._ops.core import copying
from clarray._ops.core.base import Array
from clarray._ops.core.promotion import floating
from clarray._runtime.device import Device
from clarray._types import dtypes
from clarray._types.dtypes import DType


def check_matrices(function: str, x: Array) -> None:
    """Require a matrix or a stack of them."""
    if x.ndim < 2:
        raise np.linalg.LinAlgError(
            f"{function}: needs at least two dimensions, not shape {x.shape}"
        )


def check_square(function: str, x: Array) -> None:
    """Require a square matrix or a stack of them."""
    check_matrices(function, x)
    if x.shape[-1] != x.shape[-2]:
        raise np.linalg.LinAlgError(f"{function}: needs square matrices, not shape {x.shape}")


def result_dtype(x: Array) -> DType:
    """Return the dtype of the factors of `x`: integers give the default float."""
    return floating(x.dtype, x._device)


def working_dtype(x: Array) -> DType:
    """Return the dtype in which `x` is factored."""
    return dtypes.value_dtype(result_dtype(x))


def cleared_flag(device: Device) -> Array:
    """Return a zero for kernels to set."""
    return copying.full("fill", Array, (), 0, dtypes.INT32, device)


def run_steps(device: Device, steps: Steps, **arrays: Array) -> None:
    """Submit all the launches of `steps` as one node, on blocks of `arrays`."""
    operation, window = _operation(steps), window_of(device)
    scratch = [*map(window.allocate, operation.scratch)]
    loans = [arrays[block.array]._memory.loan for block in steps.blocks]
    offsets = [arrays[block.array]._offset + block.distance for block in steps.blocks]
    window.submit((operation, loans + [x.loan for x in scratch], offsets + [0] * len(scratch), ()))


@cached
def _operation(steps: Steps) -> Operation:
    layouts = {name: block.layout for block, name in steps.blocks.items()}
    return Operation(steps.traits, layouts, (), steps.plan())
