// Many rows on a GPU. A team has STACK vectors of rows, and each member the scores of four of a
// block's keys. Queries, keys and values pass through local memory in slabs, and so do the weights
// on their way from the first product to the second.

#define SLAB 16
#define ROW_VECTORS (TEAMS * STACK)
#define TILE_ROWS (ROW_VECTORS * LANES)
#define VALUE_VECTORS (STRIPS * TEAM)
// The weights of a key. Neighbouring members write neighbouring lines, whose odd pitch spreads them
// over the banks.
#define WEIGHTS_OF(key) (weights + ((key) % LANES * TEAM + (key) / LANES) * (ROW_VECTORS + 1))

// Copies SLAB places of `count` lines into `slab`, turned so that vectors run across the lines.
// A work-item has the same `line` for every place.
#define FILL_SLAB(slab, count, name, line) \
    FOR_EACH(turn, (SLAB / LANES * (count) + GROUP - 1) / GROUP) { \
        const int place = (turn * GROUP + item) / (count) * LANES; \
        if (place < SLAB) { \
            const bool exists = first_place + place < p->width; \
            const Lanes read = {exists ? READ_PADDED(name, line, first_place + place, p->width) : (acc_lanes)(0)}; \
            FOR_EACH(lane, LANES) \
                ((local acc_value *)(slab))[(place + lane) * (count) + item % (count)] = LANE_AT(read, lane); \
        } \
    }

// Adds each lane of `numbers` times the team's vectors of `rows` to `sums`, which has a row of
// `pitch` vectors for each of those.
INLINE void add_products(acc_lanes *sums, int pitch, acc_lanes numbers, local const acc_lanes *rows)
{
    const Lanes split = {numbers};
    FOR_EACH(level, STACK) {
        FOR_EACH(lane, LANES)
            sums[level * pitch + lane] += rows[level] * LANE_AT(split, lane);
    }
}

INLINE void attend(const Task *task, const Params *p, local acc_lanes *slabs, local acc_lanes *weights,
                   local acc_lanes *shared)
{
    local acc_lanes *query_slab = slabs + SLAB * TEAM;
    const int item = get_local_id(0);
    const int member = item % TEAM;
    const int first_vector = item / TEAM * STACK;
    const index_t first_row = task->first_row + first_vector * LANES;
    global const q_t *query = find_row(task->head, p, task->first_row + item % TILE_ROWS).q;

    acc_lanes peaks[STACK];
    acc_lanes sums[STACK];
    acc_lanes totals[STACK * STRIPS * LANES];
    FOR_EACH(level, STACK) {
        peaks[level] = -INFINITY;
        sums[level] = 0;
    }
    FOR_EACH(each, STACK * STRIPS * LANES)
        totals[each] = 0;

    for (index_t first_key = task->first_key; first_key < task->end_key; first_key += KEYS) {
        global const k_t *key_line = KEY_LINE(task, LESSER(first_key + item % KEYS, task->end_key - 1));
        acc_lanes scores[STACK * LANES];
        FOR_EACH(each, STACK * LANES)
            scores[each] = 0;
        ROLLED
        for (index_t first_place = 0; first_place < p->width; first_place += SLAB) {
            FILL_SLAB(slabs, KEYS, k, key_line)
            FILL_SLAB(query_slab, TILE_ROWS, q, query)
            barrier(CLK_LOCAL_MEM_FENCE);
            INNERMOST
            for (int place = 0; place < SLAB; place++) {
                local const acc_lanes *rows = query_slab + place * ROW_VECTORS + first_vector;
                add_products(scores, LANES, slabs[place * TEAM + member], rows);
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }

        FOR_EACH(level, STACK) {
            acc_lanes *own = scores + level * LANES;
            acc_lanes peak = peaks[level];
            FOR_EACH(lane, LANES) {
                const index_t key = first_key + member * LANES + lane;
                own[lane] = hide_key(own[lane] * task->head.scale, task, p, first_row + level * LANES, key);
                peak = fmax(own[lane], peak);
            }
            peak = join(peak, shared + level * join_room, member, TEAM, 1, true);
            const acc_lanes fading = weigh(peaks[level], peak);
            peaks[level] = peak;
            sums[level] *= fading;
            FOR_EACH(each, STRIPS * LANES)
                totals[level * STRIPS * LANES + each] *= fading;
            FOR_EACH(lane, LANES) {
                const acc_lanes weight = weigh(own[lane], peak);
                sums[level] += weight;
                WEIGHTS_OF(member * LANES + lane)[first_vector + level] = weight;
            }
        }

        ROLLED
        for (int done = 0; done < LESSER(KEYS, task->end_key - first_key); done += SLAB) {
            FOR_EACH(turn, SLAB * VALUE_VECTORS / GROUP) {
                const int at = turn * GROUP + item;
                const index_t column = task->first_column + at % VALUE_VECTORS * LANES;
                slabs[at] = read_values(task, p, first_key + done + at / VALUE_VECTORS, column);
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            INNERMOST
            for (int key = 0; key < SLAB; key++) {
                local const acc_lanes *rows = WEIGHTS_OF(key) + done / LANES * (ROW_VECTORS + 1);
                FOR_EACH(strip, STRIPS) {
                    const acc_lanes values = slabs[key * VALUE_VECTORS + strip * TEAM + member];
                    add_products(totals + strip * LANES, STRIPS * LANES, values, rows + first_vector);
                }
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    }

    FOR_EACH(level, STACK) {
        const acc_lanes sum = join(sums[level], shared + level * join_room, member, TEAM, 1, false);
        FOR_EACH(strip, STRIPS)
            store_square(task, p, first_row + level * LANES, COLUMN_OF(task, member, strip),
                         totals + (level * STRIPS + strip) * LANES, peaks[level], sum);
    }
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void attention(OPERANDS)
{
    local acc_lanes slabs[SLAB * GREATER(ROW_VECTORS + TEAM, VALUE_VECTORS)];
    local acc_lanes weights[KEYS * (ROW_VECTORS + 1)];
    local acc_lanes shared[STACK * join_room];
    const Cursor origin = ORIGIN;
    const Task task = find_task(origin, &p, get_group_id(0));
    attend(&task, &p, slabs, weights, shared);
}
