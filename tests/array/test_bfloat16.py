"""bfloat16, against exact arithmetic and against float32 on the same values."""

import io
import pickle
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import clarray as xp
from clarray.testing import assert_allclose, assert_array_equal
from tests.device_needs import held
from tests.support import random

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
EVERY_VALUE = np.arange(2**16, dtype=np.uint16).view(BFLOAT16)


def assert_same(actual, expected):
    """Require bfloat16 with the same bits, but for those of NaN."""
    found, wanted = np.asarray(actual), np.asarray(expected)
    assert (found.dtype, found.shape) == (BFLOAT16, wanted.shape)
    found, wanted = (np.where(x != x, 0x7FC0, x.view(np.uint16)) for x in (found, wanted))
    np.testing.assert_array_equal(found, wanted)


def nearest(value):
    """Round exactly to 8 significant bits, with ties to even."""
    step = Fraction(2) ** (int(abs(value)).bit_length() - 8)
    return float(round(Fraction(value) / step) * step)


def test_it_is_the_dtype_of_ml_dtypes():
    assert xp.bfloat16 is ml_dtypes.bfloat16
    assert xp.zeros(2, dtype="bfloat16").dtype == xp.ones(2, dtype=BFLOAT16).dtype == BFLOAT16
    assert xp.isdtype(xp.bfloat16, "real floating")
    assert xp.issubdtype(BFLOAT16, np.floating)
    assert (xp.finfo(xp.bfloat16).eps, xp.finfo(xp.bfloat16).max) == (2**-7, 255 * 2.0**120)
    assert xp.common_type(xp.ones(2, dtype=BFLOAT16)) is xp.bfloat16


@pytest.mark.parametrize(
    ("other", "common"),
    [
        (1.5, BFLOAT16),
        (np.int8, BFLOAT16),
        (np.int16, np.float32),
        (np.float16, np.float32),
        (np.float64, np.float64),
        (1j, np.complex64),
    ],
)
def test_promotion(other, common):
    assert xp.result_type(xp.bfloat16, other) == common
    assert not xp.can_cast(xp.bfloat16, xp.float16)


def test_every_value_widens_and_every_tie_goes_to_even(device):
    wide = np.asarray(xp.asarray(EVERY_VALUE).astype(xp.float32))
    np.testing.assert_array_equal(wide.view(np.uint32), np.arange(2**16) << 16)
    around = np.uint32([0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF])[:, None]
    values = (wide.view(np.uint32) + around).view(np.float32)
    with np.errstate(invalid="ignore"):
        assert_same(xp.asarray(values).astype(xp.bfloat16), values.astype(BFLOAT16))


@pytest.mark.parametrize("dtype", held(["int32", "uint32", "int64", "uint64", "float64"]))
def test_wider_values_are_rounded_once(dtype):
    limits = np.iinfo("int64" if dtype == "float64" else dtype)
    ties = [odd << shift for odd in (257, 259, 511) for shift in range(56)]
    near = [sign * (tie + off) for tie in ties for off in (-1, 0, 1) for sign in (1, -1)]
    values = np.array(
        [x for x in (*near, limits.min, limits.max) if limits.min <= x <= limits.max], dtype
    )
    assert xp.asarray(values).astype(xp.bfloat16).tolist() == [*map(nearest, values.tolist())]


def test_neighbours_of_every_value():
    usable = EVERY_VALUE
    if not xp.default_device().has_subnormals:
        usable = usable[abs(usable) > 2.0**-100]
    x = xp.asarray(usable)
    with np.errstate(all="ignore"):
        for towards in (np.inf, -np.inf, 1):
            expected = np.nextafter(usable, BFLOAT16.type(towards))
            assert_same(xp.nextafter(x, towards), expected)
        assert_same(xp.spacing(x), np.spacing(usable))


