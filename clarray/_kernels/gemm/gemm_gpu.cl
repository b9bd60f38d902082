// A work-group computes one TILE_ROWS x TILE_COLUMNS tile, and each work-item ITEM_ROWS x
// ITEM_COLUMNS of it in registers, as vectors spread evenly over the tile. The operands pass
// through local memory in slabs of TILE_DEPTH: while one is multiplied, the next is on its way.

#define ROW_VECTORS (ITEM_ROWS / LANES)
#define COLUMN_VECTORS (ITEM_COLUMNS / LANES)
#define ITEMS_DOWN (TILE_ROWS / ITEM_ROWS)
#define ITEMS_ACROSS (TILE_COLUMNS / ITEM_COLUMNS)

// Each 32 work-items form a patch. One 8 across reads the fewest distinct vectors, and a wider one
// stores longer runs of single elements.
#define PATCH_ACROSS LESSER(ITEMS_ACROSS, b_spread ? 16 : 8)

#define FOR_EACH_REGISTER(row, vector) \
    UNROLLED \
    for (int row = 0; row < ITEM_ROWS; row++) \
        UNROLLED \
        for (int vector = 0; vector < COLUMN_VECTORS; vector++)

#if PACKS_BYTES

#ifndef DOT_OF_BYTES
INLINE uint dot_of_bytes(uint x, uint y, uint sum)
{
    const uint4 products = convert_uint4(as_uchar4(x)) * convert_uint4(as_uchar4(y));
    return products.s0 + products.s1 + products.s2 + products.s3 + sum;
}
#define DOT_OF_BYTES dot_of_bytes
#endif

// The sums of the lifted bytes in each of a work-item's rows of a, and columns of b.
typedef struct {
    uint4 rows[ROW_VECTORS];
    uint4 columns[COLUMN_VECTORS];
} Totals;

INLINE uint4 dots(uint x, uint4 y, uint4 sums)
{
    return (uint4)(DOT_OF_BYTES(x, y.s0, sums.s0), DOT_OF_BYTES(x, y.s1, sums.s1),
                   DOT_OF_BYTES(x, y.s2, sums.s2), DOT_OF_BYTES(x, y.s3, sums.s3));
}

INLINE uint word_at(uint4 words, int lane)
{
    return lane == 0 ? words.s0 : lane == 1 ? words.s1 : lane == 2 ? words.s2 : words.s3;
}

INLINE void multiply_bytes(local const a_slab *a, local const b_slab *b, int down, int across,
                           acc_lanes sums[ITEM_ROWS][COLUMN_VECTORS], Totals *totals)
{
    UNROLLED
    for (int k = 0; k < TILE_DEPTH / 4; k++) {
        uint4 factors[ROW_VECTORS];
        uint4 columns[COLUMN_VECTORS];
        UNROLLED
        for (int vector = 0; vector < ROW_VECTORS; vector++) {
            factors[vector] = a->vectors[k][down + vector * ITEMS_DOWN];
            totals->rows[vector] = dots(0x01010101u, factors[vector], totals->rows[vector]);
        }
        UNROLLED
        for (int vector = 0; vector < COLUMN_VECTORS; vector++) {
            columns[vector] = b->vectors[k][across + vector * ITEMS_ACROSS];
            totals->columns[vector] = dots(0x01010101u, columns[vector], totals->columns[vector]);
        }
        FOR_EACH_REGISTER(row, vector) {
            const uint factor = word_at(factors[row / LANES], row % LANES);
            sums[row][vector] = AS_SUMS(dots(factor, columns[vector], as_uint4(sums[row][vector])));
        }
    }
}

// Turns sums of (a + a_lift) (b + b_lift) into sums of a b. The padding was lifted too. All wraps.
INLINE void remove_lifts(const Params *p, index_t depth, acc_lanes sums[ITEM_ROWS][COLUMN_VECTORS],
                         const Totals *totals)
{
    const uint padded = (depth + TILE_DEPTH - 1) / TILE_DEPTH * TILE_DEPTH;
    FOR_EACH_REGISTER(row, vector) {
        const uint of_row = word_at(totals->rows[row / LANES], row % LANES) - padded * a_lift(p);
        const uint4 excess = of_row * b_lift(p) + totals->columns[vector] * a_lift(p);
        sums[row][vector] = AS_SUMS(as_uint4(sums[row][vector]) - excess);
    }
}

#else

INLINE void multiply_slabs(local const a_slab *a, local const b_slab *b, int down, int across,
                           acc_lanes sums[ITEM_ROWS][COLUMN_VECTORS])
{
    UNROLLED
    for (int k = 0; k < TILE_DEPTH; k++) {
        Lanes factors[ROW_VECTORS];
        acc_lanes columns[COLUMN_VECTORS];
        UNROLLED
        for (int vector = 0; vector < ROW_VECTORS; vector++)
            factors[vector].all = a->vectors[k][down + vector * ITEMS_DOWN];
        UNROLLED
        for (int vector = 0; vector < COLUMN_VECTORS; vector++)
            columns[vector] = b->vectors[k][across + vector * ITEMS_ACROSS];
        FOR_EACH_REGISTER(row, vector) {
            const acc_lanes factor = (acc_lanes)(LANE_AT(factors[row / LANES], row % LANES));
            sums[row][vector] = multiply_add(factor, columns[vector], sums[row][vector]);
        }
    }
}

#endif

