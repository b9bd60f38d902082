// The portable GPU loader of a convolution. If WHOLE_PIXELS, no vector straddles two pixels.

#ifdef a_compute
#define WHOLE_AT(offset) a_prologue(advance(loader->sources, p, DEPTH, offset), p, DEPTH, LANES)
#define ONE_AT(offset) a_prologue(advance(loader->sources, p, DEPTH, offset), p, DEPTH, 1).s0
#else
#define WHOLE_AT(offset) a_load_lanes(loader->image + (offset))
#define ONE_AT(offset) a_load(loader->image + (offset))
#endif

INLINE void a_fetch(a_loader *loader, const Params *p, index_t depth_left, acc_lanes *carried)
{
    SPLIT(a_lanes, a_value) lanes[a_share];
    UNROLLED
    for (int lane = 0; lane < (WHOLE_PIXELS ? 1 : LANES); lane++) {
        if (lane > 0)
            loader->tap = skip(p, loader->tap, 1);
        const index_t offset = tap_offset(p, loader->tap);
        UNROLLED
        for (int turn = 0; turn < a_share; turn++) {
            const Window window = loader->windows[turn];
            const bool exists = (a_depth(0) + lane < depth_left) & is_inside(p, window, loader->tap);
#if WHOLE_PIXELS
            lanes[turn].all = exists ? WHOLE_AT(window.offset + offset) : (a_lanes)(a_blank);
#else
            LANE_AT(lanes[turn], lane) = exists ? ONE_AT(window.offset + offset) : a_blank;
#endif
        }
    }
    loader->tap = skip(p, loader->tap, WHOLE_PIXELS ? TILE_DEPTH : TILE_DEPTH - LANES + 1);
    UNROLLED
    for (int turn = 0; turn < a_share; turn++)
        carried[turn] = a_convert(lanes[turn].all);
}
