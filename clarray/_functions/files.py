"""Saving and loading arrays."""

import os
from typing import IO, TypeAlias

from clarray._array import CLArray
from clarray._ops import files
from clarray._ops.host import as_array
from clarray._runtime.selection import DeviceLike, to_device

_File: TypeAlias = str | bytes | os.PathLike[str] | IO[bytes]


def save(file: _File, x: CLArray, /) -> None:
    """Write `x` to a path or an open binary file, in a form that `numpy.load` reads without pickle.

    A plain array makes an ordinary .npy file, and a quantized one the .npz archive that
    docs/quantization.md describes. A path with no suffix gains ".npy". If writing to a path fails,
    the file that was there stays as it was.
    """
    if isinstance(file, CLArray):
        raise TypeError("save: the file comes first, and then the array")
    files.save(file, as_array("save", CLArray, x))


def load(file: _File, /, *, device: DeviceLike = None) -> CLArray:
    """Return the array that `save` or `numpy.save` wrote. Nothing is ever unpickled.

    A file that is damaged, or in a format too new for this release, raises ValueError.
    """
    return files.load(CLArray, file, to_device("load", device))
