// The kernels of gemm_tensor_patches.h. Copies are started after the first few taps, whose products
// hide their address arithmetic.

#define EARLY_TAPS (STAGES > 1 ? TAPS / 8 + 1 : TAPS)

#if !KEPT_STEPS

// A work-group does one box. A stage has the patch and then the weights.
#define STAGE_BYTES (A_BYTES + B_BYTES)

INLINE void fetch(const Loader *loader, const Params *p, index_t first, local uchar *stage)
{
    fetch_weights(loader, p, first, local_address(stage) + A_BYTES);
    fetch_patch(loader, p, first, stage);
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void gemm(OPERANDS)
{
    local acc_value memory[GREATER(STAGES * STAGE_BYTES, SUMS_BYTES) / 4] __attribute__((aligned(1024)));
    local uchar *stages = (local uchar *)memory;
    const Cursor origin = ORIGIN;
    const Tile tile = find_tile(origin, &p, get_group_id(0));
    const Box box = find_box(&p, tile.row);
    const Loader loader = open_loader(&tile, &p, box);

    Sums sums = {{{0}}};
    Codes codes = {{0}, 0};
    uint current = 0;
    if (STAGES > 1)
        fetch(&loader, &p, 0, stages);
    ROLLED
    for (index_t first = 0; first < p.channels; first += STEP) {
        // With one stage, other work-groups hide the wait.
        if (STAGES == 1)
            fetch(&loader, &p, first, stages);
        await_all_copies();
        publish_copies();
        barrier(CLK_LOCAL_MEM_FENCE);
        const uint next = (STAGES - 1) * STAGE_BYTES - current;
        const uint patch = local_address(stages) + current;
        start_taps(sums, patch, patch + A_BYTES, 0, EARLY_TAPS);
        if (STAGES > 1 && first + STEP < p.channels)
            fetch(&loader, &p, first + STEP, stages + next);
        if (EARLY_TAPS < TAPS)
            start_taps(sums, patch, patch + A_BYTES, EARLY_TAPS, TAPS);
#if CENTRES
        add_codes(&codes, stages + current);
#endif
        FOR_EACH(down, BLOCKS_DOWN)
            await_all_products(sums[down]);
        if (STAGES == 1)
            barrier(CLK_LOCAL_MEM_FENCE);
        current = next;
    }

    if (STAGES > 1)
        barrier(CLK_LOCAL_MEM_FENCE);
#if CENTRES
    spread_terms((local uint *)memory, &codes, &p);
#endif
    finish_box(memory, sums, &tile, &p, box);
}

#else

// All the weights, KEPT_STEPS of the channels, stay in local memory while a work-group does one box
// after another. Its patches take turns in two stages, and a box's sums use the one that is spent.
#define STAGE_BYTES GREATER(A_BYTES, (SUMS_BYTES + 1023) / 1024 * 1024)

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void gemm(OPERANDS)
{
    local acc_value memory[(2 * STAGE_BYTES + KEPT_STEPS * B_BYTES) / 4] __attribute__((aligned(1024)));
    local uchar *stages = (local uchar *)memory;
    const uint weights = local_address(memory) + 2 * STAGE_BYTES;
    const Tile tile = {ORIGIN, 0, 0};
    Loader loader = open_loader(&tile, &p, find_box(&p, get_group_id(0)));
    fetch_patch(&loader, &p, 0, stages);
    FOR_EACH(step, KEPT_STEPS)
        fetch_weights(&loader, &p, step * STEP, weights + step * B_BYTES);

    uint current = 0;
    ROLLED
    for (index_t number = get_group_id(0); number < p.count; number += p.groups) {
        const index_t next = number + p.groups;
        Sums sums = {{{0}}};
        FOR_EACH(step, KEPT_STEPS) {
            if (KEPT_STEPS == 1 && next < p.count)
                loader = open_loader(&tile, &p, find_box(&p, next));
            await_all_copies();
            publish_copies();
            barrier(CLK_LOCAL_MEM_FENCE);
            const uint patch = local_address(stages) + current;
            current = STAGE_BYTES - current;
            start_taps(sums, patch, weights + step * B_BYTES, 0, EARLY_TAPS);
            if (step + 1 < KEPT_STEPS || next < p.count)
                fetch_patch(&loader, &p, (step + 1) % KEPT_STEPS * STEP, stages + current);
            if (EARLY_TAPS < TAPS)
                start_taps(sums, patch, weights + step * B_BYTES, EARLY_TAPS, TAPS);
            if (step + 2 == KEPT_STEPS && next < p.count)
                loader = open_loader(&tile, &p, find_box(&p, next));
            FOR_EACH(down, BLOCKS_DOWN)
                await_all_products(sums[down]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        finish_box((local acc_value *)(stages + (STAGE_BYTES - current)), sums, &tile, &p, find_box(&p, number));
    }
}

#endif
