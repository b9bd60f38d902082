"""Arrays as text. NumPy's print options apply."""

from typing import Any

import numpy as np

from clarray._array import CLArray
from clarray._ops.core.host import as_array
from clarray._ops.io import printing


def array2string(a: Any, *args: Any, **kwargs: Any) -> str:
    """Return the text of `a`. It takes the options of `numpy.array2string`."""
    x = as_array("array2string", CLArray, a)
    with np.printoptions(**{key: kwargs.pop(key, None) for key in ("threshold", "edgeitems")}):
        values, summarised = printing.printed_values(x)
        return np.array2string(values, *args, threshold=0 if summarised else None, **kwargs)


def array_repr(
    arr: Any,
    max_line_width: int | None = None,
    precision: int | None = None,
    suppress_small: bool | None = None,
) -> str:
    """Return `repr(arr)` under the given print options."""
    with np.printoptions(linewidth=max_line_width, precision=precision, suppress=suppress_small):
        return repr(as_array("array_repr", CLArray, arr))


def array_str(
    a: Any,
    max_line_width: int | None = None,
    precision: int | None = None,
    suppress_small: bool | None = None,
) -> str:
    """Return `str(a)` under the given print options."""
    with np.printoptions(linewidth=max_line_width, precision=precision, suppress=suppress_small):
        return str(as_array("array_str", CLArray, a))
