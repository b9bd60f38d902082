"""The array object: indexing, views, conversions, printing, and devices without float64."""

import copy
import operator
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

import clarray as xp
from clarray._runtime.programs import Programs
from tests.support import DTYPES, assert_close, assert_equal, pairs, random, shapes


def keys(shape):
    return basic_indices(shape, allow_newaxis=True, max_dims=len(shape) + 1)


def twins(shape, dtype="int32"):
    host = random(shape, dtype)
    return host, xp.asarray(host)


@given(data=st.data(), shape=shapes())
def test_basic_indexing(device, data, shape):
    x, key = data.draw(pairs(shape, "int32")), data.draw(keys(shape))
    assert_equal(x.array[key], x.host[key])


@given(data=st.data(), shape=shapes(), kind=st.sampled_from(["scalar", "array", "host"]))
def test_assignment_writes_through_views(device, data, shape, kind):
    host, x = twins(shape)
    outer = data.draw(keys(shape))
    outer = outer if isinstance(outer, tuple) else (outer,)
    outer += () if Ellipsis in outer else (...,)
    inner = data.draw(keys(host[outer].shape))
    target = np.shape(host[outer][inner])
    value = data.draw(pairs(target[data.draw(st.integers(0, len(target))) :], "int32"))
    x[outer][inner] = {"scalar": 7, "array": value.array, "host": value.host}[kind]
    host[outer][inner] = 7 if kind == "scalar" else value.host
    assert_equal(x, host)


@st.composite
def windows(draw, size, length):
    """Draw a slice of `length` out of `size` elements."""
    step = draw(st.sampled_from([1, 2] if 2 * length <= size else [1]))
    start = draw(st.integers(0, size - step * length))
    if draw(st.booleans()):
        return slice(start, start + step * length, step)
    return slice(-1 - start, -1 - start - step * length, -step)


@given(data=st.data(), shape=shapes(1, 3, min_side=1), in_place=st.booleans())
def test_overlapping_writes_read_first(device, data, shape, in_place):
    host, x = twins(shape)
    lengths = [size - data.draw(st.integers(0, size - 1)) for size in shape]
    target, source = (tuple(map(data.draw, map(windows, shape, lengths))) for _ in range(2))
    if in_place:
        x[target] += x[source]
        host[target] += host[source].copy()
    else:
        x[target] = x[source]
        host[target] = host[source].copy()
    assert_equal(x, host)


def test_integers_pick_a_copy_and_an_ellipsis_a_view():
    x = xp.asarray([1, 2, 3])
    x[0], x[2] = x[2], x[0]
    assert x.tolist() == [3, 2, 1]
    x[1, ...][...] = 9
    x[xp.asarray(0)] = np.int8(8)
    assert x.tolist() == [8, 9, 1]


@given(data=st.data(), shape=shapes(min_side=1))
def test_reshape_is_a_view_whenever_numpys_is(data, shape):
    x = data.draw(pairs(shape, "int32"))
    sizes = list(data.draw(st.permutations(shape) | st.just(shape)))
    joined = data.draw(st.integers(0, len(sizes)))
    sizes[joined : joined + 2] = [-1]
    expected = x.host.reshape(sizes)
    assert_equal(x.array.reshape(sizes), expected)
    if np.shares_memory(expected, x.host):
        assert_equal(x.array.reshape(sizes, copy=False), expected)
    else:
        with pytest.raises(ValueError, match="needs a copy"):
            x.array.reshape(sizes, copy=False)


def test_reshapes_and_transposes_write_through():
    host, x = twins((4, 6))
    for each in (host, x):
        each[:, ::2].reshape(2, 6)[1] = 1
        each.T[1] = 2
        each.reshape(2, 2, 6).mT[0, 5] = 3
        each.reshape(-1, copy=True)[...] = 4
    assert_equal(x, host)
    assert (x.T.strides, x.itemsize, x.nbytes) == (host.T.strides, host.itemsize, host.nbytes)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint32", "int64"])
