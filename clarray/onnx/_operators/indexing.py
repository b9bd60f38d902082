"""Gathering, scattering, searching and sorting."""

from typing import Any

import numpy as np

import clarray as xp
from clarray import nn
from clarray.onnx._operators.table import Number, Tensor, Value, operator
from clarray.onnx._values import along, is_float, kept_on_device, note_wait, to_axis, widened

_REDUCTIONS = {"none": None, "add": xp.add, "mul": xp.multiply, "max": xp.maximum}
_REDUCTIONS |= {"min": xp.minimum, "mean": xp.add}


@operator("Gather")
def gather(x: Tensor, indices: Value, *, axis: int, ns: Any) -> Any:
    before = (slice(None),) * to_axis(axis, x.ndim)
    if not isinstance(indices, xp.CLArray) and indices.ndim == 0:
        return x[(*before, indices.item(), ...)]
    if ns is np and type(indices) is np.ndarray:
        return x[(*before, indices)]
    return kept_on_device(x)[(*before, kept_on_device(indices))]


def _element_index(x: Any, indices: Any, axis: int) -> tuple[Any, ...]:
    """Return the index of the elements that `indices` picks along an axis."""
    if indices.ndim != x.ndim:
        raise ValueError("the indices must have the rank of the data")
    axis = to_axis(axis, x.ndim)
    return tuple(
        indices if each == axis else along(xp.arange(size), each, x.ndim)
        for each, size in enumerate(indices.shape)
    )


@operator("GatherElements")
def gather_elements(x: Tensor, indices: Tensor, *, axis: int) -> Any:
    return x[_element_index(x, indices, axis)]


@operator("GatherND")
def gather_nd(x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Any:
    batches = (along(xp.arange(x.shape[at]), at, indices.ndim - 1) for at in range(batch_dims))
    return x[(*batches, *xp.unstack(indices, axis=-1))]


def _scattered(x: Any, index: tuple[Any, ...], updates: Any, reduction: str) -> Any:
    if reduction == "mean":
        wide = widened(x) if is_float(x.dtype) else x.astype(f"{x.dtype.kind}8")
        sums = _scattered(wide, index, updates, "add")
        counts = _scattered(xp.ones_like(wide), index, 1, "add")
        return (sums / counts if is_float(x.dtype) else sums // counts).astype(x.dtype)
    result = x.copy()
    if (function := _REDUCTIONS[reduction]) is None:
        result[index] = updates
    else:
        note_wait()
        function.at(result, index, updates)
    return result


@operator("ScatterElements", "Scatter", reduction=_REDUCTIONS)
def scatter_elements(
    x: Tensor, indices: Tensor, updates: Tensor, *, axis: int, reduction: str = "none"
) -> Any:
    return _scattered(x, _element_index(x, indices, axis), updates, reduction)


@operator("ScatterND", reduction=_REDUCTIONS)
def scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none") -> Any:
    return _scattered(x, xp.unstack(indices, axis=-1), updates, reduction)


@operator("TensorScatter", mode=("linear", "circular"))
def tensor_scatter(
    cache: Tensor, update: Tensor, starts: Tensor = None, *, axis: int, mode: str
) -> Any:
    result = cache.copy()
    places = xp.arange(update.shape[axis]) + (0 if starts is None else starts[:, None])
    places = places % cache.shape[axis] if mode == "circular" else places
    batches = xp.arange(cache.shape[0])[:, None]
    xp.moveaxis(result, axis, 1)[batches, places] = xp.moveaxis(update, axis, 1)
    return result


@operator("OneHot")
def one_hot(indices: Tensor, depth: Number, values: Tensor, *, axis: int) -> Any:
    indices, depth = xp.expand_dims(indices.astype(np.int64), axis=axis), int(depth)
    classes = along(xp.arange(depth), axis, indices.ndim)
    return xp.where((indices == classes) | (indices + depth == classes), values[1], values[0])


@operator("ReverseSequence", batch_axis=(0, 1), time_axis=(0, 1))
def reverse_sequence(x: Tensor, lengths: Tensor, *, batch_axis: int, time_axis: int) -> Any:
    x = xp.moveaxis(x, time_axis, 0)
    times = xp.arange(x.shape[0])[:, None]
    sources = xp.where(times < lengths, lengths - 1 - times, times)
    return xp.moveaxis(x[sources, xp.arange(x.shape[1])], 0, time_axis)


@operator("TopK")
def top_k(x: Tensor, k: Number, *, axis: int, largest: int = 1, sorted: int = 1) -> Any:
    return tuple(nn.top_k(x, k, axis=axis, largest=bool(largest)))


@operator("NonZero")
def nonzero(x: Tensor, *, ns: Any) -> Any:
    if ns is xp:
        note_wait()
    return ns.stack(ns.nonzero(ns.atleast_1d(x)))[: x.ndim].astype(np.int64, copy=False)


@operator("Compress")
def compress(x: Tensor, condition: Tensor, *, axis: int | None = None) -> Any:
    note_wait()
    return xp.compress(condition, x, axis=axis)


@operator("Unique")
def unique(x: Tensor, *, axis: int | None = None, sorted: int) -> Any:
    note_wait()
    values, firsts, inverse, counts = xp.unique(x, True, True, True, axis=axis)
    inverse = inverse.reshape(-1)
    if sorted:
        return values, firsts, inverse, counts
    order = xp.argsort(firsts)
    values = xp.take(values, order, axis=axis or 0)
    return values, firsts[order], xp.argsort(order)[inverse], counts[order]
