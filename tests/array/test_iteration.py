"""Python's `max`, `min`, `any` and `all` of a long vector, which do not read each element."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

import clarray as xp
from tests.support import random


def results(x):
    return [float(max(x)), float(min(x)), any(x), all(x)]


@pytest.mark.parametrize("changes", [{}, {0: np.nan}, {7: np.nan, 9: 0}, {5: np.inf, 299: -np.inf}])
def test_the_results_are_those_of_going_through_the_elements(changes, unfused):
    x = random(300, "float32")
    x[[*changes]] = [*changes.values()]
    with xp.profile() as ran:
        found = results(xp.asarray(x)[::-1][::-1])
    np.testing.assert_array_equal(found, results(x))
    assert len(ran.kernels) < 30
    assert results(xp.zeros(300, "int32")) == [0, 0, False, False]


def test_arithmetic_in_the_argument_is_not_gone_through(unfused):
    def calls(lib, x):
        held, step = SimpleNamespace(x=x), 2
        found = [max(abs(x[1:] - x[:-1])), min(lib.abs(held.x) * 2), max(x[::step])]
        return [float(each) for each in (*found, any(x > 9), all(-x < 9))]

    x = random(600, "float32")
    with xp.profile() as ran:
        assert calls(xp, xp.asarray(x)) == calls(np, x)
    assert len(ran.kernels) < 60


def test_other_calls_get_every_element():
    def calls(x, flag):
        lazy, last = map(abs, itertools.chain(x)), lambda items: [*items][-2]
        found = [max(x, key=abs), max(lazy), max(map(abs, x)), (last if flag else max)(x)]
        found += [max(map(abs, itertools.chain(x)) if flag else x)]
        found += [eval("max(x)", {"max": last, "x": x}), eval("max(x)", {"max": sum, "x": x})]
        held = SimpleNamespace(lazy=[map(abs, itertools.chain(x))], sums=map(sum, [x]))
        found += [max(held.lazy[0]), max(held.sums)]
        return [float(each) for each in found]

    x = np.arange(-200.0, 100.0, dtype="float32")
    assert calls(xp.asarray(x), True) == calls(x, True)
