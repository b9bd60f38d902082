// The GPU loader of a convolution: a row is one window. A work-item keeps its windows for the whole
// sum and moves one tap through them. If WHOLE_VECTORS, no vector straddles two pixels.

typedef struct {
    global const a_t *image;
    Window windows[a_share];
    Tap tap;
} a_loader;

INLINE a_loader a_open(Cursor matrix, const Params *p, index_t first)
{
    a_loader loader;
    const Tap corner = {0, 0, 0, 0};
    loader.image = matrix.a;
    loader.tap = skip(p, corner, a_depth(0));
    UNROLLED
    for (int turn = 0; turn < a_share; turn++)
        loader.windows[turn] = find_window(p, LESSER(first + a_side(turn), p->shape[ROWS] - 1));
    return loader;
}

INLINE void a_fetch(a_loader *loader, const Params *p, index_t depth_left, acc_lanes *carried)
{
    union { a_lanes all; a_value each[LANES]; } lanes[a_share];
    UNROLLED
    for (int lane = 0; lane < (WHOLE_VECTORS ? 1 : LANES); lane++) {
        if (lane > 0)
            loader->tap = skip(p, loader->tap, 1);
        const index_t offset = tap_offset(p, loader->tap);
        UNROLLED
        for (int turn = 0; turn < a_share; turn++) {
            const Window window = loader->windows[turn];
            const bool exists = (a_depth(0) + lane < depth_left) & is_inside(p, window, loader->tap);
            global const a_t *from = loader->image + (window.offset + offset);
#if WHOLE_VECTORS
            lanes[turn].all = exists ? a_load_lanes(from) : (a_lanes)(a_blank);
#else
            lanes[turn].each[lane] = exists ? a_load(from) : a_blank;
#endif
        }
    }
    loader->tap = skip(p, loader->tap, WHOLE_VECTORS ? TILE_DEPTH : TILE_DEPTH - LANES + 1);
    UNROLLED
    for (int turn = 0; turn < a_share; turn++)
        carried[turn] = a_convert(lanes[turn].all);
}
