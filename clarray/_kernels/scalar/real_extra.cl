// Floating-point functions that NumPy has beyond the standard.

T real_logaddexp2(T x, T y)
{
    const T gap = x == y ? (T)0.0 : fabs(x - y);
    return fmax(x, y) + log1p(exp2(-gap)) * 1.4426950408889634;
}

T real_mantissa(T x)
{
    EXPONENT exponent;
    return frexp(x, &exponent);
}

T real_exponent(T x)
{
    EXPONENT exponent;
    frexp(x, &exponent);
    return convert_T(exponent);
}

// Unlike the wider floats, NumPy's float16 always steps upwards.
T float16_spacing(T x)
{
    const T step = round_to_float16(next_float16(x, (T)INFINITY)) - x;
    return fabs(x) == INFINITY ? (T)NAN : step;
}
