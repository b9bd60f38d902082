"""Archives, text files and raw files, through NumPy's readers and writers.

Strings, dates and records have no dtype on a device, so the readers return NumPy arrays of them.
"""

from typing import Any, Literal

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


def savetxt(
    fname: Any,
    X: Any,  # noqa: N803
    fmt: Any = "%.18e",
    delimiter: str = " ",
    newline: str = "\n",
    header: str = "",
    footer: str = "",
    comments: str = "# ",
    encoding: str | None = None,
) -> None:
    """Write a vector or a matrix as text. It takes the options of `numpy.savetxt`.

    If writing to a path fails, the earlier file stays as it was.
    """
    files.save_text(fname, X, fmt, delimiter, newline, header, footer, comments, encoding)


def loadtxt(
    fname: Any,
    dtype: DTypeLike = float,
    comments: Any = "#",
    delimiter: str | None = None,
    converters: Any = None,
    skiprows: int = 0,
    usecols: Any = None,
    unpack: bool = False,
    ndmin: Literal[0, 1, 2] = 0,
    encoding: str | None = None,
    max_rows: int | None = None,
    *,
    quotechar: str | None = None,
    like: Any = None,
) -> Any:
    """Return the table in a text file. It takes the options of `numpy.loadtxt`.

    The host parses it. A table of strings, dates or records stays there, as a NumPy array.
    """

    def read(kind: DTypeLike) -> Any:
        return np.loadtxt(
            fname,
            kind,
            comments=comments,
            delimiter=delimiter,
            converters=converters,
            skiprows=skiprows,
            usecols=usecols,
            unpack=unpack,
            ndmin=ndmin,
            encoding=encoding,
            max_rows=max_rows,
            quotechar=quotechar,
        )

    return read_table("loadtxt", CLArray, read, dtype, like)


def genfromtxt(
    fname: Any,
    dtype: DTypeLike = float,
    comments: Any = "#",
    delimiter: Any = None,
    skip_header: int = 0,
    skip_footer: int = 0,
    converters: Any = None,
    missing_values: Any = None,
    filling_values: Any = None,
    usecols: Any = None,
    names: Any = None,
    excludelist: Any = None,
    deletechars: Any = None,
    replace_space: str = "_",
    autostrip: bool = False,
    case_sensitive: Any = True,
    defaultfmt: str = "f%i",
    unpack: bool | None = None,
    usemask: bool = False,
    loose: bool = True,
    invalid_raise: bool = True,
    max_rows: int | None = None,
    encoding: str | None = None,
    *,
    ndmin: Literal[0, 1, 2] = 0,
    like: Any = None,
) -> Any:
    """Return a table that may have gaps. It takes the options of `numpy.genfromtxt`.

    The host parses it. A table of strings, dates or records stays there, as a NumPy array.
    """

    def read(kind: DTypeLike) -> Any:
        return np.genfromtxt(
            fname,
            kind,
            comments=comments,
            delimiter=delimiter,
            skip_header=skip_header,
            skip_footer=skip_footer,
            converters=converters,
            missing_values=missing_values,
            filling_values=filling_values,
            usecols=usecols,
            names=names,
            excludelist=excludelist,
            deletechars=deletechars,
            replace_space=replace_space,
            autostrip=autostrip,
            case_sensitive=case_sensitive,
            defaultfmt=defaultfmt,
            unpack=unpack,
            usemask=usemask,
            loose=loose,
            invalid_raise=invalid_raise,
            max_rows=max_rows,
            encoding=encoding,
            ndmin=ndmin,
        )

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
