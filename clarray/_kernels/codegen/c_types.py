"""How dtypes and their values are spelled in OpenCL C."""

import math

from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.quantized import unsupported
from clarray._types.records import record_of

_INTEGER_NAMES = {1: "char", 2: "short", 4: "int", 8: "long"}


def value_type(dtype: DType, lanes: int = 1) -> str:
    """Return the type that kernels compute `lanes` values of `dtype` in.

    A bool is a uchar that is 0 or 1. A complex number is a pair, so it has one lane only.
    """
    return _vector(record_of(dtype).c_type, dtype, lanes)


def stored_type(dtype: DType, lanes: int = 1) -> str:
    """Return the type of `lanes` elements in memory. Few devices have `half`, so it is bits."""
    return _vector(record_of(dtype).c_stored, dtype, lanes)


def _vector(name: str, dtype: DType, lanes: int) -> str:
    if not name:
        raise unsupported("this operation", dtype)
    return name + width(2 if record_of(dtype).is_complex else lanes)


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
    if record_of(dtype).is_whole:
        # The most negative integer has no literal of its own.
        text = f"{int(value) + 1}L - 1" if value < 0 else f"{int(value)}UL"
    elif math.isnan(value):
        text = "NAN"
    elif math.isinf(value):
        text = "INFINITY" if value > 0 else "-INFINITY"
    else:
        text = f"{float(value)!r}{'' if dtypes.needs_float64(dtype) else 'f'}"
    part = f"({value_type(dtypes.part_dtype(dtype))})({text})"
    imaginary = ", 0" if record_of(dtype).is_complex and not math.isinf(value) else ""
    return f"({value_type(dtype, lanes)})({part}{imaginary})"
