"""NumPy's names for the standard's elementwise functions, and the ufuncs that it adds."""

import math

from clarray._api.elementwise import standard as elementwise
from clarray._api.elementwise.ufunc import Binary, Paired, Unary
from clarray._kernels.codegen import extra_ops, scalar_ops

absolute = elementwise.abs
arccos = elementwise.acos
arccosh = elementwise.acosh
arcsin = elementwise.asin
arcsinh = elementwise.asinh
arctan = elementwise.atan
arctan2 = elementwise.atan2
arctanh = elementwise.atanh
around = elementwise.round
bitwise_not = elementwise.bitwise_invert
conjugate = elementwise.conj
invert = elementwise.bitwise_invert
left_shift = elementwise.bitwise_left_shift
mod = elementwise.remainder
power = elementwise.pow
right_shift = elementwise.bitwise_right_shift
true_divide = elementwise.divide

bitwise_count = Unary(extra_ops.BITWISE_COUNT, "Count the bits that are set in `abs(x)`.")
cbrt = Unary(extra_ops.CBRT, "Return the real cube root of each element.")
deg2rad = Unary(extra_ops.DEG2RAD, "Convert degrees to radians.")
exp2 = Unary(extra_ops.EXP2, "Raise 2 to the power of each element.")
fabs = Unary(extra_ops.FABS, "Return the absolute value of each real element, as a float.")
float_power = Binary(extra_ops.FLOAT_POWER, "Raise `x1` to `x2` in the device's widest float.")
fmax = Binary(extra_ops.FMAX, "Return the larger of each pair of elements, passing over NaN.")
fmin = Binary(extra_ops.FMIN, "Return the smaller of each pair of elements, passing over NaN.")
fmod = Binary(extra_ops.FMOD, "Return the remainder of `x1 / x2` that has the sign of `x1`.")
gcd = Binary(extra_ops.GCD, "Return the greatest common divisor of each pair.", identity=0)
heaviside = Binary(extra_ops.HEAVISIDE, "Return 0 where `x1 < 0`, 1 where `x1 > 0`, `x2` at 0.")
lcm = Binary(extra_ops.LCM, "Return the least common multiple of each pair.")
ldexp = Binary(extra_ops.LDEXP, "Return `x1 * 2**x2`, for integers `x2`.")
logaddexp2 = Binary(
    extra_ops.LOGADDEXP2,
    "Return `log2(2**x1 + 2**x2)`, with no overflow or underflow on the way.",
    identity=-math.inf,
)
rad2deg = Unary(extra_ops.RAD2DEG, "Convert radians to degrees.")
rint = Unary(extra_ops.RINT, "Round each element to a whole float, halves to the even one.")
spacing = Unary(extra_ops.SPACING, "Return the step from each element to the next float outwards.")

degrees = rad2deg
radians = deg2rad

divmod = Paired(
    "divmod", scalar_ops.FLOOR_DIVIDE, scalar_ops.REMAINDER, "Return `x1 // x2` and `x1 % x2`."
)
frexp = Paired(
    "frexp",
    extra_ops.MANTISSA,
    extra_ops.EXPONENT,
    "Split each element into a mantissa of size 0.5 up to 1, and an exponent of 2.",
)
modf = Paired(
    "modf",
    extra_ops.FRACTION,
    extra_ops.WHOLE_PART,
    "Split each element into its fraction and its whole part, both with its sign.",
)
