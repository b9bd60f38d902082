"""matmul and addmm."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clarray as xp
from tests.device_needs import widest
from tests.support import FLOATS, assert_close, assert_equal, pairs, random, wide

SIDES = st.sampled_from([0, 1, 2, 5, 7, 8, 12, 17, 32, 36, 65, 132])
BATCHES = st.sampled_from(
    [((), ()), ((), ()), ((3,), ()), ((), (2,)), ((2, 1), (3,)), ((2,), (2,))]
)


def check(actual, a, b, dtype, addend=0.0, alpha=1.0):
    a, b = wide(a), wide(b)
    if np.dtype(dtype).kind in "biu":
        assert_equal(actual, a @ b)
        return
    magnitude = abs(alpha) * (abs(a) @ abs(b)) + abs(addend)
    # float16 is summed in float32. Broadcast operands repeat one rounding error many times.
    scale = magnitude * (0.01 if dtype == "float16" else 16)
    assert_close(actual, alpha * (a @ b) + addend, dtype, 1, scale)


@pytest.mark.parametrize("dtype", ["float32", "complex64", "int8"])
@given(data=st.data(), m=SIDES, k=SIDES, n=SIDES, batches=BATCHES)
def test_matmul_on_any_views(device, dtype, data, m, k, n, batches):
    a, b = (
        data.draw(pairs((*batches[0], m, k), dtype)),
        data.draw(pairs((*batches[1], k, n), dtype)),
    )
    check(a.array @ b.array, a.host, b.host, dtype)


@pytest.mark.parametrize("dtype", FLOATS)
@given(
    data=st.data(), m=SIDES, k=SIDES, n=SIDES, batches=BATCHES, beta=st.sampled_from([1, -0.25, 0])
)
def test_addmm_on_any_views(device, dtype, data, m, k, n, batches, beta):
    a, b = (
        data.draw(pairs((*batches[0], m, k), dtype)),
        data.draw(pairs((*batches[1], k, n), dtype)),
    )
    c = data.draw(pairs(data.draw(st.sampled_from([(), (n,), (m, 1), (m, n)])), dtype))
    actual = xp.addmm(c.array, a.array, b.array, beta=beta, alpha=1.5)
    check(actual, a.host, b.host, dtype, beta * wide(c.host), alpha=1.5)


@pytest.mark.parametrize("dtype", ["bool", "uint16", "int32", "int64", widest(complex)])
def test_other_dtypes(device, dtype):
    a, b = random((37, 50), dtype, 1), random((50, 41), dtype, 2)
    if dtype == "bool":
        a &= random(a.shape, "float32") > 1.5
    check(xp.matmul(a, b), a, b, dtype)


@pytest.mark.parametrize(
    "sides", [(400, 520, 300), (401, 519, 299), (2000, 64, 64), (270, 9, 1100)]
)
@pytest.mark.parametrize("transposed", ["", "a", "b", "ab"])
def test_several_tiles(device, sides, transposed):
    m, k, n = sides
    a, b = random((m, k), seed=1), random((k, n), seed=2)
    x, y = (
        xp.asarray(host.T.copy()).T if name in transposed else xp.asarray(host)
        for name, host in (("a", a), ("b", b))
    )
    with xp.profile() as profile:
        actual = xp.addmm(xp.asarray(b[0]), x, y, beta=2.0)
    assert [record.name for record in profile.kernels] == ["addmm"]
    check(actual, a, b, "float32", 2 * wide(b[0]))


@pytest.mark.parametrize("shapes", [((9,), (9,)), ((9,), (4, 9, 70)), ((4, 70, 9), (9,))])
def test_vectors(device, shapes):
    a, b = random(shapes[0], seed=1), random(shapes[1], seed=2)
    check(xp.matmul(a, b), a, b, "float32")
    check(xp.addmm(np.float32(3), a, b), a, b, "float32", 3.0)


@pytest.mark.parametrize(
    ("dtype", "columns", "depth"), [("float16", 67, 136), ("bfloat16", 70, 11000)]
)
def test_one_row_of_16_bit_floats_times_a_transposed_weight(device, dtype, columns, depth):
    whole = np.random.default_rng(0).integers(-4, 5, (columns + 1, depth + 8))
    held, sums = xp.asarray(whole, dtype=dtype), whole[1:, :depth] @ whole[0, :depth]
    x, w = held[0, :depth], held[1:, :depth]
    assert_equal(xp.matmul(x, w.T, out_dtype=xp.float32), np.float32(sums))
    found = xp.addmm(w[:, 0], x[None, None], w.T, out_dtype=xp.float32)
    assert_equal(found, np.float32([[sums + whole[1:, 0]]]))


def test_beta_zero_does_not_read_c(device):
    actual = xp.addmm([[np.nan]], [[1.0, 2.0]], [[3.0], [4.0]], alpha=2, beta=0)
    assert_equal(actual, np.array([[22.0]]))


def test_empty_products(device):
    assert (xp.ones((0, 3)) @ xp.ones(3)).shape == (0,)
    for side in (2, 40):
        xp.full((side, side), 7.0)
        assert_equal(xp.ones((side, 0)) @ xp.ones((0, side)), np.zeros((side, side)))


def test_out_may_be_an_operand(device):
    host = np.round(random((150, 150), "float64") * 3)
    c = xp.asarray(host)
    assert xp.addmm(c, host, host, beta=2, out=c) is c
    assert_equal(c, host @ host + 2 * host)
    c = xp.asarray(host)
    xp.addmm(c.T, c, c, out=c)
    assert_equal(c, host @ host + host.T)
    c = alias = xp.asarray(host)
    c @= c
    assert_equal(alias, host @ host)


def test_out_dtype_widens_the_sums(device):
    a, b = random((20, 300), "int8", 1), random((300, 20), "int8", 2)
    assert_equal(xp.matmul(a, b, out_dtype=xp.int32), a.astype("int32") @ b.astype("int32"))
    half = np.full((8, 8), 300, np.float16)
    assert_equal(xp.matmul(half, half, out_dtype="float32"), np.full((8, 8), 720_000, np.float32))


def test_a_factor_may_be_any_real_number():
    x = xp.ones((2, 2), "float32")
    assert xp.addmm(x, x, x, alpha=Fraction(1, 4)).tolist() == [[1.5, 1.5]] * 2


def test_factors_may_repeat_or_change_between_calls():
    x = xp.ones((2, 2), "float32")
    for alpha, beta in [(0.5, 0.25), (0.5, 0.25), (0.5, 1.5), (1.5, 1.5), (0.25, 0.5), (0.5, 0.25)]:
        assert xp.addmm(x, x, x, alpha=alpha, beta=beta).tolist() == [[2 * alpha + beta] * 2] * 2


def test_integer_addmm_stays_exact():
    a = np.arange(64).reshape(8, 8) + 2**28
    assert_equal(xp.addmm(a, a, a, alpha=2, beta=-1), 2 * (a @ a) - a)


def test_on_a_small_gpu(small_gpu):
    a, b = random((70, 33), seed=1), random((33, 90), seed=2)
    check(xp.addmm(b[0], a, b, beta=0.5), a, b, "float32", 0.5 * wide(b[0]))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: x @ x, ValueError, r"matmul: shapes \(2, 3\) and \(2, 3\)"),
        (lambda x: xp.matmul(x, 2.0), ValueError, r"matmul: shapes \(2, 3\) and \(\)"),
        (
            lambda x: xp.ones((2, 1, 1)) @ xp.ones((3, 1, 1)),
            ValueError,
            r"batch axes .*\(3, 1, 1\)",
        ),
        (lambda x: xp.addmm(x, x, x.T), ValueError, r"addmm: c of shape \(2, 3\) .* \(2, 2\)"),
        (lambda x: xp.addmm(0.0, x, x.T, out=x), ValueError, r"addmm: out is .*\(2, 3\)"),
        (lambda x: xp.addmm(0.0, x, x.T, beta="1"), TypeError, "addmm: beta .* '1'"),
        (
            lambda x: xp.matmul(x, x.T, out_dtype="int8"),
            TypeError,
            f"matmul: a {widest(float)} .* int8",
        ),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(xp.ones((2, 3)))
