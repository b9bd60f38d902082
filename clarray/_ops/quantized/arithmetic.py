"""Arithmetic from codes to codes, in integers alone. docs/quantization.md has the formulas."""

import math
from typing import NamedTuple

import numpy as np

from clarray._kernels.codegen.expression import Expression, apply, cast, constant
from clarray._kernels.codegen.quantized import (
    DIVIDE_TO_EVEN,
    DIVIDE_TOWARDS_ZERO,
    SHIFT_HALF_UP,
    SHIFT_TO_EVEN,
    Scalars,
    rescale,
    saturate,
    to_codes,
    weighted_sum,
)
from clarray._kernels.codegen.scalar_ops import ADD, DIVIDE, MULTIPLY, SUBTRACT, ScalarOp
from clarray._types.dtypes import INT32, INT64
from clarray._types.quantized import FixedPoint, QuantizedDType, multipliers, round_half_away

OPERATIONS = (ADD, SUBTRACT, MULTIPLY, DIVIDE)

# More steps than lie between any two codes.
_PAST_EVERY_CODE = 2.0**17
# A factor that takes any steps but 0 past every code, even after a division by 255.
_SATURATING_RATIO = 2.0**29
# The longest shift that keeps the steps of a code within an int64.
_LONGEST_STEP_SHIFT = 47
# How many bits of a sum, below a step of the result, the rounding of its ratios must leave right.
_SAFE_FRACTION_BITS = 4
# What an int64 has left beside a sum of two products of 31 bits and the steps of a code.
_SPARE_BITS = 15


class Term(NamedTuple):
    """The real number `steps * scale`. A Python scalar is one step, and has no dtype."""

    steps: Expression
    scale: float
    dtype: QuantizedDType | None = None


def scalar_term(value: float) -> Term:
    """Return the term of a Python scalar."""
    return Term(constant(1, INT32), value)


def combine(op: ScalarOp, scalars: Scalars, a: Term, b: Term, result: QuantizedDType) -> Expression:
    """Return the codes of the sum, difference, product or quotient of two terms."""
    if math.isnan(a.scale) or math.isnan(b.scale):
        return to_codes(scalars, constant(0, INT32), result)
    if op is SUBTRACT:
        b = b._replace(scale=-b.scale)
    if isinstance(result, FixedPoint) and {a.dtype, b.dtype} <= {result, None}:
        fixed = {MULTIPLY: _fixed_product, DIVIDE: _fixed_quotient}.get(op, _fixed_sum)
        return saturate(fixed(scalars, a, b, result), result.storage)
    if op is DIVIDE:
        return _quotient(scalars, a, b, result)
    if op is MULTIPLY:
        return _product(op.name, scalars, a, b, result)
    return _sum(op.name, scalars, a, b, result)


def _sum(function: str, scalars: Scalars, a: Term, b: Term, result: QuantizedDType) -> Expression:
    # Beyond this many steps, a scalar saturates whatever is added to it.
    reach = _PAST_EVERY_CODE * (1 + sum(abs(x.scale) for x in (a, b) if x.dtype) / result.scale)
    ratios = [_limited(x.scale / result.scale, reach) for x in (a, b)]
    shift = multipliers(function, ratios)[1]
    if shift >= _SAFE_FRACTION_BITS + 8 * max(x.dtype.itemsize for x in (a, b) if x.dtype):
        return rescale(function, scalars, [a.steps, b.steps], ratios, result)
    # Beside so large a ratio, multipliers of 31 bits would be wrong by whole steps.
    shift += _SPARE_BITS
    left, right = (
        _scaled(scalars, x.steps, round_half_away(math.ldexp(ratio, shift)))
        for x, ratio in zip((a, b), ratios, strict=True)
    )
    steps = apply(SHIFT_TO_EVEN, apply(ADD, left, right), scalars.new(shift, INT64))
    return to_codes(scalars, steps, result)


def _product(
    function: str, scalars: Scalars, a: Term, b: Term, result: QuantizedDType
) -> Expression:
    limit = math.inf if a.dtype and b.dtype else _SATURATING_RATIO
    ratio = _limited(a.scale * b.scale / result.scale, limit)
    return rescale(function, scalars, [apply(MULTIPLY, a.steps, b.steps)], [ratio], result)


def _quotient(scalars: Scalars, a: Term, b: Term, result: QuantizedDType) -> Expression:
    with np.errstate(all="ignore"):
        ratio = float(np.float64(a.scale) / b.scale / result.scale)
    if b.dtype is None:
        return rescale("divide", scalars, [a.steps], [_limited(ratio, _SATURATING_RATIO)], result)
    limit = _SATURATING_RATIO if b.dtype.itemsize == 1 else math.inf
    (factor,), shift = multipliers("divide", [_limited(ratio, limit)])
    dividend = _scaled(scalars, a.steps, factor)
    # Every quotient is 0 at this shift, as it would be at a longer one.
    divisor = _scaled(scalars, b.steps, 1 << min(shift, _LONGEST_STEP_SHIFT))
    return to_codes(scalars, apply(DIVIDE_TO_EVEN, dividend, divisor), result)


def _fixed_sum(scalars: Scalars, a: Term, b: Term, dtype: FixedPoint) -> Expression:
    factors = (round_half_away(_limited(x.scale / dtype.scale, _PAST_EVERY_CODE)) for x in (a, b))
    left, right = (scalars.new(factor, INT32) for factor in factors)
    return apply(ADD, apply(MULTIPLY, a.steps, left), apply(MULTIPLY, b.steps, right))


def _fixed_product(scalars: Scalars, a: Term, b: Term, dtype: FixedPoint) -> Expression:
    product = apply(MULTIPLY, a.steps, b.steps)
    if a.dtype and b.dtype:
        return apply(SHIFT_HALF_UP, product, scalars.new(dtype.frac_bits, INT32))
    ratio = _limited(b.scale if a.dtype else a.scale, _SATURATING_RATIO)
    return apply(SHIFT_HALF_UP, *weighted_sum("multiply", scalars, [product], [ratio]))


def _fixed_quotient(scalars: Scalars, a: Term, b: Term, dtype: FixedPoint) -> Expression:
    if a.dtype and b.dtype:
        dividend = apply(MULTIPLY, a.steps, scalars.new(1 << dtype.frac_bits, INT32))
        return apply(DIVIDE_TOWARDS_ZERO, dividend, b.steps)
    if b.dtype:
        whole = math.trunc(_limited(a.scale / dtype.scale**2, _PAST_EVERY_CODE**2))
        return apply(DIVIDE_TOWARDS_ZERO, scalars.new(whole, INT64), cast(b.steps, INT64))
    # Cutting the divisor short lets a quotient such as 1 / 0.1 reach its whole number.
    fraction, exponent = math.frexp(_limited(b.scale, _SATURATING_RATIO))
    dividend = _scaled(scalars, a.steps, 1 << min(31 - exponent, _LONGEST_STEP_SHIFT))
    return apply(DIVIDE_TOWARDS_ZERO, dividend, scalars.new(math.trunc(fraction * 2**31), INT64))


def _scaled(scalars: Scalars, steps: Expression, factor: int) -> Expression:
    return apply(MULTIPLY, cast(steps, INT64), scalars.new(factor, INT64))


def _limited(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)
