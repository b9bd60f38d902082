"""Archives, text files and raw files, through NumPy's readers and writers.

Strings, dates and records have no dtype on a device, so the readers return NumPy arrays of them.
"""

from typing import Any

import numpy as np

from clarray._array import CLArray
from clarray._ops.io import files
from clarray._ops.io.host_readers import read_bytes, read_table, read_values
from clarray._types.dtypes import DTypeLike


def savez(file: Any, *args: Any, allow_pickle: bool = False, **kwds: Any) -> None:
    """Write arrays to an .npz archive, under their keywords or as "arr_0", "arr_1" and so on.

    A path gains ".npz" unless it ends so. If writing to it fails, the earlier file stays as it was.
    Nothing is ever pickled.
    """
    files.save_archive("savez", CLArray, file, args, kwds)


def savez_compressed(file: Any, *args: Any, allow_pickle: bool = False, **kwds: Any) -> None:
    """Do as `savez`, and compress the arrays."""
    files.save_archive("savez_compressed", CLArray, file, args, kwds)


def savetxt(fname: Any, X: Any, *args: Any, **kwargs: Any) -> None:  # noqa: N803
    """Write a vector or a matrix as text. It takes the options of `numpy.savetxt`.

    If writing to a path fails, the earlier file stays as it was.
    """
    files.save_text(fname, X, *args, **kwargs)


def loadtxt(
    fname: Any, dtype: DTypeLike = float, *args: Any, like: Any = None, **kwargs: Any
) -> Any:
    """Return the table in a text file. It takes the options of `numpy.loadtxt`."""

    def read(kind: DTypeLike) -> Any:
        return np.loadtxt(fname, kind, *args, **kwargs)

    return read_table("loadtxt", CLArray, read, dtype, like)


def genfromtxt(
    fname: Any, dtype: DTypeLike = float, *args: Any, like: Any = None, **kwargs: Any
) -> Any:
    """Return a table that may have gaps. It takes the options of `numpy.genfromtxt`."""

    def read(kind: DTypeLike) -> Any:
        return np.genfromtxt(fname, kind, *args, **kwargs)

    return read_table("genfromtxt", CLArray, read, dtype, like)


def fromstring(
    string: str | bytes,
    dtype: DTypeLike = float,
    count: int = -1,
    *,
    sep: str = "",
    like: Any = None,
) -> CLArray:
    """Return a vector of the first `count` numbers in `string`, or of all, which `sep` divides."""

    def read(kind: DTypeLike) -> Any:
        return np.fromstring(string, kind, count, sep=sep)

    return read_values("fromstring", CLArray, read, dtype, like)


def fromfile(
    file: Any,
    dtype: DTypeLike = float,
    count: int = -1,
    sep: str = "",
    offset: int = 0,
    *,
    like: Any = None,
) -> CLArray:
    """Return a vector of what `tofile` wrote: raw bytes, or numbers that `sep` divides."""

    def read(kind: DTypeLike) -> Any:
        return np.fromfile(file, kind, count, sep, offset)

    return (read_values if sep else read_bytes)("fromfile", CLArray, read, dtype, like)
