// The private block of b: panels as wide as the block of registers.

#define PANEL_COLUMNS (ITEM_COLUMNS * LANES)

typedef acc_lanes PanelRow[ITEM_COLUMNS];
typedef struct {
    PanelRow steps[TILE_DEPTH / STEP];
#if STEP > 1
    // Only quads start from anything but 0. It also keeps panels out of one another's cache sets.
    PanelRow start;
#endif
} Panel;

// Packs the whole steps of the first `vectors` of a b whose columns adjoin, and counts those steps.
INLINE int pack_across(Panel *panels, Cursor corner, const Params *p, int vectors, int depth)
{
    for (int step = 0; step < depth / STEP; step++) {
        global const b_t *from = advance(corner, p, DEPTH, step * STEP).b;
        ROLLED
        for (int panel = 0; panel < vectors / ITEM_COLUMNS; panel++) {
            UNROLLED
            for (int vector = 0; vector < ITEM_COLUMNS; vector++, from += LANES) {
                // The vectors of a line of cache share out the rows to ask for.
                const int row = (panel * ITEM_COLUMNS + vector) & (STEP - 1);
                PREFETCH(from + (8 * STEP + row) * p->b_strides[DEPTH]);
                panels[panel].steps[step][vector] = read_whole_step(from, p);
            }
        }
    }
    return depth / STEP;
}

#if STEP > 1
// Does the same for a b whose columns run along memory, by transposing four steps at a time.
INLINE int pack_down(Panel *panels, Cursor corner, const Params *p, int vectors, int depth)
{
    const int steps = depth / (4 * STEP) * 4;
    const index_t stride = p->b_strides[COLUMNS];
    for (uint vector = 0; vector < vectors; vector++) {
        Panel *panel = panels + vector / ITEM_COLUMNS;
        ROLLED
        for (int step = 0; step < steps; step += 4) {
            global const b_t *from = corner.b + vector * LANES * stride + step * STEP;
            union { int4 columns[LANES]; acc_lanes all[4]; } block;
            UNROLLED
            for (int lane = 0; lane < LANES; lane++)
                block.columns[lane] = read_four_steps(from + lane * stride, p);
            UNROLLED
            for (int lane = 0; lane < LANES * STEP / 16; lane++)
                PREFETCH(from + (LANES + (step * STEP / 4 + lane * 4 / STEP) % LANES) * stride);
            UNROLLED
            for (int turn = 0; turn < 2; turn++) {
                const acc_lanes w = block.all[0], x = block.all[1], y = block.all[2], z = block.all[3];
                block.all[0] = (acc_lanes)(w.even, x.even);
                block.all[1] = (acc_lanes)(y.even, z.even);
                block.all[2] = (acc_lanes)(w.odd, x.odd);
                block.all[3] = (acc_lanes)(y.odd, z.odd);
            }
            UNROLLED
            for (int each = 0; each < 4; each++)
                panel->steps[step + each][vector % ITEM_COLUMNS] = block.all[each];
        }
    }
    return steps;
}
#endif

// Packs any b, but for the first `steps_done` of the first `vectors_done`.
INLINE void pack_rest(Panel *panels, Cursor corner, const Params *p, int columns, int depth,
                      int vectors_done, int steps_done)
{
    const int steps = (depth + STEP - 1) / STEP;
    const int vectors = (columns + PANEL_COLUMNS - 1) / PANEL_COLUMNS * ITEM_COLUMNS;
    // It follows whichever of b's axes is the nearer in memory, unless one panel is left.
    const bool by_rows = abs(p->b_strides[COLUMNS]) <= abs(p->b_strides[DEPTH])
                      && vectors - vectors_done > ITEM_COLUMNS;
    const index_t ahead = by_rows ? 4 * STEP * p->b_strides[DEPTH] : LANES * p->b_strides[COLUMNS];
    for (int outer = 0; outer < (by_rows ? steps : vectors); outer++) {
        const int first = by_rows ? (outer < steps_done) * vectors_done : (outer < vectors_done) * steps_done;
        ROLLED
        for (int inner = first; inner < (by_rows ? vectors : steps); inner++) {
            const uint step = by_rows ? outer : inner;
            const uint vector = by_rows ? inner : outer;
            const int column = LESSER((int)vector * LANES, columns - 1);
            const Cursor at = advance(advance(corner, p, DEPTH, step * STEP), p, COLUMNS, column);
            PREFETCH(at.b + ahead);
            panels[vector / ITEM_COLUMNS].steps[step][vector % ITEM_COLUMNS] =
                read_step(at.b, p, columns - column, depth - step * STEP);
        }
    }
}

INLINE void pack_columns(Panel *panels, Cursor corner, const Params *p, int columns, int depth)
{
    const int vectors = columns / PANEL_COLUMNS * ITEM_COLUMNS;
    int steps = 0;
    if (vectors && p->b_strides[COLUMNS] == 1)
        steps = pack_across(panels, corner, p, vectors, depth);
#if STEP > 1
    else if (p->b_strides[DEPTH] == 1)
        steps = pack_down(panels, corner, p, vectors, depth);
#endif
    pack_rest(panels, corner, p, columns, depth, steps ? vectors : 0, steps);
}
