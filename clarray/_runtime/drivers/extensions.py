"""Instructions that some GPUs have beyond OpenCL C 1.2. extensions.h spells them.

A driver that lists one must also get it right in a small trial before any kernel is given it.
"""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pyopencl as cl

from clarray._runtime.drivers import habits
from clarray._runtime.drivers.cache_folders import make_kernel

VARIABLE = "CLARRAY_EXTENSIONS"
# For a second try at a program that did not build. Kernels then use no vendor's instructions.
PORTABLE = "-DPORTABLE"
# A program defines this macro if it has inline PTX, which that option replaces.
HAS_TWIN = "PTX_HAS_TWIN"

_Words = npt.NDArray[np.uint32]
_TRIAL_ITEMS = 64
_TRIAL = """
kernel void trial(global uint *words)
{
    const int item = get_local_id(0);
    global uint *mine = words + 3 * item;
    %s
}
"""


class Extension(NamedTuple):
    """One instruction."""

    # The macro by which kernels use it.
    macro: str
    # Gives the option that chooses its spelling for a device, or "" if that lacks it.
    option: Callable[[cl.Device], str]
    # C that changes a work-item's three words, and a test of all of them before and after.
    trial: str
    is_right: Callable[[_Words, _Words], bool]


def _shuffle_option(device: cl.Device) -> str:
    listed = device.extensions.split()
    if habits.is_amds_own(device):
        return "-DSHUFFLE_AMD"
    if "cl_intel_subgroups" in listed:
        return "-DSHUFFLE_INTEL"
    return "-DSHUFFLE_KHRONOS" if "cl_khr_subgroup_shuffle" in listed else ""


def _shuffles(given: _Words, found: _Words) -> bool:
    size = int(found[0, 1])
    if size.bit_count() != 1:
        return False
    mirrored = np.arange(len(given)) ^ (min(size, len(given)) - 1)
    return bool((found[:, 0] == given[mirrored, 0]).all())


def _dot_option(device: cl.Device) -> str:
    if habits.is_amds_own(device):
        return "-DDOT_AMD"
    return "-DDOT_KHRONOS" if "cl_khr_integer_dot_product" in device.extensions.split() else ""


def _dots(given: _Words, found: _Words) -> bool:
    x, y, _ = given.view(np.uint8).reshape(-1, 3, 4).astype(np.uint32).swapaxes(0, 1)
    return bool((found[:, 0] == (x * y).sum(axis=1, dtype=np.uint32) + given[:, 2]).all())


SHUFFLE = Extension(
    "SUB_GROUP_SHUFFLE",
    _shuffle_option,
    """const int last = min(SUB_GROUP_SIZE, (int)get_local_size(0)) - 1;
    mine[0] = SUB_GROUP_SHUFFLE(mine[0], item ^ last);
    mine[1] = SUB_GROUP_SIZE;""",
    _shuffles,
)
DOT = Extension(
    "DOT_OF_BYTES", _dot_option, "mine[0] = DOT_OF_BYTES(mine[0], mine[1], mine[2]);", _dots
)
ALL = (SHUFFLE, DOT)


def offered(extension: Extension, device: cl.Device) -> str:
    """Return the option that gives kernels `extension`, if `device` should have it."""
    wanted = os.environ.get(VARIABLE) or "1"
    if wanted not in ("0", "1"):
        raise ValueError(f"{VARIABLE}: {wanted!r} is neither 0 nor 1")
    # A CPU's loops have no teams, and NVIDIA's kernels have instructions of their own.
    if wanted == "0" or habits.suits_cpu_loops(device) or habits.is_nvidias_own(device):
        return ""
    return extension.option(device)


def passes_trial(extension: Extension, context: cl.Context, build: Callable[[str], Any]) -> bool:
    """Tell whether the program that `build` makes of a source gets `extension` right."""
    # Multiples of a large odd number have all kinds of bytes.
    given = np.arange(3 * _TRIAL_ITEMS, dtype=np.uint32).reshape(-1, 3) * np.uint32(2654435761)
    found, grid = np.empty_like(given), (len(given),)
    try:
        kernel = make_kernel(build(_TRIAL % extension.trial), "trial")
        queue = cl.CommandQueue(context)
        words = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=given)
        kernel.set_arg(0, words)
        cl.enqueue_nd_range_kernel(queue, kernel, grid, grid)
        cl.enqueue_copy(queue, found, words)
    except (RuntimeError, cl.Error):
        return False
    return extension.is_right(given, found)
