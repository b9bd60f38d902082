"""Shapes, strides and axes: the arithmetic of views, with no device behind it."""

import functools
import itertools
import math
import numbers
import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from clarray._types.dtypes import DType, storage_dtype
from clarray._types.sizes import Size, derive

Shape: TypeAlias = tuple[int, ...]
Axes: TypeAlias = int | Sequence[int] | None

MAX_RANK = 64
MAX_ALIGNMENT = 16
_MAX_SIZE = 2**63 - 1
_INT = frozenset({int, Size})
LEAST_PARTLY_ALIGNED_SIZE = 1 << 14

# For the pure functions that every call of an operation repeats.
_remembered = functools.lru_cache(maxsize=1024)
# Makes a Layout in a third of the time that its constructor takes.
_new = tuple.__new__


class Layout(NamedTuple):
    """All that a planner may know of an array. Strides count elements, not bytes."""

    shape: Shape
    strides: Shape
    dtype: DType
    # A power of two, up to MAX_ALIGNMENT, that divides the first element's offset.
    alignment: int = MAX_ALIGNMENT

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def extent(self) -> tuple[int, int]:
        """The lowest and the highest offset of an element from the first one."""
        low = high = 0
        for size, stride in zip(self.shape, self.strides, strict=True):
            move = (size - 1) * stride
            if move < 0:
                low += move
            else:
                high += move
        return low, high

    @property
    def span(self) -> int:
        """The bytes of the distinct elements."""
        return self.dtype.itemsize * math.prod(itertools.compress(self.shape, self.strides))

    @property
    def reach(self) -> int:
        """A bound on every count and offset that a kernel forms when it walks the array."""
        low, high = self.extent
        return max(self.size, high - low)

    @property
    def is_contiguous(self) -> bool:
        """Whether the elements lie in C order with no gaps."""
        expected = _c_strides(self.shape)
        if self.strides == expected:
            return True
        return self.size == 0 or all(
            size == 1 or stride == wanted
            for size, stride, wanted in zip(self.shape, self.strides, expected, strict=True)
        )

    @property
    def may_repeat(self) -> bool:
        """Whether some axis steps less far than the axes inside it reach."""
        reach = 0
        for step, size in sorted(zip(map(abs, self.strides), self.shape, strict=True)):
            if size > 1 and step <= reach:
                return True
            reach += step * (size - 1)
        return False

    @property
    def stored(self) -> "Layout":
        """The layout of the codes, if the dtype is quantized: all that a kernel may see of it."""
        storage = storage_dtype(self.dtype)
        return self if storage is self.dtype else self._replace(dtype=storage)

    def moved(
        self, distance: int, shape: Shape, strides: Shape, dtype: DType | None = None
    ) -> "Layout":
        """Return the layout of other elements, of which the first lies `distance` further on."""
        alignment = self.alignment
        rest: Any = distance % MAX_ALIGNMENT
        if type(rest) is Size or rest:
            alignment = derive(_alignment_after, alignment, rest, math.prod(shape))
        return _new(Layout, (shape, strides, self.dtype if dtype is None else dtype, alignment))

    def select(self, axes: Iterable[int]) -> "Layout":
        """Return the layout of the given axes alone, in the given order."""
        order = tuple(axes)
        shape, strides, dtype, alignment = self
        shape, strides = (*map(shape.__getitem__, order),), (*map(strides.__getitem__, order),)
        return _new(Layout, (shape, strides, dtype, alignment))

    def broadcast(self, shape: Shape) -> "Layout":
        """Return the layout stretched to `shape`, which it must broadcast to."""
        if shape == self.shape and 1 not in shape:
            return self
        added = len(shape) - len(self.shape)
        own = zip(self.shape, self.strides, strict=True)
        strides = (0,) * added + tuple(0 if size == 1 else stride for size, stride in own)
        return Layout(shape, strides, self.dtype, self.alignment)


def _alignment_after(alignment: int, distance: int, size: int) -> int:
    # Small views go by two alignments, so that a loop over them repeats its operations.
    return 1 if distance and size < LEAST_PARTLY_ALIGNED_SIZE else math.gcd(alignment, distance)


def dense_strides(shape: Shape, order: Sequence[int] | None = None) -> Shape:
    """Return strides with no gaps; `order` lists the axes outermost first (default: C order)."""
    strides = [0] * len(shape)
    step = 1
    for axis in reversed(range(len(shape)) if order is None else order):
        strides[axis] = step
        step *= max(shape[axis], 1)
    return tuple(strides)


def dense(shape: Shape, dtype: DType, order: Sequence[int] | None = None) -> Layout:
    """Return the layout of a new array."""
    strides = _c_strides(shape) if order is None else dense_strides(shape, order)
    return _new(Layout, (shape, strides, dtype, MAX_ALIGNMENT))


_c_strides = _remembered(dense_strides)


def memory_order(layout: Layout) -> list[int]:
    """Return the axes from the largest stride to the smallest; repeating axes keep their place."""
    order = list(range(len(layout.shape)))
    if len(order) < 2:
        return order
    moving = [axis for axis in order if layout.shape[axis] > 1 and layout.strides[axis]]
    by_stride = sorted(moving, key=lambda axis: -abs(layout.strides[axis]))
    for place, axis in zip(moving, by_stride, strict=True):
        order[place] = axis
    return order


def dense_like(layouts: Sequence[Layout], shape: Shape, dtype: DType) -> Layout:
    """Return a new layout in the memory order that `layouts` share, or else in C order."""
    return _dense_like(tuple(layouts), shape, dtype)


