"""The dtypes that arrays can hold, and the rules that need no device."""

from typing import Any, TypeAlias

import numpy as np

from clarray._types.quantized import QuantizedDType, is_family, unsupported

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
    """Return the supported NumPy dtype, in native byte order, that `dtype` names."""
    try:
        return _CANONICAL[np.dtype(dtype).newbyteorder("=")]
    except (KeyError, TypeError):
        for known in ALL:
            if dtype is type(known):
                return known
        if isinstance(dtype, QuantizedDType):
            raise unsupported(function, dtype) from None
        if is_family(dtype):
            raise TypeError(
                f"{function}: {dtype.name} needs its parameters to be a dtype; give them, or let "
                f"quantize(x, {dtype.name}) choose them"
            ) from None
        supported = ", ".join(known.name for known in ALL)
        raise TypeError(f"{function}: dtype {dtype!r} is not one of {supported}") from None


def to_any_dtype(function: str, dtype: DTypeLike) -> DType:
    """Return a quantized dtype as it is, and `to_dtype` of anything else."""
    return dtype if isinstance(dtype, QuantizedDType) else to_dtype(function, dtype)


def storage_dtype(dtype: DType) -> DType:
    """Return the dtype of the codes of a quantized dtype, and any other as it is."""
    return dtype.storage if isinstance(dtype, QuantizedDType) else dtype


def dequantized_dtype(dtype: DType) -> DType:
    """Return the dtype of the values of a quantized dtype, and any other as it is."""
    return FLOAT32 if isinstance(dtype, QuantizedDType) else dtype


def common_dtype(function: str, *kinds: Any) -> DType:
    """Return the dtype that some dtypes and scalars promote to on a device with float64."""
    quantized = [kind for kind in kinds if isinstance(kind, QuantizedDType)]
    if not quantized:
        return to_dtype(function, np.result_type(*kinds))
    others = [kind for kind in kinds if type(kind) not in (bool, int, float, *map(type, quantized))]
    for other in map(np.result_type, others):
        if other.kind not in "fc":
            raise unsupported(function, f"{quantized[0]} with {other}")
    return np.result_type(FLOAT32, *others) if others or len(set(quantized)) > 1 else quantized[0]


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
    """Return the value that no other value of `dtype`, or of its parts, is below."""
    if dtype.kind in "fc":
        return -np.inf
    return 0 if dtype == BOOL else np.iinfo(dtype).min


def highest(dtype: DType) -> float:
    """Return the value that no other value of `dtype`, or of its parts, is above."""
    if dtype.kind in "fc":
        return np.inf
    return 1 if dtype == BOOL else np.iinfo(dtype).max
