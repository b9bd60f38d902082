"""Functions of each element, with broadcasting."""

import math
from typing import Any

from clarray._api.elementwise.ufunc import Binary, Operand, Out, Unary
from clarray._array import CLArray
from clarray._kernels.codegen import scalar_ops
from clarray._ops.core import host
from clarray._ops.elementwise import clipping, parts, rounding
from clarray._ops.elementwise.ufunc_calls import Casting, Loop, without_defaults
from clarray._types.dtypes import DTypeLike

abs = Unary(scalar_ops.ABS, "Return the absolute value of each element.")
acos = Unary(scalar_ops.ACOS, "Return the inverse cosine of each element.")
acosh = Unary(scalar_ops.ACOSH, "Return the inverse hyperbolic cosine of each element.")
add = Binary(scalar_ops.ADD, "Add element by element.", identity=0)
asin = Unary(scalar_ops.ASIN, "Return the inverse sine of each element.")
asinh = Unary(scalar_ops.ASINH, "Return the inverse hyperbolic sine of each element.")
atan = Unary(scalar_ops.ATAN, "Return the inverse tangent of each element.")
atan2 = Binary(scalar_ops.ATAN2, "Return the angle of each point (`x2`, `x1`), from -pi to pi.")
atanh = Unary(scalar_ops.ATANH, "Return the inverse hyperbolic tangent of each element.")
bitwise_and = Binary(
    scalar_ops.BITWISE_AND, "Keep the bits that are set in both operands.", identity=-1
)
bitwise_invert = Unary(
    scalar_ops.BITWISE_INVERT, "Flip every bit of each integer, or negate each bool."
)
bitwise_left_shift = Binary(
    scalar_ops.BITWISE_LEFT_SHIFT,
    "Shift `x1` left by `x2` bits. A count outside the width shifts every bit out.",
)
bitwise_or = Binary(
    scalar_ops.BITWISE_OR, "Keep the bits that are set in either operand.", identity=0
)
bitwise_right_shift = Binary(
    scalar_ops.BITWISE_RIGHT_SHIFT, "Shift `x1` right by `x2` bits, keeping its sign."
)
bitwise_xor = Binary(
    scalar_ops.BITWISE_XOR, "Keep the bits that are set in just one operand.", identity=0
)
ceil = Unary(scalar_ops.CEIL, "Round each element up.")
conj = Unary(scalar_ops.CONJ, "Return the complex conjugate of each element.")
copysign = Binary(scalar_ops.COPYSIGN, "Return the magnitude of `x1` with the sign of `x2`.")
cos = Unary(scalar_ops.COS, "Return the cosine of each element, in radians.")
cosh = Unary(scalar_ops.COSH, "Return the hyperbolic cosine of each element.")
divide = Binary(scalar_ops.DIVIDE, "Divide element by element; integers give floats.")
equal = Binary(scalar_ops.EQUAL, "Tell where `x1 == x2`.")
exp = Unary(scalar_ops.EXP, "Raise e to the power of each element.")
expm1 = Unary(scalar_ops.EXPM1, "Return `exp(x) - 1`, accurately also near zero.")
floor = Unary(scalar_ops.FLOOR, "Round each element down.")
floor_divide = Binary(
    scalar_ops.FLOOR_DIVIDE,
    "Divide and round down. An integer divided by zero gives 0.\n\n"
    "Unlike in NumPy, `inf // 2` is inf, and `1 // -inf` is -0.",
)
greater = Binary(scalar_ops.GREATER, "Tell where `x1 > x2`.")
greater_equal = Binary(scalar_ops.GREATER_EQUAL, "Tell where `x1 >= x2`.")
hypot = Binary(
    scalar_ops.HYPOT,
    "Return `sqrt(x1**2 + x2**2)`, with no overflow or underflow on the way.",
    identity=0,
)
isfinite = Unary(scalar_ops.ISFINITE, "Tell which elements are neither infinite nor NaN.")
isinf = Unary(scalar_ops.ISINF, "Tell which elements are infinite, or have an infinite part.")
isnan = Unary(scalar_ops.ISNAN, "Tell which elements are NaN, or have a part that is.")
less = Binary(scalar_ops.LESS, "Tell where `x1 < x2`.")
less_equal = Binary(scalar_ops.LESS_EQUAL, "Tell where `x1 <= x2`.")
log = Unary(scalar_ops.LOG, "Return the natural logarithm of each element.")
log10 = Unary(scalar_ops.LOG10, "Return the logarithm of each element to base 10.")
log1p = Unary(scalar_ops.LOG1P, "Return `log(1 + x)`, accurately also near zero.")
log2 = Unary(scalar_ops.LOG2, "Return the logarithm of each element to base 2.")
logaddexp = Binary(
    scalar_ops.LOGADDEXP,
    "Return `log(exp(x1) + exp(x2))`, with no overflow or underflow on the way.",
    identity=-math.inf,
)
logical_and = Binary(scalar_ops.LOGICAL_AND, "Tell where neither operand is zero.", identity=True)
logical_not = Unary(scalar_ops.LOGICAL_NOT, "Tell which elements are zero.")
logical_or = Binary(
    scalar_ops.LOGICAL_OR, "Tell where at least one operand is not zero.", identity=False
)
logical_xor = Binary(scalar_ops.LOGICAL_XOR, "Tell where just one operand is zero.", identity=False)
maximum = Binary(
    scalar_ops.MAXIMUM, "Return the larger of each pair of elements, or NaN if either is NaN."
)
minimum = Binary(
    scalar_ops.MINIMUM, "Return the smaller of each pair of elements, or NaN if either is NaN."
)
multiply = Binary(scalar_ops.MULTIPLY, "Multiply element by element.", identity=1)
negative = Unary(scalar_ops.NEGATIVE, "Negate each element.")
nextafter = Binary(scalar_ops.NEXTAFTER, "Return the number next to `x1` in the direction of `x2`.")
not_equal = Binary(scalar_ops.NOT_EQUAL, "Tell where `x1 != x2`.")
positive = Unary(scalar_ops.POSITIVE, "Return each element as it is, in a new array.")
pow = Binary(
    scalar_ops.POW,
    "Raise `x1` to the power of `x2`.\n\n"
    "An integer to a negative power held in an array is rounded towards zero, where NumPy raises.",
)
reciprocal = Unary(
    scalar_ops.RECIPROCAL,
    "Return `1 / x`. Integers stay integers, and unlike in NumPy an integer 0 gives 0.",
)
remainder = Binary(
    scalar_ops.REMAINDER, "Return what `floor_divide` leaves over, which has the sign of `x2`."
)
sign = Unary(scalar_ops.SIGN, "Return `x / abs(x)`, or 0 where `x` is zero.")
signbit = Unary(scalar_ops.SIGNBIT, "Tell which elements have their sign bit set, as -0.0 has.")
sin = Unary(scalar_ops.SIN, "Return the sine of each element, in radians.")
sinh = Unary(scalar_ops.SINH, "Return the hyperbolic sine of each element.")
sqrt = Unary(scalar_ops.SQRT, "Return the square root of each element.")
square = Unary(scalar_ops.SQUARE, "Multiply each element by itself.")
subtract = Binary(scalar_ops.SUBTRACT, "Subtract `x2` from `x1` element by element.")
tan = Unary(scalar_ops.TAN, "Return the tangent of each element, in radians.")
tanh = Unary(scalar_ops.TANH, "Return the hyperbolic tangent of each element.")
trunc = Unary(scalar_ops.TRUNC, "Round each element towards zero.")


