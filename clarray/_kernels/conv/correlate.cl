// out[i] is the sum of x0[p.start + i + tap] * filter[tap], over the taps that fall inside x0.

INLINE sum_value add_products(
    sum_value sum, global const sum_value *x0, global const sum_value *filter, index_t at,
    index_t first, index_t end)
{
    ROLLED
    for (index_t tap = first; tap < end; tap++)
        sum = multiply_add_one(x0[at + tap], filter[tap], sum);
    return sum;
}

#if CPU

#define BLOCK (VECTORS * LANES)

// A work-item takes p.share blocks of outputs.
kernel void correlate(
    global const sum_value *x0, global const sum_value *filter, global sum_value *out, const Params p)
{
    x0 += p.x0_offset;
    filter += p.filter_offset;
    out += p.out_offset;
    const index_t first_output = (index_t)get_global_id(0) * p.share * BLOCK;
    const index_t end_output = LESSER(first_output + p.share * BLOCK, p.count);
    for (index_t output = first_output; output < end_output; output += BLOCK) {
        const index_t at = p.start + output;
        // These taps fall inside for the whole block.
        const index_t first = GREATER(-at, 0);
        const index_t end = GREATER(LESSER(p.length - (at + BLOCK - 1), p.taps), first);
        sum_lanes totals[VECTORS];
        UNROLLED
        for (int each = 0; each < VECTORS; each++)
            totals[each] = (sum_lanes)0;
        for (index_t from = first; from < end; from += STRETCH) {
            sum_lanes sums[VECTORS];
            UNROLLED
            for (int each = 0; each < VECTORS; each++)
                sums[each] = (sum_lanes)0;
            for (index_t tap = from; tap < LESSER(from + STRETCH, end); tap++) {
                const sum_lanes weight = (sum_lanes)filter[tap];
                UNROLLED
                for (int each = 0; each < VECTORS; each++)
                    sums[each] = multiply_add(LOAD(x0 + (at + tap + each * LANES)), weight, sums[each]);
            }
            UNROLLED
            for (int each = 0; each < VECTORS; each++)
                totals[each] = add(totals[each], sums[each]);
        }
        if (first == 0 && end == p.taps && output + BLOCK <= p.count) {
            UNROLLED
            for (int each = 0; each < VECTORS; each++)
                STORE(totals[each], out + output + each * LANES);
            continue;
        }
        // Near an end, each output has a few taps of its own on either side.
        sum_value partial[BLOCK];
        UNROLLED
        for (int each = 0; each < VECTORS; each++)
            STORE(totals[each], partial + each * LANES);
        ROLLED
        for (int each = 0; each < LESSER(p.count - output, BLOCK); each++) {
            const index_t own = at + each;
            const index_t own_end = LESSER(p.length - own, p.taps);
            const sum_value sum =
                add_products(partial[each], x0, filter, own, GREATER(-own, 0), LESSER(first, own_end));
            out[output + each] = add_products(sum, x0, filter, own, end, own_end);
        }
    }
}

#else

// A work-item takes RUN consecutive outputs, and slides a window of as many elements along them, so
// that one load serves RUN products. RUN is odd, which puts the windows on different memory banks.
#define TILE (GROUP * RUN)
#define TAPS (STRETCH / RUN * RUN)

INLINE void add_stretch(
    sum_value *totals, local const sum_value *elements, local const sum_value *weights, int taps)
{
    sum_value sums[RUN];
    sum_value window[RUN];
    UNROLLED
    for (int each = 0; each < RUN; each++) {
        sums[each] = (sum_value)0;
        window[each] = elements[each];
    }
    ROLLED
    for (int first = 0; first < taps; first += RUN) {
        UNROLLED
        for (int turn = 0; turn < RUN; turn++) {
            if (first + turn < taps) {
                const sum_value weight = weights[first + turn];
                UNROLLED
                for (int each = 0; each < RUN; each++)
                    sums[each] = multiply_add(window[(turn + each) % RUN], weight, sums[each]);
                window[turn] = elements[first + turn + RUN];
            }
        }
    }
    UNROLLED
    for (int each = 0; each < RUN; each++)
        totals[each] = add(totals[each], sums[each]);
}

kernel void correlate(
    global const sum_value *x0, global const sum_value *filter, global sum_value *out, const Params p)
{
    local sum_value elements[TILE + TAPS];
    local sum_value weights[TAPS];
    x0 += p.x0_offset;
    filter += p.filter_offset;
    const int item = get_local_id(0);
    const index_t first_output = (index_t)get_group_id(0) * TILE;
    const index_t at = p.start + first_output;
    const index_t end = LESSER(p.length - at, p.taps);
    sum_value totals[RUN];
    UNROLLED
    for (int each = 0; each < RUN; each++)
        totals[each] = (sum_value)0;
    for (index_t from = GREATER(-(at + TILE - 1), 0); from < end; from += TAPS) {
        const int taps = LESSER(end - from, TAPS);
        UNROLLED
        for (int turn = 0; turn < (TILE + TAPS + GROUP - 1) / GROUP; turn++) {
            const int place = turn * GROUP + item;
            const index_t position = at + from + place;
            const bool is_inside = (position >= 0) & (position < p.length);
            if (place < TILE + taps)
                elements[place] = is_inside ? x0[position] : (sum_value)0;
        }
        for (int tap = item; tap < taps; tap += GROUP)
            weights[tap] = filter[from + tap];
        barrier(CLK_LOCAL_MEM_FENCE);
        add_stretch(totals, elements + item * RUN, weights, taps);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    UNROLLED
    for (int each = 0; each < RUN; each++)
        elements[item * RUN + each] = totals[each];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int place = item; place < LESSER(p.count - first_output, TILE); place += GROUP) {
        const index_t own = at + place;
        sum_value total = elements[place];
        // The zeros beyond an end give NaN with a weight that is not finite.
        if (is_nan(total) && (own < 0 || own + p.taps > p.length))
            total = add_products((sum_value)0, x0, filter, own, GREATER(-own, 0), LESSER(p.length - own, p.taps));
        out[p.out_offset + first_output + place] = total;
    }
}

#endif
