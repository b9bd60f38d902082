"""Functions of each element, with broadcasting."""

from typing import TypeAlias

from clarray._array import CLArray
from clarray._dtypes import DTypeLike
from clarray._kernels import scalar_ops
from clarray._ops import clipping, host, parts
from clarray._ops.elementwise import elementwise, elementwise_into

Operand: TypeAlias = CLArray | complex


def abs(x: CLArray, /) -> CLArray:
    """Return the absolute value of each element."""
    return elementwise(CLArray, scalar_ops.ABS, x)


def acos(x: CLArray, /) -> CLArray:
    """Return the inverse cosine of each element."""
    return elementwise(CLArray, scalar_ops.ACOS, x)


def acosh(x: CLArray, /) -> CLArray:
    """Return the inverse hyperbolic cosine of each element."""
    return elementwise(CLArray, scalar_ops.ACOSH, x)


def add(
    x1: Operand, x2: Operand, /, *, out: CLArray | None = None, out_dtype: DTypeLike = None
) -> CLArray:
    """Add element by element.

    The result is written to `out` if that is given. A quantized `out` or `out_dtype` rounds it
    once, in the same kernel. With an `out_dtype` wider than the operands, the sum is as wide.
    """
    return elementwise_into(CLArray, scalar_ops.ADD, x1, x2, out, out_dtype)


def asin(x: CLArray, /) -> CLArray:
    """Return the inverse sine of each element."""
    return elementwise(CLArray, scalar_ops.ASIN, x)


def asinh(x: CLArray, /) -> CLArray:
    """Return the inverse hyperbolic sine of each element."""
    return elementwise(CLArray, scalar_ops.ASINH, x)


def atan(x: CLArray, /) -> CLArray:
    """Return the inverse tangent of each element."""
    return elementwise(CLArray, scalar_ops.ATAN, x)


def atan2(x1: Operand, x2: Operand, /) -> CLArray:
    """Return the angle of each point (`x2`, `x1`), from -pi to pi."""
    return elementwise(CLArray, scalar_ops.ATAN2, x1, x2)


def atanh(x: CLArray, /) -> CLArray:
    """Return the inverse hyperbolic tangent of each element."""
    return elementwise(CLArray, scalar_ops.ATANH, x)


def bitwise_and(x1: Operand, x2: Operand, /) -> CLArray:
    """Keep the bits that are set in both operands."""
    return elementwise(CLArray, scalar_ops.BITWISE_AND, x1, x2)


def bitwise_invert(x: CLArray, /) -> CLArray:
    """Flip every bit of each integer, or negate each bool."""
    return elementwise(CLArray, scalar_ops.BITWISE_INVERT, x)


def bitwise_left_shift(x1: Operand, x2: Operand, /) -> CLArray:
    """Shift `x1` left by `x2` bits. A count outside the width shifts every bit out."""
    return elementwise(CLArray, scalar_ops.BITWISE_LEFT_SHIFT, x1, x2)


def bitwise_or(x1: Operand, x2: Operand, /) -> CLArray:
    """Keep the bits that are set in either operand."""
    return elementwise(CLArray, scalar_ops.BITWISE_OR, x1, x2)


def bitwise_right_shift(x1: Operand, x2: Operand, /) -> CLArray:
    """Shift `x1` right by `x2` bits, keeping its sign."""
    return elementwise(CLArray, scalar_ops.BITWISE_RIGHT_SHIFT, x1, x2)


def bitwise_xor(x1: Operand, x2: Operand, /) -> CLArray:
    """Keep the bits that are set in just one operand."""
    return elementwise(CLArray, scalar_ops.BITWISE_XOR, x1, x2)


def ceil(x: CLArray, /) -> CLArray:
    """Round each element up."""
    return elementwise(CLArray, scalar_ops.CEIL, x)


def clip(x: CLArray, /, min: Operand | None = None, max: Operand | None = None) -> CLArray:
    """Limit each element to the range from `min` to `max`. Where they cross, `max` wins."""
    return clipping.clip(CLArray, x, min, max)


def conj(x: CLArray, /) -> CLArray:
    """Return the complex conjugate of each element."""
    return elementwise(CLArray, scalar_ops.CONJ, x)


def copysign(x1: Operand, x2: Operand, /) -> CLArray:
    """Return the magnitude of `x1` with the sign of `x2`."""
    return elementwise(CLArray, scalar_ops.COPYSIGN, x1, x2)


def cos(x: CLArray, /) -> CLArray:
    """Return the cosine of each element, in radians."""
    return elementwise(CLArray, scalar_ops.COS, x)


