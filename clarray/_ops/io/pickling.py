"""The state of a pickled array. Every later release must read what any release has written.

It holds only Python's own values, so a pickle names nothing but `clarray.CLArray` or
`clarray.BlockQuantized`.
"""

import io
import pickle
from typing import Any

import numpy as np
import numpy.typing as npt

from clarray._ops.blocks import matrices
from clarray._ops.blocks.matrices import BlockMatrix
from clarray._ops.core import host
from clarray._ops.core.base import Array
from clarray._ops.io import file_format
from clarray._runtime.pool import Memory, no_block
from clarray._runtime.selection import default_device, inherited_device
from clarray._types import dtypes
from clarray._types.blocks import to_panels
from clarray._types.layout import dense
from clarray._types.quantized import FAMILIES, QuantizedDType

_VERSION = 1


def state_of(x: Array, protocol: int) -> dict[str, Any]:
    """Wait for `x` and return its state. The data are little-endian and in C order.

    From protocol 5 they are a buffer, which a pickle holds as bytes or hands to its caller.
    """
    stored = host.download(x._codes)
    data = stored.astype(stored.dtype.newbyteorder("<"), copy=False).ravel().view(np.uint8)
    data.flags.writeable = False
    return {
        "version": _VERSION,
        "dtype": x.dtype.name,
        "parameters": x.dtype._parameters() if isinstance(x.dtype, QuantizedDType) else {},
        "shape": x.shape,
        "data": pickle.PickleBuffer(data.data) if protocol >= 5 else data.tobytes(),
    }


def restore(blank: Array, state: dict[str, Any]) -> None:
    """Make `blank`, which has no attributes yet, the array of `state` on the default device."""
    if state["version"] != _VERSION:
        raise pickle.UnpicklingError(
            f"this array was pickled in format {state['version']}, and this clarray reads only "
            f"format {_VERSION}; upgrade clarray"
        )
    name = state["dtype"]
    quantized = FAMILIES[name](**state["parameters"]) if name in FAMILIES else None
    stored = dtypes.to_dtype("unpickling", name) if quantized is None else quantized.storage
    values = np.frombuffer(state["data"], stored.newbyteorder("<")).reshape(state["shape"])
    x = _uploaded(Array, values)
    x = x if quantized is None else x._as(quantized)
    for slot in ("_device", "_layout", "_memory", "_offset", "_writeable"):
        setattr(blank, slot, getattr(x, slot))
    blank._base, blank._marks = None, 0


def state_of_blocks(w: BlockMatrix) -> dict[str, Any]:
    """Wait for `w` and return its state, which is the file that `save` would write."""
    stream = io.BytesIO()
    file_format.write(stream, matrices.download(w))
    return {"file": stream.getvalue()}


def restore_blocks(blank: BlockMatrix, cls: type[Array], state: dict[str, Any]) -> None:
    """Do as `restore` for a block-quantized matrix, whose arrays are to be of the class `cls`."""
    try:
        with file_format.reporting_damage("a pickled BlockQuantized"):
            matrix: Any = file_format.read(io.BytesIO(state["file"]))
    except ValueError as error:
        raise pickle.UnpicklingError(str(error)) from error
    blank._blocks, blank._is_transposed = matrix.blocks, matrix.is_transposed
    blank._parts = tuple(_uploaded(cls, each) for each in to_panels(matrix))


def _uploaded(cls: type[Array], values: npt.NDArray[Any]) -> Array:
    """Upload to the default device. In a forked process, the array's first use raises the error."""
    if device := inherited_device():
        # A pool's worker would die of an error here, and its task be awaited for ever.
        layout = dense(values.shape, dtypes.to_dtype("unpickling", values.dtype))
        return cls._on(device, layout, Memory.of(no_block()))
    return host.upload("unpickling", cls, values, None, default_device())
