"""Saving arrays to files, and loading them."""

import contextlib
import io
import os
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

import numpy as np
import numpy.typing as npt

from clarray._graph.modes import check_may_read
from clarray._ops.blocks import matrices
from clarray._ops.blocks.matrices import BlockMatrix
from clarray._ops.core import host, masks_and_labels
from clarray._ops.core.base import Array
from clarray._ops.io import file_format, safetensors_files
from clarray._ops.io.archives import Archive
from clarray._ops.io.host_readers import restored
from clarray._ops.io.overwriting import CheckedStream, draft_of
from clarray._runtime.device import Device
from clarray._types.blocks import BlockCodes
from clarray._types.quantized import QuantizedDType

_ELEMENTS_PER_WRITE = 1 << 16


def save(cls: type[Array], file: Any, values: Any) -> None:
    """Wait for an array and write it to an open binary file or to a path."""
    stored = _stored("save", cls, values)
    target = file if hasattr(file, "write") else _with_suffix(_to_path("save", file))
    with _opened("save", target) as stream:
        file_format.write(stream, stored)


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
    with _opened(function, file) as stream:
        file_format.write_archive(function, stream, arrays)


def save_safetensors(cls: type[Array], file: Any, arrays: Any, metadata: Any) -> None:
    """Write a mapping of arrays to an open binary file or to a path, fetching one at a time."""
    function = "save_safetensors"
    if not isinstance(arrays, Mapping):
        raise TypeError(
            f"{function}: needs a file and then a mapping of names to arrays, "
            f"not {type(arrays).__name__}"
        )
    for name in (name for name, x in arrays.items() if isinstance(x, BlockMatrix)):
        raise TypeError(f"{function}: {name!r} is BlockQuantized; dequantize it, or use savez")
    check_may_read(function)
    given = {
        name: host.as_array(function, cls, x) if host.arrays_in(x) else _stored(function, cls, x)[0]
        for name, x in arrays.items()
    }
    header = safetensors_files.header_of(given, metadata)
    with _opened(function, file) as stream:
        safetensors_files.write(stream, header, lambda name: _stored(function, cls, given[name])[0])


def save_text(file: Any, values: Any, *args: Any, **kwargs: Any) -> None:
    """Write a vector or a matrix to an open file or to a path, as `numpy.savetxt` does."""
    table = np.asarray(values)
    is_open = hasattr(file, "write")
    with _opened("savetxt", file) if is_open else draft_of(_to_path("savetxt", file)) as target:
        np.savetxt(target, table, *args, **kwargs)


def save_raw(file: Any, values: npt.NDArray[Any], sep: str, form: str) -> None:
    """Write elements in C order to an open file or to a path: as bytes, or as text `sep` apart."""
    if isinstance(file, io.TextIOWrapper):
        file.flush()
        file = file.buffer
    flat = values.ravel()
    with _opened("tofile", file) as stream:
        if not sep:
            stream.write(flat.view(np.uint8).data)
            return
        for start in range(0, flat.size, _ELEMENTS_PER_WRITE):
            elements = flat[start : start + _ELEMENTS_PER_WRITE].tolist()
            text = sep.join((form or "%s") % (each,) for each in elements)
            stream.write((sep + text if start else text).encode())


def save_bytes(function: str, file: Any, data: bytes) -> None:
    """Write to an open binary file or to a path."""
    with _opened(function, file) as stream:
        stream.write(data)


def load(cls: type[Array], matrix: type[BlockMatrix], file: Any, device: Device) -> Any:
    """Return the array, or the archive of arrays, in an open binary file or at a path."""

    def on_device(stored: file_format.Stored) -> Any:
        if isinstance(stored, BlockCodes):
            return matrices.upload(matrix, cls, stored, device)
        return restored(cls, *stored, device)

    with contextlib.ExitStack() as resources:
        path = None
        if not hasattr(file, "read"):
            path = _to_path("load", file)
            path = path if path.exists() and not path.is_dir() else _with_suffix(path)
            file = resources.enter_context(path.open("rb"))
        label = getattr(file, "name", "the file")
        with file_format.reporting_damage(label):
            found = _first_look(file, path, resources)
        if isinstance(found, tuple):
            return on_device(found)

        def read(name: str) -> Any:
            with file_format.reporting_damage(f"{name!r} in {label}"):
                if isinstance(found, safetensors_files.Reader):
                    stored: file_format.Stored = found.read(name), None
                else:
                    stored = file_format.read_member(found, name)
            return on_device(stored)

        if isinstance(found, safetensors_files.Reader):
            return Archive(found.names, read, resources.pop_all(), found.metadata)
        resources.enter_context(found)
        return Archive(file_format.array_names(found), read, resources.pop_all())


def _first_look(
    stream: IO[bytes], path: Path | None, resources: contextlib.ExitStack
) -> file_format.Stored | zipfile.ZipFile | safetensors_files.Reader:
    """Go by a file's first bytes, and by its name only if those are not NumPy's."""
    is_named = path is not None and path.suffix == safetensors_files.SUFFIX
    if file_format.is_next(stream) or not (is_named or safetensors_files.is_next(stream)):
        return file_format.read(stream)
    if not find_spec("safetensors"):
        raise ModuleNotFoundError(
            "load: a safetensors file needs that package: pip install 'clarray[safetensors]'",
            name="safetensors",
        )
    return safetensors_files.Reader(stream, path, resources)


def _stored(function: str, cls: type[Array], values: Any) -> file_format.Stored:
    """Return an array in the form to write. Host values go nowhere near a device."""
    if isinstance(values, BlockMatrix):
        check_may_read(function)
        return matrices.download(values)
    if not host.arrays_in(values):
        masks_and_labels.check_mask(function, values)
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
def _opened(function: str, file: Any) -> Iterator[IO[bytes]]:
    """Give a stream that writes to an open file, or to the draft of a path."""
    with contextlib.ExitStack() as resources:
        if not hasattr(file, "write"):
            draft = resources.enter_context(draft_of(_to_path(function, file)))
            file = resources.enter_context(draft.open("wb"))
        stream: Any = CheckedStream(file)
        yield stream
        if isinstance(file, io.BufferedWriter | io.BufferedRandom):
            file.flush()
