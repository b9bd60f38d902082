// Correctly rounded float32 division and square root, for a driver that has no option for them.
//
// The driver's own operation, which may be a few steps off, gives a guess at the 24 digits of the
// result. The remainder of that guess is small, so wrapping integers hold it exactly, and it says
// how to correct the guess. Zeros, infinities, NaNs and subnormal numbers are left to the driver.

#define OVERLOADED static inline __attribute__((overloadable, always_inline))
#ifndef ROUGH
#define ROUGH(estimate) (estimate)
#endif

OVERLOADED uint rounding_digits(uint bits)
{
    return (bits & 0x7fffff) | 0x800000;
}

OVERLOADED float rounded_quotient(float x, float y)
{
    const uint x_exponent = as_uint(x) >> 23 & 255;
    const uint y_exponent = as_uint(y) >> 23 & 255;
    const uint bottom = rounding_digits(as_uint(y));
    const uint is_short = rounding_digits(as_uint(x)) < bottom;
    const uint top = rounding_digits(as_uint(x)) << is_short;
    const int exponent = (int)(x_exponent - y_exponent - is_short) + 127;

    const float inverse = ROUGH(1.0f / (float)bottom);
    uint digits = (uint)((float)top * inverse * 0x1p23f);
    digits += (int)rint((float)as_int((top << 23) - digits * bottom) * inverse);
    // No quotient lies exactly half way.
    const int twice_rest = 2 * as_int((top << 23) - digits * bottom);
    digits += (twice_rest > (int)bottom) - (twice_rest < -(int)bottom);

    const uint sign = (as_uint(x) ^ as_uint(y)) & 0x80000000u;
    const uint size = exponent > 254 ? 0x7f800000u : ((uint)(exponent - 1) << 23) + digits;
    const bool is_normal = (x_exponent - 1 < 254) & (y_exponent - 1 < 254) & (exponent > 0);
    return is_normal ? as_float(sign | size) : x / y;
}

OVERLOADED float rounded_root(float x)
{
    // A negative number has too large an exponent.
    const uint exponent = as_uint(x) >> 23;
    const uint top = rounding_digits(as_uint(x)) << (~exponent & 1);

    const float root = ROUGH(sqrt((float)top * 0x1p23f));
    uint digits = (uint)root;
    digits += (int)rint((float)as_int((top << 23) - digits * digits) * (0.5f / root));
    const int rest = as_int((top << 23) - digits * digits);
    digits += (rest > (int)digits) - (rest <= -(int)digits);

    return exponent - 1 < 254 ? as_float((((exponent + 127) / 2 - 1) << 23) + digits) : sqrt(x);
}

#define ROUND_BY_HALVES(T) \
    OVERLOADED T rounded_quotient(T x, T y) \
    { \
        return (T)(rounded_quotient(x.lo, y.lo), rounded_quotient(x.hi, y.hi)); \
    } \
    OVERLOADED T rounded_root(T x) \
    { \
        return (T)(rounded_root(x.lo), rounded_root(x.hi)); \
    }

ROUND_BY_HALVES(float2)
ROUND_BY_HALVES(float4)
ROUND_BY_HALVES(float8)
ROUND_BY_HALVES(float16)

// OpenCL has every driver round these correctly.
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define ALREADY_ROUNDED(T) \
    OVERLOADED T rounded_quotient(T x, T y) \
    { \
        return x / y; \
    } \
    OVERLOADED T rounded_root(T x) \
    { \
        return sqrt(x); \
    }

ALREADY_ROUNDED(double)
ALREADY_ROUNDED(double2)
ALREADY_ROUNDED(double4)
ALREADY_ROUNDED(double8)
ALREADY_ROUNDED(double16)
#endif

#define DIVIDED(x, y) rounded_quotient(x, y)
#undef sqrt
#define sqrt(x) rounded_root(x)
