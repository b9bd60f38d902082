// A CPU's stable sort of dense rows, from the top bits of the keys down, so that most of the work is
// done in the cache. sort_spans takes whole rows. A few long rows are first split into BUCKETS of
// about one size: survey chooses them, count_buckets fills `counts`, which is laid out as
// (row, tile, bucket), and split moves the keys to `spare`.
// With p.ranks, first positions go along, in `spare_order` and `order`.

#define PARAMETERS \
    global const Bits *x0, global Bits *out, global long *order, global Bits *spare, \
    global long *spare_order, global Bits *grids, global ushort *tables, global uint *counts, \
    const Params p
#define SAMPLES 8192
#define MOST_DIGIT_BITS 13
// For a span that does not fit the cache, which is slow to write to in many places at once.
#define FAR_DIGIT_BITS 10
#define PARTIAL_DIGIT_BITS 8
#define LONGEST_NEAR_SPAN 32768
#define LONGEST_INSERTION 16
#define PLACE_BITS 7
#define LONGEST_COUNTED (1 << PLACE_BITS)
#define NO_SPAN 0xffffffffu

INLINE int bit_length(Bits bits)
{
    return WIDTH - (int)clz(bits);
}

// The range of a row's sample is cut into equal cells, and a table gives the bucket of each.
typedef struct {
    Bits low;
    int shift;
    global const ushort *table;
} Grid;

INLINE Grid grid_of(global const Bits *grids, global const ushort *tables, index_t row)
{
    const Grid grid = {grids[2 * row], (int)grids[2 * row + 1], tables + (row << CELL_BITS)};
    return grid;
}

INLINE uint cell_of(Grid grid, Bits key)
{
    const Bits cell = (GREATER(key, grid.low) - grid.low) >> grid.shift;
    return LESSER(cell, (Bits)((1 << CELL_BITS) - 1));
}

// A work-item takes a row.
kernel void survey(PARAMETERS)
{
    const index_t row = get_group_id(0);
    global ushort *table = tables + (row << CELL_BITS);
    Bits sample[SAMPLES];
    Bits low = LAST_KEY;
    Bits high = 0;
    for (uint turn = 0; turn < SAMPLES; turn++) {
        // Steps of the golden ratio fall in with no period of the data.
        const index_t place = (ulong)(turn * 0x9e3779b9u) * p.length >> 32;
        sample[turn] = key_of(x0[p.x0_offset + row * p.length + place], &p);
        low = LESSER(low, sample[turn]);
        high = GREATER(high, sample[turn] == LAST_KEY ? 0 : sample[turn]);
    }
    grids[2 * row] = low;
    grids[2 * row + 1] = GREATER(bit_length(high - low) - CELL_BITS, 0);
    const Grid grid = grid_of(grids, tables, row);
    for (int cell = 0; cell < 1 << CELL_BITS; cell++)
        table[cell] = 0;
    for (int turn = 0; turn < SAMPLES; turn++)
        table[cell_of(grid, sample[turn])]++;
    // Writing to fewer buckets is quicker, and will do if most are not going to be sorted.
    const uint used = p.wanted_count ? ~15u : ~0u;
    uint before = 0;
    for (int cell = 0; cell < 1 << CELL_BITS; cell++) {
        const uint here = table[cell];
        table[cell] = LESSER((before + here / 2) / (SAMPLES / BUCKETS), (uint)BUCKETS - 1) & used;
        before += here;
    }
}

#define BATCH 256

// Working out a batch of keys and cells by itself lets the compiler use vectors.
INLINE void read_batch(
    Bits *keys, uint *cells, global const Bits *values, int size, Grid grid, const Params *p)
{
    for (int place = 0; place < size; place++) {
        keys[place] = key_of(values[place], p);
        cells[place] = cell_of(grid, keys[place]);
    }
}

// A work-item takes a tile of a row.
kernel void count_buckets(PARAMETERS)
{
    const index_t row = get_group_id(0) / p.tiles;
    const index_t first = get_group_id(0) % p.tiles * p.tile_length;
    const index_t end = LESSER(first + p.tile_length, p.length);
    const Grid grid = grid_of(grids, tables, row);
    uint tally[BUCKETS] = {0};
    Bits keys[BATCH];
    uint cells[BATCH];
    for (index_t start = first; start < end; start += BATCH) {
        const int size = LESSER(end - start, BATCH);
        read_batch(keys, cells, x0 + p.x0_offset + row * p.length + start, size, grid, &p);
        for (int place = 0; place < size; place++)
            tally[grid.table[cells[place]]]++;
    }
    for (int bucket = 0; bucket < BUCKETS; bucket++)
        counts[get_group_id(0) * BUCKETS + bucket] = tally[bucket];
}

// Finds where each bucket of a row starts, and adds what the tiles before `tile` put in it.
INLINE void find_starts(
    uint *starts, global const uint *counts, index_t row, index_t tile, const Params *p)
{
    uint total = 0;
    for (int bucket = 0; bucket < BUCKETS; bucket++) {
        ROLLED
        for (index_t each = 0; each < p->tiles; each++) {
            if (each == tile)
                starts[bucket] = total;
            total += counts[(row * p->tiles + each) * BUCKETS + bucket];
        }
    }
    starts[BUCKETS] = total;
}

