// What the kernels for tensor cores share. Their finished sums cross local memory, so that the
// epilogue reads and writes whole rows.

#define SUMS_PITCH (TILE_COLUMNS + 8)
#define ROW_VECTORS (TILE_COLUMNS / LANES)
#define STORES_IN_FLIGHT 8

#define FOR_EACH(index, count) \
    UNROLLED \
    for (int index = 0; index < (count); index++)

#define SPREAD_AT(row) (*(local const acc_lanes *)(sums + (row) * SUMS_PITCH + column))
#define SUMS_AT(row) (CENTRES ? add(SPREAD_AT(row), SPREAD_AT(TILE_ROWS)) : SPREAD_AT(row))

INLINE void store_tile(local const acc_value *sums, const Share *tile, const Params *p)
{
    const int column = get_local_id(0) % ROW_VECTORS * LANES;
    const int last_row = LESSER(p->shape[ROWS] - tile->row, TILE_ROWS) - 1;
    if (tile->column + column >= p->shape[COLUMNS])
        return;
    const Cursor top = advance(advance(tile->matrix, p, ROWS, tile->row), p, COLUMNS, tile->column + column);
    const int step = GROUP / ROW_VECTORS;
    if (p->parts > 1) {
        for (int row = get_local_id(0) / ROW_VECTORS; row <= last_row; row += step)
            store_part(tile, p, tile->row + row, tile->column + column, SUMS_AT(row));
        return;
    }
    ROLLED
    for (int first = get_local_id(0) / ROW_VECTORS; first <= last_row; first += STORES_IN_FLIGHT * step) {
        out_lanes results[STORES_IN_FLIGHT];
        FOR_EACH(turn, STORES_IN_FLIGHT) {
            // A spare turn rereads this work-item's own row, which nobody else writes if out is c.
            const int row = first + turn * step <= last_row ? first + turn * step : first;
            results[turn] = epilogue(advance(top, p, ROWS, row), p, COLUMNS, LANES, SUMS_AT(row));
        }
        FOR_EACH(turn, STORES_IN_FLIGHT) {
            if (first + turn * step <= last_row)
                out_store_lanes(advance(top, p, ROWS, first + turn * step).out, results[turn]);
        }
    }
}
