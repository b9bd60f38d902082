// What a GPU's loaders of a convolution share. A row of `a` is one window. A work-item keeps its
// windows for the whole sum, and moves one tap through them.

typedef struct UNPADDED {
    global const a_t *image;
#ifdef a_compute
    Cursor sources;
#endif
    Window windows[a_share];
    Tap tap;
} a_loader;

INLINE a_loader a_open(const Share *share, const Params *p, index_t first)
{
    a_loader loader;
    Tap corner;
    corner.z = corner.y = corner.x = corner.channel = 0;
    loader.image = share->matrix.a;
#ifdef a_compute
    loader.sources = share->matrix;
#endif
    loader.tap = skip(p, corner, share->first_k + a_depth(0));
    UNROLLED
    for (int turn = 0; turn < a_share; turn++)
        loader.windows[turn] = find_window(p, LESSER(first + a_side(turn), p->shape[ROWS] - 1));
    return loader;
}