kernel void split(PARAMETERS)
{
    const index_t row = get_group_id(0) / p.tiles;
    const index_t tile = get_group_id(0) % p.tiles;
    const index_t end = LESSER((tile + 1) * p.tile_length, p.length);
    const Grid grid = grid_of(grids, tables, row);
    global Bits *to = spare + row * p.length;
    global long *to_order = spare_order + row * p.length;
    uint targets[BUCKETS + 1];
    Bits keys[BATCH];
    uint cells[BATCH];
    find_starts(targets, counts, row, tile, &p);
    for (index_t start = tile * p.tile_length; start < end; start += BATCH) {
        const int size = LESSER(end - start, BATCH);
        read_batch(keys, cells, x0 + p.x0_offset + row * p.length + start, size, grid, &p);
        // In one loop with the moves, each counter's load could wait for the last store's address.
        for (int place = 0; place < size; place++)
            cells[place] = targets[grid.table[cells[place]]]++;
        for (int place = 0; place < size; place++) {
            const uint target = cells[place];
            to[target] = keys[place];
            PREFETCH(to + target + 64 / sizeof(Bits));
            if (p.ranks) {
                to_order[target] = start + place;
                PREFETCH(to_order + target + 8);
            }
        }
    }
}

// Keys and their first positions, in one row.
typedef struct {
    global Bits *keys;
    global long *order;
} Side;

// Tells whether a place that must get its right element lies in [first, end).
INLINE bool is_wanted(const Params *p, uint first, uint end)
{
    bool found = p->wanted_count == 0;
    ROLLED
    for (int each = 0; each < p->wanted_count; each++)
        found |= first <= p->wanted[each] && p->wanted[each] < end;
    return found;
}

static void copy_span(Side to, Side from, uint first, uint end, bool ranks)
{
    for (size_t place = first; place < end; place++)
        to.keys[place] = from.keys[place];
    for (size_t place = first; ranks && place < end; place++)
        to.order[place] = from.order[place];
}

// An insertion sort, for keys that are all near their places.
static void settle(Side side, uint first, uint end, bool ranks)
{
    for (size_t next = first + 1; next < end; next++) {
        const Bits key = side.keys[next];
        if (side.keys[next - 1] <= key)
            continue;
        const long position = ranks ? side.order[next] : 0;
        size_t place = next;
        do {
            side.keys[place] = side.keys[place - 1];
            if (ranks)
                side.order[place] = side.order[place - 1];
            place--;
        } while (place > first && side.keys[place - 1] > key);
        side.keys[place] = key;
        if (ranks)
            side.order[place] = position;
    }
}

// Sorts a short span by the top bits in which its keys differ, with no branch on them: the place of
// each is the number of those below it. A key's first place fills its lowest bits, to break ties.
static void place_by_counting(Side to, Side from, uint first, int size, Bits low, int shift, bool ranks)
{
    union { int16 all[LONGEST_COUNTED / 16]; int each[LONGEST_COUNTED]; } tops, targets;
    tops.all[(size - 1) / 16] = 0;
    for (int place = 0; place < size; place++)
        tops.each[place] = (int)((from.keys[(size_t)first + place] - low) >> shift) << PLACE_BITS | place;
    ROLLED
    for (int block = 0; 16 * block < size; block++) {
        int16 below = 0;
        // A comparison that holds gives -1.
        for (int other = 0; other < size; other++)
            below -= tops.all[block] > tops.each[other];
        targets.all[block] = below;
    }
    ROLLED
    for (int place = 0; place < size; place++) {
        to.keys[first + targets.each[place]] = from.keys[first + place];
        if (ranks)
            to.order[first + targets.each[place]] = from.order[first + place];
    }
}

