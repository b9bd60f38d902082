// The determinants of p.count matrices of order p.n, from their LU factors. If p.logarithmic, `out`
// gets their signs and `logs` the logarithms of their moduli. A work-item takes p.share matrices
// or, if TEAM is more than 1, a work-group of that size takes one.

// Held as a fraction and a power of two, so that it cannot overflow on the way.
typedef struct {
    T fraction;
    int exponent;
    int is_zero;
    // A real NaN is kept out of the fraction, whose sign is then that of the rest, as in NumPy.
    int has_nan;
} Product;

// Takes a power of two out of `a`, and adds it to `exponent`.
INLINE T normalised(T a, int *exponent)
{
    const PART size = largest_part(a);
    const int power = size > 0.0 && size < INFINITY ? ilogb(size) : 0;
    *exponent += power;
    return shifted(a, -power);
}

INLINE void multiply_in(Product *total, T factor)
{
    const T fraction = normalised(factor, &total->exponent);
    total->is_zero |= largest_part(fraction) == 0.0;
    total->fraction = normalised(product(total->fraction, fraction), &total->exponent);
}

INLINE Product own_product(
    global const T *factors, global const int *pivots, index_t matrix, int member, const Params *p)
{
    global const T *a = factors + p->factors_offset + matrix * p->n * p->n;
    global const int *rows = pivots + p->pivots_offset + matrix * p->n;
    Product total = {from_real(1.0), 0, 0, 0};
    for (index_t k = member; k < p->n; k += TEAM) {
        const T pivot = a[k * p->n + k];
        const bool is_real_nan = sizeof(T) == sizeof(PART) && isnan(largest_part(pivot));
        const T factor = is_real_nan ? from_real(1.0) : pivot;
        total.has_nan |= is_real_nan;
        multiply_in(&total, rows[k] == k ? factor : -factor);
    }
    return total;
}

INLINE void store(Product total, global T *out, global PART *logs, index_t matrix, const Params *p)
{
    T result = total.has_nan ? (T)(NAN) : shifted(total.fraction, total.exponent);
    if (p->logarithmic) {
        const PART logarithm =
            log(modulus(total.fraction)) + total.exponent * 0.69314718055994530942;
        logs[p->logs_offset + matrix] = total.is_zero ? -INFINITY : total.has_nan ? NAN : logarithm;
        result = direction(total.fraction);
    }
    out[p->out_offset + matrix] = total.is_zero ? (T)(0.0) : result;
}

kernel void determinant(
    global const T *factors, global const int *pivots, global T *out, global PART *logs,
    const Params p)
{
#if TEAM == 1
    const index_t first = (index_t)get_global_id(0) * p.share;
    for (index_t matrix = first; matrix < LESSER(first + p.share, p.count); matrix++)
        store(own_product(factors, pivots, matrix, 0, &p), out, logs, matrix, &p);
#else
    local Product parts[TEAM];
    const int member = get_local_id(0);
    Product total = own_product(factors, pivots, get_group_id(0), member, &p);
    parts[member] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (member == 0) {
        for (int other = 1; other < TEAM; other++) {
            multiply_in(&total, parts[other].fraction);
            total.exponent += parts[other].exponent;
            total.is_zero |= parts[other].is_zero;
            total.has_nan |= parts[other].has_nan;
        }
        store(total, out, logs, get_group_id(0), &p);
    }
#endif
}
