// What the Fourier kernels share. T is a complex number, and PART is one of its parts.

INLINE T times(T a, T b)
{
    return a.xx * b + a.yy * (T)(-b.y, b.x);
}

INLINE T times_minus_i(T a)
{
    return (T)(a.y, -a.x);
}

INLINE T conjugate(T a)
{
    return (T)(a.x, -a.y);
}

// A term of a real signal's spectrum, from two opposite terms of the transform of its pairs.
INLINE T untangled(T own, T opposite, T twiddle)
{
    const T a = 0.5 * own;
    const T b = 0.5 * conjugate(opposite);
    return a + b + times(twiddle, times_minus_i(a - b));
}

// The power `exponent` of the root of unity that the table was made for (see `root_table`).
INLINE T root(global const T *roots, index_t exponent, const Params *p)
{
    if (p->fine_bits == 0)
        return roots[exponent];
    const index_t fine_count = (index_t)1 << p->fine_bits;
    const T coarse = roots[fine_count + (exponent >> p->fine_bits)];
    return coarse + times(coarse, roots[exponent & (fine_count - 1)]);
}
