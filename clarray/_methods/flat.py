"""What `x.flat` gives."""

from typing import Any, Self

import numpy as np
import numpy.typing as npt

from clarray._dtypes import DTypeLike
from clarray._layout import Shape, ceil_div, reshaped_strides
from clarray._ops import copying, host, views
from clarray._ops.base import check_writeable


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
        picked = self.base.reshape(-1)[key]
        return picked.copy() if picked._memory is self.base._memory else picked

    def __setitem__(self, key: Any, value: Any) -> None:
        """Set the elements at `key` to those of `value`, repeated or cut short as needed."""
        x = self.base
        check_writeable("flat", x)
        if not isinstance(value, type(x)):
            value = host.upload("flat", type(x), value, x.dtype, x._device)
        if value.size == 0:
            return
        line = x.reshape(-1)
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

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> npt.NDArray[Any]:
        return self.base.__array__(dtype, copy).reshape(-1)

    def __eq__(self, other: object) -> Any:
        return self.base.reshape(-1) == other

    def __ne__(self, other: object) -> Any:
        return self.base.reshape(-1) != other

    def __lt__(self, other: Any) -> Any:
        return self.base.reshape(-1) < other

    def __le__(self, other: Any) -> Any:
        return self.base.reshape(-1) <= other

    def __gt__(self, other: Any) -> Any:
        return self.base.reshape(-1) > other

    def __ge__(self, other: Any) -> Any:
        return self.base.reshape(-1) >= other

    def _unravel(self, position: int) -> Shape:
        return tuple(map(int, np.unravel_index(position, self.base.shape)))
