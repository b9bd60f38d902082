"""Rounding to a number of decimal places."""

import math
import sys
from typing import Any

from clarray._kernels.codegen import scalar_ops
from clarray._ops.core import copying
from clarray._ops.core.base import A
from clarray._ops.elementwise import ufunc_calls
from clarray._ops.elementwise.applying import elementwise
from clarray._types.layout import to_integer
from clarray._types.records import record_of


def round_to(x: A, decimals: Any = 0, out: Any = None) -> A:
    """Round to the nearest multiple of `10**-decimals`, halves to the even one."""
    cls = type(x)
    (target,) = ufunc_calls.outputs("round", cls, out)
    places = to_integer("round", "decimals", decimals)
    is_whole = record_of(x.dtype).is_whole
    if places == 0 or (is_whole and places > 0):
        return elementwise(cls, scalar_ops.ROUND, x, out=target)
    op = scalar_ops.ROUND_FRACTION if places > 0 else scalar_ops.ROUND_WHOLE
    factor = float(10 ** abs(places)) if abs(places) <= sys.float_info.max_10_exp else math.inf
    if not is_whole:
        return elementwise(cls, op, x, factor, out=target)
    rounded = copying.cast(elementwise(cls, op, x, factor), x.dtype)
    return rounded if target is None else ufunc_calls.store("round", rounded, target)
