"""All the private parts of pyopencl that are in use. Where one is missing, the public way serves.

The private ways are only quicker.
"""

import ctypes
import sys
from collections.abc import Callable
from typing import Any

import pyopencl as cl

_extension: Any = sys.modules.get("pyopencl._cl")


def build_program(context: cl.Context, code: str | bytes, options: str) -> Any:
    """Build source, or a binary for the context's device. A failure's `cl.Error` has the log."""
    arguments: Any = (code,) if isinstance(code, str) else (context.devices, [code])
    # The public class adds a cache and options of its own, which slow every first use.
    bare = getattr(_extension, "_Program", None)
    if not hasattr(bare, "_build"):
        return cl.Program(context, *arguments).build(options)
    program = _extension._Program(context, *arguments)
    try:
        program._build(options.encode())
    except cl.Error as error:
        error.add_note(program.get_build_info(context.devices[0], cl.program_build_info.LOG))
        raise
    return program


def bytes_setter(kernel: cl.Kernel) -> Callable[[int, Any], None]:
    """Return the call that sets an argument of `kernel` to bytes or to a NumPy scalar."""
    # The public one takes 60 times as long to find out that a value is plain bytes.
    return getattr(kernel, "_set_arg_buf", kernel.set_arg)


def read_buffer(queue: cl.CommandQueue, buffer: cl.Buffer, into: Any, start: int) -> None:
    """Fill `into` from byte `start` of `buffer` on, and wait for that."""
    # The public one first works out what kind of copy it is.
    if read := getattr(_extension, "_enqueue_read_buffer", None):
        read(queue, buffer, into, start)
    else:
        cl.enqueue_copy(queue, into, buffer, src_offset=start)


def start_write(queue: cl.CommandQueue, buffer: cl.Buffer, values: bytes, start: int) -> cl.Event:
    """Queue a copy of `values` to byte `start` of `buffer`."""
    if write := getattr(_extension, "_enqueue_write_buffer", None):
        return write(queue, buffer, values, start, None, False)
    return cl.enqueue_copy(queue, buffer, values, dst_offset=start, is_blocking=False)


def find_enqueue() -> Callable[..., int] | None:
    """Return clEnqueueNDRangeKernel of the OpenCL loader that pyopencl uses, if it can be found."""
    # A symbol is also looked for in the libraries that pyopencl's own was linked with. Like
    # pyopencl, PyDLL keeps the interpreter's lock, which is quicker.
    try:
        loader = ctypes.PyDLL("OpenCL" if sys.platform == "win32" else _extension.__file__)
        return loader.clEnqueueNDRangeKernel
    except (AttributeError, OSError):
        return None


def turn_cache_off() -> None:
    """Do what PYOPENCL_NO_CACHE does when it is set before pyopencl is imported."""
    cl._PYOPENCL_NO_CACHE = True
