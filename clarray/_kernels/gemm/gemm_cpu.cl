// A work-item computes whole tiles of at most TILE_COLUMNS, and as many elements as TILE_ROWS such
// rows. For each TILE_DEPTH of the sum it packs b into a private block, takes a p.slab rows at a
// time, and sweeps a ITEM_ROWS x ITEM_COLUMNS block of registers over them. What stays in the
// first-level cache is a thin slab while the panels of b pass by, or else a panel.
// If there are several p.parts, a tile sums only p.part_depth, and `out` has room for each part's sums.
// A multiply-add takes STEP places of the depth: see gemm_cpu_rows.h.
//
// gemm_cpu_packed.h, gemm_cpu_in_place.h or conv_cpu_patch.h supplies the way to a:
//   Rows, open_tile, open_slab   what is kept of a, and the work at the start of a tile and a slab
//   Strip, strip_at              ITEM_ROWS rows of that slab; those past its end may hold anything
//   factor_in                    one step of one of them, in every lane
// gemm_cpu_strips.h or gemm_cpu_amx.h supplies multiply_strip.

// Asks for what the epilogue will read and write of a block.
INLINE void fetch_block(Cursor at, const Params *p)
{
#define FETCH_LINES(name) \
    UNROLLED \
    for (int column = 0; column < PANEL_COLUMNS; column += 64 / sizeof(name##_t)) \
        PREFETCH_FAR(at.name + column);
    UNROLLED
    for (int row = 0; row < ITEM_ROWS; row++, at = advance(at, p, ROWS, 1)) {
        EPILOGUE_ARRAYS(FETCH_LINES)
    }
}

// Asks for a strip of the next slab of a: the line of cache at `first`, and each `step` from there.
INLINE void fetch_strip(Cursor at, const Params *p, int first, int step, int depth)
{
    const int line = 64 / sizeof(a_t);
    ROLLED
    for (int k = first * line; k < depth; k += step * line) {
        UNROLLED
        for (int row = 0; row < ITEM_ROWS; row++)
            PREFETCH_FAR(advance(at, p, ROWS, p->slab + row).a + k);
    }
}

// The block of b that is packed next, as far as it has not been asked for.
typedef struct {
    global const b_t *at;
    int rows;
} Ahead;

// Asks for some rows of it, so that memory is read while the multiplying goes on.
INLINE void fetch_ahead(Ahead *ahead, const Params *p)
{
    ROLLED
    for (int row = 0; row < p->fetched_rows && ahead->rows > 0; row++, ahead->rows--) {
        ROLLED
        for (int column = 0; column < p->tile_size[COLUMNS]; column += 64 / sizeof(b_t))
            PREFETCH_FAR(ahead->at + column);
        ahead->at += p->b_strides[DEPTH];
    }
}

// `corner` is on the slab's first row, first column and first place of the depth.
INLINE void multiply_slab(const Rows *rows, const Panel *panels, bool is_packed, Cursor corner,
                          const Params *p, int height, int columns, int depth, bool is_first,
                          bool is_last, PanelRow *sums, Ahead *ahead)
{
    const int count = (columns + PANEL_COLUMNS - 1) / PANEL_COLUMNS;
    const bool fetches_blocks = p->fetches_blocks && is_last;
    for (int panel = 0; panel < count; panel++, sums += p->tile_size[ROWS]) {
        const bool is_narrow = columns - panel * PANEL_COLUMNS <= LAST_VECTORS * LANES;
        const Steps steps = steps_of(panels + panel, is_packed, corner.b + panel * PANEL_COLUMNS, p);
        ROLLED
        for (int row = 0, taken; row < height; row += taken) {
            const int left = height - row;
            const bool is_short = left <= SHORT_ROWS || (left > ITEM_ROWS && left <= 2 * SHORT_ROWS);
            taken = SHORT_ROWS < ITEM_ROWS && is_short && !is_narrow ? SHORT_ROWS : ITEM_ROWS;
            if (p->fetches_strips)
                fetch_strip(advance(corner, p, ROWS, row), p, panel, count, depth);
            if (fetches_blocks)
                fetch_block(advance(advance(corner, p, ROWS, row), p, COLUMNS, panel * PANEL_COLUMNS), p);
            fetch_ahead(ahead, p);
            const Strip strip = strip_at(rows, p, row);
            if (LAST_VECTORS < ITEM_COLUMNS && is_narrow)
                multiply_strip(strip, ITEM_ROWS, panels + panel, steps, LAST_VECTORS, depth, is_first, sums + row);
            else if (taken < ITEM_ROWS)
                multiply_strip(strip, SHORT_ROWS, panels + panel, steps, ITEM_COLUMNS, depth, is_first, sums + row);
            else
                multiply_strip(strip, ITEM_ROWS, panels + panel, steps, ITEM_COLUMNS, depth, is_first, sums + row);
        }
    }
}

#ifdef BY_COLUMNS
// Stores one whole vector in each of some rows. The epilogue's inputs are the same in every row, so
// the compiler can work out once what depends on them alone, such as the masks of a rescale.
INLINE void store_down(global out_t *restrict to, Cursor at, const Params *p, int rows,
                       const acc_lanes *sums)
{
#define ADJOINS(name) known.name##_strides[COLUMNS] = 1;
    Params known;
    EPILOGUE_ARRAYS(ADJOINS)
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
    const Cursor corner = advance(advance(tile.matrix, p, ROWS, tile.row + top), p, COLUMNS, tile.column);
    uint whole = 0;
#ifdef BY_COLUMNS
    whole = columns / LANES;
    // More rows at once could all fall in one set of the cache.
    for (int row = 0; row < height; row += 8) {
        Cursor at = advance(corner, p, ROWS, row);
        ROLLED
        for (uint vector = 0; vector < whole; vector++, at = advance(at, p, COLUMNS, LANES))
            store_down(at.out, at, p, LESSER(height - row, 8), sums_at(sums, p, row, vector));
    }
    if (whole * LANES == columns)
        return;
#endif
    Cursor line = advance(corner, p, COLUMNS, whole * LANES);
    ROLLED
    for (int row = 0; row < height; row++, line = advance(line, p, ROWS, 1)) {
        Cursor at = line;
        ROLLED
        for (uint vector = whole; vector * LANES < columns; vector++) {
            const int left = columns - vector * LANES;
            const acc_lanes done = *sums_at(sums, p, row, vector);
            store_first(at.out, p->out_strides[COLUMNS], left, epilogue(at, p, COLUMNS, left, done));
            at = advance(at, p, COLUMNS, LANES);
        }
    }
}

// The private blocks must fit a thread's stack, which on Linux can be as small as 2 MB.
CPU_KERNEL(gemm)
{
    Rows rows __attribute__((aligned(64)));
    Panel panels[TILE_COLUMNS / PANEL_COLUMNS] __attribute__((aligned(64)));
    PanelRow sums[TILE_COLUMNS / PANEL_COLUMNS * TILE_ROWS] __attribute__((aligned(64)));
    const Cursor origin = ORIGIN;
    const index_t first = group * p.share;
#if AMX
    claim_matrices();
#endif
    // Tiles that take one turn of the depth, and lie under one another, share their panels.
    const bool shares_panels = p.tiles[COLUMNS] == 1 && p.shape[DEPTH] <= p.tile_size[DEPTH];
    for (index_t number = first; number < LESSER(first + p.share, p.count * p.parts); number++) {
        const index_t part = p.parts > 1 ? QUOTIENT(number, p.count) : 0;
        const index_t first_k = part * p.part_depth;
        const index_t end_k = LESSER(first_k + p.part_depth, p.shape[DEPTH]);
        Tile tile = find_tile(origin, &p, number - part * p.count);
        tile.matrix.out += part * p.part_size;
        const int tile_rows = LESSER(p.shape[ROWS] - tile.row, p.tile_size[ROWS]);
        const int columns = LESSER(p.shape[COLUMNS] - tile.column, p.tile_size[COLUMNS]);
        open_tile(&rows, tile, &p, tile_rows);
        // A product with no depth still takes one turn, which zeroes the sums.
        for (index_t k = first_k; k == 0 || k < end_k; k += p.tile_size[DEPTH]) {
            const int depth = LESSER(end_k - k, p.tile_size[DEPTH]);
            const bool is_first = k == first_k;
            const bool is_last = k + depth == end_k;
            const Cursor corner = advance(advance(tile.matrix, &p, DEPTH, k), &p, COLUMNS, tile.column);
            const bool is_packed = needs_packing(corner, &p, columns, depth, origin.b + p.b_end);
            if (is_packed && (!shares_panels || number == first || tile.row == 0)) {
                pack_columns(panels, corner, &p, columns, depth, origin.b + p.b_end);
#if STEP == 4
                start_columns(panels, &p, columns, depth);
#endif
#if AMX
                pad_columns(panels, columns, depth);
#endif
            }
            const Cursor next = is_last ? advance(tile.matrix, &p, COLUMNS, tile.column + columns)
                                        : advance(corner, &p, DEPTH, depth);
            Ahead ahead = {next.b, p.tile_size[DEPTH]};
            for (int top = 0; top < tile_rows; top += p.slab) {
                const int height = LESSER(tile_rows - top, p.slab);
                // Sums that take one turn are stored at once, so every slab can use the same place.
                PanelRow *slab_sums = sums + (is_first && is_last ? 0 : top);
                open_slab(&rows, tile, &p, top, height, k, depth);
                const Cursor first_row = advance(corner, &p, ROWS, tile.row + top);
                multiply_slab(&rows, panels, is_packed, first_row, &p, height, columns, depth, is_first,
                              is_last, slab_sums, &ahead);
                if (is_last)
                    store_slab(tile, &p, top, height, columns, slab_sums);
            }
        }
    }
#if AMX
    release_matrices();
#endif
}
