"""Telling and asking between which values an array's integers lie, so that no check need wait."""

from typing import Any

import numpy as np
import numpy.typing as npt

from clarray._graph import bounds
from clarray._graph.trace import current_trace
from clarray._graph.window import window_of
from clarray._ops.core.base import A, Array

# Looking through more at each upload would cost more than the one wait that it might save.
_MOST_LOOKED_AT = 1 << 16


def learn(x: A, low: int, high: int) -> A:
    """Return `x`, whose integers lie from `low` to `high` once its latest operation has run."""
    if current_trace() is None:
        layout, memory = x._layout, x._memory
        first, last = layout.extent
        has_no_gaps = layout.is_contiguous
        where = range(x._offset + first, x._offset + last + 1) if has_no_gaps else None
        entry = bounds.Known(memory, (layout, x._offset, where), low, high)
        window = window_of(x._device)
        with window.queue.lock:
            bounds.remember(memory.loan, entry, window.latest())
    return x


def learn_from(x: A, values: npt.NDArray[Any], is_index: bool = False) -> A:
    """Return `x`, a new copy of `values`. Unless it `is_index`, only likely ones are looked at."""
    is_likely = is_index or (values.size <= _MOST_LOOKED_AT and values.itemsize >= 4)
    if values.dtype.kind in "iu" and values.size and is_likely:
        if values.size == 1:
            return learn(x, values.item(), values.item())
        learn(x, int(np.minimum.reduce(values, None)), int(np.maximum.reduce(values, None)))
    return x


def of(x: Array) -> tuple[int, int] | None:
    """Return values that no integer of `x` is below or above, if the host knows any."""
    memory, own = x._memory, x._layout
    loan = memory.loan
    if id(loan) not in bounds.known or current_trace() is not None:
        return None
    x._device._queue.flush()
    entry = bounds.known.get(id(loan))
    if entry is None or entry.memory() is not memory or loan.block.shared:
        return None
    layout, offset, where = entry.elements
    if layout != own or offset != x._offset:
        is_inside = where is not None and all(x._offset + end in where for end in own.extent)
        if not is_inside or layout.dtype != own.dtype:
            return None
    return entry.low, entry.high
