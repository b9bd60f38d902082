// How a work-group moves one TILE_DEPTH x SIDE slab of the operand NAME into local memory; made
// once for a and once for b. Each work-item carries NAME_share vectors. Neighbouring work-items go
// along the depth if DEEP and otherwise along the side, whichever is contiguous in memory, and so
// do a vector's lanes. But if NAME_spread, the lanes are loaded one by one, and are NAME_spacing
// apart on the side: then each load, and each store of the result, is of neighbouring elements.

#define NAME_spacing (NAME_spread ? SIDE / LANES : 1)
// From one work-item's first lane to the next one's.
#define NAME_step (NAME_spread ? 1 : LANES)
#define NAME_line (DEEP ? TILE_DEPTH / NAME_step : SIDE / LANES)
#define NAME_vectors (SIDE * TILE_DEPTH / LANES)
#define NAME_share ((NAME_vectors + GROUP - 1) / GROUP)

INLINE bool NAME_carries(int turn)
{
    return NAME_vectors % GROUP == 0 || (int)get_local_id(0) + turn * GROUP < NAME_vectors;
}

INLINE int NAME_depth(int turn)
{
    const uint item = get_local_id(0);
    return DEEP ? item % NAME_line * NAME_step : item / NAME_line + turn * (GROUP / NAME_line);
}

INLINE int NAME_side(int turn)
{
    const uint item = get_local_id(0);
    return DEEP ? item / NAME_line + turn * (GROUP / NAME_line) : item % NAME_line * NAME_step;
}

#if PACKS_BYTES

// Four places of the depth share a word. Each is its value plus NAME_lift, which leaves no sign.
typedef union {
    uint4 vectors[TILE_DEPTH / 4][SIDE / LANES + 1];
    uint each[TILE_DEPTH / 4][SIDE + LANES];
    uchar bytes[TILE_DEPTH / 4][SIDE + LANES][4];
} NAME_slab;

INLINE uint NAME_lift(const Params *p)
{
    return NAME_blank + ((NAME_value)-1 < 0 ? 128 : 0);
}

INLINE void NAME_stash(local NAME_slab *slab, const Params *p, const acc_lanes *carried)
{
    UNROLLED
    for (int turn = 0; turn < NAME_share; turn++) {
        if (!NAME_carries(turn))
            continue;
        const uchar4 lifted = convert_uchar4(as_uint4(carried[turn]) + NAME_lift(p));
        const int depth = NAME_depth(turn);
#if DEEP && !NAME_spread
        slab->each[depth / 4][NAME_side(turn)] = as_uint(lifted);
#else
        local uchar (*words)[4] = slab->bytes[depth / 4] + NAME_side(turn) / NAME_step * LANES;
        words[0][depth % 4] = lifted.s0;
        words[1][depth % 4] = lifted.s1;
        words[2][depth % 4] = lifted.s2;
        words[3][depth % 4] = lifted.s3;
#endif
    }
}

#else

// The margin spreads the scattered stores of a DEEP operand over the banks.
typedef union {
    acc_lanes vectors[TILE_DEPTH][SIDE / LANES + 1];
    acc_value each[TILE_DEPTH][SIDE + LANES];
} NAME_slab;

INLINE void NAME_stash(local NAME_slab *slab, const Params *p, const acc_lanes *carried)
{
    UNROLLED
    for (int turn = 0; turn < NAME_share; turn++) {
        if (!NAME_carries(turn))
            continue;
#if DEEP && !NAME_spread
        const Lanes lanes = {carried[turn]};
        UNROLLED
        for (int lane = 0; lane < LANES; lane++)
            slab->each[NAME_depth(turn) + lane][NAME_side(turn)] = LANE_AT(lanes, lane);
#else
        slab->vectors[NAME_depth(turn)][NAME_side(turn) / NAME_step] = carried[turn];
#endif
    }
}

#endif
