"""Copies, casts and fills."""

from typing import Any

from clarray._graph.operation import elementwise_operation
from clarray._graph.trace import Deferred, apply_later
from clarray._kernels.codegen.expression import variable
from clarray._kernels.codegen.planning import cached
from clarray._kernels.codegen.quantized import Scalars, convert
from clarray._ops.core.any_size import cached_for_any_size
from clarray._ops.core.base import A, Array, check_writeable, may_overlap, same_device
from clarray._ops.core.promotion import kernel_scalar
from clarray._ops.core.running import Shortcut
from clarray._runtime.device import Device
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


def fill(function: str, out: Array, value: Any, assigns: bool = False) -> None:
    """Set every element of `out`, which is the user's if it `assigns`, to a host scalar."""
    check_writeable(function, out)
    dtype = out._layout.dtype
    scalar: Any = kernel_scalar(function, value, dtype)
    if record_of(dtype).is_narrow_float:
        scalar = apply_later(dtype.type, scalar) if type(scalar) is Deferred else dtype.type(scalar)
    call = _prepare_fill(out._device, out._layout)
    call.submit((call.operation, (out._memory.loan,), (out._offset,), (scalar,)), assigns)


def copy(x: A, dtype: DType | None = None) -> A:
    """Return a copy in C order."""
    out = _copy_anew(x, x._layout.dtype if dtype is None else dtype, in_c_order=True)
    is_marked = (x if x._base is None else x._base)._marks
    return out._as_reordered() if is_marked and dtype is None and x._is_reordered else out


def cast(x: A, dtype: DType) -> A:
    """Return `x` if it has `dtype`, and otherwise a converted copy in the same memory order."""
    return x if x._layout.dtype == dtype else converted(x, dtype)


def converted(x: A, dtype: DType) -> A:
    """Return a copy with `dtype`, in the same memory order."""
    return _copy_anew(x, dtype, in_c_order=False)


def _copy_anew(x: A, dtype: DType, in_c_order: bool) -> A:
    call, scalars = _prepare_new_copy(x._device, x._layout, dtype, in_c_order)
    out = call.result(type(x))
    call.submit((call.operation, (x._memory.loan, out._memory.loan), (x._offset, 0), scalars))
    return out


def dequantized(x: A) -> A:
    """Return the float32 values of `x` if it is quantized, and otherwise `x`."""
    return cast(x, dtypes.FLOAT32) if isinstance(x.dtype, QuantizedDType) else x


def contiguous(x: A) -> A:
    """Return `x` if it is in C order with no gaps, and otherwise such a copy."""
    return x if x._layout.is_contiguous else copy(x)


def assign(function: str, out: Array, x: Array) -> None:
    """Set `out` to `x`, broadcast and converted, as if all of `x` were read first."""
    if x._device is not out._device or not out._writeable:
        same_device(function, out, x)
        check_writeable(function, out)
    shape, target = x._layout.shape, out._layout.shape
    if shape and shape != target:
        extra = len(shape) - len(target)
        if extra > 0 and all(size == 1 for size in shape[:extra]):
            x = x._view(shape[extra:], x._layout.strides[extra:])
        if not broadcasts_to(x.shape, target):
            raise ValueError(
                f"{function}: cannot put values of shape {x.shape} into shape {target}"
            )
    loan = out._memory.loan
    if x._memory.loan is loan or loan.block.shared:
        if is_same_view(x, out) and x._layout.dtype == out._layout.dtype:
            return
        x = safe_to_read(x, out)
    transfer(out, x, assigns=True)


def transfer(out: Array, x: Array, assigns: bool = False) -> None:
    """Copy `x` with no checks into `out`, which is the user's if it `assigns`."""
    call, scalars = _prepare_copy(out._device, x._layout, out._layout)
    loans = x._memory.loan, out._memory.loan
    call.submit((call.operation, loans, (x._offset, out._offset), scalars), assigns)


def element(x: A, offset: int) -> A:
    """Return a copy of the element at `offset` in the memory of `x`."""
    call = _prepare_element(x._device, x._layout.dtype)
    out = call.result(type(x))
    call.submit((call.operation, (x._memory.loan, out._memory.loan), (offset, 0), ()))
    return out


def set_element(out: Array, offset: int, x: Array) -> None:
    """Set the element at `offset` in the memory of `out` to 0-d `x`, of its dtype and device."""
    call = _prepare_element(x._device, x._layout.dtype)
    call.submit((call.operation, (x._memory.loan, out._memory.loan), (x._offset, offset), ()), True)


def is_same_view(a: Array, b: Array) -> bool:
    """Tell whether the two arrays have each element at the same address."""
    return (
        a._memory.loan is b._memory.loan
        and a._offset == b._offset
        and a._layout[:2] == b._layout[:2]
        and a._layout.dtype.itemsize == b._layout.dtype.itemsize
    )


def safe_to_read(x: A, out: Array) -> A:
    """Return `x`, or a copy if an elementwise kernel could overwrite it through `out` too soon."""
    return copy(x) if not is_same_view(x, out) and may_overlap(x, out) else x


def _as_bits(layout: Layout) -> Layout:
    return layout._replace(dtype=dtypes.bits_dtype(layout.dtype))


@cached_for_any_size
def _prepare_copy(device: Device, x: Layout, out: Layout) -> tuple[Shortcut, tuple[Any, ...]]:
    converts = x.dtype != out.dtype
    origin, target = (x, out) if converts else (_as_bits(x), _as_bits(out))
    label = "astype" if converts else "copy"
    scalars = Scalars()
    value = convert(label, scalars, variable("x0", origin.stored.dtype), origin.dtype, target.dtype)
    inputs = {"x0": origin.stored}
    operation = elementwise_operation(device._traits, value, inputs, target.stored, label)
    return Shortcut(device, operation, out), tuple(scalars[name] for name in operation.scalars)


@cached_for_any_size
def _prepare_new_copy(
    device: Device, x: Layout, dtype: DType, in_c_order: bool
) -> tuple[Shortcut, tuple[Any, ...]]:
    out = dense(x.shape, dtype) if in_c_order else dense_like([x], x.shape, dtype)
    return _prepare_copy(device, x, out)


@cached
def _prepare_element(device: Device, dtype: DType) -> Shortcut:
    anywhere = Layout((), (), dtype, alignment=1)
    return Shortcut(
        device, _prepare_copy(device, anywhere, anywhere)[0].operation, dense((), dtype)
    )


@cached_for_any_size
def _prepare_fill(device: Device, out: Layout) -> Shortcut:
    bits = _as_bits(out)
    operation = elementwise_operation(device._traits, variable("x0", bits.dtype), {}, bits, "fill")
    return Shortcut(device, operation, out)