// How far a work-item's registers lie from its first element, and how many lanes of one exist.
#define ROW_OF(index) (index / LANES * ITEMS_DOWN * a_step + index % LANES * a_spacing)
#define COLUMN_OF(vector) (vector * ITEMS_ACROSS * b_step)
#define LANES_OF(vector) ((columns_left - COLUMN_OF(vector) + b_spacing - 1) / b_spacing)
#define EXISTS(index, vector) (ROW_OF(index) < rows_left && COLUMN_OF(vector) < columns_left)
#define MOVED(at, index, vector) advance(advance(at, p, ROWS, ROW_OF(index)), p, COLUMNS, COLUMN_OF(vector))
#define SPREAD(name) lanes.name##_strides[COLUMNS] *= columns_left > b_spacing ? b_spacing : 1;
// NVIDIA's compiler makes a slower main loop if the tallest block of whole vectors takes more.
#define STORED_TOGETHER (ITEM_ROWS > 8 && !b_spread ? 1 : 4)

// A store keeps later loads from starting early, so the epilogue runs on several rows at a time.
// Past the edge it reads the work-item's first element, which no other work-item writes.
INLINE void store_item(const Share *tile, const Params *p, index_t row, index_t column,
                       acc_lanes sums[ITEM_ROWS][COLUMN_VECTORS])
{
    const int rows_left = LESSER(p->shape[ROWS] - row, TILE_ROWS);
    const int columns_left = LESSER(p->shape[COLUMNS] - column, TILE_COLUMNS);
    if (rows_left <= 0 || columns_left <= 0)
        return;
    const Cursor first = advance(advance(tile->matrix, p, ROWS, row), p, COLUMNS, column);
    if (p->parts > 1) {
        const Cursor part = advance(first, p, DEPTH, tile->part);
        FOR_EACH_REGISTER(index, vector) {
            if (EXISTS(index, vector))
                partials_scatter(MOVED(part, index, vector).partials, b_spacing, LANES_OF(vector), sums[index][vector]);
        }
        return;
    }
    Params lanes = *p;
    INPUTS(SPREAD)
    OUTPUTS(SPREAD)
    UNROLLED
    for (int start = 0; start < ITEM_ROWS; start += STORED_TOGETHER) {
        out_lanes results[STORED_TOGETHER][COLUMN_VECTORS];
        UNROLLED
        for (int turn = 0; turn < STORED_TOGETHER * COLUMN_VECTORS; turn++) {
            const int index = start + turn / COLUMN_VECTORS;
            const int vector = turn % COLUMN_VECTORS;
            const bool exists = EXISTS(index, vector);
            const Cursor down = advance(first, p, ROWS, exists ? ROW_OF(index) : 0);
            const Cursor at = advance(down, p, COLUMNS, exists ? COLUMN_OF(vector) : 0);
            const int count = !b_spread ? LANES : exists ? LANES_OF(vector) : 1;
            results[index - start][vector] = epilogue(at, &lanes, COLUMNS, count, sums[index][vector]);
        }
        UNROLLED
        for (int turn = 0; turn < STORED_TOGETHER * COLUMN_VECTORS; turn++) {
            const int index = start + turn / COLUMN_VECTORS;
            const int vector = turn % COLUMN_VECTORS;
            if (EXISTS(index, vector))
                out_scatter(MOVED(first, index, vector).out, lanes.out_strides[COLUMNS], LANES_OF(vector),
                            results[index - start][vector]);
        }
    }
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void gemm(OPERANDS)
{
    local a_slab a_slabs[2];
    local b_slab b_slabs[2];
    const Cursor origin = ORIGIN;
    const Share tile = find_share(origin, &p);
    const uint item = get_local_id(0);
    const int across = item / 32 % (ITEMS_ACROSS / PATCH_ACROSS) * PATCH_ACROSS + item % PATCH_ACROSS;
    const int down = item / 32 / (ITEMS_ACROSS / PATCH_ACROSS) * (32 / PATCH_ACROSS) + item % 32 / PATCH_ACROSS;

    a_loader a_source = a_open(&tile, &p, tile.row);
    b_loader b_source = b_open(&tile, &p, tile.column);
    acc_lanes a_carried[a_share];
    acc_lanes b_carried[b_share];
    acc_lanes sums[ITEM_ROWS][COLUMN_VECTORS];
    FOR_EACH_REGISTER(row, vector)
        sums[row][vector] = 0;
#if PACKS_BYTES
    Totals totals;
    FOR_EACH_REGISTER(row, vector)
        totals.rows[row / LANES] = totals.columns[vector] = 0;
#endif

    a_fetch(&a_source, &p, tile.depth, a_carried);
    b_fetch(&b_source, &p, tile.depth, b_carried);
    int stage = 0;
    ROLLED
    for (index_t left = tile.depth; left > 0; left -= TILE_DEPTH) {
        a_stash(&a_slabs[stage], &p, a_carried);
        b_stash(&b_slabs[stage], &p, b_carried);
        barrier(CLK_LOCAL_MEM_FENCE);
        a_fetch(&a_source, &p, left - TILE_DEPTH, a_carried);
        b_fetch(&b_source, &p, left - TILE_DEPTH, b_carried);
#if PACKS_BYTES
        multiply_bytes(&a_slabs[stage], &b_slabs[stage], down, across, sums, &totals);
#else
        multiply_slabs(&a_slabs[stage], &b_slabs[stage], down, across, sums);
#endif
        stage ^= 1;
    }
#if PACKS_BYTES
    remove_lifts(&p, tile.depth, sums, &totals);
#endif

    store_item(&tile, &p, tile.row + down * a_step, tile.column + across * b_step, sums);
}
