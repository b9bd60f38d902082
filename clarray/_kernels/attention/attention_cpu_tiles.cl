// Many rows on a CPU. Vectors run across the rows, two to a panel, so a row's peak and sum stay in
// its own lane. Both products then multiply single numbers, of a key or of a value, by a panel.

#define PANEL (2 * LANES)
#define MOST_LINES 6
#define ROUNDED(width) (((width) + LANES - 1) / LANES * LANES)

typedef struct {
    acc_lanes halves[2];
} Pair;

#define FOR_EACH_HALF(side) \
    UNROLLED \
    for (int side = 0; side < 2; side++)
#define ROW_OF(pair, row) ((global acc_value *)(pair))[row]

// Sets each of `lines` results to the sum over `depth` of its numbers times the pairs. If `fading`
// is given, its former value times that is added.
INLINE void multiply(global Pair *results, const int lines, global const acc_value *numbers,
                     index_t line_step, index_t depth_step, global const Pair *pairs, index_t depth,
                     const Pair *fading)
{
    acc_lanes sums[MOST_LINES][2];
    FOR_FIRST(line, lines, MOST_LINES)
        sums[line][0] = sums[line][1] = 0;
    _Pragma("unroll 4")
    for (index_t place = 0; place < depth; place++) {
        const acc_lanes first = pairs[place].halves[0];
        const acc_lanes second = pairs[place].halves[1];
        FOR_FIRST(line, lines, MOST_LINES) {
            const acc_lanes number = (acc_lanes)(numbers[line * line_step + place * depth_step]);
            sums[line][0] += number * first;
            sums[line][1] += number * second;
        }
    }
    FOR_FIRST(line, lines, MOST_LINES) {
        FOR_EACH_HALF(side) {
            if (fading)
                sums[line][side] += results[line].halves[side] * fading->halves[side];
            results[line].halves[side] = sums[line][side];
        }
    }
}

// The same for any number of lines, in sixes and fours. It may go on to the next multiple of four.
INLINE void multiply_all(global Pair *results, index_t lines, global const acc_value *numbers,
                         index_t line_step, index_t depth_step, global const Pair *pairs,
                         index_t depth, const Pair *fading)
{
    ROLLED
    for (index_t line = 0; line < lines;) {
        global const acc_value *own = numbers + line * line_step;
        const index_t left = lines - line;
        if (left > 8 || left == 5 || left == 6) {
            multiply(results + line, 6, own, line_step, depth_step, pairs, depth, fading);
            line += 6;
        } else {
            multiply(results + line, 4, own, line_step, depth_step, pairs, depth, fading);
            line += 4;
        }
    }
}

// A panel's peaks, sums, totals and scaled queries, which follow each other in `work`.
#define PEAKS(panel) (panel)
#define SUMS(panel) ((panel) + 1)
#define TOTALS(panel) ((panel) + 2)
#define QUERIES(panel) (TOTALS(panel) + ROUNDED(p->value_width))
#define PANEL_LENGTH (2 + ROUNDED(p->value_width) + p->width)

INLINE void start_panel(global Pair *panel, const Task *task, const Params *p, index_t first_row)
{
    FOR_EACH_HALF(side)
        PEAKS(panel)->halves[side] = -INFINITY;
    for (global Pair *pair = SUMS(panel); pair < QUERIES(panel); pair++)
        pair->halves[0] = pair->halves[1] = 0;
    global Pair *queries = QUERIES(panel);
    const index_t width = p->width;
    ROLLED
    for (int row = 0; row < PANEL; row++) {
        global const q_t *query = find_row(task->head, p, first_row + row).q;
        ROLLED
        for (index_t place = 0; place < width; place += LANES) {
            const Lanes read = {READ_LINE(q, query, place, width) * task->head.scale};
            UNROLLED
            for (int lane = 0; lane < LANES; lane++) {
                if (WHOLE_VECTORS || place + lane < width)
                    ROW_OF(queries + place + lane, row) = LANE_AT(read, lane);
            }
        }
    }
}

