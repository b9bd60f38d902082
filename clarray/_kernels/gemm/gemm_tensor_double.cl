// The product on float64 tensor cores. A work-group computes one TILE_ROWS x TILE_COLUMNS tile, and
// each warp ITEM_ROWS x ITEM_COLUMNS of it. Slabs of TILE_DEPTH circle through STAGES places in local
// memory, and a warp reads the factors of each step while it multiplies those of the step before.
//
// A complex product is a real one of twice the rows and twice the depth: an element x + iy of a
// stands for the rows (x, -y) and (y, x), and an element of b for the column (x, y).

#define BLOCK_ROWS (IS_COMPLEX ? 8 : 16)
#define BLOCKS_DOWN (ITEM_ROWS / BLOCK_ROWS)
#define BLOCKS_ACROSS (ITEM_COLUMNS / 8)
#define STEP_DEPTH (IS_COMPLEX ? 4 : ITEM_DEPTH)
#define STEPS (TILE_DEPTH / STEP_DEPTH)
#define STAGE_BYTES (a_slab_bytes + b_slab_bytes)
#define SUMS_BYTES (TILE_ROWS * SUMS_PITCH * sizeof(acc_value))

typedef struct {
    double blocks[BLOCKS_DOWN][BLOCKS_ACROSS][4];
} Sums;

// This work-item's element of each 8 places of the side and 4 of the depth.
typedef struct {
    wide_value a[ITEM_ROWS / 8][STEP_DEPTH / 4];
    wide_value b[ITEM_COLUMNS / 8][STEP_DEPTH / 4];
} Factors;

INLINE void read_factors(Factors *factors, uint a_first, uint b_first, int step)
{
    FOR_EACH(four, STEP_DEPTH / 4) {
        FOR_EACH(eight, ITEM_COLUMNS / 8)
            factors->b[eight][four] = b_factor(b_first, eight * 8, step * STEP_DEPTH + four * 4);
        FOR_EACH(eight, ITEM_ROWS / 8)
            factors->a[eight][four] = a_factor(a_first, eight * 8, step * STEP_DEPTH + four * 4);
    }
}

INLINE void multiply_factors(Sums *sums, const Factors *factors)
{
    FOR_EACH(down, BLOCKS_DOWN) {
#if IS_COMPLEX
        const double2 left = factors->a[down][0];
        const double a[4] = {left.x, left.y, flip_sign(left.y), left.x};
#else
        double a[ITEM_DEPTH / 2];
        FOR_EACH(each, ITEM_DEPTH / 2)
            a[each] = factors->a[down * 2 + each % 2][each / 2];
#endif
        FOR_EACH(across, BLOCKS_ACROSS) {
#if IS_COMPLEX
            const double b[2] = {factors->b[across][0].x, factors->b[across][0].y};
#else
            const double *b = factors->b[across];
#endif
            multiply_doubles(sums->blocks[down][across], a, b);
        }
    }
}

INLINE void spread_sums(local acc_value *memory, const Sums *sums, uint row, uint column)
{
    const uint lane = get_local_id(0) % 32;
    local acc_value *corner = memory + (row + lane / 4) * SUMS_PITCH + column + lane % 4 * 2;
    FOR_EACH(eight, ITEM_ROWS / 8) {
        FOR_EACH(each, BLOCKS_ACROSS * 2) {
            const double *block = sums->blocks[eight * 8 / BLOCK_ROWS][each / 2];
#if IS_COMPLEX
            const double2 sum = (double2)(block[each % 2], block[2 + each % 2]);
#else
            const double sum = block[eight % 2 * 2 + each % 2];
#endif
            corner[eight * 8 * SUMS_PITCH + each / 2 * 8 + each % 2] = narrowed(sum);
        }
    }
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void gemm(OPERANDS)
{
    local acc_value memory[GREATER(STAGES * STAGE_BYTES, SUMS_BYTES) / sizeof(acc_value)]
        __attribute__((aligned(128)));
    const uint stages = local_address(memory);
    const Cursor origin = ORIGIN;
    const Share tile = find_share(origin, &p);
    const uint warp = get_local_id(0) / 32;
    const uint row = warp / (TILE_COLUMNS / ITEM_COLUMNS) * ITEM_ROWS;
    const uint column = warp % (TILE_COLUMNS / ITEM_COLUMNS) * ITEM_COLUMNS;
    const uint a_first = stages + a_first_place(row);
    const uint b_first = stages + a_slab_bytes + b_first_place(column);

    a_loader a_source = a_open(&tile, &p, tile.row);
    b_loader b_source = b_open(&tile, &p, tile.column);
    FOR_EACH(stage, AHEAD) {
        a_fetch(&a_source, &p, tile.depth - stage * TILE_DEPTH, stages + stage * STAGE_BYTES);
        b_fetch(&b_source, &p, tile.depth - stage * TILE_DEPTH, stages + stage * STAGE_BYTES + a_slab_bytes);
        close_copy_group();
    }
    Sums sums = {0};
    Factors factors[2];
    uint current = 0;
    uint spent = AHEAD * STAGE_BYTES;
    await_oldest_copies();
    barrier(CLK_LOCAL_MEM_FENCE);
    read_factors(&factors[0], a_first, b_first, 0);
    ROLLED
    for (index_t left = tile.depth; left > 0; left -= TILE_DEPTH) {
        FOR_EACH(step, STEPS - 1) {
            read_factors(&factors[(step + 1) % 2], current + a_first, current + b_first, step + 1);
            if (step == 0)
                a_fetch(&a_source, &p, left - AHEAD * TILE_DEPTH, stages + spent);
            if (step == (STEPS - 1) / 2)
                b_fetch(&b_source, &p, left - AHEAD * TILE_DEPTH, stages + spent + a_slab_bytes);
            multiply_factors(&sums, &factors[step % 2]);
        }
        // The last step's products hide the first reads of the next slab.
        close_copy_group();
        await_oldest_copies();
        barrier(CLK_LOCAL_MEM_FENCE);
        spent = current;
        current = current == AHEAD * STAGE_BYTES ? 0 : current + STAGE_BYTES;
        read_factors(&factors[0], current + a_first, current + b_first, 0);
        multiply_factors(&sums, &factors[1]);
    }

    await_all_copies();
    barrier(CLK_LOCAL_MEM_FENCE);
    spread_sums(memory, &sums, row, column);
    barrier(CLK_LOCAL_MEM_FENCE);
    store_tile(memory, &tile, &p);
}
