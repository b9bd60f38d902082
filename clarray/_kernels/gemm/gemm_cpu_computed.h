// The CPU loader of a matrix that is computed from other arrays, a row at a time.

INLINE void pack_rows(PackedRow *packed, Cursor matrix, const Params *p, index_t first_row, int rows,
                      index_t first_k, int depth)
{
    Cursor line = advance(advance(matrix, p, ROWS, first_row), p, DEPTH, first_k);
    ROLLED
    for (int row = 0; row < rows; row++, line = advance(line, p, ROWS, 1)) {
        Cursor at = line;
        int k = 0;
        ROLLED
        for (; k + LANES <= depth; k += LANES, at = advance(at, p, DEPTH, LANES)) {
            PREFETCH(at.a + 4 * p->a_strides[ROWS]);
            put_lanes(packed[row].at + k, a_compute(at, DEPTH, LANES), p);
        }
        if (k < depth)
            put_lanes(packed[row].at + k, a_compute(at, DEPTH, depth - k), p);
    }
}
