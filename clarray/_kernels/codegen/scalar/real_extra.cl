// Floating-point functions that NumPy has beyond the standard.

T real_logaddexp2(T x, T y)
{
    const T gap = x == y ? (T)0.0 : fabs(x - y);
    return fmax(x, y) + log1p(exp2(-gap)) * 1.4426950408889634;
}

// PoCL's own rounds a subnormal result twice, so small results take their last 2^-64 separately.
T real_ldexp(T x, T y)
{
    const EXPONENT exponent = convert_EXPONENT(clamp(y, (T)-4096.0, (T)4096.0));
    const T raised = ldexp(x, exponent + 64);
    return fabs(raised) < 1.0 ? raised / 18446744073709551616.0 : ldexp(x, exponent);
}

// The two halves of frexp, from the bits: with AVX-512, PoCL's own mixes up the lanes of doubles.
// Small values are first raised by 2^64, so that none is subnormal.
T real_mantissa(T x)
{
    const T normal = fabs(x) < 1.0 ? x * 18446744073709551616.0 : x;
    const T mantissa = as_T((as_MASK(normal) & ~as_MASK((T)INFINITY)) | as_MASK((T)0.5));
    return (x != 0.0) & (fabs(x) < INFINITY) ? mantissa : x;
}

T real_exponent(T x)
{
    const T normal = fabs(x) < 1.0 ? x * 18446744073709551616.0 : x;
    const MASK above_half = (as_MASK(normal) & as_MASK((T)INFINITY)) - as_MASK((T)0.5);
    const T exponent = convert_T(above_half >> (BITS == 64 ? 52 : 23));
    const T lowered = fabs(x) < 1.0 ? exponent - 64.0 : exponent;
    return (x != 0.0) & (fabs(x) < INFINITY) ? lowered : (T)0.0;
}

// Unlike the wider floats, NumPy's float16 always steps upwards.
T float16_spacing(T x)
{
    const T step = round_to_float16(next_float16(x, (T)INFINITY)) - x;
    return fabs(x) == INFINITY ? (T)NAN : step;
}

// The power series up to 8. Beyond, a Chebyshev fit of sqrt(x) * exp(-x) * I0(x) in 16 / x - 1.
T real_i0(T x)
{
    const LANE fit[23] = {
        1.0881994785468934e-10, 3.5253210197007958e-11, -7.4738446218875916e-10,
        -2.7481116372760330e-10, 2.3981927228949238e-09, 1.0924527246468664e-09,
        -4.8482509221176966e-09, -3.1185145612122401e-09, 6.7897904038957362e-09,
        7.3233107351228931e-09, -5.1625178809390131e-09, -1.3319798592019940e-08,
        -6.8059800751296776e-09, 7.5323864175551234e-09, 2.1556811109898741e-08,
        3.9329265710912519e-08, 8.8721546189446250e-08, 2.9735956581528157e-07,
        1.4838475863096976e-06, 1.1143033802583682e-05, 1.3621607439187193e-04,
        3.3605519836677235e-03, 4.0217650944500810e-01,
    };
    const T size = fabs(x);
    const T quarter_square = 0.25 * x * x;
    T series = (T)1.0;
    UNROLLED
    for (int k = 23; k > 0; k--)
        series = 1.0 + series * quarter_square * (1.0 / (LANE)(k * k));
    if (!ANY(size > 8.0))
        return series;
    const T place = 16.0 / fmax(size, (T)8.0) - 1.0;
    T scaled = (T)0.0;
    UNROLLED
    for (int k = 0; k < 23; k++)
        scaled = scaled * place + fit[k];
    return size <= 8.0 ? series : real_exp(size) * scaled / sqrt(size);
}
