"""Tests over whole axes."""

from clarray._array import CLArray
from clarray._layout import Axes
from clarray._ops import reductions
from clarray._ops.host import as_array


def all(x: CLArray, /, axis: Axes = None, *, keepdims: bool = False) -> CLArray:
    """Tell whether no element over `axis` is zero."""
    return reductions.truth(as_array("all", CLArray, x), axis, keepdims, every=True)


def any(x: CLArray, /, axis: Axes = None, *, keepdims: bool = False) -> CLArray:
    """Tell whether some element over `axis` is not zero."""
    return reductions.truth(as_array("any", CLArray, x), axis, keepdims, every=False)
