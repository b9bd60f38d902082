// The tensor-core loader of the matrix NAME, whose lines start on 16-byte boundaries. What lies
// past an edge is not read, and becomes zeros.

typedef struct {
    global const NAME_t *next;
    int side_left;
} NAME_loader;

INLINE NAME_loader NAME_open(const Share *share, const Params *p, index_t first)
{
    const Cursor side = advance(share->matrix, p, AXIS, first + NAME_side(0));
    const NAME_loader loader = {
        advance(side, p, DEPTH, share->first_k + NAME_depth(0)).NAME,
        LESSER(p->shape[AXIS] - first, SIDE) - NAME_side(0),
    };
    return loader;
}

INLINE void NAME_fetch(NAME_loader *loader, const Params *p, index_t depth_left, uint slab)
{
    UNROLLED
    for (int turn = 0; turn < NAME_share; turn++) {
        const int side_step = DEEP ? turn * (GROUP / 8) : turn * (GROUP / 8) / 64 * 64;
        const int deep_step = DEEP ? 0 : turn * (GROUP / 8) % 64;
        const int side_left = loader->side_left - side_step;
        const int deep_left = LESSER(depth_left, NAME_slab_depth) - NAME_depth(0) - deep_step;
        const int count = clamp(DEEP ? deep_left : side_left, 0, NAME_per_chunk);
        const int bytes = (DEEP ? side_left : deep_left) > 0 ? count * (int)sizeof(NAME_t) : 0;
        const index_t offset = DEEP ? side_step * p->NAME_strides[AXIS]
                                    : side_step + deep_step * p->NAME_strides[DEPTH];
        copy_chunk(NAME_chunk(slab, turn), loader->next + offset, bytes);
    }
    loader->next += (long)NAME_slab_depth * (DEEP ? 1 : p->NAME_strides[DEPTH]);
}
