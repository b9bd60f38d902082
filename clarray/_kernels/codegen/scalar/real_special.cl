// The functions of clarray.special. The built-in erf, lgamma and tgamma differ from driver to driver,
// and OpenCL promises nothing about lgamma, so these rest on exp, log, pow and sin alone.

// exp(factor * x^2) for a power of two `factor`, without the rounding error of the square.
T exp_of_square(T x, T factor)
{
    const T size = fabs(x) > 64.0 ? (T)64.0 : x;
    const T square = size * size;
    return real_exp(factor * square) * (1.0 + factor * fma(size, size, -square));
}

// exp(x^2) erfc(x) for x >= 0.
T scaled_erfc(T x)
{
    return fitted_erfcx_ratio(1.0 - 8.0 / (x + 4.0)) / (x + 0.5);
}

T real_erfc(T x)
{
    const T tail = scaled_erfc(fabs(x)) * exp_of_square(x, (T)-1.0);
    return x == 0.0 ? (T)1.0 : x < 0.0 ? 2.0 - tail : tail;
}

T real_erf(T x)
{
    const T near = x * fitted_erf_ratio(2.0 * x * x - 1.0);
    const T tail = scaled_erfc(fabs(x)) * real_exp(fabs(x) > 8.0 ? (T)-64.0 : -x * x);
    return fabs(x) < 1.0 ? near : copysign(1.0 - tail, x);
}

T real_ndtr(T x)
{
    const T tail = 0.5 * scaled_erfc(fabs(x) * 0.70710678118654752) * exp_of_square(x, (T)-0.5);
    return x == 0.0 ? (T)0.5 : x < 0.0 ? tail : 1.0 - tail;
}

// log(whole), where `whole` is 1 + part rounded if `is_sum`; the rounding is then made good.
T log_of_sum(T whole, T part, MASK is_sum)
{
    const T lost = (part - (whole - 1.0)) / whole;
    return real_log(whole) + (is_sum & (fabs(lost) < 1.0) ? lost : (T)0.0);
}

T quick_log1p(T x)
{
    return x == 0.0 ? x : log_of_sum(1.0 + x, x, (MASK)-1);
}

T real_log_ndtr(T x)
{
    const T scaled = 0.5 * scaled_erfc(fabs(x) * 0.70710678118654752);
    const T tail = scaled * exp_of_square(x, (T)-0.5);
    const MASK upper = x > 0.0;
    const T logarithm = log_of_sum(upper ? 1.0 - tail : scaled, -tail, upper);
    return upper ? -fabs(logarithm) : logarithm - 0.5 * x * x;
}

// erfinv(x), given also 1 - x^2, which keeps the digits that x has lost near 1.
T inverse_erf(T x, T complement)
{
    const T w = -real_log(complement);
    T ratio = fitted_erfinv_centre(0.5 * w - 1.0);
    if (ANY(w > 4.0))
        ratio = w > 4.0 ? sqrt(w) * fitted_erfinv_flank(0.625 * (sqrt(w) - 3.5)) : ratio;
    if (ANY(w > 25.0)) {
        const T tail = sqrt(w) * fitted_erfinv_tail(0.5625 * (real_log(w) - 4.875));
        ratio = w == INFINITY ? w : w > 25.0 ? tail : ratio;
    }
    return x * ratio;
}

T real_ndtri(T x)
{
    return 1.4142135623730950 * inverse_erf(2.0 * x - 1.0, 4.0 * x * (1.0 - x));
}

T real_expit(T x)
{
    const T small = real_exp(-fabs(x));
    return (x < 0.0 ? small : (T)1.0) / (1.0 + small);
}

T real_logit(T x)
{
    const MASK upper = x > 0.25;
    const T odds = (upper ? 2.0 * x - 1.0 : x) / (1.0 - x);
    return log_of_sum(upper ? 1.0 + odds : odds, odds, upper);
}

