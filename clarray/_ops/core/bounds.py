"""Telling and asking between which values an array's integers lie, so that no check need wait."""

from typing import Any

import numpy as np
import numpy.typing as npt

from clarray._graph import bounds
from clarray._graph.modes import modes
from clarray._graph.trace import current_trace
from clarray._graph.window import window_of
from clarray._ops.core.base import A, Array

# Looking through more at each upload would cost more than the one wait that it might save.
_MOST_LOOKED_AT = 1 << 16
_MOST_VIEWS = 4


def facts(x: Array) -> bounds.Known:
    """Return what is known of the memory of `x`, as all the operations so far will leave it."""
    queue = x._device._queue
    if (modes and current_trace() is not None) or (
        queue.is_shared and x._memory in queue.in_common
    ):
        return bounds.Known()
    (queue.window or window_of(x._device)).note_writes()
    return bounds.about(x._memory)


def learn(x: A, low: int, high: int, known: bounds.Known | None = None) -> A:
    """Return `x`, whose integers lie from `low` to `high` now, or as of the facts `known`."""
    known = known or facts(x)
    known.bounds = (x._layout, x._offset, (low, high)), *known.bounds[: _MOST_VIEWS - 1]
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
    if id(x._memory.loan) not in bounds.known:
        return None
    own, start = x._layout, x._offset
    for layout, offset, limits in facts(x).bounds:
        if layout == own and offset == start:
            return limits
        if layout.dtype == own.dtype and layout.is_contiguous:
            first, last = own.extent
            if offset <= start + first and start + last < offset + layout.size:
                return limits
    return None
