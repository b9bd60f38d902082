"""The dtypes that arrays can hold, and the rules that need no device."""

import functools
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from clarray._types.quantized import QuantizedDType, is_family, unsupported
from clarray._types.records import RECORDS, Record, bfloat16, is_bfloat16, record_of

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

# All but bfloat16, which is imported when it is first used.
ALL = tuple(record.storage for record in RECORDS)
SIGNED = tuple(dtype for dtype in ALL if record_of(dtype).is_signed_integer)
UNSIGNED = tuple(dtype for dtype in ALL if record_of(dtype).is_unsigned_integer)
REAL = tuple(dtype for dtype in ALL if record_of(dtype).is_float)
COMPLEX = tuple(dtype for dtype in ALL if record_of(dtype).is_complex)

_CANONICAL = {dtype: dtype for dtype in ALL}
_BY_SCALAR_TYPE = {dtype.type: dtype for dtype in ALL}
_PLAIN_CLASSES = set(map(type, ALL))
_UNSIGNED_OF_SIZE = {dtype.itemsize: dtype for dtype in UNSIGNED}


def to_dtype(function: str, dtype: DTypeLike) -> DType:
    """Return the supported NumPy dtype, in native byte order, that `dtype` names."""
    if type(dtype) is type and dtype in _BY_SCALAR_TYPE:
        return _BY_SCALAR_TYPE[dtype]
    try:
        return _CANONICAL[np.dtype(dtype).newbyteorder("=")]
    except (KeyError, TypeError):
        if names_bfloat16(dtype):
            return _admit(bfloat16().storage)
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
        supported = ", ".join([*(known.name for known in ALL), "bfloat16"])
        raise TypeError(f"{function}: dtype {dtype!r} is not one of {supported}") from None


def names_bfloat16(dtype: DTypeLike) -> bool:
    """Tell whether `dtype` is bfloat16, its scalar type or its name."""
    if isinstance(dtype, str):
        return dtype == "bfloat16"
    if isinstance(dtype, type) and issubclass(dtype, np.generic):
        return dtype.__name__ == "bfloat16" and is_bfloat16(np.dtype(dtype))
    return isinstance(dtype, np.dtype) and is_bfloat16(dtype)


def _admit(dtype: DType) -> DType:
    """Let a dtype that is not in ALL take the quick ways from now on."""
    _CANONICAL[dtype] = _BY_SCALAR_TYPE[dtype.type] = dtype
    _PLAIN_CLASSES.add(type(dtype))
    return dtype


def is_supported(dtype: DType) -> bool:
    """Tell whether arrays can hold a NumPy dtype, in either byte order."""
    return bool(record_of(dtype).c_type)


def to_any_dtype(function: str, dtype: DTypeLike) -> DType:
    """Return a quantized dtype as it is, and `to_dtype` of anything else."""
    return dtype if isinstance(dtype, QuantizedDType) else to_dtype(function, dtype)


def storage_dtype(dtype: DType) -> DType:
    """Return the dtype of the codes of a quantized dtype, and any other as it is."""
    return record_of(dtype).storage


def dequantized_dtype(dtype: DType) -> DType:
    """Return the dtype of the values of a quantized dtype, and any other as it is."""
    return record_of(dtype).compute if isinstance(dtype, QuantizedDType) else dtype


def common_dtype(function: str, *kinds: Any) -> DType:
    """Return the dtype that some dtypes and scalars promote to on a device with float64."""
    if _PLAIN_CLASSES.issuperset(map(type, kinds)):
        return _common_of_plain(function, *kinds)
    quantized = [kind for kind in kinds if isinstance(kind, QuantizedDType)]
    if not quantized:
        return to_dtype(function, result_type(*kinds))
    others = [kind for kind in kinds if type(kind) not in (bool, int, float, *map(type, quantized))]
    for other in map(np.result_type, others):
        if not record_of(other).is_inexact:
            raise unsupported(function, f"{quantized[0]} with {other}")
    return result_type(FLOAT32, *others) if others or len(set(quantized)) > 1 else quantized[0]


@functools.lru_cache(maxsize=1024)
def _common_of_plain(function: str, *kinds: DType) -> DType:
    return to_dtype(function, result_type(*kinds))


