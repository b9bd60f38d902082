"""Choosing the parameters of a quantized dtype from the values that it has to hold."""

from typing import Any

from clarray._kernels.codegen.expression import apply, variable
from clarray._kernels.codegen.scalar_ops import MAXIMUM, MINIMUM, ScalarOp, X
from clarray._kernels.reduce.reduce import plain_fold
from clarray._ops.core import copying, host
from clarray._ops.core.base import Array
from clarray._ops.reduce import reductions
from clarray._types import dtypes
from clarray._types.quantized import (
    SMALLEST_SCALE,
    FixedPoint,
    QuantizedDType,
    check_real,
    round_half_away,
)

_FINITE_OR_ZERO = ScalarOp("finite_or_zero", X, real="fabs(x) < INFINITY ? x : (T)0.0")


def fitting_dtype(function: str, x: Array, family: Any) -> QuantizedDType:
    """Wait for `x`, and return the finest dtype of `family` that spans 0 and its finite values."""
    check_real(function, x.dtype, family.name)
    low, high = _finite_range(function, copying.cast(x, dtypes.FLOAT32))
    if issubclass(family, FixedPoint):
        return _fixed_point(function, family, low, high)
    steps = family.max_code - family.min_code
    scale = family(max((high - low) / steps, SMALLEST_SCALE) if high > low else 1.0, 0).scale
    return family(scale, family.min_code + min(round(-low / scale), steps))


def _finite_range(function: str, x: Array) -> list[float]:
    load, axes = apply(_FINITE_OR_ZERO, variable("x0", x.dtype)), tuple(range(x.ndim))
    ends = [
        reductions.reduce(function, plain_fold(op, x.dtype, 0), load, axes, False, x.dtype, x0=x)
        for op in (MINIMUM, MAXIMUM)
    ]
    low, high = (host.download(end).item() for end in ends)
    return [min(low, 0.0), max(high, 0.0)]


def _fixed_point(function: str, family: Any, low: float, high: float) -> QuantizedDType:
    for bits in reversed(range(1, 8 * family.itemsize)):
        bottom, top = (round_half_away(end * 2**bits) for end in (low, high))
        if family.min_code <= bottom and top <= family.max_code:
            return family(bits)
    raise ValueError(
        f"{function}: values from {low:g} to {high:g} do not fit {family.name}, which reaches from "
        f"{family.min_code / 2:g} to {family.max_code / 2:g}; use another family, or pass "
        f"{family.name}(1) to saturate"
    )
