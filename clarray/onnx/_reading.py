"""Reading a model's file, its tensors and its declared types."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import TensorProto, helper, numpy_helper

from clarray.onnx._graphs import Port
from clarray.onnx._narrow import BITS

_MOST_FILE_BYTES = 1 << 31


def damaged(problem: str) -> ValueError:
    """Return the error for a model that breaks ONNX's rules."""
    return ValueError(f"onnx.load: {problem}")


def read_model(source: Any) -> tuple[onnx.ModelProto, Path | None]:
    """Return the model in a path, bytes or a ModelProto, and its path if it has one."""
    path = None
    if isinstance(source, str | os.PathLike):
        path = Path(source).absolute()
        if path.stat().st_size > _MOST_FILE_BYTES:
            raise damaged(f"{path} is not an ONNX model, which has at most 2 GiB")
        source = path.read_bytes()
    if isinstance(source, bytes | bytearray | memoryview):
        try:
            source = onnx.ModelProto.FromString(bytes(source))
        except DecodeError:
            raise damaged(f"{path or 'the data'} is damaged, or is not an ONNX model") from None
    if not isinstance(source, onnx.ModelProto):
        raise TypeError(
            f"onnx.load: needs a path, bytes or a ModelProto, not {type(source).__name__}"
        )
    if not source.graph.output or not source.opset_import:
        raise damaged(f"{path or 'the model'} has no outputs or no opset, so it is incomplete")
    return source, path


def to_dtype(code: int) -> np.dtype[Any]:
    """Return the dtype of one of ONNX's element types."""
    try:
        return np.dtype(helper.tensor_dtype_to_np_dtype(code))
    except KeyError:
        raise damaged(f"{code} is not one of ONNX's element types") from None


def read_port(info: onnx.ValueInfoProto) -> Port:
    """Return what a graph declares of an input or an output."""
    kind, text = info.type, "{}"
    while (which := kind.WhichOneof("value")) in ("sequence_type", "optional_type"):
        text = text.format("seq({})" if which == "sequence_type" else "optional({})")
        kind = getattr(kind, which).elem_type
    tensor = kind.tensor_type
    if not tensor.elem_type:
        return Port(info.name, None, None, text.format((which or "any").removesuffix("_type")))
    sizes = [
        each.dim_value
        if each.HasField("dim_value") and each.dim_value >= 0
        else each.dim_param or None
        for each in tensor.shape.dim
    ]
    dtype, name = to_dtype(tensor.elem_type), TensorProto.DataType.Name(tensor.elem_type).lower()
    shape = sizes if tensor.HasField("shape") else None
    return Port(info.name, dtype, shape, text.format(f"tensor({name})"))


def read_tensor(tensor: TensorProto, path: Path | None) -> Any:
    """Return a tensor's values. `path` is the model's, beside which external data may lie."""
    dtype, shape = to_dtype(tensor.data_type), tuple(tensor.dims)
    what = f"the tensor {tensor.name!r}, {dtype} {list(shape)},"
    if min(shape, default=0) < 0:
        raise damaged(f"{what} has a negative size")
    size = (math.prod(shape) * BITS.get(dtype.name, 8 * dtype.itemsize) + 7) // 8
    if tensor.data_location == TensorProto.EXTERNAL:
        data = _external_bytes(tensor, path, size, what)
        if dtype.name not in BITS and not dtype.hasobject:
            return data.view(dtype).reshape(shape)
        tensor = TensorProto(dims=shape, data_type=tensor.data_type, raw_data=data.tobytes())
    if tensor.HasField("raw_data") and (found := len(tensor.raw_data)) != size:
        raise damaged(f"{what} needs {size} bytes, and has {found}")
    try:
        return numpy_helper.to_array(tensor)
    except (ValueError, TypeError) as error:
        raise damaged(f"{what} does not have the values for that shape") from error


def read_sparse(tensor: onnx.SparseTensorProto, path: Path | None) -> Any:
    """Return a sparse tensor's values, zeros included."""
    values, indices = read_tensor(tensor.values, path), read_tensor(tensor.indices, path)
    try:
        dense = np.zeros(tuple(tensor.dims), values.dtype)
        if indices.ndim == 1:
            dense.reshape(-1)[indices] = values
        else:
            dense[tuple(indices.T)] = values
    except (ValueError, IndexError) as error:
        raise damaged(f"the sparse tensor {tensor.values.name!r} is damaged: {error}") from None
    return dense


def _external_bytes(tensor: TensorProto, path: Path | None, size: int, what: str) -> Any:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = str(entries.get("location", ""))
    what = f"{what} lies in {location!r}"
    if path is None:
        raise damaged(f"{what}, so the model must be loaded by its path")
    # A download cache links the model and its data to files in one other folder.
    folders = path.parent.resolve(), path.resolve().parent
    is_plain = "\0" not in location and not Path(location).anchor
    is_plain = is_plain and ".." not in Path(os.path.normpath(location)).parts
    if not is_plain or not any(map((path.parent / location).resolve().is_relative_to, folders)):
        raise damaged(f"{what}, which is outside the model's folder")
    file = path.parent / location
    if not file.is_file():
        raise FileNotFoundError(f"onnx.load: {what}, but there is no file {file}")
    offset, length = entries.get("offset", "0"), entries.get("length", str(size))
    if not (offset.isdecimal() and length.isdecimal()):
        raise damaged(f"{what}, at the bad offset or length {offset!r}, {length!r}")
    found = max(0, min(int(length), file.stat().st_size - int(offset)))
    if found != size:
        raise damaged(f"{what}; it needs {size} bytes, and has {found}")
    return np.fromfile(file, np.uint8, size, offset=int(offset) if size else 0)
