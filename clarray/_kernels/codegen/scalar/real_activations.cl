// x times a gate between 0 and 1. A closed gate gives 0 even for -inf.
T gated(T x, T gate)
{
    return gate == 0.0 ? (T)-0.0 : x * gate;
}

// In 32 bits, exp(x^2 / 2) ndtr(-x) is a ratio of polynomials, within 5e-8 for x from 0 to 14.5,
// beyond which the result underflows. Their two short chains overlap, where ndtr has one long one.
T real_gelu(T x)
{
#if BITS == 32
    const T size = fabs(x) > 14.5 ? (T)14.5 : fabs(x);
    T above = fused(size, (T)4.08564933e-03, (T)4.04421360e-02);
    above = fused(above, size, (T)1.82691105e-01);
    above = fused(above, size, (T)4.37596282e-01);
    above = fused(above, size, (T)0.5);
    T below = fused(size, (T)1.02410816e-02, (T)1.01379980e-01);
    below = fused(below, size, (T)4.68027508e-01);
    below = fused(below, size, (T)1.20030092e+00);
    below = fused(below, size, (T)1.67307741e+00);
    below = fused(below, size, (T)1.0);
    const T square = size * size;
    const T ratio = above / below * size;
    const T tail = fused(ratio, -0.5 * fma(size, size, -square), ratio) * real_exp(-0.5 * square);
    return x < 0.0 ? -tail : x - tail;
#else
    return gated(x, real_ndtr(x));
#endif
}

// (1 + tanh(y)) / 2 is expit(2 y), which keeps its digits for negative y.
T real_tanh_gelu(T x)
{
    return gated(x, real_expit(x * (1.5957691216057308 + 0.071354816272600250 * x * x)));
}
