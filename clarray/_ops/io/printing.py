"""Showing an array as text."""

from typing import Any

import numpy as np
import numpy.typing as npt

from clarray._ops.core.base import Array
from clarray._ops.core.host import download


def represent(x: Array) -> str:
    """Return the text of `repr(x)`."""
    prefix = f"{type(x).__name__}("
    values, summarised = printed_values(x)
    threshold = 0 if summarised else None
    text = np.array2string(values, separator=", ", prefix=prefix, threshold=threshold)
    shape = f", shape={x.shape}" if summarised or (x.size == 0 and x.ndim > 1) else ""
    return f"{prefix}{text}{shape}, dtype={x.dtype})"


def show(x: Array) -> str:
    """Return the text of `str(x)`."""
    values, summarised = printed_values(x)
    return np.array2string(values, threshold=0) if summarised else str(values)


def printed_values(x: Array) -> tuple[npt.NDArray[Any], bool]:
    """Fetch `x`, or only the corners that NumPy would print; say whether it was the corners."""
    options = np.get_printoptions()
    if x.size <= options["threshold"]:
        return download(x), False
    # One more than is printed at each end makes NumPy put its ellipsis between them.
    edge = options["edgeitems"] + 1
    shape: list[int] = []
    strides: list[int] = []
    for size, stride in zip(x.shape, x._layout.strides, strict=True):
        if size == 1:
            continue  # Splitting the other axes must not pass NumPy's limit on the rank.
        shape += [2, edge] if size > 2 * edge else [size]
        strides += [(size - edge) * stride, stride] if size > 2 * edge else [stride]
    corners = download(x._view(tuple(shape), tuple(strides)))
    return corners.reshape([min(size, 2 * edge) for size in x.shape]), True
