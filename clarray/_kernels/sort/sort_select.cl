// Finds the elements of given ranks in dense rows, a byte of their keys at a time, from the top.
// For each of a row's p.wanted ranks, `found` has the bytes so far, and the rank among the elements
// that begin with them. count_next adds up the next byte of those elements in `counts`, which is laid
// out as (pass, row, rank, digit) and starts as zeros. choose_next then finds the rank's digit.

#define DIGITS 256
#define ITEMS 8
#define PARAMETERS \
    global const Bits *x0, global const long *ranks, global uint *counts, global ulong *found, \
    global Bits *out, const Params p

INLINE int shift_of(const Params *p)
{
    return WIDTH - 8 - 8 * (int)p->pass;
}

INLINE global uint *counts_of(global uint *counts, const Params *p, index_t row, int which)
{
    return counts + p->counts_offset + ((p->pass * p->rows + row) * p->wanted + which) * DIGITS;
}

INLINE Bits prefix_of(global const ulong *found, const Params *p, index_t row, int which)
{
    return p->pass ? found[p->found_offset + 2 * (row * p->wanted + which)] : 0;
}

// Ranks with the same bytes so far use the counts of the first of them.
INLINE int first_alike(global const ulong *found, const Params *p, index_t row, int which)
{
    int first = 0;
    while (prefix_of(found, p, row, first) != prefix_of(found, p, row, which))
        first++;
    return first;
}

// A group takes p.share consecutive elements of a row.
kernel void count_next(PARAMETERS)
{
    local uint own_counts[MOST_WANTED * DIGITS];
    local Bits prefixes[MOST_WANTED];
    local int is_first[MOST_WANTED];
    const int item = get_local_id(0);
    const int wanted = p.wanted;
    const index_t row = QUOTIENT(get_group_id(0), p.parts);
    const index_t first = ((index_t)get_group_id(0) - row * p.parts) * p.share;
    const index_t end = LESSER(first + p.share, p.length);
    for (int entry = item; entry < wanted * DIGITS; entry += GROUP)
        own_counts[entry] = 0;
    if (item < wanted) {
        prefixes[item] = prefix_of(found, &p, row, item);
        is_first[item] = first_alike(found, &p, row, item) == item;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    x0 += p.x0_offset + row * p.length;
    for (index_t tile = first + item; tile < end; tile += GROUP * ITEMS) {
        Bits keys[ITEMS];
        UNROLLED
        for (int turn = 0; turn < ITEMS; turn++)
            keys[turn] = key_of(x0[LESSER(tile + turn * GROUP, end - 1)], &p) >> shift_of(&p);
        for (int which = 0; which < wanted; which++) {
            if (!is_first[which])
                continue;
            const Bits prefix = prefixes[which];
            UNROLLED
            for (int turn = 0; turn < ITEMS; turn++) {
                if ((keys[turn] >> 8 == prefix) & (tile + turn * GROUP < end))
                    atomic_inc(&own_counts[which * DIGITS + (keys[turn] & (DIGITS - 1))]);
            }
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int entry = item; entry < wanted * DIGITS; entry += GROUP) {
        if (own_counts[entry])
            atomic_add(counts_of(counts, &p, row, 0) + entry, own_counts[entry]);
    }
}

// The inverse of key_of. Both zeros become +0, and every NaN the same one.
INLINE Bits bits_of(Bits key, const Params *p)
{
    if (p->is_real && !(key & SIGN))
        return (Bits)-key;
    return key ^ (p->is_signed ? SIGN : 0);
}

// A group takes a row, and each DIGITS / SPAN of its work-items one of the ranks.
#define SPAN 32
#define SPANS (DIGITS / SPAN)

kernel void choose_next(PARAMETERS)
{
    local uint sums[MOST_WANTED * SPANS];
    const int item = get_local_id(0);
    const index_t row = get_group_id(0);
    const int which = LESSER(item / SPANS, (int)p.wanted - 1);
    const index_t entry = row * p.wanted + which;
    global ulong *state = found + p.found_offset + 2 * entry;
    global const uint *own = counts_of(counts, &p, row, first_alike(found, &p, row, which));
    own += item % SPANS * SPAN;
    const Bits prefix = prefix_of(found, &p, row, which);
    long rank = p.pass ? state[1] : ranks[p.ranks_offset + row * p.rank_pitch + which];
    rank += rank < 0 ? p.length : 0;
    uint sum = 0;
    UNROLLED
    for (int digit = 0; digit < SPAN; digit++)
        sum += own[digit];
    sums[item] = sum;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    for (int earlier = item - item % SPANS; earlier < item; earlier++)
        rank -= sums[earlier];
    if (item / SPANS != which || rank < 0 || rank >= sum)
        return;
    int digit = 0;
    for (; rank >= own[digit]; digit++)
        rank -= own[digit];
    const Bits key = prefix << 8 | (item % SPANS * SPAN + digit);
    state[0] = key;
    state[1] = rank;
    if (shift_of(&p) == 0)
        out[p.out_offset + entry] = bits_of(key, &p);
}
