"""Sparing PoCL the optimisation of most kernels, which is most of what the tests would cost.

Optimising doubles the time that a CPU kernel takes to build, and barriers make that up to tenfold.
It is kept for launches on large arrays, which would otherwise run for longer than it takes, and
for a fixed sample of the CPU kernels.
"""

import contextlib
import functools
import os
import zlib

import pytest

from clarray._runtime.drivers.discovery import is_pocl
from clarray._runtime.programs import Programs
from clarray._runtime.queue import Queue
from clarray._runtime.selection import flush_all

SAMPLE_ONE_IN = 10
# In elements.
LARGE = 1 << 20
LARGE_PRODUCT = 1 << 18

# This pass of PoCL 7.1 crashes on some kernels that are not optimised.
os.environ.setdefault("POCL_PREGION_VALUE_REMAT", "0")


@functools.cache
def _is_sampled(source):
    return "#define CPU 0" not in source and zlib.crc32(source.encode()) % SAMPLE_ONE_IN == 0


@contextlib.contextmanager
def quick_builds():
    """Have PoCL build without optimisation the kernels that neither rule above keeps."""
    prepare_launch, find_kernel = Queue.prepare, Programs.kernel
    reach = 0

    def prepare(self, launch):
        nonlocal reach
        reach = launch.reach
        return prepare_launch(self, launch)

    def kernel(self, source, name, options=""):
        is_large = reach >= (LARGE_PRODUCT if name == "gemm" else LARGE)
        if is_large or _is_sampled(source) or not is_pocl(self._device):
            return find_kernel(self, source, name, options)
        return find_kernel(self, source, name, f"{options} -cl-opt-disable")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Queue, "prepare", prepare)
        patch.setattr(Programs, "kernel", kernel)
        yield
        flush_all()
