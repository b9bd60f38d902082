// Finding the bin of each element of a vector, adding up what falls in each bin, and interpolating
// between edges. A work-item takes p.share consecutive elements; on a GPU that is one.
// A program has the one kernel whose name is defined in capitals.

#define FOR_EACH(number) \
    for (index_t number = (index_t)get_global_id(0) * p.share, \
                 end = LESSER(number + p.share, p.count); \
         number < end; number++)

// Returns the last of `bins` bins whose lower edge is not above `value`, or else the first.
INLINE index_t search_edges(global const Value *edges, index_t bins, Value value)
{
    index_t bin = 0;
    for (index_t left = bins; left > 1; left -= left >> 1)
        bin += (left >> 1) & -(index_t)(edges[bin + (left >> 1)] <= value);
    return bin;
}

#if defined(FIND_BINS)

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
    FOR_EACH(number) {
        const Value value = x0[p.x0_offset + number * p.pitch];
        const long outer = p.nested ? out[p.out_offset + number] : 0;
        const bool is_inside = (value >= low) & (value <= high) & (outer >= 0);
        index_t bin = 0;
#if REAL
        // If the bins are of one width, this is right but for rounding.
        const Value guess = (value - low) * scale;
        bin = p.is_even & is_inside & (guess < p.bins - 1) ? (index_t)guess : p.bins - 1;
        bin = LESSER(bin, p.bins - 1);
#endif
        if (!p.is_even || (is_inside & ((value < edges[bin]) | (value >= edges[bin + 1]))))
            bin = search_edges(edges, p.bins, value);
        out[p.out_offset + number] = is_inside ? outer * p.bins + bin : -1;
    }
}

#elif defined(TALLY_PARTS)

// Each of p.parts work-items adds its elements, in order, to a row of `out` that starts as zeros. A
// CPU's takes p.share in a row; a GPU's takes every p.parts-th. Without p.weighted, each counts as 1.
kernel void tally_parts(
    global const long *places, global const Value *x0, global Value *out, const Params p)
{
    const index_t part = get_global_id(0);
    if (part >= p.parts)
        return;
    global Value *totals = out + p.out_offset + part * p.row_pitch;
    const index_t end = CPU ? LESSER((part + 1) * p.share, p.count) : p.count;
    for (index_t number = CPU ? part * p.share : part; number < end; number += CPU ? 1 : p.parts) {
        const long bin = places[p.places_offset + number];
        if (bin >= 0)
            totals[bin] += p.weighted ? x0[p.x0_offset + number] : 1;
    }
}

#elif defined(COUNT_AT_ONCE)

// Counts do not depend on their order, so groups share the p.parts rows of `out`.
kernel void count_at_once(global const long *places, global uint *out, const Params p)
{
    const index_t part = get_group_id(0) % p.parts;
    FOR_EACH(number) {
        const long bin = places[p.places_offset + number];
        if (bin >= 0)
            atomic_inc(&out[p.out_offset + part * p.row_pitch + bin]);
    }
}

#elif defined(SUM_STRETCHES)

// For many bins, the weights come sorted by bin, and a work-item adds those between two bounds.
kernel void sum_stretches(
    global const long *bounds, global const Value *x0, global Value *out, const Params p)
{
    FOR_EACH(bin) {
        const long stop = bounds[p.bounds_offset + bin + 1];
        Value total = 0;
        for (long number = bounds[p.bounds_offset + bin]; number < stop; number++)
            total += x0[p.x0_offset + number];
        out[p.out_offset + bin] = total;
    }
}

#elif defined(INTERPOLATE)

// Joins the `heights` at the p.bins + 1 edges by lines. `beyond` has the heights left and right.
kernel void interpolate(
    global const Value *x0, global const Value *edges, global const Value *heights,
    global const Value *beyond, global Value *out, const Params p)
{
    edges += p.edges_offset;
    heights += p.heights_offset;
    index_t bin = 0;
    FOR_EACH(number) {
        const Value value = x0[p.x0_offset + number * p.pitch];
        // Points often come in order, and then lie in the bin of the one before.
        if (!((edges[bin] <= value) & (value < edges[LESSER(bin + 1, p.bins)])))
            bin = search_edges(edges, p.bins + 1, value);
        const index_t next = LESSER(bin + 1, p.bins);
        const Value slope = (heights[next] - heights[bin]) / (edges[next] - edges[bin]);
        Value height = slope * (value - edges[bin]) + heights[bin];
        // An infinite height gives NaN from one side only, unless both are the same.
        if (height != height)
            height = slope * (value - edges[next]) + heights[next];
        if (height != height && heights[bin] == heights[next])
            height = heights[bin];
        if (value == edges[bin] || bin == p.bins)
            height = heights[bin];
        if (value < edges[0])
            height = beyond[p.beyond_offset];
        if (value > edges[p.bins])
            height = beyond[p.beyond_offset + 1];
        out[p.out_offset + number] = value != value && p.bins ? value : height;
    }
}

#endif