INLINE void hide_keys(global Pair *scores, const Task *task, const Params *p, index_t first_row,
                      index_t first_key, index_t count)
{
#if HAS_MASK
    if (p->mask_strides[ALONG_POSITIONS] == 0 && p->mask_strides[ALONG_MEMBERS] == 0) {
        ROLLED
        for (index_t key = 0; key < count; key++) {
            const acc_value bias = masked(0, task->head, p, first_key + key);
            FOR_EACH_HALF(side) {
                const bool is_hidden = MASK_IS_BOOL && bias != 0;
                scores[key].halves[side] = is_hidden ? (acc_lanes)(bias) : scores[key].halves[side] + bias;
            }
        }
    } else {
        ROLLED
        for (int row = 0; row < PANEL; row++) {
            const Cursor at = find_row(task->head, p, first_row + row);
            for (index_t key = 0; key < count; key++)
                ROW_OF(scores + key, row) = masked(ROW_OF(scores + key, row), at, p, first_key + key);
        }
    }
#endif
    if (keys_seen(task, p, first_row) < first_key + count) {
        ROLLED
        for (int row = 0; row < PANEL; row++) {
            ROLLED
            for (index_t key = GREATER(keys_seen(task, p, first_row + row) - first_key, 0); key < count; key++)
                ROW_OF(scores + key, row) = -INFINITY;
        }
    }
}

// Turns scores into weights, and returns the factor by which all earlier weights fade.
INLINE Pair weigh_scores(global Pair *scores, global Pair *panel, index_t count)
{
    Pair peaks = *PEAKS(panel);
    ROLLED
    for (index_t key = 0; key < count; key++) {
        FOR_EACH_HALF(side)
            peaks.halves[side] = LARGER(scores[key].halves[side], peaks.halves[side]);
    }
    Pair sums = {{(acc_lanes)(0), (acc_lanes)(0)}};
    ROLLED
    for (index_t key = 0; key < count; key++) {
        FOR_EACH_HALF(side) {
            const acc_lanes weight = weigh(scores[key].halves[side], peaks.halves[side]);
            scores[key].halves[side] = weight;
            sums.halves[side] += weight;
        }
    }
    Pair fading;
    FOR_EACH_HALF(side) {
        fading.halves[side] = weigh(PEAKS(panel)->halves[side], peaks.halves[side]);
        SUMS(panel)->halves[side] = SUMS(panel)->halves[side] * fading.halves[side] + sums.halves[side];
    }
    *PEAKS(panel) = peaks;
    return fading;
}

INLINE void attend(const Task *task, const Params *p, global acc_lanes *work)
{
    const index_t key_pitch = ROUNDED(p->width);
    const index_t value_pitch = ROUNDED(p->value_width);
    global Pair *scores = (global Pair *)work;
    global acc_value *keys = (global acc_value *)(scores + KEYS);
    global acc_value *values = keys + KEYS * key_pitch;
    global Pair *panels = (global Pair *)(values + KEYS * value_pitch);
    const index_t rows = LESSER(p->tile_rows, p->rows - task->first_row);
    ROLLED
    for (index_t row = 0; row < rows; row += PANEL)
        start_panel(panels + row / PANEL * PANEL_LENGTH, task, p, task->first_row + row);

    for (index_t first_key = task->first_key; first_key < task->end_key; first_key += KEYS) {
        const index_t packed = LESSER(KEYS, task->end_key - first_key);
        ROLLED
        for (index_t key = 0; key < packed; key++) {
            ROLLED
            for (index_t place = 0; place < p->width; place += LANES)
                *(global acc_lanes *)(keys + key * key_pitch + place) =
                    READ_LINE(k, KEY_LINE(task, first_key + key), place, p->width);
            ROLLED
            for (index_t place = 0; place < p->value_width; place += LANES)
                *(global acc_lanes *)(values + key * value_pitch + place) =
                    READ_LINE(v, VALUE_LINE(task, first_key + key), place, p->value_width);
        }
        ROLLED
        for (index_t row = 0; row < rows; row += PANEL) {
            global Pair *panel = panels + row / PANEL * PANEL_LENGTH;
            const index_t first_row = task->first_row + row;
            const index_t count = LESSER(packed, keys_seen(task, p, first_row + PANEL - 1) - first_key);
            if (count <= 0)
                continue;
            multiply_all(scores, count, keys, key_pitch, 1, QUERIES(panel), p->width, 0);
            hide_keys(scores, task, p, first_row, first_key, count);
            const Pair fading = weigh_scores(scores, panel, count);
            multiply_all(TOTALS(panel), p->value_width, values, 1, value_pitch, scores, count, &fading);
        }
    }

    ROLLED
    for (index_t row = 0; row < rows; row++) {
        global const Pair *panel = panels + row / PANEL * PANEL_LENGTH;
        const int lane = row % PANEL;
        const Target target = open_row(task, p, task->first_row + row, ROW_OF(PEAKS(panel), lane),
                                       ROW_OF(SUMS(panel), lane), true);
        ROLLED
        for (index_t column = 0; column < p->value_width; column += LANES) {
            Lanes totals;
            UNROLLED
            for (int each = 0; each < LANES; each++)
                LANE_AT(totals, each) = ROW_OF(TOTALS(panel) + column + each, lane);
            store_totals(target, p, column, totals.all);
        }
    }
}
