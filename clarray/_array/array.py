"""CLArray and its operators. Its methods come from the modules beside this one."""

import copyreg
from collections.abc import Callable, Iterator
from types import GenericAlias
from typing import Any, SupportsIndex

import numpy as np

from clarray._array import callers
from clarray._array.arranging import Arranging
from clarray._array.calculating import Calculating
from clarray._array.constructing import Constructing
from clarray._array.dispatch import Dispatching
from clarray._array.indexing import Indexing
from clarray._array.reading import Reading
from clarray._array.reducing import Reducing
from clarray._array.sorting import Sorting
from clarray._graph.modes import check_may_read
from clarray._graph.trace import Deferred
from clarray._kernels.codegen import scalar_ops
from clarray._kernels.codegen.scalar_ops import ScalarOp
from clarray._ops.core import copying, host
from clarray._ops.core.base import Array
from clarray._ops.elementwise.applying import binary, elementwise, in_place, unary
from clarray._ops.indexing import basic_indexing, iterating
from clarray._ops.io import dlpack, pickling
from clarray._ops.linalg import products
from clarray._types.dtypes import BOOL
from clarray._types.records import record_of
from clarray._types.sizes import Size

_Operator = Callable[["CLArray", Any], "CLArray"]
_OPERAND_TYPES = (
    Array,
    Deferred,
    Size,
    int,
    float,
    complex,
    np.generic,
    np.ndarray,
    list,
    tuple,
    range,
)
_SEQUENCES = (list, tuple)


def _binary(op: ScalarOp) -> _Operator:
    def operator(self: "CLArray", other: Any, /) -> "CLArray":
        if not isinstance(other, _OPERAND_TYPES):
            return _compare_with_other(op, self, other)
        return binary(CLArray, op, self, other)

    return operator


def _compare_with_other(op: ScalarOp, x: "CLArray", other: Any) -> "CLArray":
    """Compare with what is no usual operand, where Python would say that the two are unequal."""
    takes_its_turn = hasattr(other, "__array_ufunc__") or hasattr(other, "__array_priority__")
    if op in scalar_ops.COMPARISONS and hasattr(other, "__array__") and not takes_its_turn:
        return elementwise(CLArray, op, x, other)
    is_no_number = other is None or isinstance(other, str)
    if op not in (scalar_ops.EQUAL, scalar_ops.NOT_EQUAL) or not is_no_number:
        return NotImplemented
    return copying.full(op.name, CLArray, x.shape, op is scalar_ops.NOT_EQUAL, BOOL, x._device)


def _is_count(x: "CLArray") -> bool:
    """Tell whether `[0] * x` repeats the list, as it does for NumPy's integer scalars."""
    return x._is_scalar and record_of(x.dtype).is_integer


def _arithmetic(op: ScalarOp) -> tuple[_Operator, _Operator, _Operator]:
    """Return the plain, the reflected and the in-place operator."""

    def reflected(self: "CLArray", other: Any, /) -> "CLArray":
        if not isinstance(other, _OPERAND_TYPES):
            return NotImplemented
        if op is scalar_ops.MULTIPLY and issubclass(type(other), _SEQUENCES) and _is_count(self):
            return NotImplemented
        return binary(CLArray, op, other, self)

    def updating(self: "CLArray", other: Any, /) -> "CLArray":
        if not isinstance(other, _OPERAND_TYPES):
            return NotImplemented
        if not self._layout.shape and self._is_scalar:
            return binary(CLArray, op, self, other)
        return in_place(CLArray, op, self, other)

    return _binary(op), reflected, updating


class CLArray(
    Constructing, Arranging, Indexing, Sorting, Calculating, Reducing, Reading, Dispatching
):
    """An n-dimensional array on an OpenCL device. Make one with `asarray`, `zeros` and the like.

    Operations return at once and run in order on the device; only reading a value waits. Slices
    and transposes are views, and a 0-d array stands where NumPy has a scalar.

    >>> x = xp.asarray([[1, 2], [3, 4]], dtype=xp.float32)
    >>> (x * 2)[1]
    CLArray([6., 8.], dtype=float32)
    >>> np.asarray(x)[0]  # This copies to the host.
    array([1., 2.], dtype=float32)
    """

    __slots__ = ()
    __module__ = "clarray"
    # Masked arrays and sparse matrices leave `theirs + x` to an operand of higher priority.
    __array_priority__ = 100

    def __class_getitem__(cls, parameters: Any) -> GenericAlias:
        return GenericAlias(cls, parameters)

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

    def __divmod__(self, other: Any, /) -> tuple["CLArray", "CLArray"]:
        if not isinstance(other, _OPERAND_TYPES):
            return NotImplemented
        return self // other, self % other

    def __rdivmod__(self, other: Any, /) -> tuple["CLArray", "CLArray"]:
        if not isinstance(other, _OPERAND_TYPES):
            return NotImplemented
        return self.__rfloordiv__(other), self.__rmod__(other)

    def __neg__(self) -> "CLArray":
        return unary(CLArray, scalar_ops.NEGATIVE, self)

    def __pos__(self) -> "CLArray":
        return unary(CLArray, scalar_ops.POSITIVE, self)

    def __abs__(self) -> "CLArray":
        return unary(CLArray, scalar_ops.ABS, self)

    def __invert__(self) -> "CLArray":
        return unary(CLArray, scalar_ops.BITWISE_INVERT, self)

    def __matmul__(self, other: Any, /) -> "CLArray":
        if type(other) is CLArray:
            return products.matmul("matmul", self, other)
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

    # Not wrapped in methods, since a call costs as much as a tenth of a slice.
    __getitem__ = basic_indexing.get_item
    __setitem__ = basic_indexing.set_item

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("a 0-d array has no len and cannot be iterated over")
        return self.shape[0]

    def __iter__(self) -> Iterator["CLArray"]:
        if callers.wants_bytes(callers.caller(), self):
            return iter(self.tobytes())  # type: ignore[arg-type]
        is_long = iterating.can_search(self)
        if is_long and (consumer := callers.consumer_of(callers.caller())):
            return iterating.deciding(consumer, self)
        return (self[index] for index in range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool(elementwise(CLArray, scalar_ops.EQUAL, self, value).any())

    def __hash__(self) -> int:
        if not self._is_scalar:
            raise TypeError("unhashable type: 'CLArray'")
        value = self.item()
        # Python hashes a NaN by its address, and each reading makes another.
        return hash(value) if value == value else 0

    def __getstate__(self) -> dict[str, Any]:
        return pickling.state_of(self, protocol=4)

    def __reduce_ex__(self, protocol: SupportsIndex, /) -> str | tuple[Any, ...]:
        if int(protocol) < 5:
            return super().__reduce_ex__(protocol)
        return copyreg.__newobj__, (CLArray,), pickling.state_of(self, protocol=5)  # type: ignore[attr-defined]

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Load a pickle onto the default device. Pickles rely on this class keeping its name."""
        pickling.restore(self, state)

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
