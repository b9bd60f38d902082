"""Kernels that are given a reduction's order reproduce its bits."""

import numpy as np
import pytest

import clarray as xp
from clarray._kernels.codegen.expression import Expression, apply, variable
from clarray._kernels.codegen.scalar_ops import ADD, MULTIPLY, SUBTRACT
from clarray._kernels.reduce.order import longest_row
from clarray._kernels.reduce.reduce import plain_fold, plan_reduce
from clarray._kernels.rows.rows import Statement, plan_rows
from clarray._ops.core import running
from clarray._types.dtypes import COMPLEX64, FLOAT16, FLOAT32, FLOAT64
from clarray._types.layout import dense
from tests.support import assert_close, assert_equal, random, wide

SUM = plain_fold(ADD, FLOAT32, 0)
X, Y, Z, TOTAL = (variable(name, FLOAT32) for name in ("x0", "y", "z", "total"))


def plan_sum(traits, layout, axes, fold=SUM, **options):
    kept = tuple(1 if axis in axes else size for axis, size in enumerate(layout.shape))
    load, outputs = variable("x0", layout.dtype), {"out": dense(kept, fold.dtype)}
    return plan_reduce(traits, fold, load, {"x0": layout}, axes, outputs, "sum", **options)


def run_sum(x, axes, like=None):
    plan = plan_sum(x.device._traits, x._layout, axes, like=like)
    out = xp.empty([1 if axis in axes else size for axis, size in enumerate(x.shape)], xp.float32)
    running.run(x.device, plan, {"x0": x, "out": out})
    return plan, np.asarray(out)


def misaligned(host):
    return xp.asarray(np.concatenate([host[..., :1], host], axis=-1))[..., 1:]


def plan_sum_of_rows(traits, layout, order):
    out = dense((layout.shape[0], 1), FLOAT32).broadcast(layout.shape)
    statements = (Statement("sums", X, SUM),)
    return plan_rows(traits, statements, {"x0": layout}, {"out": (out, "sums")}, 1, "rows", order)


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((40, 10), (1,)),
        ((3, 1000), (1,)),
        ((2, 40_000), (1,)),
        ((2000, 24), (0,)),
        ((30, 4, 200), (0, 2)),
    ],
)
def test_a_sum_follows_the_order_of_another(device, shape, axes):
    narrow = random(shape, "float16") * random(shape, "float16", seed=1)
    host = narrow.astype(np.float32)
    reference, expected = run_sum(xp.asarray(host), axes)
    exact, scale = wide(host).sum(axes, keepdims=True), abs(wide(host)).sum(axes, keepdims=True)
    assert_close(xp.asarray(expected), exact, "float32", scale=scale)
    for x in (misaligned(host), xp.asarray(narrow)):
        plan, found = run_sum(x, axes, like=reference.order)
        assert (plan.order, plan.scratch) == (reference.order, reference.scratch)
        np.testing.assert_array_equal(found, expected)


def test_an_order_that_does_not_suit_is_declined(device):
    traits, rows = device._traits, dense((300, 400), FLOAT32)
    columns = dense(rows.shape, FLOAT32, order=(1, 0))
    for axes, layout in (
        ((0,), columns),
        ((1,), columns),
        ((0, 1), columns),
        ((0, 1), rows._replace(strides=(500, 1))),
        ((1,), rows._replace(dtype=COMPLEX64)),
    ):
        wanted = plan_sum(traits, rows, axes).order
        found = plan_sum(traits, layout, axes, like=wanted).order
        assert found == plan_sum(traits, layout, axes).order != wanted


@pytest.mark.parametrize(("shape", "axis"), [((9, 100), 1), ((2, 100_000), 1), ((3000, 20), 0)])
def test_finish_reads_arrays_and_may_overwrite_one(device, shape, axis):
    host = np.round(random(shape) * 4)
    sums = host.sum(axis, keepdims=True)
    bias = np.round(random(sums.shape, seed=1) * 4)
    x, out = xp.asarray(host), xp.asarray(bias)
    steps = (
        ("scaled", apply(MULTIPLY, TOTAL, Z)),
        ("last", apply(ADD, variable("scaled", FLOAT32), X)),
    )
    plan = plan_reduce(
        device._traits,
        SUM,
        Y,
        {"y": x._layout},
        (axis,),
        {"out": out._layout},
        "sum",
        finish=Expression(FLOAT32, name="last", steps=steps),
        finish_inputs={"x0": out._layout},
        bind={"x0": "bias"},
    )
    running.run(device, plan, {"y": x, "bias": out, "out": out, "z": np.float32(3)})
    assert_equal(out, sums * 3 + bias)


