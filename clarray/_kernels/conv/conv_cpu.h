// The CPU loader of a convolution: a row is one window, gathered from the image as it is packed.
// It goes by lines of elements: a row of taps where the pixels adjoin, or else one tap.

// Packs `count` elements, of which those from `first` to `end` are in the image and the others are
// padding. Each part may write up to a RUN too far, which the next part puts right.
INLINE void pack_line(packed_value *to, global const a_t *image, index_t offset, const Params *p,
                      index_t count, index_t first, index_t end)
{
    const index_t stride = p->image_strides[4];
    ROLLED
    for (index_t done = 0; done < first; done += RUN)
        clear_run(to + done, p);
    const index_t in_runs = stride == 1 ? LESSER(end, p->image_extent[1] - offset - RUN) : 0;
    index_t done = first;
    ROLLED
    for (; done < in_runs; done += RUN)
        copy_run(to + done, image + offset + done, p);
    ROLLED
    for (; done < end; done++)
        put_first(to + done, a_convert((a_lanes)(a_load(image + (offset + done * stride)))), p);
    ROLLED
    for (done = end; done < count; done += RUN)
        clear_run(to + done, p);
}

// How many of the `count` elements from `tap` on belong to the next `pixels` pixels.
INLINE int elements_in(index_t pixels, Tap tap, const Params *p, int count)
{
    const index_t elements = LESSER(GREATER(pixels, 0), count + 1) * p->channels - tap.channel;
    return LESSER(GREATER(elements, 0), count);
}

INLINE void pack_rows(PackedRow *packed, Cursor matrix, const Params *p, index_t first_row, int rows,
                      index_t first_k, int depth)
{
    Window windows[TILE_ROWS];
    ROLLED
    for (int row = 0; row < rows; row++)
        windows[row] = find_window(p, first_row + row);
    const Tap corner = {0, 0, 0, 0};
    Tap tap = skip(p, corner, first_k);
    for (int k = 0; k < depth;) {
        const index_t pixels = p->pixels_adjoin ? p->span[2] - tap.x : 1;
        const int count = elements_in(pixels, tap, p, depth - k);
        const index_t offset = tap_offset(p, tap);
        ROLLED
        for (int row = 0; row < rows; row++) {
            const Window window = windows[row];
            const index_t x = window.x + tap.x;
            int first = 0;
            int end = count;
            if (x < 0 || x + pixels > p->image[2]) {
                first = elements_in(-x, tap, p, count);
                end = elements_in(p->image[2] - x, tap, p, count);
            }
            if ((count_t)(window.z + tap.z) >= (count_t)p->image[0]
                || (count_t)(window.y + tap.y) >= (count_t)p->image[1])
                first = end = 0;
            pack_line(packed[row].at + k, matrix.a, window.offset + offset, p, count, first, end);
        }
        k += count;
        tap = skip(p, tap, count);
    }
}
