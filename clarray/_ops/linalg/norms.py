"""Vector and matrix norms. Powers are summed after scaling, so only a result can overflow."""

import math
import numbers
from typing import Any

import numpy as np

from clarray._kernels.codegen.expression import Expression, apply, cast, variable
from clarray._kernels.codegen.scalar_ops import (
    ABS,
    ADD,
    DIVIDE,
    MAXIMUM,
    MINIMUM,
    MULTIPLY,
    POW,
    ScalarOp,
    X,
)
from clarray._kernels.reduce.reduce import Fold, norm_fold, plain_fold
from clarray._ops.core import copying
from clarray._ops.core.base import A
from clarray._ops.core.promotion import kernel_scalar
from clarray._ops.elementwise import parts
from clarray._ops.elementwise.applying import evaluate
from clarray._ops.linalg import spectra
from clarray._ops.linalg.matrices import check_matrices, result_dtype
from clarray._ops.reduce.reductions import reduce
from clarray._ops.shape import views
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import Axes, Shape, to_axes
from clarray._types.records import record_of

_USABLE_SCALE = ScalarOp("usable_scale", X, real="(x > 0.0) & (x < INFINITY) ? x : (T)1.0")
# For each matrix norm that is one, the vector norm of the singular values.
_OF_SINGULAR_VALUES = {2: math.inf, -2: -math.inf, "nuc": 1}


def vector_norm(x: A, axis: Axes, keepdims: bool, order: Any) -> A:
    """Return the norm of the given order over `axis`."""
    axes = to_axes("vector_norm", axis, x.ndim)
    order = 2 if order is None else order
    if not isinstance(order, numbers.Real) or math.isnan(order):
        raise ValueError(f"vector_norm: ord must be a real number, not {order!r}")
    norms = _norm(x, axes, float(order))
    return norms if keepdims else views.remove_axes(norms, axes)._as_result()


def matrix_norm(x: A, keepdims: bool, order: Any) -> A:
    """Return the norm of the given order of each matrix."""
    check_matrices("matrix_norm", x)
    if order not in (None, "fro", 1, -1, math.inf, -math.inf, *_OF_SINGULAR_VALUES):
        raise ValueError(
            f'matrix_norm: ord must be "fro", "nuc", 1, 2, inf, -1, -2 or -inf, not {order!r}'
        )
    down, across = axes = (x.ndim - 2, x.ndim - 1)
    if order in (None, "fro"):
        norms = _norm(x, axes, 2)
    elif order in _OF_SINGULAR_VALUES:
        values = views.insert_axes(spectra.singular_values("matrix_norm", x), (across,))
        norms = _norm(values, axes, _OF_SINGULAR_VALUES[order])
    else:
        sums = _norm(x, (down if abs(order) == 1 else across,), 1)
        norms = _norm(sums, axes, math.copysign(math.inf, order))
    return norms if keepdims else views.remove_axes(norms, axes)._as_result()


def _norm(x: A, axes: Shape, order: float) -> A:
    """Return the vector norm over `axes`, which stay with size 1."""
    x = copying.cast(x, result_dtype(x))
    if order == 2:
        return _euclidean(x, axes)
    dtype = dtypes.part_dtype(x.dtype)
    held = dtypes.value_dtype(dtype)
    element = cast(variable("x0", x.dtype), dtypes.value_dtype(x.dtype))
    if math.isinf(order):
        fold = _extreme(held, largest=order > 0)
    elif order in (0, 1):
        fold = plain_fold(ADD, held, 0)
    else:
        return _of_powers(x, element, axes, dtype, order)
    load = apply(ABS, element) if order else cast(element, dtypes.BOOL)
    return reduce("norm", fold, load, axes, True, dtype, x0=x)


def _euclidean(x: A, axes: Shape) -> A:
    if record_of(x.dtype).is_complex:
        real = parts.real_part(x)
        pairs = real._view((*x.shape, 2), (*real._layout.strides, 1))
        return views.remove_axes(_euclidean(pairs, (*axes, x.ndim)), (x.ndim,))
    fold, load = norm_fold(dtypes.value_dtype(x.dtype)), variable("x0", x.dtype)
    return reduce("norm", fold, load, axes, True, x.dtype, x0=x)


def _of_powers(x: A, element: Expression, axes: Shape, dtype: DType, order: float) -> A:
    """Scale so that the largest power is 1. Those of an order within (-1, 1) need no scaling."""
    held = dtypes.value_dtype(dtype)
    size = apply(ABS, element)
    if abs(order) < 1:
        scales = copying.full("norm", type(x), (), 1, held, x._device)
    else:
        fold, finish = _extreme(held, order > 0), apply(_USABLE_SCALE, variable("total", held))
        scales = reduce("norm (scale)", fold, size, axes, True, held, finish, x0=x)
    with np.errstate(over="ignore"):
        up, down = (kernel_scalar("vector_norm", each, held) for each in (order, 1 / order))

    scale, power = variable("scale", held), variable("power", held)
    fold, load = plain_fold(ADD, held, 0), apply(POW, apply(DIVIDE, size, scale), power)
    sums = reduce("norm", fold, load, axes, True, held, x0=x, scale=scales, power=up)
    root = apply(MULTIPLY, apply(POW, variable("x0", held), power), scale)
    evaluate("norm (root)", root, sums, x0=sums, scale=scales, power=down)
    return copying.cast(sums, dtype)


def _extreme(dtype: DType, largest: bool) -> Fold:
    return plain_fold(MAXIMUM, dtype, 0) if largest else plain_fold(MINIMUM, dtype, math.inf)
