"""The standard's creation functions, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clarray as xp
from tests.device_needs import held_dtype, lacks_float64, widest
from tests.support import DTYPES, assert_close, assert_equal, pairs, random, shapes

FILLED = ["empty", "zeros", "ones", "full"]
FILLED_LIKE = [f"{name}_like" for name in FILLED]
TRIANGLES = ["tril", "triu"]
COVERS = [*FILLED, *FILLED_LIKE, *TRIANGLES]
COVERS += ["arange", "asarray", "eye", "from_dlpack", "linspace", "meshgrid"]

# On both sides of a GPU group's share, and of the least share of a CPU core.
COUNTS = st.integers(0, 9) | st.sampled_from([255, 256, 1023, 1024, 1025, 65_535, 65_537])
MOVED = st.sampled_from(["bool", "float32", "complex64"])
REALS = st.floats(-1e6, 1e6)
SIDES = st.integers(0, 9) | st.sampled_from([16, 33, 257])


def assert_made_alike(name, actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, held_dtype(expected.dtype))
    if not name.startswith("empty"):
        assert_equal(actual, expected)


def assert_same_ramp(actual, expected, *ends):
    """Require NumPy's bits. With no float64, the start, the step and each value are rounded."""
    if not lacks_float64():
        assert_equal(actual, expected)
    elif expected.dtype.kind == "f":
        assert_close(actual, expected, "float32", 1, sum(map(abs, ends)))
    else:
        np.testing.assert_allclose(np.asarray(actual), expected, rtol=0, atol=1, strict=True)


@pytest.mark.parametrize("name", FILLED)
@given(
    shape=shapes(), dtype=st.sampled_from([None, *DTYPES]), value=st.sampled_from([True, 7, 2.5])
)
def test_filled(device, name, shape, dtype, value):
    arguments = (shape, value) if name == "full" else (shape,)
    actual = getattr(xp, name)(*arguments, dtype=dtype)
    assert actual.device is device
    assert_made_alike(name, actual, getattr(np, name)(*arguments, dtype=dtype))


@pytest.mark.parametrize("name", FILLED_LIKE)
@given(data=st.data(), shape=shapes(), dtype=st.sampled_from([None, *DTYPES]))
def test_filled_like(device, name, data, shape, dtype):
    x = data.draw(pairs(shape, data.draw(st.sampled_from(DTYPES))))
    value = (3,) if name == "full_like" else ()
    actual = getattr(xp, name)(x.array, *value, dtype=dtype)
    assert_made_alike(name, actual, getattr(np, name)(x.host, *value, dtype=dtype))


def test_full_takes_arrays():
    for value in (np.float32(2), np.arange(3), [1j, 2, 3]):
        assert_equal(xp.full((2, 3), value), np.full((2, 3), value))
        assert_equal(xp.full((2, 3), xp.asarray(value)), np.full((2, 3), value))


@given(data=st.data(), shape=shapes(max_size=2000), dtype=st.sampled_from(DTYPES))
def test_asarray(device, data, shape, dtype):
    x = data.draw(pairs(shape, dtype))
    assert_equal(xp.asarray(x.host), x.host)
    assert_equal(xp.asarray(x.host.tolist()), np.asarray(x.host.tolist()))
    assert_equal(xp.asarray(x.host, "complex64"), x.host.astype("complex64"))
    assert_equal(xp.asarray(x.array, copy=True), x.host)
    assert xp.asarray(x.array, dtype, copy=False) is x.array


@given(data=st.data(), shape=shapes(), dtype=MOVED, copy=st.sampled_from([None, True]))
def test_from_dlpack(device, data, shape, dtype, copy):
    x = data.draw(pairs(shape, dtype))
    assert_equal(xp.from_dlpack(x.host, device=device, copy=copy).copy(), x.host)
    assert_equal(xp.from_dlpack(x.array, copy=copy), x.host)


@pytest.mark.parametrize("dtype", [None, "int8", "uint32", widest(float)])
@given(start=st.integers(0, 100), step=st.integers(-9, 9).filter(bool), count=COUNTS)
def test_arange_of_integers(device, dtype, start, step, count):
    stop = start + step * count
    expected = np.arange(start, stop, step).astype(dtype or "int64")
    assert_equal(xp.arange(start, stop, step, dtype), expected)


@given(start=REALS, step=st.floats(0.001, 100) | st.floats(-100, -0.001), count=COUNTS)
def test_arange_of_floats(device, start, step, count):
    stop = start + step * count
    expected = np.arange(start, stop, step)
    assert_same_ramp(xp.arange(start, stop, step), expected, start, stop)
    single = xp.arange(start, stop, step, xp.float32)
    if lacks_float64():
        assert_same_ramp(single, expected, start, stop)
    else:
        assert_close(single, expected, "float32", 1, abs(start) * 1e-3)


@pytest.mark.parametrize(
    "arguments",
    [
        (1_000_003,),
        (-3,),
        (2.5,),
        (5, 0, 1),
        (0, 1e-300, 1e300),
        (2**63 - 3, 2**63 - 1),
        (0.5, 5, 1.5, "int32"),
        (0, 4, 0.5, "float16"),
        (0, 3, 1, "complex64"),
    ],
)
def test_arange_edges(device, arguments):
    assert_equal(xp.arange(*arguments), np.arange(*arguments))


