// A task is a panel and TILE_ROWS rows of x. Four neighbouring work-items take four rows of the panel
// each, as lanes, so together they read whole lines of memory. A team of p.team such fours takes
// turns at the runs, and then adds up its sums.

#define QUARTERS (PANEL / 4)
// The places of a code in half a word.
#define PLACES (16 / BITS)
#ifdef SLOW_FMA
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#else
#define MULTIPLY_ADD fma
#endif

// The float whose bit for a 1 is the lowest of the code at `place`. With the code put among its bits
// it is that much larger, which is quicker than converting an integer.
INLINE float carrier(int place)
{
    return 1 << (23 - place * BITS);
}

INLINE void add_run(Cursor at, const Params *p, index_t panel, index_t run, index_t rows, float4 *sums)
{
    uint4 words[RUN_WORDS];
    UNROLLED
    for (int word = 0; word < RUN_WORDS; word++)
        words[word] = words_load_lanes(at.words + place_of_run(p, panel, run) + word * PANEL);
    const index_t group = place_of_group(p, panel, QUOTIENT(run, p->runs_in_group));
    const float4 scale = scales_load_lanes(at.scales + group);
    const float4 zero_point = convert_float4(zero_points_load_lanes(at.zero_points + group));
    float4 parts[TILE_ROWS];
    UNROLLED
    for (int row = 0; row < TILE_ROWS; row++)
        parts[row] = 0;
    UNROLLED
    for (int first = 0; first < RUN; first += 4) {
        float4 steps[4];
        UNROLLED
        for (int turn = 0; turn < 4; turn++) {
            const int index = first + turn, place = index % PLACES;
            const uint4 field = words[index / WORD_CODES] >> (index % WORD_CODES / PLACES * 16);
            const uint4 bits = (field & TOP_CODE << (place * BITS)) | as_uint(carrier(place));
#if WHOLE_ZERO_POINTS
            steps[turn] = as_float4(bits) - (carrier(place) + zero_point);
#else
            steps[turn] = (as_float4(bits) - carrier(place)) - zero_point;
#endif
        }
        UNROLLED
        for (int row = 0; row < TILE_ROWS; row++) {
            const index_t line = LESSER(row, rows - 1) * p->x_strides[ROWS];
            const float4 x = x_load_lanes(at.x + line + run * RUN + first);
            parts[row] = MULTIPLY_ADD(steps[0], (float4)x.s0, parts[row]);
            parts[row] = MULTIPLY_ADD(steps[1], (float4)x.s1, parts[row]);
            parts[row] = MULTIPLY_ADD(steps[2], (float4)x.s2, parts[row]);
            parts[row] = MULTIPLY_ADD(steps[3], (float4)x.s3, parts[row]);
        }
    }
    UNROLLED
    for (int row = 0; row < TILE_ROWS; row++)
        sums[row] = MULTIPLY_ADD(parts[row], scale, sums[row]);
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void block_product(OPERANDS)
{
    local float4 shared[TILE_ROWS][join_sums_room];
    const Cursor origin = ORIGIN;
    const int lane = get_local_id(0) % QUARTERS * 4;
    const int member = get_local_id(0) / QUARTERS & (p.team - 1);
    const index_t number = QUOTIENT(get_global_id(0) / QUARTERS, p.team);
    const index_t task = LESSER(number, p.count - 1);
    const index_t panel = QUOTIENT(task, p.tiles);
    const index_t top = (task - panel * p.tiles) * TILE_ROWS;
    const index_t rows = p.shape[ROWS] - top;

    Cursor at = advance(origin, &p, ROWS, top);
    at.words += lane;
    at.scales += lane;
    at.zero_points += lane;
    float4 sums[TILE_ROWS];
    UNROLLED
    for (int row = 0; row < TILE_ROWS; row++)
        sums[row] = 0;
    ROLLED
    for (index_t run = member; run < p.runs; run += p.team)
        add_run(at, &p, panel, run, rows, sums);

    UNROLLED
    for (int row = 0; row < TILE_ROWS; row++)
        sums[row] = join_sums(sums[row], shared[row], member, p.team, QUARTERS);
    const index_t column = panel * PANEL + lane;
    UNROLLED
    for (int row = 0; row < TILE_ROWS; row++) {
        if (member == 0 && number < p.count && row < rows && column < p.shape[COLUMNS])
            store_sums(origin, &p, top + row, column, sums[row]);
    }
}
