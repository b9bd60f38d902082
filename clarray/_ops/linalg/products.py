"""Matrix products."""

import functools
import math
import numbers
from collections.abc import Hashable
from typing import Any

from clarray._graph.operation import Operation, Recipe, operation_of
from clarray._kernels.codegen import scalar_ops
from clarray._kernels.codegen.expression import Expression, apply, cast, variable
from clarray._kernels.codegen.planning import cached
from clarray._kernels.codegen.quantized import Scalars
from clarray._kernels.gemm import quantized_products
from clarray._kernels.gemm.gemm import ZeroPoints, plan_matmul, product_of
from clarray._kernels.gemm.gemm_problem import Method
from clarray._kernels.gemm.gemm_tiny import are_many_and_tiny
from clarray._kernels.gemm.gemm_vector import is_vector_product
from clarray._kernels.reduce.reduce import plain_fold
from clarray._ops.core import copying
from clarray._ops.core.base import A, Array, check_writeable, may_overlap, same_device
from clarray._ops.core.promotion import kernel_scalar, on_device, promote, requested_dtype
from clarray._ops.core.remembering import Varying, remembered
from clarray._ops.core.running import submit
from clarray._ops.linalg.methods import operation_on, precision
from clarray._ops.quantized import products as quantized
from clarray._ops.reduce import reductions
from clarray._ops.shape import views
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.dtypes import DType, DTypeLike
from clarray._types.layout import Layout, Shape, broadcast_shapes, broadcasts_to, to_real
from clarray._types.quantized import QuantizedDType
from clarray._types.records import record_of
from clarray._types.sizes import derive

# A result this small, or a vector, goes to the reduction engine as a sum of products.
_LARGEST_UNTILED = 32


def matmul(function: str, a: A, b: A, *options: Any, **keywords: Any) -> A:
    """Return `a @ b`, with NumPy's rules for vectors and batches; see `_matmul` for the options."""
    return _matmul(function, precision.get(), a, b, *options, **keywords)


@remembered
def _matmul(
    function: str,
    method: Method,
    a: A,
    b: A,
    out: A | None = None,
    out_dtype: DTypeLike = None,
    channel_scales: A | None = None,
) -> A:
    product = _Product(function, method, a, b)
    check_channel_scales(function, channel_scales, b.shape)
    if quantized.involves_codes(a, b, out, out_dtype):
        vectors = {} if channel_scales is None else {"channel_scales": channel_scales}
        return product.of_codes(out, out_dtype, vectors)
    if channel_scales is not None:
        product.dtype = promote(product.device, product.dtype, channel_scales.dtype)
    result = product.result_dtype(out, out_dtype)
    held = dtypes.value_dtype(product.dtype)
    if channel_scales is not None:
        scales = copying.cast(channel_scales, held)
        sums = cast(product_of(held), held)
        epilogue = apply(scalar_ops.MULTIPLY, sums, variable("channel_scales", held))
        return product.tiled(epilogue, out, result, {"channel_scales": scales})
    if out is None and product.is_thin:
        return product.summed(product.factors(held), result)
    return product.tiled(cast(product_of(product.dtype), product.dtype), out, result, {})


def check_channel_scales(function: str, channel_scales: Array | None, shape: Shape) -> None:
    """Require one scale for each column of a right operand of `shape`, if there are any."""
    columns = shape[-1:] if len(shape) > 1 else (1,)
    if channel_scales is not None and channel_scales.shape != columns:
        raise ValueError(
            f"{function}: channel_scales must have shape {columns}, one for each column "
            f"of {shape}, not {channel_scales.shape}"
        )


def addmm(
    c: A,
    a: A,
    b: A,
    beta: Any,
    alpha: Any,
    out: A | None = None,
    out_dtype: DTypeLike = None,
    channel_scales: A | None = None,
) -> A:
    """Return `alpha * channel_scales * (a @ b) + beta * c`. If beta is 0, `c` is not read."""
    alpha = 1 if type(alpha) is float and alpha == 1 else to_number("alpha", alpha)
    beta = 1 if type(beta) is float and beta == 1 else to_number("beta", beta)
    dtype = a._layout.dtype
    is_uniform = out is out_dtype is None and dtype is b._layout.dtype is c._layout.dtype
    is_plain = is_uniform and not isinstance(dtype, QuantizedDType)
    if not is_plain and quantized.involves_codes(c, a, b, out, out_dtype):
        return _addmm(precision.get(), c, a, b, beta, alpha, out, out_dtype, channel_scales)
    factors = beta and Varying((beta,)), Varying((alpha,))
    return _addmm(precision.get(), c, a, b, *factors, out, out_dtype, channel_scales)


