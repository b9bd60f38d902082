"""What `x.flat` gives."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from clarray._ops.core import copying, host
from clarray._ops.core.base import check_writeable
from clarray._ops.shape import views
from clarray._pickles import pickled
from clarray._types.dtypes import DTypeLike
from clarray._types.layout import Shape, ceil_div, reshaped_strides


def _of_vector(name: str) -> Callable[["FlatIterator", Any], Any]:
    """Return an operator that is that of the elements as a vector."""

    def operator(self: "FlatIterator", other: Any, /) -> Any:
        other = other.base.reshape(-1) if isinstance(other, FlatIterator) else other
        return getattr(self.base.reshape(-1), name)(other)

    return operator


def _position(key: Any) -> Any:
    """Read True as the first element and False as none, as NumPy does here alone."""
    return (0 if key else slice(0)) if isinstance(key, bool) else key


@pickled
class FlatIterator:
    """The elements of `base` in C order, to iterate over, to index and to assign to."""

    __slots__ = ("base", "index")
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, base: Any) -> None:
        self.base = base
        self.index = 0

    @property
    def coords(self) -> Shape:
        """The index along each axis of the next element."""
        return self._unravel(self.index)

    def copy(self) -> Any:
        """Return the elements as a new vector."""
        return self.base.flatten()

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if self.index >= len(self):
            raise StopIteration
        self.index += 1
        return self[self.index - 1]

    def __getitem__(self, key: Any) -> Any:
        if type(key) is int and -len(self) <= key < len(self):
            return self.base[self._unravel(key % len(self))]
        picked = self.base.reshape(-1)[_position(key)]
        return picked.copy() if picked._memory is self.base._memory else picked

    def __setitem__(self, key: Any, value: Any) -> None:
        """Set the elements at `key` to those of `value`, repeated or cut short as needed."""
        x = self.base
        check_writeable("flat", x)
        if not isinstance(value, type(x)):
            value = host.upload("flat", type(x), value, x.dtype, x._device)
        if value.size == 0:
            return
        line, key = x.reshape(-1), _position(key)
        if value.size == 1:
            line[key] = value.reshape(())
        else:
            wanted = line[key]
            if wanted.ndim == 0:
                raise ValueError(f"flat: cannot put values of shape {value.shape} in one element")
            rounds = (ceil_div(wanted.size, value.size), value.size)
            repeated = views.broadcast_to("flat", value.reshape(-1), rounds).reshape(-1)
            line[key] = repeated[: wanted.size].reshape(wanted.shape)
        if reshaped_strides(x._layout, line.shape) is None:
            copying.transfer(x, line.reshape(x.shape))

    def __delitem__(self, key: Any) -> None:
        raise TypeError("flat: elements cannot be deleted; use delete")

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> npt.NDArray[Any]:
        return self.base.__array__(dtype, copy).reshape(-1)

    __eq__: Any = _of_vector("__eq__")
    __ne__: Any = _of_vector("__ne__")
    __lt__, __le__ = _of_vector("__lt__"), _of_vector("__le__")
    __gt__, __ge__ = _of_vector("__gt__"), _of_vector("__ge__")
    __add__, __radd__ = _of_vector("__add__"), _of_vector("__radd__")
    __sub__, __rsub__ = _of_vector("__sub__"), _of_vector("__rsub__")
    __mul__, __rmul__ = _of_vector("__mul__"), _of_vector("__rmul__")
    __truediv__, __rtruediv__ = _of_vector("__truediv__"), _of_vector("__rtruediv__")
    __floordiv__, __rfloordiv__ = _of_vector("__floordiv__"), _of_vector("__rfloordiv__")
    __mod__, __rmod__ = _of_vector("__mod__"), _of_vector("__rmod__")
    __pow__, __rpow__ = _of_vector("__pow__"), _of_vector("__rpow__")
    __and__, __rand__ = _of_vector("__and__"), _of_vector("__rand__")
    __or__, __ror__ = _of_vector("__or__"), _of_vector("__ror__")
    __xor__, __rxor__ = _of_vector("__xor__"), _of_vector("__rxor__")
    __lshift__, __rlshift__ = _of_vector("__lshift__"), _of_vector("__rlshift__")
    __rshift__, __rrshift__ = _of_vector("__rshift__"), _of_vector("__rrshift__")
    __matmul__, __rmatmul__ = _of_vector("__matmul__"), _of_vector("__rmatmul__")

    def _unravel(self, position: int) -> Shape:
        return tuple(map(int, np.unravel_index(position, self.base.shape)))
