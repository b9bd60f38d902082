"""Division and square roots are correctly rounded, even where the driver's own are not."""

import numpy as np
import pytest

import clarray as xp
from clarray._runtime import programs
from clarray._runtime.drivers import habits
from tests.device_needs import held
from tests.runtime.test_other_drivers import with_new_queue
from tests.support import assert_equal, random

# Up to four steps off either way, by the value's own bits. OpenCL allows three.
ROUGH = "#define ROUGH(estimate) as_float(as_int(estimate) + as_int(estimate) % 9 - 4)\n"
TINY = np.finfo(np.float32).tiny
EDGES = np.float32([0, 1, 2, 3, 4, 1 - 2**-24, 1 + 2**-23, 2 - 2**-23, 4 - 2**-22, TINY, 3.4e38])


@pytest.fixture(scope="module")
def rough_device():
    """A GPU whose driver has no option for rounding, and whose guesses are poor."""
    real = xp.default_device()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(habits, "divides_roughly", lambda device: True)
        patch.setattr(programs, "header", lambda name, read=programs.header: ROUGH + read(name))
        return with_new_queue(real._posing_as(real._traits._replace(is_cpu=False, vector_bytes=16)))


@pytest.fixture(params=["own", "rough"])
def either(request):
    rough = request.param == "rough"
    with xp.use_device(request.getfixturevalue("rough_device") if rough else xp.default_device()):
        yield


def floats(seed):
    """Return numbers of every size and sign, but for the subnormal ones."""
    x = random(1 << 17, "uint32", seed).view(np.float32)
    return np.where(abs(x) < TINY, np.float32(0), x)


def assert_same_bits(actual, expected):
    is_kept = ~((abs(expected) < TINY) & (expected != 0)) & ~np.isnan(expected)
    actual = np.asarray(actual)
    assert np.isnan(actual[np.isnan(expected)]).all()
    np.testing.assert_array_equal(actual[is_kept].view("uint32"), expected[is_kept].view("uint32"))


@np.errstate(all="ignore")
def test_quotients_have_numpys_bits(either):
    edges = np.concatenate([EDGES, -EDGES, np.float32([np.inf, -np.inf, np.nan, 1e-20, 1e20, 7])])
    whole = np.arange(1, 1001, dtype=np.float32)
    for x, y in (
        (floats(0), floats(1)),
        (whole, whole),
        (np.repeat(edges, edges.size), np.tile(edges, edges.size)),
    ):
        assert_same_bits(xp.asarray(x) / xp.asarray(y), x / y)
    assert_same_bits(xp.reciprocal(xp.asarray(floats(2))), 1 / floats(2))


@np.errstate(all="ignore")
def test_roots_have_numpys_bits(either):
    squares = np.arange(4097, dtype=np.float32) ** 2
    x = np.concatenate([floats(0), squares, np.nextafter(squares[1:], 0), EDGES, -EDGES])
    x = np.append(x, np.float32([np.inf, -np.inf]))
    assert_same_bits(xp.sqrt(xp.asarray(x)), np.sqrt(x))


def test_what_is_made_of_quotients_is_exact_too(either):
    whole = np.arange(1, 1001, dtype=np.float32)
    x = xp.asarray(whole)
    assert_equal(x * 7 // x, np.full(1000, 7, np.float32))
    assert_equal(xp.round(x / 8, 2), np.round(whole / 8, 2))
    assert_equal(x.astype("complex64") / x, np.ones(1000, np.complex64))
    assert_equal(abs(x * np.complex64(3 + 4j)), 5 * whole)


def test_other_floats_divide_as_before(either):
    for dtype in held(["float16", "float64"]):
        x, y = (abs(random(1000, dtype, seed)) + 1 for seed in (0, 1))
        assert_equal(xp.sqrt(xp.asarray(x) / xp.asarray(y)), np.sqrt(x / y))
