"""Arrays as text. NumPy's print options apply."""

from typing import Any

import numpy as np

from clarray._array import CLArray
from clarray._ops.core.host import as_array
from clarray._ops.io import printing


def array2string(
    a: Any,
    max_line_width: int | None = None,
    precision: int | None = None,
    suppress_small: bool | None = None,
    separator: str = " ",
    prefix: str = "",
    *,
    formatter: Any = None,
    threshold: int | None = None,
    edgeitems: int | None = None,
    sign: Any = None,
    floatmode: Any = None,
    suffix: str = "",
    legacy: Any = None,
) -> str:
    """Return the text of `a`. It takes the options of `numpy.array2string`."""
    x = as_array("array2string", CLArray, a)
    with np.printoptions(threshold=threshold, edgeitems=edgeitems):
        values, summarised = printing.printed_values(x)
        return np.array2string(
            values,
            max_line_width=max_line_width,
            precision=precision,
            suppress_small=suppress_small,
            separator=separator,
            prefix=prefix,
            formatter=formatter,
            threshold=0 if summarised else None,
            sign=sign,
            floatmode=floatmode,
            suffix=suffix,
            legacy=legacy,
        )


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
