"""Sizes that keep changing get the plans that each would get alone, with little Python."""

import sys

import numpy as np
import pytest

import clarray as xp
from clarray._graph import keeping, modes, schedule
from clarray._graph.trace import Deferred, Trace, current_trace
from clarray._graph.window import Window
from clarray._ops.core import any_size
from clarray._ops.linalg import methods
from clarray._types.layout import dense
from tests.support import random

GPU = {"is_cpu": False, "vector_bytes": 16, "max_group_size": 256, "wide_index_from": 2**30}
HOPPER = GPU | {"vendor": "nvidia", "ptx_capability": 90, "compute_units": 132}
HOPPER |= {"max_group_size": 1024, "local_memory": 48 << 10}
# In steps and in leaps, across the sizes at which planners change their minds.
SIZES = [*range(40, 76), *range(19), *range(250, 262), *range(900, 5000, 232)]

CALLS = {
    "addmm": lambda new, n: xp.addmm(new(64), new(8, 5000)[:, :n], new(5000, 64)[:n], alpha=n),
    "deep product": lambda new, n: new(130, n) @ new(n, 140),
    "scores": lambda new, n: new(3, 3, 64) @ new(3, 5000, 64)[:, :n].mT,
    "vector": lambda new, n: new(n) @ new(n, n + 1),
    "conv": lambda new, n: xp.conv1d(new(2, n + 3, 16), new(3, 16, 32), padding=1),
    "attention": lambda new, n: xp.nn.attention(
        new(6, 1, 64), *[new(2, 5000, 64)[:, :n]] * 2, causal=True
    ),
    "softmax": lambda new, n: xp.softmax(new(9, n)),
    "mean": lambda new, n: new(n, 40).mean(axis=0),
    "argmax": lambda new, n: new(5, n + 1).argmax(axis=1),
    "cumsum": lambda new, n: new(4, n).cumsum(axis=1),
    "arithmetic": lambda new, n: new(n, 7).T * 2 - new(5000)[5000 - n :],
    "concat": lambda new, n: xp.concat([new(3, n, 8), new(3, 1, 8)], axis=1),
    "roll": lambda new, n: xp.roll(new(6, n), 5, axis=1),
}


def described(node):
    """All that decides what a node computes, and how it is fused or joined."""
    operation, _, offsets, scalars = node
    plan, recipe = operation.plan, operation.recipe
    values = [each.sample if type(each) is Deferred else each for each in scalars]
    return (
        (plan.launches, plan.scratch, plan.order, operation.starts, offsets, values),
        (operation.layouts, operation.kind, operation.row, operation.items, operation.seconds),
        recipe and (recipe._replace(engine=None), recipe.plan().launches),
    )


def record(overrides, call, dtype):
    """Return what the calls would launch on a device that has planned nothing yet."""
    real, recorded = xp.default_device(), []
    device = real._posing_as(real._traits._replace(**overrides))

    def new(*shape):
        return xp.CLArray._on(device, dense(shape, np.dtype(dtype)), trace.stand_in())

    for size in SIZES:
        trace = Trace()
        with modes.using(trace):
            result = call(new, size)
        recorded.append((result._layout, [*map(described, trace.nodes)]))
    return recorded


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    ("overrides", "dtype"),
    [({}, "float32"), (GPU, "float32"), (HOPPER, "float16")],
    ids=["own", "gpu", "hopper"],
)
def test_written_functions_give_the_planners_own_results(monkeypatch, overrides, dtype, name):
    monkeypatch.setattr(methods, "builds", lambda *_: True)
    write, written = any_size._write_function, []
    monkeypatch.setattr(
        any_size, "_write_function", lambda *given: written.append(write(*given)) or written[-1]
    )
    quick = record(overrides, CALLS[name], dtype)
    assert written
    assert all(written)
    monkeypatch.setattr(any_size, "_write_function", lambda *_: None)
    assert quick == record(overrides, CALLS[name], dtype)


COMPOSED = {
    "rows": lambda new, n: xp.nn.layer_norm(new(1, n, 384), new(384), new(384)),
    "columns": lambda new, n: xp.nn.rms_norm(new(n + 1, n + 1), new(n + 1)),
    "groups": lambda new, n: xp.nn.group_norm(new(2, n + 1, 32), 4),
    "rope": lambda new, n: xp.nn.rope(new(4, n, 64), new(n, 32), new(n, 32)),
}


