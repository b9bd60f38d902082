// A work-item takes p.share of the p.count parts of rows. It keeps a part's best entries so far in a
// heap with the worst on top, and looks closely only at vectors in which a lane beats that one.

#define STRIDE (4 * LANES)

// Puts `entry` in the place of the one at `hole`, below which the heap of `size` is in order.
INLINE void sink(global Entry *heap, index_t size, index_t hole, Entry entry)
{
    for (index_t child = 2 * hole + 1; child < size; child = 2 * hole + 1) {
        child += is_better(heap[child], heap[LESSER(child + 1, size - 1)]);
        if (!is_better(entry, heap[child]))
            break;
        heap[hole] = heap[child];
        hole = child;
    }
    heap[hole] = entry;
}

// A bit for each of STRIDE elements that may beat `bar`. A NaN on either side counts.
INLINE ulong contenders(global const x_t *at, x_value bar, bool largest)
{
    test_lanes beaten[4];
    UNROLLED
    for (int vector = 0; vector < 4; vector++) {
        const x_lanes found = x_load_lanes(at + vector * LANES);
        beaten[vector] = AS_TEST(largest ? ~(found <= bar) : ~(found >= bar));
    }
    ulong bits = 0;
    UNROLLED
    for (int pair = 0; pair < 4; pair += 2) {
        union { test_lanes all; uint each[LANES]; } flags;
        flags.all = ((beaten[pair] & 1u) | (beaten[pair + 1] & 1u << LANES)) << AS_TEST(LANE_NUMBERS);
        uint joined = 0;
        UNROLLED
        for (int lane = 0; lane < LANES; lane++)
            joined |= flags.each[lane];
        bits |= (ulong)joined << pair * LANES;
    }
    return bits;
}

INLINE void offer(global Entry *heap, index_t size, global const x_t *line, index_t position,
                  const Params *p)
{
    const Entry entry = {key_of(x_load(line + position), p), position};
    if (entry.key > heap[0].key)
        sink(heap, size, 0, entry);
}

kernel void top_k(global Entry *heaps, PARAMETERS)
{
    global Entry *heap = heaps + get_group_id(0) * p.k;
    const index_t first = get_group_id(0) * p.share;
    for (index_t task = first; task < LESSER(first + p.share, p.count); task++) {
        const index_t row = QUOTIENT(task, p.parts);
        const index_t part = task - row * p.parts;
        const index_t start = row * p.length + part * p.part_length;
        const index_t length = LESSER(p.part_length, p.length - part * p.part_length);
        const index_t size = LESSER(p.k, length);
        global const x_t *line = x + p.x_offset + start;

        ROLLED
        for (index_t position = size - 1; position >= 0; position--)
            sink(heap, size, position, (Entry){key_of(x_load(line + position), &p), position});
        index_t next = size;
        ROLLED
        for (; next + STRIDE <= length; next += STRIDE) {
            READ_AHEAD(line + next);
            const x_value bar = x_load(line + heap[0].position);
            ROLLED
            for (ulong bits = contenders(line + next, bar, p.largest); bits; bits &= bits - 1)
                offer(heap, size, line, next + popcount(~bits & (bits - 1)), &p);
        }
        ROLLED
        for (; next < length; next++)
            offer(heap, size, line, next, &p);

        const index_t slot = row * p.kept + part * p.k;
        ROLLED
        for (index_t rank = size - 1; rank >= 0; rank--) {
            const index_t position = heap[0].position;
            values[p.values_offset + slot + rank] = line[position];
            indices[p.indices_offset + slot + rank] =
                p.has_origins ? origins[p.origins_offset + start + position] : part * p.part_length + position;
            sink(heap, rank, 0, heap[rank]);
        }
    }
}
