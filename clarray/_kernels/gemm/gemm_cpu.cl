// A work-item computes whole tiles of at most TILE_COLUMNS, and as many elements as TILE_ROWS such
// rows. For each TILE_DEPTH of the sum it packs b into a private block, and then a, p.slab rows at a
// time, and sweeps a ITEM_ROWS x ITEM_COLUMNS block of registers over them. What stays in the
// first-level cache is a thin slab while the panels of b pass by, or else a panel.
// `pack_rows`, which fills a's block, comes from a loader: gemm_cpu_matrix.h or conv_cpu.h.
// A multiply-add takes STEP places of the depth: see gemm_cpu_rows.h.

// Fills a's block with zeros up to whole strips and whole steps.
INLINE void pad_rows(PackedRow *packed, const Params *p, int rows, int depth)
{
    ROLLED
    for (int row = 0; STEP > 1 && depth % RUN && row < rows; row++)
        clear_run(packed[row].at + depth, p);
    for (int row = rows; row % ITEM_ROWS; row++) {
        ROLLED
        for (int k = 0; k < depth; k += RUN)
            clear_run(packed[row].at + k, p);
    }
}

#if STEP == 4
// What the zero points take off the sums: see gemm_cpu_quads.h.
INLINE void start_columns(Panel *panels, const Params *p, int columns, int depth)
{
    const int steps = packed_zero ? (depth + STEP - 1) / STEP : 0;
    const acc_lanes zeros = IN_EACH_BYTE(packed_zero);
    for (Panel *panel = panels; columns > 0; panel++, columns -= PANEL_COLUMNS) {
        PanelRow sums = {0};
        ROLLED
        for (int step = 0; step < steps; step++) {
            UNROLLED
            for (int vector = 0; vector < ITEM_COLUMNS; vector++)
                sums[vector] = multiply_step(zeros, panel->steps[step][vector], sums[vector]);
        }
        UNROLLED
        for (int vector = 0; vector < ITEM_COLUMNS; vector++)
            panel->start[vector] = -sums[vector];
    }
}

INLINE void start_rows(PackedRow *packed, const Params *p, int rows, int depth)
{
    if (!b_packed_zero) {
        ROLLED
        for (int row = 0; row < rows || row % ITEM_ROWS; row++)
            packed[row].start = 0;
        return;
    }
    const int runs = (depth + RUN - 1) / RUN;
    for (PackedRow *strip = packed; strip < packed + rows; strip += ITEM_ROWS) {
        acc_lanes sums[ITEM_ROWS] = {0};
        ROLLED
        for (int run = 0; run < runs; run++) {
            UNROLLED
            for (int row = 0; row < ITEM_ROWS; row++) {
                const acc_lanes quads = ((const Factors *)strip[row].at)[run].all;
                sums[row] = multiply_step(quads, IN_EACH_BYTE(1), sums[row]);
            }
        }
        UNROLLED
        for (int row = 0; row < ITEM_ROWS; row++)
            strip[row].start = (runs * RUN * packed_zero - sum_of_lanes(sums[row])) * b_packed_zero;
    }
}

#define START(row, panel, vector) ((panel)->start[vector] + (row).start)
#else
#define START(row, panel, vector) 0
#endif

#define FOR_EACH_REGISTER(row, vector) \
    UNROLLED \
    for (int row = 0; row < ITEM_ROWS; row++) \
        UNROLLED \
        for (int vector = 0; vector < ITEM_COLUMNS; vector++)

INLINE void multiply_strip(const PackedRow *strip, const Panel *panel, const Params *p, int depth,
                           bool is_first, PanelRow *sums)
{
    acc_lanes block[ITEM_ROWS][ITEM_COLUMNS];
    FOR_EACH_REGISTER(row, vector)
        block[row][vector] = START(strip[row], panel, vector);
    // Unrolled, sums of integers get regrouped, and no longer fit the registers.
#if STEP == 2
    ROLLED
#else
    _Pragma("unroll 4")
#endif
    for (index_t step = 0; step < (depth + STEP - 1) / STEP; step++) {
        FOR_EACH_REGISTER(row, vector) {
            const acc_lanes factor = factor_of(strip + row, step);
            block[row][vector] = multiply_step(factor, panel->steps[step][vector], block[row][vector]);
        }
    }
    if (is_first) {
        FOR_EACH_REGISTER(row, vector)
            sums[row][vector] = block[row][vector];
    } else {
        FOR_EACH_REGISTER(row, vector)
            sums[row][vector] = add(sums[row][vector], block[row][vector]);
    }
}

