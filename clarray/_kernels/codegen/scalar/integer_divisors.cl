// Common divisors and multiples, found on magnitudes so that the most negative integer has one.

WRAPPING magnitude(T x)
{
    const WRAPPING bits = convert_WRAPPING(x);
    return x < (T)0 ? (WRAPPING)0 - bits : bits;
}

// Euclid's method. A lane that has finished waits for the others.
WRAPPING common_divisor(T x, T y)
{
    WRAPPING a = magnitude(x);
    WRAPPING b = magnitude(y);
    while (ANY(b != (WRAPPING)0)) {
        const WRAPPING rest = a % max(b, (WRAPPING)1);
        a = b == (WRAPPING)0 ? a : b;
        b = rest;
    }
    return a;
}

T common_multiple(T x, T y)
{
    const WRAPPING divisor = max(common_divisor(x, y), (WRAPPING)1);
    return convert_T(magnitude(x) / divisor * magnitude(y));
}
