// sin and cos of float32 angles under 2^22. PoCL's own always pay for reducing huge angles too.

// The sine of x plus a number of quarter turns.
T turned_sine(T x, uint quarters)
{
    // x = n pi/2 + rest, with pi/2 in three parts. n can be a little off, so |rest| < 1.
    const T shifted = fused(x, (T)0.6366197723675814, rounding_shift());
    const T n = shifted - rounding_shift();
    const T coarse = fused(n, (T)4.371138828673793e-8, fused(n, (T)(-1.5707963705062866), x));
    const T rest = fused(n, (T)1.7151245100058819e-15, coarse);
    const T square = rest * rest;
    T sine = fused(square, (T)(-1.0 / 39916800.0), (T)(1.0 / 362880.0));
    sine = fused(sine, square, (T)(-1.0 / 5040.0));
    sine = fused(sine, square, (T)(1.0 / 120.0));
    sine = fused(sine, square, (T)(-1.0 / 6.0));
    sine = fused(sine, square * rest, rest);
    T cosine = fused(square, (T)(-1.0 / 3628800.0), (T)(1.0 / 40320.0));
    cosine = fused(cosine, square, (T)(-1.0 / 720.0));
    cosine = fused(cosine, square, (T)(1.0 / 24.0));
    cosine = fused(cosine, square, (T)(-0.5));
    cosine = fused(cosine, square, (T)1.0);
    const WRAPPING quadrant = as_WRAPPING(shifted) + quarters;
    return as_T(as_WRAPPING((quadrant & 1u) != 0u ? cosine : sine) ^ (quadrant & 2u) << 30);
}

T moderate_sin(T x)
{
#if CPU && (defined(__FMA__) || defined(__aarch64__))
    return x == 0.0 ? x : turned_sine(x, 0);
#else
    return sin(x);
#endif
}

T moderate_cos(T x)
{
#if CPU && (defined(__FMA__) || defined(__aarch64__))
    return turned_sine(x, 1);
#else
    return cos(x);
#endif
}
