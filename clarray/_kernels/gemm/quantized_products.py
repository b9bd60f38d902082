"""The epilogues of matrix products and convolutions that have quantized operands or results."""

import math
from typing import Literal, NamedTuple

import numpy as np

from clarray._kernels.codegen import quantized
from clarray._kernels.codegen.expression import Expression, apply, cast, constant, variable
from clarray._kernels.codegen.planning import cached
from clarray._kernels.codegen.quantized import SHIFT_HALF_UP, SHIFT_TO_EVEN, Scalars
from clarray._kernels.codegen.scalar_ops import ADD, CLIP, MULTIPLY, ROUND, SUBTRACT, ScalarOp, X
from clarray._types import dtypes
from clarray._types.dtypes import INT32, INT64, DType
from clarray._types.quantized import (
    FixedPoint,
    QuantizedDType,
    encode,
    multipliers,
    round_half_away,
)

# See scalar/integer_products.cl.
_PAIR_MULTIPLIER = ScalarOp("multiplier_of", X, integer="pair_multiplier(x)")
_PAIR_SHIFT = ScalarOp("shift_of", X, integer="pair_shift(x)")
_SCALED_PAIR = ScalarOp("pair_of", ("x", "y", "z"), integer="scaled_pair(x, y, z)")
_USABLE_PAIR = ScalarOp("usable", ("x", "y"), integer="usable_pair(x, y)")
_COUNT_UNITS = ScalarOp("units", ("x", "y"), integer="count_units(x, y)")
_PAIR_BESIDE_BIAS = ScalarOp("beside", ("x", "y", "z"), integer="pair_beside_bias(x, y, z)")
_BIAS_TERM = ScalarOp("term", ("x", "y", "z", "most"), integer="bias_term(x, y, z, most)")
_ROUND_HALF_AWAY = ScalarOp("away", X, real="round_half_away(x)")
_WIDE_RESCALE = ScalarOp("wide", ("x", "y", "z", "shift"), integer="wide_rescale(x, y, z, shift)")
# The upper half of an int64, made odd if the lower has any bit, so that it is rounded as the whole.
_UPPER_HALF = ScalarOp("upper", X, integer="x >> 32 | ((x & (T)0xffffffffL) != (T)0 ? (T)1 : (T)0)")
# Spelled out, since some compilers would fuse a product with a sum and others would not.
_FUSED = ScalarOp("fused", ("x", "y", "z"), real="fma(x, y, z)")

_LONGEST_SHIFT = {INT32: 63, INT64: 94}
# From this shift on, that odd bit lies below the one that decides a tie.
_LEAST_HALVED_SHIFT = 34
# With this lift a sum of 1 is 2**16 steps, which is past every code.
_MOST_LIFT = 20
_BITS_OF_ONE = 0x3F800000


class Terms(NamedTuple):
    """What is computed: `alpha * channel_scales * (a @ b) + beta * c + bias`, within `bounds`."""

    a: DType
    b: DType
    depth: int
    result: DType
    # The float to compute in, wherever integers do not serve.
    real: DType
    alpha: float = 1.0
    beta: float = 0.0
    c: DType | None = None
    # Int32 steps of the sums, which must then be exact, or real values.
    bias: Literal["codes", "real", None] = None
    has_channel_scales: bool = False
    bounds: tuple[float, float] = (-math.inf, math.inf)
    # It changes no result. A CPU rescales sooner in int64, and a GPU in int32.
    on_gpu: bool = False

    @property
    def is_exact(self) -> bool:
        """Whether the sums are integers."""
        return _are_quantized(self.a, self.b)

    @property
    def rescales(self) -> bool:
        """Whether the epilogue is in integers too."""
        if self.has_channel_scales and self.c is not None:
            return False
        return _are_quantized(self.a, self.b, self.result, self.a if self.c is None else self.c)

    @property
    def has_one_format(self) -> bool:
        """Whether the operands and the result have one QS dtype."""
        kinds = {self.a, self.b, self.a if self.c is None else self.c}
        return isinstance(self.result, FixedPoint) and kinds == {self.result}

    @property
    def has_pairs(self) -> bool:
        """Whether the epilogue reads `channel_pairs`, and any real bias as `bias_term`."""
        has_real_bias = self.bias == "real" and not self.has_one_format
        return self.rescales and (self.has_channel_scales or has_real_bias)

    @property
    def accumulator(self) -> DType:
        """The dtype of the sums, which no operands of these families can overflow."""
        if not self.is_exact:
            return self.real
        return INT32 if self.depth * _most_steps(self.a) * _most_steps(self.b) < 2**31 else INT64

    @property
    def zero_points(self) -> tuple[int, int]:
        """What stands for 0 in a and in b."""
        return getattr(self.a, "zero_point", 0), getattr(self.b, "zero_point", 0)

    @property
    def unit(self) -> float:
        """The real value of a sum of 1, times alpha."""
        return self.alpha * _scale(self.a) * _scale(self.b)


