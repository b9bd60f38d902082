"""`InferenceSession`, for code that was written for ONNX Runtime."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from clarray.onnx import _narrow
from clarray.onnx._graphs import Port
from clarray.onnx._model import load


class InferenceSession:
    """A model with the interface of ONNX Runtime's session: NumPy arrays go in and come out.

    - `path_or_bytes`: as for `load`, which has the errors too.
    - `sess_options`, `providers`, `provider_options`: accepted, and ignored. The model runs on
      the default device.

    >>> import onnx.parser
    >>> text = '''<ir_version: 10, opset_import: ["" : 18]>
    ...     doubled (float[n] x) => (float[n] y) { y = Add(x, x) }'''
    >>> session = xp.onnx.InferenceSession(onnx.parser.parse_model(text))
    >>> session.run(None, {session.get_inputs()[0].name: [1, 2, 3]})
    [array([2., 4., 6.], dtype=float32)]
    """

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes | Any,
        sess_options: Any = None,
        providers: Any = None,
        provider_options: Any = None,
    ) -> None:
        self._model = load(path_or_bytes)

    def get_inputs(self) -> list[Port]:
        """Return the inputs, each with a `name`, a `shape` and a `type` such as "tensor(float)"."""
        return list(self._model.inputs)

    def get_outputs(self) -> list[Port]:
        """Return the outputs, as `get_inputs` does the inputs."""
        return list(self._model.outputs)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Any]:
        """Return the named outputs, or all of them for None. `run_options` is ignored.

        Raises TypeError for a missing or unknown input or a wrong dtype, and ValueError for a
        wrong shape or an unknown output.
        """
        ports = {port.name: port for port in self._model.outputs}
        if isinstance(output_names, str) or not isinstance(input_feed, Mapping):
            raise TypeError("onnx: run takes a list of output names or None, and a dict of inputs")
        for name in output_names or ():
            if name not in ports:
                raise ValueError(f"onnx: no output is {name!r}; the model has {', '.join(ports)}")
        results = self._model(input_feed)
        names = output_names or [port.name for port in self._model.outputs]
        return [to_numpy(results[name], ports[name].dtype) for name in names]


def to_numpy(value: Any, dtype: Any) -> Any:
    """Return an output on the host, in its declared dtype if a device held it in a wider one."""
    if isinstance(value, list):
        return [to_numpy(each, dtype) for each in value]
    return None if value is None else np.array(value, dtype if _narrow.is_narrow(dtype) else None)
