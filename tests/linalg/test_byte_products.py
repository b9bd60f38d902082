"""8-bit products by dot products of four bytes: the device's instruction, or else its twin."""

import numpy as np
import pytest

import clarray as xp
from clarray._kernels.gemm.gemm import plan_matmul, product_of
from clarray._types.layout import dense
from tests import quantized_nn_model as model
from tests.nn.test_conv_pool_col2im import convolved, plain
from tests.quantized_model import each
from tests.quantized_nn_model import assert_codes, coded, steps
from tests.support import assert_equal, random
from tests.vendor_tour import GPU

U8, S8 = xp.qasymm8(0.02, 131), xp.qasymm8_signed(0.05, -7)
RESULT = xp.qasymm8(2.0, 128)


@pytest.fixture(autouse=True)
def dotting():
    real = xp.default_device()
    traits = real._traits._replace(**GPU | {"max_group_size": 64})
    with xp.use_device(real._posing_as(traits)):
        yield traits


def codes_of(sums, da, db):
    return each(lambda total: model.product(total, da, db, RESULT), "uint8", sums)


@pytest.mark.parametrize(("name", "packs"), [("int8", True), ("int16", False), ("float16", False)])
def test_only_bytes_are_packed(dotting, name, packs):
    layouts = dict.fromkeys(("a", "b", "out"), dense((64, 64), np.dtype(name)))
    plan = plan_matmul(dotting, product_of(np.dtype(name)), layouts, "matmul")
    assert ("#define PACKS_BYTES 1" in plan.launches[0].source) == packs


@pytest.mark.parametrize(("da", "db", "transposed"), [(U8, S8, False), (S8, U8, True)])
def test_codes_of_either_sign(da, db, transposed):
    for rows, depth, columns in ((37, 45, 35), (20, 1, 9)):
        a, b = random((rows, depth), da.storage, 1), random((depth, columns), db.storage, 2)
        x, y = (
            (coded(a.T.copy(), da).T, coded(b.T.copy(), db).T)
            if transposed
            else (coded(a, da), coded(b, db))
        )
        expected = codes_of(steps(a, da) @ steps(b, db), da, db)
        assert_codes(xp.matmul(x, y, out_dtype=RESULT), expected, RESULT)


def test_whole_vectors_and_a_split_depth_wrap_as_numpys_do(dotting):
    wide = dotting._replace(max_group_size=256, compute_units=64)
    device = xp.default_device()._posing_as(wide)
    a, b = random((132, 3000), "int8", 1), random((3000, 68), "int8", 2)
    with xp.profile(device) as ran:
        actual = xp.asarray(a, device=device) @ xp.asarray(b, device=device)
    assert_equal(actual, a @ b)
    assert len(ran.kernels) == 2


@pytest.mark.parametrize("channels", [3, 8])
def test_a_convolutions_padding_counts_for_nothing(channels):
    x, w = random((1, 6, 7, channels), "uint8", 1), random((3, 3, channels, 12), "int8", 2)
    sums = convolved(steps(x, U8), steps(w, S8), **plain(2, padding=1))
    actual = xp.conv2d(coded(x, U8), coded(w, S8), padding=1, out_dtype=RESULT)
    assert_codes(actual, codes_of(sums, U8, S8), RESULT)
