"""Uploading what one of NumPy's readers makes of text, bytes or an iterable."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from clarray._ops.core import byte_order, host
from clarray._ops.core.base import A
from clarray._ops.core.promotion import requested_dtype
from clarray._runtime.device import Device
from clarray._types import dtypes
from clarray._types.dtypes import DTypeLike
from clarray._types.quantized import QuantizedDType
from clarray._types.records import record_of

# It is given the dtype to read.
Reader: TypeAlias = Callable[[DTypeLike], Any]


def read_values(function: str, cls: type[A], read: Reader, dtype: DTypeLike, like: Any) -> A:
    """Return the numbers that `read` gives, as `dtype`, on the device of `like`."""
    device = host.device_near(function, like)
    held = None if dtype is None else requested_dtype(function, dtype, device)
    values = read(float if _is_unknown_to_readers(held) else dtype)
    return byte_order.as_asked(
        host.upload(function, cls, values, held, device), dtype
    )._as_container()


def read_bytes(function: str, cls: type[A], read: Reader, dtype: DTypeLike, like: Any) -> A:
    """Do as `read_values`, but take the bytes of a quantized dtype for its codes."""
    if not _is_unknown_to_readers(dtype):
        return read_values(function, cls, read, float if dtype is None else dtype, like)
    held = dtypes.to_any_dtype(function, dtype)
    codes = held.storage if isinstance(held, QuantizedDType) else dtypes.UINT16
    return read_values(function, cls, read, codes, like)._as(held)


def read_table(function: str, cls: type[A], read: Reader, dtype: DTypeLike, like: Any) -> Any:
    """Do as `read_values`, but leave on the host what is not a plain array of numbers."""
    if _is_unknown_to_readers(dtype):
        return read_values(function, cls, read, dtype, like)
    table = read(dtype)
    if type(table) is not np.ndarray or not _holds_numbers(table):
        return table
    return read_values(function, cls, lambda _: table, dtype, like)


def restored(
    cls: type[A], stored: npt.NDArray[Any], quantized: QuantizedDType | None, device: Device
) -> Any:
    """Return a saved array on `device`, or on the host if it does not hold numbers."""
    if not _holds_numbers(stored):
        return stored
    x = host.upload("load", cls, stored, None, device)._as_container()
    return x if quantized is None else x._as(quantized)


def _is_unknown_to_readers(dtype: DTypeLike) -> bool:
    return isinstance(dtype, QuantizedDType) or dtypes.names_bfloat16(dtype)


def _holds_numbers(values: npt.NDArray[Any]) -> bool:
    return not record_of(values.dtype).is_foreign
