"""The data type functions, the constants and the inspection API."""

import itertools

import array_api_strict as strict
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clarray as xp
from tests.device_needs import held, held_dtype
from tests.runtime.test_other_drivers import with_new_queue
from tests.support import COMPLEX, DTYPES, FLOATS, INTEGERS, assert_equal, pairs, shapes

CONSTANTS = ["e", "inf", "nan", "newaxis", "pi"]
COVERS = [
    *("astype", "can_cast", "finfo", "iinfo", "isdtype", "result_type"),
    *CONSTANTS,
    "__array_namespace_info__",
]
KINDS = [
    *("bool", "signed integer", "unsigned integer", "integral"),
    *("real floating", "complex floating", "numeric"),
]


@pytest.mark.parametrize("pair", ["int64 int8", "float32 bool", "uint8 complex64"])
@given(data=st.data())
def test_astype(device, pair, data):
    origin, target = pair.split()
    x = data.draw(pairs(data.draw(shapes()), origin))
    assert_equal(xp.astype(x.array, target), x.host.astype(target))


def test_astype_copies_unless_told_not_to():
    x = xp.asarray([1, 2])
    assert xp.astype(x, xp.int64, copy=False) is x
    xp.astype(x, xp.int64)[0] = 5
    assert x.tolist() == [1, 2]


def test_astype_moves_between_devices(small_gpu):
    other = next((each for each in xp.devices() if each.has_float64), None)
    if other is None:
        pytest.skip("needs a device with float64")
    # The small GPU's limits hold on its queue, which is a real device's too.
    other = with_new_queue(other)
    moved = xp.astype(xp.asarray([1.5, 2], xp.float32), xp.float64, device=other)
    assert moved.device is other
    assert_equal(moved, np.array([1.5, 2]))
    back = xp.astype(moved + 2.0**40, xp.int64, device=small_gpu)
    assert back.device is small_gpu
    assert back.tolist() == [2**40 + 1, 2**40 + 2]


def test_promotion_is_numpys():
    for first, second in itertools.product(DTYPES, repeat=2):
        for given_as in (first, np.dtype(first).type, xp.empty(2, first)):
            assert xp.can_cast(given_as, second) is np.can_cast(first, second)
            common = np.result_type(first, second)
            is_array = isinstance(given_as, xp.CLArray)
            assert xp.result_type(given_as, second) == (held_dtype(common) if is_array else common)


@given(
    dtypes=st.lists(st.sampled_from(DTYPES), min_size=1, max_size=4),
    scalars=st.lists(st.sampled_from([True, 300, 0.5, 1j, np.float64(1)]), max_size=2),
)
def test_result_type_with_scalars(dtypes, scalars):
    assert xp.result_type(*scalars, *dtypes) == np.result_type(*scalars, *dtypes)


def test_arrays_promote_within_their_device(small_gpu):
    x = xp.empty(1, xp.float32)
    assert xp.result_type(x, xp.int64) == xp.float32
    assert not xp.can_cast(x, xp.float64)
    assert xp.result_type(x.dtype, xp.int64) == xp.float64
    assert xp.can_cast(x.dtype, xp.float64)


@pytest.mark.parametrize("dtype", FLOATS + COMPLEX)
def test_finfo(dtype):
    found, expected = xp.finfo(xp.empty(1, dtype)), np.finfo(dtype)
    assert found == xp.finfo(dtype)
    assert vars(found) == {name: getattr(expected, name) for name in vars(found)}
    assert {type(found.eps), type(found.max), type(found.min), type(found.tiny)} == {float}


@pytest.mark.parametrize("dtype", INTEGERS)
def test_iinfo(dtype):
    found, expected = xp.iinfo(xp.empty(1, dtype)), np.iinfo(dtype)
    assert found == xp.iinfo(dtype)
    assert vars(found) == {name: getattr(expected, name) for name in vars(found)}


@pytest.mark.parametrize("kind", [*KINDS, xp.int8, ("bool", xp.float32), ()])
def test_isdtype(kind):
    for dtype in map(np.dtype, DTYPES):
        assert xp.isdtype(dtype, kind) is np.isdtype(dtype, kind)


@pytest.mark.parametrize("name", CONSTANTS)
def test_constants(name):
    assert repr(getattr(xp, name)) == repr(getattr(np, name))


@pytest.mark.parametrize("kind", [None, *KINDS, ("bool", "complex floating")])
def test_listed_dtypes(kind):
    names = strict.__array_namespace_info__().dtypes(kind=kind)
    listed = xp.__array_namespace_info__().dtypes(kind=kind)
    assert listed == {name: np.dtype(name) for name in held(names)}


def test_inspection():
    info, expected = xp.__array_namespace_info__(), np.__array_namespace_info__()
    assert xp.__array_api_version__ == "2025.12"
    assert info.capabilities() == strict.__array_namespace_info__().capabilities()
    defaults = {kind: held_dtype(dtype) for kind, dtype in expected.default_dtypes().items()}
    assert info.default_dtypes() == defaults
    assert info.devices() == tuple(xp.devices())
    assert info.default_device() is xp.empty(1).device


def test_inspection_without_float64(small_gpu):
    info = xp.__array_namespace_info__()
    assert list(info.dtypes(kind=("real floating", "complex floating"))) == ["float32", "complex64"]
    assert info.default_dtypes()["real floating"] == xp.asarray(0.5).dtype == xp.float32
    assert info.default_dtypes()["complex floating"] == xp.asarray(1j).dtype == xp.complex64


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: xp.finfo(xp.int8), ValueError, "finfo: int8 is not a floating"),
        (lambda: xp.iinfo(xp.float32), ValueError, "iinfo: float32 is not an integer"),
        (lambda: xp.isdtype(xp.int8, "whole"), ValueError, "isdtype: kind 'whole'"),
        (lambda: xp.isdtype(xp.empty(1), "bool"), TypeError, "isdtype: needs a dtype"),
        (lambda: xp.can_cast("U3", xp.int8), TypeError, "can_cast: dtype 'U3'"),
        (xp.result_type, ValueError, "result_type: needs at least one"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()
