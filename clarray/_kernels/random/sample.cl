// out = SAMPLE(a, b, c) at each position of a loop nest in C order. The position is the block of the
// counter, and a sampler takes as many turns as it needs, so no element depends on another.

// A group takes p.share consecutive positions, and its GROUP work-items take turns. A nest of
// more than one axis has one lane.
kernel void sample(OPERANDS)
{
    const Cursor origin = ORIGIN;
    const index_t first = get_group_id(0) * p.share;
    const index_t end = LESSER(first + p.share, p.count);
    for (index_t next = first + get_local_id(0) * LANES; next < end; next += GROUP * LANES) {
        const Cursor at = locate(origin, &p, 0, next);
        Stream stream = {(BLOCKS)next + BLOCK_STEPS, key, call, 0};
        out_scatter(at.out, 1, end - next, SAMPLE(&stream, at, end - next));
    }
}