#ifdef BY_COLUMNS
// Stores one whole vector in each of some rows. The arrays in BY_COLUMNS are the same in every row, so
// the compiler can work out once what depends on them alone, such as the masks of a rescale.
INLINE void store_down(global out_t *restrict to, Cursor at, const Params *p, int rows,
                       const acc_lanes *sums)
{
#define ADJOINS(name) known.name##_strides[COLUMNS] = 1;
    Params known;
    BY_COLUMNS(ADJOINS)
    ROLLED
    for (int row = 0; row < rows; row++, to += p->out_strides[ROWS])
        out_store_lanes(to, epilogue(at, &known, COLUMNS, LANES, sums[row * ITEM_COLUMNS]));
}
#endif

INLINE const acc_lanes *sums_at(const PanelRow *sums, const Params *p, int row, uint vector)
{
    return &sums[vector / ITEM_COLUMNS * p->tile_size[ROWS] + row][vector % ITEM_COLUMNS];
}

INLINE void store_slab(Tile tile, const Params *p, int top, int height, int columns,
                       const PanelRow *sums)
{
    const index_t first_row = tile.row + top;
    uint whole = 0;
#ifdef BY_COLUMNS
    whole = columns / LANES;
    // More rows at once could all fall in one set of the cache.
    for (int row = 0; row < height; row += 8) {
        Cursor at = advance(advance(tile.matrix, p, ROWS, first_row + row), p, COLUMNS, tile.column);
        ROLLED
        for (uint vector = 0; vector < whole; vector++, at = advance(at, p, COLUMNS, LANES))
            store_down(at.out, at, p, LESSER(height - row, 8), sums_at(sums, p, row, vector));
    }
#endif
    for (int row = 0; row < height; row++) {
        ROLLED
        for (uint vector = whole; vector * LANES < columns; vector++) {
            const acc_lanes done = *sums_at(sums, p, row, vector);
            store_sums(tile.matrix, p, first_row + row, tile.column + vector * LANES, done);
        }
    }
}

// The private blocks must fit a thread's stack, which on Linux can be as small as 2 MB.
CPU_KERNEL(gemm)
{
    PackedRow packed[TILE_ROWS] __attribute__((aligned(64)));
    Panel panels[TILE_COLUMNS / PANEL_COLUMNS] __attribute__((aligned(64)));
    PanelRow sums[TILE_COLUMNS / PANEL_COLUMNS * TILE_ROWS] __attribute__((aligned(64)));
    const Cursor origin = ORIGIN;
    const index_t first = group * p.share;
    for (index_t number = first; number < LESSER(first + p.share, p.count); number++) {
        const Tile tile = find_tile(origin, &p, number);
        const int rows = LESSER(p.shape[ROWS] - tile.row, p.tile_size[ROWS]);
        const int columns = LESSER(p.shape[COLUMNS] - tile.column, p.tile_size[COLUMNS]);
        // A product with no depth still takes one turn, which zeroes the sums.
        for (index_t k = 0; k == 0 || k < p.shape[DEPTH]; k += p.tile_size[DEPTH]) {
            const int depth = LESSER(p.shape[DEPTH] - k, p.tile_size[DEPTH]);
            const Cursor corner = advance(advance(tile.matrix, &p, DEPTH, k), &p, COLUMNS, tile.column);
            pack_columns(panels, corner, &p, columns, depth);
#if STEP == 4
            start_columns(panels, &p, columns, depth);
#endif
            for (int top = 0; top < rows; top += p.slab) {
                const int height = LESSER(rows - top, p.slab);
                // Sums that take one turn are stored at once, so every slab can use the same place.
                PanelRow *slab_sums = sums + (depth < p.shape[DEPTH] ? top : 0);
                pack_rows(packed, tile.matrix, &p, tile.row + top, height, k, depth);
                pad_rows(packed, &p, height, depth);
#if STEP == 4
                start_rows(packed, &p, height, depth);
#endif
                for (int panel = 0; panel * PANEL_COLUMNS < columns; panel++) {
                    PanelRow *panel_sums = slab_sums + panel * p.tile_size[ROWS];
                    for (int row = 0; row < height; row += ITEM_ROWS)
                        multiply_strip(packed + row, panels + panel, &p, depth, k == 0,
                                       panel_sums + row);
                }
                if (k + depth == p.shape[DEPTH])
                    store_slab(tile, &p, top, height, columns, slab_sums);
            }
        }
    }
}
