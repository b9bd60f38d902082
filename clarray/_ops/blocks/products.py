"""Products of an array and the transpose of a block-quantized matrix."""

import functools
import math
from collections.abc import Hashable
from typing import Any

from clarray._graph.operation import Operation, Recipe, operation_of
from clarray._kernels.blocks import block_tensor
from clarray._kernels.blocks.block_product import GPU_LANES, PRODUCT, plan_block_product
from clarray._kernels.blocks.blocks import PARTS
from clarray._kernels.codegen.expression import Expression, apply, cast, variable
from clarray._kernels.codegen.planning import cached
from clarray._kernels.codegen.scalar_ops import MULTIPLY, MULTIPLY_ADD
from clarray._kernels.gemm.gemm_problem import Method
from clarray._ops.blocks import matrices
from clarray._ops.blocks.matrices import BlockMatrix
from clarray._ops.core import copying, host
from clarray._ops.core.base import A, same_device
from clarray._ops.core.delivery import check_out, deliver
from clarray._ops.core.promotion import kernel_scalar, promote, requested_dtype
from clarray._ops.core.remembering import Varying, remembered
from clarray._ops.core.running import submit
from clarray._ops.linalg import products
from clarray._ops.linalg.methods import operation_on, precision
from clarray._ops.shape import views
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.blocks import PANEL, Blocks
from clarray._types.dtypes import FLOAT32, DType, DTypeLike
from clarray._types.layout import Layout, broadcasts_to, round_up
from clarray._types.records import record_of

# Beyond this many rows, a GPU's dense products, with their tensor cores, repay unpacking first.
_MOST_GPU_ROWS = 32
_SLAB_ELEMENTS = 1 << 24


def matmul(cls: type[A], x: Any, w: Any) -> A:
    """Return `x @ w`. For layouts that have been seen, none of the checks is made again."""
    if type(x) is not cls or not w._is_transposed:
        return multiply("matmul", cls, x, w)
    return _matmul(precision.get(), x, *w._parts, *w._blocks)


@remembered
def _matmul(method: Method, x: A, words: A, scales: A, zero_points: A, *sizes: int) -> A:
    # The method is only a part of the key. The product asks for it itself.
    w = BlockMatrix._of(Blocks(*sizes), (words, scales, zero_points), is_transposed=True)
    return multiply("matmul", type(x), x, w)


def multiply(
    function: str,
    cls: type[A],
    x: Any,
    w: Any,
    out: A | None = None,
    out_dtype: DTypeLike = None,
    channel_scales: Any = None,
    c: Any = None,
    beta: Any = 0,
    alpha: Any = 1,
) -> A:
    """Return `alpha * channel_scales * (x @ w) + beta * c`, where one factor is a BlockMatrix."""
    if isinstance(x, BlockMatrix):
        raise TypeError(matrices.refusal(f"{function} with w on the left"))
    if not w._is_transposed:
        raise TypeError(matrices.refusal(f"{function} with w not transposed"))
    check_out(function, cls, out)
    x, channel_scales, c = (
        None if each is None else _as_values(function, cls, each, w)
        for each in (x, channel_scales, c)
    )
    shape = (*x.shape[:-1], w.shape[1])
    if x.shape[-1:] != w.shape[:1]:
        raise ValueError(f"{function}: shapes {x.shape} and {w.shape} cannot be multiplied")
    products.check_channel_scales(function, channel_scales, w.shape)
    if c is not None and not broadcasts_to(c.shape, shape):
        raise ValueError(
            f"{function}: c of shape {c.shape} does not broadcast to {shape}, "
            f"the shape of the product of {x.shape} and {w.shape}"
        )
    others = [each.dtype for each in (channel_scales, c) if each is not None]
    dtype = promote(w.device, x.dtype, *others, alpha, beta) if others else x.dtype
    wanted = dtype if out is None else out.dtype
    if out_dtype is not None:
        wanted = requested_dtype(function, out_dtype, w.device)
    if out is not None and (out.shape, out.dtype) != (shape, wanted):
        raise ValueError(
            f"{function}: out is {out.dtype} of shape {out.shape}, "
            f"but the result is {wanted} of shape {shape}"
        )
    if not dtypes.can_cast(dtype, wanted, "same_kind"):
        raise TypeError(f"{function}: a {dtype} product cannot be stored as {wanted}")
    # Codes are made of float32 sums.
    result = dtypes.dequantized_dtype(wanted)
    is_single = dtypes.value_dtype(dtype) == dtypes.value_dtype(result) == FLOAT32
    traits = w.device._traits
    on_tensor_cores = block_tensor.suits(traits, w._blocks, x.dtype, w._parts[2].dtype)
    most = block_tensor.MOST_ROWS if on_tensor_cores else _MOST_GPU_ROWS
    if is_single and (traits.is_cpu or math.prod(x.shape[:-1]) <= most):
        terms = (c, Varying([beta])) if beta else (None, 0)
        factor = Varying([alpha]) if alpha != 1 else 1
        arguments: list[Any] = [x, *w._parts, *w._blocks, result, channel_scales, factor, *terms]
        product = _unpacking_as_it_goes(function, precision.get(), *arguments)
    else:
        product = _by_slabs(
            function, copying.cast(x, dtype), w, result, channel_scales, alpha, c, beta
        )
    return copying.cast(product, wanted) if out is None else deliver(function, product, out)


