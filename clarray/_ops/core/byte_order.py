"""Dtypes in another byte order than the machine's, which no kernel reads.

Their values are held in the machine's order, as the array's dtype then says. The array remembers
this, and refuses to show its bytes: the caller may expect either order.
"""

import numpy as np

from clarray._ops.core import copying, orders
from clarray._ops.core.base import A, Array
from clarray._ops.shape import views
from clarray._types import dtypes
from clarray._types.dtypes import DType, DTypeLike
from clarray._types.quantized import QuantizedDType, unsupported


def is_foreign(dtype: DTypeLike) -> bool:
    """Tell whether a valid `dtype`, as the caller named it, is in the other byte order."""
    return isinstance(dtype, str | np.dtype) and not np.dtype(dtype).isnative


def as_asked(x: A, dtype: DTypeLike) -> A:
    """Return the new array `x`, having noted the byte order of the `dtype` that was asked for."""
    return x._as_reordered() if dtype is not None and is_foreign(dtype) else x


def check_native(function: str, x: Array) -> None:
    """Refuse to show the bytes of an array that was made in the other byte order."""
    if x._is_reordered and not x._is_scalar:
        raise ValueError(
            f"{function}: this array was made as {x.dtype.newbyteorder().str!r}, but a device "
            f"holds it in the machine's byte order, {x.dtype.str!r}. Choose the bytes: "
            "x.astype(x.dtype) has the machine's, and x.astype(x.dtype).byteswap() the others"
        )


def swapped(function: str, x: A) -> A:
    """Return a copy with the bytes of each element, or of each complex part, reversed."""
    if isinstance(x.dtype, QuantizedDType):
        raise unsupported(function, x.dtype)
    check_native(function, x)
    out = x._allocate(x._device, orders.new_layout(x.shape, x.dtype, "A", x._layout))
    copying.transfer(_bytes_of(out), views.flip(function, _bytes_of(x), -1))
    return out


def view(x: A, dtype: DType, foreign: bool) -> A:
    """Return the bytes of `x` seen as `dtype`; in the `foreign` byte order, as a read-only copy."""
    if foreign and x._is_reordered and dtypes.part_dtype(dtype).itemsize == _part_size(x):
        return views.reinterpret("view", x, dtype)
    check_native("view", x)
    seen = views.reinterpret("view", x, dtype)
    if not foreign:
        return seen
    copy = swapped("view", seen)._as_reordered()
    copy._writeable = False
    return copy._as(dtype)


def _part_size(x: Array) -> int:
    return dtypes.part_dtype(x.dtype).itemsize


def _bytes_of(x: A) -> A:
    """Return a view with two more axes: the parts of an element, and the bytes of a part."""
    whole, part = x.dtype.itemsize, _part_size(x)
    strides = (*(step * whole for step in x._layout.strides), part, 1)
    return x._view((*x.shape, whole // part, part), strides, x._offset * whole, dtypes.UINT8)
