// Sorts dense rows of at most TILE elements into `out`. With p.ranks, `order` gets the position that
// each element came from. Only keys and positions move until the end.

#if CPU

// Merges the sorted runs [first, middle) and [middle, end); on a tie, the first run wins.
INLINE void merge_runs(
    const Bits *keys, const ushort *from, ushort *to, int first, int middle, int end)
{
    int left = first;
    int right = middle;
    int next = first;
    while (left < middle && right < end) {
        const int takes_right = keys[from[right]] < keys[from[left]];
        to[next++] = from[left + ((right - left) & -takes_right)];
        right += takes_right;
        left += 1 - takes_right;
    }
    const int rest = left < middle ? left : right;
    ROLLED
    for (int place = 0; place < end - next; place++)
        to[next + place] = from[rest + place];
}

// A work-item takes p.share rows, and merges ever longer runs of each.
kernel void sort_short(global const Bits *x0, global Bits *out, global long *order, const Params p)
{
    Bits keys[TILE];
    ushort places[2][TILE];
    const int size = p.length;
    const index_t first_row = get_group_id(0) * p.share;
    for (index_t row = first_row; row < LESSER(first_row + p.share, p.rows); row++) {
        const index_t start = row * p.length;
        global const Bits *values = x0 + p.x0_offset + start;
        ushort *from = places[0];
        ushort *to = places[1];
        ROLLED
        for (int place = 0; place < size; place++) {
            keys[place] = key_of(values[place], &p);
            from[place] = place;
        }
        for (int run = 1; run < size; run *= 2) {
            for (int first = 0; first < size; first += 2 * run) {
                const int end = LESSER(first + 2 * run, size);
                merge_runs(keys, from, to, first, LESSER(first + run, end), end);
            }
            ushort *const merged = to;
            to = from;
            from = merged;
        }
        ROLLED
        for (int place = 0; place < size; place++) {
            out[p.out_offset + start + place] = values[from[place]];
            if (p.ranks)
                order[p.order_offset + start + place] = from[place];
        }
    }
}

#else

// A group takes p.share rows, each padded to a power of two, through a bitonic network in local
// memory. Positions break ties, which makes the sort stable and keeps the padding last.
kernel void sort_short(global const Bits *x0, global Bits *out, global long *order, const Params p)
{
    local Bits keys[TILE];
    local ushort places[TILE];
    const int levels = p.levels;
    const int last_place = (1 << levels) - 1;
    const index_t first_row = get_group_id(0) * p.share;
    const int slots = LESSER(p.share, p.rows - first_row) << levels;
    for (int slot = get_local_id(0); slot < slots; slot += GROUP) {
        const int place = slot & last_place;
        const index_t start = (first_row + (slot >> levels)) * p.length;
        keys[slot] = place < p.length ? key_of(x0[p.x0_offset + start + place], &p) : LAST_KEY;
        places[slot] = place;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    int run = 1;
    int gap = 1;
    for (int stage = 0; stage < levels * (levels + 1) / 2; stage++) {
        // The first stage of a merge pairs each run with the mirror image of the next.
        const int partner = gap == run ? 2 * gap - 1 : gap;
        for (int pair = get_local_id(0); pair < slots / 2; pair += GROUP) {
            const int low = 2 * pair - (pair & (gap - 1));
            const int high = low ^ partner;
            const Bits low_key = keys[low];
            const Bits high_key = keys[high];
            const ushort low_place = places[low];
            const ushort high_place = places[high];
            if (high_key < low_key || (high_key == low_key && high_place < low_place)) {
                keys[low] = high_key;
                keys[high] = low_key;
                places[low] = high_place;
                places[high] = low_place;
            }
        }
        run = gap == 1 ? 2 * run : run;
        gap = gap == 1 ? run : gap / 2;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int slot = get_local_id(0); slot < slots; slot += GROUP) {
        const int place = slot & last_place;
        const index_t start = (first_row + (slot >> levels)) * p.length;
        if (place < p.length) {
            out[p.out_offset + start + place] = x0[p.x0_offset + start + places[slot]];
            if (p.ranks)
                order[p.order_offset + start + place] = places[slot];
        }
    }
}

#endif
