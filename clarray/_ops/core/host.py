"""Moving values between the host and a device."""

import warnings
from typing import Any

import numpy as np
import numpy.typing as npt

from clarray._graph.trace import current_trace
from clarray._graph.window import window_of
from clarray._kernels.codegen.planning import cached
from clarray._ops.core import bounds, copying, masks_and_labels
from clarray._ops.core.base import A, Array, same_device
from clarray._ops.core.promotion import on_device
from clarray._ops.shape import joining
from clarray._runtime import dlpack
from clarray._runtime.device import Device
from clarray._runtime.selection import default_device
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import Layout, dense, dense_strides, memory_order
from clarray._types.quantized import QuantizedDType, decode, encode

_READ_BY_NUMPY = (np.ndarray, np.generic, int, float, complex, str, list, tuple, range)
# DLPack's numbers for ordinary memory, and for that which CUDA or ROCm has pinned.
_HOST_DEVICE_TYPES = (1, 3, 11)

_warned_of_float64: set[Device] = set()


def upload(function: str, cls: type[A], values: Any, dtype: DType | None, device: Device) -> A:
    """Return a new array on `device` with host values, another library's array, or lists."""
    if isinstance(values, list | tuple) and arrays_in(values):
        parts = [
            to_device(each, device)
            if isinstance(each, cls)
            else upload(function, cls, each, dtype, device)
            for each in values
        ]
        return copying.contiguous(joining.stack(function, parts, 0, dtype))
    if isinstance(values, cls) and isinstance(values.dtype, QuantizedDType):
        return copying.cast(to_device(values, device), values.dtype if dtype is None else dtype)
    masks_and_labels.check_mask(function, values)
    values = to_host(values)
    if isinstance(dtype, QuantizedDType):
        return upload(function, cls, encode(function, values, dtype), None, device)._as(dtype)
    try:
        host = np.asarray(values, dtype)
    except (OverflowError, TypeError, ValueError) as error:
        raise type(error)(f"{function}: {error}") from None
    masks_and_labels.check_missing(function, values, host)
    given = dtypes.to_dtype(function, host.dtype)
    held = on_device(given, device)
    if held != given and hasattr(values, "dtype") and device not in _warned_of_float64:
        _warned_of_float64.add(device)
        message = f"{device.name} has no float64, so {given} data becomes {held} there"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    out = bounds.learn_from(_written(cls, host.astype(held, copy=False), device), host)
    if trace := current_trace():
        trace.uploaded(values)
        # Each replay starts from the same values, whatever the last one did to its array.
        out = copying.copy(out)
    return out if host.dtype.isnative else out._as_reordered()


def upload_table(values: npt.NDArray[Any], device: Device) -> Array:
    """Upload a vector that a cache will keep; see `remembering.table`."""
    return _written(Array, values, device)


def _written(cls: type[A], values: npt.NDArray[Any], device: Device) -> A:
    memory = window_of(device).writable_now(values.nbytes)
    if values.size:
        device._queue.write(memory, values)
    return cls._on(device, dense(values.shape, dtypes.to_dtype("upload", values.dtype)), memory)


def to_host(values: Any) -> Any:
    """Return `values` in a form that NumPy reads, fetching them from another library's device."""
    if isinstance(values, _READ_BY_NUMPY):
        return values
    if isinstance(values, bytes):
        return np.frombuffer(values, np.uint8)
    import array_api_compat

    if array_api_compat.is_torch_array(values) or array_api_compat.is_cupy_array(values):
        moved = array_api_compat.to_device(values, "cpu")
        return read_dlpack(moved) if str(moved.dtype) == "torch.bfloat16" else moved
    exports_only = hasattr(values, "__dlpack__") and not hasattr(values, "__array__")
    return read_dlpack(values) if exports_only else values


def is_on_host(x: Any) -> bool:
    """Tell whether `x` lies in host memory, as all does that names no DLPack device."""
    return not hasattr(x, "__dlpack_device__") or x.__dlpack_device__()[0] in _HOST_DEVICE_TYPES


def read_dlpack(x: Any, copy: bool | None = None) -> npt.NDArray[Any]:
    """Return a NumPy view of what `x` exports, or a copy if it is on another device."""
    exporter = _BitsForBfloat16(x)
    values = np.from_dlpack(exporter, device=None if is_on_host(x) else "cpu", copy=copy)
    return values.view(dtypes.to_dtype("from_dlpack", "bfloat16")) if exporter.gave_bits else values


