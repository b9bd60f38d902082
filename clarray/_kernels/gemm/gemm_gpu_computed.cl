// The GPU loader of a matrix NAME that is computed from other arrays. It takes the same elements as
// gemm_gpu_matrix.cl does, but one that lies past the edge of the side is always a repeat.

typedef struct UNPADDED {
    Cursor first;
    int side_left;
} NAME_loader;

INLINE NAME_loader NAME_open(const Share *share, const Params *p, index_t first)
{
    const NAME_loader loader = {
        advance(advance(share->matrix, p, AXIS, first), p, DEPTH, share->first_k),
        LESSER(p->shape[AXIS] - first, SIDE),
    };
    return loader;
}

INLINE void NAME_fetch(NAME_loader *loader, const Params *p, index_t depth_left, acc_lanes *carried)
{
    const int last = loader->side_left - (NAME_spread || DEEP ? 1 : LANES);
    UNROLLED
    for (int turn = 0; turn < NAME_share; turn++) {
        Lanes lanes;
        lanes.all = (acc_lanes)0;
        if (NAME_carries(turn) && NAME_depth(turn) < depth_left) {
            const Cursor line = advance(loader->first, p, DEPTH, NAME_depth(turn));
#if NAME_spread
            UNROLLED
            for (int lane = 0; lane < LANES; lane++) {
                const int side = LESSER(NAME_side(turn) + lane * NAME_spacing, last);
                LANE_AT(lanes, lane) = NAME_compute(advance(line, p, AXIS, side), AXIS, 1).s0;
            }
#else
            const Cursor at = advance(line, p, AXIS, LESSER(NAME_side(turn), last));
            lanes.all = NAME_compute(at, DEEP ? DEPTH : AXIS, LANES);
#endif
        }
        carried[turn] = lanes.all;
    }
    loader->first = advance(loader->first, p, DEPTH, TILE_DEPTH);
}
