// exp, log and pow for a CPU that has fused multiply-adds, where PoCL's own take 2 to 8 times as
// long. They have no branches and no tables. A number in two parts is `high + low`, unrounded.

// a * b + c, rounded once on a GPU or such a CPU. Some builds of PoCL would make a call of the built-in.
T fused(T a, T b, T c)
{
#if !CPU || defined(__SPIR__)
    return fma(a, b, c);
#else
#pragma OPENCL FP_CONTRACT ON
    return a * b + c;
#endif
}

// ln 2 in two parts. The high one is so short that its product with any exponent is exact.
T ln2_high(void)
{
    return (T)(BITS == 32 ? 0.693145751953125 : 0.6931471805598903);
}

T ln2_low(void)
{
    return (T)(BITS == 32 ? 1.4286068203094173e-6 : 5.497923018708371e-14);
}

// Adding this rounds a number to a whole one, and leaves it in the low bits of the sum.
T rounding_shift(void)
{
    return (T)(BITS == 32 ? 12582912.0 : 6755399441055744.0);
}

// x * 2^n, where `shifted` is n + rounding_shift(). Each half of n gives a normal power of two.
T times_power_of_two(T x, T shifted)
{
    const int fraction_bits = BITS == 32 ? 23 : 52;
    const WRAPPING twice_biased = as_WRAPPING(shifted) + (BITS == 32 ? 254 : 2046);
    const WRAPPING first = twice_biased >> 1;
    return x * as_T(first << fraction_bits) * as_T((twice_biased - first) << fraction_bits);
}

// Limits x to a range in which exp goes from 0 to infinity. NaN stays.
T exp_range(T x)
{
    const T limit = (T)(BITS == 32 ? 105.0 : 750.0);
    const T lowered = limit < x ? limit : x;
    return -limit > lowered ? -limit : lowered;
}

// (exp(x) - 1 - x) / x^2 for |x| <= ln 2 / 2, by Taylor's series.
T exp_series(T x)
{
    T series = (T)(1.0 / 5040.0);
#if BITS == 64
    series = fused(x, (T)(1.0 / 6227020800.0), (T)(1.0 / 479001600.0));
    series = fused(series, x, (T)(1.0 / 39916800.0));
    series = fused(series, x, (T)(1.0 / 3628800.0));
    series = fused(series, x, (T)(1.0 / 362880.0));
    series = fused(series, x, (T)(1.0 / 40320.0));
    series = fused(series, x, (T)(1.0 / 5040.0));
#endif
    series = fused(series, x, (T)(1.0 / 720.0));
    series = fused(series, x, (T)(1.0 / 120.0));
    const T upper = fused(series, x, (T)(1.0 / 24.0));
    const T lower = fused(x, (T)(1.0 / 6.0), (T)0.5);
    return fused(upper, x * x, lower);
}

T real_exp(T x)
{
#if CPU && (defined(__FMA__) || defined(__aarch64__))
    // x = n ln 2 + rest
    const T limited = exp_range(x);
    const T shifted = fused(limited, (T)1.4426950408889634, rounding_shift());
    const T n = shifted - rounding_shift();
    const T rest = fused(n, -ln2_low(), fused(n, -ln2_high(), limited));
    return times_power_of_two(1.0 + fused(exp_series(rest), rest * rest, rest), shifted);
#else
    return exp(x);
#endif
}

// exp of a number in two parts. Only its last addition rounds much, so exact powers come out exact.
T exp_of_parts(T high, T low)
{
    const T limited = exp_range(high);
    const T shifted = fused(limited, (T)1.4426950408889634, rounding_shift());
    const T n = shifted - rounding_shift();
    const T coarse = fused(n, -ln2_high(), limited);
    const T fine = fused(n, -ln2_low(), limited == high ? low : (T)0.0);
    const T rest = coarse + fine;
    const T line = 1.0 + rest;
    const T lost = fused((coarse - rest) + fine, line, (1.0 - line) + rest);
    return times_power_of_two(line + fused(exp_series(rest), rest * rest, lost), shifted);
}

