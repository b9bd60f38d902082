"""The bytes of saved arrays: NumPy's .npy and .npz, and what docs/interchange.md adds to those.

Every later release must read what any release has written.
"""

import contextlib
import io
import zipfile
from collections.abc import Iterator, Mapping
from typing import IO, Any, TypeAlias

import numpy as np
import numpy.typing as npt

from clarray._types.quantized import FAMILIES, FixedPoint, QuantizedDType
from clarray._types.records import bfloat16, is_bfloat16

# The elements as they are stored, and their dtype if that is quantized.
Stored: TypeAlias = tuple[npt.NDArray[Any], QuantizedDType | None]

_VERSION = 1
_VERSION_MEMBER = "clarray_format"
_ZIP_MAGICS = (b"PK\x03\x04", b"PK\x05\x06")


def write(stream: IO[bytes], stored: npt.NDArray[Any], dtype: QuantizedDType | None) -> None:
    """Write one array."""
    if _is_plain(stored, dtype):
        np.save(stream, stored, allow_pickle=False)
    else:
        np.savez(stream, **_members(stored, dtype))


def write_archive(function: str, stream: IO[bytes], arrays: Mapping[str, Stored]) -> None:
    """Write arrays with "savez" or "savez_compressed". One that .npy cannot hold is a folder."""
    members = {}
    for name, (stored, dtype) in arrays.items():
        folder, _, last = name.partition("/")
        in_folder = last and folder in arrays and not _is_plain(*arrays[folder])
        if name.rpartition("/")[2] == _VERSION_MEMBER or in_folder:
            raise ValueError(
                f"{function}: the name {name!r} is kept for quantized arrays and bfloat16"
            )
        if stored.dtype.hasobject:
            raise TypeError(f"{function}: {name!r} holds Python objects, which would need pickle")
        if _is_plain(stored, dtype):
            members[name] = stored
        else:
            members |= {f"{name}/{key}": each for key, each in _members(stored, dtype).items()}
    getattr(np, function)(stream, **members)


def _is_plain(stored: npt.NDArray[Any], dtype: QuantizedDType | None) -> bool:
    """Tell whether an .npy file holds it. That would record bfloat16 as two bytes of anything."""
    return dtype is None and not is_bfloat16(stored.dtype)


def _members(stored: npt.NDArray[Any], dtype: QuantizedDType | None) -> dict[str, Any]:
    if dtype is None:
        bits = stored.view(np.dtype(np.uint16).newbyteorder(stored.dtype.byteorder))
        return {_VERSION_MEMBER: np.int32(_VERSION), "dtype": "bfloat16", "codes": bits}
    members: dict[str, Any] = {
        _VERSION_MEMBER: np.int32(_VERSION),
        "dtype": dtype.name,
        "scale": np.float32(dtype.scale),
        "zero_point": np.int32(dtype.zero_point),
    }
    if isinstance(dtype, FixedPoint):
        members["frac_bits"] = np.int32(dtype.frac_bits)
    return members | {"codes": stored}


@contextlib.contextmanager
def reporting_damage(what: object) -> Iterator[None]:
    """Raise ValueError for the many kinds of exception by which NumPy and zipfile report damage."""
    try:
        yield
    except (ImportError, MemoryError):
        raise
    except Exception as error:
        cause = str(error) or repr(error)
        if isinstance(error, zipfile.BadZipFile):
            cause = f"the archive is damaged or cut short: {cause}"
        raise ValueError(f"load: cannot read {what}: {cause}") from error


def is_next(stream: IO[bytes]) -> bool:
    """Tell whether what follows in `stream` begins as .npy or .npz does."""
    return _magic(stream).startswith((np.lib.format.MAGIC_PREFIX, *_ZIP_MAGICS))


def _magic(stream: IO[bytes]) -> bytes:
    start = stream.tell()
    magic = stream.read(len(np.lib.format.MAGIC_PREFIX))
    stream.seek(start)
    return magic


def read(stream: IO[bytes]) -> Stored | zipfile.ZipFile:
    """Return the next array, or the open archive if that is one of named arrays."""
    start, magic = stream.tell(), _magic(stream)
    if magic == np.lib.format.MAGIC_PREFIX:
        return _read_npy(stream), None
    if not magic.startswith(_ZIP_MAGICS):
        kinds = "neither .npy nor .npz nor .safetensors"
        raise ValueError(f"it is {kinds}" if magic else "there is nothing to read")
    archive = zipfile.ZipFile(stream)
    if min((member.header_offset for member in archive.infolist()), default=start) != start:
        raise ValueError("it holds several archives, but can have only one")
    for member in archive.infolist():
        # Opening a member compares the two copies of its name.
        archive.open(member).close()
    is_one_array = _has_entry(archive, _VERSION_MEMBER)
    return _read_quantized(archive, "") if is_one_array else archive


def array_names(archive: zipfile.ZipFile) -> list[str]:
    """Return the names of the arrays in an archive."""
    names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
    places = [name.rpartition("/") for name in names]
    quantized = {folder for folder, _, last in places if last == _VERSION_MEMBER}
    arrays = (
        folder if folder in quantized else name
        for name, (folder, _, _) in zip(names, places, strict=True)
    )
    return list(dict.fromkeys(arrays))


def read_member(archive: zipfile.ZipFile, name: str) -> Stored:
    """Return the array of one of the `array_names`."""
    if _has_entry(archive, name):
        return _read_entry(archive, name), None
    return _read_quantized(archive, f"{name}/")


def _read_npy(stream: IO[bytes]) -> npt.NDArray[Any]:
    return np.lib.format.read_array(stream, allow_pickle=False)


def _has_entry(archive: zipfile.ZipFile, name: str) -> bool:
    return f"{name}.npy" in archive.NameToInfo


def _read_entry(archive: zipfile.ZipFile, name: str) -> npt.NDArray[Any]:
    # Only reading a member to its end checks its checksum.
    return _read_npy(io.BytesIO(archive.read(f"{name}.npy")))


def _read_quantized(archive: zipfile.ZipFile, folder: str) -> Stored:
    def member(name: str) -> npt.NDArray[Any]:
        if not _has_entry(archive, folder + name):
            raise ValueError(f"it has no member {name!r}, so it is not a saved quantized array")
        return _read_entry(archive, folder + name)

    version = member(_VERSION_MEMBER).item()
    if version != _VERSION:
        raise ValueError(
            f"it is in format {version!r}, and this clarray reads only format {_VERSION}; "
            "upgrade clarray"
        )
    name = member("dtype").item()
    if name == "bfloat16":
        bits = _checked_codes(member("codes"), name, np.dtype(np.uint16))
        return bits.astype(np.uint16, copy=False).view(bfloat16().storage), None
    if name not in FAMILIES:
        raise ValueError(f"its dtype {name!r} is not one of {', '.join(FAMILIES)}, bfloat16")
    scale, zero_point = (member(each).item() for each in ("scale", "zero_point"))
    family = FAMILIES[name]
    is_fixed = issubclass(family, FixedPoint)
    dtype = family(member("frac_bits").item()) if is_fixed else family(scale, zero_point)
    if is_fixed and (scale, zero_point) != (dtype.scale, 0):
        raise ValueError(f"its scale {scale} and zero point {zero_point} are not those of {dtype}")
    return _checked_codes(member("codes"), dtype, dtype.storage), dtype


def _checked_codes(codes: npt.NDArray[Any], dtype: object, storage: Any) -> npt.NDArray[Any]:
    if codes.dtype.newbyteorder("=") != storage:
        raise ValueError(f"its codes are {codes.dtype}, but {dtype} is stored as {storage}")
    return codes
