"""The fft extension against NumPy in double precision."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clarray as xp
from tests.device_needs import held, lacks_float64
from tests.support import assert_close, assert_equal, pairs, random, shapes, wide

ONE_AXIS = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
MANY_AXES = ["fftn", "ifftn", "rfftn", "irfftn"]
FREQUENCIES = ["fftfreq", "rfftfreq"]
SHIFTS = ["fftshift", "ifftshift"]
COVERS = [f"fft.{name}" for name in ONE_AXIS + MANY_AXES + FREQUENCIES + SHIFTS]

TAKES_REAL = {"rfft", "ihfft", "rfftn"}
GIVES_REAL = {"irfft", "hfft", "irfftn"}

norms = st.sampled_from(["backward", "ortho", "forward", None])
lengths = st.integers(1, 40) | st.sampled_from([64, 97, 210, 256, 514, 1024])


def input_dtypes(name):
    return st.sampled_from(["float32"] if name in TAKES_REAL else ["complex64", "float32"])


def check(name, host, array=None, **options):
    """A transform spreads its rounding errors evenly, so they are held to the typical term."""
    expected = getattr(np.fft, name)(wide(host), **options)
    actual = getattr(xp.fft, name)(xp.asarray(host) if array is None else array, **options)
    dtype = np.result_type(host.real.dtype, 1.0 if name in GIVES_REAL else 1j)
    typical = np.sqrt(np.mean(abs(expected) ** 2)) if expected.size else 0
    assert_close(actual, expected, dtype, ulps=16, scale=typical)
    error = np.linalg.norm(np.ravel(np.asarray(actual) - expected))
    if expected.size > 1000:
        assert error <= 5 * np.finfo(dtype).eps * np.linalg.norm(expected.ravel())


@pytest.mark.parametrize("name", ONE_AXIS)
@given(data=st.data())
def test_one_axis(device, name, data):
    shape = data.draw(shapes(min_rank=1, max_rank=3, max_size=3000))
    x = data.draw(pairs(shape, data.draw(input_dtypes(name))))
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    n = data.draw(st.none() | lengths if shape[axis] > 1 else lengths)
    if shape[axis] == 0:
        # An empty line is padded with zeros, so it has the transform of a line of one zero.
        x = x._replace(host=x.host.sum(axis, keepdims=True))
    check(name, *x, n=n, axis=axis, norm=data.draw(norms))


@pytest.mark.parametrize("name", MANY_AXES)
@given(data=st.data())
def test_many_axes(device, name, data):
    shape = data.draw(shapes(min_rank=1, min_side=2, max_size=3000).filter(lambda s: min(s) > 1))
    x = data.draw(pairs(shape, data.draw(input_dtypes(name)), broadcast=False))
    axes = data.draw(st.none() | st.lists(st.integers(-len(shape), -1), min_size=1, unique=True))
    sizes = st.tuples(*(st.integers(1, 18) | st.just(-1) for _ in axes or ()))
    s = data.draw(st.none() | sizes) if axes else None
    check(name, *x, s=s, axes=axes, norm=data.draw(norms))


@pytest.mark.parametrize("n", [*(2**k for k in range(14)), 3, 5, 7, 9, 11, 13, 15, 17, 4095, 4097])
def test_every_radix(device, n):
    host = random((3, n), "complex64")
    check("fft", host)
    check("ifft", host.T.copy(), axis=0)


@pytest.mark.parametrize("n", [1, 15, 2048, 4096, 1021])
@pytest.mark.parametrize("name", ["fft", "rfft", "irfft"])
def test_double_precision(device, name, n):
    check(name, random((2, n), "float64" if name in TAKES_REAL else "complex128"), n=n)


@pytest.mark.parametrize(
    ("name", "shape", "options"),
    [
        ("fft", (2**21,), {}),
        ("ifft", (10**6,), {}),
        ("fft", (1_000_003,), {}),
        ("fft", (256, 4096), {}),
        ("rfft", (2 * 524_309,), {}),
        ("irfft", (2**19 + 1,), {}),
        ("irfft", (600_000,), {"n": 3**9 * 55}),
        ("rfftn", (1009, 1024), {}),
    ],
)
def test_a_million_elements(device, name, shape, options):
    check(name, random(shape, "float32" if name in TAKES_REAL else "complex64"), **options)


@pytest.mark.parametrize("n", [1024, 8191])
def test_without_float64(small_gpu, n):
    check("fft", random((3, n), "complex64"))
    assert xp.fft.fft([1]).dtype == xp.complex64
    assert_close(xp.fft.fftfreq(n, 0.1), np.fft.fftfreq(n, 0.1), "float32")


@pytest.mark.parametrize("dtype", ["bool", "int16", "float16"])
def test_other_dtypes_give_numpys_complex_dtype(dtype):
    host = random(16, dtype)
    expected = np.fft.fft(host.astype(float))
    found = xp.fft.fft(xp.asarray(host))
    assert_close(found, expected, np.fft.fft(host).dtype, scale=abs(expected).max())


def test_lists_and_sizes_without_axes():
    assert_equal(xp.fft.fft([1, 2, 3, 4]), [10, -2 + 2j, -2, -2 - 2j])
    assert_equal(xp.fft.fftn([[1, 2], [3, 4]], (1,)), [[1 + 0j], [3]])
    assert_equal(xp.fft.fftn([1.0, 2.0], axes=()), [1 + 0j, 2])


def test_a_new_length_costs_no_build(unfused, device):
    xp.fft.fft(random(7 * 15, "complex64"))
    before = xp.cache_info().builds
    xp.fft.ifft(random((3, 7 * 7 * 15, 2), "complex64"), axis=1, norm="ortho")
    assert xp.cache_info().builds == before


@pytest.mark.parametrize("name", FREQUENCIES)
@given(
    n=lengths, d=st.floats(0.01, 100), dtype=st.sampled_from([None, *held(["float32", "float64"])])
)
def test_frequencies(device, name, n, d, dtype):
    expected = getattr(np.fft, name)(n, d).astype(dtype)
    found = getattr(xp.fft, name)(n, d=d, dtype=dtype)
    if lacks_float64():
        assert_close(found, expected, "float32", 2)
    else:
        assert_equal(found, expected)


@pytest.mark.parametrize("name", SHIFTS)
@given(data=st.data())
def test_shifts(device, name, data):
    shape = data.draw(shapes(min_rank=1))
    x = data.draw(pairs(shape))
    axis = st.integers(-len(shape), len(shape) - 1)
    axes = data.draw(st.none() | axis | st.lists(axis, min_size=1, max_size=3))
    assert_equal(getattr(xp.fft, name)(x.array, axes=axes), getattr(np.fft, name)(x.host, axes))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: xp.fft.fft([1.0], n=0), ValueError, "fft: cannot transform 0 points"),
        (lambda: xp.fft.irfft([1j]), ValueError, "irfft: cannot transform 0 points"),
        (lambda: xp.fft.fft([1.0], n=2.0), TypeError, "fft: .* not 2.0"),
        (lambda: xp.fft.fft(1.0), np.exceptions.AxisError, "fft"),
        (lambda: xp.fft.ifft([1.0], norm="unit"), ValueError, "ifft: norm .* not 'unit'"),
        (lambda: xp.fft.rfft([1j]), TypeError, "rfft needs real numbers"),
        (lambda: xp.fft.fftn([[1]], s=(1, 1), axes=(0,)), ValueError, "differ in length"),
        (lambda: xp.fft.rfftn(1.0), ValueError, "rfftn: needs an axis"),
        (lambda: xp.fft.fftfreq(0), ValueError, "fftfreq: needs n of at least 1"),
        (lambda: xp.fft.rfftfreq(4, dtype="int32"), TypeError, "rfftfreq: dtype"),
        (lambda: xp.fft.fftshift([1], axes=1), np.exceptions.AxisError, "fftshift"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("length", [16, 18, 1000, 11 * 9 * 16, 2 * 3**6, 4095])
def test_many_lines_of_a_length_with_odd_factors(device, length):
    host = random((2**16 // length + 2, length + 1), "complex64")
    x, host = xp.asarray(host)[::-1, 1:], host[::-1, 1:].astype(complex)
    for name in ("fft", "ifft"):
        expected = getattr(np.fft, name)(host)
        assert_close(getattr(xp.fft, name)(x), expected, "complex64", scale=abs(expected).max())


@pytest.mark.parametrize("length", [64, 1024])
def test_real_lines_that_one_pass_holds(device, length):
    host = random((37, length + 2), "float32")
    x, host = xp.asarray(host)[::-1, 2:], host[::-1, 2:].astype(float)
    for name in ("rfft", "ihfft", "fft"):
        expected = getattr(np.fft, name)(host)
        assert_close(getattr(xp.fft, name)(x), expected, "complex64", scale=abs(expected).max())


def test_real_lines_that_a_drivers_limit_splits(small_gpu):
    traits = small_gpu._traits._replace(
        max_group_size=256, local_memory=1 << 16, group_limit=lambda launch: 64
    )
    host = random((3, 4096), "float32")
    expected = np.fft.rfft(host.astype(float))
    with xp.use_device(small_gpu._posing_as(traits)):
        assert_close(xp.fft.rfft(host), expected, "complex64", scale=abs(expected).max())
