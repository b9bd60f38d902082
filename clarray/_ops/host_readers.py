"""Uploading what one of NumPy's readers makes of text, bytes or an iterable."""

from collections.abc import Callable
from typing import Any, TypeAlias

from clarray._dtypes import DTypeLike
from clarray._ops import host
from clarray._ops.base import A
from clarray._ops.promotion import requested_dtype
from clarray._quantized import QuantizedDType

# It is given the dtype to read.
Reader: TypeAlias = Callable[[DTypeLike], Any]


def read_values(function: str, cls: type[A], read: Reader, dtype: DTypeLike, like: Any) -> A:
    """Return the numbers that `read` gives, as `dtype`, on the device of `like`."""
    device = host.device_near(function, like)
    held = None if dtype is None else requested_dtype(function, dtype, device)
    values = read(float if isinstance(held, QuantizedDType) else dtype)
    return host.upload(function, cls, values, held, device)._as_container()


def read_bytes(function: str, cls: type[A], read: Reader, dtype: DTypeLike, like: Any) -> A:
    """Do as `read_values`, but take the bytes of a quantized dtype for its codes."""
    if not isinstance(dtype, QuantizedDType):
        return read_values(function, cls, read, float if dtype is None else dtype, like)
    return read_values(function, cls, read, dtype.storage, like)._as(dtype)
