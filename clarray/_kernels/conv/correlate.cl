// out[i] is the sum of x0[p.start + i + tap] * filter[tap], over the taps that fall inside x0.
// A work-item takes p.share blocks of VECTORS * LANES outputs; on a GPU that is one output.

#define BLOCK (VECTORS * LANES)
// Adding this many products at a time keeps the rounding errors of a long filter small.
#define STRETCH 256

INLINE sum_value add_products(
    sum_value sum, global const sum_value *x0, global const sum_value *filter, index_t at,
    index_t first, index_t end)
{
    ROLLED
    for (index_t tap = first; tap < end; tap++)
        sum = multiply_add_one(x0[at + tap], filter[tap], sum);
    return sum;
}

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
        if (BLOCK == 1 || (first == 0 && end == p.taps && output + BLOCK <= p.count)) {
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
