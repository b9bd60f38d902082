"""Limiting values to a range."""

import math
from typing import Any

import numpy as np

from clarray._kernels.codegen import scalar_ops
from clarray._ops.core import host, masks_and_labels
from clarray._ops.core.base import A, Array
from clarray._ops.core.promotion import promote
from clarray._ops.elementwise import ufunc_calls
from clarray._ops.elementwise.applying import elementwise
from clarray._types import dtypes
from clarray._types.quantized import QuantizedDType
from clarray._types.records import record_of


def bounds(low: Any, high: Any, a_min: Any, a_max: Any) -> tuple[Any, Any]:
    """Return the two bounds, each given under its name or under NumPy's older one."""
    if (low is not None and a_min is not None) or (high is not None and a_max is not None):
        raise ValueError("clip: a bound was given twice, as min and a_min or as max and a_max")
    return a_min if low is None else low, a_max if high is None else high


def clip(cls: type[A], x: Any, low: Any, high: Any, out: Any, options: ufunc_calls.Options) -> A:
    """Limit `x` to a range. None, or an int past the dtype's own limit, leaves that side open."""
    (target,) = ufunc_calls.outputs("clip", cls, out)
    device = next((each._device for each in (low, high, target) if isinstance(each, Array)), None)
    if not isinstance(x, cls):
        masks_and_labels.check_aligned("clip", (x, low, high))
    x = host.as_array("clip", cls, x, device)
    if record_of(x.dtype).is_integer:
        if type(low) is int and low <= dtypes.lowest(x.dtype):
            low = None
        if type(high) is int and high >= dtypes.highest(x.dtype):
            high = None
    if isinstance(x.dtype, QuantizedDType):
        low, high = -math.inf if low is None else low, math.inf if high is None else high
    if options:
        if low is None and high is None:
            return ufunc_calls.call(cls, "clip", [scalar_ops.COPY], [x], target, options)[0]
        if low is None or high is None:
            op, bound = (scalar_ops.MINIMUM, high) if low is None else (scalar_ops.MAXIMUM, low)
            return ufunc_calls.call(cls, "clip", [op], [x, bound], target, options)[0]
        return ufunc_calls.call(cls, "clip", [scalar_ops.CLIP], [x, low, high], target, options)[0]
    if low is None or high is None:
        # An open side gets the extreme of the result's dtype, so that one kernel serves all cases.
        given = (_promoted_as(cls, bound, x) for bound in (low, high) if bound is not None)
        dtype = promote(x._device, x.dtype, *given)
        low = _in_each_part(dtypes.lowest(dtype), dtype) if low is None else low
        high = _in_each_part(dtypes.highest(dtype), dtype) if high is None else high
    return elementwise(cls, scalar_ops.CLIP, x, low, high, out=target)


def _promoted_as(cls: type[Array], bound: Any, x: Array) -> Any:
    if isinstance(bound, int | float | complex | np.generic):
        return bound
    return host.as_array("clip", cls, bound, x._device).dtype


def _in_each_part(value: float, dtype: dtypes.DType) -> Any:
    return dtype.type(complex(value, value) if record_of(dtype).is_complex else value)
