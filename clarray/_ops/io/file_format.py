"""The bytes of saved arrays: NumPy's .npy and .npz, and what docs/interchange.md adds to those.

Every later release must read what any release has written.
"""

import contextlib
import io
import operator
import zipfile
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any, TypeAlias

import numpy as np
import numpy.typing as npt

from clarray._types import blocks
from clarray._types.blocks import BlockCodes
from clarray._types.layout import ceil_div
from clarray._types.quantized import FAMILIES, FixedPoint, QuantizedDType
from clarray._types.records import bfloat16, is_bfloat16

# The elements as they are stored, and their dtype if that is quantized.
Elements: TypeAlias = tuple[npt.NDArray[Any], QuantizedDType | None]
Stored: TypeAlias = Elements | BlockCodes

# Each thing is written in the first format that could hold it, so that older releases read it.
_VERSION, _BLOCKS_VERSION = 1, 2
_VERSION_MEMBER = "clarray_format"
_STORED_SCALES = {"bfloat16": "uint16", "float16": "float16", "float32": "float32"}
_ZIP_MAGICS = (b"PK\x03\x04", b"PK\x05\x06")


def write(stream: IO[bytes], stored: Stored) -> None:
    """Write one array."""
    if _is_plain(stored):
        np.save(stream, stored[0], allow_pickle=False)
    else:
        np.savez(stream, **_members(stored))


def write_archive(function: str, stream: IO[bytes], arrays: Mapping[str, Stored]) -> None:
    """Write arrays with "savez" or "savez_compressed". One that .npy cannot hold is a folder."""
    members = {}
    for name, stored in arrays.items():
        folder, _, last = name.partition("/")
        in_folder = last and folder in arrays and not _is_plain(arrays[folder])
        if name.rpartition("/")[2] == _VERSION_MEMBER or in_folder:
            raise ValueError(
                f"{function}: the name {name!r} is kept for quantized arrays and bfloat16"
            )
        if stored[0].dtype.hasobject:
            raise TypeError(f"{function}: {name!r} holds Python objects, which would need pickle")
        if _is_plain(stored):
            members[name] = stored[0]
        else:
            members |= {f"{name}/{key}": each for key, each in _members(stored).items()}
    getattr(np, function)(stream, **members)


def _is_plain(stored: Stored) -> bool:
    """Tell whether an .npy file holds it. That would record bfloat16 as two bytes of anything."""
    return stored[1] is None and not is_bfloat16(stored[0].dtype)


def _members(stored: Stored) -> dict[str, Any]:
    if isinstance(stored, BlockCodes):
        return _members_of_blocks(stored)
    codes, dtype = stored
    if dtype is None:
        bits = codes.view(np.dtype(np.uint16).newbyteorder(codes.dtype.byteorder))
        return {_VERSION_MEMBER: np.int32(_VERSION), "dtype": "bfloat16", "codes": bits}
    members: dict[str, Any] = {
        _VERSION_MEMBER: np.int32(_VERSION),
        "dtype": dtype.name,
        "scale": np.float32(dtype.scale),
        "zero_point": np.int32(dtype.zero_point),
    }
    if isinstance(dtype, FixedPoint):
        members["frac_bits"] = np.int32(dtype.frac_bits)
    return members | {"codes": codes}


def _members_of_blocks(matrix: BlockCodes) -> dict[str, Any]:
    scales = matrix.scales
    return {
        _VERSION_MEMBER: np.int32(_BLOCKS_VERSION),
        "dtype": "blocks",
        "shape": np.array(matrix.codes.shape, np.int64),
        "transposed": np.bool_(matrix.is_transposed),
        "bits": np.int32(matrix.bits),
        "group_size": np.int64(matrix.group_size),
        "codes": blocks.pack(matrix.codes, matrix.bits),
        "scale_dtype": scales.dtype.name,
        "scales": scales.view(np.uint16) if is_bfloat16(scales.dtype) else scales,
        "zero_points": matrix.zero_points,
    }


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
    if version not in (_VERSION, _BLOCKS_VERSION):
        raise ValueError(
            f"it is in format {version!r}, and this clarray reads only formats up to "
            f"{_BLOCKS_VERSION}; upgrade clarray"
        )
    name = member("dtype").item()
    if version == _BLOCKS_VERSION:
        if name != "blocks":
            raise ValueError(f"its dtype is {name!r}, but format {version} holds only 'blocks'")
        return _read_blocks(member)
    if name == "bfloat16":
        return _from_bits(_checked_codes(member("codes"), name, np.dtype(np.uint16))), None
    if name not in FAMILIES:
        raise ValueError(f"its dtype {name!r} is not one of {', '.join(FAMILIES)}, bfloat16")
    scale, zero_point = (member(each).item() for each in ("scale", "zero_point"))
    family = FAMILIES[name]
    is_fixed = issubclass(family, FixedPoint)
    dtype = family(member("frac_bits").item()) if is_fixed else family(scale, zero_point)
    if is_fixed and (scale, zero_point) != (dtype.scale, 0):
        raise ValueError(f"its scale {scale} and zero point {zero_point} are not those of {dtype}")
    return _checked_codes(member("codes"), dtype, dtype.storage), dtype


def _read_blocks(member: Callable[[str], npt.NDArray[Any]]) -> BlockCodes:
    bits, group_size, kind = (member(x).item() for x in ("bits", "group_size", "scale_dtype"))
    rows, columns, _, _ = layout = blocks.to_blocks(
        "BlockQuantized", tuple(map(operator.index, member("shape"))), bits, group_size
    )
    if kind not in _STORED_SCALES:
        raise ValueError(f"its scale_dtype {kind!r} is not one of {', '.join(_STORED_SCALES)}")

    def checked(name: str, shape: tuple[int, ...], *allowed: str) -> npt.NDArray[Any]:
        found = member(name)
        if found.dtype.name not in allowed or found.shape != shape or columns < 0:
            raise ValueError(
                f"its member {name!r} is {found.dtype} of shape {found.shape}, and should be "
                f"{' or '.join(allowed)} of shape {shape}"
            )
        return found

    packed = checked("codes", (rows, ceil_div(columns * bits, 8)), "uint8")
    scales = checked("scales", (rows, layout.groups), _STORED_SCALES[kind])
    parts = [
        blocks.unpack(packed, bits, columns),
        _from_bits(scales) if kind == "bfloat16" else scales,
        checked("zero_points", (rows, layout.groups), "uint8", "float32"),
    ]
    matrix = blocks.to_codes("BlockQuantized", parts, bits, group_size)
    return matrix._replace(is_transposed=checked("transposed", (), "bool").item())


def _from_bits(bits: npt.NDArray[Any]) -> npt.NDArray[Any]:
    return bits.astype(np.uint16, copy=False).view(bfloat16().storage)


def _checked_codes(codes: npt.NDArray[Any], dtype: object, storage: Any) -> npt.NDArray[Any]:
    if codes.dtype.newbyteorder("=") != storage:
        raise ValueError(f"its codes are {codes.dtype}, but {dtype} is stored as {storage}")
    return codes
