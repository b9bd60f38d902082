"""Limiting values to a range."""

import math
from typing import Any

import numpy as np

from clarray import _dtypes as dtypes
from clarray._kernels import scalar_ops
from clarray._ops import host, ufunc_calls
from clarray._ops.base import A, Array
from clarray._ops.elementwise import elementwise
from clarray._ops.promotion import promote
from clarray._quantized import QuantizedDType


def clip(cls: type[A], x: Any, low: Any, high: Any, out: Any = None) -> A:
    """Limit `x` to a range. None, or an int past the dtype's own limit, leaves that side open."""
    (target,) = ufunc_calls.outputs("clip", cls, out)
    device = next((each._device for each in (low, high, target) if isinstance(each, Array)), None)
    x = host.as_array("clip", cls, x, device)
    if x.dtype.kind in "iu":
        if type(low) is int and low <= dtypes.lowest(x.dtype):
            low = None
        if type(high) is int and high >= dtypes.highest(x.dtype):
            high = None
    if isinstance(x.dtype, QuantizedDType):
        low, high = -math.inf if low is None else low, math.inf if high is None else high
    if low is None or high is None:
        # An open side gets the extreme of the result's dtype, so that one kernel serves all cases.
        given = (_promoted_as(cls, bound, x) for bound in (low, high) if bound is not None)
        dtype = promote(x._device, x.dtype, *given)
        if dtype.kind == "c":
            raise TypeError(f"clip is not defined for {dtype}")
        low = dtype.type(dtypes.lowest(dtype)) if low is None else low
        high = dtype.type(dtypes.highest(dtype)) if high is None else high
    return elementwise(cls, scalar_ops.CLIP, x, low, high, out=target)


def _promoted_as(cls: type[Array], bound: Any, x: Array) -> Any:
    if isinstance(bound, int | float | complex | np.generic):
        return bound
    return host.as_array("clip", cls, bound, x._device).dtype
