// A work-group computes one TILE_ROWS x TILE_COLUMNS tile, and each work-item ITEM_ROWS x
// ITEM_COLUMNS of it in registers, as vectors spread evenly over the tile. The operands pass
// through local memory in slabs of TILE_DEPTH: while one is multiplied, the next is on its way.

#define ROW_VECTORS (ITEM_ROWS / LANES)
#define COLUMN_VECTORS (ITEM_COLUMNS / LANES)
#define ITEMS_DOWN (TILE_ROWS / ITEM_ROWS)
#define ITEMS_ACROSS (TILE_COLUMNS / ITEM_COLUMNS)

#define FOR_EACH_REGISTER(row, vector) \
    UNROLLED \
    for (int row = 0; row < ITEM_ROWS; row++) \
        UNROLLED \
        for (int vector = 0; vector < COLUMN_VECTORS; vector++)

INLINE void multiply_slabs(local const a_slab *a, local const b_slab *b, int down, int across,
                           acc_lanes sums[ITEM_ROWS][COLUMN_VECTORS])
{
    UNROLLED
    for (int k = 0; k < TILE_DEPTH; k++) {
        Lanes factors[ROW_VECTORS];
        acc_lanes columns[COLUMN_VECTORS];
        UNROLLED
        for (int vector = 0; vector < ROW_VECTORS; vector++)
            factors[vector].all = a->vectors[k][down + vector * ITEMS_DOWN];
        UNROLLED
        for (int vector = 0; vector < COLUMN_VECTORS; vector++)
            columns[vector] = b->vectors[k][across + vector * ITEMS_ACROSS];
        FOR_EACH_REGISTER(row, vector) {
            const acc_lanes factor = (acc_lanes)(factors[row / LANES].each[row % LANES]);
            sums[row][vector] = multiply_add(factor, columns[vector], sums[row][vector]);
        }
    }
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void gemm(OPERANDS)
{
    local a_slab a_slabs[2];
    local b_slab b_slabs[2];
    const Cursor origin = ORIGIN;
    const Share tile = find_share(origin, &p);
    // Each 32 work-items form a patch 4 down and 8 across, which reads the fewest distinct vectors.
    const uint item = get_local_id(0);
    const int across = item / 32 % (ITEMS_ACROSS / 8) * 8 + item % 8;
    const int down = item / 32 / (ITEMS_ACROSS / 8) * 4 + item % 32 / 8;

    a_loader a_source = a_open(&tile, &p, tile.row);
    b_loader b_source = b_open(&tile, &p, tile.column);
    acc_lanes a_carried[a_share];
    acc_lanes b_carried[b_share];
    acc_lanes sums[ITEM_ROWS][COLUMN_VECTORS];
    FOR_EACH_REGISTER(row, vector)
        sums[row][vector] = 0;

    a_fetch(&a_source, &p, tile.depth, a_carried);
    b_fetch(&b_source, &p, tile.depth, b_carried);
    int stage = 0;
    ROLLED
    for (index_t left = tile.depth; left > 0; left -= TILE_DEPTH) {
        a_stash(&a_slabs[stage], a_carried);
        b_stash(&b_slabs[stage], b_carried);
        barrier(CLK_LOCAL_MEM_FENCE);
        a_fetch(&a_source, &p, left - TILE_DEPTH, a_carried);
        b_fetch(&b_source, &p, left - TILE_DEPTH, b_carried);
        multiply_slabs(&a_slabs[stage], &b_slabs[stage], down, across, sums);
        stage ^= 1;
    }

    FOR_EACH_REGISTER(index, vector) {
        const index_t row = tile.row + (down + index / LANES * ITEMS_DOWN) * LANES + index % LANES;
        const index_t column = tile.column + (across + vector * ITEMS_ACROSS) * LANES;
        if (row >= p.shape[ROWS] || column >= p.shape[COLUMNS])
            continue;
        if (p.parts > 1)
            store_part(&tile, &p, row, column, sums[index][vector]);
        else
            store_sums(tile.matrix, &p, row, column, sums[index][vector]);
    }
}
