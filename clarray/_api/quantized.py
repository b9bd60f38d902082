"""The quantized dtypes, and conversion to and from them. See docs/quantization.md."""

from typing import Any

import numpy as np

from clarray._array import CLArray
from clarray._ops.core import copying, host
from clarray._ops.core.promotion import requested_dtype
from clarray._ops.quantized import calibration
from clarray._types import quantized
from clarray._types.dtypes import DTypeLike
from clarray._types.records import record_of

qasymm8 = quantized.qasymm8
qasymm8_signed = quantized.qasymm8_signed
qs8 = quantized.qs8
qs16 = quantized.qs16


def quantize(x: CLArray, /, dtype: Any) -> CLArray:
    """Return `x` in a quantized dtype.

    Given only a family, such as `qasymm8`, wait for `x` and choose the finest parameters that
    span its finite values and hold 0 exactly.
    """
    if quantized.is_family(dtype):
        x = host.as_array("quantize", CLArray, x)
        dtype = calibration.fitting_dtype("quantize", x, dtype)
    elif not isinstance(dtype, quantized.QuantizedDType):
        families = ", ".join(quantized.FAMILIES)
        raise TypeError(f"quantize: needs a quantized dtype or one of {families}, not {dtype!r}")
    if isinstance(x, CLArray):
        return x.astype(dtype)
    return host.upload("quantize", CLArray, x, dtype, host.device_near("quantize", x))


def dequantize(x: CLArray, /, dtype: DTypeLike = np.float32) -> CLArray:
    """Return the values of a quantized array: float32 numbers, converted to the float `dtype`."""
    x = host.as_array("dequantize", CLArray, x)
    if not isinstance(x.dtype, quantized.QuantizedDType):
        raise TypeError(
            f"dequantize: needs a quantized array, not {x.dtype}; x.view(dtype) makes one of codes"
        )
    wanted = requested_dtype("dequantize", dtype, x.device)
    if not record_of(wanted).is_float:
        raise TypeError(f"dequantize: dtype must be a real floating-point type, not {wanted}")
    return copying.cast(x, wanted)
