// SUMS totals that a team adds up together. After this file come its joins, `join_sums` for these
// and `join_reals` for one real number.

typedef struct {
    T each[SUMS];
} Sums;

INLINE Sums no_sums(void)
{
    Sums zeros;
    FOR_EACH(j, SUMS)
        zeros.each[j] = (T)(0.0);
    return zeros;
}

INLINE Sums added(Sums a, Sums b)
{
    FOR_EACH(j, SUMS)
        a.each[j] += b.each[j];
    return a;
}
