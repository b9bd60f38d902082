"""The dtypes that arrays can hold, and the rules that need no device."""

from typing import Any, TypeAlias

import numpy as np

DType: TypeAlias = np.dtype[Any]
DTypeLike: TypeAlias = Any

BOOL: DType = np.dtype(np.bool_)
INT8: DType = np.dtype(np.int8)
INT16: DType = np.dtype(np.int16)
INT32: DType = np.dtype(np.int32)
INT64: DType = np.dtype(np.int64)
UINT8: DType = np.dtype(np.uint8)
UINT16: DType = np.dtype(np.uint16)
UINT32: DType = np.dtype(np.uint32)
UINT64: DType = np.dtype(np.uint64)
FLOAT16: DType = np.dtype(np.float16)
FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)
COMPLEX64: DType = np.dtype(np.complex64)
COMPLEX128: DType = np.dtype(np.complex128)

SIGNED = (INT8, INT16, INT32, INT64)
UNSIGNED = (UINT8, UINT16, UINT32, UINT64)
REAL = (FLOAT16, FLOAT32, FLOAT64)
COMPLEX = (COMPLEX64, COMPLEX128)
ALL = (BOOL, *SIGNED, *UNSIGNED, *REAL, *COMPLEX)

_CANONICAL = {dtype: dtype for dtype in ALL}
_SINGLE_PRECISION = {FLOAT64: FLOAT32, COMPLEX128: COMPLEX64}
_UNSIGNED_OF_SIZE = {dtype.itemsize: dtype for dtype in UNSIGNED}


def to_dtype(function: str, dtype: DTypeLike) -> DType:
    """Return the supported dtype, in native byte order, that `dtype` names."""
    try:
        return _CANONICAL[np.dtype(dtype).newbyteorder("=")]
    except (KeyError, TypeError):
        supported = ", ".join(known.name for known in ALL)
        raise TypeError(f"{function}: dtype {dtype!r} is not one of {supported}") from None


def needs_float64(dtype: DType) -> bool:
    """Tell whether kernels need double precision to hold `dtype`."""
    return dtype in _SINGLE_PRECISION


def single_precision(dtype: DType) -> DType:
    """Return what stands in for `dtype` on a device without float64."""
    return _SINGLE_PRECISION.get(dtype, dtype)


def value_dtype(dtype: DType) -> DType:
    """Return the dtype that arithmetic on `dtype` is done in: float16 is only stored."""
    return FLOAT32 if dtype == FLOAT16 else dtype


def part_dtype(dtype: DType) -> DType:
    """Return the dtype of the real part of `dtype`."""
    return {COMPLEX64: FLOAT32, COMPLEX128: FLOAT64}.get(dtype, dtype)


def bits_dtype(dtype: DType) -> DType:
    """Return the dtype in which to move elements of `dtype` without looking at them."""
    return _UNSIGNED_OF_SIZE.get(dtype.itemsize, dtype)


def lowest(dtype: DType) -> float:
    """Return the value that no other value of the real dtype `dtype` is below."""
    if dtype.kind == "f":
        return -np.inf
    return 0 if dtype == BOOL else np.iinfo(dtype).min


def highest(dtype: DType) -> float:
    """Return the value that no other value of the real dtype `dtype` is above."""
    if dtype.kind == "f":
        return np.inf
    return 1 if dtype == BOOL else np.iinfo(dtype).max
