// Work on the true elements of a dense mask, which is cut into parts of p.share elements. One launch
// counts those of each part. Any later one can then put each part's in their places in a list: their
// positions (LIST) or those elements of an array (COMPRESS). Or it takes them out of one (SPREAD).
// A part never moves more elements than were counted, whatever has happened to the mask since.

// How many elements a work-item looks at together, as the bits of a word.
#if CPU
#define RUN 64
typedef ulong Flags;
// A run may start at any byte.
typedef struct __attribute__((packed)) {
    ulong words[8];
} Run;
#else
#define RUN 16
typedef uint Flags;
#endif

// Returns a bit for each byte that is not zero.
INLINE Flags flags_of(Flags bytes)
{
    const Flags low = (Flags)0x7f7f7f7f7f7f7f7fUL;
    const Flags ones = ((((bytes & low) + low) | bytes) & ~low) >> 7;
    return CPU ? (ulong)ones * 0x0102040810204080UL >> 56 : (uint)ones * 0x01020408u >> 24;
}

// Returns a bit for each true element of the run from `first`, which stops short at `last`.
INLINE Flags flags_at(global const uchar *mask, index_t first, index_t last)
{
    Flags flags = 0;
    mask += first;
#if CPU
    if (last - first >= RUN) {
        ulong words[8];
        ulong some = 0;
        UNROLLED
        for (int word = 0; word < 8; word++)
            some |= words[word] = ((global const Run *)mask)->words[word];
        if (!some)
            return 0;
        UNROLLED
        for (int word = 0; word < 8; word++)
            flags |= flags_of(words[word]) << 8 * word;
        return flags;
    }
#else
    if (last - first >= RUN && (size_t)mask % RUN == 0) {
        const uint4 words = *(global const uint4 *)mask;
        return flags_of(words.x) | flags_of(words.y) << 4 | flags_of(words.z) << 8
            | flags_of(words.w) << 12;
    }
#endif
    for (int place = 0; place < LESSER(last - first, RUN); place++)
        flags |= (Flags)(mask[place] != 0) << place;
    return flags;
}

INLINE int lowest_of(Flags flags)
{
    return popcount(~flags & (flags - 1));
}

#if defined(COUNT)

kernel void count_true(
    global const uchar *mask, global long *counts, const Params p, const long elements)
{
    const index_t part = get_group_id(0);
    const index_t first = part * p.share;
    const index_t last = LESSER(first + p.share, (index_t)elements);
    mask += p.mask_offset;
    index_t found = 0;
#if CPU
    // Narrow sums fill the vectors.
    index_t next = first;
    for (; last - next >= 192; next += 192) {
        uchar sum = 0;
        for (int place = 0; place < 192; place++)
            sum += mask[next + place] != 0;
        found += sum;
    }
    for (; next < last; next++)
        found += mask[next] != 0;
    counts[p.counts_offset + part] = found;
#else
    local index_t shared[GROUP];
    const int item = get_local_id(0);
    for (index_t next = first + item * RUN; next < last; next += GROUP * RUN)
        found += popcount(flags_at(mask, next, last));
    found += scan_team(found, shared, item, 1);
    if (item == GROUP - 1)
        counts[p.counts_offset + part] = found;
#endif
}

#else

#if defined(LIST)
#define MOVE(position, entry) out[entry] = position
#elif defined(COMPRESS)
#define MOVE(position, entry) out[entry] = x0[position]
#else
#define MOVE(position, entry) out[position] = x0[entry]
#endif

kernel void move_true(
    global const Element *restrict x0, global const uchar *mask, global const long *counts,
    global Element *restrict out, const Params p, const long elements)
{
    x0 += p.x0_offset;
    mask += p.mask_offset;
    counts += p.counts_offset;
    out += p.out_offset;
    const index_t part = get_group_id(0);
    const index_t first = part * p.share;
    const index_t last = LESSER(first + p.share, (index_t)elements);
    index_t next = 0;
#if CPU
    for (index_t earlier = 0; earlier < part; earlier++)
        next += counts[earlier];
    const index_t end = next + counts[part];
    for (index_t start = first; start < last && next < end; start += RUN) {
        Flags flags = flags_at(mask, start, last);
        if (next + (index_t)popcount(flags) > end)
            return;
        if (popcount(flags) < RUN - 12) {
            for (; flags; flags &= flags - 1, next++)
                MOVE(start + lowest_of(flags), next);
            continue;
        }
        // Where few are false, true ones go eight at a time.
        for (index_t position = start; flags; position += 8, flags >>= 8) {
            if ((uchar)flags == 255) {
                UNROLLED
                for (int place = 0; place < 8; place++)
                    MOVE(position + place, next + place);
                next += 8;
            } else {
                for (Flags some = (uchar)flags; some; some &= some - 1, next++)
                    MOVE(position + lowest_of(some), next);
            }
        }
    }
#else
    // The group lists the true elements of a tile here, so that neighbours then move neighbours.
    local ushort places[GROUP * RUN];
    local index_t shared[GROUP];
    local index_t total;
    const int item = get_local_id(0);
    for (index_t earlier = item; earlier < part; earlier += GROUP)
        next += counts[earlier];
    next += scan_team(next, shared, item, 1);
    if (item == GROUP - 1)
        total = next;
    barrier(CLK_LOCAL_MEM_FENCE);
    next = total;
    const index_t end = next + counts[part];
    for (index_t tile = first; tile < last; tile += GROUP * RUN) {
        Flags flags = flags_at(mask, tile + item * RUN, last);
        int place = scan_team(popcount(flags), shared, item, 1);
        for (; flags; flags &= flags - 1)
            places[place++] = item * RUN + lowest_of(flags);
        if (item == GROUP - 1)
            total = place;
        barrier(CLK_LOCAL_MEM_FENCE);
        const int count = LESSER(total, end - next);
        _Pragma("unroll 4")
        for (int entry = item; entry < count; entry += GROUP)
            MOVE(tile + places[entry], next + entry);
        next += count;
    }
#endif
}

#endif
