// A work-item computes whole tiles of at most TILE_COLUMNS, and as many elements as TILE_ROWS such
// rows. For each TILE_DEPTH of the sum it packs b into a private block, and then a, p.slab rows at a
// time, and sweeps a ITEM_ROWS x ITEM_COLUMNS block of registers over them. What stays in the
// first-level cache is a thin slab while the panels of b pass by, or else a panel.
// `pack_rows`, which fills a's block, comes from a loader: gemm_cpu_matrix.h or conv_cpu.h.
// A multiply-add takes STEP places of the depth: one, or two with gemm_cpu_pairs.h.

#define PANEL_COLUMNS (ITEM_COLUMNS * LANES)

typedef acc_lanes Panel[TILE_DEPTH / STEP][ITEM_COLUMNS];
typedef acc_lanes PanelRow[ITEM_COLUMNS];

// One vector of a panel, from the first of the `depth` rows that are left.
INLINE acc_lanes read_step(Cursor at, const Params *p, int columns, int depth)
{
    const acc_lanes first = b_convert(b_gather(at.b, p->b_strides[COLUMNS], columns));
#if STEP == 2
    if (depth == 1)
        return join_pairs(first, 0);
    const Cursor next = advance(at, p, DEPTH, 1);
    return join_pairs(first, b_convert(b_gather(next.b, p->b_strides[COLUMNS], columns)));
#else
    return first;
#endif
}

// Packs the whole panels of a b whose columns adjoin, and returns how many vectors wide they are.
INLINE int pack_whole_panels(Panel *panels, Cursor corner, const Params *p, int columns, int depth)
{
    if (STEP > 1 || p->b_strides[COLUMNS] != 1)
        return 0;
    const int whole = columns / PANEL_COLUMNS;
    for (int step = 0; step < (whole ? depth : 0); step++) {
        global const b_t *from = advance(corner, p, DEPTH, step).b;
        ROLLED
        for (int panel = 0; panel < whole; panel++) {
            UNROLLED
            for (int vector = 0; vector < ITEM_COLUMNS; vector++, from += LANES) {
                PREFETCH(from + 8 * p->b_strides[DEPTH]);
                panels[panel][step][vector] = b_convert(b_load_lanes(from));
            }
        }
    }
    return whole * ITEM_COLUMNS;
}

// Columns past the edge repeat the last.
INLINE void pack_columns(Panel *panels, Cursor corner, const Params *p, int columns, int depth)
{
    const int first = pack_whole_panels(panels, corner, p, columns, depth);
    const int vectors = (columns + PANEL_COLUMNS - 1) / PANEL_COLUMNS * ITEM_COLUMNS - first;
    const int steps = (depth + STEP - 1) / STEP;
    // The rest follows whichever of b's axes is the nearer in memory, unless it is one panel.
    const bool by_rows = abs(p->b_strides[COLUMNS]) <= abs(p->b_strides[DEPTH]) && vectors > ITEM_COLUMNS;
    const index_t ahead = by_rows ? 4 * p->b_strides[DEPTH] : LANES * p->b_strides[COLUMNS];
    for (int outer = 0; outer < (by_rows ? steps : vectors); outer++) {
        ROLLED
        for (int inner = 0; inner < (by_rows ? vectors : steps); inner++) {
            const uint step = by_rows ? outer : inner;
            const uint vector = first + (by_rows ? inner : outer);
            const int column = LESSER((int)vector * LANES, columns - 1);
            const Cursor at = advance(advance(corner, p, DEPTH, step * STEP), p, COLUMNS, column);
            PREFETCH(at.b + ahead);
            panels[vector / ITEM_COLUMNS][step][vector % ITEM_COLUMNS] =
                read_step(at, p, columns - column, depth - step * STEP);
        }
    }
}

// Fills a's block with zeros up to whole strips and whole steps.
INLINE void pad_rows(PackedRow *packed, int rows, int depth)
{
    for (int row = 0; depth % STEP && row < rows; row++)
        packed[row][depth] = 0;
    for (int row = rows; row % ITEM_ROWS; row++) {
        for (int k = 0; k < depth + depth % STEP; k++)
            packed[row][k] = 0;
    }
}

#define FOR_EACH_REGISTER(row, vector) \
    UNROLLED \
    for (int row = 0; row < ITEM_ROWS; row++) \
        UNROLLED \
        for (int vector = 0; vector < ITEM_COLUMNS; vector++)

INLINE void multiply_strip(const PackedRow *strip, const Panel panel, int depth, bool is_first,
                           PanelRow *sums)
{
    acc_lanes block[ITEM_ROWS][ITEM_COLUMNS];
    FOR_EACH_REGISTER(row, vector)
        block[row][vector] = 0;
    // Unrolled, sums of integers get regrouped, and no longer fit the registers.
#if STEP == 2
    ROLLED
#else
    _Pragma("unroll 4")
#endif
    for (index_t step = 0; step < (depth + STEP - 1) / STEP; step++) {
        FOR_EACH_REGISTER(row, vector) {
            const acc_lanes factor = (acc_lanes)(((const Factor *)strip[row])[step].all);
            block[row][vector] = MULTIPLY_ADD(factor, panel[step][vector], block[row][vector]);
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

INLINE void store_slab(Tile tile, const Params *p, int top, int height, int columns,
                       const PanelRow *sums)
{
    for (int row = 0; row < height; row++) {
        ROLLED
        for (uint vector = 0; vector * LANES < columns; vector++) {
            const PanelRow *panel = sums + vector / ITEM_COLUMNS * p->tile_size[ROWS];
            const acc_lanes done = panel[row][vector % ITEM_COLUMNS];
            store_sums(tile.matrix, p, tile.row + top + row, tile.column + vector * LANES, done);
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
            for (int top = 0; top < rows; top += p.slab) {
                const int height = LESSER(rows - top, p.slab);
                // Sums that take one turn are stored at once, so every slab can use the same place.
                PanelRow *slab_sums = sums + (depth < p.shape[DEPTH] ? top : 0);
                pack_rows(packed, tile.matrix, &p, tile.row + top, height, k, depth);
                pad_rows(packed, height, depth);
                for (int panel = 0; panel * PANEL_COLUMNS < columns; panel++) {
                    PanelRow *panel_sums = slab_sums + panel * p.tile_size[ROWS];
                    for (int row = 0; row < height; row += ITEM_ROWS)
                        multiply_strip(packed + row, panels[panel], depth, k == 0, panel_sums + row);
                }
                if (k + depth == p.shape[DEPTH])
                    store_slab(tile, &p, top, height, columns, slab_sums);
            }
        }
    }
}