def test_arithmetic_rounds_each_step_fused_or_not(device):
    hosts = [random((5, 67), seed=seed).astype(BFLOAT16) for seed in (1, 2)]

    def work(a, b):
        return (a[:, ::-1] * b + a) / BFLOAT16.type(3) - b[0]

    for function in (work, xp.fuse(work)):
        assert_same(function(*map(xp.asarray, hosts)), work(*hosts))


CALLS = {
    "sum": lambda x: x.sum(axis=0),
    "cumulative_sum": lambda x: xp.cumulative_sum(x, axis=1),
    "softmax": xp.softmax,
    "matmul": lambda x: x @ x.T,
    "one row": lambda x: x[0] @ x.T,
    "addmm": lambda x: xp.addmm(x[:, 0], x, x.T, alpha=0.5),
    "conv1d": lambda x: xp.conv1d(x[None], x.reshape(3, 40, 11)),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_sums_are_in_float32_and_the_range_is_float32s(device, call):
    host = (abs(random((33, 40))) * 1e10).astype(BFLOAT16)
    found = call(xp.asarray(host))
    assert found.dtype == BFLOAT16
    assert_allclose(found, call(xp.asarray(host.astype(np.float32))), rtol=2**-8)


def test_sorts_put_only_its_own_nans_last():
    values = np.random.default_rng(0).permutation(EVERY_VALUE)
    with np.errstate(invalid="ignore"):
        assert_array_equal(xp.sort(xp.asarray(values)), np.sort(values.astype(np.float32)))


def test_scalars_and_elements():
    x = xp.full(4, 3.14159, dtype=xp.bfloat16)
    x[1] = 1e30
    x[x < 4] = xp.bfloat16(-2)
    assert x.tolist() == [-2, float(xp.bfloat16(1e30)), -2, -2]
    assert (float(x[0]), repr(x[:1])) == (-2, "CLArray([-2], dtype=bfloat16)")
    assert_same(np.ones(4, BFLOAT16) * x, x)


def test_strict_assertions_tell_it_from_float32():
    x = xp.asarray([1, np.nan], dtype=xp.bfloat16)
    assert_array_equal(x, x, strict=True)
    with pytest.raises(AssertionError, match="bfloat16 and float32"):
        assert_array_equal(x, np.float32([1, np.nan]), strict=True)


def test_readers_make_it():
    x = xp.asarray([1.5, -1e30], dtype=xp.bfloat16)
    assert_same(xp.fromiter(x, xp.bfloat16), x)
    assert_same(xp.frombuffer(x.tobytes(), xp.bfloat16), x)
    assert_same(xp.fromstring("1.5 -1e30", xp.bfloat16, sep=" "), x)
    assert_same(xp.loadtxt(io.StringIO("1.5 -1e30"), dtype=xp.bfloat16), x)


def test_files_and_pickles_keep_it(tmp_path):
    host = EVERY_VALUE.reshape(256, 256).T
    x, stream = xp.asarray(host), io.BytesIO()
    xp.save(stream, x)
    xp.savez(tmp_path / "both", on_device=x, on_host=host)
    with xp.load(tmp_path / "both.npz") as both:
        copies = [xp.load(io.BytesIO(stream.getvalue())), *both.values()]
    for copy in (*copies, pickle.loads(pickle.dumps(x))):
        assert isinstance(copy, xp.CLArray)
        assert_same(copy, host)
    with np.load(tmp_path / "both.npz") as raw:
        assert (raw["on_host/clarray_format"], raw["on_host/dtype"]) == (1, "bfloat16")
        np.testing.assert_array_equal(raw["on_host/codes"], host.view(np.uint16), strict=True)


def test_dlpack_carries_it():
    class Foreign:
        def __dlpack__(self, **options):
            return x.__dlpack__(**options | {"dl_device": (1, 0)})

    x = xp.asarray([[1e30, -2], [3, 4]], dtype=xp.bfloat16).T
    assert_same(xp.from_dlpack(Foreign()), x)
    assert_same(xp.asarray(Foreign()), x)
    # So the capsule does not pass for integers.
    with pytest.raises((BufferError, RuntimeError), match="dtype"):
        np.from_dlpack(Foreign())
