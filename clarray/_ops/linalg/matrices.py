"""Checks and dtypes that the functions on stacks of matrices share."""

import numpy as np

from clarray._ops.core.base import Array
from clarray._ops.core.promotion import floating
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
