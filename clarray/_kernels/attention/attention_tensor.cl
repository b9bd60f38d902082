// Attention on NVIDIA's tensor cores. A warp has 16 rows, and keeps their scores and totals in
// registers, in blocks of 16 x 8. A work-item has two neighbouring columns of each block, in an upper
// and a lower row. The scores become the weights where they lie, and are the next product's factor.
// If OWN_ROWS is 1, there are at most 8 rows, and the lower ones are left out.

#define LOG2_E 1.44269504f

// What a work-item knows of one of its rows.
typedef struct {
    float peak;
    // Its own quarter of the sum of the weights.
    float sum;
    // What the totals so far are still to be multiplied by, since the peak has risen.
    float fading;
#if HAS_MASK
    global const mask_t *mask;
#endif
} Row;

INLINE index_t own_row(const Task *task, int lower)
{
    const int item = get_local_id(0);
    return task->first_row + item / 32 * 16 + item % 32 / 4 + lower * 8;
}

// The value of the work-item whose number differs by the bit `distance`.
INLINE float swapped(float mine, int distance)
{
    float other;
    asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=f"(other) : "f"(mine), "r"(distance));
    return other;
}

INLINE float power_of_two(float exponent)
{
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
    return power;
}

// The queries have taken the sign of the scale, so the peak may be found before the rest is applied.
INLINE float scale_size(const Task *task)
{
    return task->head.scale == 0 ? 1 : fabs(task->head.scale);
}

// What is left of the scale once the scores are masked.
INLINE float late_scale(const Task *task)
{
    return HAS_MASK && !MASK_IS_BOOL ? 1 : scale_size(task);
}

#define SCORE(each) scores[(each) / 2][lower * 2 + (each) % 2]

INLINE index_t own_key(index_t first_key)
{
    return first_key + get_local_id(0) % 4 * OWN_KEYS;
}

#if HAS_MASK
#if OWN_KEYS % 16
typedef uint2 Piece;
#else
typedef uint4 Piece;
#endif
#define PIECES (OWN_KEYS * sizeof(mask_t) / sizeof(Piece))

// A work-item's entries of the mask in one block of keys, if they could be read early as whole pieces.
typedef struct {
    bool are_read;
    Piece pieces[2][PIECES];
} Entries;

INLINE Entries read_mask(const Row *rows, const Task *task, const Params *p, index_t first_key)
{
    const index_t first = own_key(first_key);
    const bool is_aligned = ((size_t)rows[0].mask | (size_t)rows[OWN_ROWS - 1].mask) % sizeof(Piece) == 0;
    Entries entries;
    entries.are_read = is_aligned && p->mask_strides[ALONG_LINE] == 1 && first + OWN_KEYS <= task->end_key;
    FOR_EACH(lower, OWN_ROWS) {
        global const Piece *pieces = (global const Piece *)(rows[lower].mask + first);
        FOR_EACH(piece, PIECES)
            entries.pieces[lower][piece] = entries.are_read ? pieces[piece] : (Piece)(0);
    }
    return entries;
}

INLINE void apply_mask(Scores scores, const Entries *entries, const Row *rows, const Task *task, const Params *p,
                       index_t first_key)
{
    const float early_scale = MASK_IS_BOOL ? 1 : scale_size(task);
    if (!entries->are_read) {
        FOR_EACH(each, OWN_KEYS) {
            const index_t key = LESSER(own_key(first_key) + each, task->end_key - 1);
            FOR_EACH(lower, OWN_ROWS) {
                const mask_value entry = mask_load(rows[lower].mask + key * p->mask_strides[ALONG_LINE]);
                SCORE(each) = with_entry(SCORE(each) * early_scale, entry);
            }
        }
        return;
    }
    FOR_EACH(lower, OWN_ROWS) {
        union { Piece pieces[PIECES]; mask_bits vectors[OWN_KEYS / LANES]; } run;
        FOR_EACH(piece, PIECES)
            run.pieces[piece] = entries->pieces[lower][piece];
        FOR_EACH(each, OWN_KEYS) {
            const SPLIT(mask_lanes, mask_value) values = {mask_widen(run.vectors[each / LANES])};
            SCORE(each) = with_entry(SCORE(each) * early_scale, LANE_AT(values, each % LANES));
        }
    }
}
#endif

INLINE void hide_keys(Scores scores, const Task *task, const Params *p, index_t first_key)
{
    if (first_key + KEYS <= LESSER(task->end_key, task->seen_by_all))
        return;
    FOR_EACH(lower, OWN_ROWS) {
        const index_t horizon = keys_seen(task, p, own_row(task, lower));
        const index_t seen = LESSER(task->end_key, horizon) - own_key(first_key);
        FOR_EACH(each, OWN_KEYS)
            SCORE(each) = each < seen ? SCORE(each) : -INFINITY;
    }
}

// Turns scores into weights.
INLINE void weigh_scores(Scores scores, Row *rows, const Task *task)
{
    const float factor = fmin(late_scale(task) * LOG2_E, FLT_MAX);
    FOR_EACH(lower, OWN_ROWS) {
        Row *row = rows + lower;
        float peak = row->peak;
        FOR_EACH(each, OWN_KEYS)
            peak = fmax(peak, SCORE(each));
        peak = fmax(peak, swapped(peak, 1));
        peak = fmax(peak, swapped(peak, 2));
        const float base = peak == -INFINITY ? 0 : peak;
        row->fading = power_of_two((row->peak - base) * factor);
        row->peak = peak;
        float sum = 0;
        FOR_EACH(each, OWN_KEYS) {
            SCORE(each) = power_of_two((SCORE(each) - base) * factor);
            sum = each ? sum + SCORE(each) : SCORE(each);
        }
        row->sum = row->sum * row->fading + sum;
    }
}

