// Solves in place for the p.columns of `out`, with triangles of `a`, whose order is p.n. If
// p.is_lu, those are LU factors with their `pivots`. If not, it is the lower one, with ones on its
// diagonal if p.is_unit. A zero on a diagonal sets `failed`.
//
// A task is SPAN columns, and a matrix has p.parts of them. A work-item takes p.share consecutive
// tasks of p.count: many on a CPU, and one on a GPU, where neighbours so take neighbouring columns.

// A task that runs out of columns repeats the last.
#define OWN(row, c) ENTRY(out, row, SPAN == 1 ? column : LESSER(column + (c), p.columns - 1))
#define SUBTRACT_ROWS(from, end) \
    for (int j = from; j < (end); j++) \
        FOR_EACH(c, SPAN) \
            values[c] -= product(ENTRY(a, i, j), OWN(j, c));

INLINE T over_diagonal(T value, T diagonal, global int *failed)
{
    if (largest_part(diagonal) == 0.0)
        atomic_or(failed, 1);
    return quotient(value, diagonal);
}

kernel void substitute(OPERANDS)
{
    const Cursor origin = ORIGIN;
    const index_t first = (index_t)get_global_id(0) * p.share;
    for (index_t task = first; task < LESSER(first + p.share, p.count); task++) {
        const index_t matrix = QUOTIENT(task, p.parts), column = (task - matrix * p.parts) * SPAN;
        const Cursor at = locate(origin, &p, 0, matrix);
        T values[SPAN];
        for (int i = 0; i < p.n; i++) {
            const int row = p.is_lu ? at.pivots[i] : i;
            FOR_EACH(c, SPAN)
                values[c] = OWN(row, c);
            FOR_EACH(c, SPAN)
                OWN(row, c) = OWN(i, c);
            SUBTRACT_ROWS(0, i)
            FOR_EACH(c, SPAN)
                OWN(i, c) =
                    p.is_unit ? values[c] : over_diagonal(values[c], ENTRY(a, i, i), at.failed);
        }
        for (int i = p.is_lu ? p.n - 1 : -1; i >= 0; i--) {
            FOR_EACH(c, SPAN)
                values[c] = OWN(i, c);
            SUBTRACT_ROWS(i + 1, p.n)
            FOR_EACH(c, SPAN)
                OWN(i, c) = over_diagonal(values[c], ENTRY(a, i, i), at.failed);
        }
    }
}
