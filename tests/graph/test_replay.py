"""How few launches a compiled function makes, and that it still gives NumPy's values."""

import numpy as np
import pytest

import clarray as xp
from clarray._graph import trace
from tests.graph.support import launched
from tests.support import assert_equal, random


def check(program, *hosts):
    """Return the kernels of a compiled program, having checked its result and its arguments."""
    arrays = [xp.asarray(x) if isinstance(x, np.ndarray) else x for x in hosts]
    result, kernels = launched(xp.compile(program), xp, *arrays)
    expected = program(np, *hosts)
    for ours, numpys in zip([result, *arrays], [expected, *hosts], strict=True):
        if isinstance(numpys, np.ndarray):
            assert_equal(ours, numpys)
    return kernels


def test_steps_come_together_behind_launches_that_do_not_need_them(device):
    def program(module, x, table):
        for i in range(4):
            table[:, i] = table[i] = (x[i] @ x)[:4]
        return table

    kernels = check(program, random((200, 200), "int32"), random((4, 4), "int32"))
    assert kernels.count("steps") == 1
    assert kernels[-1] == "steps"


@pytest.mark.parametrize("needs", ["result", "input"])
def test_a_launch_waits_for_the_steps_that_it_needs(device, needs):
    def program(module, x, table):
        y = x + x
        for i in range(3):
            if needs == "result":
                x[0] = y[i] - x[1]
                y = x[::-1] + x
            else:
                table[i] = y[i, :4]
                y += x
        return y

    check(program, random((200, 200), "int32"), random((4, 4), "int32"))


def test_repeats_are_read_where_they_came_from(device):
    def program(module, coarse, fine):
        for axis in (0, 1, 2):
            coarse = module.repeat(coarse, 2, axis)
        return module.concatenate([coarse, fine], -1)

    kernels = check(program, random((4, 5, 6, 40), "int32"), random((8, 10, 12, 35), "int32"))
    assert len(kernels) == 2


def test_a_product_stores_a_sum_that_is_read_twice(device):
    def program(module, x, w):
        x = x + w @ x
        return x + w @ x

    kernels = check(program, random(200, "int32"), random((200, 200), "int32"))
    assert kernels == ["fused matmul, add"] * 2


def test_small_reductions_over_axes_that_lie_apart_are_steps(device):
    def program(module, x):
        return x[:, 1:3, 2:4].max((1, 2))[::-1] + x[:, :3, :2].min((1, 2))

    assert check(program, random((3, 5, 5, 6), "int32")) == ["steps"]


def test_a_float_is_worked_out_once_however_often_it_is_used(monkeypatch):
    @xp.compile
    def scale(x, factor):
        for i in range(1, 9):
            x[i] = x[i - 1] * (factor / 2) + i

    counts, evaluate = [], trace.Formulas.evaluate
    monkeypatch.setattr(
        trace.Formulas,
        "evaluate",
        lambda self, x: counts.append(len(self.steps)) or evaluate(self, x),
    )
    for factor in (2.0, -0.5, 2.0):
        x, host = xp.ones(9, dtype="float32"), np.ones(9, "float32")
        scale(x, factor)
        scale.__wrapped__(host, factor)
        assert_equal(x, host)
    assert scale.traces == 1
    assert max(counts) == 2
