"""Reading one element. Loops read many of one array, so the host keeps the page around the last."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clarray._graph import bounds
from clarray._graph.operation import Node
from clarray._graph.window import Window
from clarray._ops.core.base import Array
from clarray._runtime.forking import Drivers
from clarray._runtime.pool import Memory

_PAGE_BYTES = 4096
# How many nodes back the copying of an element is looked for.
_LOOK_BACK = 4


def read(x: Array) -> Any:
    """Return the only element of `x`, which is not quantized, as a NumPy scalar."""
    queue, dtype = x._device._queue, x._layout.dtype
    window = queue.window
    if window is not None and not (queue.late_checks or Drivers.inherited):
        loan, nodes = x._memory.loan, window.latest(_LOOK_BACK)
        for at in range(len(nodes) - 1, -1, -1):
            operation, loans, offsets, _ = nodes[at]
            if loan not in loans:
                continue
            recipe = operation.recipe
            is_copy = len(loans) == 2 and loans[0] is not loan and recipe and recipe.is_move
            if is_copy and not recipe.out.shape and offsets[1] == x._offset:
                origin = loans[0]()
                if origin is not None and recipe.out.dtype.itemsize == dtype.itemsize:
                    value = _from_page(window, origin, offsets[0], dtype, nodes[at:])
                    if value is not None:
                        return value
            break
    return queue.read_element(x._memory, x._offset, dtype)


def _from_page(
    window: Window, memory: Memory, offset: int, dtype: Any, nodes: Sequence[Node]
) -> Any:
    """Return the element that the first of the latest `nodes` copies, unless that can change."""
    queue, loan, byte = window.queue, memory.loan, offset * dtype.itemsize
    start = byte - byte % _PAGE_BYTES
    window.note_writes()
    known = bounds.about(memory)
    page = known.page
    if page is None:
        if loan.block.shared or any(loan in bounds.written_by(node) for node in nodes):
            return None
        queue.flush()
    if page is None or page[0] != start:
        found = np.empty(min(_PAGE_BYTES, loan.block.buffer.size - start), np.uint8)
        queue.read_settled(memory, start, found)
        known.page = page = start, found
    return np.ndarray((), dtype, page[1], byte - start)[()]
