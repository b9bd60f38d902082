// The p.n rising eigenvalues of a tridiagonal `band` or, if p.is_singular, the falling singular
// values of a bidiagonal one. Those are eigenvalues too, of the band beside a diagonal of zeros.
//
// A team of p.team finds one value, by counting the eigenvalues below points that its members
// share out. The points are numbered in their order as floats, and each round settles p.digit_bits
// of that number. So a tiny value gets as many right bits as a large one.

#define TOP_BIT ((WRAPPING)1 << (BITS - 1))

INLINE T point_numbered(WRAPPING number)
{
    const WRAPPING size = number >= TOP_BIT ? number - TOP_BIT : TOP_BIT - number;
    const T point = as_T(LESSER(size, as_WRAPPING((T)0x1p60f)));
    return point < LEAST_NORMAL ? 0.0 : number >= TOP_BIT ? point : -point;
}

// The number of negative pivots of the matrix less `point`.
INLINE index_t count_below(global const T *band, index_t n, bool is_singular, T point)
{
    index_t count = 0;
    T beside = 0.0, pivot = 1.0;
    for (index_t i = 0; i < 2 * n; i += 2 - is_singular) {
        pivot = ((is_singular ? 0.0 : band[i]) - point) - beside * (beside / pivot);
        pivot = fabs(pivot) < LEAST_NORMAL ? (pivot < 0.0 ? -LEAST_NORMAL : LEAST_NORMAL) : pivot;
        count += pivot < 0.0;
        beside = band[i + !is_singular];
    }
    return count;
}

WHOLE_GROUP
kernel void bisect(OPERANDS)
{
    local T shared[join_reals_room];
    const int member = get_local_id(0) & (p.team - 1);
    const index_t task = QUOTIENT(get_global_id(0), p.team), inside = LESSER(task, p.count - 1);
    const index_t matrix = QUOTIENT(inside, p.n), place = inside - matrix * p.n;
    const index_t rank = p.is_singular ? 2 * p.n - 1 - place : place;
    const Cursor origin = ORIGIN, at = locate(origin, &p, 0, matrix);

    WRAPPING found = 0;
    ROLLED
    for (int left = BITS; left > 0; left -= p.digit_bits) {
        const int shift = GREATER(left - p.digit_bits, 0);
        const bool has_point = task < p.count && member + 1 < 1 << (left - shift);
        const T point = point_numbered(found + ((WRAPPING)(member + 1) << shift));
        const index_t below = count_below(at.band, has_point ? p.n : 0, p.is_singular, point);
        const T is_passed = has_point && below <= rank ? 1.0 : 0.0;
        found += (WRAPPING)(int)join_reals(is_passed, shared, member, p.team, 1) << shift;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    const T value = point_numbered(found);
    if (member == 0 && task < p.count)
        ENTRY(values, place, 0) = p.is_singular ? fabs(value) : value;
}
