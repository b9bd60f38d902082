// Solves in place for the p.columns of `out`, with triangles of `a`, whose order is p.n. If p.is_lu,
// those are LU factors with their `pivots`. If not, it is the lower one, with ones on its diagonal if
// p.is_unit. A zero on a diagonal sets `failed`.
//
// A work-item takes p.share consecutive columns of p.count: many on a CPU, and one on a GPU, where
// neighbouring work-items so take neighbouring columns.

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
        const index_t matrix = QUOTIENT(task, p.columns), column = task - matrix * p.columns;
        const Cursor at = locate(origin, &p, 0, matrix);
        for (int i = 0; i < p.n; i++) {
            const int row = p.is_lu ? at.pivots[i] : i;
            T value = ENTRY(out, row, column);
            ENTRY(out, row, column) = ENTRY(out, i, column);
            for (int j = 0; j < i; j++)
                value -= product(ENTRY(a, i, j), ENTRY(out, j, column));
            ENTRY(out, i, column) =
                p.is_unit ? value : over_diagonal(value, ENTRY(a, i, i), at.failed);
        }
        for (int i = p.is_lu ? p.n - 1 : -1; i >= 0; i--) {
            T value = ENTRY(out, i, column);
            for (int j = i + 1; j < p.n; j++)
                value -= product(ENTRY(a, i, j), ENTRY(out, j, column));
            ENTRY(out, i, column) = over_diagonal(value, ENTRY(a, i, i), at.failed);
        }
    }
}