@remembered
def _addmm(
    method: Method,
    c: A,
    a: A,
    b: A,
    beta: Any,
    alpha: Any,
    out: A | None,
    out_dtype: DTypeLike,
    channel_scales: A | None,
) -> A:
    factors = {"alpha": alpha, "beta": beta}
    same_device("addmm", c, a, b)
    # Only the types of the factors decide the dtype.
    samples = (getattr(x, "sample", x) for x in (alpha, beta))
    product = _Product("addmm", method, a, b, c.dtype, *samples)
    if not broadcasts_to(c.shape, product.result_shape):
        raise ValueError(
            f"addmm: c of shape {c.shape} does not broadcast to {product.result_shape}, "
            f"the shape of the product of {a.shape} and {b.shape}"
        )
    check_channel_scales("addmm", channel_scales, b.shape)
    vectors = {} if channel_scales is None else {"channel_scales": channel_scales}
    if factors["beta"] == 0:
        c = copying.full("addmm", type(c), (), 0, c.dtype, c._device)
    if quantized.involves_codes(c, a, b, out, out_dtype):
        return product.of_codes(out, out_dtype, vectors, c, **factors)
    if channel_scales is not None:
        product.dtype = promote(product.device, product.dtype, channel_scales.dtype)
    result = product.result_dtype(out, out_dtype)
    held = dtypes.value_dtype(product.dtype)
    scalars = {name: kernel_scalar("addmm", value, held) for name, value in factors.items()}
    is_summed = out is None and product.is_thin and not vectors
    sums = variable("total", held) if is_summed else cast(product_of(held), held)
    if channel_scales is not None:
        vectors["channel_scales"] = copying.cast(channel_scales, held)
        sums = apply(scalar_ops.MULTIPLY, sums, variable("channel_scales", held))
    scaled = apply(scalar_ops.MULTIPLY, variable("alpha", held), sums)
    addend = cast(variable("c", c.dtype), held)
    epilogue = apply(scalar_ops.MULTIPLY_ADD, variable("beta", held), addend, scaled)
    if not is_summed:
        return product.tiled(epilogue, out, result, {"c": c} | vectors, **scalars)
    whole = views.insert_axes(views.broadcast_to("addmm", c, product.result_shape), product.dropped)
    c = views.insert_axes(whole, (whole.ndim - 1,))
    return product.summed(product.factors(held), result, epilogue, c=c, **scalars)


def to_number(name: str, value: Any) -> complex:
    """Return a factor as a Python number; one that is whole does not make integers floats."""
    if type(value) is int or (type(value) is float and not value.is_integer()):
        return value
    number = value.item() if getattr(value, "shape", None) == () else value
    if not isinstance(number, float | numbers.Complex):
        raise TypeError(f"addmm: {name} must be a number, not {value!r}")
    if not isinstance(number, int | float | complex):
        number = to_real("addmm", name, number)
    if isinstance(number, float) and number.is_integer() and abs(number) < 2**53:
        return int(number)
    return number


