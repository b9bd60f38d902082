"""Rearranging arrays."""

from collections.abc import Sequence
from typing import Any

from clarray._array import CLArray
from clarray._layout import to_shape
from clarray._ops import views
from clarray._ops.host import as_array


def reshape(x: CLArray, /, shape: Any, *, copy: bool | None = None) -> CLArray:
    """Give `x` a new shape, in which one size may be -1. It is a view where that is possible."""
    return views.reshape("reshape", as_array("reshape", CLArray, x), shape, copy)


def permute_dims(x: CLArray, /, axes: Sequence[int] | None = None) -> CLArray:
    """Return a view with the axes in the order `axes`, or reversed."""
    return views.transpose("permute_dims", as_array("permute_dims", CLArray, x), axes)


def broadcast_to(x: CLArray, /, shape: Any) -> CLArray:
    """Return a read-only view of `x` stretched to `shape`."""
    x = as_array("broadcast_to", CLArray, x)
    return views.broadcast_to("broadcast_to", x, to_shape("broadcast_to", shape))
