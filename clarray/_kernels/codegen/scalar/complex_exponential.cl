// The complex exponential and the hyperbolic functions.

T cis(PART angle)
{
    return (T)(cos(angle), sin(angle));
}

// The largest whole number whose exponential is finite.
PART exp_limit(void)
{
    return BITS == 32 ? 88.0 : 709.0;
}

// factors * exp(x), which may be finite although exp(x) is not. Three steps make anything but
// zero overflow, and zero stays zero even if x is infinite.
T times_exp(T factors, PART x)
{
    ROLLED
    for (int step = 0; step < 3 && x != 0.0; step++) {
        const int too_large = x > exp_limit();
        factors *= exp(too_large ? exp_limit() : x);
        x = too_large ? x - exp_limit() : 0.0;
    }
    return factors;
}

T complex_exp(T x)
{
    if (isinf(x.x) && !isfinite(x.y))
        return x.x > 0.0 ? (T)(x.x, NAN) : (T)(0.0, x.y < 0.0 ? -0.0 : 0.0);
    const T result = times_exp(cis(x.y), x.x);
    return (T)(result.x, x.y == 0.0 ? x.y : result.y);
}

// Near zero, exp(a) cos(b) - 1 is taken as expm1(a) cos(b) - 2 sin(b / 2)^2.
T complex_expm1(T x)
{
    const T whole = complex_exp(x);
    if (!(fabs(x.x) < 1.0))
        return (T)(whole.x - 1.0, whole.y);
    const PART sine = sin(0.5 * x.y);
    // Adding zero turns -0 into the +0 that the standard asks for.
    return (T)(expm1(x.x) * cos(x.y) - 2.0 * sine * sine + 0.0, whole.y);
}

// factors * (cosh(x), sinh(x))
T times_hyperbolic(T factors, PART x)
{
    const PART head = fabs(x) > exp_limit() ? copysign(exp_limit(), x) : x;
    return times_exp(factors * (T)(cosh(head), sinh(head)), fabs(x - head));
}

T complex_cosh(T x)
{
    if (isinf(x.x) && !isfinite(x.y))
        return (T)(INFINITY, NAN);
    const T result = times_hyperbolic(cis(x.y), x.x);
    return (T)(result.x, isnan(result.y) && any(x == 0.0) ? 0.0 : result.y);
}

T complex_sinh(T x)
{
    if ((x.x == 0.0 || isinf(x.x)) && !isfinite(x.y))
        return (T)(x.x, NAN);
    const T result = times_hyperbolic(cis(x.y).yx, x.x).yx;
    return (T)(result.x, x.y == 0.0 ? x.y : result.y);
}

// (sinh(a) cosh(a) + i sin(b) cos(b)) / (sinh(a)^2 + cos(b)^2), in which nothing cancels.
T complex_tanh(T x)
{
    if (isinf(x.x))
        return copysign((T)(1.0, 0.0), x);
    if (!isfinite(x.y))
        return (T)(x.x == 0.0 ? x.x : NAN, NAN);
    const T turn = cis(x.y);
    if (fabs(x.x) > 20.0) {
        const PART decay = 2.0 * exp(-fabs(x.x));
        return (T)(copysign((PART)1.0, x.x), turn.x * turn.y * decay * decay);
    }
    const PART rise = sinh(x.x);
    const T result = (T)(rise * cosh(x.x), turn.x * turn.y) / (rise * rise + turn.x * turn.x);
    return (T)(result.x, x.y == 0.0 ? x.y : result.y);
}
