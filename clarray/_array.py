"""CLArray: the operators, methods and protocols of an array."""

import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import numpy as np
import numpy.typing as npt

from clarray._dtypes import DTypeLike
from clarray._kernels import scalar_ops
from clarray._kernels.scalar_ops import ScalarOp
from clarray._layout import Axes, Shape
from clarray._ops import (
    copying,
    dlpack,
    host,
    indexing,
    pickling,
    printing,
    products,
    reductions,
    views,
)
from clarray._ops.base import Array
from clarray._ops.elementwise import binary, elementwise
from clarray._ops.promotion import requested_dtype
from clarray._quantized import QuantizedDType, unsupported
from clarray._runtime.recording import check_may_read
from clarray._runtime.selection import DeviceLike, to_device

_Operator = Callable[["CLArray", Any], "CLArray"]
_API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
_OPERAND_TYPES = (Array, int, float, complex, np.generic, np.ndarray, list, tuple, range)


def _binary(op: ScalarOp) -> _Operator:
    def operator(self: "CLArray", other: Any, /) -> "CLArray":
        if not isinstance(other, _OPERAND_TYPES):
            return NotImplemented
        return binary(CLArray, op, self, other)

    return operator


def _arithmetic(op: ScalarOp) -> tuple[_Operator, _Operator, _Operator]:
    """Return the plain, the reflected and the in-place operator."""

    def reflected(self: "CLArray", other: Any, /) -> "CLArray":
        if not isinstance(other, _OPERAND_TYPES):
            return NotImplemented
        return elementwise(CLArray, op, other, self)

    def in_place(self: "CLArray", other: Any, /) -> "CLArray":
        if not isinstance(other, _OPERAND_TYPES):
            return NotImplemented
        return elementwise(CLArray, op, self, other, out=self)

    return _binary(op), reflected, in_place


