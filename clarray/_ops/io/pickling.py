"""The state of a pickled array. Every later release must read what any release has written.

It holds only Python's own values, so a pickle names nothing but `clarray.CLArray`.
"""

import pickle
from typing import Any

import numpy as np

from clarray._ops.core import host
from clarray._ops.core.base import Array
from clarray._runtime.device import Device
from clarray._runtime.pool import Memory, no_block
from clarray._runtime.selection import default_device, inherited_device
from clarray._types import dtypes
from clarray._types.layout import Layout, dense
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
    if device := inherited_device():
        # A pool's worker would die of an error here, and its task be awaited for ever.
        x = _without_values(device, dense(values.shape, stored))
    else:
        x = host.upload("unpickling", Array, values, None, default_device())
    x = x if quantized is None else x._as(quantized)
    for slot in ("_device", "_layout", "_memory", "_offset", "_writeable"):
        setattr(blank, slot, getattr(x, slot))
    blank._base, blank._marks = None, 0


def _without_values(device: Device, layout: Layout) -> Array:
    """Return an array for a forked process, in which its first use raises the error."""
    return Array._on(device, layout, Memory.of(no_block()))
