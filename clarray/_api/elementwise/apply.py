"""Calling a user's function on parts of an array."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from clarray._api.creation.arrays import zeros_like
from clarray._array import CLArray
from clarray._ops.core import copying
from clarray._ops.core.host import as_array
from clarray._ops.shape import views
from clarray._types.dtypes import BOOL
from clarray._types.layout import to_axis, to_integers


def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: Any, *args: Any, **kwargs: Any
) -> CLArray:
    """Call `func1d` on each line along `axis`; the axes of its results take that axis's place."""
    function = "apply_along_axis"
    x = as_array(function, CLArray, arr)
    axis = to_axis(function, axis, x.ndim)
    lines = views.moveaxis(function, x, axis, -1)
    outer, out = lines.shape[:-1], None
    for index in np.ndindex(outer):
        result = as_array(function, CLArray, func1d(lines[index], *args, **kwargs), x.device)
        if out is None:
            out = copying.empty(CLArray, outer + result.shape, result.dtype, x.device)
        out[index] = result
    if out is None:
        raise ValueError(f"{function}: shape {x.shape} has no lines along axis {axis}")
    added = range(out.ndim - len(outer))
    return views.moveaxis(function, out, [len(outer) + n for n in added], [axis + n for n in added])


def apply_over_axes(func: Callable[[CLArray, int], Any], a: Any, axes: Any) -> CLArray:
    """Call `func(a, axis)` for each of `axes` in turn; an axis that it removes is put back."""
    function = "apply_over_axes"
    x = as_array(function, CLArray, a)
    for each in to_integers(function, "axes", axes):
        axis = to_axis(function, each, x.ndim)
        result = as_array(function, CLArray, func(x, axis), x.device)
        if x.ndim - result.ndim not in (0, 1):
            raise ValueError(f"{function}: func turned shape {x.shape} into {result.shape}")
        x = result if result.ndim == x.ndim else views.insert_axes(result, (axis,))
    return x


def piecewise(x: Any, condlist: Any, funclist: Sequence[Any], *args: Any, **kw: Any) -> CLArray:
    """Apply each function, or constant, where its condition holds; later ones win.

    One more function than conditions applies where none holds. Without it, those elements are 0.
    """
    x = as_array("piecewise", CLArray, x)
    masks = copying.cast(as_array("piecewise", CLArray, condlist, x.device), BOOL)
    if masks.ndim == 0 or (masks.ndim == 1 and x.ndim):
        masks = masks[None]
    conditions = [masks[index, ...] for index in range(len(masks))]
    if len(funclist) == len(conditions) + 1:
        conditions.append(~masks.any(0))
    if len(funclist) != len(conditions):
        raise ValueError(
            f"piecewise: {len(funclist)} functions do not suit {len(masks)} conditions"
        )
    out = zeros_like(x)
    for condition, func in zip(conditions, funclist, strict=True):
        if not callable(func):
            out[condition] = func
        elif (values := x[condition]).size:
            out[condition] = func(values, *args, **kw)
    return out
