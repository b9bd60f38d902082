// The CPU loader of a strided matrix. It follows whichever axis is the nearer in memory.

// Packs the whole runs of rows of bytes that adjoin, and returns how deep they go.
INLINE int pack_whole_runs(PackedRow *packed, Cursor corner, const Params *p, int rows, int depth)
{
    if (STEP == 1 || p->a_strides[DEPTH] != 1)
        return 0;
    const int whole = depth / RUN * RUN;
    for (int row = 0; row < rows; row++) {
        global const a_t *from = advance(corner, p, ROWS, row).a;
        ROLLED
        for (index_t k = 0; k < whole; k += RUN) {
            PREFETCH(from + k + 4 * p->a_strides[ROWS]);
            copy_run(packed[row].at + k, from + k, p);
        }
    }
    return whole;
}

INLINE void pack_rows(PackedRow *packed, Cursor matrix, const Params *p, index_t first_row, int rows,
                      index_t first_k, int depth)
{
    const Cursor corner = advance(advance(matrix, p, ROWS, first_row), p, DEPTH, first_k);
    const int first = pack_whole_runs(packed, corner, p, rows, depth);
    const int vectors = (depth - first + LANES - 1) / LANES;
    const bool by_rows = abs(p->a_strides[DEPTH]) <= abs(p->a_strides[ROWS]);
    const index_t ahead = by_rows ? 4 * p->a_strides[ROWS] : LANES * p->a_strides[DEPTH];
    for (int outer = 0; outer < (by_rows ? rows : vectors); outer++) {
        ROLLED
        for (int inner = 0; inner < (by_rows ? vectors : rows); inner++) {
            const int row = by_rows ? outer : inner;
            const int k = first + (by_rows ? inner : outer) * LANES;
            const Cursor at = advance(advance(corner, p, ROWS, row), p, DEPTH, k);
            PREFETCH(at.a + ahead);
            put_lanes(packed[row].at + k, a_convert(a_gather(at.a, p->a_strides[DEPTH], depth - k)), p);
        }
    }
}
