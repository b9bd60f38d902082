"""NumPy's keywords for the products of whole axes: `matmul`, `vecdot`, `matvec` and `vecmat`."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from clarray._ops.core import copying, orders
from clarray._ops.core.base import A
from clarray._ops.core.delivery import check_promotion
from clarray._ops.core.promotion import promote, requested_dtype
from clarray._ops.elementwise import ufunc_calls
from clarray._ops.shape import views
from clarray._types import dtypes
from clarray._types.dtypes import DTypeLike
from clarray._types.layout import Shape, to_integers

# Where the matrix or vector axes lie, in each operand and the result.
CoreAxes: TypeAlias = Sequence[int | Shape] | None
# The keywords `axes`, `dtype`, `casting` and `order`.
ProductOptions: TypeAlias = tuple[CoreAxes, DTypeLike, ufunc_calls.Casting, str | None]


def are_defaults(options: ProductOptions) -> bool:
    """Tell whether `options` ask for nothing but the plain product."""
    axes, dtype, casting, order = options
    return axes is None and dtype is None and casting == "same_kind" and order == "K"


def product(
    function: str,
    multiply: Callable[[A, A], A],
    operands: Sequence[A],
    ranks: tuple[int, int, int],
    out: Any,
    options: ProductOptions,
) -> A:
    """Return `multiply` of two arrays. `ranks` says how many last axes it takes and gives."""
    core_axes, named, casting, order = options
    a, b = operands
    (target,) = ufunc_calls.outputs(function, type(a), out)
    order = orders.to_order(function, order, "KCFA")
    if named is not None or casting != "same_kind":
        named = promote(a._device, a.dtype, b.dtype) if named is None else named
        dtype = dtypes.to_dtype(function, requested_dtype(function, named, a._device))
        for x in operands:
            check_promotion(function, x, dtype, casting)
        a, b = copying.cast(a, dtype), copying.cast(b, dtype)
    if core_axes is not None:
        places = _places(function, core_axes, ranks)
        a, b = (
            views.moveaxis(function, x, axes, tuple(range(-len(axes), 0)))
            for x, axes in zip((a, b), places, strict=False)
        )
        result = multiply(a, b)
        if ranks[2]:
            result = views.moveaxis(function, result, tuple(range(-ranks[2], 0)), places[2])
    else:
        result = multiply(a, b)
    if target is not None:
        if (
            ranks[2]
            and core_axes is None
            and target.shape[-ranks[2] :] != result.shape[-ranks[2] :]
        ):
            raise ValueError(
                f"{function}: out has shape {target.shape}, but the result {result.shape}"
            )
        return ufunc_calls.store(function, result, target, None, casting)
    return orders.arranged(result, orders.of_result(order, operands))


def _places(function: str, axes: Any, ranks: tuple[int, int, int]) -> list[Shape]:
    if not isinstance(axes, list) or any(isinstance(each, list) for each in axes):
        raise TypeError(f"{function}: axes must be a list of tuples or integers, not {axes!r}")
    places = [to_integers(function, "axes", each) for each in axes]
    if len(places) == 2 and not ranks[2]:
        places.append(())
    if len(places) != 3:
        raise ValueError(f"{function}: axes needs an entry for each operand and the result: {axes}")
    if tuple(map(len, places)) != ranks:
        raise np.exceptions.AxisError(f"{function}: the entries of {axes} must name {ranks} axes")
    return places
