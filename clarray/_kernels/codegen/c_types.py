"""How dtypes and their values are spelled in OpenCL C."""

import math

from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.quantized import QuantizedDType, unsupported

_INTEGER_NAMES = {1: "char", 2: "short", 4: "int", 8: "long"}
_REAL_NAMES = {4: "float", 8: "double"}


def value_type(dtype: DType, lanes: int = 1) -> str:
    """Return the type that kernels compute `lanes` values of `dtype` in.

    A bool is a uchar that is 0 or 1. A complex number is a pair, so it has one lane only.
    """
    if isinstance(dtype, QuantizedDType):
        raise unsupported("this operation", dtype)
    if dtype.kind == "c":
        return value_type(dtypes.part_dtype(dtype), 2)
    if dtype.kind == "f":
        name = _REAL_NAMES[dtypes.value_dtype(dtype).itemsize]
    else:
        name = ("" if dtype.kind == "i" else "u") + _INTEGER_NAMES[dtype.itemsize]
    return name + width(lanes)


def stored_type(dtype: DType, lanes: int = 1) -> str:
    """Return the type of `lanes` elements in memory. Few devices have `half`, so it is bits."""
    return value_type(dtypes.UINT16 if dtype == dtypes.FLOAT16 else dtype, lanes)


def mask_type(dtype: DType, lanes: int = 1) -> str:
    """Return the type that selects among `lanes` values of `dtype`."""
    size = dtypes.value_dtype(dtypes.part_dtype(dtype)).itemsize
    return _INTEGER_NAMES[size] + width(lanes)


def lane_numbers(dtype: DType, lanes: int) -> str:
    """Return the constant of `mask_type` that counts up from 0."""
    return f"({mask_type(dtype, lanes)})({', '.join(map(str, range(lanes)))})"


def wrapping_type(dtype: DType, lanes: int = 1) -> str:
    """Return the unsigned type in which arithmetic on the integer `dtype` wraps and never traps."""
    # C would promote a narrow scalar to a signed int.
    return "uint" if lanes == 1 and dtype.itemsize < 4 else "u" + mask_type(dtype, lanes)


def width(lanes: int) -> str:
    """Return the suffix of a vector type."""
    return "" if lanes == 1 else str(lanes)


def literal(value: float, dtype: DType, lanes: int = 1) -> str:
    """Return a real constant, the same in every lane.

    A complex infinity fills both parts, which puts it beyond all other numbers in their order.
    """
    if dtype.kind in "biu":
        # The most negative integer has no literal of its own.
        text = f"{int(value) + 1}L - 1" if value < 0 else f"{int(value)}UL"
    elif math.isnan(value):
        text = "NAN"
    elif math.isinf(value):
        text = "INFINITY" if value > 0 else "-INFINITY"
    else:
        text = f"{float(value)!r}{'' if dtypes.needs_float64(dtype) else 'f'}"
    part = f"({value_type(dtypes.part_dtype(dtype))})({text})"
    imaginary = ", 0" if dtype.kind == "c" and not math.isinf(value) else ""
    return f"({value_type(dtype, lanes)})({part}{imaginary})"
