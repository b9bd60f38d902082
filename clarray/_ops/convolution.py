"""Convolutions over one to three spatial axes."""

import math
import numbers
from typing import Any

import numpy as np

from clarray import _dtypes as dtypes
from clarray._dtypes import DType, DTypeLike
from clarray._kernels import scalar_ops
from clarray._kernels.expression import apply, cast, variable
from clarray._kernels.gemm import plan_convolution, product_of
from clarray._kernels.planning import cached
from clarray._kernels.pool import WindowFold, plan_pool
from clarray._kernels.windows import Windows
from clarray._layout import Layout, to_integer, to_shape
from clarray._ops import copying, views
from clarray._ops import windows as geometry
from clarray._ops.base import A, Array
from clarray._ops.host import as_arrays
from clarray._ops.promotion import floating, promote, requested_dtype
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits


def convolve(
    function: str,
    rank: int,
    cls: type[A],
    operands: tuple[Any, Any, Any, Any],
    options: geometry.WindowOptions,
    groups: int,
    activation: Any,
    out_dtype: DTypeLike,
) -> A:
    """Return the cross-correlation; `operands` are x, w, the bias and the channel scales."""
    stride, padding, dilation, rounding, layout = options
    optional = zip(("bias", "channel_scales"), operands[2:], strict=True)
    given = {name: each for name, each in optional if each is not None}
    x, w, *rest = as_arrays(function, cls, *operands[:2], *given.values())
    vectors = dict(zip(given, rest, strict=True))
    channels_first = geometry.is_channels_first(function, layout, rank)
    described = f"x of shape {x.shape} and w of shape {w.shape} in layout {layout}"
    if x.ndim != rank + 2 or w.ndim != rank + 2:
        raise ValueError(f"{function}: x and w need {rank + 2} axes each, not {described}")
    if channels_first:
        x, w = geometry.channels_to_last(x), views.permute(w, (*range(2, w.ndim), 1, 0))
    groups = to_integer(function, "groups", groups)
    filters = w.shape[-1]
    if groups < 1 or x.shape[-1] != groups * w.shape[-2] or filters % groups:
        raise ValueError(
            f"{function}: with groups={groups}, x needs that many times the input channels of w, "
            f"and w a multiple of that many filters; they are {described}"
        )
    for name, vector in vectors.items():
        if vector.shape != (filters,):
            raise ValueError(f"{function}: {name} must have shape ({filters},), not {vector.shape}")
    windows = geometry.make_windows(
        function, x.shape[1:-1], w.shape[:-2], stride, padding, dilation, rounding
    )
    dtype, result = _dtypes(function, [x, w, *vectors.values()], out_dtype)
    held = dtypes.value_dtype(dtype)
    bounds = _activation_bounds(function, activation, held)
    shape = to_shape(function, (x.shape[0], *windows.counts, filters))

    out = copying.empty(type(x), shape, result, x._device)
    if "bias" not in vectors:
        vectors["bias"] = copying.full(function, type(x), (), 0, dtype, x._device)
    scattered = x.shape[-1] > 1 and abs(x._layout.strides[-1]) > 1
    # Every pixel is read once for each tap, so bringing its channels together soon pays.
    image = copying.copy(x) if scattered else x
    arrays = {
        "a": geometry.in_five_axes(image),
        "b": views.reshape(function, w, (windows.taps * w.shape[-2], filters)),
        **vectors,
        "out": out._view((math.prod(shape[:-1]), filters), (filters, 1)),
    }
    layouts = tuple((name, array._layout) for name, array in arrays.items())
    plan = _plan(x._device._traits, layouts, held, windows.in_three_axes(), groups, function)
    x._device._queue.run(plan, {**arrays, **bounds})
    return geometry.channels_to_first(out) if channels_first else out


def _dtypes(function: str, arrays: list[A], out_dtype: DTypeLike) -> tuple[DType, DType]:
    """Return the dtype to compute in, and that of the result."""
    first: Array = arrays[0]
    common = floating(promote(first._device, *(array.dtype for array in arrays)), first._device)
    result = common if out_dtype is None else requested_dtype(function, out_dtype, first._device)
    if common.kind != "f" or result.kind != "f":
        raise TypeError(f"{function} computes and returns real floats, not {common} into {result}")
    return promote(first._device, common, result), result


def _activation_bounds(function: str, activation: Any, dtype: DType) -> dict[str, np.generic]:
    if activation is None or (isinstance(activation, str) and activation == "relu"):
        activation = (None if activation is None else 0, None)
    is_pair = isinstance(activation, tuple | list) and len(activation) == 2
    if is_pair and all(bound is None or isinstance(bound, numbers.Real) for bound in activation):
        low = -math.inf if activation[0] is None else activation[0]
        high = math.inf if activation[1] is None else activation[1]
        if low <= high:
            return {"low": dtype.type(low), "high": dtype.type(high)}
    raise ValueError(
        f'{function}: activation must be None, "relu" or (lo, hi) with lo <= hi, not {activation!r}'
    )


@cached
def _plan(
    traits: Traits,
    named: tuple[tuple[str, Layout], ...],
    held: DType,
    windows: Windows,
    groups: int,
    label: str,
) -> Plan:
    layouts = dict(named)
    value = {name: cast(variable(name, layout.dtype), held) for name, layout in named}
    total = product_of(held)
    if "channel_scales" in layouts:
        epilogue = apply(scalar_ops.MULTIPLY_ADD, total, value["channel_scales"], value["bias"])
    else:
        epilogue = apply(scalar_ops.ADD, total, value["bias"])
    epilogue = apply(scalar_ops.MAXIMUM, epilogue, variable("low", held))
    epilogue = apply(scalar_ops.MINIMUM, epilogue, variable("high", held))
    out = layouts["out"]
    for name in layouts.keys() - {"a", "b", "out"}:
        layouts[name] = layouts[name].broadcast(out.shape)
    if groups == out.shape[1] == layouts["a"].shape[-1]:
        step = apply(scalar_ops.MULTIPLY_ADD, value["a"], value["b"], total)
        return plan_pool(traits, WindowFold(step, 0, epilogue), layouts, windows, label)
    return plan_convolution(traits, epilogue, layouts, windows, groups, label)
