// One pass of a radix sort of dense rows, by the byte of the key at p.shift. Rows are cut into tiles.
// count_digits fills `ends`, which is laid out as (row, digit, tile). After a running sum over each
// row, an entry tells where that tile's elements with that digit end, and distribute moves them.
// With p.by_digit, sum_tiles makes the sums, for each digit alone, and their totals follow them.
// Each element may have a load, of p.order_bytes, which goes along to `order`. It comes from `earlier`,
// where it has p.earlier_bytes, or with none of those it is the element's position.

#define DIGITS 256
#define PARAMETERS \
    global const Bits *x0, global const uint *earlier, global Tally *ends, global Bits *out, \
    global uint *order, const Params p

typedef struct {
    index_t row_start;
    index_t first;  // within the row
    index_t size;
    index_t entry;  // of `ends` for digit 0; those of the other digits follow p.tiles apart
} Tile;

INLINE Tile find_tile(const Params *p, index_t number)
{
    const index_t row = QUOTIENT(number, p->tiles);
    const index_t column = number - row * p->tiles;
    const Tile tile = {
        row * p->length,
        column * p->tile_length,
        LESSER(p->length - column * p->tile_length, p->tile_length),
        row * DIGITS * p->tiles + column,
    };
    return tile;
}

INLINE uint digit_of(Bits bits, const Params *p)
{
    return (key_of(bits, p) >> (int)p->shift) & (DIGITS - 1);
}

INLINE ulong take_load(global const uint *earlier, const Params *p, Tile tile, index_t place)
{
    const index_t position = tile.first + place;
    if (p->earlier_bytes == 4)
        return earlier[p->earlier_offset + tile.row_start + position];
    if (p->earlier_bytes == 8)
        return ((global const ulong *)earlier)[p->earlier_offset + tile.row_start + position];
    return position;
}

INLINE void put_load(global uint *order, const Params *p, index_t target, ulong load)
{
    if (p->order_bytes == 4)
        order[p->order_offset + target] = load;
    else
        ((global ulong *)order)[p->order_offset + target] = load;
}

#if CPU

// A work-item takes p.share tiles.
#define FOR_EACH_TILE(number) \
    for (index_t number = get_group_id(0) * p.share; \
         number < LESSER((index_t)(get_group_id(0) + 1) * p.share, p.count); number++)

kernel void count_digits(PARAMETERS)
{
    FOR_EACH_TILE(number) {
        const Tile tile = find_tile(&p, number);
        global const Bits *values = x0 + p.x0_offset + tile.row_start + tile.first;
        Tally counts[DIGITS] = {0};
        for (index_t place = 0; place < tile.size; place++)
            counts[digit_of(values[place], &p)]++;
        for (int digit = 0; digit < DIGITS; digit++)
            ends[p.ends_offset + tile.entry + digit * p.tiles] = counts[digit];
    }
}

// Going backwards from the ends keeps equal digits in their order.
kernel void distribute(PARAMETERS)
{
    FOR_EACH_TILE(number) {
        const Tile tile = find_tile(&p, number);
        global const Bits *values = x0 + p.x0_offset + tile.row_start + tile.first;
        index_t targets[DIGITS];
        for (int digit = 0; digit < DIGITS; digit++)
            targets[digit] = tile.row_start + ends[p.ends_offset + tile.entry + digit * p.tiles];
        for (index_t place = tile.size - 1; place >= 0; place--) {
            const Bits bits = values[place];
            const index_t target = --targets[digit_of(bits, &p)];
            out[p.out_offset + target] = bits;
            if (p.order_bytes)
                put_load(order, &p, target, take_load(earlier, &p, tile, place));
        }
    }
}

#else

// A group takes one tile of GROUP * ITEMS elements. ITEMS is odd, which puts the work-items' runs on
// different memory banks, and at most 15, so that a count of them fits in four bits.

#define NIBBLES 16
#define LOADS 5
// Where counter `number` is kept; the gaps serve the same purpose.
#define COUNTER(number) ((number) + (uint)(number) / NIBBLES * 2)
// A tag is an element's digit above its place in the tile.
#define PLACE_BITS 16
#define PLACE_OF(tag) ((tag) & ((1 << PLACE_BITS) - 1))

// With ptx_votes.h, each warp takes a stretch of the tile.
#if sort_shuffles
#define OWN_PLACE(turn) ((item / 32 * ITEMS + (turn)) * 32 + item % 32)
#else
#define OWN_PLACE(turn) ((turn) * GROUP + item)
#endif

INLINE void read_tile(Bits *mine, global const Bits *x0, const Params *p, Tile tile)
{
    global const Bits *values = x0 + p->x0_offset + tile.row_start + tile.first;
    const uint item = get_local_id(0);
    UNROLLED
    for (int turn = 0; turn < ITEMS; turn++)
        mine[turn] = values[LESSER(OWN_PLACE(turn), (uint)tile.size - 1)];
}

