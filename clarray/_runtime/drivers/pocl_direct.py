"""Calling the machine code that PoCL has made of a kernel, as PoCL's own threads do.

PoCL links each kernel into a library, whose one function runs a work-group. That takes an array of
pointers to the arguments, a struct that describes the grid, and the group's place in the grid.
Only a library that PoCL has loaded itself is used, so nothing is compiled or checked twice.
"""

import ctypes
import functools
import os
import re
import struct
import sys
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import pyopencl as cl

from clarray._runtime.drivers.discovery import is_pocl
from clarray._runtime.drivers.pocl_cache import bitcode_path
from clarray._runtime.drivers.pocl_cpu import is_bundled_pocl

# The major versions that are known to call a work-group so.
_KNOWN_VERSION = re.compile(r"PoCL [3-7]\.")
# For groups of one work-item, in a grid that starts at 0 and has fewer than 65,535.
_VARIANT = "1-1-1-goffs0-smallgrid"
_ALIGNMENT = 128
_SCALAR_ALIGNMENT = 16
# The struct after its first field: the other counts of groups, the grid's offsets and the group's
# sizes. What follows serves printf and built-ins that no kernel uses, and is left as zeros.
_REST_OF_GRID = struct.pack("8Q", 1, 1, 0, 0, 0, 1, 1, 1)
_GRID_BYTES = 256
_WORK_GROUP = ctypes.CFUNCTYPE(None)
_ZERO = ctypes.c_size_t(0)


def is_callable(device: cl.Device) -> bool:
    """Tell whether `WorkGroup.find` is worth trying for the kernels of a CPU."""
    is_known = is_pocl(device) and _KNOWN_VERSION.search(device.platform.version) is not None
    return is_known and sys.platform == "linux" and device.address_bits == 64


def names_local_arrays(bitcode: bytes, kernel: str) -> bool:
    """Tell whether a program has a symbol `<kernel>.<array>`. PoCL 5 reports no local memory."""
    return re.search(rb"(?<!\.)%b\.[a-z]" % kernel.encode(), bitcode) is not None


class WorkGroup:
    """A kernel's function, with room for its arguments.

    `bind` takes the address of each buffer, their offsets, the rest of the struct that those start,
    the bytes of each scalar, and the number of groups.
    """

    _close: Callable[[], object] | None = None
    # The one that keeps the library loaded, if that is another.
    _original: "WorkGroup | None" = None

    def __init__(self, function: int, arrays: int, params: int, scalars: Sequence[int]) -> None:
        self._described = function, arrays, params, scalars
        fields = [f"{arrays}Q", f"{arrays}q{params}s", *(f"{size}s" for size in scalars), "Q"]
        fields = [f"{each}{-struct.calcsize(each) % _SCALAR_ALIGNMENT}x" for each in fields]
        *places, grid = accumulate(map(struct.calcsize, fields[:-1]))
        packing = struct.Struct(f"={''.join(fields[:-1])}Q")
        room = ctypes.create_string_buffer(grid + _GRID_BYTES + _ALIGNMENT)
        skipped = -ctypes.addressof(room) % _ALIGNMENT
        start = ctypes.addressof(room) + skipped
        ctypes.memmove(start + packing.size, _REST_OF_GRID, len(_REST_OF_GRID))
        pointers = [start + place for place in (*range(0, 8 * arrays, 8), *places)]
        self.bind: Callable[..., None] = functools.partial(packing.pack_into, room, skipped)
        # The function, and its first two arguments.
        self.entry: tuple[Any, ...] = (
            _WORK_GROUP(function),
            (ctypes.c_void_p * len(pointers))(*pointers),
            ctypes.c_void_p(start + grid),
        )

    @classmethod
    def find(
        cls, kernel: cl.Kernel, device: cl.Device, arrays: int, params: int, scalars: Sequence[int]
    ) -> "WorkGroup | None":
        """Return the function of `kernel` if PoCL has it loaded. Sizes are given in bytes."""
        # Local arrays would be further arguments.
        local = kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, device)
        bitcode, name = bitcode_path(kernel.program, device), kernel.function_name
        if local or bitcode is None or kernel.num_args != arrays + 1 + len(scalars):
            return None
        try:
            if not is_bundled_pocl(device) and names_local_arrays(bitcode.read_bytes(), name):
                return None
            path = bitcode.parent / name / _VARIANT / f"{name}.so"
            # This keeps it loaded, even once PoCL has let go of it.
            library = ctypes.CDLL(str(path), os.RTLD_NOLOAD)
            function: Any = library[f"_pocl_kernel_{name}_workgroup"]
        except (AttributeError, OSError):
            return None
        found = cls(ctypes.c_void_p.from_buffer(function).value or 0, arrays, params, scalars)
        # Bound now, since modules may be gone by the time that it is called.
        found._close = functools.partial(
            ctypes.CDLL(None).dlclose, ctypes.c_void_p(library._handle)
        )
        return found

    def with_own_room(self) -> "WorkGroup":
        """Return the same function, with other room for its arguments."""
        twin = WorkGroup(*self._described)
        twin._original = self
        return twin

    def calls(self, groups: int) -> list[Callable[[], None]]:
        """Return a built-in call for each group. They are valid for as long as this object is."""
        places = map(ctypes.c_size_t, range(groups))
        function, *arguments = self.entry
        return [functools.partial(function, *arguments, place, _ZERO, _ZERO) for place in places]

    def __del__(self) -> None:
        if self._close is not None:
            self._close()
