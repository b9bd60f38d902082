// The private block of b: panels as wide as the block of registers.

#define PANEL_COLUMNS (ITEM_COLUMNS * LANES)

typedef acc_lanes PanelRow[ITEM_COLUMNS];
typedef struct {
    PanelRow steps[TILE_DEPTH / STEP];
    // Only quads start from anything but 0. It also keeps panels out of one another's cache sets.
    PanelRow start;
} Panel;

// A last panel has LAST_VECTORS if that is enough. Panels are filled out with any of b's values.
INLINE int vectors_in(uint columns)
{
    const uint rest = columns % PANEL_COLUMNS;
    const int last = rest == 0 ? 0 : rest <= LAST_VECTORS * LANES ? LAST_VECTORS : ITEM_COLUMNS;
    return columns / PANEL_COLUMNS * ITEM_COLUMNS + last;
}

// Where the steps of a panel are read: in the private block, or if the planner has found FEW_ROWS,
// in b itself. That takes a compiler for which all memory has one kind of address.
#if FEW_ROWS && defined(__clang__) && HOST_CODE
#define READS_B_IN_PLACE 1
typedef struct {
    const acc_value *first;
    index_t stride;
} Steps;
typedef struct __attribute__((packed, may_alias)) { acc_lanes all; } LooseVector;

// Spare lanes read on past the columns, but no element of b lies at or past `end`.
INLINE bool needs_packing(Cursor corner, const Params *p, int columns, int depth, global const b_t *end)
{
    return end - corner.b < (depth - 1) * p->b_strides[DEPTH] + vectors_in(columns) * LANES;
}

INLINE Steps steps_of(const Panel *panel, bool is_packed, global const b_t *in_b, const Params *p)
{
    const Steps packed = {(const acc_value *)panel->steps, PANEL_COLUMNS};
    const Steps in_place = {(const acc_value *)(size_t)in_b, p->b_strides[DEPTH]};
    return is_packed ? packed : in_place;
}

INLINE acc_lanes vector_of(Steps steps, index_t step, int vector)
{
    return ((const LooseVector *)(steps.first + step * steps.stride))[vector].all;
}
#else
#define READS_B_IN_PLACE 0
typedef const PanelRow *Steps;
#define needs_packing(corner, p, columns, depth, end) true
#define steps_of(panel, is_packed, in_b, p) ((panel)->steps)
#define vector_of(steps, step, vector) (steps)[step][vector]
#endif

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
                PREFETCH_FAR(from + (8 * STEP + row) * p->b_strides[DEPTH]);
                panels[panel].steps[step][vector] = read_whole_step(from, p);
            }
        }
    }
    return depth / STEP;
}

// Packs the other vectors of such a b, as deep as they can be read whole, and counts those steps.
// Their spare lanes get what follows in memory.
INLINE int pack_last_panel(Panel *panels, Cursor corner, const Params *p, int columns, int depth,
                           global const b_t *end)
{
    const int first = columns / PANEL_COLUMNS * ITEM_COLUMNS;
    const int vectors = vectors_in(columns);
    const index_t stride = p->b_strides[DEPTH];
    int rows = depth;
    ROLLED
    while (rows > 0 && end - corner.b < (rows - 1) * stride + vectors * LANES)
        rows--;
    for (int vector = first; vector < vectors; vector++) {
        global const b_t *from = corner.b + vector * LANES;
        ROLLED
        for (int step = 0; step < rows / STEP; step++, from += STEP * stride)
            panels[first / ITEM_COLUMNS].steps[step][vector - first] = read_whole_step(from, p);
    }
    return rows / STEP;
}

#if LANES > 1
// Transposes a square: each turn moves one bit of a lane's number into the vector's.
INLINE void turn_square(acc_lanes *square)
{
    UNROLLED
    for (int bit = 1; bit < LANES; bit *= 2) {
        acc_lanes before[LANES];
        UNROLLED
        for (int each = 0; each < LANES; each++)
            before[each] = square[each];
        UNROLLED
        for (int each = 0; each < LANES / 2; each++) {
            const acc_lanes x = before[2 * each], y = before[2 * each + 1];
            square[each] = (acc_lanes)(x.even, y.even);
            square[each + LANES / 2] = (acc_lanes)(x.odd, y.odd);
        }
    }
}

