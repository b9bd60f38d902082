"""Showing device memory to other libraries, and theirs to a CPU device.

NumPy makes and consumes the DLPack capsules, so that no deleter has to be written in Python.
"""

import contextlib
import ctypes
from collections.abc import Iterable
from typing import Any

import numpy as np
import numpy.typing as npt

from clarray._runtime.device import Device
from clarray._runtime.pool import HOST_ALIGNMENT, Block, Memory, Pool
from clarray._runtime.selection import devices

HOST = (1, 0)
_OPENCL = 4
_IS_COPIED = 2
# DLPack's codes for kinds of number.
UNSIGNED, BFLOAT = 1, 4

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)


class _Tensor(ctypes.Structure):
    """DLTensor, with which an unversioned capsule starts."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("kind", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.c_void_p),
        ("strides", ctypes.c_void_p),
        ("byte_offset", ctypes.c_uint64),
    )


class _Versioned(ctypes.Structure):
    """DLManagedTensorVersioned."""

    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


class _Window:
    """What makes NumPy see an address as an array, and keep the address's owner alive."""

    def __init__(self, owner: object, address: int, writeable: bool, **interface: Any) -> None:
        self.owner = owner
        self.__array_interface__ = {"version": 3, "data": (address, not writeable), **interface}


def identify(device: Device) -> tuple[int, int]:
    """Return the DLPack type and number of `device`; one that uses host memory is the host."""
    if device._queue.pool.on_host:
        return HOST
    return _OPENCL, [each._cl_device for each in devices()].index(device._cl_device)


def lend(
    device: Device, memory: Memory, start: int, writeable: bool, **interface: Any
) -> npt.NDArray[Any]:
    """Wait for `device`, then return a NumPy view of `memory` from byte `start` on.

    `interface` has the view's `shape`, `strides` and `typestr`. Where the memory is not on the
    host, the view's address is a stand-in, and it is good for `opencl_capsule` alone.
    """
    device._queue.show(memory)
    host = memory.block.host
    address = memory.block.buffer.int_ptr if host is None else host.ctypes.data + start
    return np.asarray(_Window(memory, address, writeable, **interface))


def opencl_capsule(
    device: Device, view: npt.NDArray[Any], start: int, copied: bool, max_version: Any
) -> Any:
    """Return the capsule of a view from `lend`: its data is a cl_mem, read from byte `start` on."""
    capsule = view.__dlpack__(max_version=max_version)
    if is_versioned(max_version):
        managed = _Versioned.from_address(_capsule_pointer(capsule, b"dltensor_versioned"))
        managed.flags |= _IS_COPIED * copied
        tensor = managed.tensor
    else:
        tensor = _Tensor.from_address(_capsule_pointer(capsule, b"dltensor"))
    tensor.device_type, tensor.device_id = identify(device)
    tensor.byte_offset = start
    return capsule


def change_kind(capsule: Any, was: int, becomes: int) -> bool:
    """Relabel 16-bit elements, if they are of the kind `was`. NumPy has no bfloat16 to go by."""
    name = _capsule_name(capsule)
    if name not in (b"dltensor", b"dltensor_versioned"):
        return False
    address = _capsule_pointer(capsule, name)
    is_bare = name == b"dltensor"
    tensor = _Tensor.from_address(address) if is_bare else _Versioned.from_address(address).tensor
    matches = (tensor.kind, tensor.bits) == (was, 16)
    if matches:
        tensor.kind = becomes
    return matches


def is_versioned(max_version: tuple[int, int] | None) -> bool:
    """Tell whether a consumer takes the capsules of DLPack 1, which can be marked read-only."""
    return max_version is not None and max_version[0] >= 1


def borrow(device: Device, values: npt.NDArray[Any]) -> tuple[Memory, int]:
    """Return the memory of `values` for a CPU device, and the byte at which index 0 lies in it."""
    low, high = np.lib.array_utils.byte_bounds(values)
    # Drivers copy what is not aligned. The margins are on the same pages, and are never touched.
    low -= low % HOST_ALIGNMENT
    high += -high % HOST_ALIGNMENT
    host = np.asarray(_Window(values, low, True, shape=(high - low,), typestr="|u1"))
    memory = device._queue.pool.adopt(host)
    device._queue.show(memory)
    return memory, values.ctypes.data - low


def merged(pool: Pool, blocks: Iterable[Block]) -> dict[Block, Block]:
    """Map those of `blocks` that overlap in the host's memory to one block that spans them.

    OpenCL does not define a launch that has two buffers over the same host memory.
    """
    shared = {block for block in blocks if block.shared and block.host is not None}
    runs: list[list[Block]] = []
    for block in sorted(shared, key=lambda block: block.address):
        if not runs or block.address >= max(map(_end_of, runs[-1])):
            runs.append([])
        runs[-1].append(block)
    found = {}
    for run in (run for run in runs if len(run) > 1):
        low, high = run[0].address, max(map(_end_of, run))
        host = np.asarray(_Window(run, low, True, shape=(high - low,), typestr="|u1"))
        # What is too large for one buffer stays as it is, which the known drivers allow.
        with contextlib.suppress(MemoryError):
            whole = pool.adopt(host).block
            whole.shared = True
            found.update(dict.fromkeys(run, whole))
    return found


def _end_of(block: Block) -> int:
    assert block.host is not None
    return block.address + block.host.size
