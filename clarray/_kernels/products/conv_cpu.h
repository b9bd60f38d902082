// The CPU loader of a convolution: a row is one window, gathered from the image as it is packed.
INLINE void pack_rows(PackedRow *packed, Cursor matrix, const Params *p, index_t first_row, int rows,
                      index_t first_k, int depth)
{
    const Tap corner = {0, 0, 0, 0};
    const Tap first_tap = skip(p, corner, first_k);
    for (int row = 0; row < rows; row++) {
        const Window window = find_window(p, first_row + row);
        // Where its pixels adjoin and none is padding, a whole line of taps is one run.
        const bool joins = p->pixels_adjoin && window.x >= 0 && window.x + p->span[2] <= p->image[2];
        Tap tap = first_tap;
        for (int k = 0; k < depth;) {
            const index_t whole = (joins ? p->span[2] - tap.x : 1) * p->channels - tap.channel;
            const int run = LESSER(whole, depth - k);
            global const a_t *from = matrix.a + window.offset + tap_offset(p, tap);
            const index_t stride = p->image_strides[4];
            if (is_inside(p, window, tap)) {
                ROLLED
                for (int done = 0; done < run; done += LANES) {
                    // A last, partial vector is taken whole, from further back.
                    const int at = GREATER(LESSER(done, run - LANES), 0);
                    const a_lanes values = a_gather(from + at * stride, stride, run - at);
                    put_lanes(&packed[row][k + at], a_convert(values));
                }
            } else {
                for (int done = 0; done < run; done += LANES)
                    put_lanes(&packed[row][k + done], (acc_lanes)(0));
            }
            k += run;
            tap = skip(p, tap, run);
        }
    }
}
