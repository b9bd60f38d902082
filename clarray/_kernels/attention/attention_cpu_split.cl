// A few rows on a CPU, as for one token. Vectors run along the lines, which are read where they lie.
// Each row in turn takes a block of keys, and meanwhile fetches its share of the next block.

#define MOST_VECTORS 8
#define CACHE_LINE 64
#define VECTORS(width) (((width) + LANES - 1) / LANES)

// A row's peak, sums, totals and scaled query, which follow each other in `work`.
#define PEAK(state) (state)[0]
#define SUMS(state) (state)[1]
#define TOTALS(state) ((state) + 2)
#define QUERY(state) (TOTALS(state) + VECTORS(p->value_width))
#define STATE_LENGTH (2 + VECTORS(p->value_width) + VECTORS(p->width))

typedef union {
    acc_lanes all[KEYS / LANES];
    acc_value each[KEYS];
} Scores;

// The largest lane, or the sum of the lanes.
INLINE acc_value fold(acc_lanes values, bool largest)
{
    UNROLLED
    for (int count = LANES; count > 1; count /= 2) {
        const acc_lanes even = (acc_lanes)(values.even, values.even);
        const acc_lanes odd = (acc_lanes)(values.odd, values.odd);
        values = largest ? LARGER(even, odd) : even + odd;
    }
    return values.s0;
}

// The scores of LANES keys. Those past the task's last repeat it.
INLINE acc_lanes score_keys(const Task *task, const Params *p, global const acc_lanes *query,
                            index_t first_key)
{
    acc_lanes sums[LANES];
    global const k_t *lines[LANES];
    UNROLLED
    for (int key = 0; key < LANES; key++) {
        sums[key] = 0;
        lines[key] = KEY_LINE(task, LESSER(first_key + key, task->end_key - 1));
    }
    ROLLED
    for (index_t place = 0; place < p->width; place += LANES) {
        const acc_lanes factor = *query++;
        UNROLLED
        for (int key = 0; key < LANES; key++)
            sums[key] += factor * READ_PADDED(k, lines[key], place, p->width);
    }
    UNROLLED
    for (int count = LANES / 2; count > 0; count /= 2) {
        FOR_FIRST(key, count, LANES / 2) {
            const acc_lanes left = sums[2 * key];
            const acc_lanes right = sums[2 * key + 1];
            sums[key] = (acc_lanes)(left.even, right.even) + (acc_lanes)(left.odd, right.odd);
        }
    }
    return sums[0];
}

// Fades so many `vectors` of totals from `column` on, and adds `count` weighted values to them.
// It fetches the same columns of the next block, for the key `fetched` and one in each p.tile_rows after.
INLINE void add_values(global acc_lanes *totals, const int vectors, index_t column, const Task *task,
                       const Params *p, index_t first_key, index_t count, const Scores *weights,
                       acc_lanes fading, index_t fetched)
{
    acc_lanes sums[MOST_VECTORS];
    FOR_FIRST(vector, vectors, MOST_VECTORS)
        sums[vector] = 0;
    ROLLED
    for (index_t key = 0; key < count; key++) {
        global const v_t *line = VALUE_LINE(task, first_key + key);
        if (key == fetched) {
            fetched += p->tile_rows;
            FOR_FIRST(vector, vectors, MOST_VECTORS) {
                if (vector * LANES * sizeof(v_t) % CACHE_LINE == 0) {
                    PREFETCH(KEY_LINE(task, first_key + KEYS + key) + column + vector * LANES);
                    PREFETCH(VALUE_LINE(task, first_key + KEYS + key) + column + vector * LANES);
                }
            }
        }
        FOR_FIRST(vector, vectors, MOST_VECTORS)
            sums[vector] += weights->each[key] * READ_LINE(v, line, column + vector * LANES, p->value_width);
    }
    FOR_FIRST(vector, vectors, MOST_VECTORS)
        totals[vector] = totals[vector] * fading + sums[vector];
}

INLINE void take_block(global acc_lanes *state, const Task *task, const Params *p, index_t row,
                       index_t first_key, index_t count)
{
    Scores scores;
    const int vectors = VECTORS(count);
    ROLLED
    for (int vector = 0; vector < vectors; vector++)
        scores.all[vector] = score_keys(task, p, QUERY(state), first_key + vector * LANES);
#if HAS_MASK
    const Cursor at = find_row(task->head, p, row);
    for (index_t key = 0; key < count; key++)
        scores.each[key] = masked(scores.each[key], at, p, first_key + key);
#endif
    const acc_mask is_key = LANE_NUMBERS < (acc_mask)(count - (vectors - 1) * LANES);
    scores.all[vectors - 1] = is_key ? scores.all[vectors - 1] : (acc_lanes)(-INFINITY);

    acc_lanes peak = PEAK(state);
    ROLLED
    for (int vector = 0; vector < vectors; vector++)
        peak = LARGER(scores.all[vector], peak);
    peak = (acc_lanes)(fold(peak, true));
    acc_lanes sums = 0;
    ROLLED
    for (int vector = 0; vector < vectors; vector++) {
        scores.all[vector] = weigh(scores.all[vector], peak);
        sums += scores.all[vector];
    }
    const acc_lanes fading = weigh(PEAK(state), peak);
    PEAK(state) = peak;
    SUMS(state) = SUMS(state) * fading + sums;

    ROLLED
    for (index_t done = 0; done < VECTORS(p->value_width);) {
        const index_t left = VECTORS(p->value_width) - done;
        global acc_lanes *totals = TOTALS(state) + done;
#define ADD_VALUES(vectors) \
    add_values(totals, vectors, done * LANES, task, p, first_key, count, &scores, fading, row), \
        done += vectors
        if (WHOLE_VECTORS && left >= MOST_VECTORS)
            ADD_VALUES(MOST_VECTORS);
        else if (WHOLE_VECTORS && left >= 4)
            ADD_VALUES(4);
        else if (left >= 2)
            ADD_VALUES(2);
        else
            ADD_VALUES(1);
    }
}

INLINE void attend(const Task *task, const Params *p, global acc_lanes *work)
{
    const index_t rows = LESSER(p->tile_rows, p->rows - task->first_row);
    ROLLED
    for (index_t row = 0; row < rows; row++) {
        global acc_lanes *state = work + row * STATE_LENGTH;
        global const q_t *query = find_row(task->head, p, task->first_row + row).q;
        PEAK(state) = -INFINITY;
        for (global acc_lanes *vector = &SUMS(state); vector < QUERY(state); vector++)
            *vector = 0;
        ROLLED
        for (index_t place = 0; place < p->width; place += LANES)
            QUERY(state)[place / LANES] = READ_PADDED(q, query, place, p->width) * task->head.scale;
    }
    for (index_t first_key = task->first_key; first_key < task->end_key; first_key += KEYS) {
        ROLLED
        for (index_t row = 0; row < rows; row++) {
            const index_t end = LESSER(task->end_key, keys_seen(task, p, task->first_row + row));
            if (end > first_key)
                take_block(work + row * STATE_LENGTH, task, p, task->first_row + row, first_key,
                           LESSER(KEYS, end - first_key));
        }
    }
    ROLLED
    for (index_t row = 0; row < rows; row++) {
        global const acc_lanes *state = work + row * STATE_LENGTH;
        const acc_value sum = fold(SUMS(state), false);
        const Target target = open_row(task, p, task->first_row + row, PEAK(state).s0, sum, true);
        ROLLED
        for (index_t column = 0; column < p->value_width; column += LANES)
            store_totals(target, p, column, TOTALS(state)[column / LANES]);
    }
}