T real_rel_entr(T x, T y)
{
    const T ratio = x / y;
    const T excess = (x - y) / y;
    const MASK near = (ratio > 0.5) & (ratio < 2.0);
    T logarithm = log_of_sum(near ? 1.0 + excess : ratio, excess, near);
    const MASK extreme = (ratio < 1.0e-37) | (ratio == INFINITY);
    if (ANY(extreme))
        logarithm = extreme ? real_log(x) - real_log(y) : logarithm;
    const T outside = (x == 0.0) & (y >= 0.0) ? (T)0.0 : (T)INFINITY;
    return (x != x) | (y != y) ? x + y : (x > 0.0) & (y > 0.0) ? x * logarithm : outside;
}

// What Stirling's formula leaves of log(gamma(x)), for x >= 8.
T stirling_rest(T x)
{
#pragma OPENCL FP_CONTRACT ON
    const T inverse = 1.0 / x;
    const T square = inverse * inverse;
    T sum = square * (-3617.0 / 122400.0) + 1.0 / 156.0;
    sum = sum * square - 691.0 / 360360.0;
    sum = sum * square + 1.0 / 1188.0;
    sum = sum * square - 1.0 / 1680.0;
    sum = sum * square + 1.0 / 1260.0;
    sum = sum * square - 1.0 / 360.0;
    sum = sum * square + 1.0 / 12.0;
    return sum * inverse;
}

// log(gamma(2 + x)) for |x| <= 1/2.
T log_gamma_near_two(T x)
{
    return x * fitted_log_gamma_ratio(2.0 * x);
}

// For x > -1/2, the factor between gamma(x) and gamma(2 + x - rint(x)): a divisor below 3/2, and
// from there a multiplier. It is of no use from `limit` on.
T gamma_steps(T x, T limit)
{
    T product = x <= 0.5 ? x * (x + 1.0) : x < 1.5 ? x : (T)1.0;
    const T whole = x < limit ? rint(x) : (T)0.0;
    for (T step = (T)1.0; ANY(step + 1.0 < whole); step += 1.0)
        product *= step + 1.0 < whole ? x - step : (T)1.0;
    return product;
}

// log|gamma(x)| for x > -1/2.
T log_gamma_right(T x)
{
    const T logarithm = real_log(x < 8.0 ? fabs(gamma_steps(x, (T)8.0)) : x);
    const T small = log_gamma_near_two(x - rint(x)) + (x < 1.5 ? -logarithm : logarithm);
    const T large = (x - 0.5) * (logarithm - 1.0) + (0.41893853320467274 + stirling_rest(x));
    return x < 8.0 ? small : large;
}

T real_gammaln(T x)
{
    const MASK reflected = x <= -0.5;
    T result = log_gamma_right(reflected ? -x : x);
    if (ANY(reflected)) {
        const T sine = real_sin(3.1415926535897932 * (x - rint(x)));
        const T mirrored = real_log(3.1415926535897932 / fabs(x * sine)) - result;
        result = reflected ? (sine == 0.0 ? (T)INFINITY : mirrored) : result;
    }
    return fabs(x) == INFINITY ? x : result + 0.0;
}

// Factorials come out of plain products, so they are exact while T can hold them.
T real_gamma(T x)
{
    const MASK reflected = x <= -0.5;
    const T size = reflected ? -x : x;
    const T base = real_exp(log_gamma_near_two(size - rint(size)));
    const T steps = gamma_steps(size, (T)24.0);
    // gamma(size) is head * root, since it may overflow where its reflection does not vanish.
    T head = size < 1.5 ? base / steps : base * steps;
    T root = (T)1.0;
    const MASK large = size >= 24.0;
    if (ANY(large)) {
        const T z = clamp(size, (T)24.0, (T)(BITS == 32 ? 45.0 : 200.0));
        root = large ? builtin_pow(z, 0.5 * z - 0.25) : root;
        head = large ? root * real_exp(-z) * (2.5066282746310005 * real_exp(stirling_rest(z))) : head;
    }
    if (!ANY(reflected))
        return head * root;
    const T whole = rint(x);
    const T sine = real_sin(3.1415926535897932 * (x - whole));
    const T turn = 2.0 * rint(0.5 * whole) == whole ? (T)3.1415926535897932 : (T)-3.1415926535897932;
    const T mirrored = x == whole ? (T)NAN : turn / (size * sine) / head / root;
    return reflected ? mirrored : head * root;
}
