// The CPU loader of a convolution: a row is one window, gathered from the image as it is packed.
// It goes by runs of elements: a line of taps where the pixels adjoin, or else one tap.

// Packs a run of `count` elements, of which those from `first` to `end` are in the image and the
// others are padding. It may write up to a vector past the run.
INLINE void pack_run(packed_value *to, global const a_t *image, index_t offset, const Params *p,
                     int count, int first, int end)
{
    const index_t stride = p->image_strides[4];
    const bool has_room = offset >= p->image_extent[0] && offset + count + LANES <= p->image_extent[1];
    if (stride == 1 && has_room && first < end) {
        if (first == 0 && end == count) {
            ROLLED
            for (index_t done = 0; done < count; done += LANES)
                put_lanes(to + done, a_convert(a_load_lanes(image + offset + done)));
            return;
        }
        acc_mask places = LANE_NUMBERS;
        ROLLED
        for (index_t done = 0; done < count; done += LANES, places += LANES) {
            const acc_lanes values = a_convert(a_load_lanes(image + offset + done));
            put_lanes(to + done, (places >= first) & (places < end) ? values : (acc_lanes)(0));
        }
        return;
    }
    ROLLED
    for (index_t done = 0; done < count; done += LANES)
        put_lanes(to + done, (acc_lanes)(0));
    ROLLED
    for (index_t done = first; done < end; done++)
        to[done] = first_packed(a_convert((a_lanes)(a_load(image + (offset + done * stride)))));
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
                end = 0;
            pack_run(&packed[row][k], matrix.a, window.offset + offset, p, count, first, end);
        }
        k += count;
        tap = skip(p, tap, count);
    }
}
