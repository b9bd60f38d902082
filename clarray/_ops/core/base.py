"""The array that operations work on; `CLArray` adds its operators and methods."""

import math
from typing import Self, TypeVar

from clarray._graph.modes import modes
from clarray._graph.window import window_of
from clarray._runtime.device import Device
from clarray._runtime.pool import Memory
from clarray._types.dtypes import DType
from clarray._types.layout import MAX_ALIGNMENT, Layout, Shape
from clarray._types.overlap import clash
from clarray._types.quantized import QuantizedDType

# The marks of a 0-d array that was asked for, and of one made in the other byte order (see
# `byte_order`).
_CONTAINER, _REORDERED = 1, 2


class Array:
    """A strided view of device memory."""

    __slots__ = (
        "__weakref__",
        "_base",
        "_device",
        "_layout",
        "_marks",
        "_memory",
        "_offset",
        "_writeable",
    )

    # None unless it is a view.
    _base: Self | None
    _device: Device
    _layout: Layout
    _marks: int
    _memory: Memory
    # In elements, from the start of the memory to the element at index 0.
    _offset: int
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
        nbytes = math.prod(layout.shape) * layout.dtype.itemsize
        lender = window_of(device) if modes else device._queue.pool
        return cls._on(device, layout, lender.allocate(nbytes))

    @classmethod
    def _on(cls, device: Device, layout: Layout, memory: Memory) -> Self:
        """Return a new array that starts where `memory` does."""
        array = object.__new__(cls)
        array._base = None
        array._device = device
        array._layout = layout
        array._marks = 0
        array._memory = memory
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
        own, distance = self._layout, 0 if offset is None else offset - self._offset
        if dtype is None or dtype.itemsize == own.dtype.itemsize:
            layout = own.moved(distance, shape, strides, dtype)
        else:
            nbytes = (self._offset + distance) * dtype.itemsize - self._offset * own.dtype.itemsize
            aligned = math.gcd(nbytes, own.alignment * own.dtype.itemsize) // dtype.itemsize
            layout = Layout(shape, strides, dtype, min(max(aligned, 1), MAX_ALIGNMENT))
        view = self._rearranged(layout, distance)
        if not writeable:
            view._writeable = False
        return view

    def _rearranged(self, layout: Layout, distance: int = 0) -> Self:
        """Return a view with a layout that is known, whose first element is `distance` further."""
        view = object.__new__(type(self))
        view._base = self if self._base is None else self._base
        view._device = self._device
        view._layout = layout
        view._marks = 0
        view._memory = self._memory
        view._offset = self._offset + distance
        view._writeable = self._writeable
        return view

    def _as(self, dtype: DType) -> Self:
        """Return a view of the same elements as another dtype of their size."""
        return self._view(self.shape, self._layout.strides, dtype=dtype)

    @property
    def _is_scalar(self) -> bool:
        """Whether this is a 0-d result, for which NumPy gives an immutable scalar."""
        return not self._layout.shape and self._base is None and not self._marks & _CONTAINER

    def _as_result(self) -> Self:
        """Return this view of a temporary, which stands for a scalar if it is 0-d."""
        if not self._layout.shape:
            self._base = None
        return self

    def _as_container(self) -> Self:
        """Return this new array, which does not stand for a scalar even if it is 0-d."""
        if not self._layout.shape:
            self._marks |= _CONTAINER
        return self

    @property
    def _owner(self) -> Self:
        """The array that this is a view of, or else itself."""
        return self if self._base is None else self._base

    @property
    def _is_reordered(self) -> bool:
        """Whether the elements were given, or asked for, in the other byte order."""
        return bool(self._owner._marks & _REORDERED)

    def _as_reordered(self) -> Self:
        """Return this new array, which stands for one in the other byte order."""
        self._owner._marks |= _REORDERED
        return self

    @property
    def _codes(self) -> Self:
        """A view of the stored integers, if the dtype is quantized, or else the array itself."""
        return self._as(self.dtype.storage) if isinstance(self.dtype, QuantizedDType) else self

    @property
    def _span(self) -> int:
        """The bytes of the distinct elements."""
        return self._layout.span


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
    """Tell whether the two arrays may have a byte in common."""
    first, second = a._memory.loan, b._memory.loan
    if first is not second and not (first.block.shared and second.block.shared):
        return False
    return bool(a.size and b.size) and clash(a._layout, b._layout, _address(b) - _address(a))


def byte_range(array: Array) -> tuple[int, int]:
    """Return where the bytes of the elements start and end."""
    low, high = array._layout.extent
    first, itemsize = _address(array), array.dtype.itemsize
    return first + low * itemsize, first + (high + 1) * itemsize


def _address(array: Array) -> int:
    # Two imports of one host array are two memories, so shared ones go by their addresses.
    block = array._memory.block
    start = block.host.ctypes.data if block.shared and block.host is not None else 0
    return start + array._offset * array._layout.dtype.itemsize


def check_writeable(function: str, array: Array) -> None:
    """Refuse to write to a read-only view."""
    if not array._writeable:
        raise ValueError(
            f"{function}: the array of shape {array.shape} is a read-only view, such as a "
            "broadcast; write to a copy of it"
        )
