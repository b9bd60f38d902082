"""Taking and repeating elements."""

from clarray._array import CLArray
from clarray._ops.core.base import Array
from clarray._ops.core.host import as_array
from clarray._ops.indexing import gathering
from clarray._ops.shape import repeating


def repeat(x: CLArray, /, repeats: int | CLArray, axis: int | None = None) -> CLArray:
    """Repeat each slice along `axis`, or each element of the flattened array.

    `repeats` is one count for all of them, or a count for each.

    Unlike NumPy's, it refuses counts that are floats.
    """
    return repeating.repeat(_beside("repeat", x, repeats), repeats, axis)


def take(
    x: CLArray,
    /,
    indices: CLArray,
    axis: int | None = None,
    out: CLArray | None = None,
    mode: str = "raise",
) -> CLArray:
    """Return the slices at `indices` along `axis`, or those elements of the flattened array.

    An index out of range raises, unless `mode` is "wrap" or "clip". Those two do not wait.
    """
    return _beside("take", x, indices).take(indices, axis, out, mode)


def take_along_axis(x: CLArray, /, indices: CLArray, axis: int | None = -1) -> CLArray:
    """Return the elements at `indices` in each line along `axis`; the other axes broadcast."""
    return gathering.take_along_axis(_beside("take_along_axis", x, indices), indices, axis)


def _beside(function: str, x: object, other: object) -> CLArray:
    """Return `x` as an array, on the device of `other` if it has to be uploaded."""
    return as_array(function, CLArray, x, other.device if isinstance(other, Array) else None)