@_remembered
def _dense_like(layouts: tuple[Layout, ...], shape: Shape, dtype: DType) -> Layout:
    orders = [memory_order(layout) for layout in layouts if layout.shape == shape]
    shared = bool(orders) and all(order == orders[0] for order in orders)
    return dense(shape, dtype, orders[0] if shared else None)


def merge_axes(layouts: Sequence[Layout]) -> list[Layout]:
    """Drop axes of size 1 and join neighbours wherever all the same-shaped `layouts` allow it."""
    shape: list[int] = []
    steps: list[list[int]] = []
    for axis, size in enumerate(layouts[0].shape):
        if size == 1:
            continue
        step = [layout.strides[axis] for layout in layouts]
        if shape and steps[-1] == [stride * size for stride in step]:
            shape[-1] *= size
            steps[-1] = step
        else:
            shape.append(size)
            steps.append(step)
    columns = zip(*steps, strict=True) if steps else [()] * len(layouts)
    return [
        _new(Layout, (tuple(shape), strides, layout.dtype, layout.alignment))
        for layout, strides in zip(layouts, columns, strict=True)
    ]


def reshaped_strides(layout: Layout, shape: Shape) -> Shape | None:
    """Return strides that show the same elements as `shape`, or None if that takes a copy."""
    if layout.size <= 1:
        return dense_strides(shape)
    (merged,) = merge_axes([layout])
    runs = list(zip(merged.shape, merged.strides, strict=True))
    left, step = runs.pop()
    strides = []
    for size in reversed(shape):
        if left == 1 and runs:
            left, step = runs.pop()
        if left % size:
            return None
        strides.append(step)
        left //= size
        step *= size
    return tuple(reversed(strides))


@_remembered
def broadcast_shapes(function: str, *shapes: Shape) -> Shape:
    """Return the shape that all `shapes` broadcast to."""
    result = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, size in enumerate(shape, len(result) - len(shape)):
            if result[axis] == 1:
                result[axis] = size
            elif size not in (1, result[axis]):
                listed = " and ".join(map(str, shapes))
                raise ValueError(f"{function}: shapes {listed} cannot be broadcast together")
    return to_shape(function, result)


def broadcasts_to(shape: Shape, target: Shape) -> bool:
    """Tell whether an array of `shape` can be stretched to `target`."""
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(size in (1, wanted) for size, wanted in pairs)


def to_integer(function: str, what: str, value: Any) -> int:
    """Return `value` as a Python int."""
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{function}: {what} must be an integer, not {value!r}") from None


def to_real(function: str, what: str, value: Any) -> float:
    """Return a real number, or a 0-d array of one, as a float; beyond the range it is infinite."""
    number = value.item() if getattr(value, "shape", None) == () else value
    if not isinstance(number, numbers.Real):
        raise TypeError(f"{function}: {what} must be a real number, not {value!r}")
    try:
        return float(number)
    except OverflowError:
        return -math.inf if number < 0 else math.inf


def to_integers(function: str, what: str, values: Any) -> Shape:
    """Return an integer, or a sequence of them, as a tuple of Python ints."""
    if type(values) is int:
        return (values,)
    if type(values) in (tuple, list) and _INT.issuperset(map(type, values)):
        return tuple(values)
    several = isinstance(values, tuple | Sequence) or getattr(values, "ndim", 0) > 0
    try:
        return tuple(map(operator.index, values if several else (values,)))
    except TypeError:
        raise TypeError(
            f"{function}: {what} must be an integer or a sequence of integers, not {values!r}"
        ) from None


def to_shape(function: str, shape: Any) -> Shape:
    """Return `shape` as a tuple, having checked that an array could have it."""
    sizes = to_integers(function, "shape", shape)
    if len(sizes) > MAX_RANK:
        raise ValueError(f"{function}: {len(sizes)} dimensions are more than the limit, {MAX_RANK}")
    if sizes and derive(min, 0, *sizes) < 0:
        raise ValueError(f"{function}: shape {sizes} has a negative size")
    if math.prod(filter(None, sizes)) > _MAX_SIZE:
        raise ValueError(f"{function}: shape {sizes} has too many elements")
    return sizes


def to_axis(function: str, axis: Any, rank: int) -> int:
    """Return `axis` counted from the front."""
    index = to_integer(function, "axis", axis)
    if not -rank <= index < rank:
        raise np.exceptions.AxisError(index, rank, function)
    return index % rank


def to_axes(function: str, axis: Axes, rank: int) -> Shape:
    """Return the distinct axes that `axis` names, in its order; None names all."""
    if axis is None:
        return tuple(range(rank))
    return _to_axes(function, to_integers(function, "axis", axis), rank)


@_remembered
def _to_axes(function: str, given: Shape, rank: int) -> Shape:
    axes = tuple(to_axis(function, each, rank) for each in given)
    if len(set(axes)) < len(axes):
        raise ValueError(f"{function}: axis {given} names an axis twice")
    return axes


def ceil_div(numerator: int, denominator: int) -> int:
    """Divide, rounding up."""
    return -(-numerator // denominator)


def round_up(value: int, step: int) -> int:
    """Return the smallest multiple of `step` that is at least `value`."""
    return ceil_div(value, step) * step


def ceil_power_of_two(value: int) -> int:
    """Return the smallest power of two that is at least `value`."""
    return 1 << max(value - 1, 0).bit_length()
