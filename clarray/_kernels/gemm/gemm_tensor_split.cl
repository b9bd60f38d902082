// The float32 product on bfloat16 tensor cores. Each element is the exact sum of a high, a middle
// and a low part of 8 bits, and six of the nine products of parts hold all that float32 does. `a` is
// split in registers; `b` comes as three planes (see gemm_tensor_planes.cl). Four warps multiply 64
// rows as one. A stage is 64 deep: two slabs of a, then one slab of each plane.
//
// Tensor cores round their sums towards zero. So they add up one stage at a time, the leading
// product last, and the stages are added outside them.

#define BLOCKS_ACROSS (TILE_COLUMNS / 8)
#define A_SLAB (TILE_ROWS * 128)
#define B_SLAB (TILE_COLUMNS * 128)
#define STAGE_BYTES (2 * A_SLAB + 3 * B_SLAB)

INLINE void fetch_a(a_loader *loader, const Params *p, index_t depth_left, uint stage)
{
    FOR_EACH(slab, 2)
        a_fetch(loader, p, depth_left - slab * a_slab_depth, stage + slab * A_SLAB);
}

INLINE void fetch_b(b_loader *loader, const Params *p, index_t depth_left, uint stage)
{
    FOR_EACH(part, 3) {
        b_loader plane = *loader;
        plane.next += part * p->plane_stride;
        b_fetch(&plane, p, (depth_left + 7) & -8, stage + 2 * A_SLAB + part * B_SLAB);
    }
    loader->next += TILE_DEPTH;
}

// Reads a warp's 16 rows, 16 deep, as the three parts' fragments.
INLINE void read_parts(uint parts[3][4], uint stage, uint row, int step)
{
    FOR_EACH(eight, 2) {
        uint words[4];
        a_fragment(words, stage + step / 2 * A_SLAB, row, step % 2 * 2 + eight);
        FOR_EACH(lower, 2) {
            uint pairs[3];
            split_pair(pairs, as_float(words[lower]), as_float(words[lower + 2]));
            FOR_EACH(part, 3)
                parts[part][eight * 2 + lower] = pairs[part];
        }
    }
}

INLINE ulong describe_part(uint stage, int part, int step)
{
    return describe_slab(b_corner(stage + 2 * A_SLAB + part * B_SLAB, 0, step));
}

// Moves a stage's sum into the total. What is lost to rounding stays, to start the next stage.
INLINE void carry(float *total, float *sum)
{
    const float before = *total;
    *total = before + *sum;
    *sum -= *total - before;
}

// Parts cannot hold an infinity, and their scale makes large numbers overflow. So each sum that is
// not finite is made again from the whole elements, one at a time, as the portable kernel makes it.
INLINE void remake_sums(float (*totals)[4], const Share *tile, const Params *p, local const float *slab)
{
    const uint lane = get_local_id(0) % 32;
    const uint row = get_local_id(0) / 32 * 16 + lane / 4;
    const int last = LESSER(p->shape[COLUMNS] - tile->column, TILE_COLUMNS) - 1;
    Cursor line = advance(advance(tile->matrix, p, COLUMNS, tile->column), p, DEPTH, tile->first_k);
    a_loader source = a_open(tile, p, tile->row);
    float sums[BLOCKS_ACROSS][4] = {{0}};
    ROLLED
    for (index_t left = tile->depth; left > 0; left -= a_slab_depth) {
        a_fetch(&source, p, left, local_address(slab));
        await_all_copies();
        barrier(CLK_LOCAL_MEM_FENCE);
        ROLLED
        for (int k = 0; k < LESSER(left, a_slab_depth); k++) {
            local const float *upper = slab + row * a_slab_depth + (k ^ row % 8 * 4);
            FOR_EACH(each, BLOCKS_ACROSS * 2) {
                const int column = LESSER(each / 2 * 8 + (int)lane % 4 * 2 + each % 2, last);
                const float factor = whole_b_load(advance(line, p, COLUMNS, column).whole_b);
                FOR_EACH(lower, 2) {
                    float *sum = &sums[each / 2][lower * 2 + each % 2];
                    *sum = fma(upper[lower * 8 * a_slab_depth], factor, *sum);
                }
            }
            line = advance(line, p, DEPTH, 1);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    FOR_EACH(each, BLOCKS_ACROSS * 4) {
        if (!(fabs(totals[each / 4][each % 4]) <= FLT_MAX))
            totals[each / 4][each % 4] = sums[each / 4][each % 4];
    }
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void gemm(OPERANDS)
{
    local float memory[GREATER(STAGES * STAGE_BYTES / 4, TILE_ROWS * SUMS_PITCH)] __attribute__((aligned(1024)));
    const uint stages = local_address(memory);
    const uint last_stage = stages + AHEAD * STAGE_BYTES;
    const Cursor origin = ORIGIN;
    const Share tile = find_share(origin, &p);
    const uint row = get_local_id(0) / 32 * 16;

    a_loader a_source = a_open(&tile, &p, tile.row);
    b_loader b_source = b_open(&tile, &p, tile.column);
    FOR_EACH(stage, AHEAD) {
        fetch_a(&a_source, &p, tile.depth - stage * TILE_DEPTH, stages + stage * STAGE_BYTES);
        fetch_b(&b_source, &p, tile.depth - stage * TILE_DEPTH, stages + stage * STAGE_BYTES);
        close_copy_group();
    }
    float totals[BLOCKS_ACROSS][4] = {{0}};
    float sums[BLOCKS_ACROSS][4] = {{0}};
    uint current = stages;
    uint spent = last_stage;
    ROLLED
    for (index_t left = tile.depth; left > 0; left -= TILE_DEPTH) {
        await_oldest_copies();
        publish_copies();
        barrier(CLK_LOCAL_MEM_FENCE);
        uint a[4][3][4];
        FOR_EACH(step, 4) {
            read_parts(a[step], current, row, step);
            open_products(sums);
            start_product(sums, a[step][2], describe_part(current, 0, step));
            start_product(sums, a[step][0], describe_part(current, 2, step));
            start_product(sums, a[step][1], describe_part(current, 1, step));
            start_product(sums, a[step][1], describe_part(current, 0, step));
            start_product(sums, a[step][0], describe_part(current, 1, step));
            if (step < 3)
                close_products();
            if (step == 0)
                fetch_a(&a_source, &p, left - AHEAD * TILE_DEPTH, spent);
            if (step == 1)
                fetch_b(&b_source, &p, left - AHEAD * TILE_DEPTH, spent);
        }
        FOR_EACH(step, 4)
            start_product(sums, a[step][0], describe_part(current, 0, step));
        close_products();
        close_copy_group();
        await_all_products(sums);
        FOR_EACH(each, BLOCKS_ACROSS * 4)
            carry(&totals[each / 4][each % 4], &sums[each / 4][each % 4]);
        spent = current;
        current = current == last_stage ? stages : current + STAGE_BYTES;
    }

    bool has_failed = false;
    FOR_EACH(each, BLOCKS_ACROSS * 4) {
        totals[each / 4][each % 4] *= 1 / (PART_SCALE * PART_SCALE);
        has_failed |= !(fabs(totals[each / 4][each % 4]) <= FLT_MAX);
    }
    await_all_copies();
    if (any_in_group(has_failed))
        remake_sums(totals, &tile, &p, memory);
    spread_rows(memory, totals, row);
    barrier(CLK_LOCAL_MEM_FENCE);
    store_tile(memory, &tile, &p);
}
