"""Choosing dtypes, on devices with and without float64."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clarray._graph.trace import Deferred, apply_later
from clarray._kernels.codegen.scalar_ops import ScalarOp
from clarray._runtime.device import Device
from clarray._types import dtypes
from clarray._types.dtypes import DType, DTypeLike
from clarray._types.quantized import QuantizedDType, encode
from clarray._types.records import record_of
from clarray._types.sizes import Size, derive

_WEAK_SCALARS: dict[type, Any] = {int: 0, float: 0.0, complex: 0j}


def requested_dtype(function: str, dtype: DTypeLike, device: Device) -> DType:
    """Return the dtype that the caller named, which `device` must be able to hold."""
    if dtype is float or dtype is complex:
        return on_device(np.dtype(dtype), device)
    named = dtypes.to_any_dtype(function, dtype)
    if dtypes.needs_float64(named) and not device.has_float64:
        raise TypeError(
            f"{function}: {named} was asked for, but {device.name} has no float64; "
            f"use {dtypes.single_precision(named)} or another device"
        )
    return named


def on_device(dtype: DType, device: Device) -> DType:
    """Return what `device` uses for a dtype that clarray chose itself."""
    return dtype if device.has_float64 else dtypes.single_precision(dtype)


def default_float(device: Device) -> DType:
    """Return the dtype of a Python float on `device`."""
    return on_device(dtypes.FLOAT64, device)


def promote(device: Device, *kinds: Any) -> DType:
    """Return the common dtype of some dtypes and Python scalars."""
    return on_device(dtypes.common_dtype("promotion", *kinds), device)


def loop_dtypes(op: ScalarOp, device: Device, kinds: Sequence[Any]) -> list[DType]:
    """Return the dtype that each operand, an array's dtype or a scalar's type, is converted to."""
    given = [kind if kind in _WEAK_SCALARS else dtypes.to_dtype(op.name, kind) for kind in kinds]
    conditions = [dtypes.BOOL] * op.conditions
    values = given[op.conditions :]
    if not values:
        return conditions
    if all(isinstance(x, type) for x in values):
        # With no array to adapt to, Python scalars have their default dtypes.
        values = [np.dtype(x) for x in values]
    try:
        if op.like is None:
            common = promote(
                device, *(_WEAK_SCALARS[x] if isinstance(x, type) else x for x in values)
            )
            loop = [common] * len(values)
        else:
            chosen = dtypes.resolve_dtypes(op.like, (*values, *[None] * op.like.nout))[
                : len(values)
            ]
            if op.like is np.ldexp:
                chosen = (chosen[0], chosen[0])
            loop = [on_device(dtypes.to_dtype(op.name, dtype), device) for dtype in chosen]
        if op.expression(loop[-1]) is not None:
            return conditions + loop
    except TypeError:
        pass
    names = (x.__name__ if isinstance(x, type) else x.name for x in given)
    raise TypeError(f"{op.name} is not defined for {' and '.join(names)}")


def floating(dtype: DType, device: Device) -> DType:
    """Return `dtype`; the default float for an integer or bool; float32 if it is quantized."""
    if isinstance(dtype, QuantizedDType):
        return dtypes.FLOAT32
    return dtype if record_of(dtype).is_inexact else default_float(device)


def kernel_scalar(function: str, value: Any, dtype: DType) -> np.generic:
    """Return a host scalar as the kernel argument for a value of `dtype`."""
    record = record_of(dtype)
    if issubclass(type(value), Deferred):
        return apply_later(kernel_scalar, function, value, dtype)
    if type(value) is Size:
        return derive(kernel_scalar, function, value, dtype)
    if isinstance(dtype, QuantizedDType):
        return dtype.storage.type(encode(function, value, dtype))
    try:
        scalar = dtype.type(value)
    except (OverflowError, TypeError, ValueError) as error:
        raise type(error)(
            f"{function}: {value!r} cannot be converted to {dtype}: {error}"
        ) from None
    return record.compute.type(scalar) if record.is_narrow_float else scalar
