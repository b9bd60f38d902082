"""Expressions on the codes of quantized dtypes, for the hooks of any kernel.

They see only storage dtypes. Scales, zero points, multipliers and shifts are run-time scalars,
which a `Scalars` collects, so that other parameters give the same program.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from clarray._kernels.codegen.expression import Expression, apply, cast, constant, variable
from clarray._kernels.codegen.scalar_ops import (
    ADD,
    CLIP,
    DIVIDE,
    MULTIPLY,
    NOT_EQUAL,
    SUBTRACT,
    XY,
    ScalarOp,
)
from clarray._types import dtypes
from clarray._types.dtypes import FLOAT32, INT32, INT64, DType
from clarray._types.quantized import FixedPoint, QuantizedDType, check_real, multipliers

# For int32 or int64, and shifts from 1 to one less than the width.
SHIFT_TO_EVEN = ScalarOp("even", ("x", "shift"), integer="shift_to_even(x, shift)")
SHIFT_HALF_UP = ScalarOp("up", ("x", "shift"), integer="shift_half_up(x, shift)")
DIVIDE_TO_EVEN = ScalarOp("even_quotient", XY, integer="divide_to_even(x, y)")
DIVIDE_TOWARDS_ZERO = ScalarOp("truncated_quotient", XY, integer="divide_towards_zero(x, y)")

_QUOTIENT_STEPS = ScalarOp(
    "quantize",
    ("x", "unit", "divisor", "reciprocal"),
    real="quotient_steps(x, unit, divisor, reciprocal)",
)
_FIXED_POINT_STEPS = ScalarOp("to_fixed_point", ("x", "unit"), real="fixed_point_steps(x, unit)")
_LONGEST_SHIFT = 63


class Scalars(dict[str, np.generic]):
    """The values of the run-time scalars of an expression, by name."""

    def new(self, value: Any, dtype: DType) -> Expression:
        """Return a variable that will hold `value`."""
        name = f"q{len(self)}"
        self[name] = dtype.type(value)
        return variable(name, dtype)


def centre(scalars: Scalars, codes: Expression, dtype: QuantizedDType) -> Expression:
    """Return the int32 steps from the zero point to `codes`."""
    return apply(SUBTRACT, cast(codes, INT32), scalars.new(dtype.zero_point, INT32))


def saturate(codes: Expression, storage: DType) -> Expression:
    """Clamp wide `codes` to the range of `storage`, and narrow them to it."""
    low, high = (constant(end(storage), codes.dtype) for end in (dtypes.lowest, dtypes.highest))
    return cast(apply(CLIP, codes, low, high), storage)


def to_codes(scalars: Scalars, steps: Expression, dtype: QuantizedDType) -> Expression:
    """Return the codes that lie `steps` from the zero point, or the nearest that exist."""
    return saturate(apply(ADD, steps, scalars.new(dtype.zero_point, steps.dtype)), dtype.storage)


def rescale(
    function: str,
    scalars: Scalars,
    terms: Sequence[Expression],
    ratios: Sequence[float],
    dtype: QuantizedDType,
) -> Expression:
    """Return the codes `sat(z + even(sum(M * t), k))`, of integer terms t with real ratios.

    The sum must fit int64, as it does if the sizes of the terms add up to less than 2**32.
    """
    total, shift = weighted_sum(function, scalars, terms, ratios)
    return to_codes(scalars, apply(SHIFT_TO_EVEN, total, shift), dtype)


def weighted_sum(
    function: str, scalars: Scalars, terms: Sequence[Expression], ratios: Sequence[float]
) -> tuple[Expression, Expression]:
    """Return the int64 `sum(M * t)` and k, with a k that an int64 can be shifted by."""
    factors, shift = kernel_multipliers(function, ratios)
    total, *others = (
        apply(MULTIPLY, cast(term, INT64), cast(scalars.new(factor, INT32), INT64))
        for term, factor in zip(terms, factors, strict=True)
    )
    for other in others:
        total = apply(ADD, total, other)
    return total, scalars.new(shift, INT64)


def kernel_multipliers(function: str, ratios: Sequence[float]) -> tuple[list[int], int]:
    """Return `multipliers` with a shift up to 63; a longer one would round every int64 to 0."""
    factors, shift = multipliers(function, ratios)
    return (factors, shift) if shift <= _LONGEST_SHIFT else ([0] * len(factors), 1)


def dequantize(scalars: Scalars, codes: Expression, dtype: QuantizedDType) -> Expression:
    """Return the float32 values of `codes`."""
    steps = cast(centre(scalars, codes, dtype), FLOAT32)
    return apply(MULTIPLY, steps, scalars.new(dtype.scale, FLOAT32))


def value_of_total(dtype: QuantizedDType, count: int, divisor: int) -> tuple[Expression, Scalars]:
    """Return the float32 value of `total`, the int64 sum of `count` codes, over `divisor`."""
    scalars = Scalars()
    steps = apply(SUBTRACT, variable("total", INT64), scalars.new(count * dtype.zero_point, INT64))
    divided = apply(DIVIDE, cast(steps, FLOAT32), scalars.new(divisor, FLOAT32))
    return apply(MULTIPLY, divided, scalars.new(dtype.scale, FLOAT32)), scalars


def quantize(scalars: Scalars, values: Expression, dtype: QuantizedDType) -> Expression:
    """Return the codes of real `values`."""
    if isinstance(dtype, FixedPoint):
        held = dtypes.FLOAT64 if values.dtype == dtypes.FLOAT64 else FLOAT32
        steps = apply(_FIXED_POINT_STEPS, cast(values, held), scalars.new(1 / dtype.scale, held))
    else:
        unit = 2.0 ** (2 - math.frexp(dtype.scale)[1])
        divisor = dtype.scale * unit
        given = (scalars.new(each, FLOAT32) for each in (unit, divisor, 1 / divisor))
        steps = apply(_QUOTIENT_STEPS, cast(values, FLOAT32), *given)
    return to_codes(scalars, cast(steps, INT32), dtype)


def convert(
    function: str, scalars: Scalars, x: Expression, origin: DType, target: DType
) -> Expression:
    """Convert `x` as `astype` does. Where a dtype is quantized, `x` or the result is its codes."""
    if origin == target:
        return x
    if isinstance(target, QuantizedDType):
        check_real(function, origin, target)
        if not isinstance(origin, QuantizedDType):
            return quantize(scalars, x, target)
        ratio = origin.scale / target.scale
        return rescale(function, scalars, [centre(scalars, x, origin)], [ratio], target)
    if not isinstance(origin, QuantizedDType):
        return cast(x, target)
    if target == dtypes.BOOL:
        return apply(NOT_EQUAL, x, scalars.new(origin.zero_point, x.dtype))
    return cast(dequantize(scalars, x, origin), target)
