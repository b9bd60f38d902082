// Four rows on a GPU, as for one token. Each work-item scores one key of a block. Then each team
// adds up the values of every TEAMS-th key, and at the end the teams' totals are added.

#define OWN_TOTALS (STRIPS * LANES)

INLINE acc_lanes score_key(const Task *task, const Params *p, index_t key)
{
    global const k_t *line = KEY_LINE(task, LESSER(key, task->end_key - 1));
    global const q_t *queries[LANES];
    acc_lanes terms[LANES];
    FOR_EACH(row, LANES) {
        queries[row] = find_row(task->head, p, task->first_row + row).q;
        terms[row] = 0;
    }
    _Pragma("unroll 4")
    for (index_t place = 0; place < p->width; place += LANES) {
        const acc_lanes factor = READ_PADDED(k, line, place, p->width);
        FOR_EACH(row, LANES)
            terms[row] += factor * READ_PADDED(q, queries[row], place, p->width);
    }
    Lanes scores;
    FOR_EACH(row, LANES)
        LANE_AT(scores, row) = (terms[row].x + terms[row].y) + (terms[row].z + terms[row].w);
    return hide_key(scores.all * task->head.scale, task, p, task->first_row, key);
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void attention(OPERANDS)
{
    local acc_lanes weights[KEYS];
    local acc_lanes shared[join_room];
    local acc_lanes gathered[OWN_TOTALS * GROUP];
    const Cursor origin = ORIGIN;
    const Task task = find_task(origin, &p, get_group_id(0));
    const int item = get_local_id(0);
    const int member = item % TEAM;

    acc_lanes peak = -INFINITY;
    acc_lanes sum = 0;
    acc_lanes totals[OWN_TOTALS];
    FOR_EACH(each, OWN_TOTALS)
        totals[each] = 0;
    for (index_t first_key = task.first_key; first_key < task.end_key; first_key += KEYS) {
        const acc_lanes scores = score_key(&task, &p, first_key + item);
        const acc_lanes raised = join(fmax(scores, peak), shared, item, GROUP, 1, true);
        const acc_lanes fading = weigh(peak, raised);
        const acc_lanes weight = weigh(scores, raised);
        peak = raised;
        sum = sum * fading + weight;
        weights[item] = weight;
        FOR_EACH(each, OWN_TOTALS)
            totals[each] *= fading;
        barrier(CLK_LOCAL_MEM_FENCE);
        INNERMOST
        for (int turn = 0; turn < TEAM; turn++) {
            const int key = turn * TEAMS + item / TEAM;
            FOR_EACH(strip, STRIPS) {
                const Lanes values = {read_values(&task, &p, first_key + key, COLUMN_OF(&task, member, strip))};
                FOR_EACH(lane, LANES)
                    totals[strip * LANES + lane] += weights[key] * LANE_AT(values, lane);
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    FOR_EACH(each, OWN_TOTALS)
        gathered[each * GROUP + item] = totals[each];
    sum = join(sum, shared, item, GROUP, 1, false);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < STRIPS * TEAM) {
        const int strip = item / TEAM;
        FOR_EACH(lane, LANES) {
            totals[lane] = 0;
            FOR_EACH(team, TEAMS)
                totals[lane] += gathered[(strip * LANES + lane) * GROUP + team * TEAM + member];
        }
        store_square(&task, &p, task.first_row, COLUMN_OF(&task, member, strip), totals, peak, sum);
    }
}
