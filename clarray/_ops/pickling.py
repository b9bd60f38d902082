"""The state of a pickled array. Every later release must read what any release has written.

It holds only Python's own values, so a pickle names nothing but `clarray.CLArray`.
"""

import pickle
from typing import Any

import numpy as np

from clarray import _dtypes as dtypes
from clarray._ops import host
from clarray._ops.base import Array
from clarray._quantized import FAMILIES, QuantizedDType
from clarray._runtime.selection import default_device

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
    x = host.upload("unpickling", Array, values, None, default_device())
    x = x if quantized is None else x._as(quantized)
    for slot in ("_device", "_layout", "_memory", "_offset", "_writeable"):
        setattr(blank, slot, getattr(x, slot))
