"""Products large enough for a split depth, and on NVIDIA GPUs for tensor cores."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clarray as xp
from tests.nn.test_conv_pool_col2im import convolved, plain
from tests.support import assert_equal, pairs, random

# Whole tiles, ragged on every side, and a depth that is long enough to split.
SIDES = [(256, 128, 256), (264, 136, 200), (131, 257, 127), (40, 40_000, 24), (33, 30_001, 9)]


def whole_numbers(shape, dtype, seed):
    """Values whose products and sums are exact, in whatever order they are added."""
    values = random(shape, dtype, seed)
    return np.clip(np.round(values * 2), -4, 4) if values.dtype.kind == "f" else values


@pytest.mark.parametrize("dtypes", ["float16 float16", "float32 float32", "uint8 int8"])
@pytest.mark.parametrize("sides", SIDES)
@settings(max_examples=settings.default.max_examples // 5)
@given(data=st.data(), batch=st.sampled_from([(), (), (2,)]))
def test_ragged_misaligned_and_transposed(device, dtypes, sides, data, batch):
    (m, k, n), (left, right) = sides, dtypes.split()
    a = data.draw(pairs((m, k), left, whole_numbers))
    b = data.draw(pairs((*batch, k, n), right, whole_numbers))
    result = "int32" if left == "uint8" else "float32"
    c = whole_numbers(n, right, 0)
    expected = a.host.astype(float) @ b.host.astype(float) + 2.0 * c
    assert_equal(xp.addmm(c, a.array, b.array, beta=2, out_dtype=result), expected.astype(result))


@pytest.mark.parametrize("transposed", ["", "a", "b", "ab"])
def test_float16_in_each_order(device, transposed):
    a, b = whole_numbers((2120, 200), "float16", 1), whole_numbers((200, 2056), "float16", 2)
    x, y = (
        xp.asarray(host.T.copy()).T if name in transposed else xp.asarray(host)
        for name, host in (("a", a), ("b", b))
    )
    assert_equal(x @ y, (a.astype(float) @ b.astype(float)).astype("float16"))


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize(
    ("image", "inputs", "filters", "groups"),
    [
        ((2, 6, 23, 25), 16, 64, 1),
        ((1, 2, 3, 3), 1024, 40, 1),
        ((1, 9, 20, 21), 24, 262, 2),
        ((1, 10, 32, 33), 30, 130, 1),
    ],
)
def test_convolution(device, dtype, image, inputs, filters, groups):
    x = whole_numbers((*image, inputs * groups), dtype, 1)
    w, bias = whole_numbers((3, 3, 3, inputs, filters), dtype, 2), whole_numbers(filters, dtype, 3)
    expected = convolved(x, w, groups, **plain(3, padding=1)) + bias
    assert_equal(xp.conv3d(x, w, bias, padding=1, groups=groups), expected.astype(dtype))


@pytest.mark.parametrize("sides", [*SIDES[:3], (40, 30_000, 24), (2100, 300, 2200)])
def test_zero_points_of_a_product(device, sides):
    m, k, n = sides
    a, b = random((m, k), "uint8", 1), random((k, n), "int8", 2)
    x, y = xp.asarray(a).view(xp.qasymm8(1, 3)), xp.asarray(b).view(xp.qasymm8_signed(1, -100))
    assert_equal(x @ y, ((a - 3.0) @ (b + 100.0)).astype("float32"))


@pytest.mark.parametrize(
    ("image", "inputs", "filters"),
    [((4, 8, 33, 35), 16, 64), ((1, 2, 3, 3), 1024, 40), ((1, 10, 32, 33), 30, 130)],
)
def test_zero_points_of_a_convolution(device, image, inputs, filters):
    x, w = random((*image, inputs), "int8", 1), random((3, 3, 3, inputs, filters), "uint8", 2)
    codes = xp.asarray(x).view(xp.qasymm8_signed(1, -7)), xp.asarray(w).view(xp.qasymm8(1, 200))
    expected = convolved(x + 7.0, w - 200.0, **plain(3, padding=1))
    assert_equal(xp.conv3d(*codes, padding=1), expected.astype("float32"))


@pytest.mark.parametrize("sides", [(1, 1030, 1024), (1024, 1030, 1)])
def test_addmm_of_a_vector(device, sides):
    m, k, n = sides
    c, a, b = (whole_numbers(shape, "float32", 1) for shape in ((m, n), (m, k), (k, n)))
    assert_equal(xp.addmm(c, a, b, alpha=3, beta=-2), 3 * a @ b - 2 * c)
