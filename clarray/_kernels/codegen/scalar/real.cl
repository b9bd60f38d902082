// Floating-point functions that OpenCL lacks. Literals take the precision of T.

// With AVX-512, PoCL's own mixes up the lanes of more than four doubles, and may never return.
T real_fmod(T x, T y)
{
#if WIDTH > 4 && BITS == 64
    union { T all; PIECE each[WIDTH / 4]; } rest = {x}, divisor = {y};
    UNROLLED
    for (int piece = 0; piece < WIDTH / 4; piece++)
        rest.each[piece] = fmod(rest.each[piece], divisor.each[piece]);
    return rest.all;
#else
    return fmod(x, y);
#endif
}

// Its pow mixes them up too.
T builtin_pow(T x, T y)
{
#if WIDTH > 4 && BITS == 64
    union { T all; PIECE each[WIDTH / 4]; } power = {x}, exponent = {y};
    UNROLLED
    for (int piece = 0; piece < WIDTH / 4; piece++)
        power.each[piece] = pow(power.each[piece], exponent.each[piece]);
    return power.all;
#else
    return pow(x, y);
#endif
}

// x * y + z in one instruction, if there is one. A CPU that has none would take long over `fma`.
T real_accumulate(T x, T y, T z)
{
#if CPU || HOST_CODE
#pragma OPENCL FP_CONTRACT ON
    return x * y + z;
#elif defined(SLOW_FMA)
    return x * y + z;
#else
    return fma(x, y, z);
#endif
}

// The result has the sign of the divisor, as in Python.
T real_remainder(T x, T y)
{
    const T rest = real_fmod(x, y);
    const T adjusted = (rest < 0.0) != (y < 0.0) ? rest + y : rest;
    return rest == 0.0 ? copysign((T)0.0, y) : adjusted;
}

// Works from the exact remainder, because floor(x / y) is wrong when the quotient rounds up.
T real_floor_divide(T x, T y)
{
    const T rest = real_fmod(x, y);
    const T truncated = DIVIDED(x - rest, y);
    const T quotient = (rest != 0.0) & ((rest < 0.0) != (y < 0.0)) ? truncated - 1.0 : truncated;
    const T floored = floor(quotient);
    const T whole = quotient - floored > 0.5 ? floored + 1.0 : floored;
    const T plain = DIVIDED(x, y);
    const T signed_whole = quotient == 0.0 ? copysign((T)0.0, plain) : whole;
    return (y == 0.0) | (fabs(x) == INFINITY) | (fabs(y) == INFINITY) ? floor(plain) : signed_whole;
}

// Squares and square roots are common, and are quicker and more exact than pow makes them.
T real_power(T x, T y)
{
    if (!ANY(y != 2.0))
        return x * x;
    // Unlike sqrt, pow takes -0 to +0 and minus infinity to infinity.
    const T root = x == -INFINITY ? -x : sqrt(x + 0.0);
    if (!ANY(y != 0.5))
        return root;
    return y == 2.0 ? x * x : y == 0.5 ? root : real_pow(x, y);
}

T real_clip(T x, T low, T high)
{
    const T raised = (x < low) | (low != low) ? low : x;
    return (raised > high) | (high != high) ? high : raised;
}

// PoCL's own loses the smallest numbers, and their sign.
T real_log1p(T x)
{
    return fabs(x) < 1.0e-20 ? x : log1p(x);
}

T real_logaddexp(T x, T y)
{
    // Equal infinities have no difference.
    const T gap = x == y ? (T)0.0 : fabs(x - y);
    return fmax(x, y) + log1p(exp(-gap));
}

// Mesa's goes from one zero to the other without taking its sign.
T real_nextafter(T x, T y)
{
#ifdef MESA
    return (as_WRAPPING(x) | as_WRAPPING(y)) << 1 == (WRAPPING)0 ? y : nextafter(x, y);
#else
    return nextafter(x, y);
#endif
}

// The neighbour of x among float16 values, found in float32.
T next_float16(T x, T y)
{
    const T size = fmin(fabs(x), (T)65536.0);
    const MASK grows = (x == 0.0) | ((y > x) == (x > 0.0));
    // Just below a power of two, the values lie twice as close as above it.
    const T inside = grows ? size : size * 0.9999;
    const T binade = as_T(as_MASK(inside) & as_MASK((T)INFINITY));
    const T step = fmax(binade / 1024.0, (T)(1.0 / 16777216.0));
    const T next = copysign(grows ? size + step : size - step, x == 0.0 ? y : x);
    return (x != x) | (y != y) ? x + y : x == y ? y : next;
}

// PoCL's float vectors get the other lanes of sin, cos and tan wrong if one is 2^23 or more, or NaN.
// So the lanes that reach that size get a call of their own.
MASK reaches(T x, T size)
{
    return (fabs(x) < size) == (MASK)0;
}

T real_sin(T x)
{
#if BITS == 32 && (CPU || HOST_CODE)
    const MASK large = reaches(x, (T)4194304.0);
    const T small = moderate_sin(large ? (T)0.0 : x);
    if (!ANY(large))
        return small;
    const MASK huge = reaches(x, (T)8388608.0);
    return huge ? sin(x) : large ? sin(huge ? (T)0.0 : x) : small;
#else
    return sin(x);
#endif
}

T real_cos(T x)
{
#if BITS == 32 && (CPU || HOST_CODE)
    const MASK large = reaches(x, (T)4194304.0);
    const T small = moderate_cos(large ? (T)0.0 : x);
    if (!ANY(large))
        return small;
    const MASK huge = reaches(x, (T)8388608.0);
    return huge ? cos(x) : large ? cos(huge ? (T)0.0 : x) : small;
#else
    return cos(x);
#endif
}

T real_tan(T x)
{
#if WIDTH > 1 && BITS == 32 && (CPU || HOST_CODE)
    const MASK huge = reaches(x, (T)8388608.0);
    const T small = tan(huge ? (T)0.0 : x);
    return any(huge) ? (huge ? tan(x) : small) : small;
#else
    return tan(x);
#endif
}
