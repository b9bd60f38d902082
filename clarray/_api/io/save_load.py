"""Saving and loading arrays."""

import os
from collections.abc import Mapping
from typing import IO, Any, TypeAlias

from clarray._api.blocks import BlockQuantized
from clarray._array import CLArray
from clarray._ops.io import files
from clarray._runtime.selection import DeviceLike, to_device

_File: TypeAlias = str | bytes | os.PathLike[str] | IO[bytes]


def save(file: _File, arr: Any, allow_pickle: bool = False) -> None:
    """Write `arr` to a path or an open binary file, in a form that `numpy.load` reads.

    A plain array makes an ordinary .npy file, and a quantized or bfloat16 one the .npz archive
    that docs/interchange.md describes. A path with no suffix gains ".npy". If writing to a path
    fails, the file that was there stays as it was. Python objects are refused, whatever
    `allow_pickle` is.
    """
    if isinstance(file, CLArray | BlockQuantized):
        raise TypeError("save: the file comes first, and then the array")
    files.save(CLArray, file, arr)


def save_safetensors(
    file: _File, arrays: Mapping[str, Any], /, *, metadata: Mapping[str, str] | None = None
) -> None:
    """Write named arrays as a safetensors file, which `load` and most frameworks read.

    - `file`: a path, which is used as it is, or an open binary file. If writing to a path fails,
      the file that was there stays as it was.
    - `arrays`: a mapping from names to arrays, of any device or of the host.
    - `metadata`: text to keep beside them.

    Raises TypeError for what the format cannot hold: complex128, and anything quantized, for which
    there is `savez`.

    >>> xp.save_safetensors("layer.safetensors", {"bias": xp.ones(2, dtype=xp.bfloat16)})
    >>> xp.load("layer.safetensors")["bias"]
    CLArray([1, 1], dtype=bfloat16)
    """
    files.save_safetensors(CLArray, file, arrays, metadata)


def load(
    file: _File, mmap_mode: None = None, allow_pickle: bool = False, *, device: DeviceLike = None
) -> Any:
    """Return the array that `save` wrote, or a mapping from name to array for `savez`.

    A safetensors file gives such a mapping too, with its `metadata`. That needs the safetensors
    package. Either mapping reads an array to `device` when it is asked for.

    A file that is damaged, or in a format too new for this release, raises ValueError. So does one
    that needs pickle, whatever `allow_pickle` is.
    """
    if mmap_mode is not None:
        raise ValueError(
            f"load: a device cannot map a file, so mmap_mode={mmap_mode!r} must be None; "
            "map it with numpy.load, and pass slices to asarray"
        )
    return files.load(CLArray, BlockQuantized, file, to_device("load", device))
