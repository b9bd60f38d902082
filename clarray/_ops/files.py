"""Saving arrays to files, and loading them."""

import contextlib
import errno
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from clarray._ops import file_format, host
from clarray._ops.base import A, Array
from clarray._runtime.device import Device


def save(file: Any, x: Array) -> None:
    """Wait for `x` and write it to an open binary file or to a path."""
    stored = host.download(x._codes)
    if hasattr(file, "write"):
        file_format.write(file, stored, x.dtype)
        return
    with _replacing(_with_suffix(_to_path("save", file))) as stream:
        file_format.write(stream, stored, x.dtype)


def opened_to_write(function: str, file: Any) -> contextlib.AbstractContextManager[IO[Any]]:
    """Give an open file as it is; for a path, a file that takes its place once it is whole."""
    if hasattr(file, "write"):
        return contextlib.nullcontext(file)
    return _replacing(_to_path(function, file))


def load(cls: type[A], file: Any, device: Device) -> A:
    """Return the array in an open binary file or at a path."""
    if hasattr(file, "read"):
        return _load_from(cls, file, device)
    path = _to_path("load", file)
    with (path if path.is_file() else _with_suffix(path)).open("rb") as stream:
        return _load_from(cls, stream, device)


def _load_from(cls: type[A], stream: IO[bytes], device: Device) -> A:
    try:
        stored, quantized = file_format.read(stream)
    except MemoryError:
        raise
    except Exception as error:
        # NumPy and zipfile report damage through many kinds of exception.
        name = getattr(stream, "name", "the file")
        raise ValueError(f"load: cannot read {name}: {str(error) or repr(error)}") from error
    x = host.upload("load", cls, stored, None, device)
    return x if quantized is None else x._as(quantized)


def _to_path(function: str, file: Any) -> Path:
    try:
        return Path(os.fsdecode(file))
    except TypeError:
        raise TypeError(
            f"{function}: the first argument must be a path or a binary file, "
            f"not {type(file).__name__}"
        ) from None


def _with_suffix(path: Path) -> Path:
    return path if path.suffix else path.with_suffix(".npy")


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """Give a new file to write to, which takes the place of `path` only once it is whole."""
    target = path.resolve()
    if target.exists() and not target.is_file():
        with target.open("wb") as stream:
            yield stream
        return
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    unfinished = target.with_name(f".clarray-{os.urandom(8).hex()}.tmp")
    try:
        stream = unfinished.open("xb")
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        with stream:
            if target.exists():
                shutil.copymode(target, unfinished)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        unfinished.replace(target)
    finally:
        unfinished.unlink(missing_ok=True)
