"""Whether two strided views of one memory have a byte in common."""

import functools

import numpy as np

from clarray._types.dtypes import DType
from clarray._types.layout import Layout
from clarray._types.sizes import Size, derive

# NumPy's solver says "perhaps" once it has tried this many candidates.
_MOST_WORK = 256
# Where the views pretend to be. They are never read.
_ADDRESS = 1 << 62


class _Addresses:
    def __init__(self, layout: Layout, start: int) -> None:
        itemsize = layout.dtype.itemsize
        self.__array_interface__ = {
            "version": 3,
            "data": (_ADDRESS + start, True),
            "typestr": f"|V{itemsize}",
            "shape": layout.shape,
            "strides": tuple(stride * itemsize for stride in layout.strides),
        }


def clash(first: Layout, second: Layout, distance: int) -> bool:
    """Tell whether they may, if `second` has its element at index 0 `distance` bytes further on."""
    (low, high), (other_low, other_high) = _byte_range(first), _byte_range(second)
    if low >= distance + other_high or distance + other_low >= high:
        return False
    if Size in map(type, numbers := (*first[0], *first[1], *second[0], *second[1], distance)):
        return bool(derive(_interleave_at, len(first.shape), first.dtype, second.dtype, *numbers))
    return _interleave(first, second, distance)


def _interleave_at(rank: int, first: DType, second: DType, *numbers: int) -> bool:
    """Do as `_interleave`, given the shape and the strides of each view, and then the distance."""
    rest, other_rank = numbers[2 * rank : -1], len(numbers) // 2 - rank
    own = Layout(numbers[:rank], numbers[rank : 2 * rank], first)
    return _interleave(own, Layout(rest[:other_rank], rest[other_rank:], second), numbers[-1])


@functools.lru_cache(maxsize=4096)
def _byte_range(layout: Layout) -> tuple[int, int]:
    low, high = layout.extent
    return low * layout.dtype.itemsize, (high + 1) * layout.dtype.itemsize


@functools.lru_cache(maxsize=4096)
def _interleave(first: Layout, second: Layout, distance: int) -> bool:
    if not distance:
        return bool(first.size and second.size)
    views = np.asarray(_Addresses(first, 0)), np.asarray(_Addresses(second, distance))
    return bool(np.may_share_memory(*views, max_work=_MOST_WORK))  # type: ignore[arg-type]
