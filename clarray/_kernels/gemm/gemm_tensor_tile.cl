// Stores a tile whose sums are spread in local memory (see gemm_tensor_sums.cl).

#define STORES_IN_FLIGHT 8

INLINE void store_tile(local const acc_value *sums, const Share *tile, const Params *p)
{
    const int column = get_local_id(0) % ROW_VECTORS * LANES;
    const int last_row = LESSER(p->shape[ROWS] - tile->row, TILE_ROWS) - 1;
    const bool is_spare = GROUP % ROW_VECTORS && get_local_id(0) >= GROUP - GROUP % ROW_VECTORS;
    if (is_spare || tile->column + column >= p->shape[COLUMNS])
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
