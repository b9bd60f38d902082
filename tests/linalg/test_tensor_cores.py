"""Products that an H100 gives to its float64 tensor cores; other devices run their own kernels."""

import numpy as np
import pytest

import clarray as xp
from clarray._kernels.codegen import scalar_ops
from clarray._kernels.codegen.expression import apply, variable
from clarray._kernels.gemm.gemm import plan_matmul, product_of
from clarray._types.dtypes import COMPLEX128, FLOAT64
from clarray._types.layout import dense
from tests.support import assert_equal

DTYPES = [np.float64, np.complex128]


@pytest.fixture
def wide():
    if not xp.default_device().has_float64:
        pytest.skip("the device has no float64")


def framed(shape, dtype, margin, transposed=False):
    """Return small integers on the host and on the device, where NaNs lie all around them."""
    *batch, rows, columns = shape
    if transposed:
        return [x.mT for x in framed((*batch, columns, rows), dtype, margin)]
    real, imaginary = np.random.default_rng(shape).integers(-9, 10, (2, *shape))
    whole = np.full((*batch, rows + 2 * margin, columns + 2 * margin), np.nan, dtype)
    inside = np.s_[..., margin:-margin, margin:-margin]
    whole[inside] = real + 1j * imaginary if whole.dtype.kind == "c" else real
    return whole[inside], xp.asarray(whole)[inside]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    ("batch", "rows", "depth", "columns", "margin"),
    [((), 130, 86, 70, 2), ((), 131, 85, 67, 1), ((), 19, 2901, 30, 1), ((3,), 9, 3, 35, 1)],
)
def test_ragged_operands_are_read_up_to_their_edges(
    wide, dtype, transposed, batch, rows, depth, columns, margin
):
    a, x = framed((*batch, rows, depth), dtype, margin, transposed)
    b, y = framed((*batch, depth, columns), dtype, margin, transposed)
    assert_equal(x @ y, a @ b)


@pytest.mark.parametrize("dtype", DTYPES)
def test_operands_may_step_backwards_or_stay_put(wide, dtype):
    a, x = framed((70, 90), dtype, 1)
    b, y = framed((1, 134), dtype, 1)
    found = x[::-1, ::-2] @ xp.broadcast_to(y[:, ::2], (45, 67))
    assert_equal(found, a[::-1, ::-2] @ np.broadcast_to(b[:, ::2], (45, 67)))


@pytest.mark.parametrize("dtype", [FLOAT64, COMPLEX128])
@pytest.mark.parametrize("shape", [(64, 2, 4096, 64), (8, 100, 520, 256), (16, 48, 8200, 40)])
def test_order_and_scratch_do_not_depend_on_the_epilogue(shape, dtype):
    batch, rows, depth, columns = shape
    traits = xp.default_device()._traits._replace(
        is_cpu=False, vendor="nvidia", ptx_capability=90, compute_units=132, vector_bytes=16
    )
    layouts = {
        "a": dense((batch, rows, depth), dtype),
        "b": dense((depth, columns), dtype).broadcast((batch, depth, columns)),
        "out": dense((batch, rows, columns), dtype),
    }
    bias = {"c": dense((rows, columns), dtype).broadcast((batch, rows, columns))}
    epilogue = apply(scalar_ops.ADD, product_of(dtype), variable("c", dtype))
    plain = plan_matmul(traits, product_of(dtype), layouts, "matmul")
    fused = plan_matmul(traits, epilogue, layouts | bias, "matmul")
    assert "multiply_doubles" in plain.launches[0].source
    assert (fused.order, fused.scratch) == (plain.order, plain.scratch)
