"""Saving arrays to files, and loading them."""

import contextlib
import errno
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from clarray._ops import file_format, host
from clarray._ops.archives import Archive
from clarray._ops.base import Array
from clarray._ops.host_readers import restored
from clarray._quantized import QuantizedDType
from clarray._runtime.device import Device
from clarray._runtime.recording import check_may_read


def save(cls: type[Array], file: Any, values: Any) -> None:
    """Wait for an array and write it to an open binary file or to a path."""
    stored = _stored("save", cls, values)
    target = file if hasattr(file, "write") else _with_suffix(_to_path("save", file))
    with opened_to_write("save", target) as stream:
        file_format.write(stream, *stored)


def save_archive(
    function: str, cls: type[Array], file: Any, unnamed: Sequence[Any], named: Mapping[str, Any]
) -> None:
    """Write arrays to an open binary file or to a path, with "savez" or "savez_compressed"."""
    numbered = {f"arr_{index}": values for index, values in enumerate(unnamed)}
    if twice := numbered.keys() & named.keys():
        raise ValueError(f"{function}: {min(twice)!r} is also the name of an array without one")
    arrays = {name: _stored(function, cls, x) for name, x in {**named, **numbered}.items()}
    if not hasattr(file, "write"):
        file = f"{str(_to_path(function, file)).removesuffix('.npz')}.npz"
    with opened_to_write(function, file) as stream:
        file_format.write_archive(function, stream, arrays)


def opened_to_write(function: str, file: Any) -> contextlib.AbstractContextManager[IO[Any]]:
    """Give an open file as it is; for a path, a file that takes its place once it is whole."""
    if hasattr(file, "write"):
        return contextlib.nullcontext(file)
    return _replacing(_to_path(function, file))


def load(cls: type[Array], file: Any, device: Device) -> Any:
    """Return the array, or the archive of arrays, in an open binary file or at a path."""
    with contextlib.ExitStack() as resources:
        if not hasattr(file, "read"):
            path = _to_path("load", file)
            path = path if path.is_file() else _with_suffix(path)
            file = resources.enter_context(path.open("rb"))
        with file_format.reporting_damage(getattr(file, "name", "the file")):
            found = file_format.read(file)
        if isinstance(found, tuple):
            return restored(cls, *found, device)
        return Archive(cls, resources.enter_context(found), device, resources.pop_all())


def _stored(function: str, cls: type[Array], values: Any) -> file_format.Stored:
    """Return an array in the form to write. Host values go nowhere near a device."""
    if not host.arrays_in(values):
        return np.asarray(host.to_host(values)), None
    check_may_read(function)
    x = host.as_array(function, cls, values)
    return host.download(x._codes), x.dtype if isinstance(x.dtype, QuantizedDType) else None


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
    unfinished = target.with_name(f".clarray-{os.urandom(8).hex()}.tmp{path.suffix}")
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
