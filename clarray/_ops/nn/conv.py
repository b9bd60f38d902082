"""conv1d, conv2d and conv3d."""

import dataclasses
import functools
import math
import numbers
from collections.abc import Hashable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from clarray._graph.operation import Operation, Recipe, operation_of
from clarray._kernels.codegen import scalar_ops
from clarray._kernels.codegen.expression import Expression, apply, cast, variable
from clarray._kernels.codegen.planning import cached
from clarray._kernels.codegen.quantized import Scalars
from clarray._kernels.conv.conv_cpu import depthwise_tile
from clarray._kernels.conv.windows import Windows
from clarray._kernels.elementwise.elementwise import plan_elementwise
from clarray._kernels.gemm import quantized_products
from clarray._kernels.gemm.gemm import ZeroPoints, plan_conv3d, product_of
from clarray._kernels.gemm.gemm_problem import Method
from clarray._kernels.gemm.gemm_tensor import padded_channels
from clarray._kernels.pool.pool import WindowFold, plan_pool
from clarray._ops.core import copying
from clarray._ops.core.base import A, Array
from clarray._ops.core.host import as_arrays
from clarray._ops.core.promotion import floating, promote, requested_dtype
from clarray._ops.core.remembering import remembered
from clarray._ops.core.running import derived, submit
from clarray._ops.linalg.methods import operation_on, precision
from clarray._ops.nn import windows as geometry
from clarray._ops.quantized import products as quantized
from clarray._ops.shape import views
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.dtypes import DType, DTypeLike
from clarray._types.layout import Layout, dense, reshaped_strides, to_integer, to_real, to_shape
from clarray._types.records import record_of

_Named: TypeAlias = dict[str, Any]
_Bounds: TypeAlias = tuple[float, float]

_SHAPES = "x of shape {} and w of shape {} in layout {}"


class _Arithmetic(NamedTuple):
    """What the kernels compute, apart from where the windows lie."""

    # The two factors of a term, from `a` and `b`, for the depthwise kernel.
    factors: tuple[Expression, ...]
    epilogue: Expression
    zero_points: ZeroPoints = None


def conv(function: str, rank: int, cls: type[A], *arguments: Any) -> A:
    """Return the cross-correlation of `x` with `w`; see `_conv` for the arguments."""
    return _conv(function, precision.get(), rank, cls, *arguments)


@remembered
def _conv(
    function: str,
    method: Method,
    rank: int,
    cls: type[A],
    x: Any,
    w: Any,
    bias: Any,
    channel_scales: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    rounding: str,
    layout: str,
    groups: int,
    activation: Any,
    out_dtype: DTypeLike,
) -> A:
    optional = (("bias", bias), ("channel_scales", channel_scales))
    given = {name: each for name, each in optional if each is not None}
    x, w, *rest = as_arrays(function, cls, x, w, *given.values())
    vectors = dict(zip(given, rest, strict=True))
    channels_first = geometry.is_channels_first(function, layout, rank)
    describe = functools.partial(_SHAPES.format, x.shape, w.shape, layout)
    if x.ndim != rank + 2 or w.ndim != rank + 2:
        raise ValueError(f"{function}: x and w need {rank + 2} axes each, not {describe()}")
    if channels_first:
        x, w = geometry.channels_to_last(x), views.permute(w, (*range(2, w.ndim), 1, 0))
    groups = to_integer(function, "groups", groups)
    filters = w.shape[-1]
    if groups < 1 or x.shape[-1] != groups * w.shape[-2] or filters % groups:
        raise ValueError(
            f"{function}: with groups={groups}, x needs that many times the input channels of w, "
            f"and w a multiple of that many filters; they are {describe()}"
        )
    for name, vector in vectors.items():
        if vector.shape != (filters,):
            raise ValueError(f"{function}: {name} must have shape ({filters},), not {vector.shape}")
    windows = geometry.make_windows(
        function, x.shape[1:-1], w.shape[:-2], stride, padding, dilation, rounding
    )
    bounds = _activation_bounds(function, activation)
    shape = to_shape(function, (x.shape[0], *windows.counts, filters))

    prepare = _prepare_codes if quantized.involves_codes(x, w, out_dtype) else _prepare_floats
    result, arithmetic, vectors, scalars = prepare(function, x, w, vectors, bounds, out_dtype)
    out = copying.empty(type(x), shape, result, x._device)
    channels = w.shape[-2]
    if groups == 1:
        work = out.size * windows.taps * x.shape[-1]
        channels = padded_channels(x._device._traits, x.dtype, w.dtype, x.shape[-1], work)
        if channels > x.shape[-1]:
            x = _widened(x, channels)
    scattered = x.shape[-1] > 1 and abs(x._layout.strides[-1]) > 1
    # Every pixel is read once for each tap, so bringing its channels together soon pays.
    image = copying.copy(x) if scattered else x
    arrays = {
        "a": geometry.in_five_axes(image),
        "b": _as_matrix(w, channels),
        **vectors,
        "out": out._view((math.prod(shape[:-1]), filters), (filters, 1)),
    }
    layouts = tuple((name, array._layout.stored) for name, array in arrays.items())
    settings = (arithmetic, windows.in_three_axes(), groups, function)
    operation = operation_on(x._device, method, _operation, layouts, *settings)
    submit(x._device, operation, {**arrays, **scalars})
    return geometry.channels_to_first(out) if channels_first else out


