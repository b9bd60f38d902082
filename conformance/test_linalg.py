"""Linear algebra against NumPy: products, diagonals and norms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clarray as xp
from tests.support import assert_close, assert_equal, pairs, random, shapes, wide

ALIASES = ["matmul", "matrix_transpose", "tensordot", "vecdot"]
OWN = ["cross", "diagonal", "matrix_norm", "matrix_power", "outer", "trace", "vector_norm"]
COVERS = ["matrix_transpose", "tensordot", "vecdot", *(f"linalg.{name}" for name in ALIASES + OWN)]

INF = float("inf")
ORDERS = [2, 1, 0, 3, -2, 0.5, INF, -INF]
small_shapes = shapes(max_rank=2, max_size=300)


def assert_product(actual, reference, a, b):
    """Integers are exact; floats are held to the sum of the moduli of their terms."""
    dtype = np.result_type(a, b)
    if dtype.kind in "biu":
        assert_equal(actual, reference(a, b))
    else:
        scale = reference(abs(wide(a)), abs(wide(b)))
        assert_close(actual, reference(wide(a), wide(b)), dtype, scale=scale)


@st.composite
def vector_pairs(draw, length, dtypes):
    """Draw two arrays that broadcast, and a negative axis along which both have `length`."""
    shape = list(draw(small_shapes))
    axis = draw(st.integers(-len(shape) - 1, -1))
    shape.insert(len(shape) + 1 + axis, length)
    other = [size if draw(st.booleans()) else 1 for size in shape]
    other[axis] = length
    other = other[draw(st.integers(0, len(shape) + axis)) :]
    first, second = draw(st.permutations([shape, other]))
    return draw(pairs(first, dtypes[0])), draw(pairs(second, dtypes[1])), axis


@pytest.mark.parametrize("name", ALIASES)
def test_aliases(name):
    assert getattr(xp.linalg, name) is getattr(xp, name)


@given(data=st.data())
def test_matrix_transpose(device, data):
    x = data.draw(pairs(data.draw(shapes(min_rank=2))))
    assert_equal(xp.matrix_transpose(x.array), np.matrix_transpose(x.host))


@pytest.mark.parametrize("dtypes", [("float32", "complex64"), ("int8", "int16")], ids="-".join)
@given(data=st.data(), length=st.sampled_from([0, 1, 3, 16, 65, 300]))
def test_vecdot(device, dtypes, data, length):
    a, b, axis = data.draw(vector_pairs(length, data.draw(st.permutations(dtypes))))
    found = xp.vecdot(a.array, b.array, axis=axis)
    assert_product(found, lambda x, y: np.vecdot(x, y, axis=axis), a.host, b.host)


@pytest.mark.parametrize("dtype", ["float32", "bool"])
def test_vecdot_of_a_million(device, dtype):
    a, b = random(2**20 + 3, dtype), random(2**20 + 3, dtype, seed=1)
    assert_product(xp.vecdot(a, b), np.vecdot, a, b)


@pytest.mark.parametrize("dtypes", [("float32", "float32"), ("int8", "int16")], ids="-".join)
@given(data=st.data())
def test_cross(device, dtypes, data):
    a, b, axis = data.draw(vector_pairs(3, dtypes))
    found = xp.linalg.cross(a.array, b.array, axis=axis)
    assert_equal(found, np.linalg.cross(a.host, b.host, axis=axis))


@given(data=st.data())
def test_outer(device, data):
    a, b = (data.draw(pairs(data.draw(shapes(1, 1, max_size=300)))) for _ in range(2))
    assert_equal(xp.linalg.outer(a.array, b.array), np.linalg.outer(a.host, b.host))


@given(data=st.data())
def test_tensordot(device, data):
    summed, kept_a, kept_b = (data.draw(shapes(max_rank=2, max_size=40)) for _ in range(3))
    sizes_a, sizes_b, axes = kept_a + summed, summed + kept_b, len(summed)
    if data.draw(st.booleans()):
        order_a, order_b = (data.draw(st.permutations(range(len(s)))) for s in (sizes_a, sizes_b))
        axes = (
            [order_a.index(len(kept_a) + each) for each in range(len(summed))],
            [order_b.index(each) - len(sizes_b) for each in range(len(summed))],
        )
        sizes_a, sizes_b = [sizes_a[i] for i in order_a], [sizes_b[i] for i in order_b]
    a, b = data.draw(pairs(sizes_a)), data.draw(pairs(sizes_b))
    found = xp.tensordot(a.array, b.array, axes=axes)
    assert_product(found, lambda x, y: np.tensordot(x, y, axes), a.host, b.host)


@given(data=st.data(), offset=st.integers(-20, 20))
def test_diagonal_and_trace(device, data, offset):
    x = data.draw(pairs(data.draw(shapes(min_rank=2)), "int16"))
    expected = np.linalg.diagonal(x.host, offset=offset)
    assert_equal(xp.linalg.diagonal(x.array, offset=offset), expected)
    assert_equal(xp.linalg.trace(x.array, offset=offset), np.linalg.trace(x.host, offset=offset))


def test_trace_in_a_named_dtype():
    host = random((3, 40, 40), "int16")
    assert_equal(xp.linalg.trace(host, dtype="int16"), np.linalg.trace(host, dtype="int16"))


@given(data=st.data(), order=st.sampled_from([0, 2, 3]), n=st.integers(0, 40))
def test_matrix_power(device, data, order, n):
    x = data.draw(pairs((*data.draw(shapes(max_rank=2, max_size=20)), order, order), "int32"))
    found = xp.linalg.matrix_power(x.array, n)
    assert_equal(found, np.linalg.matrix_power(x.host, n))
    assert found is not x.array


def test_negative_matrix_power():
    assert_equal(xp.linalg.matrix_power([[1, 1], [0, 2]], -3), [[1, -0.875], [0, 0.125]])


@given(data=st.data(), order=st.sampled_from([2, 1, INF]), keepdims=st.booleans())
def test_vector_norm(device, data, order, keepdims):
    shape = data.draw(shapes(min_side=1, max_rank=3).filter(all))
    x = data.draw(pairs(shape))
    some = tuple(axis for axis in range(len(shape)) if data.draw(st.booleans()))
    axis = data.draw(st.sampled_from([None, some, *range(-len(shape), 0)]))
    options = {"axis": axis, "keepdims": keepdims, "ord": order}
    expected = np.linalg.vector_norm(wide(x.host), **options)
    assert_close(xp.linalg.vector_norm(x.array, **options), expected, "float32", ulps=16)


@given(
    data=st.data(),
    order=st.sampled_from(["fro", "nuc", 1, -1, 2, -2, INF, -INF]),
    keepdims=st.booleans(),
)
def test_matrix_norm(device, data, order, keepdims):
    x = data.draw(pairs(data.draw(shapes(2, 3, 1, 3000).filter(all)), broadcast=False))
    expected = np.linalg.matrix_norm(wide(x.host), ord=order, keepdims=keepdims)
    found = xp.linalg.matrix_norm(x.array, ord=order, keepdims=keepdims)
    assert_close(found, expected, "float32", ulps=16)


@pytest.mark.parametrize("order", [2, 3, -2])
@pytest.mark.parametrize("size", [1e-36, 1e34])
def test_norms_of_a_million_do_not_overflow(device, order, size):
    host = (1 + abs(random(2**20 + 5))) * np.float32(size)
    expected = np.linalg.vector_norm(wide(host), ord=order)
    assert_close(xp.linalg.vector_norm(host, ord=order), expected, "float32", ulps=16)


@pytest.mark.parametrize("order", ORDERS)
def test_norms_of_complex_numbers(order):
    host = random((7, 100), "complex64") * np.float32(1e25)
    expected = np.linalg.vector_norm(wide(host), axis=1, ord=order)
    assert_close(xp.linalg.vector_norm(host, axis=1, ord=order), expected, "float32", ulps=16)


@pytest.mark.parametrize("order", ORDERS)
def test_norms_of_special_values(order):
    host = np.array([[0, 0], [0, 1], [INF, 1], [INF, -INF], [np.nan, 1], [np.nan, INF]], "float32")
    with np.errstate(all="ignore"):
        expected = np.linalg.vector_norm(host, axis=1, ord=order)
    assert_equal(xp.linalg.vector_norm(host, axis=1, ord=order), expected)


@pytest.mark.parametrize(
    ("dtype", "exponent"), [("float64", 1021), ("float64", -1070), ("float16", 13), ("int16", 0)]
)
def test_the_euclidean_norm_scales_exactly(dtype, exponent):
    three, four, five = np.ldexp([3.0, 4.0, 5.0], exponent).astype(dtype)
    assert_equal(xp.linalg.vector_norm(np.array([three, four])), five * 1.0)


@pytest.mark.parametrize("size", [2.0**-50, 2.0**-46, 1.0, 2.0**42, 2.0**46])
def test_the_euclidean_norm_joins_values_on_both_sides_of_a_change_of_scale(device, size):
    host = np.linspace(0, 2 * size, 2**20 + 5, dtype="float32")
    assert_close(xp.linalg.vector_norm(host), np.linalg.vector_norm(wide(host)), "float32", ulps=16)


def test_norms_of_nothing():
    nothing = xp.zeros((0, 0), dtype="float32")
    for order, expected in [("fro", 0), ("nuc", 0), (1, 0), (2, 0), (-2, INF), (-INF, INF)]:
        assert_equal(xp.linalg.matrix_norm(nothing, ord=order), np.float32(expected))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: xp.vecdot([1, 2], [1]), ValueError, r"vecdot: shapes \(2,\) and \(1,\)"),
        (lambda: xp.vecdot(1, [1]), np.exceptions.AxisError, "vecdot"),
        (lambda: xp.tensordot([1], [1]), ValueError, "tensordot: cannot sum over 2 axes"),
        (lambda: xp.tensordot([1, 2], [1], 1), ValueError, "tensordot: .* do not match"),
        (lambda: xp.tensordot([1], [1], (0, 0, 0)), ValueError, "tensordot: .* a pair"),
        (lambda: xp.matrix_transpose([1]), ValueError, "matrix_transpose: needs at least two"),
        (lambda: xp.linalg.cross([1, 2], [3, 4]), ValueError, "cross: .* must have size 3"),
        (lambda: xp.linalg.cross([True] * 3, [True] * 3), TypeError, "cross is not defined"),
        (lambda: xp.linalg.outer([[1]], [1]), ValueError, "outer: needs two vectors"),
        (lambda: xp.linalg.trace([1]), ValueError, "trace: needs at least two"),
        (lambda: xp.linalg.diagonal([[1]]).__setitem__(0, 2), ValueError, "read-only"),
        (lambda: xp.linalg.matrix_power([[1]], 0.5), TypeError, "matrix_power: n must be"),
        (lambda: xp.linalg.vector_norm([1], ord="fro"), ValueError, "vector_norm: .* not 'fro'"),
        (lambda: xp.linalg.matrix_norm([[1]], ord=3), ValueError, "matrix_norm: .* not 3"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
