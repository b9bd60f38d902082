"""Holding launches to the limits of the device that the real one poses as."""

import contextlib
import re

import pyopencl as cl
import pytest

from clarray._runtime.programs import Programs
from clarray._runtime.queue import Queue

# The least CL_DEVICE_MAX_PARAMETER_SIZE that OpenCL allows.
ARGUMENT_BYTES = 1024
POINTER_BYTES = 8


@contextlib.contextmanager
def limits_enforced(device):
    """Refuse, on the queue of `device`, what a driver with its traits would refuse."""
    traits, is_posing = device._traits, False
    start_command, find_kernel = Queue._start, Programs.kernel
    checked = set()

    def start(self, command):
        nonlocal is_posing
        launch, _, _, scalars, _, table = command
        is_posing = self is device._queue and "#define CPU 1" not in launch.source
        try:
            if is_posing:
                check_arguments(launch, () if table else scalars)
            return start_command(self, command)
        except AssertionError:
            self.commands.clear()
            raise

    def check_arguments(launch, scalars):
        (size,) = launch.group_size
        assert size <= traits.max_group_size, f"{launch.label} has groups of {size}"
        size = POINTER_BYTES * len(launch.arrays) + launch.offsets.size + len(launch.params)
        size += sum(scalar.nbytes for scalar in scalars)
        assert size <= ARGUMENT_BYTES, f"{launch.label} has {size} bytes of arguments"

    def kernel(self, source, name, options=""):
        if is_posing and (source, name) not in checked:
            assert traits.has_float64 or "double" not in source, f"{name} mentions double"
            assert traits.ptx_capability or not _uses_ptx(source), f"{name} has inline PTX"
            found = find_kernel(self, source, name, options)
            size = found.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, self._device)
            assert size <= traits.local_memory, f"{name} has {size} bytes of local memory"
            checked.add((source, name))
            return found
        return find_kernel(self, source, name, options)

    device._queue.flush()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Queue, "_start", start)
        patch.setattr(Programs, "kernel", kernel)
        yield
        device._queue.flush()


def _uses_ptx(source):
    """Inline PTX is the only code that assumes a warp's width."""
    return re.search(r"^#define (PTX_HAS_TWIN|MMA_FORM)", source, re.MULTILINE)