def test_arange_is_exact_past_float64():
    bounds = (2**64 - 1, 0, -(2**62) - 1)
    assert xp.arange(*bounds, dtype=xp.uint64).tolist() == list(range(*bounds))
    assert_equal(xp.arange(xp.asarray(3)), np.arange(3))


@pytest.mark.parametrize("dtype", [None, "float32", "int32"])
@given(start=REALS, stop=REALS, num=COUNTS, endpoint=st.booleans())
def test_linspace(device, dtype, start, stop, num, endpoint):
    # Keeps the step from being subnormal, where NumPy changes to another formula.
    start, stop = round(start, 9), round(stop, 9)
    actual = xp.linspace(start, stop, num, dtype=dtype, endpoint=endpoint)
    expected = np.linspace(start, stop, num, dtype=dtype, endpoint=endpoint)
    assert_same_ramp(actual, expected, start, stop)


def test_linspace_of_complex_numbers(device):
    assert_close(xp.linspace(1j, 3 - 2j, 1025), np.linspace(1j, 3 - 2j, 1025), "complex128", 2, 1)


@given(rows=SIDES, columns=st.none() | SIDES, k=st.integers(-40, 40), dtype=st.sampled_from(DTYPES))
def test_eye(device, rows, columns, k, dtype):
    assert_equal(xp.eye(rows, columns, k=k, dtype=dtype), np.eye(rows, columns, k, dtype))


@pytest.mark.parametrize("name", TRIANGLES)
@given(data=st.data(), shape=shapes(2), k=st.integers(-40, 40), dtype=MOVED)
def test_triangles(device, name, data, shape, k, dtype):
    x = data.draw(pairs(shape, dtype))
    assert_equal(getattr(xp, name)(x.array, k=k), getattr(np, name)(x.host, k))


def test_triangle_edges(device):
    x = np.full((3, 3), complex(np.nan, np.inf))
    assert_equal(xp.tril(x), np.tril(x))
    assert_equal(xp.triu(x[0], 1), np.triu(x[0], 1))
    assert_equal(xp.tril(x, k=2**70), x)
    assert_equal(xp.triu(x, k=2**70), np.zeros_like(x))
    assert_equal(xp.eye(2, k=-(2**70)), np.zeros((2, 2)))


@given(data=st.data(), shape=shapes(), indexing=st.sampled_from(["xy", "ij"]))
def test_meshgrid(device, data, shape, indexing):
    vectors = [data.draw(pairs([size], data.draw(MOVED))) for size in shape]
    actual = xp.meshgrid(*(x.array for x in vectors), indexing=indexing)
    expected = np.meshgrid(*(x.host for x in vectors), indexing=indexing)
    assert type(actual) is tuple
    for grid, wanted in zip(actual, expected, strict=True):
        assert_equal(grid, wanted)


def test_new_bounds_and_diagonals_build_nothing(unfused, device):
    def make(number):
        x = xp.asarray(random((number, number + 2)))
        return xp.arange(number), xp.linspace(0, number, number), xp.tril(x, k=number - 6)

    make(11)
    builds = xp.cache_info().builds
    make(7)
    assert xp.cache_info().builds == builds


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: xp.arange(0, 5, 0), ValueError, "arange: step"),
        (lambda: xp.arange(np.inf), ValueError, "arange: cannot count"),
        (lambda: xp.arange(1e30), ValueError, "too many elements"),
        (lambda: xp.arange(1j), TypeError, "must be real"),
        (lambda: xp.arange("3"), TypeError, "needs a number"),
        (lambda: xp.arange(3, dtype=bool), TypeError, "at most 2 values"),
        (lambda: xp.arange(-1, 3, dtype=xp.uint8), OverflowError, "arange: -1"),
        (lambda: xp.linspace(0, 1, -1), ValueError, "linspace.*negative"),
        (lambda: xp.linspace(0, 1, 2.5), TypeError, "num must be an integer"),
        (lambda: xp.linspace(0, 1j, 2, dtype=xp.float32), TypeError, "cannot be held"),
        (lambda: xp.zeros((2, -1)), ValueError, "zeros.*negative"),
        (lambda: xp.ones(2, "U3"), TypeError, "ones: dtype"),
        (lambda: xp.full(2, 300, xp.uint8), OverflowError, "full: 300"),
        (lambda: xp.full(2, [1, 2, 3]), ValueError, r"full.*\(3,\)"),
        (lambda: xp.eye(2, k=0.5), TypeError, "eye: k"),
        (lambda: xp.tril(xp.asarray(1)), ValueError, "tril: needs"),
        (lambda: xp.meshgrid([1], indexing="yx"), ValueError, "meshgrid: indexing"),
        (lambda: xp.asarray([[1], [2, 3]]), ValueError, "asarray"),
        (lambda: xp.asarray(["a"]), TypeError, "asarray: dtype"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()
