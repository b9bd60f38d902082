// One slab of the operand NAME in local memory, for float64 tensor cores; made once for a and once
// for b. It holds the elements as they are stored, in lines that run along the depth if DEEP and
// along the side if not. A warp reads 8 places of the side by 4 of the depth at once, so each line
// is shuffled by its number to put those in different banks.

#define NAME_size ((int)sizeof(NAME_t))
#define NAME_lines (DEEP ? SIDE : TILE_DEPTH)
#define NAME_length (DEEP ? TILE_DEPTH : SIDE)
#define NAME_slab_bytes (SIDE * TILE_DEPTH * NAME_size)

// The offset of an element, in bytes.
INLINE uint NAME_place(uint line, uint along)
{
    const uint width = LESSER(NAME_length * NAME_size, 128);
    const uint shuffle = line * width / 128 * (DEEP ? 4 * NAME_size : 32) % width;
    return line * NAME_length * NAME_size + (along * NAME_size ^ shuffle);
}

// Moves an offset by numbers that share no bits with its own line and place. They are known at
// build time, so that most moves become part of an instruction.
INLINE uint NAME_moved(uint place, uint lines, uint along)
{
    const uint move = NAME_place(lines, along);
    return (place ^ move % 128) + move / 128 * 128;
}

// The first element that this work-item reads, if its warp starts at `side`.
INLINE uint NAME_first_place(uint side)
{
    const uint lane = get_local_id(0) % 32;
    return DEEP ? NAME_place(side + lane / 4, lane % 4) : NAME_place(lane % 4, side + lane / 4);
}

INLINE wide_value NAME_factor(uint first, int side, int depth)
{
    return NAME_widened(NAME_read(DEEP ? NAME_moved(first, side, depth) : NAME_moved(first, depth, side)));
}
