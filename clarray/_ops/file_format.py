"""The bytes of a saved array: .npy, or for a quantized one the .npz of docs/quantization.md.

Every later release must read what any release has written.
"""

import io
import zipfile
from typing import IO, Any

import numpy as np
import numpy.typing as npt

from clarray._quantized import FAMILIES, FixedPoint, QuantizedDType

_VERSION = 1
_VERSION_MEMBER = "clarray_format"
_ZIP_MAGIC = b"PK\x03\x04"


def write(stream: IO[bytes], stored: npt.NDArray[Any], dtype: Any) -> None:
    """Write the stored elements of an array of `dtype`."""
    if not isinstance(dtype, QuantizedDType):
        np.save(stream, stored, allow_pickle=False)
        return
    members: dict[str, Any] = {
        _VERSION_MEMBER: np.int32(_VERSION),
        "dtype": dtype.name,
        "scale": np.float32(dtype.scale),
        "zero_point": np.int32(dtype.zero_point),
    }
    if isinstance(dtype, FixedPoint):
        members["frac_bits"] = np.int32(dtype.frac_bits)
    np.savez(stream, **members, codes=stored)


def read(stream: IO[bytes]) -> tuple[npt.NDArray[Any], QuantizedDType | None]:
    """Return the stored elements of the next array, and its dtype if that is quantized."""
    start = stream.tell()
    magic = stream.read(len(np.lib.format.MAGIC_PREFIX))
    stream.seek(start)
    if magic == np.lib.format.MAGIC_PREFIX:
        return _read_npy(stream), None
    if not magic.startswith(_ZIP_MAGIC):
        raise ValueError("it is neither .npy nor .npz" if magic else "there is nothing to read")
    try:
        with zipfile.ZipFile(stream) as archive:
            if min(member.header_offset for member in archive.infolist()) != start:
                raise ValueError("it holds several archives, but can have only one")
            return _read_archive(archive)
    except zipfile.BadZipFile as error:
        raise ValueError(f"the archive is damaged or cut short: {error}") from error


def _read_npy(stream: IO[bytes]) -> npt.NDArray[Any]:
    return np.lib.format.read_array(stream, allow_pickle=False)


def _read_archive(archive: zipfile.ZipFile) -> tuple[npt.NDArray[Any], QuantizedDType]:
    def member(name: str) -> npt.NDArray[Any]:
        if f"{name}.npy" not in archive.namelist():
            raise ValueError(f"it has no member {name!r}, so it is not a saved quantized array")
        # Only reading a member to its end checks its checksum.
        return _read_npy(io.BytesIO(archive.read(f"{name}.npy")))

    version = member(_VERSION_MEMBER).item()
    if version != _VERSION:
        raise ValueError(
            f"it is in format {version!r}, and this clarray reads only format {_VERSION}; "
            "upgrade clarray"
        )
    name, scale, zero_point = (member(each).item() for each in ("dtype", "scale", "zero_point"))
    if name not in FAMILIES:
        raise ValueError(f"its dtype {name!r} is not one of {', '.join(FAMILIES)}")
    family = FAMILIES[name]
    is_fixed = issubclass(family, FixedPoint)
    dtype = family(member("frac_bits").item()) if is_fixed else family(scale, zero_point)
    if is_fixed and (scale, zero_point) != (dtype.scale, 0):
        raise ValueError(f"its scale {scale} and zero point {zero_point} are not those of {dtype}")
    codes = member("codes")
    if codes.dtype.newbyteorder("=") != dtype.storage:
        raise ValueError(f"its codes are {codes.dtype}, but {dtype} is stored as {dtype.storage}")
    return codes, dtype