kernel void count_digits(PARAMETERS)
{
    local uint counts[DIGITS];
    const int item = get_local_id(0);
    const Tile tile = find_tile(&p, get_group_id(0));
    Bits mine[ITEMS];
    read_tile(mine, x0, &p, tile);
    for (int digit = item; digit < DIGITS; digit += GROUP)
        counts[digit] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLLED
    for (int turn = 0; turn < ITEMS; turn++) {
        if (OWN_PLACE(turn) < tile.size)
            atomic_inc(&counts[digit_of(mine[turn], &p)]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int digit = item; digit < DIGITS; digit += GROUP)
        ends[p.ends_offset + tile.entry + digit * p.tiles] = counts[digit];
}

// A group takes one digit of a row, and each work-item a stretch of up to MOST_SUMMED tiles.
kernel void sum_tiles(PARAMETERS)
{
    local uint shared[GROUP];
    const int item = get_local_id(0);
    const int span = (p.tiles + GROUP - 1) / GROUP;
    const int size = LESSER(span, p.tiles - item * span);
    global Tally *counts = ends + p.ends_offset + get_group_id(0) * p.tiles + item * span;
    uint mine[MOST_SUMMED];
    uint total = 0;
    UNROLLED
    for (int tile = 0; tile < MOST_SUMMED; tile++)
        mine[tile] = tile < size ? counts[tile] : 0;
    UNROLLED
    for (int tile = 0; tile < MOST_SUMMED; tile++)
        total += mine[tile];
    total = scan_team(total, shared, item, 1);
    UNROLLED
    for (int tile = 0; tile < MOST_SUMMED; tile++) {
        total += mine[tile];
        if (tile < size)
            counts[tile] = total;
    }
    if (item == GROUP - 1)
        ends[p.ends_offset + p.count * DIGITS + get_group_id(0)] = total;
}

// Sets where in the row the tile's elements with each digit end.
INLINE void find_ends(
    local index_t *found, local uint *shared, global const Tally *ends, const Params *p, Tile tile)
{
    const int item = get_local_id(0);
    ends += p->ends_offset;
    global const Tally *totals = ends + (p->count + QUOTIENT(get_group_id(0), p->tiles)) * DIGITS;
    Tally own_ends[DIGITS / GROUP];
    uint before = 0;
    UNROLLED
    for (int turn = 0; turn < DIGITS / GROUP; turn++) {
        const int digit = item * (DIGITS / GROUP) + turn;
        own_ends[turn] = before + ends[tile.entry + digit * p->tiles];
        before += p->by_digit ? totals[digit] : 0;
    }
    before = scan_team(before, shared, item, 1);
    UNROLLED
    for (int turn = 0; turn < DIGITS / GROUP; turn++)
        found[item * (DIGITS / GROUP) + turn] = before + own_ends[turn];
}

#if sort_shuffles

#define WARPS (GROUP / 32)
#define COUNTERS (WARPS * DIGITS)

// Puts the tags in the order of their digits, and takes from `moves` the slot where each digit ends.
// A warp counts its own digits, and then work-item d sums the warps' counts of digit d.
INLINE void sort_tags(
    const uint *digits, int size, local uint *tags, local index_t *moves, local ushort *counters,
    local uint *shared)
{
    const uint item = get_local_id(0);
    const uint earlier = (1u << item % 32) - 1;
    volatile local ushort *own = counters + item / 32 * DIGITS;
    UNROLLED
    for (int warp = 0; warp < WARPS; warp++)
        counters[warp * DIGITS + item] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint ranks[ITEMS];
    UNROLLED
    for (int turn = 0; turn < ITEMS; turn++) {
        const uint peers = peers_of(digits[turn]);
        ranks[turn] = own[digits[turn]] + popcount(peers & earlier);
        WARP_BARRIER();
        if (peers >> item % 32 == 1)
            own[digits[turn]] = ranks[turn] + 1;
        WARP_BARRIER();
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    uint counts[WARPS];
    uint slot = 0;
    UNROLLED
    for (int warp = 0; warp < WARPS; warp++) {
        counts[warp] = counters[warp * DIGITS + item];
        slot += counts[warp];
    }
    slot = scan_team(slot, shared, item, 1);
    UNROLLED
    for (int warp = 0; warp < WARPS; warp++) {
        counters[warp * DIGITS + item] = slot;
        slot += counts[warp];
    }
    moves[item] -= LESSER((int)slot, size);
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLLED
    for (int turn = 0; turn < ITEMS; turn++)
        tags[own[digits[turn]] + ranks[turn]] = digits[turn] << PLACE_BITS | OWN_PLACE(turn);
}

#else

#define COUNTERS (GROUP * (NIBBLES + 2))

// Sorts the tags, stably, by their four bits at `shift`. Each work-item counts the nibbles of ITEMS
// consecutive tags, and a running sum of the counters, in the order (nibble, item), places them.
INLINE void sort_by_nibble(local uint *tags, local ushort *counters, local uint *shared, int shift)
{
    const int item = get_local_id(0);
    uint mine[ITEMS];
    ulong counts = 0;
    UNROLLED
    for (int turn = 0; turn < ITEMS; turn++) {
        mine[turn] = tags[item * ITEMS + turn];
        counts += 1UL << 4 * (mine[turn] >> shift & 15);
    }
    UNROLLED
    for (int nibble = 0; nibble < NIBBLES; nibble++)
        counters[COUNTER(nibble * GROUP + item)] = counts >> 4 * nibble & 15;
    barrier(CLK_LOCAL_MEM_FENCE);

    const int own = COUNTER(item * NIBBLES);
    uint total = 0;
    UNROLLED
    for (int turn = 0; turn < NIBBLES; turn++)
        total += counters[own + turn];
    uint before = scan_team(total, shared, item, 1);
    UNROLLED
    for (int turn = 0; turn < NIBBLES; turn++) {
        const uint counted = counters[own + turn];
        counters[own + turn] = before;
        before += counted;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    ulong seen = 0;
    UNROLLED
    for (int turn = 0; turn < ITEMS; turn++) {
        const uint nibble = mine[turn] >> shift & 15;
        tags[counters[COUNTER(nibble * GROUP + item)] + (uint)(seen >> 4 * nibble & 15)] = mine[turn];
        seen += 1UL << 4 * nibble;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

// Puts the tags in the order of their digits, and takes from `moves` the slot where each digit ends.
INLINE void sort_tags(
    const uint *digits, int size, local uint *tags, local index_t *moves, local ushort *counters,
    local uint *shared)
{
    const int item = get_local_id(0);
    UNROLLED
    for (int turn = 0; turn < ITEMS; turn++)
        tags[OWN_PLACE(turn)] = digits[turn] << PLACE_BITS | OWN_PLACE(turn);
    barrier(CLK_LOCAL_MEM_FENCE);
    sort_by_nibble(tags, counters, shared, PLACE_BITS);
    sort_by_nibble(tags, counters, shared, PLACE_BITS + 4);
    for (int slot = item; slot < size; slot += GROUP) {
        const uint digit = tags[slot] >> PLACE_BITS;
        if (slot + 1 == size || tags[slot + 1] >> PLACE_BITS != digit)
            moves[digit] -= slot + 1;
    }
}

#endif

// The tile is first sorted in local memory, so that neighbouring work-items write neighbours.
kernel void distribute(PARAMETERS)
{
    local Bits values[GROUP * ITEMS];
    local uint tags[GROUP * ITEMS];
    local ushort counters[COUNTERS];
    local uint shared[GROUP];
    // For each digit, what turns a slot of the sorted tile into a position in the row.
    local index_t moves[DIGITS];
    const int item = get_local_id(0);
    const Tile tile = find_tile(&p, get_group_id(0));
    const int size = tile.size;
    Bits mine[ITEMS];
    read_tile(mine, x0, &p, tile);
    find_ends(moves, shared, ends, &p, tile);
    uint digits[ITEMS];
    UNROLLED
    for (int turn = 0; turn < ITEMS; turn++) {
        digits[turn] = OWN_PLACE(turn) < size ? digit_of(mine[turn], &p) : DIGITS - 1;
        values[OWN_PLACE(turn)] = mine[turn];
    }
    sort_tags(digits, size, tags, moves, counters, shared);
    barrier(CLK_LOCAL_MEM_FENCE);
    _Pragma("unroll 5")
    for (int slot = item; slot < size; slot += GROUP) {
        const uint tag = tags[slot];
        out[p.out_offset + tile.row_start + moves[tag >> PLACE_BITS] + slot] = values[PLACE_OF(tag)];
    }
    // A few loads are in flight together.
    ROLLED
    for (int first = item; first < (p.order_bytes ? size : 0); first += LOADS * GROUP) {
        ulong loads[LOADS];
        UNROLLED
        for (int turn = 0; turn < LOADS; turn++) {
            const uint tag = tags[LESSER(first + turn * GROUP, size - 1)];
            loads[turn] = take_load(earlier, &p, tile, PLACE_OF(tag));
        }
        UNROLLED
        for (int turn = 0; turn < LOADS; turn++) {
            const int slot = first + turn * GROUP;
            if (slot < size)
                put_load(order, &p, tile.row_start + moves[tags[slot] >> PLACE_BITS] + slot, loads[turn]);
        }
    }
}

#endif
