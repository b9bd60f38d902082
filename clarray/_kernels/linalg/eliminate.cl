// Gaussian elimination of the matrices `a`, whose order p.n is at most ORDER, in registers.
//
// If SOLVES, `out` gets the solutions for the p.columns of `sides`, or the inverse if p.inverts, and
// a singular matrix sets the one `status`. A task is then ORDER columns, and a matrix has p.parts of
// them. If not, `out` and `status` get what factor.cl would give. A work-item takes p.share
// consecutive tasks of p.count.

// A row has its entries of `a`, and after them those of the sides.
#define ENTRIES (ORDER * (1 + SOLVES))
#define FOR_EACH_WITHIN(index, first, end) FOR_EACH(index, ORDER) if (index >= (first) && index < (end))

// Swaps the row with the largest entry of column `k` into row `k`, and returns where it was.
// A NaN wins, so that it reaches the result.
INLINE int take_pivot(T rows[ORDER][ENTRIES], int k, int n)
{
    int chosen = k;
    PART best = 0.0;
    FOR_EACH_WITHIN(i, k, n) {
        const PART size = pivot_size(rows[i][k]);
        const bool wins = size > best || size != size;
        best = wins ? size : best;
        chosen = wins ? i : chosen;
    }
    FOR_EACH_WITHIN(i, k + 1, n) {
        FOR_EACH(j, ENTRIES) {
            const T held = rows[k][j];
            rows[k][j] = i == chosen ? rows[i][j] : held;
            rows[i][j] = i == chosen ? held : rows[i][j];
        }
    }
    return chosen;
}

INLINE void clear_below(T rows[ORDER][ENTRIES], int k, int n)
{
    FOR_EACH_WITHIN(i, k + 1, n) {
        rows[i][k] = quotient(rows[i][k], rows[k][k]);
        FOR_EACH(j, ENTRIES) {
            if (j > k)
                rows[i][j] -= product(rows[i][k], rows[k][j]);
        }
    }
}

kernel void eliminate(OPERANDS)
{
    const Cursor origin = ORIGIN;
    const index_t first = (index_t)get_global_id(0) * p.share;
    ROLLED
    for (index_t task = first; task < LESSER(first + p.share, p.count); task++) {
        const index_t matrix = QUOTIENT(task, p.parts);
        const index_t column = (task - matrix * p.parts) * ORDER;
        const int columns = LESSER(p.columns - column, ORDER);
        const Cursor at = locate(origin, &p, 0, matrix);
        T rows[ORDER][ENTRIES];
        FOR_EACH(i, ORDER) {
            FOR_EACH(j, ORDER) {
                rows[i][j] = i < p.n && j < p.n ? ENTRY(a, i, j) : (T)(0.0);
#if SOLVES
                const bool is_given = i < p.n && j < columns && !p.inverts;
                rows[i][ORDER + j] = is_given ? ENTRY(sides, i, column + j) : from_real((PART)(i == j));
#endif
            }
        }

        FOR_EACH_WITHIN(k, 0, p.n) {
            const int chosen = take_pivot(rows, k, p.n);
            if (!SOLVES)
                at.status[k] = chosen;
            if (largest_part(rows[k][k]) != 0.0)
                clear_below(rows, k, p.n);
            else if (SOLVES)
                atomic_or(at.status, 1);
        }

#if SOLVES
        FOR_EACH_WITHIN(turn, ORDER - p.n, ORDER) {
            const int i = ORDER - 1 - turn;
            FOR_EACH_WITHIN(c, 0, columns) {
                FOR_EACH_WITHIN(j, i + 1, p.n)
                    rows[i][ORDER + c] -= product(rows[i][j], rows[j][ORDER + c]);
                rows[i][ORDER + c] = quotient(rows[i][ORDER + c], rows[i][i]);
            }
        }
#endif
        FOR_EACH_WITHIN(i, 0, p.n) {
            FOR_EACH_WITHIN(c, 0, columns)
                ENTRY(out, i, column + c) = rows[i][ENTRIES - ORDER + c];
        }
    }
}
