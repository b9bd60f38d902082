"""Listing, reading and writing the elements that a dense mask picks. It is written out for speed.

A mask is counted once, with a wait, and the counts serve until its memory is written.
"""

from typing import Any, NamedTuple

import numpy as np

from clarray._graph.modes import modes
from clarray._graph.operation import Operation
from clarray._graph.trace import current_trace
from clarray._kernels.codegen.planning import cached
from clarray._kernels.indexing.masks import Action, plan_count, plan_masked, room_for
from clarray._ops.core import bounds, copying
from clarray._ops.core.base import A, Array
from clarray._ops.core.running import Shortcut
from clarray._runtime.device import Device
from clarray._runtime.pool import Memory
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import Layout, dense

_SCALARS = ("elements",)


class _Trues(NamedTuple):
    """A mask that has been counted."""

    layout: Layout
    offset: int
    room: int
    # The scalars of a launch.
    elements: tuple[Any]
    # Of each part, and the shape of a list of them all.
    counts: Memory
    shape: tuple[int]


def is_dense(x: Layout, mask: Layout) -> bool:
    """Tell whether `mask` is bools for each element of `x`, and neither is empty or has gaps."""
    is_alike = mask.dtype == dtypes.BOOL and mask.shape == x.shape and 0 not in x.shape
    return is_alike and mask.is_contiguous and x.is_contiguous


def positions(mask: A, total: int | None = None) -> A:
    """Return the positions of the true elements. Given their `total`, it does not wait."""
    trues = _count(mask, total)
    out = mask._allocate(mask._device, Layout(trues.shape, (1,), dtypes.INT64))
    if trues.shape[0]:
        call = _prepare_move(mask._device, trues.room, "list", dtypes.INT64)
        loans = mask._memory.loan, trues.counts.loan, out._memory.loan
        call.submit((call.operation, loans, (mask._offset, 0, 0), trues.elements))
    return bounds.learn(out, 0, mask.size - 1)


def compress(x: A, mask: Array) -> A:
    """Return `x[mask]`, if that `is_dense`."""
    trues, dtype = _count(mask), x._layout.dtype
    out = x._allocate(x._device, Layout(trues.shape, (1,), dtype))
    if trues.shape[0]:
        _move("compress", x, mask, trues, out)
        if limits := bounds.of(x):
            bounds.learn(out, *limits)
    return out


def spread(x: Array, mask: Array, values: Array) -> None:
    """Do `x[mask] = values` in the same way, for a vector of values. Nothing may overlap `x`."""
    trues, (shape, strides, _, _) = _count(mask), values._layout
    if shape != trues.shape:
        raise ValueError(f"assignment: cannot put values of shape {shape} into shape {trues.shape}")
    if shape[0]:
        _move("spread", values if strides == (1,) else copying.copy(values), mask, trues, x)


def known_count(mask: Array) -> int | None:
    """Return how many elements of a mask are true, if a trace has it from the host."""
    trace = current_trace()
    return None if trace is None else trace.counts.get(mask._memory.loan)


def _move(action: Action, x: Array, mask: Array, trues: _Trues, out: Array) -> None:
    call = _prepare_move(x._device, trues.room, action, x._layout.dtype)
    loans = x._memory.loan, mask._memory.loan, trues.counts.loan, out._memory.loan
    call.submit((call.operation, loans, (x._offset, mask._offset, 0, out._offset), trues.elements))


def _count(mask: Array, total: int | None = None) -> _Trues:
    known, layout, offset = bounds.facts(mask), mask._layout, mask._offset
    trues = known.trues
    if trues is not None and trues.offset == offset and trues.layout == layout:
        return trues
    device, size = mask._device, mask.size
    room, elements = room_for(size), (np.int64(size),)
    call = _prepare_count(device, room)
    counts = call.window.allocate(call.nbytes) if modes else call.allocate()
    call.submit((call.operation, (mask._memory.loan, counts.loan), (offset, 0), elements))
    trace = current_trace() if modes and total is None else None
    if trace and (total := known_count(mask)) is None:
        trace.refuse_read()
    if total is None:
        found = np.empty(call.layout.shape, np.int64)
        device._queue.read(counts, 0, found)
        total = found.item() if found.size == 1 else int(np.add.reduce(found))
    known.trues = trues = _Trues(layout, offset, room, elements, counts, (total,))
    return trues


@cached
def _prepare_count(device: Device, room: int) -> Shortcut:
    parts, plan = plan_count(device._traits, room)
    layouts = {"mask": dense((room,), dtypes.BOOL), "counts": dense((parts,), dtypes.INT64)}
    return Shortcut(device, Operation(device._traits, layouts, _SCALARS, plan), layouts["counts"])


@cached
def _prepare_move(device: Device, room: int, action: Action, dtype: DType) -> Shortcut:
    # The list's length is no part of the operation.
    whole, listed = dense((room,), dtype).stored, dense((0,), dtype).stored
    layouts = {
        "x0": listed if action == "spread" else whole,
        "mask": dense((room,), dtypes.BOOL),
        "counts": _prepare_count(device, room).layout,
        "out": whole if action == "spread" else listed,
    }
    if action == "list":
        del layouts["x0"]
    plan = plan_masked(device._traits, room, action, dtype.itemsize)
    return Shortcut(device, Operation(device._traits, layouts, _SCALARS, plan), listed)
