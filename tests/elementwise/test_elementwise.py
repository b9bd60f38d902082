"""Operators, casts and broadcasting."""

import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import broadcastable_shapes

import clarray as xp
from tests.device_needs import as_held, held_dtype, require_float64, widest
from tests.support import (
    DTYPES,
    INTEGERS,
    assert_close,
    assert_equal,
    pairs,
    random,
    shapes,
    wide,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FLOAT = widest(float)


def edge_integers(dtype):
    limits = np.iinfo(dtype)
    values = [0, 1, 2, 3, 4, 7, 9, limits.bits - 1, limits.bits, limits.max - 1, limits.max]
    return np.array(values + ([-1, -2, -4, -9, limits.min] if limits.min else []), dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@given(data=st.data())
def test_add_on_any_views(device, dtype, data):
    shape = data.draw(shapes(max_rank=6))
    other = data.draw(broadcastable_shapes(shape, max_dims=len(shape), min_side=0, max_side=1024))
    other = tuple(a if a == b else 1 for a, b in zip(other[::-1], shape[::-1], strict=False))[::-1]
    x, y = data.draw(pairs(shape, dtype)), data.draw(pairs(other, dtype))
    assert_equal(x.array + y.array, x.host + y.host)


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("name", ["sub", "mul", "floordiv", "mod", "lshift", "rshift", "lt"])
def test_integer_edges(device, dtype, name):
    values, function = edge_integers(dtype), getattr(operator, name)
    x, y = (np.ascontiguousarray(each).ravel() for each in np.meshgrid(values, values))
    assert_equal(function(xp.asarray(x), xp.asarray(y)), function(x, y))


def test_integer_division_rounds_down(device):
    x, y = xp.asarray([-9, 9, -9]), xp.asarray([4, -4, -4])
    assert ((x // y).tolist(), (x % y).tolist()) == ([-3, -3, 2], [3, -3, -1])


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int64"])
def test_integer_power(device, dtype):
    x, y = edge_integers(dtype)[:, None], np.arange(16, dtype=dtype)
    assert_equal(xp.asarray(x) ** xp.asarray(y), x**y)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64"])
@pytest.mark.parametrize("name", ["sub", "mul", "truediv", "pow"])
def test_float_arithmetic(device, dtype, name):
    x, y, function = random(1000, dtype, 1), random(1000, dtype, 2), getattr(operator, name)
    ulps = 32 if (name, dtype) == ("pow", "complex64") else 4
    assert_close(function(xp.asarray(x), xp.asarray(y)), function(wide(x), wide(y)), dtype, ulps)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("function", [operator.floordiv, operator.mod])
def test_float_floor_division(device, dtype, function):
    x, y = random(1000, dtype, 1) * 50, random(1000, dtype, 2)
    x[:4], y[:4] = [1, 0, -3, np.nan], [0.1, 2, 0, 1]
    assert_equal(function(xp.asarray(x), xp.asarray(y)), function(x, y))


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
@given(origin=st.sampled_from(DTYPES), target=st.sampled_from(DTYPES), data=st.data())
def test_astype(device, origin, target, data):
    def values(shape, dtype, seed):
        drawn = random(shape, dtype, seed)
        return np.asarray(drawn * 20 + 100, dtype) if drawn.dtype.kind in "fc" else drawn

    x = data.draw(pairs(data.draw(shapes()), origin, values))
    assert_equal(x.array.astype(target), x.host.astype(target))


def test_float64_becomes_float16_in_one_rounding(device):
    require_float64()
    x = np.full(16, 1 + 2.0**-11 + 2.0**-40)
    assert_equal(xp.asarray(x).astype(xp.float16), np.full(16, 1 + 2.0**-10, np.float16))


@pytest.mark.parametrize("size", [5, 70_000])
@pytest.mark.parametrize(
    "pair", ["int8 uint8", "int32 float32", "bool float16", "float32 complex64"]
)
def test_mixed_dtypes(device, size, pair):
    x, y = (random(size, dtype) for dtype in pair.split())
    assert_equal(xp.asarray(x) + xp.asarray(y), np.add(x, y, dtype=held_dtype((x + y).dtype)))


@pytest.mark.parametrize("scalar", [True, 3, 0.1, 2j, np.float64(0.1), np.int16(3)])
@pytest.mark.parametrize("dtype", ["int8", "float16", "float32"])
def test_scalars_promote_as_in_numpy(scalar, dtype):
    x = random(20, dtype)
    assert_equal(xp.asarray(x) + scalar, x + as_held(scalar))
    assert_equal(scalar - xp.asarray(x), as_held(scalar) - x)


def test_host_operands_are_uploaded():
    assert_equal(xp.equal(1, 1), np.True_)
    x = xp.asarray([1, 2])
    assert_equal(x + [10, 20], np.array([11, 22]))  # noqa: RUF005
    assert_equal(np.array([10, 20]) - x, np.array([9, 18]))


def test_comparisons_are_exact_past_the_range(device):
    x = np.array([0, 200, 255], np.uint8)
    assert_equal(xp.asarray(x) > -1, x > -1)
    assert_equal(xp.asarray(x) == 1000, x == 1000)
    signed, unsigned = np.array([-1, 2**63 - 1, 5]), np.array([2**64 - 1, 2**63, 5], np.uint64)
    assert_equal(xp.asarray(signed) < xp.asarray(unsigned), signed < unsigned)
    assert_equal(xp.asarray(unsigned) == xp.asarray(signed), unsigned == signed)


@given(data=st.data(), dtype=st.sampled_from(["uint8", "float32", widest(complex)]))
def test_where(device, data, dtype):
    shape = data.draw(shapes())
    mask, x = data.draw(pairs(shape, "bool")), data.draw(pairs(shape, dtype))
    assert_equal(xp.where(mask.array, x.array, 7), np.where(mask.host, x.host, 7))


@pytest.mark.parametrize("side", [2, 500])
def test_mixed_layouts_and_overlap(device, side):
    host = np.arange(1, side * side + 1).reshape(side, side)
    a = xp.asarray(host)
    assert_equal(a + a.T.copy().T, 2 * host)
    a += a.T
    assert_equal(a, host + host.T)


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "complex128"])
def test_transposed_copy(device, dtype):
    x = random((3, 70, 131), dtype)
    assert_equal(xp.asarray(x).mT.copy(), x.mT)


def test_new_scalars_and_sizes_build_nothing(unfused, device):
    xp.ones(8, xp.float32) * 2.0
    builds = xp.cache_info().builds
    for size in range(16, 800, 16):
        assert float((xp.ones(size, xp.float32) * (size + 0.5))[...].tolist()[-1]) == size + 0.5
    assert xp.cache_info().builds == builds


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: xp.ones(3) + xp.ones(4), ValueError, r"add: shapes \(3,\) and \(4,\)"),
        (lambda: xp.ones(3) & xp.ones(3), TypeError, f"bitwise_and .* {FLOAT} and {FLOAT}"),
        (lambda: xp.ones(3, "int8") + 300, OverflowError, "add: 300 .* int8"),
        (lambda: xp.ones(3, "int8").__iadd__(0.5), TypeError, f"add: a {FLOAT} .* int8"),
        (lambda: xp.ones(3).__iadd__(xp.ones((2, 3))), ValueError, r"add: .*\(2, 3\).*\(3,\)"),
        (lambda: xp.broadcast_to(xp.ones(1), 3).__iadd__(1), ValueError, "add: .*read-only"),
        (lambda: (x := xp.broadcast_to(xp.ones(1), 2**40)) + x[:, None], ValueError, "add: .*many"),
        (lambda: xp.add(xp.ones(3), "text"), TypeError, "add: dtype"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("dtype", ["uint8", "float16", widest(float)])
@pytest.mark.parametrize("step", [2, -1, -3])
def test_large_strided_operands(device, dtype, step):
    host = random((131, 1013), dtype)
    assert_equal(xp.asarray(host)[:, ::step] + 1, host[:, ::step] + 1)
