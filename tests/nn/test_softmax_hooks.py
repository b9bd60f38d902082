"""A softmax with load and store hooks must give the bits of the separate calls."""

import numpy as np
import pytest

import clarray as xp
from clarray._kernels.codegen import scalar_ops
from clarray._kernels.codegen.expression import apply, cast, constant, variable
from clarray._kernels.softmax.softmax import plan_softmax, split_beta
from clarray._ops.core import running
from clarray._types.dtypes import BOOL, FLOAT16, FLOAT32
from clarray._types.layout import dense
from tests.support import assert_equal, random

X, Y, SCALE, TOTAL = (variable(name, FLOAT32) for name in ("x0", "x2", "s0", "total"))
SCALED = apply(scalar_ops.MULTIPLY, X, SCALE)
MASKED = apply(
    scalar_ops.WHERE, variable("x1", BOOL), variable("t0", FLOAT32), constant(-np.inf, FLOAT32)
)._replace(steps=(("t0", SCALED),))
WEIGHTED = apply(scalar_ops.ADD, variable("t1", FLOAT32), Y)._replace(
    steps=(("t1", apply(scalar_ops.MULTIPLY, TOTAL, Y)),)
)
# Held in vectors, held one by one, swept in vectors that start in every lane, and swept across.
ONE_LAUNCH = [((5, 200), 1), ((5, 37), 1), ((4, 4101), 1), ((20, 35), 0)]
# On NVIDIA's GPUs, work-groups share these lines.
SHARED = [((2, 140_000), 1), ((2000, 36), 0)]


def run(load, inputs, axis, out, log=False, store=None, store_inputs=None, like=None):
    store_inputs = store_inputs or {}
    loaded, extra = ({n: x._layout for n, x in each.items()} for each in (inputs, store_inputs))
    options = {"store": store, "store_inputs": extra, "like": like}
    plan = plan_softmax(out.device._traits, load, loaded, (axis,), out._layout, log, **options)
    scalars = {"s0": np.float32(0.3), **split_beta(1, load.dtype)}
    running.run(out.device, plan, {**inputs, **store_inputs, "out": out, **scalars})
    return plan.order


def plain(x, axis, log=False):
    out = xp.empty_like(x)
    return out, run(X, {"x0": x}, axis, out, log)


@pytest.mark.parametrize(("shape", "axis"), ONE_LAUNCH)
def test_a_masked_softmax_stored_as_float16(device, shape, axis):
    x = xp.asarray(random(shape) * 9)
    mask = xp.asarray(np.arange(2 * shape[1]) % 6 > 0)[::2]
    expected, order = plain(xp.where(mask, x * 0.3, -np.inf), axis)
    out = xp.empty(shape, dtype=xp.float16)
    store = cast(TOTAL, FLOAT16)
    assert run(MASKED, {"x0": x, "x1": mask}, axis, out, store=store, like=order) == order
    assert_equal(out, np.asarray(expected).astype(np.float16))


@pytest.mark.parametrize(
    ("shape", "axis", "log"),
    [
        *((*case, False) for case in ONE_LAUNCH + SHARED),
        ((5, 200), 1, True),
        ((1100, 33), 0, False),
    ],
)
def test_out_may_be_what_both_hooks_read(device, shape, axis, log):
    x = xp.asarray(random(shape) * 9)
    total, order = plain(x * 0.3, axis, log)
    expected = np.asarray(total) * np.asarray(x) + np.asarray(x)
    load = variable("t0", FLOAT32)._replace(steps=(("t0", SCALED),))
    assert run(load, {"x0": x}, axis, x, log, WEIGHTED, {"x2": x}, like=order) == order
    assert_equal(x, expected)


@pytest.mark.parametrize("units", [16, 132])
@pytest.mark.parametrize(
    ("shape", "axis"), [((64, 250_000), 1), ((2, 10**7), 1), ((7000, 4092), 0), ((10**7, 4), 0)]
)
def test_work_groups_wait_only_for_as_many_as_can_run_at_once(units, shape, axis):
    traits = xp.default_device()._traits._replace(
        is_cpu=False, ptx_capability=90, compute_units=units, vector_bytes=16, max_group_size=1024
    )
    layout = dense(shape, FLOAT32)
    plan = plan_softmax(traits, X, {"x0": layout}, (axis,), layout, log=False)
    assert ("board" in plan.scratch) == (shape[axis] < 10**6)
    if "board" in plan.scratch:
        assert 1 < plan.order.parts <= min(units, plan.order.team)


def test_an_order_that_cannot_be_followed_is_not_claimed(device):
    x = xp.asarray(random((5, 200)))
    expected, order = plain(x, 1)
    out = xp.empty(x.shape, dtype=xp.complex64)
    assert run(X, {"x0": x}, 1, out, like=order) != order
    np.testing.assert_allclose(np.asarray(out), np.asarray(expected), rtol=1e-6)
