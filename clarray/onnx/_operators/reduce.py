"""Reductions and running sums."""

from collections.abc import Callable
from typing import Any

import numpy as np

import clarray as xp
from clarray import special
from clarray.onnx._operators.table import Ints, Number, Tensor, operator
from clarray.onnx._values import along, is_float, to_axis, to_device, widened


def _extreme(x: Any, name: str, **options: Any) -> Any:
    """The maximum of nothing is the lowest value, and the minimum the highest."""
    if not x.size:
        if is_float(x.dtype) or x.dtype == bool:
            ends: Any = (False, True) if x.dtype == bool else (-np.inf, np.inf)
        else:
            ends = np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
        options["initial"] = ends[name == "min"]
    return getattr(x, name)(**options)


def _mean(x: Any, **options: Any) -> Any:
    return x.mean(**options) if x.size else x.sum(**options)


_REDUCTIONS: dict[str, Callable[..., Any]] = {
    "ReduceL1": lambda x, **options: abs(x).sum(**options),
    "ReduceL2": lambda x, **options: xp.sqrt((widened(x) * x).sum(**options)),
    "ReduceLogSum": lambda x, **options: xp.log(widened(x).sum(**options)),
    "ReduceLogSumExp": lambda x, **options: special.logsumexp(to_device(widened(x)), **options),
    "ReduceMax": lambda x, **options: _extreme(x, "max", **options),
    "ReduceMean": _mean,
    "ReduceMin": lambda x, **options: _extreme(x, "min", **options),
    "ReduceProd": lambda x, **options: x.prod(**options),
    "ReduceSum": lambda x, **options: x.sum(**options),
    "ReduceSumSquare": lambda x, **options: (widened(x) * x).sum(**options),
}


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(
        x: Tensor, axes: Ints = None, *, keepdims: int, noop_with_empty_axes: int = 0, ns: Any
    ) -> Any:
        axis = tuple(axes or (() if noop_with_empty_axes else range(x.ndim)))
        wide = widened(x) if ns is np else x
        return function(wide, axis=axis, keepdims=bool(keepdims)).astype(x.dtype, copy=False)

    return apply


def _search(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(x: Tensor, *, axis: int, keepdims: int, select_last_index: int = 0) -> Any:
        if not select_last_index:
            return function(x, axis=axis, keepdims=bool(keepdims))
        return x.shape[axis] - 1 - apply(xp.flip(x, axis=axis), axis=axis, keepdims=keepdims)

    return apply


def _running(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(x: Tensor, axis: Number, *, exclusive: int, reverse: int) -> Any:
        before = (slice(None),) * to_axis(axis, x.ndim)
        direction = (*before, slice(None, None, -1 if reverse else 1))
        result = function(x[direction], axis=axis, dtype=x.dtype, include_initial=bool(exclusive))
        return result[(*before, slice(x.shape[axis]))][direction]

    return apply


for _op, _function in _REDUCTIONS.items():
    operator(_op)(_reduction(_function))
operator("ArgMax")(_search(xp.argmax))
operator("ArgMin")(_search(xp.argmin))
operator("CumSum")(_running(xp.cumulative_sum))
operator("CumProd")(_running(xp.cumulative_prod))


def _over_axis(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(x: Tensor, *, axis: int, version: int) -> Any:
        axis = to_axis(axis, x.ndim)
        if version >= 13 or axis == x.ndim - 1 or not x.size:
            return function(x, axis)
        # Earlier opsets take all the axes from this one on as one.
        return function(x.reshape(*x.shape[:axis], -1), axis).reshape(x.shape)

    return apply


def _hardmax(x: Any, axis: int) -> Any:
    places = along(xp.arange(x.shape[axis]), axis, x.ndim)
    return (places == xp.argmax(x, axis=axis, keepdims=True)).astype(x.dtype)


operator("Softmax")(_over_axis(xp.softmax))
operator("LogSoftmax")(_over_axis(xp.log_softmax))
operator("Hardmax")(_over_axis(_hardmax))
