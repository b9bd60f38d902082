"""Questions about the shape, the dtype and the memory of arrays. None of them launches a kernel."""

import math
import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

from clarray._array import CLArray
from clarray._array.flat import FlatIterator
from clarray._ops.core import host
from clarray._ops.core.base import byte_range
from clarray._ops.shape import views
from clarray._types import dtypes
from clarray._types.dtypes import DType, DTypeLike
from clarray._types.layout import Axes, Shape, to_axes
from clarray._types.quantized import QuantizedDType
from clarray._types.records import record_of

__all__ = [
    "broadcast",
    "common_type",
    "flatiter",
    "iscomplexobj",
    "isfortran",
    "isrealobj",
    "isscalar",
    "issubdtype",
    "iterable",
    "may_share_memory",
    "min_scalar_type",
    "ndim",
    "promote_types",
    "shape",
    "shares_memory",
    "size",
]

flatiter = FlatIterator


def shape(a: Any) -> Shape:
    """Return the size of each axis of `a`."""
    return tuple(_described(a).shape)


def ndim(a: Any) -> int:
    """Return the number of axes of `a`."""
    return len(shape(a))


def size(a: Any, axis: Axes = None) -> int:
    """Return the number of elements of `a`, or of those along `axis`."""
    sizes = shape(a)
    return math.prod(sizes[each] for each in to_axes("size", axis, len(sizes)))


def isscalar(element: Any) -> bool:
    """Tell whether `element` is a scalar, or a 0-d result for which NumPy gives one."""
    if isinstance(element, CLArray):
        return element._is_scalar
    return isinstance(element, numbers.Number) or np.isscalar(element)


def iscomplexobj(x: Any) -> bool:
    """Tell whether the dtype of `x` is complex."""
    # Other libraries' arrays and dtypes are taken at their word, and not converted.
    scalar = getattr(getattr(x, "dtype", None), "type", None)
    if isinstance(scalar, type) and issubclass(scalar, np.generic):
        return issubclass(scalar, np.complexfloating)
    return record_of(_described(x).dtype).is_complex


def isrealobj(x: Any) -> bool:
    """Tell whether the dtype of `x` is not complex."""
    return not iscomplexobj(x)


def isfortran(a: CLArray) -> bool:
    """Tell whether `a` is contiguous in Fortran order, and not in C order."""
    return a.flags.fnc


def iterable(y: Any) -> bool:
    """Tell whether `y` can be iterated over."""
    return np.iterable(y)


def issubdtype(arg1: DTypeLike, arg2: DTypeLike) -> bool:
    """Tell whether `arg1` is `arg2` or one of its kind. A quantized dtype is only `generic`."""
    if isinstance(arg1, QuantizedDType) or isinstance(arg2, QuantizedDType):
        return arg1 == arg2 or arg2 is np.generic
    if isinstance(arg2, type) and arg2 in (np.floating, np.inexact, np.number):
        # NumPy does not know that bfloat16 is one of these.
        return np.issubdtype(arg1, arg2) or dtypes.names_bfloat16(arg1)
    return np.issubdtype(arg1, arg2)


def promote_types(type1: DTypeLike, type2: DTypeLike, /) -> DType:
    """Return the dtype that two dtypes promote to."""
    kinds = (dtypes.to_any_dtype("promote_types", each) for each in (type1, type2))
    return dtypes.common_dtype("promote_types", *kinds)


def min_scalar_type(a: Any, /) -> DType:
    """Return the smallest dtype that holds the scalar `a`, or the dtype of an array."""
    if isinstance(a, CLArray):
        return a.dtype if a.ndim else np.min_scalar_type(a.get())
    return np.min_scalar_type(a)


def common_type(*arrays: Any) -> type:
    """Return the floating-point scalar type that can hold all the `arrays`."""
    kinds = [dtypes.dequantized_dtype(x.dtype) for x in arrays]
    common = np.common_type(*(np.empty(0, record_of(kind).promotes_as) for kind in kinds))
    return dtypes.result_type(*kinds).type if kinds and common is np.float16 else common


def may_share_memory(a: Any, b: Any, /, max_work: int | None = None) -> bool:
    """Tell whether the elements of two arrays lie in overlapping stretches of memory."""
    return shares_memory(a, b, max_work or 0)


def shares_memory(a: Any, b: Any, /, max_work: int | None = None) -> bool:
    """Tell whether two arrays have an element in common. `max_work` bounds the search."""
    work: Any = -1 if max_work is None else max_work
    if not isinstance(a, CLArray) and not isinstance(b, CLArray):
        return np.may_share_memory(a, b) if work == 0 else np.shares_memory(a, b, work)
    if not (isinstance(a, CLArray) and isinstance(b, CLArray) and _stretches_meet(a, b)):
        return False
    return work == 0 or np.shares_memory(_outline(a), _outline(b), work)


def _stretches_meet(a: CLArray, b: CLArray) -> bool:
    first, second = a._memory.loan, b._memory.loan
    if first is not second and not (first.block.shared and second.block.shared):
        return False
    (low, high), (other_low, other_high) = byte_range(a), byte_range(b)
    return bool(a.size and b.size) and low < other_high and other_low < high


class broadcast:  # noqa: N801
    """The shape that the operands broadcast to, and an iterator over their elements together."""

    def __init__(self, *operands: Any) -> None:
        arrays = host.as_arrays("broadcast", CLArray, *operands)
        stretched = views.broadcast_arrays("broadcast", arrays)
        self.iters = tuple(x.flat for x in stretched)
        self.numiter = len(stretched)
        self.shape = stretched[0].shape if stretched else ()
        self.nd = self.ndim = len(self.shape)
        self.size = math.prod(self.shape)

    @property
    def index(self) -> int:
        """The position in C order of the next elements."""
        return self.iters[0].index if self.iters else 0

    def reset(self) -> None:
        """Go back to the first elements."""
        for each in self.iters:
            each.index = 0

    def __iter__(self) -> Iterator[tuple[CLArray, ...]]:
        return self

    def __next__(self) -> tuple[CLArray, ...]:
        if not self.iters or self.index >= self.size:
            raise StopIteration
        return tuple(map(next, self.iters))


def _described(a: Any) -> Any:
    """Return an array with the shape and the dtype of `a`."""
    if isinstance(a, CLArray):
        return a
    return host.as_array("asarray", CLArray, a) if host.arrays_in(a) else np.asarray(a)


class _Addresses:
    """The addresses of an array's elements, in the form that NumPy takes."""

    def __init__(self, x: CLArray) -> None:
        first = byte_range(x)[0] - x._layout.extent[0] * x.itemsize
        self.__array_interface__ = {
            "version": 3,
            "shape": x.shape,
            "strides": x.strides,
            "typestr": f"|V{x.itemsize}",
            # NumPy refuses address 0.
            "data": (first + 64, True),
        }


def _outline(x: CLArray) -> npt.NDArray[Any]:
    """Return a NumPy array for reasoning about addresses. Its elements must never be read."""
    return np.asarray(_Addresses(x))
