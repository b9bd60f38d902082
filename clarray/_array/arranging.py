"""The attributes that describe an array's memory, and the methods that view or copy it."""

from inspect import isclass
from typing import Any, Self

import numpy as np

from clarray._array.flags import Flags
from clarray._array.flat import FlatIterator
from clarray._ops.core import byte_order, copying, host, orders
from clarray._ops.core.base import Array
from clarray._ops.core.delivery import check_cast, warn_of_lost_parts
from clarray._ops.core.promotion import requested_dtype
from clarray._ops.elementwise import parts
from clarray._ops.indexing import basic_indexing
from clarray._ops.shape import views
from clarray._runtime.selection import DeviceLike, to_device
from clarray._types.dtypes import DTypeLike
from clarray._types.layout import Axes, Shape
from clarray._types.records import record_of


class Arranging(Array):
    """An `order` is "C", "F", "A" (F for a Fortran array, else C) or "K" (as in memory)."""

    __slots__ = ()

    @property
    def shape(self) -> Shape:
        """The size of each axis. Setting it reshapes the array, if that needs no copy."""
        return self._layout.shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        reshaped = views.reshape("shape", self, shape)
        if reshaped._memory is not self._memory:
            raise AttributeError(
                f"shape: this view of shape {self.shape} needs a copy to be {reshaped.shape}; "
                "use reshape"
            )
        self._layout = reshaped._layout

    @property
    def strides(self) -> Shape:
        """The bytes from one element to the next along each axis."""
        return tuple(stride * self.itemsize for stride in self._layout.strides)

    @property
    def itemsize(self) -> int:
        """The bytes of one element."""
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes of all the elements."""
        return self.size * self.itemsize

    @property
    def base(self) -> Self | None:
        """The array that owns the memory, if this one is a view."""
        return self._base

    @property
    def flags(self) -> Flags:
        """Whether the array is contiguous, is writeable and owns its memory."""
        return Flags(self)

    @property
    def flat(self) -> FlatIterator:
        """The elements in C order, to iterate over, to index and to assign to."""
        return FlatIterator(self)

    @flat.setter
    def flat(self, values: Any) -> None:
        FlatIterator(self)[:] = values

    @property
    def real(self) -> Self:
        """A view of the real parts."""
        return parts.real_part(self)

    @real.setter
    def real(self, values: Any) -> None:
        basic_indexing.set_item(parts.real_part(self), ..., values)

    @property
    def imag(self) -> Self:
        """A view of the imaginary parts, which are read-only zeros if the array is real."""
        return parts.imaginary_part(self)

    @imag.setter
    def imag(self, values: Any) -> None:
        if not record_of(self.dtype).is_complex:
            raise TypeError(f"imag: an array of {self.dtype} has no imaginary parts to set")
        basic_indexing.set_item(parts.imaginary_part(self), ..., values)

    @property
    def T(self) -> Self:  # noqa: N802
        """A view with the axes reversed."""
        return views.transpose("T", self)

    @property
    def mT(self) -> Self:  # noqa: N802
        """A view with the last two axes swapped."""
        return views.matrix_transpose("mT", self)

    def setflags(self, write: bool | None = None) -> None:
        """Make the array writeable or read-only."""
        if write is not None:
            self.flags.writeable = write

    def astype(
        self,
        dtype: DTypeLike,
        order: str | None = "K",
        casting: str = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Self:
        """Convert to `dtype`. Unless `copy`, an array that needs no change is returned itself."""
        wanted = requested_dtype("astype", dtype, self._device)
        is_plain = copy and order == "K" and casting == "unsafe" and self._layout.shape
        if is_plain and not record_of(self._layout.dtype).is_complex:
            return byte_order.as_asked(copying.converted(self, wanted), dtype)
        if casting != "unsafe":
            check_cast("astype", self.dtype, wanted, casting)
        warn_of_lost_parts("astype", self.dtype, wanted, 1)
        order = "K" if order == "K" else orders.to_order("astype", order, "KCFA")
        same = not copy and wanted == self.dtype and orders.satisfies(self._layout, order)
        if same and (self._is_reordered or not byte_order.is_foreign(dtype)):
            return self
        return self._in_kind(byte_order.as_asked(orders.copy(self, order, wanted), dtype))

    def copy(self, order: str | None = "C") -> Self:
        """Return a copy in `order`."""
        if order == "C":
            return self._in_kind(copying.copy(self))
        return self._in_kind(orders.copy(self, orders.to_order("copy", order)))

    def view(self, dtype: DTypeLike = None, type: Any = None) -> Self:
        """Return a view of the same bytes, as `dtype` if that is given. `type` can only be CLArray.

        A dtype in the other byte order, such as ">u2", gives a read-only copy.
        """
        if type is None and isclass(dtype) and issubclass(dtype, Array | np.ndarray):
            dtype, type = None, dtype
        if type is not None and type is not self.__class__:
            raise TypeError(
                f"view: a view of a CLArray is a CLArray, not {type!r}; "
                "for one of NumPy's types, view the copy numpy.asarray(x)"
            )
        if dtype is None:
            return self._as(self.dtype)
        seen_as = requested_dtype("view", dtype, self._device)
        return byte_order.view(self, seen_as, byte_order.is_foreign(dtype))

    def byteswap(self, inplace: bool = False) -> Self:
        """Reverse the bytes of each element, or of each complex part, in a copy or `inplace`."""
        swapped = byte_order.swapped("byteswap", self)
        if not inplace:
            return self._in_kind(swapped)
        copying.assign("byteswap", self, swapped)
        return self

    def reshape(self, *shape: Any, order: str | None = "C", copy: bool | None = None) -> Self:
        """Return the same elements in a new shape: a view, where that is possible."""
        sizes = shape[0] if len(shape) == 1 else shape
        if order == "C":
            return views.reshape("reshape", self, sizes, copy)
        return orders.reshape(self, sizes, order, copy)

    def ravel(self, order: str | None = "C") -> Self:
        """Return the elements as a contiguous vector: a view, where that is possible."""
        x = copying.contiguous(orders.as_read(self, orders.to_order("ravel", order)))
        return x._view((x.size,), (1,))

    def flatten(self, order: str | None = "C") -> Self:
        """Return a copy of the elements as a vector."""
        x = orders.as_read(self, orders.to_order("flatten", order))
        out = copying.empty(type(self), (x.size,), x.dtype, x._device)
        copying.transfer(views.reshape("flatten", out, x.shape), x)
        return out._as_reordered() if self._is_reordered else out

    def transpose(self, *axes: Any) -> Self:
        """Return a view with the axes in the given order, or reversed."""
        return views.transpose("transpose", self, axes[0] if len(axes) == 1 else axes or None)

    def swapaxes(self, axis1: int, axis2: int, /) -> Self:
        """Return a view with two axes exchanged."""
        return views.swap_axes("swapaxes", self, axis1, axis2)

    def squeeze(self, axis: Axes = None) -> Self:
        """Return a view without `axis`, which must have size 1; None names all such axes."""
        return views.squeeze("squeeze", self, axis)

    def fill(self, value: Any) -> None:
        """Set every element to the scalar `value`."""
        if np.ndim(value):
            raise ValueError(f"fill: needs a scalar, not values of shape {np.shape(value)}")
        basic_indexing.set_item(self, ..., value)

    def to_device(self, device: DeviceLike, /, *, stream: None = None) -> Self:
        """Return the array itself if it is on `device`, and otherwise a copy there."""
        if stream is not None:
            raise ValueError(
                f"to_device: a device has one queue, so stream={stream!r} must be None"
            )
        return host.to_device(self, to_device("to_device", device))

    def __copy__(self) -> Self:
        return self.copy("K")

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy("K")

    def _in_kind(self, copy: Self) -> Self:
        """Return a copy of this array, which stands for a scalar only if this one does."""
        return copy if self._layout.shape or self._is_scalar else copy._as_container()