def cosh(x: CLArray, /) -> CLArray:
    """Return the hyperbolic cosine of each element."""
    return elementwise(CLArray, scalar_ops.COSH, x)


def divide(x1: Operand, x2: Operand, /) -> CLArray:
    """Divide element by element; integers give floats."""
    return elementwise(CLArray, scalar_ops.DIVIDE, x1, x2)


def equal(x1: Operand, x2: Operand, /) -> CLArray:
    """Tell where `x1 == x2`."""
    return elementwise(CLArray, scalar_ops.EQUAL, x1, x2)


def exp(x: CLArray, /) -> CLArray:
    """Raise e to the power of each element."""
    return elementwise(CLArray, scalar_ops.EXP, x)


def expm1(x: CLArray, /) -> CLArray:
    """Return `exp(x) - 1`, accurately also near zero."""
    return elementwise(CLArray, scalar_ops.EXPM1, x)


def floor(x: CLArray, /) -> CLArray:
    """Round each element down."""
    return elementwise(CLArray, scalar_ops.FLOOR, x)


def floor_divide(x1: Operand, x2: Operand, /) -> CLArray:
    """Divide and round down. An integer divided by zero gives 0."""
    return elementwise(CLArray, scalar_ops.FLOOR_DIVIDE, x1, x2)


def greater(x1: Operand, x2: Operand, /) -> CLArray:
    """Tell where `x1 > x2`."""
    return elementwise(CLArray, scalar_ops.GREATER, x1, x2)


def greater_equal(x1: Operand, x2: Operand, /) -> CLArray:
    """Tell where `x1 >= x2`."""
    return elementwise(CLArray, scalar_ops.GREATER_EQUAL, x1, x2)


def hypot(x1: Operand, x2: Operand, /) -> CLArray:
    """Return `sqrt(x1**2 + x2**2)`, with no overflow or underflow on the way."""
    return elementwise(CLArray, scalar_ops.HYPOT, x1, x2)


def imag(x: CLArray, /) -> CLArray:
    """Return a view of the imaginary parts; for a real array, read-only zeros."""
    return parts.imaginary_part(host.as_array("imag", CLArray, x))


def isfinite(x: CLArray, /) -> CLArray:
    """Tell which elements are neither infinite nor NaN."""
    return elementwise(CLArray, scalar_ops.ISFINITE, x)


def isinf(x: CLArray, /) -> CLArray:
    """Tell which elements are infinite, or have an infinite part."""
    return elementwise(CLArray, scalar_ops.ISINF, x)


def isnan(x: CLArray, /) -> CLArray:
    """Tell which elements are NaN, or have a part that is."""
    return elementwise(CLArray, scalar_ops.ISNAN, x)


def less(x1: Operand, x2: Operand, /) -> CLArray:
    """Tell where `x1 < x2`."""
    return elementwise(CLArray, scalar_ops.LESS, x1, x2)


def less_equal(x1: Operand, x2: Operand, /) -> CLArray:
    """Tell where `x1 <= x2`."""
    return elementwise(CLArray, scalar_ops.LESS_EQUAL, x1, x2)


def log(x: CLArray, /) -> CLArray:
    """Return the natural logarithm of each element."""
    return elementwise(CLArray, scalar_ops.LOG, x)


def log10(x: CLArray, /) -> CLArray:
    """Return the logarithm of each element to base 10."""
    return elementwise(CLArray, scalar_ops.LOG10, x)


def log1p(x: CLArray, /) -> CLArray:
    """Return `log(1 + x)`, accurately also near zero."""
    return elementwise(CLArray, scalar_ops.LOG1P, x)


def log2(x: CLArray, /) -> CLArray:
    """Return the logarithm of each element to base 2."""
    return elementwise(CLArray, scalar_ops.LOG2, x)


def logaddexp(x1: Operand, x2: Operand, /) -> CLArray:
    """Return `log(exp(x1) + exp(x2))`, with no overflow or underflow on the way."""
    return elementwise(CLArray, scalar_ops.LOGADDEXP, x1, x2)


def logical_and(x1: Operand, x2: Operand, /) -> CLArray:
    """Tell where neither operand is zero."""
    return elementwise(CLArray, scalar_ops.LOGICAL_AND, x1, x2)


def logical_not(x: CLArray, /) -> CLArray:
    """Tell which elements are zero."""
    return elementwise(CLArray, scalar_ops.LOGICAL_NOT, x)


def logical_or(x1: Operand, x2: Operand, /) -> CLArray:
    """Tell where at least one operand is not zero."""
    return elementwise(CLArray, scalar_ops.LOGICAL_OR, x1, x2)


