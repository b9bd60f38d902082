// Floating-point functions that OpenCL lacks. Literals take the precision of T.

// The result has the sign of the divisor, as in Python.
T real_remainder(T x, T y)
{
    const T rest = fmod(x, y);
    const T adjusted = (rest < 0.0) != (y < 0.0) ? rest + y : rest;
    return rest == 0.0 ? copysign((T)0.0, y) : adjusted;
}

// Works from the exact remainder, because floor(x / y) is wrong when the quotient rounds up.
T real_floor_divide(T x, T y)
{
    const T rest = fmod(x, y);
    const T truncated = (x - rest) / y;
    const T quotient = (rest != 0.0) & ((rest < 0.0) != (y < 0.0)) ? truncated - 1.0 : truncated;
    const T floored = floor(quotient);
    const T whole = quotient - floored > 0.5 ? floored + 1.0 : floored;
    const T plain = x / y;
    const T signed_whole = quotient == 0.0 ? copysign((T)0.0, plain) : whole;
    return (y == 0.0) | (fabs(x) == INFINITY) | (fabs(y) == INFINITY) ? floor(plain) : signed_whole;
}
