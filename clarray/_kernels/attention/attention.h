// What every form of attention shares: its tasks, its masks and where its results go.
//
// A head of keys serves p.members heads of queries. Their queries are its p.rows rows, in the order
// of their positions. A task takes some of the rows and of the result's columns through one part of
// the keys, KEYS at a time. For each row it keeps the peak score so far, and, with weights relative
// to that peak, their sum and the totals of the weighted values.

// The cursor's axes. Along ALONG_LINE lie the elements of one query, key, value or row of the mask.
#define ALONG_LINE 0
#define ALONG_POSITIONS 1
#define ALONG_MEMBERS 2
#define FIRST_HEAD_AXIS 3
#define LARGER(a, b) ((a) > (b) ? (a) : (b))
// A weight below exp(FAINTEST) is dropped. It could only make subnormals, which are slow.
#define FAINTEST (sizeof(acc_value) == 4 ? -80 : -700)
#define FOR_EACH(name, count) \
    UNROLLED \
    for (int name = 0; name < (count); name++)
// A loop whose `count` is known only once it is inlined. The compiler unrolls before that.
#define FOR_FIRST(name, count, most) \
    UNROLLED \
    for (int name = 0; name < (most); name++) \
        if (name < (count))

typedef SPLIT(acc_lanes, acc_value) Lanes;

typedef struct UNPADDED {
    Cursor head;
    index_t head_number;
    index_t first_row;
    index_t first_column;
    index_t part;
    index_t first_key;
    index_t end_key;
    // The keys that the first query may see. If p.causal, each later one sees another.
    index_t horizon;
    // The keys that all of its rows may see.
    index_t seen_by_all;
} Task;

INLINE index_t keys_seen(const Task *task, const Params *p, index_t row)
{
    return task->horizon + (p->causal ? QUOTIENT(LESSER(row, p->rows - 1), p->members) : 0);
}

INLINE Task find_task(Cursor origin, const Params *p, index_t number)
{
    Task task;
    const index_t block = QUOTIENT(number, p->parts);
    const index_t band = QUOTIENT(block, p->column_tiles);
    task.part = number - block * p->parts;
    task.first_column = (block - band * p->column_tiles) * p->tile_columns;
    // Late rows may see more keys. A GPU starts with those of p.section heads; a CPU's share has early
    // and late by turns.
    const index_t first_head = QUOTIENT(band, p->section * p->row_tiles) * p->section;
    const index_t heads = LESSER(p->section, p->heads - first_head);
    const index_t in_section = band - first_head * p->row_tiles;
    const index_t turn = QUOTIENT(in_section, heads);
    task.head_number = first_head + in_section - turn * heads;
    task.head = locate(origin, p, FIRST_HEAD_AXIS, task.head_number);
    const index_t tile = !CPU ? p->row_tiles - 1 - turn : turn % 2 ? p->row_tiles - 1 - turn / 2 : turn / 2;
    task.first_row = tile * p->tile_rows;

    index_t valid = p->keys;
#if HAS_LENGTHS
    const lengths_value length = lengths_load(task.head.lengths);
    valid = length <= 0 ? 0 : (ulong)length < (ulong)valid ? (index_t)length : valid;
#endif
    task.horizon = p->causal ? valid - p->shape[ALONG_POSITIONS] + 1 : valid;
    task.seen_by_all = keys_seen(&task, p, task.first_row);
    const index_t seen = GREATER(keys_seen(&task, p, task.first_row + p->tile_rows - 1), 0);
    const index_t stretch = QUOTIENT(seen + p->parts * KEYS - 1, p->parts * KEYS) * KEYS;
    task.first_key = task.part * stretch;
    task.end_key = LESSER(task.first_key + stretch, seen);
    return task;
}

// The cursor on a row's query, mask and result. Rows past the last repeat it.
INLINE Cursor find_row(Cursor head, const Params *p, index_t row)
{
    const index_t within = LESSER(row, p->rows - 1);
    const index_t position = QUOTIENT(within, p->members);
    const Cursor at = advance(head, p, ALONG_POSITIONS, position);
    return advance(at, p, ALONG_MEMBERS, within - position * p->members);
}

// The next LANES of the `width` elements in one line of an array, from `place` on.
#define STEP(name) (WHOLE_VECTORS ? 1 : p->name##_strides[ALONG_LINE])
#define READ_LINE(name, line, place, width) \
    name##_gather((line) + (place) * STEP(name), STEP(name), (width) - (place))
#define KEY_LINE(task, key) ((task)->head.k + (key) * p->k_strides[ALONG_POSITIONS])
#define VALUE_LINE(task, key) ((task)->head.v + (key) * p->v_strides[ALONG_POSITIONS])

// As READ_LINE, with zeros past the width.
#define READ_PADDED(name, line, place, width) \
    (LANE_NUMBERS < (acc_mask)(WHOLE_VECTORS ? LANES : LESSER((width) - (place), LANES)) \
         ? READ_LINE(name, line, place, width) : (acc_lanes)(0))

#if HAS_MASK
INLINE acc_value with_entry(acc_value score, mask_value entry)
{
    return MASK_IS_BOOL ? (entry != 0 ? score : (acc_value)(-INFINITY)) : score + (acc_value)(entry);
}
#endif

INLINE acc_value masked(acc_value score, Cursor row, const Params *p, index_t key)
{
#if HAS_MASK
    return with_entry(score, mask_load(row.mask + key * p->mask_strides[ALONG_LINE]));
#else
    return score;
#endif
}

// The weights of scores. A row whose peak is still -inf has met no key, and gets zeros.
INLINE acc_lanes weigh(acc_lanes scores, acc_lanes peak)
{
    const acc_lanes exponent = scores - (peak == -INFINITY ? (acc_lanes)(0) : peak);
    return exp_nonpositive(exponent < FAINTEST ? (acc_lanes)(-INFINITY) : exponent);
}

// Where a row's results go. With several parts, each leaves a record in `partial`, for
// attention_join.cl: its totals, its peak and its sum.
typedef struct UNPADDED {
    global out_t *out;
    global partial_t *record;
    acc_value factor;
} Target;

INLINE global partial_t *find_record(Cursor head, const Params *p, index_t head_number, index_t row)
{
    return head.partial + (head_number * p->rows + row) * p->parts * (p->value_width + 2);
}

// One work-item of those that share the row `leads`.
INLINE Target open_row(const Task *task, const Params *p, index_t row, acc_value peak, acc_value sum,
                       bool leads)
{
    Target target = {find_row(task->head, p, row).out, task->head.partial, sum == 0 ? 0 : 1 / sum};
    if (p->parts > 1) {
        target.record = find_record(task->head, p, task->head_number, row);
        target.record += task->part * (p->value_width + 2);
        if (leads) {
            target.record[p->value_width] = peak;
            target.record[p->value_width + 1] = sum;
        }
    }
    return target;
}

// Stores the LANES totals from `column` on, of which there is at least one.
INLINE void store_totals(Target target, const Params *p, index_t column, acc_lanes totals)
{
    const index_t count = p->value_width - column;
    if (p->parts > 1)
        partial_scatter(target.record + column, 1, count, totals);
    else
        out_scatter(target.out + column, 1, count, target.factor == 0 ? (acc_lanes)(0) : totals * target.factor);
}
