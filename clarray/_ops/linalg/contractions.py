"""Products of vectors and tensors, traces and matrix powers."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from clarray._kernels.codegen.expression import apply, variable
from clarray._kernels.codegen.scalar_ops import ADD, CONJ, MULTIPLY
from clarray._kernels.indexing.visit import plan_cross
from clarray._kernels.reduce.reduce import plain_fold
from clarray._ops.core import copying, host
from clarray._ops.core.base import A
from clarray._ops.core.delivery import deliver
from clarray._ops.core.promotion import promote
from clarray._ops.core.remembering import remembered
from clarray._ops.core.running import run
from clarray._ops.elementwise.applying import elementwise
from clarray._ops.linalg import products
from clarray._ops.linalg.matrices import check_matrices
from clarray._ops.reduce import reductions
from clarray._ops.shape import views
from clarray._types import dtypes
from clarray._types.dtypes import DTypeLike
from clarray._types.layout import Shape, broadcast_shapes, to_axes, to_axis, to_integer
from clarray._types.records import record_of


def dot(cls: type[A], a: Any, b: Any, out: A | None) -> A:
    """Sum the products over the last axis of `a` and the last but one, or only one, of `b`."""
    are_arrays = type(a) is cls is type(b)
    if are_arrays and out is None and a._layout.shape and 0 < len(b._layout.shape) <= 2:
        return products.matmul("dot", a, b)
    x, y = host.as_arrays("dot", cls, a, b)
    if x.ndim == 0 or y.ndim == 0:
        result = elementwise(cls, MULTIPLY, x, y)
    elif y.ndim <= 2:
        result = products.matmul("dot", x, y)
    else:
        result = over_last("dot", x, y, -2)
    if isinstance(out, cls) and out.dtype != result.dtype:
        raise ValueError(f"dot: out is {out.dtype}, but the result is {result.dtype}")
    return deliver("dot", result, out)


def over_last(function: str, x: A, y: A, axis: int) -> A:
    """Sum the products over the last axis of `x` and `axis` of `y`."""
    if x.shape[-1] != y.shape[axis]:
        raise ValueError(f"{function}: shapes {x.shape} and {y.shape} cannot be multiplied")
    return tensordot(x, y, (-1, axis))


@remembered
def vecdot(a: A, b: A, axis: Any) -> A:
    """Return the sum of `conj(a) * b` along `axis` of each; the other axes broadcast."""
    x, y = _vectors("vecdot", a, b, axis)
    left, right = variable("x0", x.dtype), variable("x1", x.dtype)
    load = apply(MULTIPLY, apply(CONJ, left) if record_of(x.dtype).is_complex else left, right)
    fold = plain_fold(ADD, dtypes.value_dtype(x.dtype), 0)
    return reductions.reduce("vecdot", fold, load, (x.ndim - 1,), False, x.dtype, x0=x, x1=y)


@remembered
@remembered
def cross(a: A, b: A, axis: Any) -> A:
    """Return the cross products of the vectors along `axis` of each; the other axes broadcast."""
    x, y = _vectors("cross", a, b, axis)
    if x.shape[-1] != 3:
        raise ValueError(f"cross: axis {axis} of shapes {a.shape} and {b.shape} must have size 3")
    if x.dtype == dtypes.BOOL:
        raise TypeError("cross is not defined for bool")
    last = x.ndim - 1
    out = copying.empty(type(x), views.moveaxis("cross", x, last, axis).shape, x.dtype, x._device)
    vectors = views.moveaxis("cross", out, axis, last)
    plan = plan_cross(x._device._traits, x._layout, y._layout, vectors._layout)
    if out.size:
        run(x._device, plan, {"x0": x, "x1": y, "out": vectors})
    return out


def _vectors(function: str, a: A, b: A, axis: Any) -> list[A]:
    """Return `a` and `b` in one dtype and one shape, with `axis` of each moved last."""
    moved = [views.moveaxis(function, x, to_axis(function, axis, x.ndim), -1) for x in (a, b)]
    if moved[0].shape[-1] != moved[1].shape[-1]:
        raise ValueError(f"{function}: shapes {a.shape} and {b.shape} differ along axis {axis}")
    shape = broadcast_shapes(function, *(x.shape for x in moved))
    dtype = dtypes.dequantized_dtype(promote(a._device, a.dtype, b.dtype))
    return [views.broadcast_to(function, copying.cast(x, dtype), shape) for x in moved]


@remembered
def outer(a: A, b: A) -> A:
    """Return the matrix of the products of the elements of two vectors."""
    if a.ndim != 1 or b.ndim != 1:
        raise ValueError(f"outer: needs two vectors, not shapes {a.shape} and {b.shape}")
    return elementwise(type(a), MULTIPLY, views.insert_axes(a, (1,)), b)


def tensordot(a: A, b: A, axes: Any) -> A:
    """Sum the products over pairs of axes: the last and the first `axes`, or those it lists."""
    summed_a, summed_b = _paired_axes(axes, a.shape, b.shape)
    kept_a = tuple(axis for axis in range(a.ndim) if axis not in summed_a)
    kept_b = tuple(axis for axis in range(b.ndim) if axis not in summed_b)
    left, right = _as_matrix(a, kept_a, summed_a), _as_matrix(b, summed_b, kept_b)
    shape = a._layout.select(kept_a).shape + b._layout.select(kept_b).shape
    return views.reshape("tensordot", products.matmul("tensordot", left, right), shape)._as_result()


def _paired_axes(axes: Any, a: Shape, b: Shape) -> tuple[Shape, Shape]:
    if isinstance(axes, tuple | list):
        if len(axes) != 2:
            raise ValueError(f"tensordot: axes must be a number or a pair, not {axes}")
        of_a, of_b = to_axes("tensordot", axes[0], len(a)), to_axes("tensordot", axes[1], len(b))
    else:
        count = to_integer("tensordot", "axes", axes)
        if not 0 <= count <= min(len(a), len(b)):
            raise ValueError(f"tensordot: cannot sum over {count} axes of shapes {a} and {b}")
        of_a, of_b = tuple(range(len(a) - count, len(a))), tuple(range(count))
    if [a[axis] for axis in of_a] != [b[axis] for axis in of_b]:
        raise ValueError(f"tensordot: axes {of_a} of shape {a} do not match {of_b} of shape {b}")
    return of_a, of_b


def _as_matrix(x: A, rows: Shape, columns: Shape) -> A:
    sizes = [math.prod(x.shape[axis] for axis in axes) for axes in (rows, columns)]
    return views.reshape("tensordot", views.permute(x, rows + columns), sizes)


def chain(arrays: Sequence[A]) -> A:
    """Multiply matrices with the fewest operations. The first and the last may be vectors."""
    first, *middle, last = arrays
    if any(x.ndim != 2 for x in middle) or not {first.ndim, last.ndim} <= {1, 2}:
        shapes = ", ".join(str(x.shape) for x in arrays)
        raise np.linalg.LinAlgError(f"multi_dot: needs matrices, not shapes {shapes}")
    sides = [math.prod(first.shape[:-1]), *(x.shape[0] for x in arrays[1:])]
    sides.append(math.prod(last.shape[1:]))

    @functools.cache
    def cheapest(start: int, stop: int) -> tuple[int, int]:
        """Return the cost of the product of `arrays[start:stop]`, and where to cut it in two."""
        area = sides[start] * sides[stop]
        costs = [
            (cheapest(start, cut)[0] + cheapest(cut, stop)[0] + area * sides[cut], cut)
            for cut in range(start + 1, stop)
        ]
        return min(costs, default=(0, start))

    def product(start: int, stop: int) -> A:
        cut = cheapest(start, stop)[1]
        if cut == start:
            return arrays[start]
        return products.matmul("multi_dot", product(start, cut), product(cut, stop))

    return product(0, len(arrays))


def planes(function: str, x: A, axis1: int, axis2: int) -> A:
    """Return a view of `x` as a stack of matrices, whose rows and columns are those two axes."""
    if x.ndim < 2:
        raise ValueError(f"{function}: needs at least two dimensions, not shape {x.shape}")
    return views.moveaxis(function, x, (axis1, axis2), (-2, -1))


def diagonal(function: str, x: A, offset: Any) -> A:
    """Return a read-only view of a diagonal of each matrix."""
    check_matrices(function, x)
    view = views.diagonal(x, to_integer(function, "offset", offset))
    return views.broadcast_to(function, view, view.shape)


@remembered
def trace(x: A, offset: Any, dtype: DTypeLike) -> A:
    """Return the sum of a diagonal of each matrix."""
    held = reductions.accumulated_dtype("trace", x, dtype)
    return reductions.sum(diagonal("trace", x, offset), -1, held, keepdims=False)