@pytest.mark.parametrize("shape", [(40, 3), (40, 12), (5, 250), (5, 1000), (2, 8192)])
def test_rows_are_folded_as_by_a_reduction(device, shape):
    host = random(shape)
    reference, expected = run_sum(xp.asarray(host), (1,))
    for x in (xp.asarray(host), misaligned(host)):
        out = xp.empty(expected.shape, xp.float32)
        plan = plan_sum_of_rows(device._traits, x._layout, *reference.order)
        running.run(device, plan, {"x0": x, "out": out})
        assert_equal(out, expected)


@pytest.mark.parametrize(
    "changes", [{}, {"max_group_size": 64}, {"max_group_size": 1024, "ptx_capability": 90}]
)
def test_every_row_that_can_be_held_has_a_plan(device, changes):
    traits = device._traits._replace(**changes)
    longest = longest_row(traits)
    for dtype, held in ((FLOAT16, FLOAT32), (FLOAT32, FLOAT32), (FLOAT64, FLOAT64)):
        for count in (1, 7, 100_000):
            for length in (2, 7, 15, 16, 33, 1000, longest // 2 + 8, longest - 1, longest):
                shape, fold = (count, length), plain_fold(ADD, held, 0)
                (order,) = plan_sum(traits, dense(shape, dtype), (1,), fold).order
                assert plan_sum_of_rows(traits, dense(shape, FLOAT32), order) is not None


def test_rows_decline_an_order_in_parts_or_down_columns(device):
    for layout in (dense((1, 10**6), FLOAT32), dense((300, 60), FLOAT32, order=(1, 0))):
        order = plan_sum(device._traits, layout, (1,)).order[0]
        assert plan_sum_of_rows(device._traits, layout, order) is None


@pytest.mark.parametrize("shape", [(3, 5), (3, 300)])
def test_rows_in_place(device, shape):
    """`y` is overwritten before the fold and read after it; the whole row reads `z`."""
    hosts = [np.round(random(each, seed=n) * 4) for n, each in enumerate((shape, shape, (3, 1)))]
    x, y, z = (xp.asarray(host) for host in hosts)
    statements = (
        Statement("square", apply(MULTIPLY, X, X)),
        Statement("twice", apply(ADD, Z, Z)),
        Statement("sums", apply(ADD, X, Z), SUM),
        Statement("rest", apply(SUBTRACT, Y, variable("sums", FLOAT32))),
    )
    inputs = {"x0": x._layout, "y": y._layout, "z": z._layout.broadcast(shape)}
    outputs = {
        "new_x": (inputs["x0"], "rest"),
        "new_y": (inputs["y"], "square"),
        "new_z": (inputs["z"], "twice"),
    }
    (order,) = plan_sum(device._traits, x._layout, (1,)).order
    plan = plan_rows(device._traits, statements, inputs, outputs, 1, "rows", order, in_place=True)
    running.run(device, plan, {"x0": x, "y": y, "z": z, "new_x": x, "new_y": y, "new_z": z})
    assert_equal(x, hosts[1] - (hosts[0] + hosts[2]).sum(1, keepdims=True))
    assert_equal(y, hosts[0] ** 2)
    assert_equal(z, hosts[2] * 2)


@pytest.mark.parametrize("cores", [2, 16])
@pytest.mark.parametrize("shape", [(1024, 37), (300, 700), (1025, 90), (900, 5, 3), (40, 13, 6)])
def test_columns_are_shared_among_any_number_of_cores(cores, shape):
    real, host, axis = xp.default_device(), random(shape), len(shape) - 2
    with xp.use_device(real._posing_as(real._traits._replace(compute_units=cores))):
        x = xp.asarray(host)
        np.testing.assert_allclose(np.asarray(x.sum(axis)), wide(host).sum(axis), atol=3e-4)
        assert_equal(x.argmax(axis), host.argmax(axis))


@pytest.mark.parametrize("shape", [(2100, 1001), (3, 700_001)])
def test_rows_past_the_cache_give_the_same_bits_in_one_stream_or_several(shape):
    real, host, sums = xp.default_device(), random(shape), []
    for in_one in (False, True):
        with xp.use_device(real._posing_as(real._traits._replace(prefers_one_stream=in_one))):
            x = xp.asarray(host)
            sums.append(np.asarray(x.sum(1)))
            assert_equal(x.argmax(1), host.argmax(1))
    np.testing.assert_allclose(sums[0], wide(host).sum(1), atol=1e-5 * shape[1] ** 0.5)
    np.testing.assert_array_equal(*sums)