// Moves the keys of a span from `from` to `to`, in the order of the top bits in which they differ.
// Parts that this leaves crowded go back to `from`, and on the list of spans that starts at
// `waiting`. The room that such a part leaves in `to` holds its end and the start of the next.
INLINE uint sort_top_bits(Side to, Side from, uint first, uint end, uint waiting, const Params *p)
{
    const uint size = end - first;
    Bits low = LAST_KEY;
    Bits high = 0;
    for (size_t place = first; place < end; place++) {
        low = LESSER(low, from.keys[place]);
        high = GREATER(high, from.keys[place]);
    }
    if (low == high) {
        copy_span(to, from, first, end, p->ranks);
        return waiting;
    }
    if (size <= LONGEST_COUNTED) {
        const int unused = GREATER(bit_length(high - low) - (31 - PLACE_BITS), 0);
        place_by_counting(to, from, first, size, low, unused, p->ranks);
        settle(to, first, unused ? end : first, p->ranks);
        return waiting;
    }
    // Few digits will do if most parts are not going to be sorted.
    const int near_bits = p->wanted_count ? PARTIAL_DIGIT_BITS : LESSER(bit_length(size) + 1, MOST_DIGIT_BITS);
    const int digit_bits = size > LONGEST_NEAR_SPAN ? FAR_DIGIT_BITS : near_bits;
    const int shift = GREATER(bit_length(high - low) - digit_bits, 0);
    const int digits = ((high - low) >> shift) + 1;
    uint targets[1 << MOST_DIGIT_BITS];
    for (int digit = 0; digit < digits; digit++)
        targets[digit] = 0;
    for (size_t place = first; place < end; place++) {
        targets[(from.keys[place] - low) >> shift]++;
        PREFETCH(to.keys + place);
    }
    uint total = first;
    uint crowd = 0;
    for (int digit = 0; digit < digits; digit++) {
        const uint count = targets[digit];
        targets[digit] = total;
        total += count;
        crowd |= count;
    }
    for (size_t batch = first; batch < end; batch += BATCH) {
        const int count = LESSER(end - batch, BATCH);
        uint places[BATCH];
        for (int each = 0; each < count; each++)
            places[each] = targets[(from.keys[batch + each] - low) >> shift]++;
        for (int each = 0; each < count; each++) {
            to.keys[places[each]] = from.keys[batch + each];
            if (p->ranks)
                to.order[places[each]] = from.order[batch + each];
        }
    }
    if (shift == 0)
        return waiting;
    uint loose = first;
    uint start = first;
    for (int digit = 0; crowd > LONGEST_INSERTION && digit < digits; digit++) {
        const uint stop = targets[digit];
        if (stop - start > LONGEST_INSERTION) {
            if (is_wanted(p, loose, start))
                settle(to, loose, start, p->ranks);
            loose = stop;
            if (is_wanted(p, start, stop)) {
                copy_span(from, to, start, stop, p->ranks);
                to.keys[start] = stop;
                to.keys[start + 1] = waiting;
                waiting = start;
            }
        }
        start = stop;
    }
    if (is_wanted(p, loose, end))
        settle(to, loose, end, p->ranks);
    return waiting;
}

// Turns keys back into elements. A key does not tell the sign of a zero or the bits of a NaN, but
// all those of a row are in one span and in their first order, so they are read from the row again.
INLINE void restore(
    global Bits *to, global const Bits *keys, uint first, uint end, global const Bits *row,
    const Params *p)
{
    const Bits real = -(Bits)p->is_real;
    Bits is_lossy = 0;
    for (size_t place = first; place < end; place++) {
        const Bits rising = keys[place] ^ (p->descending ? LAST_KEY : 0);
        const Bits negative = ((rising >> (WIDTH - 1)) - 1) & real;
        const Bits bits = (rising + negative) ^ (negative | (p->is_signed ? SIGN : 0));
        const Bits nan = -(Bits)(keys[place] == LAST_KEY) & real;
        is_lossy |= nan | (-(Bits)(bits == 0) & real);
        to[place] = bits | nan;
    }
    global const Bits *zeros = row;
    global const Bits *nans = row;
    for (size_t place = first; is_lossy && place < end; place++) {
        if (to[place] == 0) {
            while (*zeros & (SIGN - 1))
                zeros++;
            to[place] = *zeros++;
        } else if (to[place] == LAST_KEY) {
            while ((*nans & (SIGN - 1)) <= INFINITY_BITS)
                nans++;
            to[place] = *nans++;
        }
    }
}

// A work-item takes p.share spans: whole rows, or if p.tiles split them, buckets of one row.
kernel void sort_spans(PARAMETERS)
{
    const index_t first_span = get_group_id(0) * p.share;
    uint starts[BUCKETS + 1];
    if (p.tiles)
        find_starts(starts, counts, first_span / BUCKETS, 0, &p);
    for (index_t span = first_span; span < LESSER(first_span + p.share, p.spans); span++) {
        const index_t row_start = (p.tiles ? span / BUCKETS : span) * p.length;
        const uint first = p.tiles ? starts[span % BUCKETS] : 0;
        const uint end = p.tiles ? starts[span % BUCKETS + 1] : p.length;
        // Whole rows take turns in one row of `spare`, which so stays in the cache.
        const index_t spare_start = p.tiles ? row_start : (index_t)get_group_id(0) * p.length;
        const Side from = {spare + spare_start, spare_order + spare_start};
        const Side to = {out + p.out_offset + row_start, order + p.order_offset + row_start};
        global const Bits *values = x0 + p.x0_offset + row_start;
        for (size_t place = 0; !p.tiles && place < end; place++)
            from.keys[place] = key_of(values[place], &p);
        for (size_t place = 0; !p.tiles && p.ranks && place < end; place++)
            from.order[place] = place;
        if (first < end && is_wanted(&p, first, end)) {
            uint start = first;
            uint stop = end;
            uint waiting = NO_SPAN;
            while ((start = sort_top_bits(to, from, start, stop, waiting, &p)) != NO_SPAN) {
                stop = to.keys[start];
                waiting = to.keys[start + 1];
            }
            restore(to.keys, to.keys, first, end, values, &p);
        } else {
            restore(to.keys, from.keys, first, end, values, &p);
            for (size_t place = first; p.ranks && place < end; place++)
                to.order[place] = from.order[place];
        }
    }
}