def _as_values(function: str, cls: type[A], given: Any, w: BlockMatrix) -> A:
    """Return an operand as an array of floats, which is float32 if it held anything else."""
    x = host.as_array(function, cls, given, w.device)
    same_device(function, x, w._parts[0])
    return x if record_of(x.dtype).is_inexact else copying.cast(x, FLOAT32)


@remembered
def _unpacking_as_it_goes(
    function: str,
    method: Method,
    x: A,
    words: A,
    scales: A,
    zero_points: A,
    rows: int,
    columns: int,
    bits: int,
    group_size: int,
    result: DType,
    channel_scales: A | None,
    alpha: Any,
    c: A | None,
    beta: Any,
) -> A:
    blocks, device = Blocks(rows, columns, bits, group_size), x._device
    shape, count = (*x.shape[:-1], rows), math.prod(x.shape[:-1])
    x = views.reshape(function, x, (count, columns))
    held, alignment = (FLOAT32, 1) if device._traits.is_cpu else (x.dtype, GPU_LANES)
    if block_tensor.suits(device._traits, blocks, held, zero_points.dtype):
        alignment = block_tensor.LANES
    out = copying.empty(type(x), shape, result, device)
    arrays = matrices.named((words, scales, zero_points))
    arrays["x"] = matrices.padded(blocks, x, held, alignment)
    epilogue, scalars = PRODUCT, {}
    for name, each in {"out": out, "channel_scales": channel_scales, "c": c}.items():
        if each is not None:
            whole = views.broadcast_to(function, each, shape)
            arrays[name] = views.reshape(function, whole, (count, rows))
    if channel_scales is not None:
        factors = cast(variable("channel_scales", channel_scales.dtype), FLOAT32)
        epilogue = apply(MULTIPLY, epilogue, factors)
    if type(alpha) is not int or alpha != 1:
        scalars["alpha"] = kernel_scalar(function, alpha, FLOAT32)
        epilogue = apply(MULTIPLY, variable("alpha", FLOAT32), epilogue)
    if c is not None:
        scalars["beta"] = kernel_scalar(function, beta, FLOAT32)
        addend = cast(variable("c", c.dtype), FLOAT32)
        epilogue = apply(MULTIPLY_ADD, variable("beta", FLOAT32), addend, epilogue)
    layouts = tuple((name, each._layout) for name, each in arrays.items())
    operation = operation_on(device, method, _operation, function, blocks, epilogue, layouts)
    submit(device, operation, arrays | scalars)
    return out


@cached
def _operation(
    traits: Traits,
    method: Method,
    label: str,
    blocks: Blocks,
    epilogue: Expression,
    layouts: tuple[tuple[str, Layout], ...],
) -> Operation:
    extras = dict(layouts)
    factors, out = {name: extras.pop(name) for name in ("x", *PARTS)}, extras.pop("out")
    engine = functools.partial(_engine, method, blocks)
    return operation_of(Recipe(traits, label, None, factors, out, engine, epilogue, extras))


def _engine(method: Method, blocks: Blocks, recipe: Recipe, like: Hashable) -> Plan:
    assert recipe.store is not None
    layouts = {**recipe.inputs, **recipe.extras, "out": recipe.out}
    return plan_block_product(recipe.traits, method, blocks, recipe.store, layouts, recipe.label)


def _by_slabs(
    function: str,
    x: A,
    w: BlockMatrix,
    result: DType,
    channel_scales: A | None,
    alpha: Any,
    c: A | None,
    beta: Any,
) -> A:
    """Unpack some rows of `w` at a time to the dtype of `x`, for the dense product."""
    depth, columns = w.shape
    out = copying.empty(type(x), (*x.shape[:-1], columns), result, w.device)
    size = round_up(max(_SLAB_ELEMENTS // max(depth, 1), 1), PANEL)
    for first in range(0, columns, size):
        count = min(size, columns - first)
        slab = views.permute(matrices.unpack_rows(w, x.dtype, count, first), (1, 0))
        part = views.narrow(out, out.ndim - 1, first, count)
        scales = None if channel_scales is None else views.narrow(channel_scales, 0, first, count)
        if c is None:
            products.matmul(function, x, slab, part, None, scales)
        else:
            whole = views.broadcast_to(function, c, out.shape)
            addend = views.narrow(whole, out.ndim - 1, first, count)
            products.addmm(addend, x, slab, beta, alpha, part, None, scales)
        del slab
    return out
