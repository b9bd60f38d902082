// The GPU loader of the strided matrix NAME, whose side is the nest's axis AXIS. Past the edge of
// that side, whole vectors repeat the last valid ones; everything else outside is zero.

typedef struct UNPADDED {
    global const NAME_t *next[NAME_share];
    int side_left;
} NAME_loader;

INLINE NAME_loader NAME_open(const Share *share, const Params *p, index_t first)
{
    NAME_loader loader;
    const index_t last = p->shape[AXIS] - (NAME_spread || DEEP ? 1 : LANES);
    UNROLLED
    for (int turn = 0; turn < NAME_share; turn++) {
        const index_t side = LESSER(first + NAME_side(turn), last);
        const Cursor line = advance(share->matrix, p, AXIS, side);
        loader.next[turn] = advance(line, p, DEPTH, share->first_k + NAME_depth(turn)).NAME;
    }
    loader.side_left = LESSER(p->shape[AXIS] - first, SIDE);
    return loader;
}

INLINE void NAME_fetch(NAME_loader *loader, const Params *p, index_t depth_left, acc_lanes *carried)
{
    UNROLLED
    for (int turn = 0; turn < NAME_share; turn++) {
        const index_t deep_left = NAME_carries(turn) ? depth_left - NAME_depth(turn) : 0;
#if NAME_spread
        const int side_left = deep_left > 0 ? loader->side_left - NAME_side(turn) : 0;
        SPLIT(NAME_lanes, NAME_value) lanes;
        UNROLLED
        for (int lane = 0; lane < LANES; lane++) {
            LANE_AT(lanes, lane) = NAME_blank;
            if (lane * NAME_spacing < side_left)
                LANE_AT(lanes, lane) = NAME_load(loader->next[turn] + lane * NAME_spacing * p->NAME_strides[AXIS]);
        }
        carried[turn] = NAME_convert(lanes.all);
#else
        carried[turn] = 0;
        if (deep_left > 0)
            carried[turn] = NAME_convert(NAME_load_lanes(loader->next[turn]));
#endif
        loader->next[turn] += (long)TILE_DEPTH * p->NAME_strides[DEPTH];
    }
}
