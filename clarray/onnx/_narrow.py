"""ONNX's types of 8 bits and fewer that devices lack. Their values are held in wider dtypes."""

from typing import Any

import ml_dtypes
import numpy as np

import clarray as xp
from clarray.onnx._graphs import Parsed, Port
from clarray.onnx._values import is_float

# NumPy's own do not know these types.
iinfo: Any = ml_dtypes.iinfo
finfo: Any = ml_dtypes.finfo

_FLOATS_8 = ("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz")
BITS = {"int2": 2, "uint2": 2, "int4": 4, "uint4": 4, "float4_e2m1fn": 4}
BITS |= dict.fromkeys(_FLOATS_8, 8)

# These give the type of their first input, and do no arithmetic on it.
_MOVES = {"Concat", "Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Split"}
_MOVES |= {"Squeeze", "Tile", "Transpose", "Unsqueeze"}
_READS = {"Cast", "CastLike", "DequantizeLinear", "QuantizeLinear", "Shape", "Size"}


def is_narrow(dtype: Any) -> bool:
    """Tell whether `dtype` is one of these types."""
    return isinstance(dtype, np.dtype) and dtype.kind in "Vf" and dtype.name in BITS


def held_as(dtype: Any) -> Any:
    """Return the dtype that holds the values of `dtype` on a device."""
    if not is_narrow(dtype):
        return dtype
    return np.dtype({"f": np.float32, "i": np.int8, "u": np.uint8}[dtype.name[0]])


def convert(x: Any, dtype: Any, saturate: bool) -> Any:
    """Return `x` rounded to a narrow float, or wrapped around to a narrow integer."""
    if "int" in dtype.name:
        info = iinfo(dtype)
        if is_float(x.dtype):
            # ONNX leaves a float that is out of range undefined, and its reference gives 0.
            x = xp.where((x > int(info.min) - 1) & (x < int(info.max) + 1), x, 0)
        wrapped = (x.astype(np.int32) - int(info.min)) & (2**info.bits - 1)
        return (wrapped + int(info.min)).astype(held_as(dtype))
    limits = finfo(dtype)
    x, largest = x.astype(np.float32), float(limits.max)
    # The power of two at or below each value, from its exponent's bits.
    binade = (x.view(np.int32) & 0x7F800000).view(np.float32)
    step = xp.clip(binade, float(limits.smallest_normal), 2 * largest) * float(limits.eps)
    rounded = xp.round(x / step) * step
    if limits.bits == 4:
        return xp.where(xp.isnan(x), -0.0, xp.clip(rounded, -largest, largest))
    if saturate:
        return xp.clip(rounded, -largest, largest)
    beyond = rounded * np.inf if dtype.name == "float8_e5m2" else np.nan
    return xp.where(abs(rounded) > largest, beyond, rounded)


def widen(parsed: Parsed, inputs: list[Port]) -> set[str]:
    """Widen the narrow constants, and tell the nodes that need it which type they make.

    Return the uses of these types that are not supported.
    """
    types = {slot: getattr(value, "dtype", None) for slot, value in parsed.constants.items()}
    types.update(zip(parsed.graph.inputs, (port.dtype for port in inputs), strict=True))
    types = {slot: dtype for slot, dtype in types.items() if is_narrow(dtype)}
    for slot in types.keys() & parsed.constants.keys():
        parsed.constants[slot] = parsed.constants[slot].astype(held_as(types[slot]))
    unsupported = set()
    for graph in parsed.graph.walk():
        for node in graph.nodes:
            given = [types.get(slot) for slot in node.inputs]
            if node.op == "CastLike" and given[1] is not None:
                node.op, node.inputs, node.attributes["to"] = "Cast", node.inputs[:1], given[1]
            if node.op == "QuantizeLinear" and len(given) > 2 and given[2] is not None:
                node.attributes["output_dtype"] = given[2]
            named = [getattr(each, "dtype", each) for each in node.attributes.values()]
            made = next(filter(is_narrow, named + given[: node.op in _MOVES]), None)
            if made is not None:
                types.update(dict.fromkeys(node.outputs, made))
            if node.op not in _MOVES | _READS:
                unsupported |= {f"{node.op} of {x}" for x in filter(is_narrow, given + named)}
        if graph is not parsed.graph:
            leaving = types.keys() & graph.outputs
            unsupported |= {f"subgraphs that give {types[slot]}" for slot in leaving}
    return unsupported
