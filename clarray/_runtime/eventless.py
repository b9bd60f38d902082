"""Launching with no event. pyopencl always asks for one, which is a fifth of NVIDIA's launch."""

import ctypes
import functools
import sys
from collections.abc import Callable

import pyopencl as cl
import pyopencl._cl

from clarray._runtime.launch import Launch

# A symbol is also looked for in the libraries that pyopencl's own was linked with. Like pyopencl,
# PyDLL keeps the interpreter's lock, which is quicker.
_loader = ctypes.PyDLL("OpenCL" if sys.platform == "win32" else pyopencl._cl.__file__)


def starter(queue: ctypes.c_void_p, kernel: cl.Kernel, launch: Launch) -> Callable[[], int]:
    """Return a call that starts `kernel` on the grid of `launch`, and gives OpenCL's status."""
    grid = ((ctypes.c_size_t * 1)(*size) for size in (launch.global_size, launch.group_size))
    handle = ctypes.c_void_p(kernel.int_ptr)
    enqueue = _loader.clEnqueueNDRangeKernel
    return functools.partial(enqueue, queue, handle, 1, None, *grid, 0, None, None)
