"""Copies, casts and fills."""

from typing import Any

from clarray._kernels.codegen.expression import variable
from clarray._kernels.codegen.planning import cached
from clarray._kernels.codegen.quantized import Scalars, convert
from clarray._kernels.elementwise.elementwise import plan_elementwise
from clarray._ops.core.base import A, Array, check_writeable, may_overlap, same_device
from clarray._ops.core.promotion import kernel_scalar
from clarray._runtime.device import Device
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import Layout, Shape, broadcasts_to, dense, dense_like
from clarray._types.quantized import QuantizedDType
from clarray._types.records import record_of


def empty(cls: type[A], shape: Shape, dtype: DType, device: Device) -> A:
    """Return a new, uninitialised array in C order."""
    return cls._allocate(device, dense(shape, dtype))


def full(function: str, cls: type[A], shape: Shape, value: Any, dtype: DType, device: Device) -> A:
    """Return a new array in C order that holds the host scalar `value`."""
    out = empty(cls, shape, dtype, device)
    fill(function, out, value)
    return out


def fill(function: str, out: Array, value: Any) -> None:
    """Set every element of `out` to the host scalar `value`."""
    check_writeable(function, out)
    scalar = kernel_scalar(function, value, out.dtype)
    if record_of(out.dtype).is_narrow_float:
        scalar = scalar.astype(out.dtype)
    out._device._queue.run(_plan_fill(out._device._traits, out._layout), {"x0": scalar, "out": out})


def copy(x: A, dtype: DType | None = None) -> A:
    """Return a copy in C order."""
    out = empty(type(x), x.shape, x.dtype if dtype is None else dtype, x._device)
    transfer(out, x)
    return out._as_reordered() if dtype is None and x._is_reordered else out


def cast(x: A, dtype: DType) -> A:
    """Return `x` if it has `dtype`, and otherwise a converted copy in the same memory order."""
    if x.dtype == dtype:
        return x
    out = x._allocate(x._device, dense_like([x._layout], x.shape, dtype))
    transfer(out, x)
    return out


def dequantized(x: A) -> A:
    """Return the float32 values of `x` if it is quantized, and otherwise `x`."""
    return cast(x, dtypes.FLOAT32) if isinstance(x.dtype, QuantizedDType) else x


def contiguous(x: A) -> A:
    """Return `x` if it is in C order with no gaps, and otherwise such a copy."""
    return x if x._layout.is_contiguous else copy(x)


def assign(function: str, out: Array, x: Array) -> None:
    """Set `out` to `x`, broadcast and converted, as if all of `x` were read first."""
    same_device(function, out, x)
    check_writeable(function, out)
    extra = x.ndim - out.ndim
    if extra > 0 and all(size == 1 for size in x.shape[:extra]):
        x = x._view(x.shape[extra:], x._layout.strides[extra:])
    if not broadcasts_to(x.shape, out.shape):
        raise ValueError(f"{function}: cannot put values of shape {x.shape} into shape {out.shape}")
    if not (is_same_view(x, out) and x.dtype == out.dtype):
        transfer(out, safe_to_read(x, out))


def transfer(out: Array, x: Array) -> None:
    """Copy `x` into `out` with no checks."""
    plan, scalars = _plan_copy(out._device._traits, x._layout, out._layout)
    out._device._queue.run(plan, {"x0": x, "out": out, **scalars})


def is_same_view(a: Array, b: Array) -> bool:
    """Tell whether the two arrays have each element at the same address."""
    return (
        a._memory is b._memory
        and a._offset == b._offset
        and a._layout[:2] == b._layout[:2]
        and a.dtype.itemsize == b.dtype.itemsize
    )


def safe_to_read(x: A, out: Array) -> A:
    """Return `x`, or a copy if an elementwise kernel could overwrite it through `out` too soon."""
    return copy(x) if not is_same_view(x, out) and may_overlap(x, out) else x


def _as_bits(layout: Layout) -> Layout:
    return layout._replace(dtype=dtypes.bits_dtype(layout.dtype))


@cached
def _plan_copy(traits: Traits, x: Layout, out: Layout) -> tuple[Plan, Scalars]:
    converts = x.dtype != out.dtype
    if not converts:
        x, out = _as_bits(x), _as_bits(out)
    label = "astype" if converts else "copy"
    scalars = Scalars()
    value = convert(label, scalars, variable("x0", x.stored.dtype), x.dtype, out.dtype)
    return plan_elementwise(traits, value, {"x0": x.stored}, out.stored, label), scalars


@cached
def _plan_fill(traits: Traits, out: Layout) -> Plan:
    bits = _as_bits(out)
    return plan_elementwise(traits, variable("x0", bits.dtype), {}, bits, "fill")
