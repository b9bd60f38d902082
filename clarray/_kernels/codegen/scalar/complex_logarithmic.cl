// The complex logarithm and the inverse functions. On a branch cut, the sign of a zero picks the
// side. The inverse sine follows Kahan, "Branch cuts for complex elementary functions" (1987).

// A rounded sum, and what the rounding lost.
T sum_and_error(PART a, PART b)
{
    const PART sum = a + b;
    const PART b_share = sum - a;
    return (T)(sum, (a - (sum - b_share)) + (b - b_share));
}

// |x|^2 + addend, accurate also where the two nearly cancel.
PART norm_plus(T x, PART addend)
{
    const T squares = x * x;
    const T lost = fma(x, x, -squares);
    const T first = sum_and_error(fmax(squares.x, squares.y), addend);
    const T second = sum_and_error(first.x, fmin(squares.x, squares.y));
    const T third = sum_and_error(lost.x, lost.y);
    return (second.x + third.x) + (first.y + second.y + third.y);
}

// log |x|. Near the unit circle it comes from `excess`, which is |x|^2 - 1.
PART log_modulus(T x, PART excess)
{
    if (any(isinf(x)))
        return INFINITY;
    const T sizes = fabs(x.x) > fabs(x.y) ? fabs(x) : fabs(x.yx);
    const PART ratio = sizes.y == 0.0 ? 0.0 : sizes.y / sizes.x;
    const int is_near = sizes.x >= 0.5 && sizes.x <= 2.0;
    return (is_near ? 0.0 : log(sizes.x)) + 0.5 * log1p(is_near ? excess : ratio * ratio);
}

T complex_log(T x)
{
    return (T)(log_modulus(x, norm_plus(x, -1.0)), atan2(x.y, x.x));
}

T complex_log1p(T x)
{
    const T shifted = (T)(1.0 + x.x, x.y);
    return (T)(log_modulus(shifted, norm_plus(x, 2.0 * x.x)), atan2(shifted.y, shifted.x));
}

// What asin and acos share: the real part of sqrt(1 - x^2), which makes their real parts an angle
// with that of x, and the size of their imaginary parts.
T arc_parts(T x)
{
    const T sizes = fabs(x);
    if (any(sizes > 1.0e9))
        return (T)(sizes.y, log_modulus(x, 0.0) + 0.6931471805599453);
    if (x.x == 0.0 && isnan(x.y))
        return (T)(1.0, NAN);
    const T below = complex_sqrt((T)(1.0 - x.x, sizes.y));
    const T above = complex_sqrt((T)(1.0 + x.x, sizes.y));
    return (T)(below.x * above.x + below.y * above.y, asinh(below.x * above.y + below.y * above.x));
}

T complex_asin(T x)
{
    const T parts = arc_parts(x);
    return (T)(atan2(x.x, parts.x), copysign(parts.y, x.y));
}

T complex_acos(T x)
{
    const T parts = arc_parts(x);
    return (T)(atan2(parts.x, x.x), copysign(parts.y, -x.y));
}

T complex_acosh(T x)
{
    const T angle = complex_acos(x);
    return (T)(fabs(angle.y), copysign(angle.x, x.y));
}

// Far from zero, atanh(x) is 1 / x + i pi / 2, and the imaginary part of 1 / x is lost in rounding.
T distant_atanh(T sizes)
{
    const PART half_modulus = hypot(0.5 * sizes.x, 0.5 * sizes.y);
    const PART real = isinf(half_modulus) ? 0.0 : 0.25 * sizes.x / half_modulus / half_modulus;
    return (T)(real, isnan(real + sizes.y) ? NAN : 1.5707963267948966);
}

// (log(1 + x) - log(1 - x)) / 2, with the logarithms joined and worked out in the first quadrant.
T complex_atanh(T x)
{
    const T sizes = fabs(x);
    if (any(sizes > 1.0e17))
        return copysign(distant_atanh(sizes), x);
    const PART gap = 1.0 - sizes.x;
    PART real = 0.0;
    // Beside the pole, the square of the distance to it could underflow.
    if (gap == 0.0 && sizes.y < 1.0e-9)
        real = 0.5 * (0.6931471805599453 - log(sizes.y));
    else if (x.x != 0.0)
        real = 0.25 * log1p(4.0 * sizes.x / (gap * gap + sizes.y * sizes.y));
    const PART angle = 0.5 * atan2(2.0 * sizes.y, 0.0 - norm_plus(x, -1.0));
    return copysign((T)(real, angle), x);
}