def _widened(x: A, channels: int) -> A:
    """Return `x` with more channels, of zeros. Filling whole vectors is quicker than edges."""
    wide = copying.full("pad", type(x), (*x.shape[:-1], channels), 0, x.dtype, x._device)
    copying.transfer(views.narrow(wide, x.ndim - 1, 0, x.shape[-1]), x)
    return wide


def _as_matrix(w: A, channels: int) -> A:
    """Return the weights with a column for each filter, and so many channels for each tap."""
    shape = (math.prod(w.shape[:-2]) * channels, w.shape[-1])
    strides = reshaped_strides(w._layout, shape) if channels == w.shape[-2] else None
    if strides is not None:
        return w._view(shape, strides)
    plan = _plan_matrix(w._device._traits, w._layout.stored, channels)
    zero = np.array(getattr(w.dtype, "zero_point", 0)).astype(dtypes.bits_dtype(w.dtype))[()]
    return derived(plan, {"x0": w}, dense(shape, w.dtype), x1=zero)


@cached
def _plan_matrix(traits: Traits, w: Layout, channels: int) -> Plan:
    w = w._replace(dtype=dtypes.bits_dtype(w.dtype))
    wide = dense((*w.shape[:-2], channels, w.shape[-1]), w.dtype)
    narrow = wide._replace(shape=w.shape)
    copy = plan_elementwise(traits, variable("x0", w.dtype), {"x0": w}, narrow, "copy")
    if wide == narrow:
        return copy
    return plan_elementwise(traits, variable("x1", w.dtype), {}, wide, "fill") + copy


def _prepare_codes(
    function: str, x: Array, w: Array, vectors: _Named, bounds: _Bounds, out_dtype: DTypeLike
) -> tuple[DType, _Arithmetic, _Named, _Named]:
    """Return the result's dtype, the arithmetic, and the vectors and scalars that it reads."""
    result = quantized.default_result(function, x, w)
    if out_dtype is not None:
        result = requested_dtype(function, out_dtype, x._device)
    depth = math.prod(w.shape[:-1])
    terms = quantized.make_terms(function, x, w, depth, result, vectors, bounds=bounds)
    epilogue, fixed = quantized_products.epilogue(function, terms)
    scalars = Scalars(fixed)
    factors = tuple(quantized_products.factors(scalars, terms, ("a", "b")))
    vectors = quantized.prepare_vectors(terms, vectors)
    return result, _Arithmetic(factors, epilogue, terms.zero_points), vectors, scalars


def _prepare_floats(
    function: str, x: Array, w: Array, vectors: _Named, bounds: _Bounds, out_dtype: DTypeLike
) -> tuple[DType, _Arithmetic, _Named, _Named]:
    """Do as `_prepare_codes` does, where neither operand nor the result is quantized."""
    dtype, result = _dtypes(function, [x, w, *vectors.values()], out_dtype)
    held = dtypes.value_dtype(dtype)
    vectors = {
        name: copying.cast(vector, held) if record_of(vector.dtype).is_quantized else vector
        for name, vector in vectors.items()
    }
    given = tuple((name, array.dtype) for name, array in {"a": x, "b": w, **vectors}.items())
    scalars = {"low": held.type(bounds[0]), "high": held.type(bounds[1])}
    return result, _float_arithmetic(given, held), vectors, scalars