def logical_xor(x1: Operand, x2: Operand, /) -> CLArray:
    """Tell where just one operand is zero."""
    return elementwise(CLArray, scalar_ops.LOGICAL_XOR, x1, x2)


def maximum(x1: Operand, x2: Operand, /) -> CLArray:
    """Return the larger of each pair of elements, or NaN if either is NaN."""
    return elementwise(CLArray, scalar_ops.MAXIMUM, x1, x2)


def minimum(x1: Operand, x2: Operand, /) -> CLArray:
    """Return the smaller of each pair of elements, or NaN if either is NaN."""
    return elementwise(CLArray, scalar_ops.MINIMUM, x1, x2)


def multiply(
    x1: Operand, x2: Operand, /, *, out: CLArray | None = None, out_dtype: DTypeLike = None
) -> CLArray:
    """Multiply element by element; `out` and `out_dtype` are as in `add`."""
    return elementwise_into(CLArray, scalar_ops.MULTIPLY, x1, x2, out, out_dtype)


def negative(x: CLArray, /) -> CLArray:
    """Negate each element."""
    return elementwise(CLArray, scalar_ops.NEGATIVE, x)


def nextafter(x1: Operand, x2: Operand, /) -> CLArray:
    """Return the number next to `x1` in the direction of `x2`."""
    return elementwise(CLArray, scalar_ops.NEXTAFTER, x1, x2)


def not_equal(x1: Operand, x2: Operand, /) -> CLArray:
    """Tell where `x1 != x2`."""
    return elementwise(CLArray, scalar_ops.NOT_EQUAL, x1, x2)


def positive(x: CLArray, /) -> CLArray:
    """Return each element as it is, in a new array."""
    return elementwise(CLArray, scalar_ops.POSITIVE, x)


def pow(x1: Operand, x2: Operand, /) -> CLArray:
    """Raise `x1` to the power of `x2`."""
    return elementwise(CLArray, scalar_ops.POW, x1, x2)


def real(x: CLArray, /) -> CLArray:
    """Return a view of the real parts."""
    return parts.real_part(host.as_array("real", CLArray, x))


def reciprocal(x: CLArray, /) -> CLArray:
    """Return `1 / x`; integers give floats."""
    return elementwise(CLArray, scalar_ops.RECIPROCAL, x)


def remainder(x1: Operand, x2: Operand, /) -> CLArray:
    """Return what `floor_divide` leaves over, which has the sign of `x2`."""
    return elementwise(CLArray, scalar_ops.REMAINDER, x1, x2)


def round(x: CLArray, /) -> CLArray:
    """Round each element to the nearest whole number, halves to the even one."""
    return elementwise(CLArray, scalar_ops.ROUND, x)


def sign(x: CLArray, /) -> CLArray:
    """Return `x / abs(x)`, or 0 where `x` is zero."""
    return elementwise(CLArray, scalar_ops.SIGN, x)


def signbit(x: CLArray, /) -> CLArray:
    """Tell which elements have their sign bit set, as -0.0 has."""
    return elementwise(CLArray, scalar_ops.SIGNBIT, x)


def sin(x: CLArray, /) -> CLArray:
    """Return the sine of each element, in radians."""
    return elementwise(CLArray, scalar_ops.SIN, x)


def sinh(x: CLArray, /) -> CLArray:
    """Return the hyperbolic sine of each element."""
    return elementwise(CLArray, scalar_ops.SINH, x)


def sqrt(x: CLArray, /) -> CLArray:
    """Return the square root of each element."""
    return elementwise(CLArray, scalar_ops.SQRT, x)


def square(x: CLArray, /) -> CLArray:
    """Multiply each element by itself."""
    return elementwise(CLArray, scalar_ops.SQUARE, x)


def subtract(
    x1: Operand, x2: Operand, /, *, out: CLArray | None = None, out_dtype: DTypeLike = None
) -> CLArray:
    """Subtract `x2` from `x1` element by element; `out` and `out_dtype` are as in `add`."""
    return elementwise_into(CLArray, scalar_ops.SUBTRACT, x1, x2, out, out_dtype)


def tan(x: CLArray, /) -> CLArray:
    """Return the tangent of each element, in radians."""
    return elementwise(CLArray, scalar_ops.TAN, x)


def tanh(x: CLArray, /) -> CLArray:
    """Return the hyperbolic tangent of each element."""
    return elementwise(CLArray, scalar_ops.TANH, x)


def trunc(x: CLArray, /) -> CLArray:
    """Round each element towards zero."""
    return elementwise(CLArray, scalar_ops.TRUNC, x)
