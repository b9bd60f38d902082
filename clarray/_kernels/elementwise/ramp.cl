// out[position] = VALUE(position) for each of the p.count elements of a contiguous array.

// A group takes p.share consecutive positions, and its GROUP work-items (one, on a CPU) take turns.
kernel void ramp(OPERANDS)
{
    const Cursor at = ORIGIN;
    const index_t first = get_group_id(0) * p.share;
    const index_t end = LESSER(first + p.share, p.count);
    for (index_t position = first + get_local_id(0); position < end; position += GROUP)
        out_store(at.out + position, VALUE(position));
}
