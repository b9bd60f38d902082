"""What changes behind the graph's back: other libraries, signal handlers and Python's state."""

import itertools
import sys

import numpy as np
import pytest

import clarray as xp


def _floats(size=4):
    return xp.asarray(np.arange(size, dtype=np.float32))


def test_indices_and_masks_that_pyopencl_writes_are_looked_at_again():
    x, ids, mask = _floats(), xp.asarray([0, 1]), xp.asarray([True, False, False, False])
    their_ids, their_mask = xp.to_pyopencl(ids), xp.to_pyopencl(mask)
    assert (x[ids].tolist(), x[mask].tolist(), x[ids[1, ...]].item()) == ([0, 1], [0], 1)
    their_ids.set(np.array([9, 2]))
    their_mask.set(np.ones(4, bool))
    assert (x[mask].tolist(), x[ids[1, ...]].item()) == ([0, 1, 2, 3], 2)
    with pytest.raises(IndexError, match="index 9"):
        x[ids]


def test_a_fused_function_leaves_no_work_waiting_on_memory_that_pyopencl_has():
    shared = xp.ones(4, dtype=xp.float32)
    theirs = xp.to_pyopencl(shared)

    @xp.fuse
    def twice(x):
        y = x + shared
        theirs.set(np.full(4, 10, np.float32))
        return y + shared

    assert twice(_floats()).tolist() == [11, 12, 13, 14]


def test_a_signal_handler_that_strikes_in_a_flush_sees_all_earlier_work():
    x, seen = _floats(), []

    def handle_at(line):
        lines = itertools.count(1)

        def trace(frame, event, _):
            if event == "line" and next(lines) == line:
                seen.append((x.tolist(), (_floats() + 1).tolist()))
            return trace

        return trace

    for line in itertools.count(1):
        x += _floats() + 1
        earlier = sys.gettrace()
        sys.settrace(handle_at(line))
        try:
            xp.synchronize()
        finally:
            sys.settrace(earlier)
        expected = [n + line * (n + 1) for n in range(4)]
        assert x.tolist() == expected
        if not seen:
            break
        assert seen.pop() == (expected, [1, 2, 3, 4])
    assert line > 10
