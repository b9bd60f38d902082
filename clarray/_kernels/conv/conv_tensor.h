// The tensor-core loader of a convolution, whose pixels are whole, aligned chunks.
INLINE void a_fetch(a_loader *loader, const Params *p, index_t depth_left, uint slab)
{
    const index_t offset = tap_offset(p, loader->tap);
    const bool in_depth = a_depth(0) < depth_left;
    UNROLLED
    for (int turn = 0; turn < a_share; turn++) {
        const Window window = loader->windows[turn];
        const bool inside = is_inside(p, window, loader->tap);
        global const a_t *from = loader->image + (window.offset + offset);
        if (CENTRES && in_depth && !inside)
            fill_chunk(a_chunk(slab, turn), (uchar)a_blank * 0x01010101u);
        else
            copy_shared_chunk(a_chunk(slab, turn), from, in_depth & inside ? 16 : 0);
    }
    loader->tap = skip(p, loader->tap, a_slab_depth);
}
