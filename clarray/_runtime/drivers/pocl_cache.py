"""Checking PoCL's folder of a program before PoCL opens it: a cut-off file aborts the process.

The folder holds the program's bitcode and, once a kernel has run, its machine code. A *record*
names the folder, and has a checksum of the bitcode. The bundled PoCL's records also have a binary,
which loads ten times as fast as PoCL finds the folder from the source.
"""

import contextlib
import ctypes
import functools
import hashlib
import os
import re
import shutil
import struct
import threading
from pathlib import Path
from typing import Any, NamedTuple

import pyopencl as cl

from clarray._runtime.drivers.cache_folders import pocl_folder
from clarray._runtime.drivers.pocl_cpu import is_bundled_pocl

SALT_BYTES = 8

_BITCODE = "program.bc"
_FOLDER_NAME = re.compile(rb"[A-P]{2}/[A-P]{37}")
_FOLDER_PATTERN = f"{'[A-P]' * 2}/{'[A-P]' * 37}"
_HEADER = struct.Struct(f"40s32s{SALT_BYTES}s")
# Of a 64-bit ELF file: its mark, and the place, entry size and length of the table that ends it.
_ELF_HEADER = struct.Struct("<6s34xQ10xHH")
_ELF_MARK = b"\x7fELF\x02\x01"
_LONGEST_PATH = 4096
# In pointers: where the bundled PoCL's device struct has its table of operations, and where that
# table has `build_poclbinary`.
_OPERATIONS_FIELD = 110
_BUILD_BINARY_FIELD = 47

_exporting = threading.Lock()


class Record(NamedTuple):
    """What a later process needs to know of a program."""

    folder: bytes
    bitcode_digest: bytes
    # Goes into the build options, on which the folder's name depends.
    salt: bytes
    binary: bytes

    @classmethod
    def from_bytes(cls, saved: bytes) -> "Record":
        """Undo `to_bytes`."""
        return cls._make((*_HEADER.unpack_from(saved), saved[_HEADER.size :]))

    def to_bytes(self) -> bytes:
        """Return the record as it is saved."""
        return _HEADER.pack(*self[:-1]) + self.binary

    def is_sound(self) -> bool:
        """Tell whether each file in the folder is whole. PoCL makes missing ones again."""
        folder = pocl_folder() / self.folder.decode()
        try:
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                if _digest(folder / _BITCODE) != self.bitcode_digest:
                    return False
            return all(map(_is_whole_library, folder.glob("*/*/*.so")))
        except OSError:
            return False


def describe(program: Any, device: cl.Device, salt: bytes) -> Record | None:
    """Return the record of a program just built, or None if this PoCL keeps no such folder."""
    path = bitcode_path(program, device)
    if path is None or not (folder := _FOLDER_NAME.search(bytes(path))):
        return None
    try:
        digest = _digest(path)
    except OSError:
        return None
    binary = _export_bitcode(program, device, _library(device)) if is_bundled_pocl(device) else b""
    return Record(folder[0], digest, salt, binary)


def bitcode_path(program: Any, device: cl.Device) -> Path | None:
    """Return the place of a built program's bitcode, if this PoCL tells it."""
    path = ctypes.create_string_buffer(_LONGEST_PATH)
    try:
        _library(device).pocl_cache_program_bc_path(path, ctypes.c_void_p(program.int_ptr), 0)
    except (AttributeError, OSError, TypeError):
        return None
    return Path(os.fsdecode(path.value))


def remove(saved: bytes) -> None:
    """Remove the folder that `saved` names, if it is a record."""
    if folder := _FOLDER_NAME.match(saved):
        shutil.rmtree(pocl_folder() / folder[0].decode(), ignore_errors=True)


def clear() -> Path:
    """Remove the folder of every program, and return the place where they were."""
    for folder in pocl_folder().glob(_FOLDER_PATTERN):
        shutil.rmtree(folder)
    return pocl_folder()


def _digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def _is_whole_library(path: Path) -> bool:
    contents = path.read_bytes()
    if len(contents) < _ELF_HEADER.size:
        return False
    mark, table, entry_size, entries = _ELF_HEADER.unpack_from(contents)
    if mark != _ELF_MARK:
        return any(mark)  # Another system's format, unless it is zeros.
    end = table + entry_size * entries
    return end <= len(contents) and any(contents[end - entry_size : end])


@functools.cache
def _library(device: cl.Device) -> ctypes.CDLL:
    """Return the driver's library, in which lies the table that each handle starts with."""
    found = (ctypes.c_char_p * 4)()  # A Dl_info, which starts with the file's name.
    table = ctypes.c_void_p.from_address(device.int_ptr)
    ctypes.CDLL(None).dladdr(table, found)
    if not (name := found[0]):
        raise OSError("the driver is in no library")
    return ctypes.CDLL(os.fsdecode(name), os.RTLD_NOLOAD)


def _export_bitcode(program: Any, device: cl.Device, pocl: ctypes.CDLL) -> bytes:
    """Return the program's binary, without the four builds' time that PoCL would first spend.

    That goes into machine code for any group size, which no launch uses.
    """
    pointers = ctypes.POINTER(ctypes.c_void_p)
    operations = ctypes.cast(ctypes.cast(device.int_ptr, pointers)[_OPERATIONS_FIELD], pointers)
    build_binary = ctypes.cast(pocl.pocl_driver_build_poclbinary, ctypes.c_void_p).value
    with _exporting:
        if operations[_BUILD_BINARY_FIELD] != build_binary:
            return b""
        try:
            operations[_BUILD_BINARY_FIELD] = None
            return program.get_info(cl.program_info.BINARIES)[0]
        finally:
            operations[_BUILD_BINARY_FIELD] = build_binary
