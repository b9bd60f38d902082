// The CPU loader of a convolution: a row is one window, gathered from the image as it is packed.
// It goes by lines of elements: a row of taps where the pixels adjoin, or else one tap.

// How many of the `count` elements from `tap` on belong to the next `pixels` pixels.
INLINE int elements_in(index_t pixels, Tap tap, const Params *p, int count)
{
    const index_t elements = LESSER(GREATER(pixels, 0), count + 1) * p->channels - tap.channel;
    return LESSER(GREATER(elements, 0), count);
}

// Whether a window touches no padding, and each of its lines may be read in whole runs.
INLINE bool is_plain(const Params *p, Window window)
{
    const Tap first = {0, 0, 0, 0};
    const Tap last = {
        p->span[0] - p->dilation[0], p->span[1] - p->dilation[1], p->span[2] - p->dilation[2], 0};
    const index_t *strides = p->image_strides;
    const index_t furthest = GREATER(last.z * strides[1], 0) + GREATER(last.y * strides[2], 0)
                           + GREATER(last.x * strides[3], 0) + p->channels + RUN;
    return (strides[4] == 1) & is_inside(p, window, first) & is_inside(p, window, last)
         & (window.offset + furthest < p->image_extent[1]);
}

INLINE void pack_rows(PackedRow *packed, Cursor matrix, const Params *p, index_t first_row, int rows,
                      index_t first_k, int depth)
{
    Window windows[TILE_ROWS];
    bool are_plain[TILE_ROWS];
    const index_t last_x = (p->windows[2] - 1) * p->stride[2] - p->before[2];
    Window next = {0, 0, 0, last_x};
    ROLLED
    for (int row = 0; row < rows; row++) {
        if (next.x == last_x) {
            next = find_window(p, first_row + row);
        } else {
            next.x += p->stride[2];
            next.offset += p->stride[2] * p->image_strides[3];
        }
        windows[row] = next;
        are_plain[row] = is_plain(p, next);
    }
    const Tap corner = {0, 0, 0, 0};
    Tap tap = skip(p, corner, first_k);
    for (int k = 0; k < depth;) {
        const index_t pixels = p->pixels_adjoin ? p->span[2] - tap.x : 1;
        const int count = elements_in(pixels, tap, p, depth - k);
        const index_t offset = tap_offset(p, tap);
        ROLLED
        for (int row = 0; row < rows; row++) {
            if (are_plain[row]) {
                const index_t start = windows[row].offset + offset;
                ROLLED
                for (index_t done = 0; done < count; done += RUN)
                    COPY_RUN(packed[row].at + k + done, matrix, start + done);
                continue;
            }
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
            pack_line(packed[row].at + k, matrix, window.offset + offset, p, count, first, end);
        }
        k += count;
        tap = skip(p, tap, count);
    }
}
