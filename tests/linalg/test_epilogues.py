"""An epilogue must give the bits that an elementwise kernel gives on the stored product."""

import numpy as np
import pytest

import clarray as xp
from clarray._kernels.codegen import scalar_ops
from clarray._kernels.codegen.expression import apply, cast, variable
from clarray._kernels.conv.windows import Windows
from clarray._kernels.gemm.gemm import plan_conv3d, plan_matmul, product_of
from clarray._ops.core import running
from clarray._types.dtypes import COMPLEX64, FLOAT16, FLOAT32, FLOAT64
from clarray._types.layout import dense
from tests.support import assert_equal

PRODUCT = product_of(FLOAT32)


def normal(*shape, dtype=np.float32):
    return xp.asarray(np.random.default_rng(shape).normal(size=shape).astype(dtype))


def run(epilogue, **arrays):
    device = arrays["out"].device
    layouts = {name: each._layout for name, each in arrays.items()}
    plan = plan_matmul(device._traits, epilogue, layouts, "matmul")
    running.run(device, plan, arrays)
    return plan.order


@pytest.mark.optimised
@pytest.mark.parametrize("depth", [20, 1300])
def test_steps_round_as_single_operations_do(device, depth):
    a, b = normal(3, 7, depth), xp.broadcast_to(normal(depth, 37), (3, depth, 37))
    scale = xp.broadcast_to(normal(7, 1, dtype=np.float16), (3, 7, 37))
    out = normal(37, 7, 3).T
    product = xp.empty(out.shape, dtype=xp.float32)
    order = run(PRODUCT, a=a, b=b, out=product)
    expected = np.asarray(xp.exp(product * scale + out))
    factor = cast(variable("scale", FLOAT16), FLOAT32)
    step = apply(scalar_ops.MULTIPLY_ADD, PRODUCT, factor, variable("c", FLOAT32))
    epilogue = apply(scalar_ops.EXP, variable("t", FLOAT32))._replace(steps=(("t", step),))
    assert run(epilogue, a=a, b=b, scale=scale, c=out, out=out) == order
    assert_equal(out, expected)


def test_a_convolution_adds_into_its_own_result(device):
    arrays = {"a": normal(1, 1, 6, 6, 5), "b": normal(45, 7), "out": normal(16, 7)}
    windows = Windows((6, 6), (3, 3), (1, 1), (1, 1), (0, 0), (0, 0), (4, 4)).in_three_axes()

    def convolve(epilogue, **others):
        named = arrays | others
        layouts = {name: each._layout for name, each in named.items()}
        plan = plan_conv3d(device._traits, epilogue, layouts, windows, 1, "conv")
        running.run(device, plan, named)
        return plan.order

    order = convolve(PRODUCT)
    c = normal(7, 16).T
    expected = np.asarray(arrays["out"]) * np.asarray(c) + np.asarray(c)
    addend = variable("c", FLOAT32)
    assert convolve(apply(scalar_ops.MULTIPLY_ADD, PRODUCT, addend, addend), c=c, out=c) == order
    assert_equal(c, expected)


@pytest.mark.parametrize("dtype", [FLOAT64, COMPLEX64])
def test_wider_results_keep_the_sums(device, dtype):
    a, b = normal(9, 300), normal(300, 37)
    product, out = xp.empty((9, 37), dtype=xp.float32), xp.empty((9, 37), dtype=dtype)
    assert run(PRODUCT, a=a, b=b, out=product) == run(PRODUCT, a=a, b=b, out=out)
    assert_equal(out, np.asarray(product).astype(dtype))


@pytest.mark.parametrize("dtype", [FLOAT16, FLOAT32])
@pytest.mark.parametrize("shape", [(64, 2, 4096, 64), (8, 100, 520, 256), (16, 48, 8200, 40)])
def test_a_bias_that_parts_the_batches_keeps_order_and_scratch(shape, dtype):
    batch, rows, depth, columns = shape
    gpu = {"is_cpu": False, "vendor": "nvidia", "ptx_capability": 90, "compute_units": 132}
    traits = xp.default_device()._traits._replace(**gpu, max_group_size=1024, local_memory=48 << 10)
    layouts = {
        "a": dense((batch, rows, depth), dtype),
        "b": dense((depth, columns), dtype).broadcast((batch, depth, columns)),
        "out": dense((batch, rows, columns), dtype),
    }
    bias = {"c": dense((rows, columns), FLOAT32).broadcast((batch, rows, columns))}
    epilogue = apply(scalar_ops.ADD, PRODUCT, variable("c", FLOAT32))
    plain = plan_matmul(traits, PRODUCT, layouts, "matmul")
    fused = plan_matmul(traits, epilogue, layouts | bias, "matmul")
    assert plain.order is not None
    assert (fused.order, fused.scratch) == (plain.order, plain.scratch)
