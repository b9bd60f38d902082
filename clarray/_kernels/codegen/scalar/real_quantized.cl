// Rounding real numbers to whole steps of a quantized dtype. NaN gives 0.

// The nearest integer to the correctly rounded float32 quotient x / scale; a tie goes to the even
// one. `unit` is the power of two that takes the scale to `divisor`, from 2 up to 4.
//
// Not every device divides correctly. An estimate finds the two candidates, and the remainder at
// their midpoint, which is exact wherever it is small, chooses between them.
T quotient_steps(T x, T unit, T divisor, T reciprocal)
{
    // Not every device keeps subnormal numbers either, so they are read as integers.
    const MASK bits = as_MASK(x) & (MASK)0x7fffffff;
    const MASK is_subnormal = bits < (MASK)0x800000;
    const T lifted = is_subnormal ? convert_T(bits) * FLT_MIN : fabs(x);
    const T scaled = lifted * unit * (is_subnormal ? (T)FLT_EPSILON : (T)1.0);
    const T size = scaled < 2048.0 ? scaled : (T)2048.0;

    const T below = convert_T(convert_MASK(size * reciprocal));
    const T midpoint = below + 0.5;
    const T upper_half = as_T(as_MASK(divisor) & (MASK)-4096);
    const T rest = (size - midpoint * upper_half) - midpoint * (divisor - upper_half);
    // A quotient within half a float32 step of the midpoint is rounded to it, and so is a tie.
    const T binade = as_T(as_MASK(midpoint) & (MASK)0x7f800000);
    const T slack = divisor * binade * (0.5 * FLT_EPSILON);
    const MASK is_odd = (convert_MASK(below) & (MASK)1) != (MASK)0;
    const T steps = (rest > slack) | ((rest >= -slack) & is_odd) ? below + 1.0 : below;
    return x != x ? (T)0.0 : as_MASK(x) < (MASK)0 ? -steps : steps;
}

// The nearest integer to x, however large; a tie goes away from zero.
T round_half_away(T x)
{
    const T below = floor(fabs(x));
    return x != x ? (T)0.0 : copysign(fabs(x) - below >= 0.5 ? below + 1.0 : below, x);
}

// The nearest integer to x * unit, where that fits 17 bits; a tie goes away from zero.
T fixed_point_steps(T x, T unit)
{
    const T scaled = fabs(x) * unit;
    const T size = scaled < 65536.0 ? scaled : (T)65536.0;
    const T below = convert_T(convert_MASK(size));
    const T steps = size - below >= 0.5 ? below + 1.0 : below;
    return x != x ? (T)0.0 : x < 0.0 ? -steps : steps;
}
