// Complex functions. T is a pair of PART: the real part is .x and the imaginary part is .y.

T complex_multiply(T x, T y)
{
    return (T)(x.x * y.x - x.y * y.y, x.x * y.y + x.y * y.x);
}

// x * y + z, in two steps like real_accumulate's.
T complex_accumulate(T x, T y, T z)
{
    const T turned = (T)(-y.y, y.x);
#if CPU || HOST_CODE
    {
#pragma OPENCL FP_CONTRACT ON
        const T partial = x.xx * y + z;
        return x.yy * turned + partial;
    }
#elif defined(SLOW_FMA)
    return x.yy * turned + (x.xx * y + z);
#else
    return fma(x.yy, turned, fma(x.xx, y, z));
#endif
}

// The built-in is many times slower, so it gets only squares that overflow or underflow.
PART complex_modulus(T x)
{
    const PART squares = x.x * x.x + x.y * x.y;
#if BITS == 32
    const int is_in_range = squares > 0x1p-100f && squares < INFINITY;
#else
    const int is_in_range = squares > 0x1p-960 && squares < INFINITY;
#endif
    return is_in_range || (x.x == 0.0 && x.y == 0.0) ? sqrt(squares) : hypot(x.x, x.y);
}

// An even power of two that brings x away from overflow and from the subnormal numbers.
PART safe_scale(T x)
{
    const PART size = fmax(fabs(x.x), fabs(x.y));
    return size > 0x1p64f ? 0.25f : size < 0x1p-64f ? 0x1p64f : 1.0f;
}

// Smith's method: dividing through by the larger part of the divisor avoids its square.
T complex_divide(T x, T y)
{
    if (y.x == 0.0 && y.y == 0.0)
        return x / fabs(y.x);
    const PART x_scale = safe_scale(x);
    const PART y_scale = safe_scale(y);
    // Turning both by a right angle puts the divisor's larger part first.
    const int turned = fabs(y.x) < fabs(y.y);
    const T above = (turned ? (T)(x.y, -x.x) : x) * x_scale;
    const T below = (turned ? (T)(y.y, -y.x) : y) * y_scale;
    const PART ratio = DIVIDED(below.y, below.x);
    const T product = (T)(above.x + above.y * ratio, above.y - above.x * ratio);
    return DIVIDED(product, (T)(below.x + below.y * ratio)) * DIVIDED(y_scale, x_scale);
}

T complex_sign(T x)
{
    if (any(isnan(x)) || all(isinf(x)))
        return (T)NAN;
    if (all(x == 0.0))
        return (T)0.0;
    if (any(isinf(x)))
        return isinf(x) ? copysign((T)1.0, x) : (T)0.0;
    const T scaled = x * safe_scale(x);
    return DIVIDED(scaled, (T)(complex_modulus(scaled)));
}

// The larger part of the root comes from a sum of like signs, and the smaller from the larger.
T complex_sqrt(T x)
{
    if (isinf(x.y))
        return (T)(INFINITY, x.y);
    if (x.x == 0.0 && x.y == 0.0)
        return (T)(0.0, x.y);
    const PART scale = safe_scale(x);
    const T scaled = fabs(x) * scale;
    const PART larger = sqrt(0.5 * (scaled.x + complex_modulus(scaled))) / sqrt(scale);
    const PART smaller = DIVIDED(fabs(x.y), 2.0 * larger);
    return x.x < 0.0 ? (T)(smaller, copysign(larger, x.y)) : (T)(larger, copysign(smaller, x.y));
}

// For an exponent of at least 1. Starting from x, not from 1, keeps an infinite x ** 1 as it is.
T whole_power(T x, int exponent)
{
    T power = x;
    for (int bit = 30 - clz(exponent); bit >= 0; bit--) {
        power = complex_multiply(power, power);
        if ((exponent >> bit) & 1)
            power = complex_multiply(power, x);
    }
    return power;
}

// Small whole exponents go by squaring, which keeps 1j ** 2 exact.
T complex_power(T x, T y)
{
    if (y.x == 0.0 && y.y == 0.0)
        return (T)(1.0, 0.0);
    if (x.x == 0.0 && x.y == 0.0)
        return y.x > 0.0 ? (T)0.0 : (T)NAN;
    if (y.y == 0.0 && y.x == 2.0)
        return complex_multiply(x, x);
    if (y.y == 0.0 && y.x == trunc(y.x) && fabs(y.x) < 100.0) {
        const T power = whole_power(x, (int)fabs(y.x));
        return y.x < 0.0 ? complex_divide((T)(1.0, 0.0), power) : power;
    }
    return complex_exp(complex_multiply(y, complex_log(x)));
}

// NumPy orders by real part, then by imaginary part.
int complex_less(T x, T y)
{
    return (x.x < y.x && x.y == x.y && y.y == y.y) || (x.x == y.x && x.y < y.y);
}

int complex_less_equal(T x, T y)
{
    return complex_less(x, y) || all(x == y);
}
