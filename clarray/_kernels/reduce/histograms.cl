// Finding the bin of each element of a vector, adding up what falls in each bin, and interpolating
// between edges. A work-item takes p.share consecutive elements; on a GPU that is one.
// A program has the one kernel whose name is defined in capitals.

#define FOR_EACH(number) \
    for (index_t number = (index_t)get_global_id(0) * p.share, \
                 end = LESSER(number + p.share, p.count); \
         number < end; number++)

// A CPU searches for a batch of values in step, since one search is a chain of dependent loads.
#define BATCH (CPU ? 64 : 1)
#define FOR_EACH_BATCH(first) \
    for (index_t first = (index_t)get_global_id(0) * p.share, \
                 end = LESSER(first + p.share, p.count); \
         first < end; first += BATCH)

// The last element stands in for those past the end.
INLINE void read_batch(Value *values, global const Value *x0, index_t pitch, index_t first, index_t end)
{
    for (int each = 0; each < BATCH; each++)
        values[each] = x0[LESSER(first + each, end - 1) * pitch];
}

// In the order of a sorted array, where NaN comes last. With `right`, an equal edge is before too.
INLINE int is_before(Value edge, Value value, bool right)
{
    if (right)
        return (edge <= value) | (value != value);
    return !(edge >= value) & (edge == edge);
}

// Finds the last of `count` edges that is before each value, or else the first.
INLINE void search_edges(
    index_t *found, const Value *values, global const Value *edges, index_t count, bool right)
{
    for (int each = 0; each < BATCH; each++)
        found[each] = 0;
    for (index_t left = count; left > 1; left -= left >> 1) {
        const index_t step = left >> 1;
        // Apart from the loads, the comparisons become vectors and not branches.
        Value middles[BATCH];
        for (int each = 0; each < BATCH; each++)
            middles[each] = edges[found[each] + step];
        for (int each = 0; each < BATCH; each++)
            found[each] += step & -(index_t)is_before(middles[each], values[each], right);
    }
}

#if defined(COUNT_BEFORE)

kernel void count_before(
    global const Value *x0, global const Value *edges, global long *out, const Params p)
{
    edges += p.edges_offset;
    FOR_EACH_BATCH(first) {
        Value values[BATCH];
        index_t found[BATCH];
        read_batch(values, x0 + p.x0_offset, 1, first, end);
        if (p.right)
            search_edges(found, values, edges, p.entries, true);
        else
            search_edges(found, values, edges, p.entries, false);
        for (int each = 0; each < LESSER(end - first, BATCH); each++) {
            const index_t last = found[each];
            out[p.out_offset + first + each] = last + is_before(edges[last], values[each], p.right);
        }
    }
}

#elif defined(FIND_BINS)

// The last bin holds its upper edge too. An element outside the edges gets -1. With p.nested, `out`
// already has bins along other axes, and this axis becomes the innermost.
kernel void find_bins(
    global const Value *x0, global const Value *edges, global long *out, const Params p)
{
    edges += p.edges_offset;
    const Value low = edges[0];
    const Value high = edges[p.bins];
#if REAL
    const Value scale = p.bins / (high - low);
#endif
    FOR_EACH_BATCH(first) {
        Value values[BATCH];
        index_t found[BATCH];
        read_batch(values, x0 + p.x0_offset, p.pitch, first, end);
        bool is_found = REAL && p.is_even;
#if REAL
        // If the bins are of one width, a guess is right but for rounding.
        for (int each = 0; p.is_even && each < BATCH; each++) {
            const Value value = values[each];
            const Value guess = (value - low) * scale;
            const index_t rounded = (index_t)((guess > 0) & (guess < p.bins) ? guess : 0);
            const index_t bin = LESSER(rounded, p.bins - 1);
            const int is_inside = (value >= low) & (value <= high);
            is_found &= !is_inside | ((edges[bin] <= value) & (value < edges[bin + 1]));
            found[each] = bin;
        }
#endif
        if (!is_found)
            search_edges(found, values, edges, p.bins, true);
        for (int each = 0; each < LESSER(end - first, BATCH); each++) {
            global long *place = out + p.out_offset + first + each;
            const long outer = p.nested ? *place : 0;
            const long is_inside = (values[each] >= low) & (values[each] <= high) & (outer >= 0);
            *place = (outer * p.bins + found[each]) | (is_inside - 1);
        }
    }
}

#elif defined(TALLY_PARTS)

// For a CPU. Each work-item adds its elements, in order, to a row of `out`. Without p.weighted, each
// counts as 1.
kernel void tally_parts(
    global const long *places, global const Value *x0, global Value *out, const Params p)
{
    global Value *totals = out + p.out_offset + get_global_id(0) * p.row_pitch;
    for (index_t bin = 0; bin < p.bins; bin++)
        totals[bin] = 0;
    FOR_EACH(number) {
        const long bin = places[p.places_offset + number];
        if (bin >= 0)
            totals[bin] += p.weighted ? x0[p.x0_offset + number] : 1;
    }
}

#elif defined(TALLY_GROUPS)

