"""On NVIDIA's GPUs a replay starts many brief launches as one, which changes no bit."""

import struct
from unittest import mock

import numpy as np
import pytest

import clarray as xp
from clarray import nn
from clarray._graph import chaining, replay
from clarray._kernels.codegen import templates
from clarray._kernels.steps import chain
from clarray._kernels.steps.chain_links import kind_for
from clarray._runtime.launch import Launch
from tests.support import random

on_nvidia = pytest.mark.skipif(
    "not chain.can_chain(xp.default_device()._traits)", reason="needs NVIDIA's driver"
)


def layers(x, weights, table, place, factor):
    """Products, norms, steps and scatters, of one work-group and of many."""
    for number, w in enumerate(weights):
        h = nn.rms_norm(x) @ w.T
        table[place + number] = h[0, :8] * 3
        x = x + nn.silu(h[:, :256]) * h[:, 256:]
        if number == 9:
            x *= factor
    return x


@on_nvidia
@pytest.mark.parametrize("bits", [None, 4])
def test_a_chain_gives_the_bits_of_its_links(monkeypatch, bits):
    weights = [xp.asarray(random((512, 256), seed=seed) / 16, xp.float16) for seed in range(70)]
    weights = [xp.quantize_blocks(w, bits=bits) if bits else w for w in weights]
    rows, results = xp.asarray(random((50, 256)), xp.float16), []
    for can_chain in (chain.can_chain, lambda _: False):
        monkeypatch.setattr(replay, "can_chain", can_chain)
        step = xp.compile(lambda x, table, *rest: layers(x, weights, table, *rest))
        table = xp.zeros((120, 8), dtype=xp.float16)
        # The arguments move, and a float changes.
        found = [step(rows[at : at + 1], table, xp.asarray(at), 1 / (1 + at)) for at in range(50)]
        lines = step.explain(rows[:1], table, xp.asarray(0), 1.0)
        results.append((np.asarray(xp.concat(found)), np.asarray(table), lines))
        step(rows[:1], table, xp.asarray(100), 1.0)
        with pytest.raises(IndexError, match="120"):
            table.tolist()
    (*chained, few), (*apart, many) = results
    assert np.isfinite(apart[0]).all()
    for ours, expected in zip(chained, apart, strict=True):
        np.testing.assert_array_equal(ours, expected)
    assert 10 * few.count("\n") < many.count("\n")


def test_a_link_waits_for_all_the_groups_before_it():
    def link(groups, slots):
        launch = Launch("", "", "", "", (groups * 32,), (32,), (), struct.Struct("q"), b"", ())
        return chain.Link(launch, 0, slots, (0,), (), b"")

    links = [link(5, [1, 2]), link(1, [2]), link(1, [3, 1]), link(4, [3]), link(1, [4])]
    table = chain.table_of(links, [0] * (1 + chain.SLOTS))
    header, rows = np.frombuffer(table, np.int32, 4), 4 * (5 + chain.SLOTS)
    fields = np.frombuffer(table, np.int32, 8 * len(links), rows).reshape(-1, 8)
    _, groups, awaited, arrives, _, _, first_slot, end_slot = fields.T.tolist()
    assert groups == [5, 1, 1, 4, 1]
    # One work-group goes from a link of its own to another with no count.
    assert (awaited, arrives) == ([0, 5, 0, 6, 10], [1, 0, 1, 1, 1])
    assert header[:3].tolist() == [0, 10, 5]
    assert (first_slot, end_slot) == ([1, 3, 3, 4, 4], [3, 3, 4, 4, 5])


def kind_with(lines, others=""):
    source = f"kernel void own(OPERANDS)\n{{\n{lines}\n}}\nkernel void other()\n{{\n{others}\n}}"
    return kind_for(source, "own", 32, 1, False)


def test_a_local_array_becomes_a_pointer():
    source = kind_with("local T a[N + 1][2][M] __attribute__((aligned(16)));").source
    assert (
        "T local (*a)[2][M] = (T local (*)[2][M])LOCAL_ROOM(sizeof(T[N + 1][2][M]), 16);" in source
    )


@pytest.mark.parametrize(
    "lines",
    [
        "local T a[N]\n    __attribute__((aligned(1024)));",
        "local T a[N][N], b[N];",
        "local T a, b;",
        "local T a __attribute__((aligned(16)));",
        "#if GROUP > 1\nlocal\n#endif\nT a[N];",
    ],
)
def test_other_local_memory_keeps_a_whole_program_out(lines):
    assert kind_with(lines) is None
    assert kind_with("", others=lines) is None


def test_tickets_keep_reductions_out():
    source = templates.read("reduce.cl").replace("local uint ticket;", "")
    assert kind_for(source, "reduce", 32, 2, False) is None
    assert kind_for(source.replace("takes_last_ticket", "other"), "reduce", 32, 2, False)


def test_the_driver_is_asked_once_for_a_chain_that_it_refuses():
    queue = mock.Mock(**{"prepare.side_effect": RuntimeError})
    traits, kinds = xp.default_device()._traits, (kind_with(""),)
    assert [chaining._can_build(queue, traits, kinds) for _ in range(2)] == [False, False]
    assert queue.prepare.call_count == 1
