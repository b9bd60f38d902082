// A team takes one of the p.count parts of rows, and each member holds the keys of HELD elements. The
// p.k-th best of the members' best entries is a bar that few others reach, and only those of p.k
// members can. The entries that reach it are listed, and ranked by counting those that are better.

// Worse than any real entry.
#define NO_ENTRY ((Entry){0, p.part_length})

INLINE int rank_among(Entry entry, local const Entry *others, int count)
{
    int rank = 0;
    _Pragma("unroll 4")
    for (int other = 0; other < count; other++)
        rank += is_better(others[other], entry);
    return rank;
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void top_k(PARAMETERS)
{
    // The list first holds the members' best entries. A team has at least two members.
    local Entry lists[GROUP * ROOM];
    local Entry bars[GROUP / 2];
    local int counts[GROUP / 2];
    const int member = get_local_id(0) & (p.team - 1);
    const int team = (uint)get_local_id(0) / (uint)p.team;
    const index_t task = get_group_id(0) * (GROUP / (uint)p.team) + team;
    const index_t row = QUOTIENT(LESSER(task, p.count - 1), p.parts);
    const index_t part = LESSER(task, p.count - 1) - row * p.parts;
    const index_t start = row * p.length + part * p.part_length;
    const int length = LESSER(p.part_length, p.length - part * p.part_length);
    global const x_t *line = x + p.x_offset + start;
    local Entry *list = lists + team * p.team * ROOM;

    key_value keys[HELD];
    UNROLLED
    for (int turn = 0; turn < HELD; turn++)
        keys[turn] = key_of(x_load(line + LESSER(turn * p.team + member, length - 1)), &p);
    Entry best = NO_ENTRY;
    UNROLLED
    for (int turn = HELD - 1; turn >= 0; turn--) {
        const bool leads = turn * p.team + member < length && keys[turn] >= best.key;
        best.key = leads ? keys[turn] : best.key;
        best.position = leads ? turn * p.team + member : best.position;
    }
    list[member] = best;
    if (member == 0) {
        bars[team] = NO_ENTRY;
        counts[team] = 0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    if (member < length && rank_among(best, list, p.team) == p.k - 1)
        bars[team] = best;
    barrier(CLK_LOCAL_MEM_FENCE);

    const Entry bar = bars[team];
    UNROLLED
    for (int turn = 0; turn < HELD; turn++) {
        const Entry entry = {keys[turn], turn * p.team + member};
        if (entry.position < length && !is_better(bar, entry))
            list[atomic_inc(counts + team)] = entry;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const int count = task < p.count ? counts[team] : 0;
    for (int listed = member; listed < count; listed += p.team) {
        const Entry entry = list[listed];
        const int rank = rank_among(entry, list, count);
        if (rank < p.k) {
            const index_t slot = row * p.kept + part * p.k + rank;
            values[p.values_offset + slot] = line[entry.position];
            indices[p.indices_offset + slot] = p.has_origins ? origins[p.origins_offset + start + entry.position]
                                                             : part * p.part_length + entry.position;
        }
    }
}