class CLArray(Array):
    """An n-dimensional array on an OpenCL device. Make one with `asarray`, `zeros` and the like.

    Operations return at once and run in order on the device; only reading a value waits.
    """

    __slots__ = ()
    __module__ = "clarray"
    __hash__ = None  # type: ignore[assignment]
    # Makes `numpy_array + x` come to __radd__, and so stay on the device.
    __array_priority__ = 100

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise TypeError("CLArray cannot be called; make arrays with asarray, empty or zeros")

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
    def T(self) -> "CLArray":  # noqa: N802
        """A view with the axes reversed."""
        return views.transpose("T", self)

    @property
    def mT(self) -> "CLArray":  # noqa: N802
        """A view with the last two axes swapped."""
        return views.matrix_transpose("mT", self)

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> "CLArray":
        """Convert to `dtype`. Unless `copy`, an array that has it already is returned itself."""
        converted = copying.cast(self, requested_dtype("astype", dtype, self._device))
        return copying.copy(self) if copy and converted is self else converted

    def copy(self) -> "CLArray":
        """Return a copy in C order."""
        return copying.copy(self)

    def view(self, dtype: DTypeLike = None) -> "CLArray":
        """Return a view of the same bytes, as `dtype` if that is given."""
        seen_as = self.dtype if dtype is None else requested_dtype("view", dtype, self._device)
        return views.reinterpret("view", self, seen_as)

    def reshape(self, *shape: Any, copy: bool | None = None) -> "CLArray":
        """Return the same elements in a new shape: a view, where that is possible."""
        return views.reshape("reshape", self, shape[0] if len(shape) == 1 else shape, copy)

    def transpose(self, *axes: Any) -> "CLArray":
        """Return a view with the axes in the given order, or reversed."""
        return views.transpose("transpose", self, axes[0] if len(axes) == 1 else axes or None)

    def to_device(self, device: DeviceLike, /, *, stream: None = None) -> "CLArray":
        """Return the array itself if it is on `device`, and otherwise a copy there."""
        if stream is not None:
            raise ValueError(
                f"to_device: a device has one queue, so stream={stream!r} must be None"
            )
        return host.to_device(self, to_device("to_device", device))

    def item(self) -> Any:
        """Return the one element as a Python scalar."""
        return self._element("item", ValueError)

    def tolist(self) -> Any:
        """Return the elements as nested lists of Python scalars."""
        check_may_read("tolist")
        return host.download(self).tolist()

    def sum(
        self, axis: Axes = None, dtype: DTypeLike = None, *, keepdims: bool = False
    ) -> "CLArray":
        """Return the sum over `axis`."""
        return reductions.total(self, axis, dtype, keepdims)

    def prod(
        self, axis: Axes = None, dtype: DTypeLike = None, *, keepdims: bool = False
    ) -> "CLArray":
        """Return the product over `axis`."""
        return reductions.product(self, axis, dtype, keepdims)

    def mean(self, axis: Axes = None, *, keepdims: bool = False) -> "CLArray":
        """Return the arithmetic mean over `axis`."""
        return reductions.mean(self, axis, keepdims)

    def max(self, axis: Axes = None, *, keepdims: bool = False) -> "CLArray":
        """Return the maximum over `axis`."""
        return reductions.extreme(self, axis, keepdims, largest=True)

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> "CLArray":
        """Return the minimum over `axis`."""
        return reductions.extreme(self, axis, keepdims, largest=False)

    def argmax(self, axis: int | None = None, *, keepdims: bool = False) -> "CLArray":
        """Return the index of the first maximum along `axis`, or in the flattened array."""
        return reductions.arg_extreme(self, axis, keepdims, largest=True)

    def argmin(self, axis: int | None = None, *, keepdims: bool = False) -> "CLArray":
        """Return the index of the first minimum along `axis`, or in the flattened array."""
        return reductions.arg_extreme(self, axis, keepdims, largest=False)

    def all(self, axis: Axes = None, *, keepdims: bool = False) -> "CLArray":
        """Tell whether no element over `axis` is zero."""
        return reductions.truth(self, axis, keepdims, every=True)

    def any(self, axis: Axes = None, *, keepdims: bool = False) -> "CLArray":
        """Tell whether some element over `axis` is not zero."""
        return reductions.truth(self, axis, keepdims, every=False)

    __add__, __radd__, __iadd__ = _arithmetic(scalar_ops.ADD)
    __sub__, __rsub__, __isub__ = _arithmetic(scalar_ops.SUBTRACT)
    __mul__, __rmul__, __imul__ = _arithmetic(scalar_ops.MULTIPLY)
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic(scalar_ops.DIVIDE)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _arithmetic(scalar_ops.FLOOR_DIVIDE)
    __mod__, __rmod__, __imod__ = _arithmetic(scalar_ops.REMAINDER)
    __pow__, __rpow__, __ipow__ = _arithmetic(scalar_ops.POW)
    __and__, __rand__, __iand__ = _arithmetic(scalar_ops.BITWISE_AND)
    __or__, __ror__, __ior__ = _arithmetic(scalar_ops.BITWISE_OR)
    __xor__, __rxor__, __ixor__ = _arithmetic(scalar_ops.BITWISE_XOR)
    __lshift__, __rlshift__, __ilshift__ = _arithmetic(scalar_ops.BITWISE_LEFT_SHIFT)
    __rshift__, __rrshift__, __irshift__ = _arithmetic(scalar_ops.BITWISE_RIGHT_SHIFT)

    __eq__ = _binary(scalar_ops.EQUAL)  # type: ignore[assignment]
    __ne__ = _binary(scalar_ops.NOT_EQUAL)  # type: ignore[assignment]
    __lt__ = _binary(scalar_ops.LESS)
    __le__ = _binary(scalar_ops.LESS_EQUAL)
    __gt__ = _binary(scalar_ops.GREATER)
    __ge__ = _binary(scalar_ops.GREATER_EQUAL)

    def __neg__(self) -> "CLArray":
        return elementwise(CLArray, scalar_ops.NEGATIVE, self)

    def __pos__(self) -> "CLArray":
        return elementwise(CLArray, scalar_ops.POSITIVE, self)

    def __abs__(self) -> "CLArray":
        return elementwise(CLArray, scalar_ops.ABS, self)

    def __invert__(self) -> "CLArray":
        return elementwise(CLArray, scalar_ops.BITWISE_INVERT, self)

    def __matmul__(self, other: Any, /) -> "CLArray":
        if not isinstance(other, _OPERAND_TYPES):
            return NotImplemented
        return products.matmul("matmul", *host.as_arrays("matmul", CLArray, self, other))

    def __rmatmul__(self, other: Any, /) -> "CLArray":
        if not isinstance(other, _OPERAND_TYPES):
            return NotImplemented
        return products.matmul("matmul", *host.as_arrays("matmul", CLArray, other, self))

    def __imatmul__(self, other: Any, /) -> "CLArray":
        if not isinstance(other, _OPERAND_TYPES):
            return NotImplemented
        return products.matmul(
            "matmul", self, host.as_array("matmul", CLArray, other, self._device), self
        )

    def __getitem__(self, key: Any, /) -> "CLArray":
        return indexing.get_item(self, key)

    def __setitem__(self, key: Any, value: Any, /) -> None:
        indexing.set_item(self, key, value)

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("a 0-d array has no len and cannot be iterated over")
        return self.shape[0]

    def __iter__(self) -> Iterator["CLArray"]:
        return (self[index] for index in range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool(elementwise(CLArray, scalar_ops.EQUAL, self, value).any())

    def __bool__(self) -> bool:
        return bool(self._element("bool", ValueError))

    def __int__(self) -> int:
        return int(self._element("int", TypeError))

    def __float__(self) -> float:
        return float(self._element("float", TypeError))

    def __complex__(self) -> complex:
        return complex(self._element("complex", TypeError))

    def __index__(self) -> int:
        if isinstance(self.dtype, QuantizedDType):
            raise unsupported("use as an index", self.dtype)
        if self.ndim or self.dtype.kind not in "iu":
            raise TypeError(
                f"only a 0-d integer array is an index, not {self.dtype} of shape {self.shape}"
            )
        return int(self)

    def __repr__(self) -> str:
        return printing.represent(self)

    def __str__(self) -> str:
        return printing.show(self)

    def __format__(self, spec: str) -> str:
        return format(host.download(self), spec) if spec else str(self)

    def __copy__(self) -> "CLArray":
        return copying.copy(self)

    def __deepcopy__(self, memo: object) -> "CLArray":
        return copying.copy(self)

    def __getstate__(self) -> dict[str, Any]:
        return pickling.state_of(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Load a pickle onto the default device. Pickles rely on this class keeping its name."""
        pickling.restore(self, state)

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> npt.NDArray[Any]:
        if copy is False:
            raise ValueError("a CLArray cannot become a NumPy array without a copy")
        check_may_read("numpy.asarray")
        return np.asarray(host.download(self), dtype)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None and api_version not in _API_VERSIONS:
            raise ValueError(
                f"__array_namespace__: api_version {api_version!r} is not one of {_API_VERSIONS}"
            )
        return sys.modules["clarray"]

    def __dlpack__(
        self,
        /,
        *,
        stream: None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Export the array. A CPU device shares its memory; others copy to the host if asked.

        Unless `copy` is False, a view with a negative stride is exported as a copy.
        """
        check_may_read("__dlpack__")
        return dlpack.export(self, stream, max_version, dl_device, copy)

    def __dlpack_device__(self, /) -> tuple[int, int]:
        return dlpack.identify(self)

    def _element(self, function: str, error: type[Exception]) -> Any:
        if self.size != 1:
            raise error(f"{function}: needs an array of one element, not of shape {self.shape}")
        check_may_read(function)
        return host.download(self).item()
