"""The scalar operations of the functions that NumPy has beyond the standard."""

import dataclasses

import numpy as np

from clarray._kernels.codegen.scalar_ops import MAXIMUM, MINIMUM, POW, XY, ScalarOp, X

FABS = ScalarOp("fabs", X, np.fabs, real="fabs(x)")
RINT = ScalarOp("rint", X, np.rint, "rint(x)")
CBRT = ScalarOp("cbrt", X, np.cbrt, real="cbrt(x)")
EXP2 = ScalarOp("exp2", X, np.exp2, real="exp2(x)", complex="complex_exp(x * 0.6931471805599453)")
LOGADDEXP2 = ScalarOp("logaddexp2", XY, np.logaddexp2, real="real_logaddexp2(x, y)")
FLOAT_POWER = dataclasses.replace(POW, name="float_power", like=np.float_power)
DEG2RAD = ScalarOp("deg2rad", X, np.deg2rad, real="x * 0.017453292519943295")
RAD2DEG = ScalarOp("rad2deg", X, np.rad2deg, real="x * (180.0 / 3.141592653589793)")
HEAVISIDE = ScalarOp(
    "heaviside", XY, np.heaviside, real="x == 0.0 ? y : x < 0.0 ? (T)0.0 : x > 0.0 ? (T)1.0 : x"
)
FMOD = ScalarOp(
    "fmod",
    XY,
    np.fmod,
    integer="x % safe_divisor(y)",
    unsigned="unsigned_remainder(x, y)",
    real="real_fmod(x, y)",
)
FMAX = dataclasses.replace(
    MAXIMUM,
    name="fmax",
    like=np.fmax,
    real="(x > y) | (y != y) ? x : y",
    complex="any(y != y) || complex_less_equal(y, x) ? x : y",
)
FMIN = dataclasses.replace(
    MINIMUM,
    name="fmin",
    like=np.fmin,
    real="(x < y) | (y != y) ? x : y",
    complex="any(y != y) || complex_less_equal(x, y) ? x : y",
)

GCD = ScalarOp("gcd", XY, np.gcd, integer="convert_T(common_divisor(x, y))")
LCM = ScalarOp("lcm", XY, np.lcm, integer="common_multiple(x, y)")
BITWISE_COUNT = ScalarOp(
    "bitwise_count",
    X,
    np.bitwise_count,
    integer="convert_T(popcount(magnitude(x)))",
    result="uint8",
)

# The exponent arrives as a float, which is exact wherever it decides the result.
LDEXP = ScalarOp("ldexp", XY, np.ldexp, real="real_ldexp(x, y)")
SPACING = ScalarOp(
    "spacing",
    X,
    np.spacing,
    real="fabs(x) == INFINITY ? (T)NAN : nextafter(x, x < 0.0 ? (T)-INFINITY : (T)INFINITY) - x",
    half="{dtype}_spacing(x)",
)
MANTISSA = ScalarOp("frexp", X, np.frexp, real="real_mantissa(x)")
EXPONENT = ScalarOp("frexp_exponent", X, np.frexp, real="real_exponent(x)", result="int32")
FRACTION = ScalarOp(
    "modf", X, np.modf, real="copysign(fabs(x) == INFINITY ? (T)0.0 : x - trunc(x), x)"
)
WHOLE_PART = ScalarOp("modf_whole", X, np.modf, real="trunc(x)")

I0 = ScalarOp("i0", X, real="real_i0(x)")
NAN_TO_NUM = ScalarOp(
    "nan_to_num",
    ("x", "missing", "high", "low"),
    real="x != x ? missing : x == INFINITY ? high : x == -INFINITY ? low : x",
)