// The same for a GPU's weights, where a group fills a row. It keeps p.tables tables of totals in local memory,
// to each of which one work-item adds, so the order is fixed. The others only fetch the elements.
kernel void tally_groups(
    global const long *places, global const Value *x0, global Value *out, const Params p)
{
    local Value totals[ENTRIES];
    local Value weights[TILE];
    local int entries[TILE];
    const int item = get_local_id(0);
    const int tables = p.tables;
    const int used = p.bins * tables;
    for (int entry = item; entry < used + tables; entry += GROUP)
        totals[entry] = 0;
    const index_t first = (index_t)get_group_id(0) * p.share;
    const index_t last = LESSER(first + p.share, p.count);
    for (index_t tile = first; tile < last; tile += TILE) {
        UNROLLED
        for (int turn = 0; turn < TILE / GROUP; turn++) {
            const int place = turn * GROUP + item;
            const index_t number = LESSER(tile + place, last - 1);
            const int bin = places[p.places_offset + number];
            // What belongs in no bin goes to a spare one.
            entries[place] = (bin >= 0) & (tile + place < last) ? bin * tables : used;
            weights[place] = x0[p.x0_offset + number];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        _Pragma("unroll 8")
        for (int place = item < tables ? item : TILE; place < TILE; place += tables)
            totals[entries[place] + item] += weights[place];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int bin = item; bin < p.bins; bin += GROUP) {
        Value total = 0;
        for (int table = 0; table < tables; table++)
            total += totals[bin * tables + table];
        out[p.out_offset + (index_t)get_group_id(0) * p.row_pitch + bin] = total;
    }
}

#elif defined(COUNT_GROUPS)

// Counts do not depend on their order, so there all the work-items add to one table.
kernel void count_groups(
    global const long *places, global const Value *x0, global Value *out, const Params p)
{
    local uint counts[ENTRIES];
    const int item = get_local_id(0);
    for (int bin = item; bin < p.bins; bin += GROUP)
        counts[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    const index_t first = (index_t)get_group_id(0) * p.share;
    const index_t last = LESSER(first + p.share, p.count);
    for (index_t number = first + item; number < last; number += 4 * GROUP) {
        int bins[4];
        UNROLLED
        for (int turn = 0; turn < 4; turn++)
            bins[turn] = places[p.places_offset + LESSER(number + turn * GROUP, last - 1)];
        UNROLLED
        for (int turn = 0; turn < 4; turn++) {
            if ((bins[turn] >= 0) & (number + turn * GROUP < last))
                atomic_inc(&counts[bins[turn]]);
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int bin = item; bin < p.bins; bin += GROUP)
        out[p.out_offset + (index_t)get_group_id(0) * p.row_pitch + bin] = counts[bin];
}

#elif defined(COUNT_AT_ONCE)

// For more bins than local memory holds, groups share the p.parts rows of `out`.
kernel void count_at_once(global const long *places, global uint *out, const Params p)
{
    const index_t part = get_group_id(0) % p.parts;
    FOR_EACH(number) {
        const long bin = places[p.places_offset + number];
        if (bin >= 0)
            atomic_inc(&out[p.out_offset + part * p.row_pitch + bin]);
    }
}

#elif defined(INTERPOLATE)

INLINE Value height_at(
    Value value, index_t bin, index_t next, global const Value *edges, global const Value *heights)
{
    if (value == edges[bin] || bin == next)
        return heights[bin];
    const Value slope = DIVIDED(heights[next] - heights[bin], edges[next] - edges[bin]);
    Value height = slope * (value - edges[bin]) + heights[bin];
    // An infinite height gives NaN from one side only, unless both are the same.
    if (height != height)
        height = slope * (value - edges[next]) + heights[next];
    return height != height && heights[bin] == heights[next] ? heights[bin] : height;
}

// Joins the `heights` at the p.bins + 1 edges by lines. `beyond` has the heights left and right.
kernel void interpolate(
    global const Value *x0, global const Value *edges, global const Value *heights,
    global const Value *beyond, global Value *out, const Params p)
{
    edges += p.edges_offset;
    heights += p.heights_offset;
    index_t found[BATCH] = {0};
    FOR_EACH_BATCH(first) {
        Value values[BATCH];
        read_batch(values, x0 + p.x0_offset, p.pitch, first, end);
        // Points often come in order, and then lie in the bin of the one before.
        const index_t latest = found[BATCH - 1];
        const Value low = edges[latest];
        const Value high = edges[LESSER(latest + 1, p.bins)];
        int is_found = 1;
        for (int each = 0; each < BATCH; each++) {
            is_found &= (low <= values[each]) & (values[each] < high);
            found[each] = latest;
        }
        if (!is_found)
            search_edges(found, values, edges, p.bins + 1, true);
        for (int each = 0; each < LESSER(end - first, BATCH); each++) {
            const Value value = values[each];
            const index_t next = LESSER(found[each] + 1, p.bins);
            Value height = height_at(value, found[each], next, edges, heights);
            if (value < edges[0])
                height = beyond[p.beyond_offset];
            if (value > edges[p.bins])
                height = beyond[p.beyond_offset + 1];
            out[p.out_offset + first + each] = value != value && p.bins ? value : height;
        }
    }
}

#endif