class _Product:
    """Two checked operands, as stacks of matrices."""

    def __init__(self, function: str, method: Method, a: Any, b: Any, *others: Any) -> None:
        self.function, self.method = function, method
        self.device = same_device(function, a, b)
        if not a.ndim or not b.ndim or a.shape[-1] != b.shape[max(b.ndim - 2, 0)]:
            raise ValueError(f"{function}: shapes {a.shape} and {b.shape} cannot be multiplied")
        try:
            batch = broadcast_shapes(function, a.shape[:-2], b.shape[:-2])
        except ValueError:
            raise ValueError(
                f"{function}: the batch axes of shapes {a.shape} and {b.shape} do not broadcast"
            ) from None
        self.dtype = on_device(
            dtypes.common_dtype(function, a.dtype, b.dtype, *others), self.device
        )
        self.a = views.insert_axes(a, (0,)) if a.ndim == 1 else a
        self.b = views.insert_axes(b, (1,)) if b.ndim == 1 else b
        self.shape: Shape = (*batch, self.a.shape[-2], self.b.shape[-1])
        # The axes of `shape` that a vector operand leaves out of the result.
        self.dropped = (len(batch),) * (a.ndim == 1) + (len(batch) + 1,) * (b.ndim == 1)
        self.result_shape = tuple(
            n for axis, n in enumerate(self.shape) if axis not in self.dropped
        )

    @property
    def is_thin(self) -> bool:
        """Whether the result would leave most of a tile idle."""
        if is_vector_product(self.device._traits, self.a._layout, self.b._layout):
            return False
        rows, columns = self.shape[-2:]
        if derive(min, rows, columns) == 1:
            return True
        sizes = math.prod(self.shape), columns, self.a.shape[-1]
        return rows * columns <= _LARGEST_UNTILED and not are_many_and_tiny(*sizes)

    def chosen_dtype(self, out: Array | None, out_dtype: DTypeLike, default: DType) -> DType:
        """Check `out` and `out_dtype`, and return the dtype of the result."""
        function = self.function
        result = default if out is None else out.dtype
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
        return result

    def result_dtype(self, out: Array | None, out_dtype: DTypeLike) -> DType:
        """Return the `chosen_dtype` of plain operands, and widen `dtype` to suit it."""
        result = self.chosen_dtype(out, out_dtype, self.dtype)
        if not dtypes.can_cast(self.dtype, result, "same_kind"):
            raise TypeError(f"{self.function}: a {self.dtype} product cannot be stored as {result}")
        # A wider result is computed at its own width, so that int8 operands can give int32 sums.
        differs = dtypes.value_dtype(self.dtype) != dtypes.value_dtype(result)
        if differs or record_of(result).is_integer:
            self.dtype = promote(self.device, self.dtype, result)
        return result

    def of_codes(
        self, out: Any, out_dtype: DTypeLike, vectors: dict[str, Any], c: Any = None, **factors: Any
    ) -> Any:
        """Compute a product that has a quantized operand or result."""
        function, a, b = self.function, self.a, self.b
        addend = {} if c is None else {"c": c}
        default = quantized.default_result(function, a, b, *addend.values())
        result = self.chosen_dtype(out, out_dtype, default)
        terms = quantized.make_terms(function, a, b, a.shape[-1], result, vectors, c, **factors)
        if out is None and self.is_thin and not addend and not vectors:
            finish, fixed = quantized_products.epilogue(function, terms, "total")
            scalars = Scalars(fixed)
            steps = quantized_products.factors(scalars, terms, ("x0", "x1"))
            codes = self.summed(steps, dtypes.storage_dtype(result), finish, **scalars)
            return codes._as(result)._as_result()
        epilogue, scalars = quantized_products.epilogue(function, terms)
        others = addend | quantized.prepare_vectors(terms, vectors)
        return self.tiled(epilogue, out, result, others, terms.zero_points, **scalars)

    def factors(self, held: DType) -> list[Expression]:
        """Return the factors of plain operands, for `summed`."""
        return [cast(variable(name, x.dtype), held) for name, x in (("x0", self.a), ("x1", self.b))]

    def summed(
        self,
        factors: list[Expression],
        result: DType,
        finish: Expression | None = None,
        /,
        **others: Any,
    ) -> Any:
        """Sum the product of `factors`, which read `x0` and `x1`, in the reduction engine."""
        depth = self.a.shape[-1]
        shape = (*self.shape[:-1], depth, self.shape[-1])
        a = views.broadcast_to(self.function, views.insert_axes(self.a, (self.a.ndim,)), shape)
        b = views.insert_axes(self.b, (self.b.ndim - 2,))
        load = apply(scalar_ops.MULTIPLY, *factors)
        # The kernels for larger products also add along the depth in one chain.
        fold = plain_fold(scalar_ops.ADD, load.dtype, 0)._replace(needs_tree=False)
        axes = (len(shape) - 2,)
        total = reductions.reduce(
            self.function,
            fold,
            load,
            axes,
            False,
            result,
            finish,
            x0=a._codes,
            x1=b._codes,
            **others,
        )
        return views.remove_axes(total, self.dropped)._as_result()

    def tiled(
        self,
        epilogue: Expression,
        out: Any,
        result: DType,
        others: dict[str, Any],
        zero_points: ZeroPoints = None,
        /,
        **scalars: Any,
    ) -> Any:
        """Compute `epilogue` of the product in the tiled kernel; it may read `others`."""
        if out is None:
            out = copying.empty(type(self.a), self.result_shape, result, self.device)
        batch = self.shape[:-2]
        operands = {"out": views.insert_axes(out, self.dropped) if self.dropped else out}
        for name, x in (("a", self.a), ("b", self.b)):
            operands[name] = copying.copy(x) if may_overlap(x, out) else x
        for name, x in others.items():
            # The one scale of a vector has no axis in the result.
            shape = self.result_shape if name == "c" else self.shape
            whole = views.broadcast_to(self.function, copying.safe_to_read(x, out), shape)
            operands[name] = views.insert_axes(whole, self.dropped) if name == "c" else whole
        layouts = tuple((name, x._layout.stored) for name, x in operands.items())
        described = (epilogue, layouts, batch, self.function, zero_points)
        operation = operation_on(self.device, self.method, _operation, *described)
        submit(self.device, operation, operands | scalars)
        return out


@cached
def _operation(
    traits: Traits,
    method: Method,
    epilogue: Expression,
    layouts: tuple[tuple[str, Layout], ...],
    batch: Shape,
    label: str,
    zero_points: ZeroPoints,
) -> Operation:
    extras = {name: layout.broadcast(batch + layout.shape[-2:]) for name, layout in sorted(layouts)}
    factors, out = {name: extras.pop(name) for name in "ab"}, extras.pop("out")
    engine = functools.partial(_engine, zero_points, method)
    return operation_of(Recipe(traits, label, None, factors, out, engine, epilogue, extras))


def _engine(zero_points: ZeroPoints, method: Method, recipe: Recipe, like: Hashable) -> Plan:
    assert recipe.store is not None
    layouts = {**recipe.inputs, **recipe.extras, "out": recipe.out}
    settings = recipe.label, zero_points, method, recipe.prologues
    return plan_matmul(recipe.traits, recipe.store, layouts, *settings)
