"""softmax and log_softmax."""

import functools
from collections.abc import Hashable
from typing import Any

import numpy as np

from clarray._graph.operation import Recipe, operation_of
from clarray._kernels.codegen.expression import variable
from clarray._kernels.softmax.softmax import plan_softmax, split_beta
from clarray._ops.core import copying
from clarray._ops.core.base import A
from clarray._ops.core.promotion import floating
from clarray._ops.core.remembering import remembered
from clarray._ops.core.running import submit
from clarray._ops.quantized import softmax as quantized
from clarray._runtime.launch import Plan
from clarray._types.dtypes import value_dtype
from clarray._types.layout import Axes, Shape, dense_like, to_axes, to_real
from clarray._types.quantized import QuantizedDType
from clarray._types.records import record_of

_LARGEST_BETA = float(np.finfo(np.float32).max)
_SMALLEST_BETA = float(np.finfo(np.float32).smallest_normal)


@remembered
def softmax(function: str, x: A, axis: Axes, beta: Any, log: bool) -> A:
    """Return exp(beta * x) over its sum along `axis`, or the logarithm of that."""
    if record_of(x.dtype).is_complex:
        raise TypeError(f"{function} is not defined for {x.dtype}")
    axes = () if x.ndim == 0 and axis in (0, -1) else to_axes(function, axis, x.ndim)
    factor = to_real(function, "beta", beta)
    if not (factor == 0 or _SMALLEST_BETA <= abs(factor) <= _LARGEST_BETA):
        raise ValueError(
            f"{function}: beta must be a finite number in float32's range, not {beta!r}"
        )
    if isinstance(x.dtype, QuantizedDType) and not log:
        return quantized.softmax(x, x.dtype, axes, factor)
    x = copying.cast(x, floating(x.dtype, x._device))
    out = x._allocate(x._device, dense_like([x._layout], x.shape, x.dtype))
    scalars = split_beta(factor, x.dtype)
    recipe = Recipe(
        x._device._traits,
        function,
        load=variable("x0", x.dtype),
        inputs={"x0": x._layout},
        out=out._layout,
        engine=functools.partial(_engine, axes, log),
        store=variable("total", value_dtype(x.dtype)),
        settings=tuple(scalars),
    )
    submit(x._device, operation_of(recipe), {"x0": x, "out": out, **scalars})
    return out


def _engine(axes: Shape, log: bool, recipe: Recipe, like: Hashable) -> Plan:
    assert recipe.load is not None
    store = None if recipe.store and recipe.store.name == "total" else recipe.store
    return plan_softmax(
        recipe.traits,
        recipe.load,
        recipe.inputs,
        axes,
        recipe.out,
        log,
        store=store,
        store_inputs=recipe.extras,
        like=like,
        label=recipe.label,
    )
