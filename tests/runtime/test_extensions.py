"""A vendor's instruction must pass its trial, and gives way if a program fails to build."""

from types import SimpleNamespace

import numpy as np
import pytest

import clarray as xp
from clarray._runtime import programs
from clarray._runtime.drivers import discovery, extensions
from clarray._runtime.drivers.extensions import DOT, SHUFFLE
from tests.kernel_tour import whole
from tests.runtime.test_other_drivers import with_new_queue
from tests.support import assert_equal

ALONE = "#define SUB_GROUP_SIZE 1\n#define SUB_GROUP_SHUFFLE(word, item) (word)\n"
DOTS = """
uint played_dot(uint x, uint y, uint sum)
{
    for (int shift = 0; shift < 32; shift += 8)
        sum += (BYTE)(x >> shift) * (BYTE)(y >> shift);
    return sum;
}
#define DOT_OF_BYTES played_dot
"""


@pytest.fixture
def device_spelling(small_gpu, monkeypatch):
    """Return what makes a GPU whose driver offers every extension, spelled as a header says."""

    def make(text):
        def header(name):
            return text if name == "extensions.h" else read(name)

        read = programs.header
        monkeypatch.setattr(programs, "header", header)
        monkeypatch.setattr(extensions, "offered", lambda extension, device: "-DPLAYED")
        return with_new_queue(small_gpu)

    return make


@pytest.mark.parametrize(
    ("extension", "header", "works"),
    [
        (SHUFFLE, ALONE, True),
        (SHUFFLE, ALONE.replace("SIZE 1", "SIZE 8"), False),
        (SHUFFLE, "#error unknown\n", False),
        (DOT, DOTS.replace("BYTE)", "uchar)"), True),
        (DOT, DOTS.replace("BYTE)", "char)"), False),
    ],
    ids=["right shuffle", "wrong shuffle", "no shuffle", "right dot", "wrong dot"],
)
def test_a_trial_decides(device_spelling, extension, header, works):
    option = device_spelling(header)._queue.programs.option_for(extension)
    assert option == ("-DPLAYED" if works else "")


def test_a_program_that_fails_with_an_extension_is_built_without(device_spelling):
    # The trial has no Params.
    device = device_spelling(ALONE + "#define Params }\n")
    host = whole((5, 131), "float32")
    with pytest.warns(RuntimeWarning, match="a portable one is used"):
        assert_equal(xp.asarray(host, device=device).sum(axis=1), host.sum(axis=1))


@pytest.mark.parametrize(
    ("shape", "axis"), [((5, 131), 1), ((9000, 8), 0)], ids=["warps", "tickets"]
)
def test_ptx_that_does_not_build_gives_way(small_gpu, shape, axis):
    if xp.devices()[0]._traits.ptx_capability:
        pytest.skip("they build here")
    device = with_new_queue(small_gpu._posing_as(small_gpu._traits._replace(ptx_capability=70)))
    # No other compiler knows this name.
    device._queue.programs._options += " -Dasm=unknown"
    host = whole(shape, "float32")
    with pytest.warns(RuntimeWarning, match="a portable one is used"):
        assert_equal(xp.asarray(host, device=device).sum(axis), host.sum(axis))


def played(vendor_id, listed):
    platform = SimpleNamespace(name="played")
    return SimpleNamespace(vendor_id=vendor_id, extensions=listed, type=4, platform=platform)


@pytest.mark.parametrize(
    ("vendor_id", "listed", "options"),
    [
        (0x1002, "cl_amd_device_attribute_query", ["-DSHUFFLE_AMD", "-DDOT_AMD"]),
        (0x1002, "cl_khr_subgroup_shuffle", ["-DSHUFFLE_KHRONOS", ""]),
        (
            0x8086,
            "cl_intel_subgroups cl_khr_integer_dot_product",
            ["-DSHUFFLE_INTEL", "-DDOT_KHRONOS"],
        ),
        (0x13B5, "cl_khr_subgroup_shuffle_relative", ["", ""]),
        (0x10DE, "cl_nv_device_attribute_query cl_khr_integer_dot_product", ["", ""]),
    ],
)
def test_each_driver_gets_its_spelling(monkeypatch, vendor_id, listed, options):
    device = played(vendor_id, listed)
    monkeypatch.delenv(extensions.VARIABLE, raising=False)
    assert [extensions.offered(each, device) for each in (SHUFFLE, DOT)] == options
    monkeypatch.setenv(extensions.VARIABLE, "0")
    assert not any(extensions.offered(each, device) for each in extensions.ALL)
    monkeypatch.setenv(extensions.VARIABLE, "off")
    with pytest.raises(ValueError, match="CLARRAY_EXTENSIONS: 'off' is neither 0 nor 1"):
        extensions.offered(DOT, device)


@pytest.mark.parametrize("extension", extensions.ALL, ids=lambda each: each.macro)
def test_what_this_driver_offers_passes_its_trial(extension):
    device = xp.default_device()
    offered = extensions.offered(extension, device._cl_device)
    assert device._queue.programs.option_for(extension) == offered


@pytest.mark.parametrize(("listed", "is_usable"), [("", False), ("cles_khr_int64", True)])
def test_a_device_with_no_int64_is_left_out(listed, is_usable):
    device = played(0x13B5, listed)
    device.platform.version, device.profile = "OpenCL 1.2", "EMBEDDED_PROFILE"
    device.available = device.compiler_available = True
    problem = discovery._find_problem(device)
    assert problem is None if is_usable else "no 64-bit integers" in problem


def test_a_device_that_claims_subnormals_keeps_them():
    smallest = np.float32([1e-45, 1e-39])
    doubled = np.asarray(xp.asarray(smallest) * 2)
    allowed = [2 * smallest] if xp.default_device().has_subnormals else [2 * smallest, [0, 0]]
    assert any(np.array_equal(doubled, each) for each in allowed)
