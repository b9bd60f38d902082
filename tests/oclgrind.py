"""Running tests under Oclgrind, a simulator that finds races and invalid memory accesses.

It only prints what it finds, so it is given a log, which is read after each test.
"""

import contextlib
import os
from pathlib import Path

import pytest

import clarray as xp
from clarray._runtime.pool import Memory, Pool
from clarray._runtime.programs import Programs
from clarray._runtime.selection import flush_all

DEBIAN_LIBRARY = "/usr/lib/oclgrind/liboclgrind-rt-icd.so"
# Version 21.10 cannot run the LLVM intrinsics that come of optimising and of inlining.
BUILD_OPTIONS = " -cl-opt-disable -Dalways_inline=unused"


class OclgrindError(AssertionError):
    """What Oclgrind reported."""


def prepare(folder):
    """Register and configure Oclgrind, before any driver is loaded."""
    os.environ.setdefault("OCL_ICD_FILENAMES", DEBIAN_LIBRARY)
    os.environ.update(
        OCLGRIND_LOG=str(Path(folder, "oclgrind.log")),
        OCLGRIND_DATA_RACES="1",
        OCLGRIND_UNIFORM_WRITES="1",
        OCLGRIND_LOCAL_MEM_SIZE=str(48 << 10),
        # The default of 1000 is for the whole process, and later tests would pass unheard.
        OCLGRIND_MAX_ERRORS=str(2**31 - 1),
    )


def is_in_use():
    return "OCLGRIND_LOG" in os.environ and "Oclgrind" in xp.default_device().driver


@contextlib.contextmanager
def watched():
    """Raise OclgrindError if Oclgrind reports anything about the work in this block."""
    log = Path(os.environ["OCLGRIND_LOG"])
    xp.default_device()._queue.finish()  # Opening the device opens the log.
    start = log.stat().st_size if log.exists() else 0
    find_kernel = Programs.kernel

    def kernel(self, source, name, options=""):
        return find_kernel(self, source, name, options + BUILD_OPTIONS)

    try:
        with pytest.MonkeyPatch.context() as patch:
            # A pooled block has room to spare, in which an overrun would go unseen.
            patch.setattr(Pool, "_lend", lambda self, n, *_: Memory.of(self._new_block(max(n, 1))))
            patch.setattr(Programs, "kernel", kernel)
            yield
            flush_all()
    finally:
        xp.synchronize()
        if reports := log.read_bytes()[start:]:
            raise OclgrindError(reports[:4000].decode(errors="replace"))