// Packs the whole steps, at least LANES, of a b whose columns run along memory, and counts them.
INLINE int pack_down(Panel *panels, Cursor corner, const Params *p, int columns, int depth)
{
    const int steps = depth / STEP;
    const index_t stride = p->b_strides[COLUMNS];
    for (uint vector = 0; vector < vectors_in(columns); vector++) {
        Panel *panel = panels + vector / ITEM_COLUMNS;
        const int column = LESSER((int)vector * LANES, columns - 1);
        ROLLED
        for (int next = 0; next < steps; next += LANES) {
            // The last square overlaps the one before.
            const int first = LESSER(next, steps - LANES);
            global const b_t *from = corner.b + column * stride + first * STEP;
            acc_lanes square[LANES];
            UNROLLED
            for (int lane = 0; lane < LANES; lane++) {
                PREFETCH_FAR(from + LANES * stride);
                square[lane] = read_steps(from, p);
                from += column + lane + 1 < columns ? stride : 0;
            }
            turn_square(square);
            UNROLLED
            for (int step = 0; step < LANES; step++)
                panel->steps[first + step][vector % ITEM_COLUMNS] = square[step];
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
    const int vectors = vectors_in(columns);
    // It follows whichever of b's axes is the nearer in memory, unless one panel is left.
    const bool by_rows = abs(p->b_strides[COLUMNS]) <= abs(p->b_strides[DEPTH])
                      && vectors - vectors_done > ITEM_COLUMNS;
    const index_t ahead = by_rows ? 4 * STEP * p->b_strides[DEPTH] : LANES * p->b_strides[COLUMNS];
    if (vectors_done == vectors && steps_done == steps)
        return;
    for (int outer = 0; outer < (by_rows ? steps : vectors); outer++) {
        const int first = by_rows ? (outer < steps_done) * vectors_done
                                  : (outer < vectors_done) * steps_done;
        ROLLED
        for (int inner = first; inner < (by_rows ? vectors : steps); inner++) {
            const uint step = by_rows ? outer : inner;
            const uint vector = by_rows ? inner : outer;
            const int column = LESSER((int)vector * LANES, columns - 1);
            const Cursor at = advance(advance(corner, p, DEPTH, step * STEP), p, COLUMNS, column);
            PREFETCH(at.b + ahead);
            panels[vector / ITEM_COLUMNS].steps[step][vector % ITEM_COLUMNS] =
#ifdef b_compute
                b_compute(at, COLUMNS, columns - column);
#else
                read_step(at.b, p, columns - column, depth - step * STEP);
#endif
        }
    }
}

// No element of b lies at or past `end`.
INLINE void pack_columns(Panel *panels, Cursor corner, const Params *p, int columns, int depth,
                         global const b_t *end)
{
    int vectors = 0;
    int steps = 0;
#ifndef b_compute
    if (p->b_strides[COLUMNS] == 1 && (columns >= PANEL_COLUMNS || p->b_strides[DEPTH] > 1)) {
        vectors = columns / PANEL_COLUMNS * ITEM_COLUMNS;
        steps = vectors ? pack_across(panels, corner, p, vectors, depth) : 0;
        if (columns % PANEL_COLUMNS && p->b_strides[DEPTH] > 0) {
            vectors = vectors_in(columns);
            steps = pack_last_panel(panels, corner, p, columns, depth, end);
        }
#if LANES > 1
    } else if (p->b_strides[DEPTH] == 1 && depth >= LANES * STEP) {
        vectors = vectors_in(columns);
        steps = pack_down(panels, corner, p, columns, depth);
#endif
    }
#endif
    pack_rest(panels, corner, p, columns, depth, vectors, steps);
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

#define START(strip, row, panel, vector) ((panel)->start[vector] + (strip)[row].start)
#else
#define START(strip, row, panel, vector) 0
#endif
