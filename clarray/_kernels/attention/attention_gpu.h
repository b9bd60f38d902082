// What a GPU's forms share. A work-group takes one task, and its work-items form teams. A vector
// holds one number for each of four rows. A member of a team has the totals of STRIPS runs of four
// columns, which lie a team apart.

#define TEAM 16
#define TEAMS (GROUP / TEAM)
// A CPU that runs these loops would only build slowly for their copies.
#if HOST_CODE
#define INNERMOST ROLLED
#elif defined(INTEL_GPU)
// With more copies, its compiler spills.
#define INNERMOST _Pragma("unroll 4")
#else
#define INNERMOST UNROLLED
#endif
#define COLUMN_OF(task, member, strip) ((task)->first_column + ((strip) * TEAM + (member)) * LANES)

// Masks the scores of one key for four rows.
INLINE acc_lanes hide_key(acc_lanes scores, const Task *task, const Params *p, index_t first_row,
                          index_t key)
{
    if (!HAS_MASK && key < LESSER(task->end_key, task->seen_by_all))
        return scores;
    Lanes rows = {scores};
    FOR_EACH(lane, LANES) {
        const bool is_seen = key < LESSER(task->end_key, keys_seen(task, p, first_row + lane));
        const Cursor row = find_row(task->head, p, first_row + lane);
        LANE_AT(rows, lane) = is_seen ? masked(LANE_AT(rows, lane), row, p, key) : -INFINITY;
    }
    return rows.all;
}

// Four columns of a value, or zeros if it has none there or is not the task's.
INLINE acc_lanes read_values(const Task *task, const Params *p, index_t key, index_t column)
{
    const bool exists = key < task->end_key && column < p->value_width;
    return exists ? READ_LINE(v, VALUE_LINE(task, key), column, p->value_width) : (acc_lanes)(0);
}

// Stores the totals of four rows in four columns.
INLINE void store_square(const Task *task, const Params *p, index_t first_row, index_t column,
                         const acc_lanes *totals, acc_lanes peaks, acc_lanes sums)
{
    const Lanes peak = {peaks};
    const Lanes sum = {sums};
    FOR_EACH(row, LANES) {
        Lanes line;
        FOR_EACH(lane, LANES) {
            const Lanes rows = {totals[lane]};
            LANE_AT(line, lane) = LANE_AT(rows, row);
        }
        if (first_row + row < p->rows && column < p->value_width) {
            const Target target =
                open_row(task, p, first_row + row, LANE_AT(peak, row), LANE_AT(sum, row), column == 0);
            store_totals(target, p, column, line.all);
        }
    }
}
