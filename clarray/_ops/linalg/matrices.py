"""The checks, dtypes and launching that the functions on stacks of matrices share."""

import numpy as np

from clarray._graph.operation import Operation
from clarray._graph.window import window_of
from clarray._kernels.codegen.planning import cached
from clarray._kernels.codegen.scalar_ops import CONJ
from clarray._kernels.linalg.blocks import Steps
from clarray._ops.core import copying
from clarray._ops.core.base import A, Array
from clarray._ops.core.promotion import floating
from clarray._ops.elementwise.applying import elementwise
from clarray._ops.shape import views
from clarray._runtime.device import Device
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import Shape, dense
from clarray._types.records import record_of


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


def by_columns(like: A, shape: Shape, dtype: DType) -> A:
    """Return uninitialised matrices whose columns are contiguous."""
    rank = len(shape) - 2
    return like._allocate(like._device, dense(shape, dtype, (*range(rank), rank + 1, rank)))


def part(x: A, rows: tuple[int, int], columns: tuple[int, int]) -> A:
    """Return the rows and the columns of each matrix from one number up to another."""
    for axis, (first, end) in enumerate((rows, columns), x.ndim - 2):
        x = views.narrow(x, axis, first, end - first)
    return x


def adjoint(x: A) -> A:
    """Return the conjugate transposes, which for real matrices are a view."""
    turned = views.matrix_transpose("adjoint", x)
    return elementwise(type(x), CONJ, turned) if record_of(x.dtype).is_complex else turned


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
