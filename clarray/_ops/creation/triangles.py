"""Identity matrices, and the triangles of matrices."""

import numpy as np

from clarray._kernels.codegen import scalar_ops
from clarray._kernels.codegen.expression import apply, variable
from clarray._ops.core import copying
from clarray._ops.core.base import A
from clarray._ops.core.remembering import remembered
from clarray._ops.elementwise.applying import evaluate
from clarray._ops.shape import views
from clarray._runtime.device import Device
from clarray._types import dtypes
from clarray._types.dtypes import DType


def eye(cls: type[A], rows: int, columns: int, k: int, dtype: DType, device: Device) -> A:
    """Return a matrix with ones on diagonal `k` and zeros elsewhere."""
    out = copying.full("eye", cls, (rows, columns), 0, dtype, device)
    copying.fill("eye", views.diagonal(out, k), 1)
    return out


@remembered
def triangle(x: A, k: int, lower: bool) -> A:
    """Return a copy of the matrices `x` with zeros above diagonal `k` if `lower`, else below it."""
    function = "tril" if lower else "triu"
    if x.ndim == 0:
        raise ValueError(f"{function}: needs at least one dimension, not shape ()")
    shape = x.shape * 2 if x.ndim == 1 else x.shape
    out = copying.empty(type(x), shape, x.dtype, x._device)
    if out.size == 0:
        return out
    # One flag for each diagonal, from the bottom left corner on, seen as a matrix.
    rows, columns = shape[-2:]
    flags = copying.full(function, type(x), (rows + columns - 1,), not lower, dtypes.BOOL, x.device)
    before = min(max(rows - 1 + k + lower, 0), flags.size)
    copying.fill(function, views.narrow(flags, 0, 0, before), lower)
    kept = flags._view((rows, columns), (-1, 1), rows - 1)

    bits = dtypes.bits_dtype(x.dtype)
    zero = np.array(getattr(x.dtype, "zero_point", 0)).astype(bits)[()]
    choices = variable("x0", dtypes.BOOL), variable("x1", bits), variable("zero", bits)
    source, target = (views.reinterpret(function, each, bits) for each in (x, out))
    evaluate(function, apply(scalar_ops.WHERE, *choices), target, x0=kept, x1=source, zero=zero)
    return out
