"""Padding, which NumPy has and the standard has not."""

from typing import Any, Literal

from clarray._array import CLArray
from clarray._ops import padding
from clarray._ops.host import as_array


def pad(
    x: CLArray,
    /,
    pad_width: Any,
    mode: Literal["constant", "edge", "reflect", "symmetric", "wrap"] = "constant",
    *,
    constant_values: Any = None,
) -> CLArray:
    """Return `x` with a border, as `numpy.pad` does. The constant is 0 unless one is given.

    `pad_width` and `constant_values` are each a number, a (before, after) pair, or a pair for each
    axis. A constant is a value and not a code, so 0 pads a quantized array with its zero point.
    """
    return padding.pad(as_array("pad", CLArray, x), pad_width, mode, constant_values)
