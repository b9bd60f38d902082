// One slab of the operand NAME in local memory, for tensor cores; made once for a and once for b.
// It is SIDE lines of eight 16-byte chunks, which are shuffled by the line's number so that eight
// lines can be read at once. If DEEP, a line runs along the depth. If not, it is 64 elements of the
// side, and each 64 lines are the whole depth. A work-item copies one chunk of every few lines.

#define NAME_per_chunk (16 / (int)sizeof(NAME_t))
#define NAME_slab_depth (8 * NAME_per_chunk)
#define NAME_share (SIDE * 8 / GROUP)

INLINE int NAME_line(int turn)
{
    return get_local_id(0) / 8 + turn * (GROUP / 8);
}

INLINE int NAME_depth(int turn)
{
    return DEEP ? (int)get_local_id(0) % 8 * NAME_per_chunk : NAME_line(turn) % 64;
}

INLINE int NAME_side(int turn)
{
    return DEEP ? NAME_line(turn) : turn * (GROUP / 8) / 64 * 64 + (int)get_local_id(0) % 8 * 8;
}

INLINE uint NAME_chunk(uint slab, int turn)
{
    const uint item = get_local_id(0);
    return slab + item / 8 * 128 + (item ^ item / 8) % 8 * 16 + turn * (GROUP * 16);
}

// Loads 16 places of the side from `side` on, 32 bytes deep, in the order that the product takes.
INLINE void NAME_fragment(uint *words, uint slab, uint side, int step)
{
    const uint lane = get_local_id(0) % 32;
    const uint side_half = AXIS == ROWS ? lane / 8 % 2 : lane / 16;
    const uint deep_half = AXIS == ROWS ? lane / 16 : lane / 8 % 2;
    const uint first_line = DEEP ? side + side_half * 8 : side / 64 * 64 + step * 16 + deep_half * 8;
    const uint chunk = DEEP ? step * 2 + deep_half : side % 64 / 8 + side_half;
    load_matrices(words, slab + (first_line + lane % 8) * 128 + (chunk ^ lane % 8) * 16, !DEEP);
}

// Where the lines from `side` on start, at one step of 32 bytes of depth.
INLINE uint NAME_corner(uint slab, uint side, int step)
{
    return slab + side * 128 + step * (DEEP ? 32 : 16 * 128);
}
