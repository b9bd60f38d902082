// The loader of the matrix NAME for float64 tensor cores. A work-item copies the same piece of every
// few lines: 16 bytes if CHUNKED, and else one element, which allows any strides. What lies past an
// edge is not read, and becomes zeros.

#define NAME_piece (CHUNKED ? 16 / NAME_size : 1)
#define NAME_pieces (NAME_length / NAME_piece)
#define NAME_lines_at_once (GROUP / NAME_pieces)
#define NAME_own_line ((int)((uint)get_local_id(0) / NAME_pieces))
#define NAME_own_along ((int)((uint)get_local_id(0) % NAME_pieces) * NAME_piece)
#define NAME_own_side (DEEP ? NAME_own_line : NAME_own_along)
#define NAME_own_depth (DEEP ? NAME_own_along : NAME_own_line)

typedef struct {
    global const NAME_t *next;
    int side_left;
} NAME_loader;

INLINE NAME_loader NAME_open(const Share *share, const Params *p, index_t first)
{
    const long side = (long)(first + NAME_own_side) * p->NAME_strides[AXIS];
    const long depth = (long)(share->first_k + NAME_own_depth) * p->NAME_strides[DEPTH];
    const NAME_loader loader = {
        share->matrix.NAME + side + depth, LESSER(p->shape[AXIS] - first, SIDE) - NAME_own_side};
    return loader;
}

INLINE void NAME_fetch(NAME_loader *loader, const Params *p, index_t depth_left, uint slab)
{
    const int deep_left = LESSER(depth_left, TILE_DEPTH) - NAME_own_depth;
    const int lines_left = (DEEP ? deep_left : loader->side_left) <= 0 ? 0 : DEEP ? loader->side_left : deep_left;
    const uint first = NAME_place(NAME_own_line, NAME_own_along);
    global const NAME_t *from = loader->next;
    UNROLLED
    for (int line = 0; line < NAME_lines; line += NAME_lines_at_once) {
        if (NAME_lines_at_once <= NAME_lines || NAME_own_line < NAME_lines)
            copy_piece(slab + NAME_moved(first, line, 0), from, NAME_piece * NAME_size, line < lines_left);
        from += (long)NAME_lines_at_once * p->NAME_strides[DEEP ? AXIS : DEPTH];
    }
    loader->next += (long)TILE_DEPTH * p->NAME_strides[DEPTH];
}
