// One row times a matrix of bytes, which is read once and never packed. A work-item computes tiles
// of one row and at most TILE_COLUMNS. Floats are added in an order that the tiles have no say in.

// How many steps, or how many columns, are read side by side.
#define STREAMS 4
#define CACHE_LINE 64

// For a b whose columns run along memory: each sum is a dot product, in all the lanes.
INLINE void add_down(Lanes *sums, const PackedRow *row, Cursor corner, const Params *p, int columns,
                     int depth)
{
    for (uint column = 0; column < columns; column += STREAMS) {
        global const b_t *from[STREAMS];
        acc_lanes dots[STREAMS];
        UNROLLED
        for (int each = 0; each < STREAMS; each++) {
            from[each] = advance(corner, p, COLUMNS, LESSER(column + each, columns - 1)).b;
            dots[each] = 0;
        }
        index_t k = 0;
        ROLLED
        for (; k + CACHE_LINE <= depth; k += CACHE_LINE) {
            UNROLLED
            for (int each = 0; each < STREAMS; each++) {
                PREFETCH_FAR(from[each] + k + STREAMS * p->b_strides[COLUMNS]);
                UNROLLED
                for (int part = 0; part < CACHE_LINE; part += STEP * LANES) {
                    const acc_lanes factors = ((const Factors *)(row->at + k + part))->all;
                    const acc_lanes steps = read_steps(from[each] + k + part, p);
                    dots[each] = multiply_step(factors, steps, dots[each]);
                }
            }
        }
        ROLLED
        for (; k < depth; k += LANES) {
            const acc_lanes factors = from_packed(((const LooseLanes *)(row->at + k))->all);
            UNROLLED
            for (int each = 0; each < STREAMS; each++) {
                const acc_lanes rest = b_convert(b_gather(from[each] + k, 1, depth - k));
                dots[each] = multiply_add(factors, rest, dots[each]);
            }
        }
        UNROLLED
        for (int each = 0; each < STREAMS; each++)
            sums[(column + each) / LANES].each[(column + each) % LANES] = sum_of_lanes(dots[each]);
    }
}

// For any other b: a few rows at a time are added to all the sums.
INLINE void add_across(Lanes *sums, const PackedRow *row, Cursor corner, const Params *p, int columns,
                       int depth)
{
    for (int vector = 0; vector * LANES < columns; vector++)
        sums[vector].all = 0;
    for (int k = 0; k < depth; k += STREAMS * STEP) {
        global const b_t *from = advance(corner, p, DEPTH, k).b;
        const bool is_whole = p->b_strides[COLUMNS] == 1 && k + STREAMS * STEP <= depth;
        acc_lanes factors[STREAMS];
        UNROLLED
        for (int each = 0; each < STREAMS; each++)
            factors[each] = factor_of(row, k / STEP + each);
        index_t column = 0;
        ROLLED
        for (; is_whole && column + CACHE_LINE <= columns; column += CACHE_LINE) {
            UNROLLED
            for (int each = 0; each < STREAMS * STEP; each++)
                PREFETCH_FAR(from + column + (STREAMS * STEP + each) * p->b_strides[DEPTH]);
            UNROLLED
            for (int part = 0; part < CACHE_LINE; part += LANES) {
                Lanes *sum = sums + (count_t)(column + part) / LANES;
                acc_lanes terms = 0;
                UNROLLED
                for (int each = 0; each < STREAMS; each++) {
                    global const b_t *at = from + column + part + each * STEP * p->b_strides[DEPTH];
                    terms = multiply_step(factors[each], read_whole_step(at, p), terms);
                }
                sum->all = add(sum->all, terms);
            }
        }
        ROLLED
        for (; column < columns; column += LANES) {
            acc_lanes terms = 0;
            ROLLED
            for (int place = k; place < LESSER(k + STREAMS * STEP, depth); place += STEP) {
                const Cursor at = advance(advance(corner, p, DEPTH, place), p, COLUMNS, column);
                const acc_lanes step = read_step(at.b, p, columns - column, depth - place);
                terms = multiply_step(factor_of(row, place / STEP), step, terms);
            }
            sums[column / LANES].all = add(sums[column / LANES].all, terms);
        }
    }
}

CPU_KERNEL(gemm)
{
    PackedRow row __attribute__((aligned(64)));
    Lanes sums[TILE_COLUMNS / LANES];
    acc_lanes totals[TILE_COLUMNS / LANES];
    const Cursor origin = ORIGIN;
    const index_t first = group * p.share;
    for (index_t number = first; number < LESSER(first + p.share, p.count); number++) {
        const Tile tile = find_tile(origin, &p, number);
        const int columns = LESSER(p.shape[COLUMNS] - tile.column, p.tile_size[COLUMNS]);
        for (int vector = 0; vector * LANES < columns; vector++)
            totals[vector] = 0;
        for (index_t k = 0; k < p.shape[DEPTH]; k += p.tile_size[DEPTH]) {
            const int depth = LESSER(p.shape[DEPTH] - k, p.tile_size[DEPTH]);
            const Cursor corner = advance(advance(tile.matrix, &p, DEPTH, k), &p, COLUMNS, tile.column);
            pack_rows(&row, tile.matrix, &p, tile.row, 1, k, depth);
            clear_run(row.at + depth, &p);
#if RUNS_DEEP
            add_down(sums, &row, corner, &p, columns, depth);
#else
            add_across(sums, &row, corner, &p, columns, depth);
#endif
            ROLLED
            for (int vector = 0; vector * LANES < columns; vector++)
                totals[vector] = add(totals[vector], sums[vector].all);
        }
        ROLLED
        for (int vector = 0; vector * LANES < columns; vector++)
            store_sums(tile.matrix, &p, tile.row, tile.column + vector * LANES, totals[vector]);
    }
}