def clip(
    x: CLArray,
    /,
    min: Operand | None = None,
    max: Operand | None = None,
    out: Out = None,
    *,
    a_min: Operand | None = None,
    a_max: Operand | None = None,
    where: Any = True,
    dtype: DTypeLike = None,
    out_dtype: DTypeLike = None,
    casting: Casting = "same_kind",
    order: str | None = "K",
    subok: bool = True,
    signature: Loop = None,
) -> CLArray:
    """Limit each element to the range from `min` to `max`. Where they cross, `max` wins.

    `a_min` and `a_max` are NumPy's older names for them. The other keywords are a `ufunc`'s.
    """
    low, high = clipping.bounds(min, max, a_min, a_max)
    options = without_defaults(
        where=where,
        dtype=dtype,
        out_dtype=out_dtype,
        casting=casting,
        order=order,
        subok=subok,
        signature=signature,
    )
    return clipping.clip(CLArray, x, low, high, out, options)


def imag(x: CLArray, /) -> CLArray:
    """Return a view of the imaginary parts; for a real array, read-only zeros."""
    return parts.imaginary_part(host.as_array("imag", CLArray, x))


def real(x: CLArray, /) -> CLArray:
    """Return a view of the real parts."""
    return parts.real_part(host.as_array("real", CLArray, x))


def round(x: CLArray, /, decimals: int = 0, out: Out = None) -> CLArray:
    """Round each element to `decimals` places, which may be negative; halves go to even.

    Bools stay bools, where NumPy gives float16.
    """
    return rounding.round_to(host.as_array("round", CLArray, x), decimals, out)
