"""NumPy's `order` argument: "C", "F", "A" (F for a Fortran array) and "K" (as in memory)."""

from collections.abc import Iterable
from typing import Any

from clarray._dtypes import DType
from clarray._layout import Layout, Shape, dense, dense_like, memory_order
from clarray._ops import copying, views
from clarray._ops.base import A, Array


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
    return dense(shape, dtype, range(len(shape))[::-1] if _is_reversed(order, like) else None)


def copy(x: A, order: str, dtype: DType | None = None) -> A:
    """Return a copy in `order`."""
    layout = new_layout(x.shape, x.dtype if dtype is None else dtype, order, x._layout)
    out = x._allocate(x._device, layout)
    copying.transfer(out, x)
    return out._as_reordered() if dtype is None and x._is_reordered else out


def arranged(x: A, order: str) -> A:
    """Return `x` if it is in `order`, and otherwise such a copy."""
    return x if satisfies(x._layout, order) else copy(x, order)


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
    return views.transpose("transpose", x) if _is_reversed(order, x._layout) else x


def reshape(x: A, shape: Any, order: Any, copy: bool | None) -> A:
    """Give `x` a new shape, reading and placing its elements in `order`."""
    if not _is_reversed(to_order("reshape", order, "CFA"), x._layout):
        return views.reshape("reshape", x, shape, copy)
    sizes = views.reshape("reshape", x._view(x.shape, (0,) * x.ndim), shape).shape
    backwards = views.reshape("reshape", views.transpose("reshape", x), sizes[::-1], copy)
    return views.transpose("reshape", backwards)


def _is_reversed(order: str, like: Layout | None) -> bool:
    if order == "A" and like is not None:
        return is_fortran(like) and not like.is_contiguous
    return order == "F"
