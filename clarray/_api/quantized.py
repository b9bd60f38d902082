"""The quantized dtypes, and conversion to and from them. See docs/quantization.md."""

from typing import Any

import numpy as np

from clarray._api.blocks import BlockQuantized
from clarray._array import CLArray
from clarray._ops.blocks import matrices
from clarray._ops.core import copying, host
from clarray._ops.core.promotion import requested_dtype
from clarray._ops.quantized import calibration, channels
from clarray._types import quantized
from clarray._types.dtypes import DTypeLike
from clarray._types.records import record_of

qasymm8 = quantized.qasymm8
qasymm8_signed = quantized.qasymm8_signed
qs8 = quantized.qs8
qs16 = quantized.qs16


def quantize(x: CLArray, /, dtype: Any) -> CLArray:
    """Return `x` in a quantized dtype.

    - `x`: real or quantized values. Those out of range saturate, and NaN becomes 0.
    - `dtype`: a dtype such as `qs8(4)`, or only a family: `qasymm8`, `qasymm8_signed`, `qs8` or
      `qs16`. Given a family, this waits for `x`, and chooses the finest parameters that span its
      finite values and hold 0 exactly.

    Raises TypeError for complex numbers or a dtype that is not quantized, and ValueError if no
    dtype of a QS family spans the values.

    >>> x = xp.asarray([-1.0, 0.0, 0.3, 1.55], dtype=xp.float32)
    >>> xp.quantize(x, xp.qs8(2)).tolist()
    [-1.0, 0.0, 0.25, 1.5]
    >>> xp.quantize(x, xp.qasymm8).dtype
    qasymm8(scale=0.01, zero_point=100)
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


def quantize_channels(w: CLArray, family: Any, /, *, axis: int | None) -> tuple[CLArray, CLArray]:
    """Return `w` quantized with a scale for each channel, and those float32 scales.

    The values are the first result times the second, along `axis`. Products and convolutions take
    the scales as `channel_scales`. Nothing waits, so this also serves activations under `compile`.

    - `w`: real or quantized values. Infinities saturate, and NaN becomes 0.
    - `family`: `qasymm8_signed`, `qasymm8`, `qs8` or `qs16`. The codes are symmetric about 0, and a
      channel's largest finite magnitude gets the top one.
    - `axis`: that of the channels. With None there is one scale, as a 0-d array.

    Raises TypeError for complex numbers, or for anything but a family.

    >>> w = xp.asarray([[127, 0.5], [-3, -63.5]], dtype=xp.float32)
    >>> codes, scales = xp.quantize_channels(w, xp.qasymm8_signed, axis=1)
    >>> codes.tolist(), scales.tolist()
    ([[127.0, 1.0], [-3.0, -127.0]], [1.0, 0.5])
    >>> xp.matmul(xp.ones(2, dtype=xp.float32), codes, channel_scales=scales).tolist()
    [124.0, -63.0]
    """
    function = "quantize_channels"
    if not quantized.is_family(family):
        families = ", ".join(quantized.FAMILIES)
        raise TypeError(f"{function}: needs one of {families} with no parameters, not {family!r}")
    return channels.quantize(function, host.as_array(function, CLArray, w), family, axis)


def dequantize(x: CLArray | BlockQuantized, /, dtype: DTypeLike = np.float32) -> CLArray:
    """Return the values of a quantized array, as floats on its device.

    - `x`: a quantized array, or a `BlockQuantized` matrix. To take plain integers as codes, pass
      `codes.view(dtype)`.
    - `dtype`: a real float dtype. The values are worked out in float32, and then converted.

    Raises TypeError if `x` is not quantized, or `dtype` is not a real float.

    >>> codes = xp.asarray([8, 10, 13], dtype=xp.uint8)
    >>> xp.dequantize(codes.view(xp.qasymm8(0.5, 10)))
    CLArray([-1. ,  0. ,  1.5], dtype=float32)
    """
    x = x if isinstance(x, BlockQuantized) else host.as_array("dequantize", CLArray, x)
    if isinstance(x, CLArray) and not isinstance(x.dtype, quantized.QuantizedDType):
        raise TypeError(
            f"dequantize: needs a quantized array, not {x.dtype}; x.view(dtype) makes one of codes"
        )
    wanted = requested_dtype("dequantize", dtype, x.device)
    if not record_of(wanted).is_float:
        raise TypeError(f"dequantize: dtype must be a real floating-point type, not {wanted}")
    return copying.cast(x, wanted) if isinstance(x, CLArray) else matrices.dequantize(x, wanted)
