"""What changes behind the graph's back: other libraries, signal handlers and Python's state."""

import functools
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


@pytest.mark.parametrize("way", ["list", "argument", "call", "method", "attribute", "property"])
def test_names_are_watched_in_functions_that_are_reached_through_objects(way):
    scale, unused = 1, 0

    class Layer:
        def __call__(self, x):
            return x * scale

        def forward(self, x):
            return self.inner(x)

        def inner(self, x):
            return x * scale

        @property
        def factor(self):
            return scale

        def other(self):
            return unused

    class Model:
        def __init__(self):
            self.layers = [Layer()]

        def run(self, x):
            return self.layers[0](x)

    layer, steps = Layer(), [lambda x: x * scale]
    function, *more = {
        "list": [lambda x: steps[0](x) + 0],
        "argument": [lambda x, given: given[0](x), steps],
        "call": [layer],
        "method": [layer.forward],
        "attribute": [Model().run],
        "property": [lambda x: x * layer.factor],
    }[way]
    compiled = xp.compile(function)
    assert compiled(_floats(), *more).tolist() == [0, 1, 2, 3]
    scale = 2
    assert compiled(_floats(), *more).tolist() == [0, 2, 4, 6]
    unused = 1
    compiled(_floats(), *more)
    assert compiled.traces == 2


def test_the_globals_of_a_decorated_function_are_watched(monkeypatch):
    compiled = xp.compile(xp.fuse(lambda x: x + _floats()))
    assert compiled(0).tolist() == [0, 1, 2, 3]
    monkeypatch.setitem(globals(), "_floats", lambda: xp.ones(2))
    assert compiled(0).tolist() == [1, 1]


def test_defaults_and_the_arguments_of_a_partial_are_watched():
    scales = [1]

    def scaled(x, given=scales):
        return x * given[0]

    functions = scaled, functools.partial(lambda x, given: x * given[0], given=scales)
    compiled = [*map(xp.compile, functions)]
    for scales[0] in (1, 2):
        assert [each(_floats())[1].item() for each in compiled] == scales * 2


def test_an_error_of_arithmetic_that_is_caught_holds_for_that_float_alone():
    @xp.compile
    def divided(x, width):
        try:
            return x * (1 / width)
        except ZeroDivisionError:
            return x

    assert divided(_floats(), 0.0).tolist() == [0, 1, 2, 3]
    assert divided(_floats(), 0.5).tolist() == [0, 2, 4, 6]


def test_results_that_can_change_are_not_shared_between_calls():
    x, with_set = _floats(), xp.compile(set)
    with_set().add(1)
    assert with_set() == set()
    with pytest.raises(RuntimeError, match="cannot return a generator"):
        xp.compile(lambda: (x * n for n in range(2)))()


def test_compiled_temporaries_of_many_sizes_share_memory():
    def reverse_tails(x, starts):
        for start in starts:
            x[start:] = x[start:][::-1]

    for starts in (range(0, 4096, 128), range(4096 - 128, -1, -128)):
        x, expected = _floats(4096), np.arange(4096)
        xp.empty_cache()
        before = xp.memory_info().peak
        xp.compile(reverse_tails)(x, starts)
        assert xp.memory_info().peak - before <= 2 * x.nbytes
        reverse_tails(expected, starts)
        assert x.tolist() == expected.tolist()
