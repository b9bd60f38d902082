"""`load`, and the model that it returns."""

import os
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

import numpy as np

import clarray as xp
from clarray.onnx import _narrow
from clarray.onnx._graphs import Parsed, Port
from clarray.onnx._rewriting import rewrite
from clarray.onnx._running import Program


class Model:
    """A model with its weights on a device. Call it with its inputs, by name or in order.

    A call returns a dict of new CLArrays, by the names of the outputs. Inputs may be CLArrays,
    NumPy arrays or lists, and names that are no identifiers can be given in one dict. It raises
    TypeError for a missing or unknown input or a wrong dtype, and ValueError for a wrong shape.

    `inputs` and `outputs` list each one's `name`, `dtype` and `shape`, in which a free size is a
    name or None. `device` is where the model runs.
    """

    def __init__(self, parsed: Parsed, inputs: list[Port]) -> None:
        self.inputs = inputs
        self.outputs = parsed.graph.declared
        self.device = xp.default_device()
        rewrite(parsed)
        self._program = Program(parsed, inputs)

    def __call__(self, /, *ordered: Any, **named: Any) -> dict[str, Any]:
        """Run the model."""
        if len(ordered) == 1 and isinstance(ordered[0], Mapping):
            named, ordered = {**ordered[0], **named}, ordered[1:]
        names = [port.name for port in self.inputs]
        if len(ordered) > len(names) or named.keys() - names[len(ordered) :]:
            extra = [name for name in named if name not in names[len(ordered) :]]
            given = f"an unknown or repeated input {extra[0]!r}" if extra else "too many inputs"
            raise TypeError(f"onnx: got {given}; the model takes {', '.join(names) or 'none'}")
        named.update(zip(names, ordered, strict=False))
        with xp.use_device(self.device):
            results = self._program.run([_fed(port, named.get(port.name)) for port in self.inputs])
        return {port.name: result for port, result in zip(self.outputs, results, strict=True)}

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{port.name}: {port}" for port in ports)
            for ports in (self.inputs, self.outputs)
        )
        return f"<ONNX model ({inputs}) -> ({outputs})>"


def load(model: str | os.PathLike[str] | bytes | Any, /) -> Model:
    """Read an ONNX model, and put its weights on the default device.

    - `model`: a path, the bytes of a file, or an `onnx.ModelProto`, which is left as it is. A
      model with external data needs its path, and the data must be in or under its folder.

    Call the result with the model's inputs, by name or in order, to get a dict of CLArrays.

    Raises NotImplementedError with the name of every operator and type that is not supported,
    ValueError for a damaged model, and ImportError if the `onnx` package is not installed.

    >>> import onnx.parser
    >>> text = '''<ir_version: 10, opset_import: ["" : 18]>
    ...     doubled (float[n] x) => (float[n] y) { y = Add(x, x) }'''
    >>> model = xp.onnx.load(onnx.parser.parse_model(text))
    >>> model(x=[1, 2, 3])
    {'y': CLArray([2., 4., 6.], dtype=float32)}
    """
    parsed, inputs, unsupported = read(model)
    if unsupported:
        raise NotImplementedError(f"onnx.load: not supported: {'; '.join(unsupported)}")
    return Model(parsed, inputs)


def read(source: Any) -> tuple[Parsed, list[Port], list[str]]:
    """Return a model's graph, its inputs, and all that it has that is not supported."""
    if find_spec("onnx") is None:
        raise ImportError('onnx.load: needs the onnx package: pip install "clarray[onnx]"')
    from clarray.onnx import _parsing, _reading

    return _parsing.parse_model(*_reading.read_model(source))


def _fed(port: Port, value: Any) -> Any:
    if value is None:
        if port.type.startswith("optional"):
            return None
        raise TypeError(f"onnx: the input {port.name!r}, {port}, is missing")
    if "seq(" not in port.type:
        return _tensor(port, value)
    if not isinstance(value, list | tuple):
        raise TypeError(f"onnx: the input {port.name!r} must be a list, since it is a {port}")
    return [_tensor(port, each) for each in value]


def _tensor(port: Port, value: Any) -> Any:
    wanted = f"onnx: the input {port.name!r} must be {port}"
    if not isinstance(value, xp.CLArray | np.ndarray | np.generic):
        value = _from_python(value, port.dtype, wanted)
    held = _narrow.held_as(port.dtype)
    if port.dtype is not None and value.dtype != port.dtype:
        raise TypeError(f"{wanted}, not {value.dtype} {list(value.shape)}")
    if port.shape is not None and (
        len(port.shape) != value.ndim
        or any(type(a) is int and a != b for a, b in zip(port.shape, value.shape, strict=True))
    ):
        raise ValueError(f"{wanted}, not {value.dtype} {list(value.shape)}")
    if held is not port.dtype:
        value = value.astype(held)
    return xp.asarray(value, device=xp.default_device())


def _from_python(value: Any, dtype: Any, wanted: str) -> Any:
    """Return lists and numbers in `dtype`, if it holds their kind. Arrays keep their dtype."""
    try:
        found = np.asarray(value)
        if hasattr(value, "dtype") or dtype is None:
            return found
        kinds = {"b": "b", "i": "biu", "u": "biu"}.get(dtype.kind, "biuf")
        return np.asarray(value, dtype) if found.dtype.kind in kinds or not found.size else found
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{wanted}: {error}") from None