def _are_quantized(*given: DType) -> bool:
    return all(isinstance(dtype, QuantizedDType) for dtype in given)


def _scale(dtype: DType) -> float:
    return getattr(dtype, "scale", 1.0)


def _most_steps(dtype: DType) -> int:
    return 256**dtype.itemsize // 2 if isinstance(dtype, FixedPoint) else 255


def factors(scalars: Scalars, terms: Terms, names: tuple[str, str]) -> list[Expression]:
    """Return the two factors of each term of the sum, from the arrays `names`."""
    return [
        _steps(scalars, name, dtype, terms.accumulator)
        for name, dtype in zip(names, (terms.a, terms.b), strict=True)
    ]


def _steps(scalars: Scalars, name: str, dtype: DType, held: DType) -> Expression:
    """Return the elements of an array over its scale."""
    element = cast(variable(name, dtypes.storage_dtype(dtype)), held)
    if isinstance(dtype, QuantizedDType):
        return apply(SUBTRACT, element, scalars.new(dtype.zero_point, held))
    return element


@cached
def epilogue(function: str, terms: Terms, sums: str = "product") -> tuple[Expression, Scalars]:
    """Return what is stored, from the variable `sums` and the arrays that `terms` name."""
    scalars = Scalars()
    total = variable(sums, terms.accumulator)
    if terms.bias == "codes":
        total = apply(ADD, cast(total, INT64), cast(variable("bias", INT32), INT64))
    result = terms.result
    if not (terms.rescales and isinstance(result, QuantizedDType)):
        value = _real_value(scalars, terms, total)
        return quantized.convert(function, scalars, value, value.dtype, result), scalars
    if isinstance(result, FixedPoint) and terms.has_one_format and not terms.has_pairs:
        if terms.bias == "real":
            total = apply(ADD, cast(total, INT64), variable("bias", INT64))
        steps = _fixed_point_steps(function, scalars, terms, cast(total, INT64), result)
    else:
        steps = _rescaled_steps(function, scalars, terms, cast(total, INT64), result)
    codes = apply(ADD, steps, scalars.new(result.zero_point, steps.dtype))
    low, high = (scalars.new(end, steps.dtype) for end in encode(function, terms.bounds, result))
    return cast(apply(CLIP, codes, low, high), result.storage), scalars


def _real_value(scalars: Scalars, terms: Terms, total: Expression) -> Expression:
    held = terms.real
    largest = float(np.finfo(held).max)

    def finite(value: float) -> Expression:
        return scalars.new(min(max(value, -largest), largest), held)

    unit, addend = finite(terms.unit), constant(0, held)
    if terms.has_channel_scales:
        unit = apply(MULTIPLY, unit, variable("channel_scales", held))
    if terms.c is not None:
        steps = _steps(scalars, "c", terms.c, held)
        addend = apply(MULTIPLY, finite(terms.beta * _scale(terms.c)), steps)
    elif terms.bias == "real":
        addend = variable("bias", held)
    value = apply(_FUSED, cast(total, held), unit, addend)
    return apply(CLIP, value, *(scalars.new(end, held) for end in terms.bounds))


