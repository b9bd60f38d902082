"""On NVIDIA's GPUs one launch folds the parts of long lines and joins them; elsewhere, its twin."""

import functools

import numpy as np
import pytest

import clarray as xp
from clarray._ops.linalg import methods
from tests.graph.test_any_size import HOPPER
from tests.runtime.test_other_drivers import with_new_queue
from tests.support import assert_close, assert_equal, random, wide

pytestmark = pytest.mark.filterwarnings("ignore:.*a portable one is used")

SHAPES = [((2, 131_075), 1), ((40_000, 12), 0), ((2, 9001, 35), 1)]


@pytest.fixture(scope="module")
def nvidia():
    real = xp.default_device()
    if real._traits.ptx_capability:
        return real
    shapes = {"is_cpu": False, "vector_bytes": 16, "max_group_size": 256, "compute_units": 8}
    device = with_new_queue(real._posing_as(real._traits._replace(ptx_capability=70, **shapes)))
    # No other compiler knows this name.
    device._queue.programs._options += " -Dasm=unknown"
    return device


def in_one_launch(function, x, axis):
    with xp.use_device(x.device), xp.fusion(False), xp.profile() as profile:
        result = function(x, axis=axis)
    assert len(profile.kernels) == 1
    return result


@pytest.mark.parametrize(("shape", "axis"), SHAPES)
def test_sums_have_the_same_bits_each_time(nvidia, shape, axis):
    host = random(shape)
    x = xp.asarray(host, device=nvidia)
    first = in_one_launch(xp.sum, x, axis)
    assert_close(first, wide(host).sum(axis), "float32", scale=abs(wide(host)).sum(axis))
    for _ in range(3):
        assert_equal(xp.sum(x, axis=axis), np.asarray(first))


@pytest.mark.parametrize(("shape", "axis"), SHAPES[:2])
def test_argmax_finds_the_first_of_equals_or_of_nans(nvidia, shape, axis):
    host = np.round(random(shape))
    lines = np.moveaxis(host, axis, -1)
    lines[0, [-9, -1]] = np.nan
    for rest in (lines[1].copy(), -np.inf):
        lines[1] = rest
        found = in_one_launch(xp.argmax, xp.asarray(host, device=nvidia), axis)
        assert_equal(found, host.argmax(axis))


def test_a_norm_whose_squares_would_overflow(nvidia):
    host = random(SHAPES[0][0]) * np.float32([[1e30], [1e-30]])
    found = in_one_launch(xp.linalg.vector_norm, xp.asarray(host, device=nvidia), 1)
    np.testing.assert_allclose(np.asarray(found), np.linalg.norm(wide(host), axis=1), rtol=1e-6)


def test_the_column_sums_of_unchanged_weights_are_kept(monkeypatch):
    real, labels = xp.default_device(), []
    device = with_new_queue(real._posing_as(real._traits._replace(**HOPPER)))

    def note(queue, command):
        labels.append(queue.commands.popleft()[0].label)

    monkeypatch.setattr(methods, "builds", lambda *_: True)
    monkeypatch.setattr(device._queue, "_start", functools.partial(note, device._queue))
    codes = xp.qasymm8(0.5, 3)
    a, b = (xp.empty(shape, dtype=codes, device=device) for shape in ((512, 4096), (4096, 4096)))
    for _ in range(4):
        labels.append("call")
        with xp.fusion(False):
            xp.matmul(a, b, out_dtype=codes)
    assert "column sums" in labels
    assert labels[-2:] == ["call", "matmul"]
