// The determinants of p.count matrices of order p.n, from their LU factors. If p.logarithmic, `out`
// gets their signs and `logs` the logarithms of their moduli. A work-item takes p.share matrices.
// The product is held as a fraction and a power of two, so that it cannot overflow on the way.

// Takes a power of two out of `a`, and adds it to `exponent`.
INLINE T normalised(T a, int *exponent)
{
    const PART size = largest_part(a);
    const int power = size > 0.0 && size < INFINITY ? ilogb(size) : 0;
    *exponent += power;
    return shifted(a, -power);
}

kernel void determinant(
    global const T *factors, global const int *pivots, global T *out, global PART *logs,
    const Params p)
{
    const index_t first = (index_t)get_global_id(0) * p.share;
    for (index_t matrix = first; matrix < LESSER(first + p.share, p.count); matrix++) {
        global const T *a = factors + p.factors_offset + matrix * p.n * p.n;
        global const int *rows = pivots + p.pivots_offset + matrix * p.n;
        T fraction = from_real(1.0);
        int exponent = 0;
        bool singular = false;
        for (int k = 0; k < p.n; k++) {
            const T pivot = normalised(a[k * p.n + k], &exponent);
            singular |= largest_part(pivot) == 0.0;
            fraction = normalised(product(fraction, rows[k] == k ? pivot : -pivot), &exponent);
        }
        T result = shifted(fraction, exponent);
        if (p.logarithmic) {
            const PART logarithm = log(modulus(fraction)) + exponent * 0.69314718055994530942;
            logs[p.logs_offset + matrix] = singular ? -INFINITY : logarithm;
            result = direction(fraction);
        }
        out[p.out_offset + matrix] = singular ? (T)(0.0) : result;
    }
}
