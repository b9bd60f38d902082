"""Matrix products."""

import numbers
from typing import Any

import numpy as np

from clarray import _dtypes as dtypes
from clarray._dtypes import DType, DTypeLike
from clarray._kernels import scalar_ops
from clarray._kernels.expression import Expression, apply, cast, variable
from clarray._kernels.gemm import plan_product, product_of
from clarray._kernels.planning import cached
from clarray._kernels.reduce import plain_fold
from clarray._layout import Layout, Shape, broadcast_shapes, broadcasts_to
from clarray._ops import copying, reductions, views
from clarray._ops.base import A, Array, check_writeable, may_overlap, same_device
from clarray._ops.promotion import kernel_scalar, promote, requested_dtype
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits

# A result this small, or a vector, would leave most of a tile idle: it is a sum of products.
_LARGEST_UNTILED = 32


def matmul(function: str, a: A, b: A, out: A | None = None, out_dtype: DTypeLike = None) -> A:
    """Return `a @ b`, with NumPy's rules for vectors and batches."""
    product = _Product(function, a, b)
    result = product.result_dtype(out, out_dtype)
    rows, columns = product.shape[-2:]
    if out is None and (min(rows, columns) == 1 or rows * columns <= _LARGEST_UNTILED):
        return product.summed(result)
    return product.tiled(cast(product_of(product.dtype), product.dtype), out, result)


def addmm(
    c: A, a: A, b: A, beta: Any, alpha: Any, out: A | None = None, out_dtype: DTypeLike = None
) -> A:
    """Return `alpha * (a @ b) + beta * c` from one kernel. If beta is 0, `c` is not read."""
    factors = {"alpha": _to_number("alpha", alpha), "beta": _to_number("beta", beta)}
    same_device("addmm", c, a, b)
    product = _Product("addmm", a, b, c.dtype, *factors.values())
    if not broadcasts_to(c.shape, product.result_shape):
        raise ValueError(
            f"addmm: c of shape {c.shape} does not broadcast to {product.result_shape}, "
            f"the shape of the product of {a.shape} and {b.shape}"
        )
    result = product.result_dtype(out, out_dtype)
    held = dtypes.value_dtype(product.dtype)
    scalars = {name: kernel_scalar("addmm", value, held) for name, value in factors.items()}
    if factors["beta"] == 0:
        c = copying.full("addmm", type(c), (), 0, c.dtype, c._device)
    scaled = apply(scalar_ops.MULTIPLY, variable("alpha", held), cast(product_of(held), held))
    addend = cast(variable("c", c.dtype), held)
    epilogue = apply(scalar_ops.MULTIPLY_ADD, variable("beta", held), addend, scaled)
    return product.tiled(epilogue, out, result, c, **scalars)


def _to_number(name: str, value: Any) -> complex:
    """Return a factor as a Python number; one that is whole does not make integers floats."""
    number = value.item() if getattr(value, "shape", None) == () else value
    if not isinstance(number, numbers.Complex):
        raise TypeError(f"addmm: {name} must be a number, not {value!r}")
    if isinstance(number, float) and number.is_integer() and abs(number) < 2**53:
        return int(number)
    return number  # type: ignore[return-value]


class _Product:
    """Two checked operands, as stacks of matrices."""

    def __init__(self, function: str, a: Any, b: Any, *others: Any) -> None:
        self.function = function
        self.device = same_device(function, a, b)
        if not a.ndim or not b.ndim or a.shape[-1] != b.shape[max(b.ndim - 2, 0)]:
            raise ValueError(f"{function}: shapes {a.shape} and {b.shape} cannot be multiplied")
        try:
            batch = broadcast_shapes(function, a.shape[:-2], b.shape[:-2])
        except ValueError:
            raise ValueError(
                f"{function}: the batch axes of shapes {a.shape} and {b.shape} do not broadcast"
            ) from None
        self.dtype = promote(self.device, a.dtype, b.dtype, *others)
        self.a = views.insert_axes(a, (0,)) if a.ndim == 1 else a
        self.b = views.insert_axes(b, (1,)) if b.ndim == 1 else b
        self.shape: Shape = (*batch, self.a.shape[-2], self.b.shape[-1])
        # The axes of `shape` that a vector operand leaves out of the result.
        self.dropped = (len(batch),) * (a.ndim == 1) + (len(batch) + 1,) * (b.ndim == 1)
        self.result_shape = tuple(
            n for axis, n in enumerate(self.shape) if axis not in self.dropped
        )

    def result_dtype(self, out: Array | None, out_dtype: DTypeLike) -> DType:
        """Check `out` and `out_dtype`, and return the dtype of the result."""
        function = self.function
        result = self.dtype if out is None else out.dtype
        if out_dtype is not None:
            result = requested_dtype(function, out_dtype, self.device)
        if out is not None:
            same_device(function, self.a, out)
            check_writeable(function, out)
            if (out.shape, out.dtype) != (self.result_shape, result):
                raise ValueError(
                    f"{function}: out is {out.dtype} of shape {out.shape}, "
                    f"but the result is {result} of shape {self.result_shape}"
                )
        if not np.can_cast(self.dtype, result, "same_kind"):
            raise TypeError(f"{function}: a {self.dtype} product cannot be stored as {result}")
        # A wider result is computed at its own width, so that int8 operands can give int32 sums.
        if result.kind in "iu" or dtypes.value_dtype(self.dtype) != dtypes.value_dtype(result):
            self.dtype = promote(self.device, self.dtype, result)
        return result

    def summed(self, result: DType) -> Any:
        """Compute the product in the reduction engine."""
        depth = self.a.shape[-1]
        shape = (*self.shape[:-1], depth, self.shape[-1])
        a = views.broadcast_to(self.function, views.insert_axes(self.a, (self.a.ndim,)), shape)
        b = views.insert_axes(self.b, (self.b.ndim - 2,))
        held = dtypes.value_dtype(self.dtype)
        factors = (cast(variable(name, x.dtype), held) for name, x in (("x0", a), ("x1", b)))
        load = apply(scalar_ops.MULTIPLY, *factors)
        fold = plain_fold(scalar_ops.ADD, held, 0)
        axes = (len(shape) - 2,)
        total = reductions.reduce(self.function, fold, load, axes, False, result, x0=a, x1=b)
        return views.remove_axes(total, self.dropped)

    def tiled(
        self, epilogue: Expression, out: Any, result: DType, c: Any = None, **scalars: Any
    ) -> Any:
        """Compute `epilogue` of the product in the tiled kernel."""
        if out is None:
            out = copying.empty(type(self.a), self.result_shape, result, self.device)
        batch = self.shape[:-2]
        operands = {"out": views.insert_axes(out, self.dropped) if self.dropped else out}
        for name, x in (("a", self.a), ("b", self.b)):
            operands[name] = copying.copy(x) if may_overlap(x, out) else x
        if c is not None:
            c = views.broadcast_to(self.function, copying.safe_to_read(c, out), self.result_shape)
            operands["c"] = views.insert_axes(c, self.dropped)
        layouts = tuple((name, x._layout) for name, x in operands.items())
        plan = _plan(self.device._traits, epilogue, layouts, batch, self.function)
        self.device._queue.run(plan, operands | scalars)
        return out


@cached
def _plan(
    traits: Traits,
    epilogue: Expression,
    layouts: tuple[tuple[str, Layout], ...],
    batch: Shape,
    label: str,
) -> Plan:
    stacks = {name: layout.broadcast(batch + layout.shape[-2:]) for name, layout in sorted(layouts)}
    return plan_product(traits, epilogue, stacks, label)
