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

SAMPLE_ONE_IN = 10
LARGE_BYTES = 8 << 20
LARGE_PRODUCT_BYTES = 1 << 20

# This pass of PoCL 7.1 crashes on some kernels that are not optimised.
os.environ.setdefault("POCL_PREGION_VALUE_REMAT", "0")


@functools.cache
def _is_sampled(source):
    return "#define CPU 0" not in source and zlib.crc32(source.encode()) % SAMPLE_ONE_IN == 0


@contextlib.contextmanager
def quick_builds():
    """Have PoCL build without optimisation the kernels that neither rule above keeps."""
    run_plan, find_kernel = Queue.run, Programs.kernel
    largest = 0

    def run(self, plan, operands):
        nonlocal largest
        largest = max((getattr(each, "_span", 0) for each in operands.values()), default=0)
        return run_plan(self, plan, operands)

    def kernel(self, source, name, options=""):
        is_large = largest >= (LARGE_PRODUCT_BYTES if name == "gemm" else LARGE_BYTES)
        if is_large or _is_sampled(source) or not is_pocl(self._device):
            return find_kernel(self, source, name, options)
        return find_kernel(self, source, name, f"{options} -cl-opt-disable")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Queue, "run", run)
        patch.setattr(Programs, "kernel", kernel)
        yield
