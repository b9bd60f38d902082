// Folds each window of each channel on its own: pooling, and convolution with one filter for each
// channel. The nest has channels on axis 0 and windows on axis 1; taps are on the weights' axis 2.
// Vectors run over channels. `take_pixel` adds a pixel to the total, `summary` divides that by
// the count if it is to be a mean, and `epilogue` finishes it.

INLINE void fold_window(Cursor origin, const Params *p, index_t number, Window window, index_t channel)
{
    const Cursor at = advance(advance(origin, p, 1, number), p, 0, channel);
    const index_t left = p->shape[0] - channel;
    acc_lanes total = NEUTRAL;
    index_t taps = 0;
    int pixels = 0;
    Tap tap = {0, 0, 0, channel};
    for (tap.z = 0; tap.z < p->span[0]; tap.z += p->dilation[0]) {
        for (tap.y = 0; tap.y < p->span[1]; tap.y += p->dilation[1]) {
            ROLLED
            for (tap.x = 0; tap.x < p->span[2]; tap.x += p->dilation[2]) {
                const bool inside = is_inside(p, window, tap);
                Cursor pixel = advance(at, p, 2, taps++);
                pixel.a = origin.a + (window.offset + tap_offset(p, tap));
                if (inside)
                    total = take_pixel(pixel, p, 0, left, total);
                pixels += inside;
            }
        }
    }
    const index_t count = p->counts_padding ? taps : pixels;
    out_scatter(at.out, p->out_strides[0], left, epilogue(at, p, 0, left, summary(total, count)));
}

kernel void pool(OPERANDS)
{
    const Cursor origin = ORIGIN;
#if CPU
    const index_t first = get_group_id(0) * p.share;
    for (index_t number = first; number < LESSER(first + p.share, p.shape[1]); number++) {
        const Window window = find_window(&p, number);
        for (index_t channel = 0; channel < p.shape[0]; channel += LANES)
            fold_window(origin, &p, number, window, channel);
    }
#else
    const index_t element = (index_t)get_global_id(0) * LANES;
    const index_t number = QUOTIENT(element, p.shape[0]);
    if (number < p.shape[1])
        fold_window(origin, &p, number, find_window(&p, number), element - number * p.shape[0]);
#endif
}
