"""Limiting values to a range."""

from typing import Any

from clarray import _dtypes as dtypes
from clarray._kernels import scalar_ops
from clarray._ops import host
from clarray._ops.base import A, Array
from clarray._ops.elementwise import elementwise


def clip(cls: type[A], x: Any, low: Any, high: Any) -> A:
    """Limit `x` to a range. A bound that is None, or an int past the dtype's own, limits nothing."""
    device = next((each._device for each in (low, high) if isinstance(each, Array)), None)
    x = host.as_array("clip", cls, x, device)
    if x.dtype.kind == "c":
        raise TypeError(f"clip is not defined for {x.dtype}")
    if x.dtype.kind in "iu":
        if type(low) is int and low <= dtypes.lowest(x.dtype):
            low = None
        if type(high) is int and high >= dtypes.highest(x.dtype):
            high = None
    if low is None and high is None:
        return elementwise(cls, scalar_ops.COPY, x)
    if high is None:
        return elementwise(cls, scalar_ops.CLIP_BELOW, x, low)
    if low is None:
        return elementwise(cls, scalar_ops.CLIP_ABOVE, x, high)
    return elementwise(cls, scalar_ops.CLIP, x, low, high)
