"""The array that operations work on; `CLArray` adds its operators and methods."""

import math
from typing import Self, TypeVar

from clarray._runtime.device import Device
from clarray._runtime.pool import Memory
from clarray._runtime.recording import current_recorder, recorders
from clarray._types.dtypes import DType
from clarray._types.layout import MAX_ALIGNMENT, Layout, Shape
from clarray._types.quantized import QuantizedDType


class Array:
    """A strided view of device memory."""

    __slots__ = (
        "__weakref__",
        "_base",
        "_container",
        "_device",
        "_layout",
        "_memory",
        "_offset",
        "_reordered",
        "_writeable",
    )

    # Only a view has `_base`, and only a 0-d array that was asked for has `_container`.
    _base: Self
    _container: bool
    _device: Device
    _layout: Layout
    _memory: Memory
    # In elements, from the start of the memory to the element at index 0.
    _offset: int
    # Only an array that was made in the other byte order has this; see `byte_order`.
    _reordered: bool
    _writeable: bool

    @property
    def shape(self) -> Shape:
        """The size of each axis."""
        return self._layout.shape

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self._layout.dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._layout.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self._layout.shape)

    @property
    def device(self) -> Device:
        """The device that holds the elements."""
        return self._device

    @classmethod
    def _allocate(cls, device: Device, layout: Layout) -> Self:
        """Return a new, uninitialised array with a layout that has no gaps."""
        array = object.__new__(cls)
        array._device = device
        array._layout = layout
        pool, nbytes = device._queue.pool, math.prod(layout.shape) * layout.dtype.itemsize
        recorder = current_recorder() if recorders else None
        array._memory = recorder.allocate(pool, nbytes) if recorder else pool.allocate(nbytes)
        array._offset = 0
        array._writeable = True
        return array

    def _view(
        self,
        shape: Shape,
        strides: Shape,
        offset: int | None = None,
        dtype: DType | None = None,
        writeable: bool = True,
    ) -> Self:
        """Return another view of the same memory. Nothing checks that it stays inside."""
        view = object.__new__(type(self))
        view._base = getattr(self, "_base", self)
        view._device = self._device
        view._memory = self._memory
        view._offset = self._offset if offset is None else offset
        alignment = math.gcd(view._offset, MAX_ALIGNMENT)
        view._layout = Layout(shape, strides, self.dtype if dtype is None else dtype, alignment)
        view._writeable = writeable and self._writeable
        return view

    def _as(self, dtype: DType) -> Self:
        """Return a view of the same elements as another dtype of their size."""
        return self._view(self.shape, self._layout.strides, dtype=dtype)

    @property
    def _is_scalar(self) -> bool:
        """Whether this is a 0-d result, for which NumPy gives an immutable scalar."""
        return not (self._layout.shape or hasattr(self, "_base") or hasattr(self, "_container"))

    def _as_result(self) -> Self:
        """Return this view of a temporary, which stands for a scalar if it is 0-d."""
        if not self._layout.shape and hasattr(self, "_base"):
            del self._base
        return self

    def _as_container(self) -> Self:
        """Return this new array, which does not stand for a scalar even if it is 0-d."""
        if not self._layout.shape:
            self._container = True
        return self

    @property
    def _is_reordered(self) -> bool:
        """Whether the elements were given, or asked for, in the other byte order."""
        return hasattr(getattr(self, "_base", self), "_reordered")

    def _as_reordered(self) -> Self:
        """Return this new array, which stands for one in the other byte order."""
        getattr(self, "_base", self)._reordered = True
        return self

    @property
    def _codes(self) -> Self:
        """A view of the stored integers, if the dtype is quantized, or else the array itself."""
        return self._as(self.dtype.storage) if isinstance(self.dtype, QuantizedDType) else self

    @property
    def _span(self) -> int:
        """The bytes of the distinct elements."""
        axes = zip(self.shape, self._layout.strides, strict=True)
        return self.dtype.itemsize * math.prod(size for size, stride in axes if stride)


A = TypeVar("A", bound=Array)


def same_device(function: str, *arrays: Array) -> Device:
    """Return the device that all `arrays` are on."""
    device = arrays[0]._device
    for array in arrays:
        if array._device is not device:
            raise ValueError(
                f"{function}: the operands are on two devices, {device} and {array._device}; "
                "move one with to_device"
            )
    return device


def may_overlap(a: Array, b: Array) -> bool:
    """Tell whether the two arrays' elements lie in overlapping stretches of memory."""
    related = a._memory is b._memory or (a._memory.shared and b._memory.shared)
    if not related or a.size == 0 or b.size == 0:
        return False
    (a_start, a_end), (b_start, b_end) = byte_range(a), byte_range(b)
    return a_start < b_end and b_start < a_end


def byte_range(array: Array) -> tuple[int, int]:
    """Return where the bytes of the elements start and end."""
    low, high = array._layout.extent
    itemsize = array.dtype.itemsize
    # Two imports of one host array are two memories, so shared ones go by their addresses.
    host = array._memory.block.host if array._memory.shared else None
    first = array._offset * itemsize + (0 if host is None else host.ctypes.data)
    return first + low * itemsize, first + (high + 1) * itemsize


def check_writeable(function: str, array: Array) -> None:
    """Refuse to write to a read-only view, or to an input of a fused function."""
    if recorders and (recorder := current_recorder()):
        recorder.check_owns(function, array._memory)
    if not array._writeable:
        raise ValueError(
            f"{function}: the array of shape {array.shape} is a read-only view, such as a "
            "broadcast; write to a copy of it"
        )
