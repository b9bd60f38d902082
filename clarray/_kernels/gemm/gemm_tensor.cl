// The product on tensor cores. A work-group computes one TILE_ROWS x TILE_COLUMNS tile, and each
// warp ITEM_ROWS x ITEM_COLUMNS of it, in blocks of 16 x 8; if WARPGROUPS, four warps multiply as
// one. Slabs 128 bytes deep circle through STAGES places in local memory, AHEAD of the one in use.
//
// Tensor cores multiply codes as they are stored. If CENTRES, the zero points are taken out
// afterwards: sum (a - za)(b - zb) = sum ab - zb sum a - za sum b + depth za zb. The sums of b's
// columns come ready, in `column_sums`.

#define BLOCKS_DOWN (ITEM_ROWS / 16)
#define BLOCKS_ACROSS (ITEM_COLUMNS / 8)
#define STAGE_BYTES ((TILE_ROWS + TILE_COLUMNS) * 128)
#define B_SLAB (TILE_ROWS * 128)

typedef struct {
    acc_value blocks[BLOCKS_DOWN][BLOCKS_ACROSS][4];
    // This work-item's quarter of the sums of its warp's rows of a.
    uint rows[BLOCKS_DOWN][2];
} Sums;

// A warp's place in the tile.
typedef struct {
    uint row;
    uint column;
} Place;

INLINE void multiply_step(Sums *sums, uint stage, Place place, int step)
{
    uint a[BLOCKS_DOWN][4];
    if (CENTRES || !WARPGROUPS) {
        FOR_EACH(down, BLOCKS_DOWN)
            a_fragment(a[down], stage, place.row + down * 16, step);
    }
#if !WARPGROUPS
    uint b[BLOCKS_ACROSS * 2];
    FOR_EACH(pair, BLOCKS_ACROSS / 2)
        b_fragment(b + pair * 4, stage + B_SLAB, place.column + pair * 16, step);
    FOR_EACH(down, BLOCKS_DOWN) {
        FOR_EACH(across, BLOCKS_ACROSS)
            multiply_fragments(sums->blocks[down][across], a[down], b + across * 2);
    }
#endif
#if CENTRES
    FOR_EACH(down, BLOCKS_DOWN) {
        FOR_EACH(word, 4)
            sums->rows[down][word % 2] = add_bytes(sums->rows[down][word % 2], a[down][word], (a_t)-1 < 0);
    }
#endif
}

// Leaves the tile's sums in `memory`, less the rows' terms.
INLINE void spread_sums(local acc_value *memory, const Sums *sums, Place place, const Params *p, uint depth)
{
    const uint lane = get_local_id(0) % 32;
    local acc_value *corner = memory + (place.row + lane / 4) * SUMS_PITCH + place.column + lane % 4 * 2;
    FOR_EACH(down, BLOCKS_DOWN) {
        FOR_EACH(lower, 2) {
#if CENTRES
            const uint term = p->b_zero * (add_quarters(sums->rows[down][lower]) - depth * p->a_zero);
#endif
            FOR_EACH(column, BLOCKS_ACROSS * 2) {
                acc_value sum = sums->blocks[down][column / 2][lower * 2 + column % 2];
#if CENTRES
                sum = (uint)sum - term;
#endif
                corner[(down * 16 + lower * 8) * SUMS_PITCH + column / 2 * 8 + column % 2] = sum;
            }
        }
    }
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void gemm(OPERANDS)
{
    local acc_value memory[GREATER(STAGES * STAGE_BYTES / 4, (TILE_ROWS + 1) * SUMS_PITCH)]
        __attribute__((aligned(1024)));
    const uint stages = local_address(memory);
    const uint last_stage = stages + (STAGES - 1) * STAGE_BYTES;
    const Cursor origin = ORIGIN;
    const Share tile = find_share(origin, &p);
    const uint warp = get_local_id(0) / 32;
    const Place place = {
        warp / (TILE_COLUMNS / ITEM_COLUMNS) * ITEM_ROWS,
        warp % (TILE_COLUMNS / ITEM_COLUMNS) * ITEM_COLUMNS,
    };

    a_loader a_source = a_open(&tile, &p, tile.row);
    b_loader b_source = b_open(&tile, &p, tile.column);
#if CENTRES
    const index_t column = LESSER(tile.column + (index_t)get_local_id(0), p.shape[COLUMNS] - 1);
    const uint column_sum = tile.part == 0 ? *advance(tile.matrix, &p, COLUMNS, column).column_sums : 0;
#endif
    Sums sums = {0};
    FOR_EACH(stage, AHEAD) {
        a_fetch(&a_source, &p, tile.depth - stage * TILE_DEPTH, stages + stage * STAGE_BYTES);
        b_fetch(&b_source, &p, tile.depth - stage * TILE_DEPTH, stages + stage * STAGE_BYTES + B_SLAB);
        close_copy_group();
    }
    uint current = stages;
    uint spent = stages + AHEAD * STAGE_BYTES;
    // Given a way around this loop, the assembler would wait for each product before the next.
    index_t left = tile.depth;
    ROLLED
    do {
        await_oldest_copies();
#if WARPGROUPS
        publish_copies();
        barrier(CLK_LOCAL_MEM_FENCE);
        open_products(sums.blocks[0]);
        FOR_EACH(step, 4) {
            const ulong a = describe_slab(a_corner(current, warp / 4 * 64, step));
            start_product(sums.blocks[0], a, describe_slab(b_corner(current + B_SLAB, 0, step)));
        }
        close_products();
#else
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
        // The copies are started between products, which hide their address arithmetic.
        multiply_step(&sums, current, place, 0);
        a_fetch(&a_source, &p, left - AHEAD * TILE_DEPTH, spent);
        multiply_step(&sums, current, place, 1);
        b_fetch(&b_source, &p, left - AHEAD * TILE_DEPTH, spent + B_SLAB);
        close_copy_group();
        multiply_step(&sums, current, place, 2);
        multiply_step(&sums, current, place, 3);
#if WARPGROUPS
        await_older_products();
#endif
        spent = spent == last_stage ? stages : spent + STAGE_BYTES;
        current = current == last_stage ? stages : current + STAGE_BYTES;
        left -= TILE_DEPTH;
    } while (left > 0);
#if WARPGROUPS
    await_all_products(sums.blocks[0]);
#endif

    await_all_copies();
    barrier(CLK_LOCAL_MEM_FENCE);
    spread_sums(memory, &sums, place, &p, tile.depth);
#if CENTRES
    if (get_local_id(0) < TILE_COLUMNS)
        memory[TILE_ROWS * SUMS_PITCH + get_local_id(0)] = -(uint)p.a_zero * column_sum;
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    store_tile(memory, &tile, &p);
}