INLINE void narrow_weights(Weights weights, Scores scores)
{
    FOR_EACH(word, KEYS / 4) {
        const float *pair = scores[word / 2] + word % 2 * 2;
        uint parts[WEIGHT_PARTS] = {0};
        if (word % 2 < OWN_ROWS)
            cut_pair(parts, WEIGHT_PARTS, pair[0], pair[1]);
        FOR_EACH(part, WEIGHT_PARTS)
            weights[part][word] = parts[part];
    }
}

INLINE void fade(Totals totals, const Row *rows)
{
    FOR_EACH(lower, OWN_ROWS) {
        FOR_EACH(each, COLUMNS / 4)
            totals[each / 2][lower * 2 + each % 2] *= rows[lower].fading;
    }
}

INLINE void add_values(Totals totals, const Row *rows, Weights weights, uint values)
{
#if PARTS == 1
    fade(totals, rows);
    start_totals(totals, weights, values);
    await_totals(totals);
#else
    // Tensor cores round their sums towards zero, so the blocks of keys are added outside them.
    Totals added = {{0}};
    start_totals(added, weights, values);
    fade(totals, rows);
    await_totals(added);
    FOR_EACH(each, COLUMNS / 2)
        totals[each / 4][each % 4] += added[each / 4][each % 4];
#endif
}

// Neighbours trade halves of two blocks, so that each has four columns to store.
INLINE void store_rows(Totals totals, const Row *rows, const Task *task, const Params *p)
{
    const int quarter = get_local_id(0) % 4;
    const bool is_odd = quarter % 2;
    FOR_EACH(lower, OWN_ROWS) {
        float sum = rows[lower].sum;
        sum += swapped(sum, 1);
        sum += swapped(sum, 2);
        const index_t row = own_row(task, lower);
        const bool exists = row < p->rows;
        const Target target = open_row(task, p, LESSER(row, p->rows - 1), rows[lower].peak * late_scale(task), sum,
                                       exists && quarter == 0 && task->first_column == 0);
        FOR_EACH(pair, COLUMNS / 16) {
            const float2 left = {totals[pair * 2][lower * 2], totals[pair * 2][lower * 2 + 1]};
            const float2 right = {totals[pair * 2 + 1][lower * 2], totals[pair * 2 + 1][lower * 2 + 1]};
            const float2 given = is_odd ? left : right;
            const float2 taken = {swapped(given.x, 1), swapped(given.y, 1)};
            const index_t column = task->first_column + pair * 16 + is_odd * 8 + quarter / 2 * 4;
            if (exists && column < p->value_width)
                store_totals(target, p, column, is_odd ? (float4)(taken, right) : (float4)(left, taken));
        }
    }
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void attention(OPERANDS)
{
    local uchar memory[QUERY_BYTES + STAGES * STAGE_BYTES] __attribute__((aligned(1024)));
    const Cursor origin = ORIGIN;
    const Task task = find_task(origin, &p, get_group_id(0));
    Loader loader = open_loader(memory, &task, &p);
    const uint queries = local_address(memory) + (WARPGROUPS && GROUP > 128 ? warpgroup() * 64 * 128 : 0);
    // A warp with no rows only helps to copy.
    const bool has_rows = WARPGROUPS || task.first_row + get_local_id(0) / 32 * 16 < p.rows;

    Row rows[2] = {{-INFINITY, 0, 0}, {-INFINITY, 0, 0}};
    Totals totals = {{0}};
#if HAS_MASK
    FOR_EACH(lower, OWN_ROWS)
        rows[lower].mask = find_row(task.head, &p, own_row(&task, lower)).mask;
    Entries entries = read_mask(rows, &task, &p, task.first_key);
#endif
    ROLLED
    for (index_t first_key = task.first_key; first_key < task.end_key; first_key += KEYS) {
        const uint stage = await_block(&loader, &task, &p, first_key);
        // The copies start as soon as they hold up no product.
        Scores scores;
        if (WARPGROUPS)
            start_scores(scores, queries, stage);
        fetch_block(&loader, &task, &p);
        if (!has_rows)
            continue;
        if (!WARPGROUPS)
            start_scores(scores, queries, stage);
        await_scores(scores);
#if HAS_MASK
        apply_mask(scores, &entries, rows, &task, &p, first_key);
        entries = read_mask(rows, &task, &p, first_key + KEYS);
#endif
        hide_keys(scores, &task, &p, first_key);
        weigh_scores(scores, rows, &task);
        Weights weights;
        narrow_weights(weights, scores);
        add_values(totals, rows, weights, stage + KEY_BYTES);
    }
    await_all_copies();
    // Finding the task again leaves the loop the registers that would hold it.
    uint number = get_group_id(0);
    asm volatile("" : "+r"(number));
    const Task again = find_task(origin, &p, number);
    store_rows(totals, rows, &again, &p);
}