class _BitsForBfloat16:
    """Exports what another object does, but bfloat16 as the integers that NumPy can take."""

    def __init__(self, x: Any) -> None:
        self._x = x
        self.gave_bits = False

    def __dlpack__(self, /, **options: Any) -> Any:
        capsule = self._x.__dlpack__(**options)
        self.gave_bits = dlpack.change_kind(capsule, dlpack.BFLOAT, dlpack.UNSIGNED)
        return capsule


def download(x: Array) -> npt.NDArray[Any]:
    """Wait for `x` and return a NumPy copy of it; if it is quantized, of its float32 values."""
    if isinstance(quantized := x._layout.dtype, QuantizedDType):
        return decode(download(x._codes), quantized)
    if trace := current_trace():
        trace.refuse_read()
    shape, _, dtype, _ = x._layout
    size, is_dense, strides = _on_host(x._layout)
    x = x if is_dense else copying.copy(x)
    flat = np.empty(size, dtype)
    if size:
        x._device._queue.read(x._memory, x._offset * dtype.itemsize, flat)
    return np.ndarray(shape, dtype, flat, 0, strides)


@cached
def _on_host(layout: Layout) -> tuple[int, bool, list[int] | None]:
    """Return the size, whether there are no gaps, and the NumPy copy's strides unless C's do."""
    order = memory_order(layout)
    is_dense = layout.select(order).is_contiguous
    strides = [stride * layout.dtype.itemsize for stride in dense_strides(layout.shape, order)]
    return layout.size, is_dense, strides if is_dense and layout.size else None


def to_device(x: A, device: Device) -> A:
    """Return `x` if it is on `device`, and otherwise a copy there."""
    if x._device is device:
        return x
    moved = upload("to_device", type(x), download(x._codes), None, device)
    if x._is_reordered:
        moved._as_reordered()
    return moved._as(x.dtype) if isinstance(x.dtype, QuantizedDType) else moved


def as_array(function: str, cls: type[A], x: Any, device: Device | None = None) -> A:
    """Return an array as it is; upload anything else to `device`, or to `device_near` it."""
    if isinstance(x, cls):
        return x
    return upload(function, cls, x, None, device or device_near(function, x))


def as_arrays(function: str, cls: type[A], *operands: Any) -> list[A]:
    """Return the operands as arrays on one device, uploading those that are on the host."""
    if operands and {*map(type, operands)} == {cls}:
        same_device(function, *operands)
        return list(operands)
    if function == "matmul":
        masks_and_labels.check_aligned(function, operands)
    device = device_near(function, operands)
    return [as_array(function, cls, operand, device) for operand in operands]


def as_values(function: str, x: A, values: Any, dtype: DType | None = None) -> A:
    """Return `values` as an array on the device of `x`, with `dtype` or else that of `x`."""
    dtype = x.dtype if dtype is None else dtype
    if not isinstance(values, type(x)):
        return upload(function, type(x), values, dtype, x._device)
    same_device(function, x, values)
    return copying.cast(values, dtype)


def as_mask(function: str, cls: type[A], where: Any, device: Device) -> A:
    """Return the `where` that a user gave as an array of bools."""
    if not isinstance(where, Array | np.ndarray):
        return upload(function, cls, where, dtypes.BOOL, device)
    if where.dtype != dtypes.BOOL:
        raise TypeError(f"{function}: where must hold bools, not {where.dtype}")
    return as_array(function, cls, where, device)


def device_near(function: str, values: Any) -> Device:
    """Return the device of an array, or of those in nested lists, or else the default device."""
    arrays = arrays_in(values)
    return same_device(function, *arrays) if arrays else default_device()


def arrays_in(values: Any) -> list[Array]:
    """Return `values` if it is an array, or else the arrays in its nested lists."""
    if isinstance(values, Array):
        return [values]
    # Looking at the types first passes quickly over long lists of numbers.
    nests = isinstance(values, list | tuple) and any(
        issubclass(kind, Array | list | tuple) for kind in set(map(type, values))
    )
    return [array for each in values for array in arrays_in(each)] if nests else []