def _fixed_point_steps(
    function: str, scalars: Scalars, terms: Terms, total: Expression, dtype: FixedPoint
) -> Expression:
    bits = dtype.frac_bits
    if terms.c is None:
        return apply(SHIFT_HALF_UP, total, scalars.new(bits, INT64))

    def scaled(name: str, factor: float, steps: Expression, shift: int) -> Expression:
        code = round_half_away(factor * 2**bits) if abs(factor) < 2**16 else math.inf
        if factor != 1 and not dtype.min_code <= code <= dtype.max_code:
            raise ValueError(
                f"{function}: {name} must be 1 or fit {dtype}, from {dtype.min_code * dtype.scale} "
                f"to {dtype.max_code * dtype.scale}, not {factor}"
            )
        product = apply(MULTIPLY, scalars.new(code, INT64), steps)
        rounded = apply(SHIFT_HALF_UP, product, scalars.new(shift, INT64))
        return cast(quantized.saturate(rounded, dtype.storage), INT64)

    # Past these limits the result saturates anyway.
    total = apply(CLIP, total, constant(-(2**47), INT64), constant(2**47, INT64))
    c = cast(variable("c", dtype.storage), INT64)
    return apply(
        ADD, scaled("alpha", terms.alpha, total, 2 * bits), scaled("beta", terms.beta, c, bits)
    )


def _rescaled_steps(
    function: str, scalars: Scalars, terms: Terms, total: Expression, dtype: QuantizedDType
) -> Expression:
    other = constant(0, INT64)
    if terms.has_pairs:
        pair = variable("channel_scales", INT64)
        multiplier, shift = apply(_PAIR_MULTIPLIER, pair), apply(_PAIR_SHIFT, pair)
        if terms.bias == "real":
            other = variable("bias", INT64)
    else:
        numbers, bits = _multipliers(function, terms, dtype)
        if bits > _LONGEST_SHIFT[terms.accumulator]:
            numbers, bits = [0, 0], 1
        if terms.on_gpu and terms.accumulator == INT32 and terms.c is None and terms.bias is None:
            return _steps_in_32_bits(scalars, cast(total, INT32), numbers[0], bits)
        multiplier, shift = scalars.new(numbers[0], INT32), scalars.new(bits, INT64)
        if terms.c is not None:
            steps = _steps(scalars, "c", terms.c, INT32)
            other = apply(MULTIPLY, scalars.new(numbers[1], INT64), cast(steps, INT64))
    # Known to fit an int32, it takes a shorter multiplication.
    multiplier = cast(cast(multiplier, INT32), INT64)
    if terms.accumulator == INT64:
        return apply(_WIDE_RESCALE, total, multiplier, other, shift)
    return apply(SHIFT_TO_EVEN, apply(ADD, apply(MULTIPLY, multiplier, total), other), shift)


def _steps_in_32_bits(scalars: Scalars, sums: Expression, multiplier: int, bits: int) -> Expression:
    """Return `multiplier * sums / 2**bits`, rounded, in half the instructions that int64 takes."""
    # For a short shift the sums are lifted, after a clamp past which any result saturates.
    lift = min(max(_LEAST_HALVED_SHIFT - bits, 0), _MOST_LIFT)
    most = (2**31 - 1) >> lift
    bounded = apply(CLIP, sums, scalars.new(-most, INT32), scalars.new(most, INT32))
    factors = (
        apply(MULTIPLY, bounded, scalars.new(1 << lift, INT32)),
        scalars.new(multiplier, INT32),
    )
    scaled = apply(MULTIPLY, *(cast(each, INT64) for each in factors))
    shift = scalars.new(max(bits, _LEAST_HALVED_SHIFT) - 32, INT32)
    return apply(SHIFT_TO_EVEN, cast(apply(_UPPER_HALF, scaled), INT32), shift)


