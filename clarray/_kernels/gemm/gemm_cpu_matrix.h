// The CPU loader of a strided matrix. It follows whichever axis is the nearer in memory.
INLINE void pack_rows(PackedRow *packed, Cursor matrix, const Params *p, index_t first_row, int rows,
                      index_t first_k, int depth)
{
    const Cursor corner = advance(advance(matrix, p, ROWS, first_row), p, DEPTH, first_k);
    const int vectors = (depth + LANES - 1) / LANES;
    const bool by_rows = abs(p->a_strides[DEPTH]) <= abs(p->a_strides[ROWS]);
    const index_t ahead = by_rows ? 4 * p->a_strides[ROWS] : LANES * p->a_strides[DEPTH];
    for (int outer = 0; outer < (by_rows ? rows : vectors); outer++) {
        ROLLED
        for (int inner = 0; inner < (by_rows ? vectors : rows); inner++) {
            const int row = by_rows ? outer : inner;
            const int k = (by_rows ? inner : outer) * LANES;
            const Cursor at = advance(advance(corner, p, ROWS, row), p, DEPTH, k);
            PREFETCH(at.a + ahead);
            put_lanes(&packed[row][k], a_convert(a_gather(at.a, p->a_strides[DEPTH], depth - k)));
        }
    }
}
