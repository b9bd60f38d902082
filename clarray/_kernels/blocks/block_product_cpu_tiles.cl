// Many rows of x. A task is a panel and a band of p.band rows, and a work-item takes p.share tasks.
// A slab of the panel is unpacked once, and then multiplied by TILE_ROWS rows of x at a time.

#define SLAB_RUNS (256 / RUN)

INLINE void unpack_run(Cursor origin, const Params *p, index_t panel, index_t run, float16 *values)
{
    global const uint *words = origin.words + place_of_run(p, panel, run);
    const index_t place = place_of_group(p, panel, QUOTIENT(run, p->runs_in_group));
    const float16 scale = scales_load_lanes(origin.scales + place);
    const float16 zero_point = convert_float16(zero_points_load_lanes(origin.zero_points + place));
    ROLLED
    for (int word = 0; word < RUN_WORDS; word++) {
        READ_AHEAD(words + word * PANEL);
        const uint16 codes = words_load_lanes(words + word * PANEL);
        UNROLLED
        for (int index = 0; index < WORD_CODES; index++) {
            const float16 code = convert_float16(as_int16(codes >> (index * BITS) & TOP_CODE));
            values[word * WORD_CODES + index] = (code - zero_point) * scale;
        }
    }
}

// Rows past the last repeat it.
INLINE void add_tile(global const float *x, index_t stride, index_t rows, const float16 *slab,
                     int depth, float16 *sums)
{
    global const float *lines[TILE_ROWS];
    float16 tile[TILE_ROWS];
    UNROLLED
    for (int row = 0; row < TILE_ROWS; row++) {
        lines[row] = x + LESSER(row, rows - 1) * stride;
        tile[row] = 0;
    }
    ROLLED
    for (long first = 0; first < depth; first += 4) {
        UNROLLED
        for (int turn = 0; turn < 4; turn++) {
            UNROLLED
            for (int row = 0; row < TILE_ROWS; row++)
                tile[row] = fma(slab[first + turn], (float16)lines[row][first + turn], tile[row]);
        }
    }
    UNROLLED
    for (int row = 0; row < TILE_ROWS; row++)
        sums[row] += tile[row];
}

CPU_KERNEL(block_product)
{
    const Cursor origin = ORIGIN;
    const index_t stride = p.x_strides[ROWS];
    const index_t end = LESSER((group + 1) * p.share, p.count);
    float16 slab[SLAB_RUNS * RUN];
    float16 sums[MOST_BAND];
    for (index_t task = group * p.share; task < end; task++) {
        const index_t band = QUOTIENT(task, p.panels);
        const index_t panel = task - band * p.panels;
        const index_t top = band * p.band;
        const index_t rows = LESSER(p.shape[ROWS] - top, p.band);
        for (index_t row = 0; row < p.band; row++)
            sums[row] = 0;
        for (index_t first = 0; first < p.runs; first += SLAB_RUNS) {
            const int runs = LESSER(p.runs - first, SLAB_RUNS);
            ROLLED
            for (int run = 0; run < runs; run++)
                unpack_run(origin, &p, panel, first + run, slab + run * RUN);
            for (index_t row = 0; row < rows; row += TILE_ROWS) {
                global const float *x = origin.x + (top + row) * stride + first * RUN;
                add_tile(x, stride, rows - row, slab, runs * RUN, sums + row);
            }
        }
        ROLLED
        for (index_t row = 0; row < rows; row++)
            store_sums(origin, &p, top + row, panel * PANEL, sums[row]);
    }
}
