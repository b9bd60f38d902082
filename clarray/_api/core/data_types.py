"""Converting between dtypes, and asking about them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clarray._array import CLArray
from clarray._ops.core import copying, host
from clarray._ops.core.base import same_device
from clarray._ops.core.promotion import on_device, requested_dtype
from clarray._pickles import pickled
from clarray._runtime.selection import DeviceLike, to_device
from clarray._types import dtypes
from clarray._types.dtypes import DType, DTypeLike, to_any_dtype, to_dtype
from clarray._types.quantized import QuantizedDType, decode, is_family
from clarray._types.records import record_of

# The question to a dtype's record that each of the standard's kinds stands for.
_KINDS = {
    "bool": "is_bool",
    "signed integer": "is_signed_integer",
    "unsigned integer": "is_unsigned_integer",
    "integral": "is_integer",
    "real floating": "is_float",
    "complex floating": "is_complex",
    "numeric": "is_numeric",
    "quantized": "is_quantized",
}


@pickled
@dataclass(frozen=True)
class FloatInfo:
    """The limits of a floating-point dtype, as Python numbers."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType
    # NumPy's additions to the standard.
    epsneg: float
    smallest_subnormal: float
    tiny: float
    resolution: float
    precision: int
    nmant: int
    nexp: int
    minexp: int
    maxexp: int


@pickled
@dataclass(frozen=True)
class IntegerInfo:
    """The limits of an integer dtype."""

    bits: int
    max: int
    min: int
    dtype: DType


@pickled
@dataclass(frozen=True)
class QuantizedInfo:
    """The limits of a quantized dtype, as Python numbers."""

    bits: int
    # The step between any two neighbouring values.
    eps: float
    max: float
    min: float
    smallest_normal: float
    resolution: float
    dtype: DType


def astype(
    x: CLArray, dtype: DTypeLike, /, *, copy: bool = True, device: DeviceLike = None
) -> CLArray:
    """Convert to `dtype`. Unless `copy`, an array that needs no change is returned itself.

    NaN, or a float outside an integer dtype's range, gives a value that depends on the device.
    """
    target = x.device if isinstance(x, CLArray) and device is None else to_device("astype", device)
    wanted = requested_dtype("astype", dtype, target)
    x = host.as_array("astype", CLArray, x, target)
    if x.device is target:
        return x.astype(dtype, copy=copy)
    # Convert on a device that can hold both dtypes.
    if x.device.has_float64:
        return host.to_device(copying.cast(x, wanted), target)
    return copying.cast(host.to_device(x, target), wanted)


def can_cast(from_: CLArray | DTypeLike, to: DTypeLike, /, casting: Any = "safe") -> bool:
    """Tell whether promotion can turn `from_` into `to`; for an array, on its device."""
    target = to_any_dtype("can_cast", to)
    if isinstance(from_, CLArray) and on_device(target, from_.device) != target:
        return False
    return dtypes.can_cast(_dtype_of("can_cast", from_), target, casting)


def finfo(type: CLArray | DTypeLike, /) -> FloatInfo | QuantizedInfo:
    """Return the limits of a floating-point or quantized dtype or array, or of complex parts.

    Unlike NumPy's, they are Python numbers.
    """
    dtype = _dtype_of("finfo", type)
    if isinstance(dtype, QuantizedDType):
        low, high = decode([dtype.min_code, dtype.max_code], dtype).tolist()
        step = dtype.scale
        return QuantizedInfo(8 * dtype.itemsize, step, high, low, step, step, dtype)
    if not record_of(dtype).is_inexact:
        raise ValueError(f"finfo: {dtype} is not a floating-point dtype")
    limits = dtypes.finfo(dtype)
    return FloatInfo(
        bits=limits.bits,
        eps=float(limits.eps),
        max=float(limits.max),
        min=float(limits.min),
        smallest_normal=float(limits.smallest_normal),
        dtype=dtypes.part_dtype(dtype),
        epsneg=float(limits.epsneg),
        smallest_subnormal=float(limits.smallest_subnormal),
        tiny=float(limits.smallest_normal),
        resolution=float(limits.resolution),
        precision=limits.precision,
        nmant=limits.nmant,
        nexp=limits.nexp,
        minexp=limits.minexp,
        maxexp=limits.maxexp,
    )


def iinfo(type: CLArray | DTypeLike, /) -> IntegerInfo:
    """Return the limits of an integer dtype or array."""
    dtype = to_dtype("iinfo", _dtype_of("iinfo", type))
    if not record_of(dtype).is_integer:
        raise ValueError(f"iinfo: {dtype} is not an integer dtype")
    limits = np.iinfo(dtype)
    return IntegerInfo(limits.bits, limits.max, limits.min, dtype)


def isdtype(dtype: DTypeLike, kind: Any) -> bool:
    """Tell whether `dtype` is `kind`: a dtype, a name such as "integral", or one of a tuple."""
    if isinstance(dtype, CLArray):
        raise TypeError("isdtype: needs a dtype, not an array; pass its dtype")
    given = to_any_dtype("isdtype", dtype)
    kinds = kind if isinstance(kind, tuple) else (kind,)
    matches = [_is_of_kind(given, each) for each in kinds]
    return any(matches)


def result_type(*arrays_and_dtypes: Any) -> DType:
    """Return the dtype that the arguments promote to; for arrays, on their device."""
    if not arrays_and_dtypes:
        raise ValueError("result_type: needs at least one array or dtype")
    kinds = [
        each if type(each) in (bool, int, float, complex) else _dtype_of("result_type", each)
        for each in arrays_and_dtypes
    ]
    promoted = dtypes.common_dtype("result_type", *kinds)
    arrays = [each for each in arrays_and_dtypes if isinstance(each, CLArray)]
    return on_device(promoted, same_device("result_type", *arrays)) if arrays else promoted


def _dtype_of(function: str, x: Any) -> DType:
    return to_any_dtype(
        function, x.dtype if isinstance(x, CLArray | np.ndarray | np.generic) else x
    )


def _is_of_kind(dtype: DType, kind: Any) -> bool:
    if is_family(kind):
        return isinstance(dtype, kind)
    if not isinstance(kind, str):
        return dtype == to_any_dtype("isdtype", kind)
    if kind not in _KINDS:
        raise ValueError(f"isdtype: kind {kind!r} is not one of {', '.join(map(repr, _KINDS))}")
    return getattr(record_of(dtype), _KINDS[kind])
