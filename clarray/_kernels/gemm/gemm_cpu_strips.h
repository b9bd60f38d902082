// A strip of a times a panel of b, in a block of vector registers.

#define FOR_EACH_REGISTER(row, vector) \
    UNROLLED \
    for (int row = 0; row < ITEM_ROWS; row++) \
        UNROLLED \
        for (int vector = 0; vector < ITEM_COLUMNS; vector++) \
            if (row < height && vector < vectors)

// Takes `height` rows of a strip and `vectors` of a panel, numbers that must be known at build time.
INLINE void multiply_strip(Strip strip, int height, const Panel *panel, Steps steps, int vectors,
                           int depth, bool is_first, PanelRow *sums)
{
    acc_lanes block[ITEM_ROWS][ITEM_COLUMNS];
    FOR_EACH_REGISTER(row, vector)
        block[row][vector] = START(strip, row, panel, vector);
    // Unrolled, sums of integers get regrouped, and no longer fit the registers.
#if STEP == 2
    ROLLED
#else
    _Pragma("unroll 4")
#endif
    for (index_t step = 0; step < (depth + STEP - 1) / STEP; step++) {
        FOR_EACH_REGISTER(row, vector) {
            const acc_lanes factor = factor_in(&strip, row, step);
            block[row][vector] = multiply_step(factor, vector_of(steps, step, vector), block[row][vector]);
        }
#if READS_B_IN_PLACE
        // Or else the loads of four steps are made first, and crowd the sums out of the registers.
        __asm__ volatile("" ::: "memory");
#endif
    }
    if (is_first) {
        FOR_EACH_REGISTER(row, vector)
            sums[row][vector] = block[row][vector];
    } else {
        FOR_EACH_REGISTER(row, vector)
            sums[row][vector] = add(sums[row][vector], block[row][vector]);
    }
}