@pytest.mark.parametrize("name", COMPOSED)
@pytest.mark.parametrize("overrides", [{}, HOPPER], ids=["own", "hopper"])
def test_written_functions_give_the_same_fused_nodes(monkeypatch, overrides, name):
    real, submit, nodes = xp.default_device(), Window.submit, []

    def note(window, node, *rest):
        return submit(window, node, *rest) if current_trace() else nodes.append(described(node))

    def submitted():
        device = real._posing_as(real._traits._replace(**overrides))
        for size in SIZES[:-12]:
            COMPOSED[name](lambda *shape: xp.empty(shape, dtype=xp.float32, device=device), size)
        return [nodes.pop() for _ in nodes[:]]

    monkeypatch.setattr(Window, "submit", note)
    quick = submitted()
    assert len(quick) > len(SIZES) // 2
    monkeypatch.setattr(any_size, "_write_function", lambda *_: None)
    assert quick == submitted()


def test_a_norm_of_more_and_more_rows_is_seldom_fused_afresh(monkeypatch):
    fuse, fused = schedule.fuse_steps, []
    monkeypatch.setattr(schedule, "fuse_steps", lambda *given: fused.append(1) or fuse(*given))
    x, weight = random((200, 72)), random(72, seed=1)
    unit = (x - x.mean(1, float, keepdims=True)) / np.sqrt(x.var(1, float, keepdims=True) + 1e-5)
    on_device = xp.asarray(x), xp.asarray(weight)
    for rows in range(100, 200):
        result = xp.nn.layer_norm(on_device[0][:rows], on_device[1])
        np.testing.assert_allclose(result, unit[:rows] * weight, atol=1e-5)
    assert len(fused) < 50


def test_new_lengths_share_what_is_derived_from_weights(monkeypatch):
    monkeypatch.setattr(methods, "builds", lambda *_: True)
    real, derivations = xp.default_device(), set()
    device = real._posing_as(real._traits._replace(**HOPPER))

    def new(*shape):
        return xp.CLArray._on(device, dense(shape, np.dtype("int8")), trace.stand_in())

    def note(window, operation, *rest):
        derivations.add(operation)
        return trace.stand_in(), False

    monkeypatch.setattr(keeping, "obtain", note)
    counts = []
    for rows in range(65, 100):
        for depth, columns in ((384, 1536), (1536, 384)):
            with modes.using(trace := Trace()):
                a, b = new(rows, depth), new(depth, columns)
                a.view(xp.qasymm8_signed(1, 3)) @ b.view(xp.qasymm8_signed(1, 0))
        counts.append(len(derivations))
    assert counts[-1] == counts[0] > 0


def test_a_depth_that_grows_stays_on_the_quick_path(device):
    c, a, b = random(24), random((8, 250), seed=1), random((250, 24), seed=2)
    on_device, calls = [*map(xp.asarray, (c, a, b))], []
    for depth in range(131, 250):
        operands = on_device[0], on_device[1][:, :depth], on_device[2][:depth]
        calls.append(0)

        def count(frame, event, argument):
            calls[-1] += event == "call"

        sys.setprofile(count)
        result = xp.addmm(*operands)
        sys.setprofile(None)
        expected = c + a[:, :depth].astype(float) @ b[:depth]
        np.testing.assert_allclose(result, expected, atol=1e-4)
    assert np.median(calls) < 60


def test_sizes_that_do_not_match_are_still_refused():
    for depth in range(20, 60):
        xp.ones((2, depth), dtype=xp.float32) @ xp.ones((depth, 40), dtype=xp.float32)
    with pytest.raises(ValueError, match=r"matmul: shapes \(2, 61\) and \(62, 40\)"):
        xp.ones((2, 61), dtype=xp.float32) @ xp.ones((62, 40), dtype=xp.float32)


def test_a_planner_that_needs_plain_numbers_is_asked_each_time():
    @any_size.cached_for_any_size
    def plan(layout):
        (size,) = layout.shape
        return size**2 if layout.dtype == np.int8 else [*range(size)]

    for size in range(100):
        assert plan(dense((size,), np.dtype("int8"))) == size * size
        assert plan(dense((size,), np.dtype("bool"))) == [*range(size)]