def result_type(*kinds: Any) -> DType:
    """Do as `numpy.result_type`, also for the dtypes that NumPy's rules leave out."""
    stand_ins, originals = _stand_ins(kinds)
    common = np.result_type(*stand_ins)
    return originals.get(common, common)


def resolve_dtypes(
    ufunc: np.ufunc, kinds: Sequence[Any], signature: Any = None, **options: Any
) -> tuple[DType, ...]:
    """Do as `ufunc.resolve_dtypes`, also for the dtypes that NumPy's rules leave out."""
    asked: dict[DType, DType] = {}
    if isinstance(signature, tuple):
        # The signature decides what it names, so its own dtypes are the ones to come back.
        signature, asked = _stand_ins(signature)
    if signature is not None:
        options["signature"] = signature
    stand_ins, originals = _stand_ins(kinds)
    loop = ufunc.resolve_dtypes(stand_ins, **options)
    originals |= asked
    return tuple(originals.get(dtype, dtype) for dtype in loop)


def can_cast(origin: DType, target: DType, casting: Any = "safe") -> bool:
    """Tell whether NumPy's rule `casting` lets `origin` become `target`."""
    was, becomes = record_of(origin), record_of(target)
    if was.promotes_as is was.storage and becomes.promotes_as is becomes.storage:
        return np.can_cast(origin, target, casting)
    allowed = np.can_cast(was.promotes_as, becomes.promotes_as, casting)
    if origin == target:
        return True
    lossy = casting in ("same_kind", "unsafe")
    # A quantized dtype converts as float32 does, but no other dtype promotes to it.
    if becomes.is_quantized:
        return allowed and lossy and not was.is_complex
    # Of two narrow floats, each has values that the other lacks.
    if was.is_narrow_float and becomes.is_narrow_float:
        return lossy
    return allowed and casting not in ("no", "equiv")


def _stand_ins(kinds: Sequence[Any]) -> tuple[tuple[Any, ...], dict[DType, DType]]:
    """Return `kinds` with each narrow float as NumPy's rules know it, and the way back.

    Different narrow floats meet in the dtype that they are computed in.
    """
    records = [*map(_narrow_record, kinds)]
    narrow = {*filter(None, records)}
    if not narrow:
        return tuple(kinds), {}
    first, *others = narrow
    stand_in = first.compute if others else first.promotes_as
    stand_ins = tuple(stand_in if each else kind for kind, each in zip(kinds, records, strict=True))
    return stand_ins, {} if others else {stand_in: first.storage}


def _narrow_record(kind: Any) -> Record | None:
    """Return the record of a dtype or a NumPy scalar, if that is a narrow float."""
    dtype = kind.dtype if isinstance(kind, np.generic) else kind
    if isinstance(dtype, np.dtype) and dtype.itemsize == 2 and record_of(dtype).is_narrow_float:
        return record_of(dtype)
    return None


def needs_float64(dtype: DType) -> bool:
    """Tell whether kernels need double precision to hold `dtype`."""
    return record_of(dtype).single_precision is not None


def single_precision(dtype: DType) -> DType:
    """Return what stands in for `dtype` on a device without float64."""
    single = record_of(dtype).single_precision
    return dtype if single is None else single


def value_dtype(dtype: DType) -> DType:
    """Return the dtype that arithmetic on `dtype` is done in: a narrow float is only stored."""
    record = record_of(dtype)
    return record.compute if record.is_narrow_float else dtype


def part_dtype(dtype: DType) -> DType:
    """Return the dtype of the real part of `dtype`."""
    record = record_of(dtype)
    return record.part if record.is_complex else dtype


def bits_dtype(dtype: DType) -> DType:
    """Return the dtype in which to move elements of `dtype` without looking at them."""
    return _UNSIGNED_OF_SIZE.get(dtype.itemsize, dtype)


def finfo(dtype: DType) -> Any:
    """Return the limits of a floating-point dtype, or of its parts, as `numpy.finfo` does."""
    return record_of(dtype).finfo(dtype)


def lowest(dtype: DType) -> float:
    """Return the value that no other value of `dtype`, or of its parts, is below."""
    return record_of(dtype).lowest


def highest(dtype: DType) -> float:
    """Return the value that no other value of `dtype`, or of its parts, is above."""
    return record_of(dtype).highest
