// out = SAMPLE(a, b, c) at each position of a loop nest in C order. The position is the block of the
// counter, and a sampler takes as many turns as it needs, so no element depends on another.

// A group takes p.share consecutive positions, and its GROUP work-items take turns.
kernel void sample(OPERANDS)
{
    const Cursor origin = ORIGIN;
    const index_t first = get_group_id(0) * p.share;
    const index_t end = LESSER(first + p.share, p.count);
    for (index_t position = first + get_local_id(0); position < end; position += GROUP) {
        const Cursor at = locate(origin, &p, 0, position);
        Stream stream = {key, call, 0, position};
        out_store(at.out, SAMPLE(&stream, at));
    }
}
