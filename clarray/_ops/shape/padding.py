"""Putting a border around an array."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from clarray._ops.core import copying, orders
from clarray._ops.core.base import A
from clarray._ops.shape import views
from clarray._types.layout import to_shape

# For each axis, the width before the elements and that after them.
Widths: TypeAlias = Sequence[Sequence[int]]


def framed(x: A, widths: Widths) -> A:
    """Return a copy of `x`, in Fortran order if it is, within a border that is not set."""
    shape = to_shape("pad", [size + sum(pair) for size, pair in zip(x.shape, widths, strict=True)])
    out = inside = orders.empty_like(x, "A", shape)
    for axis, size in enumerate(x.shape):
        inside = views.narrow(inside, axis, widths[axis][0], size)
    copying.transfer(inside, x)
    return out


def sides(out: A, widths: Widths) -> Iterator[tuple[int, int, A, int]]:
    """Yield each part of the border of `out`, in an order in which later axes fill the corners.

    A part is its axis; 0 if it is before the elements, or else 1; a view whose first axis runs
    across the elements and on through the border; and the number of those elements.
    """
    sizes = [size - sum(pair) for size, pair in zip(out.shape, widths, strict=True)]
    for axis, size in enumerate(sizes):
        region = out
        for later in range(axis + 1, out.ndim):
            region = views.narrow(region, later, widths[later][0], sizes[later])
        region = views.moveaxis("pad", region, axis, 0)
        before, after = widths[axis]
        if before:
            yield axis, 0, views.narrow(region, 0, before + size - 1, before + size, -1), size
        if after:
            yield axis, 1, views.narrow(region, 0, before, size + after), size


def with_zeros(x: A, widths: Widths) -> A:
    """Return a copy of `x` within a border of zeros."""
    out = framed(x, widths)
    for _, _, line, size in sides(out, widths):
        copying.fill("pad", views.narrow(line, 0, size, line.shape[0] - size), 0)
    return out