// Splits a positive, finite x into 2^exponent and a fraction between the roots of 1/2 and 2.
T split_exponent(T x, T *exponent)
{
    const int fraction_bits = BITS == 32 ? 23 : 52;
    const MASK is_tiny = x < 1.0e-30;
    const WRAPPING bits = as_WRAPPING(is_tiny ? x * 18446744073709551616.0 : x);
    const WRAPPING one = as_WRAPPING((T)1.0);
    const WRAPPING biased = (bits + (one - as_WRAPPING((T)0.7071067811865476))) >> fraction_bits;
    const T shifted = as_T(as_WRAPPING(rounding_shift()) + biased - (one >> fraction_bits));
    *exponent = shifted - (is_tiny ? rounding_shift() + 64.0 : rounding_shift());
    return as_T(bits + one - (biased << fraction_bits));
}

// With s = (m - 1) / (m + 1), log m = 2 s + 2/3 s^3 + s^5 log_series(s^2).
T log_series(T square)
{
    const T fourth = square * square;
    T even = (T)(BITS == 32 ? 2.0 / 13.0 : 2.0 / 25.0);
    T odd = (T)(BITS == 32 ? 0.0 : 2.0 / 27.0);
    UNROLLED
    for (int power = BITS == 32 ? 9 : 21; power >= 5; power -= 4) {
        even = fused(even, fourth, (T)(2.0 / power));
        odd = fused(odd, fourth, (T)(2.0 / (power + 2)));
    }
    return fused(odd, square, even);
}

// Replaces the logarithm of an x that is not positive and finite.
T log_or_special(T x, T logarithm)
{
    const T special = x == 0.0 ? (T)(-INFINITY) : x < 0.0 ? (T)NAN : x;
    return (x > 0.0) & (x < INFINITY) ? logarithm : special;
}

T real_log(T x)
{
#if CPU && (defined(__FMA__) || defined(__aarch64__))
    T exponent;
    const T excess = split_exponent(x, &exponent) - 1.0;
    const T s = excess / (excess + 2.0);
    const T square = s * s;
    // 2 s = excess - s * excess, in which the larger term is exact.
    const T tail = fused(square, fused(square, log_series(square), (T)(2.0 / 3.0)), -excess);
    const T small = fused(s, tail, exponent * ln2_low());
    return log_or_special(x, fused(exponent, ln2_high(), excess + small));
#else
    return log(x);
#endif
}

// log x in two parts, with about ten bits more than T has.
T log_in_parts(T x, T *low)
{
    T exponent;
    const T fraction = split_exponent(x, &exponent);
    const T excess = fraction - 1.0;
    const T sum = fraction + 1.0;
    const T inverse = 1.0 / sum;
    const T s = excess * inverse;
    const T s_low = fused(s, (sum - 1.0) - fraction, fused(-s, sum, excess)) * inverse;
    const T square = s * s;
    const T square_low = fused(s + s, s_low, fused(s, s, -square));
    const T cube = s * square;
    const T cube_low = fused(s_low, square, fused(s, square_low, fused(s, square, -cube)));

    const T two_thirds = (T)(2.0 / 3.0);
    const T two_thirds_low = fused(two_thirds, (T)(-3.0), (T)2.0) / 3.0;
    const T series = log_series(square);
    const T factor = fused(square, series, two_thirds);
    const T factor_low = fused(square, series, two_thirds - factor) + two_thirds_low;
    const T tail = cube * factor;
    const T tail_low = fused(cube_low, factor, fused(cube, factor_low, fused(cube, factor, -tail)));

    const T near = (s + s) + tail;
    const T near_low = ((s + s) - near) + tail + fused(s_low, (T)2.0, tail_low);
    const T whole = exponent * ln2_high();
    const T high = whole + near;
    *low = (whole - high) + near + fused(exponent, ln2_low(), near_low);
    return log_or_special(x, high);
}

T real_pow(T x, T y)
{
// Drivers' own pow misses exact powers: 13^14 on Intel's CPU runtime (SPIR), and 40^1 on NVIDIA.
#if !CPU || defined(__FMA__) || defined(__aarch64__) || defined(__SPIR__)
    T low;
    const T high = log_in_parts(fabs(x), &low);
    const T product = y * high;
    const T size = exp_of_parts(product, fused(y, low, fused(y, high, -product)));
    const MASK is_whole = rint(y) == y;
    const MASK is_odd = is_whole & (rint(0.5 * y) != 0.5 * y);
    const MASK has_no_root = (rint(y) != y) & (x < 0.0) & (x > -INFINITY);
    const MASK is_one = (y == 0.0) | (x == 1.0) | ((x == -1.0) & (fabs(y) == INFINITY));
    return is_one ? (T)1.0 : has_no_root ? (T)NAN : is_odd ? copysign(size, x) : size;
#else
    return builtin_pow(x, y);
#endif
}
