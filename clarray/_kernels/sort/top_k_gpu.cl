// A team takes one of the p.count parts of rows, and each member holds the keys of HELD elements. In
// each of p.k rounds the team finds the best entry that is left, and its holder stores and drops it.

// Worse than any real entry.
#define NO_ENTRY ((Entry){0, p.part_length})

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void top_k(PARAMETERS)
{
    // Rounds use the two by turns, which spares a barrier between them.
    local Entry shared[2][join_room];
    const int member = get_local_id(0) & (p.team - 1);
    const index_t task = get_group_id(0) * (GROUP / p.team) + get_local_id(0) / p.team;
    const index_t row = QUOTIENT(LESSER(task, p.count - 1), p.parts);
    const index_t part = LESSER(task, p.count - 1) - row * p.parts;
    const index_t start = row * p.length + part * p.part_length;
    const index_t length = LESSER(p.part_length, p.length - part * p.part_length);
    global const x_t *line = x + p.x_offset + start;

    key_value keys[HELD];
    uint left = 0;
    UNROLLED
    for (int turn = 0; turn < HELD; turn++) {
        const index_t position = turn * p.team + member;
        keys[turn] = key_of(x_load(line + LESSER(position, length - 1)), &p);
        left |= (uint)(position < length && task < p.count) << turn;
    }
    Entry mine = NO_ENTRY;
    bool has_won = true;
    ROLLED
    for (index_t rank = 0; rank < p.k; rank++) {
        if (has_won) {
            mine = NO_ENTRY;
            UNROLLED
            for (int turn = HELD - 1; turn >= 0; turn--) {
                const bool leads = (left >> turn & 1) && keys[turn] >= mine.key;
                mine.key = leads ? keys[turn] : mine.key;
                mine.position = leads ? turn * p.team + member : mine.position;
            }
        }
        const Entry best = join(mine, shared[rank & 1], member, p.team, 1);
        has_won = left && best.position == mine.position;
        if (has_won) {
            const index_t slot = row * p.kept + part * p.k + rank;
            values[p.values_offset + slot] = line[mine.position];
            indices[p.indices_offset + slot] = p.has_origins ? origins[p.origins_offset + start + mine.position]
                                                             : part * p.part_length + mine.position;
            left &= ~(1u << QUOTIENT(mine.position, p.team));
        }
    }
}
