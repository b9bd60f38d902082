"""NumPy's `order` argument: "C", "F", "A" (F for a Fortran array) and "K" (as in memory)."""

from collections.abc import Iterable
from typing import Any

from clarray._ops.core import copying
from clarray._ops.core.base import A, Array
from clarray._ops.shape import views
from clarray._types.dtypes import DType
from clarray._types.layout import Layout, Shape, dense, dense_like, memory_order


def to_order(function: str, order: Any, allowed: str = "CFAK") -> str:
    """Return the capital letter of `order`. None stands for the first that is `allowed`."""
    letter = allowed[0] if order is None else str(order).upper()
    if len(letter) != 1 or letter not in allowed:
        raise ValueError(f"{function}: order must be one of {', '.join(allowed)}, not {order!r}")
    return letter


def is_fortran(layout: Layout) -> bool:
    """Tell whether the elements lie in Fortran order with no gaps."""
    return layout.select(reversed(range(len(layout.shape)))).is_contiguous


def satisfies(layout: Layout, order: str) -> bool:
    """Tell whether an array needs no copy to be in `order`."""
    return {"C": layout.is_contiguous, "F": is_fortran(layout)}.get(order, True)


def new_layout(shape: Shape, dtype: DType, order: str, like: Layout | None = None) -> Layout:
    """Return a layout with no gaps. The orders "A" and "K" follow `like`."""
    if order == "K" and like is not None and len(like.shape) == len(shape):
        if like.shape == shape:
            return dense_like([like], shape, dtype)
        return dense(shape, dtype, memory_order(like))
    return dense(shape, dtype, range(len(shape))[::-1] if is_reversed(order, like) else None)


def empty_like(x: A, order: str, shape: Shape | None = None, dtype: DType | None = None) -> A:
    """Return an uninitialised array in `order`, which is like `x` in all that is not given."""
    shape, dtype = x.shape if shape is None else shape, x.dtype if dtype is None else dtype
    return x._allocate(x._device, new_layout(shape, dtype, order, x._layout))


def copy(x: A, order: str, dtype: DType | None = None) -> A:
    """Return a copy in `order`."""
    out = empty_like(x, order, dtype=dtype)
    copying.transfer(out, x)
    return out._as_reordered() if dtype is None and x._is_reordered else out


def arranged(x: A, order: str) -> A:
    """Return `x` if it is in `order`, and otherwise such a copy."""
    return x if satisfies(x._layout, order) else copy(x, order)


def arranged_like(x: A, model: A) -> A:
    """Return `x`, which has no gaps, or else a copy in the memory order of `model`."""
    if memory_order(x._layout) == memory_order(model._layout):
        return x
    out = empty_like(model, "K", dtype=x.dtype)
    copying.transfer(out, x)
    return out


def shared_order(arrays: Iterable[Array]) -> list[int] | None:
    """Return the memory order of those `arrays` that have two long axes, or None for C order."""
    found = (memory_order(x._layout) for x in arrays if x.ndim - x.shape.count(1) > 1)
    first = next(found, [])
    return first if first != sorted(first) and all(each == first for each in found) else None


def of_result(order: str, operands: Iterable[Any]) -> str:
    """Return `order`; for "A", Fortran's if all the arrays among `operands` are in it, else C."""
    if order != "A":
        return order
    layouts = (x._layout for x in operands if isinstance(x, Array))
    return "F" if all(map(is_fortran, layouts)) else "C"


def as_read(x: A, order: str) -> A:
    """Return the view whose C order is `order` of `x`."""
    if order == "K":
        return views.permute(x, tuple(memory_order(x._layout)))
    return views.transpose("transpose", x) if is_reversed(order, x._layout) else x


def reshape(x: A, shape: Any, order: Any, copy: bool | None) -> A:
    """Give `x` a new shape, reading and placing its elements in `order`."""
    if not is_reversed(to_order("reshape", order, "CFA"), x._layout):
        return views.reshape("reshape", x, shape, copy)
    sizes = views.reshape("reshape", x._view(x.shape, (0,) * x.ndim), shape).shape
    backwards = views.reshape("reshape", views.transpose("reshape", x), sizes[::-1], copy)
    return views.transpose("reshape", backwards)


def is_reversed(order: str, like: Layout | None) -> bool:
    """Tell whether `order` is Fortran's, which "A" is if `like` is in that order alone."""
    if order == "A" and like is not None:
        return is_fortran(like) and not like.is_contiguous
    return order == "F"
