// exp(x) for x <= 0 or NaN. A CPU's built-in spends half its time on cases that cannot arise here.
T exp_nonpositive(T x)
{
#if CPU && BITS == 32
#pragma OPENCL FP_CONTRACT ON
    // x = n ln 2 + rest. Adding 1.5 * 2^23 rounds n and leaves it in the low bits of `shifted`.
    const T shifted = x * 1.442695041 + 12582912.0;
    const T n = shifted - 12582912.0;
    const T coarse = x - n * 0.693359375;
    const T rest = coarse + n * 2.12194440e-4;
    T series = rest * 1.3814613e-3 + 8.3687101e-3;
    series = series * rest + 4.1668387e-2;
    series = series * rest + 1.6666521e-1;
    series = series * rest + 4.9999994e-1;
    series = series * rest + 1.0;
    series = series * rest + 1.0;
    // 2^(n + 64) is normal, so a subnormal result is rounded once, by the last product.
    const T power = as_T((as_WRAPPING(shifted) << 23) + (191u << 23));
    const T scaled = x < -104.0 ? (T)0.0 : series * power;
    return scaled * 5.421010862427522e-20;
#else
    return exp(x);
#endif
}
