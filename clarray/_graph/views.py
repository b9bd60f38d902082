"""How strided views of one memory relate: whether they clash, and where one lies in another."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from clarray._kernels.codegen.planning import cached
from clarray._types.layout import Layout, Shape, merge_axes

# Where a box of positions starts on each axis, and its shape.
Box: TypeAlias = tuple[Shape, Shape]


class View(NamedTuple):
    """Elements in the memory of an operand of a sequence. It moves with that operand's offset."""

    operand: int
    offset: int
    layout: Layout

    def moved(self, distance: int, shape: Shape, strides: Shape) -> "View":
        """Return other elements of the same memory."""
        layout = self.layout.moved(distance, shape, strides)
        return View(self.operand, self.offset + distance, layout)

    def split(self, axis: int, inner: int) -> "View":
        """Return the same elements, with `axis` as two of which the second has size `inner`."""
        shape, strides = [*self.layout.shape], [*self.layout.strides]
        shape[axis : axis + 1] = shape[axis] // inner, inner
        strides.insert(axis, strides[axis] * inner)
        return self.moved(0, tuple(shape), tuple(strides))

    def within(self, box: Box) -> "View":
        """Return the elements at the positions in `box`."""
        start, shape = box
        strides = self.layout.strides
        return self.moved(_dot(start, strides), shape, strides)


def through(written: View, read: View, source: View) -> View | None:
    """Return the elements of `source` that are at the positions at which `written` has `read`'s.

    `source` has the shape of `written`, and the result that of `read`. Return None if `read` does
    not lie within `written`, or if no strides walk those elements.
    """
    if written.layout.dtype.itemsize != read.layout.dtype.itemsize:
        return None
    found = _through(written.layout, read.layout, read.offset - written.offset, source.layout)
    return None if found is None else source.moved(found[0], read.layout.shape, found[1])


@cached
def _through(
    written: Layout, read: Layout, distance: int, source: Layout
) -> tuple[int, Shape] | None:
    written, source = _merged(written, source)
    start = _position(written, distance)
    if start is None:
        return None
    first, last, strides = list(start), list(start), []
    for size, stride in zip(read.shape, read.strides, strict=True):
        second = _position(written, distance + stride) if size > 1 else start
        if second is None:
            return None
        step = [b - a for a, b in zip(start, second, strict=True)]
        for axis, each in enumerate(step):
            (last if each > 0 else first)[axis] += each * (size - 1)
        strides.append(_dot(step, source.strides))
    if any(a < 0 or b >= size for a, b, size in zip(first, last, written.shape, strict=True)):
        return None
    return _dot(start, source.strides), tuple(strides)


def _merged(written: Layout, source: Layout) -> Sequence[Layout]:
    order = sorted(range(len(written.shape)), key=lambda axis: -abs(written.strides[axis]))
    return merge_axes([written.select(order), source.select(order)])


def find_split(written: Layout, read: Layout, source: Layout) -> tuple[int, int] | None:
    """Return an axis of `read` that spans several of `source`, and the size of the inner ones."""
    for step in _merged(written, source)[0].strides:
        for axis, (size, stride) in enumerate(zip(read.shape, read.strides, strict=True)):
            if stride and step % stride == 0:
                inner = abs(step // stride)
                if 1 < inner < size and size % inner == 0:
                    return axis, inner
    return None


def _position(layout: Layout, distance: int) -> list[int] | None:
    """Return the index of the element at `distance`, in a layout whose strides get no longer."""
    position, left = [], distance - layout.extent[0]
    for size, stride in zip(layout.shape, layout.strides, strict=True):
        steps, left = divmod(left, abs(stride)) if stride else (0, left)
        if not 0 <= steps < size:
            return None
        position.append(steps if stride > 0 else size - 1 - steps)
    return None if left else position


def cuts(written: View, read: View) -> list[Box] | None:
    """Cut the positions of `read` into boxes, of which one lies within `written` and no other does.

    Return None if no such box is found.
    """
    boxes = _forward_cuts(_forward(written), _forward(read))
    if boxes is None:
        return None
    axes = list(zip(read.layout.shape, read.layout.strides, strict=True))

    def turned_back(box: Box) -> Box:
        sides = zip(*box, axes, strict=True)
        return tuple(n - at - size if step < 0 else at for at, size, (n, step) in sides), box[1]

    return [*map(turned_back, boxes)]


def _forward(view: View) -> View:
    """Return the same elements, with each axis that runs backwards reversed."""
    layout = view.layout
    return view.moved(layout.extent[0], layout.shape, tuple(map(abs, layout.strides)))


def _forward_cuts(written: View, read: View) -> list[Box] | None:
    shape, strides = read.layout.shape, read.layout.strides
    extents = {step: size for size, step in _long_axes(written.layout)}
    moving = [axis for axis, size in enumerate(shape) if size > 1 and strides[axis]]
    steps = sorted({strides[axis] for axis in moving} | extents.keys(), reverse=True)
    # The distance is so many of each step, but a longer step may lend to a shorter one.
    for rounding in itertools.product((0, 1), repeat=len(steps)):
        counts, left = {}, written.offset - read.offset
        for step, up in zip(steps, rounding, strict=True):
            counts[step] = left // step + up
            left -= counts[step] * step
        start, sizes = [0] * len(shape), list(shape)
        for axis in moving:
            first = counts[strides[axis]]
            start[axis] = max(0, first)
            sizes[axis] = min(shape[axis], first + extents.get(strides[axis], 1)) - start[axis]
        inner = tuple(start), tuple(sizes)
        if not left and min(sizes, default=0) > 0 and through(written, read.within(inner), written):
            return [inner, *_around(inner, shape)]
    return None


def _long_axes(layout: Layout) -> list[tuple[int, int]]:
    return [axis for axis in zip(layout.shape, layout.strides, strict=True) if axis[0] > 1]


def _around(inner: Box, whole: Shape) -> list[Box]:
    """Return the slabs that lie around a box."""
    start, shape = inner
    slabs = []
    for axis, size in enumerate(whole):
        end, later = start[axis] + shape[axis], whole[axis + 1 :]
        for first, length in ((0, start[axis]), (end, size - end)):
            if length:
                corner = (*start[:axis], first, *(0,) * len(later))
                slabs.append((corner, (*shape[:axis], length, *later)))
    return slabs


def _dot(a: Sequence[int], b: Sequence[int]) -> int:
    return sum(x * y for x, y in zip(a, b, strict=True))
