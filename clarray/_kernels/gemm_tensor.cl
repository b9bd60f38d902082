// The product on tensor cores. A work-group computes one TILE_ROWS x TILE_COLUMNS tile, and each
// warp ITEM_ROWS x ITEM_COLUMNS of it, in blocks of 16 x 8. Slabs 128 bytes deep circle through
// STAGES places in local memory. The finished sums cross that memory too, so that the epilogue
// reads and writes whole rows.
//
// Tensor cores multiply codes as they are stored. If CENTRES, the zero points are taken out
// afterwards: sum (a - za)(b - zb) = sum ab - zb sum a - za sum b + depth za zb.

#define BLOCKS_DOWN (ITEM_ROWS / 16)
#define BLOCKS_ACROSS (ITEM_COLUMNS / 8)
#define STAGE_BYTES ((TILE_ROWS + TILE_COLUMNS) * 128)
#define B_SLAB (TILE_ROWS * 128)
#define SUMS_PITCH (TILE_COLUMNS + 8)
#define ROW_VECTORS (TILE_COLUMNS / LANES)
#define STORES_IN_FLIGHT 8

#define FOR_EACH(index, count) \
    UNROLLED \
    for (int index = 0; index < (count); index++)

typedef struct {
    acc_value blocks[BLOCKS_DOWN][BLOCKS_ACROSS][4];
    // This work-item's quarter of the sums of its rows of a, and of its columns of b.
    uint rows[BLOCKS_DOWN][2];
    uint columns[BLOCKS_ACROSS];
} Sums;

INLINE void multiply_step(Sums *sums, uint stage, uint row, uint column, int step)
{
    uint a[BLOCKS_DOWN][4];
    uint b[BLOCKS_ACROSS * 2];
    FOR_EACH(down, BLOCKS_DOWN)
        a_fragment(a[down], stage, row + down * 16, step);
    FOR_EACH(pair, BLOCKS_ACROSS / 2)
        b_fragment(b + pair * 4, stage + B_SLAB, column + pair * 16, step);
    FOR_EACH(down, BLOCKS_DOWN) {
        FOR_EACH(across, BLOCKS_ACROSS)
            multiply_fragments(sums->blocks[down][across], a[down], b + across * 2);
    }
#if CENTRES
    FOR_EACH(down, BLOCKS_DOWN) {
        FOR_EACH(word, 4)
            sums->rows[down][word % 2] = add_bytes(sums->rows[down][word % 2], a[down][word], (a_t)-1 < 0);
    }
    FOR_EACH(word, BLOCKS_ACROSS * 2)
        sums->columns[word / 2] = add_bytes(sums->columns[word / 2], b[word], (b_t)-1 < 0);
#endif
}

#if CENTRES
INLINE uint join_quarters(uint quarter)
{
    const int lane = get_local_id(0) % 32;
    const uint pair = quarter + from_lane(quarter, lane ^ 1);
    return pair + from_lane(pair, lane ^ 2);
}

INLINE void centre(Sums *sums, const Params *p, uint depth)
{
    const uint a_zero = p->a_zero;
    const uint b_zero = p->b_zero;
    FOR_EACH(down, BLOCKS_DOWN) {
        FOR_EACH(lower, 2)
            sums->rows[down][lower] = b_zero * (join_quarters(sums->rows[down][lower]) - depth * a_zero);
    }
    FOR_EACH(across, BLOCKS_ACROSS) {
        // Lanes 4n to 4n + 3 hold the sum of column n.
        const uint column = a_zero * join_quarters(sums->columns[across]);
        FOR_EACH(right, 2) {
            const uint mine = from_lane(column, (get_local_id(0) % 4 * 2 + right) * 4);
            FOR_EACH(down, BLOCKS_DOWN) {
                FOR_EACH(lower, 2) {
                    acc_value *sum = &sums->blocks[down][across][lower * 2 + right];
                    *sum = (uint)*sum - mine - sums->rows[down][lower];
                }
            }
        }
    }
}
#endif

#define SUMS_AT(row) (*(local const acc_lanes *)(sums + (row) * SUMS_PITCH + column))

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
            const int row = LESSER(first + turn * step, last_row);
            results[turn] = epilogue(advance(top, p, ROWS, row), p, COLUMNS, LANES, SUMS_AT(row));
        }
        FOR_EACH(turn, STORES_IN_FLIGHT) {
            if (first + turn * step <= last_row)
                out_store_lanes(advance(top, p, ROWS, first + turn * step).out, results[turn]);
        }
    }
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void gemm(OPERANDS)
{
    local acc_value memory[GREATER(STAGES * STAGE_BYTES / 4, TILE_ROWS * SUMS_PITCH)]
        __attribute__((aligned(128)));
    const uint stages = local_address(memory);
    const Cursor origin = ORIGIN;
    const Share tile = find_share(origin, &p);
    const uint warp = get_local_id(0) / 32;
    const uint row = warp / (TILE_COLUMNS / ITEM_COLUMNS) * ITEM_ROWS;
    const uint column = warp % (TILE_COLUMNS / ITEM_COLUMNS) * ITEM_COLUMNS;

    a_loader a_source = a_open(&tile, &p, tile.row);
    b_loader b_source = b_open(&tile, &p, tile.column);
    Sums sums = {0};
    FOR_EACH(stage, STAGES - 1) {
        a_fetch(&a_source, &p, tile.depth - stage * TILE_DEPTH, stages + stage * STAGE_BYTES);
        b_fetch(&b_source, &p, tile.depth - stage * TILE_DEPTH, stages + stage * STAGE_BYTES + B_SLAB);
        close_copy_group();
    }
    uint current = stages;
    uint spent = stages + (STAGES - 1) * STAGE_BYTES;
    ROLLED
    for (index_t left = tile.depth; left > 0; left -= TILE_DEPTH) {
        await_oldest_copies();
        barrier(CLK_LOCAL_MEM_FENCE);
        // The copies are started between products, which hide their address arithmetic.
        multiply_step(&sums, current, row, column, 0);
        a_fetch(&a_source, &p, left - (STAGES - 1) * TILE_DEPTH, spent);
        multiply_step(&sums, current, row, column, 1);
        b_fetch(&b_source, &p, left - (STAGES - 1) * TILE_DEPTH, spent + B_SLAB);
        close_copy_group();
        multiply_step(&sums, current, row, column, 2);
        multiply_step(&sums, current, row, column, 3);
        spent = current;
        current = current == stages + (STAGES - 1) * STAGE_BYTES ? stages : current + STAGE_BYTES;
    }
#if CENTRES
    centre(&sums, &p, tile.depth);
#endif

    await_all_copies();
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint lane = get_local_id(0) % 32;
    local acc_value *corner = memory + (row + lane / 4) * SUMS_PITCH + column + lane % 4 * 2;
    FOR_EACH(down, BLOCKS_DOWN) {
        FOR_EACH(across, BLOCKS_ACROSS) {
            FOR_EACH(place, 4) {
                const int offset = (down * 16 + place / 2 * 8) * SUMS_PITCH + across * 8 + place % 2;
                corner[offset] = sums.blocks[down][across][place];
            }
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    store_tile(memory, &tile, &p);
}