def test_view_shows_the_same_bytes(device, dtype):
    host, x = twins((4, 8))
    assert_equal(x[::-2, 2:6].view(dtype), host[::-2, 2:6].view(dtype))
    for each in (host, x):
        each[1:].view(dtype)[0, 1] = 5
    assert_equal(x, host)


def test_views_of_two_item_sizes_overlap(device):
    host, x = twins(4096)
    x[...] = x.view(xp.int16)[:4096]
    assert_equal(x, host.view(np.int16)[:4096].astype(np.int32))


@pytest.mark.parametrize("dtype", ["bool", "int16", "float32", "complex64"])
@pytest.mark.parametrize("shape", [(), (0,), (2, 0), (5,), (2, 3, 4), (2000,), (7, 8, 9, 10)])
def test_printing_matches_numpy(dtype, shape):
    host = random(shape, dtype).T
    x = xp.asarray(host.T).T
    assert str(x) == str(host)
    prefix = "CLArray("
    assert repr(x).startswith(prefix + np.array2string(host, separator=", ", prefix=prefix))
    assert repr(x).endswith(f", dtype={dtype})")


def test_an_array_of_the_highest_rank_prints():
    host = np.arange(1600).reshape(*[1] * 62, 40, 40)
    assert str(xp.asarray(host)) == str(host)


def test_every_byte_but_zero_is_uploaded_as_true():
    mask = np.array([0, 1, 2, 255], np.uint8).view(bool)
    assert xp.asarray(mask).astype(xp.int32).tolist() == [0, 1, 1, 1]


def test_repr_and_format():
    assert repr(xp.asarray([1, 2], xp.int8)) == "CLArray([1, 2], dtype=int8)"
    assert repr(xp.zeros((2, 0), xp.bool)) == "CLArray([], shape=(2, 0), dtype=bool)"
    assert f"{xp.asarray(1.256):.2f} {xp.asarray([1, 2])}" == "1.26 [1 2]"


def test_printing_fetches_only_what_it_shows():
    huge = xp.broadcast_to(xp.asarray(1), (10**12,))
    assert repr(huge) == f"CLArray([1, 1, 1, ..., 1, 1, 1], shape=({10**12},), dtype=int64)"


@given(data=st.data(), shape=shapes(), dtype=st.sampled_from(DTYPES))
def test_transfers_to_and_from_separate_memory(separate_memory, data, shape, dtype):
    x = data.draw(pairs(shape, dtype))
    assert_equal(x.array, x.host)
    assert x.array.to_device(separate_memory) is x.array
    assert_equal(x.array.to_device(0).to_device(separate_memory), x.host)


def test_transfers_and_copies_are_snapshots():
    host = np.zeros(3)
    x = xp.asarray(host)
    kept = [np.asarray(x), x.copy(), copy.copy(x), copy.deepcopy(x), x.astype(x.dtype)]
    host += 1
    x += 2
    assert [each.tolist() for each in (host, x, *kept)] == [[1] * 3, [2] * 3, *[[0] * 3] * 5]