def _multipliers(function: str, terms: Terms, dtype: QuantizedDType) -> tuple[list[int], int]:
    """Return the multipliers of the sums and of c, and their shift."""
    ratio = terms.unit / dtype.scale
    c_ratio = 0 if terms.c is None else terms.beta * _scale(terms.c) / dtype.scale
    numbers, bits = multipliers(function, [ratio, c_ratio])
    if terms.c is None:
        return numbers, bits
    # The smaller ratio keeps fewer bits. That will do while it costs under half a step.
    most_sum = terms.depth * _most_steps(terms.a) * _most_steps(terms.b)
    if (most_sum if abs(ratio) < abs(c_ratio) else _most_steps(terms.c)) < 2**bits:
        return numbers, bits
    # At this ratio, any sum but 0 saturates whatever c is.
    reach = 2 * 256**dtype.itemsize + abs(c_ratio) * _most_steps(terms.c)
    ratio = min(max(ratio, -reach), reach)
    spare_bits = 31 - 8 * terms.c.itemsize
    bits = multipliers(function, [ratio, math.ldexp(c_ratio, -spare_bits)])[1]
    bits = min(bits, _LONGEST_SHIFT[terms.accumulator])
    return [round_half_away(math.ldexp(each, bits)) for each in (ratio, c_ratio)], bits


def channel_pairs(scalars: Scalars, terms: Terms) -> Expression:
    """Return each channel's multiplier and shift, from the bits of the float32 vectors."""
    if terms.bias == "real":
        pair = apply(_PAIR_BESIDE_BIAS, *_pairs_and_count(scalars, terms))
    else:
        pair = _channel_pair(scalars, terms, terms.unit / _scale(terms.result))
    return apply(_USABLE_PAIR, pair, scalars.new(_LONGEST_SHIFT[terms.accumulator], INT64))


def bias_term(scalars: Scalars, terms: Terms) -> Expression:
    """Return the real `bias` in steps of the result, at the shifts of `channel_pairs`."""
    longest = scalars.new(_LONGEST_SHIFT[terms.accumulator], INT64)
    return apply(_BIAS_TERM, *_pairs_and_count(scalars, terms), longest)


def fixed_point_bias(scalars: Scalars, terms: Terms, given: DType, held: DType) -> Expression:
    """Round `bias`, which was `given` and is now `held`, as `astype` would but with no saturation.

    The result is real values for `bias_term`, or else int64 steps of the sums.
    """
    step = _scale(terms.result)
    steps = apply(MULTIPLY, variable("bias", held), scalars.new(1 / step, held))
    whole = apply(ROUND if isinstance(given, QuantizedDType) else _ROUND_HALF_AWAY, steps)
    if terms.has_pairs:
        return apply(MULTIPLY, whole, scalars.new(step, held))
    fine = apply(MULTIPLY, whole, scalars.new(1 / step, held))
    return cast(apply(CLIP, fine, constant(-(2.0**62), held), constant(2.0**62, held)), INT64)


def _pairs_and_count(scalars: Scalars, terms: Terms) -> tuple[Expression, ...]:
    """Return the pairs of the sums and of the bias, and the bias in steps of the sums."""
    bits, step = variable("bias", INT32), _scale(terms.result)
    return (
        _channel_pair(scalars, terms, terms.unit / step),
        _scaled_pair(scalars, bits, 1 / step),
        apply(_COUNT_UNITS, cast(bits, INT64), _channel_pair(scalars, terms, terms.unit)),
    )


def _channel_pair(scalars: Scalars, terms: Terms, ratio: float) -> Expression:
    scaled = terms.has_channel_scales
    bits = variable("channel_scales", INT32) if scaled else constant(_BITS_OF_ONE, INT32)
    return _scaled_pair(scalars, bits, ratio)


def _scaled_pair(scalars: Scalars, bits: Expression, ratio: float) -> Expression:
    """Multiply `ratio` by the float32 with `bits`, in integers: devices may have no float64."""
    fraction, exponent = math.frexp(ratio)
    given = (scalars.new(number, INT64) for number in (int(math.ldexp(fraction, 53)), exponent))
    return apply(_SCALED_PAIR, cast(bits, INT64), *given)
