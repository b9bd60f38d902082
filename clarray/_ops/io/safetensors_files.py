"""Safetensors files: the length of a header in 8 bytes, that header in JSON, and raw tensors."""

import contextlib
import json
import math
import os
from collections.abc import Callable, Mapping
from typing import IO, Any

import numpy as np
import numpy.typing as npt

from clarray._types import dtypes
from clarray._types.dtypes import DType

SUFFIX = ".safetensors"

_LENGTH_BYTES = 8
_METADATA = "__metadata__"
_TAGS = {
    "bool": "BOOL",
    "bfloat16": "BF16",
    "complex64": "C64",
    **{f"float{bits}": f"F{bits}" for bits in (16, 32, 64)},
    **{f"int{bits}": f"I{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"U{bits}" for bits in (8, 16, 32, 64)},
}
_NAMES = {tag: name for name, tag in _TAGS.items()}


def is_next(stream: IO[bytes]) -> bool:
    """Tell whether what follows in `stream` begins as such a file does."""
    start = stream.tell()
    first = stream.read(_LENGTH_BYTES + 1)
    stream.seek(start)
    # No header is as long as 4 GB.
    return first[_LENGTH_BYTES // 2 :] == b"\0\0\0\0{"


class Reader:
    """The tensors of a file by name, which the safetensors package checks and reads."""

    def __init__(
        self, stream: IO[bytes], path: os.PathLike[str] | None, resources: contextlib.ExitStack
    ) -> None:
        """Open `path`, which is what `stream` reads. With no path, read all of `stream` now."""
        import safetensors

        self._stream = stream
        self._file: Any = None
        try:
            if path is None:
                content = stream.read()
                self._tensors = dict(safetensors.deserialize(content))  # type: ignore[no-untyped-call]
                self.names = sorted(self._tensors)
                end = _LENGTH_BYTES + int.from_bytes(content[:_LENGTH_BYTES], "little")
                self.metadata = json.loads(content[_LENGTH_BYTES:end]).get(_METADATA) or {}
            else:
                self._version = self._current_version()
                # A mapped file that is then cut short would end the process.
                opened: Any = safetensors.safe_open(path, "numpy", backend="pread")
                self._file = resources.enter_context(opened)
                self.names, self.metadata = self._file.keys(), self._file.metadata() or {}
        except safetensors.SafetensorError as error:
            raise ValueError(f"the safetensors file is damaged or cut short: {error}") from error

    def read(self, name: str) -> npt.NDArray[Any]:
        """Return one of the `names`."""
        if self._file is None:
            tensor = self._tensors[name]
            dtype = _dtype_of(tensor["dtype"]).newbyteorder("<")
            return np.frombuffer(tensor["data"], dtype).reshape(tensor["shape"])
        # For bfloat16 this also imports the dtype, which the package asks NumPy for by name.
        _dtype_of(self._file.get_slice(name).get_dtype())
        if self._current_version() != self._version:
            raise ValueError("the file has been written to since it was opened; load it again")
        return self._file.get_tensor(name)

    def _current_version(self) -> tuple[int, int]:
        status = os.fstat(self._stream.fileno())
        return status.st_size, status.st_mtime_ns


def _dtype_of(tag: str) -> DType:
    if tag not in _NAMES:
        raise ValueError(f"its dtype {tag} is not one of {', '.join(_NAMES)}")
    return dtypes.to_dtype("load", _NAMES[tag])


def header_of(arrays: Mapping[str, Any], metadata: Mapping[str, str] | None) -> dict[str, Any]:
    """Check what is to be saved, of which only the shapes and dtypes are read, and place it."""
    header: dict[str, Any] = {}
    if metadata is not None:
        pairs = metadata.items() if isinstance(metadata, Mapping) else [(metadata, None)]
        if not all(isinstance(each, str) for pair in pairs for each in pair):
            raise TypeError(f"save_safetensors: metadata must map str to str, not {metadata!r}")
        header[_METADATA] = dict(metadata)
    end = 0
    # With the widest first, every element is aligned.
    for name, x in sorted(arrays.items(), key=lambda item: -item[1].dtype.itemsize):
        if not isinstance(name, str) or name == _METADATA:
            raise ValueError(f"save_safetensors: {name!r} cannot be the name of a tensor")
        if x.dtype.name not in _TAGS:
            raise TypeError(
                f"save_safetensors: {name!r} is {x.dtype}, and the format holds only "
                f"{', '.join(_TAGS)}; convert it, or use savez"
            )
        start, end = end, end + math.prod(x.shape) * x.dtype.itemsize
        header[name] = {
            "dtype": _TAGS[x.dtype.name],
            "shape": x.shape,
            "data_offsets": (start, end),
        }
    return header


def write(
    stream: IO[bytes], header: dict[str, Any], fetch: Callable[[str], npt.NDArray[Any]]
) -> None:
    """Write a header, and then its tensors one at a time."""
    text = json.dumps(header, separators=(",", ":"), ensure_ascii=False).encode()
    text += b" " * (-len(text) % _LENGTH_BYTES)
    stream.write(len(text).to_bytes(_LENGTH_BYTES, "little") + text)
    for name in (name for name in header if name != _METADATA):
        values = fetch(name)
        little = values.astype(values.dtype.newbyteorder("<"), copy=False)
        stream.write(little.ravel().view(np.uint8).data)