@cached
def _float_arithmetic(given: tuple[tuple[str, DType], ...], held: DType) -> _Arithmetic:
    value = {name: cast(variable(name, dtype), held) for name, dtype in given}
    epilogue = product_of(held)
    if "channel_scales" in value:
        epilogue = apply(scalar_ops.MULTIPLY, epilogue, value["channel_scales"])
    if "bias" in value:
        epilogue = apply(scalar_ops.ADD, epilogue, value["bias"])
    epilogue = apply(scalar_ops.MAXIMUM, epilogue, variable("low", held))
    epilogue = apply(scalar_ops.MINIMUM, epilogue, variable("high", held))
    return _Arithmetic((value["a"], value["b"]), epilogue)


def _dtypes(function: str, arrays: list[Array], out_dtype: DTypeLike) -> tuple[DType, DType]:
    """Return the dtype to compute in, and that of the result."""
    first = arrays[0]
    common = floating(promote(first._device, *(array.dtype for array in arrays)), first._device)
    result = common if out_dtype is None else requested_dtype(function, out_dtype, first._device)
    if not record_of(common).is_float or not record_of(result).is_float:
        raise TypeError(f"{function} computes and returns real floats, not {common} into {result}")
    return promote(first._device, common, result), result


def _activation_bounds(function: str, activation: Any) -> _Bounds:
    if activation is None or (isinstance(activation, str) and activation == "relu"):
        activation = (None if activation is None else 0, None)
    is_pair = isinstance(activation, tuple | list) and len(activation) == 2
    if is_pair and all(bound is None or isinstance(bound, numbers.Real) for bound in activation):
        low = -math.inf if activation[0] is None else activation[0]
        high = math.inf if activation[1] is None else activation[1]
        if low <= high:
            return to_real(function, "lo", low), to_real(function, "hi", high)
    raise ValueError(
        f'{function}: activation must be None, "relu" or (lo, hi) with lo <= hi, not {activation!r}'
    )


@cached
def _operation(
    traits: Traits,
    method: Method,
    named: tuple[tuple[str, Layout], ...],
    arithmetic: _Arithmetic,
    windows: Windows,
    groups: int,
    label: str,
) -> Operation:
    others = dict(named)
    inputs, out = {name: others.pop(name) for name in "ab"}, others.pop("out")
    extras = {name: layout.broadcast(out.shape) for name, layout in others.items()}
    engine = functools.partial(_engine, method, arithmetic, windows, groups)
    # The depthwise kernel reads the scalars of the factors, such as their zero points.
    read = (name for factor in arithmetic.factors for name in factor.variables())
    settings = tuple(dict.fromkeys(name for name in read if name not in inputs))
    recipe = Recipe(traits, label, None, inputs, out, engine, arithmetic.epilogue, extras, settings)
    return operation_of(recipe)


def _engine(
    method: Method,
    arithmetic: _Arithmetic,
    windows: Windows,
    groups: int,
    recipe: Recipe,
    like: Hashable,
) -> Plan:
    (factors, _, zero_points), epilogue = arithmetic, recipe.store
    assert epilogue is not None
    traits, label = recipe.traits, recipe.label
    layouts = {**recipe.inputs, **recipe.extras, "out": recipe.out}
    is_depthwise = not recipe.prologues and groups == recipe.out.shape[1] == layouts["a"].shape[-1]
    if is_depthwise and not depthwise_tile(traits, windows, layouts["a"], factors[0].dtype):
        step = apply(scalar_ops.MULTIPLY_ADD, *factors, variable("product", factors[0].dtype))
        plan = plan_pool(traits, WindowFold(step, 0, epilogue), layouts, windows, label)
        # This kernel takes no epilogue but the convolution's own.
        return dataclasses.replace(plan, order=epilogue)
    settings = label, zero_points, method, recipe.prologues
    return plan_conv3d(traits, epilogue, layouts, windows, groups, *settings)