def test_python_protocols():
    x = xp.asarray([[1, 2], [3, 4]])
    assert (len(x), [row.tolist() for row in x]) == (2, [[1, 2], [3, 4]])
    assert (3 in x, 5 in x) == (True, False)
    one = x[0, 1]
    assert (bool(one), int(one), float(one), complex(one), "abc"[one]) == (
        True,
        2,
        2.0,
        2 + 0j,
        "c",
    )
    assert type(one.item()) is int
    assert x.__array_namespace__() is xp


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: x[2], IndexError, "index 2 is out of range for axis 0"),
        (lambda x: x[0, -4], IndexError, "index -4 is out of range for axis 1"),
        (lambda x: x[0, 0, 0], IndexError, "too many"),
        (lambda x: x[..., ...], IndexError, "ellipsis"),
        (lambda x: x[0.5], IndexError, "0.5"),
        (lambda x: x[::0], ValueError, "step"),
        (lambda x: operator.setitem(x, 0, [1, 2]), ValueError, r"\(2,\) into shape \(3,\)"),
        (lambda x: operator.setitem(x, 0, 2**40), OverflowError, "int32"),
        (
            lambda x: operator.setitem(xp.broadcast_to(x, (2, 2, 3))[0], 0, 1),
            ValueError,
            "read-only",
        ),
        (lambda x: operator.iadd(x, 0.5), TypeError, "cannot be stored as int32"),
        (lambda x: x.T.view(xp.int8), ValueError, "contiguous"),
        (lambda x: x.view(xp.int64), ValueError, "8-byte"),
        (lambda x: x[0].mT, ValueError, "two dimensions"),
        (lambda x: x.to_device(x.device, stream=1), ValueError, "stream"),
        (lambda x: np.asarray(x, copy=False), ValueError, "without a copy"),
        (lambda x: len(x[0, 0]), TypeError, "0-d"),
        (bool, ValueError, r"\(2, 3\)"),
        (float, TypeError, r"\(2, 3\)"),
        (operator.index, TypeError, "0-d integer"),
        (hash, TypeError, "unhashable"),
        (xp.CLArray, TypeError, "asarray"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(xp.zeros((2, 3), xp.int32))


@pytest.fixture
def no_double(small_gpu, monkeypatch):
    """Refuse `double`, as the driver of a device without float64 would."""
    original = Programs.kernel

    def kernel(self, source, *arguments):
        assert "double" not in source
        return original(self, source, *arguments)

    monkeypatch.setattr(Programs, "kernel", kernel)


def test_python_scalars_put_no_double_in_a_kernel(no_double):
    actual = xp.sin(xp.linspace(0, xp.pi, 3, dtype=xp.float32) * 0.5)
    assert_close(actual, [0, 0.70710677, 1], "float32")


@pytest.mark.parametrize(
    "compute",
    [
        lambda lib: lib.asarray([0.5, 1.5]),
        lambda lib: lib.asarray([0.5j]) * 2.0,
        lambda lib: lib.ones(3) + lib.zeros(3, dtype=float) + lib.full(3, 0.1),
        lambda lib: lib.arange(100, 101, 0.001),
        lambda lib: lib.linspace(1, 2j, 5),
        lambda lib: lib.tril(lib.eye(3) + 1),
        lambda lib: lib.arange(1, 5) / lib.arange(2, 6),
        lambda lib: lib.ones(3, dtype="float32") * np.float64(0.1),
        lambda lib: lib.concat([lib.arange(2), lib.ones(2, dtype="float32")]),
        lambda lib: lib.mean(lib.arange(10)),
        lambda lib: lib.std(lib.arange(10), correction=0.5),
    ],
)
def test_the_default_float_is_float32_without_float64(no_double, compute):
    expected = compute(np)
    assert_close(compute(xp), expected, "complex64" if expected.dtype.kind == "c" else "float32")


@pytest.mark.parametrize(
    "call",
    [
        lambda: xp.zeros(1, xp.float64),
        lambda: xp.asarray([1], "complex128"),
        lambda: xp.arange(3, dtype=xp.float64),
        lambda: xp.linspace(0, 1, 3, dtype=xp.float64),
        lambda: xp.ones(1).astype(xp.float64),
        lambda: xp.ones(2).view(xp.float64),
        lambda: xp.sum(xp.ones(1), dtype=xp.float64),
    ],
)
def test_asking_for_float64_by_name_is_an_error(no_double, call):
    with pytest.raises(TypeError, match="has no float64"):
        call()


def test_host_float64_becomes_float32_with_one_warning(small_gpu):
    fresh = small_gpu._posing_as(small_gpu._traits)
    with pytest.warns(RuntimeWarning, match="float64 data becomes float32"):
        assert_equal(xp.asarray(np.array([0.1]), device=fresh), np.float32([0.1]))
    with warnings.catch_warnings(action="error"):
        assert_equal(xp.from_dlpack(np.array([0.1]), device=fresh), np.float32([0.1]))
