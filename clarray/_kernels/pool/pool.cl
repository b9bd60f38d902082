// Folds each window of each channel on its own: pooling, and convolution with one filter for each
// channel. The nest has channels on axis 0 and windows on axis 1; taps are on the weights' axis 2.
// Vectors run over channels. `take_pixel` adds a pixel to the total, `summary` divides that by
// the count if it is to be a mean, and `epilogue` finishes it.

INLINE void store_window(Cursor at, const Params *p, index_t left, acc_lanes total, index_t count)
{
    out_scatter(at.out, p->out_strides[0], left, epilogue(at, p, 0, left, summary(total, count)));
}

// How many taps fall on the image or its padding along one axis.
INLINE index_t padded_taps(const Params *p, int axis, index_t start)
{
    const index_t step = p->dilation[axis];
    const index_t room = p->image[axis] + p->after[axis] - start;
    return room > p->span[axis] - step ? p->kernel_size[axis] : QUOTIENT(room + step - 1, step);
}

// What a mean divides by, if the window has `pixels` taps inside the image.
INLINE index_t count_of(const Params *p, Window window, index_t pixels)
{
    if (!p->counts_padding)
        return pixels;
    return padded_taps(p, 0, window.z) * padded_taps(p, 1, window.y) * padded_taps(p, 2, window.x);
}

// The taps of a window that fall inside the image along one axis.
typedef struct {
    index_t first;
    index_t count;
} Taps;

INLINE Taps taps_inside(const Params *p, int axis, index_t start)
{
    const index_t step = p->dilation[axis];
    const index_t room = GREATER(p->image[axis] - start, 0);
    const index_t first = start < 0 ? QUOTIENT(step - 1 - start, step) : 0;
    const index_t end = room < p->span[axis] ? QUOTIENT(room + step - 1, step) : p->kernel_size[axis];
    const Taps taps = {first, GREATER(end - first, 0)};
    return taps;
}

INLINE Cursor next_tap(Cursor pixel, const Params *p, int axis, index_t steps)
{
    const index_t taps = (axis < 2 ? p->kernel_size[2] : 1) * (axis < 1 ? p->kernel_size[1] : 1);
    pixel = advance(pixel, p, 2, steps * taps);
    pixel.a += steps * p->dilation[axis] * p->image_strides[axis + 1];
    return pixel;
}

INLINE Cursor first_tap(Cursor at, const Params *p, Window window, Taps z, Taps y, Taps x)
{
    at.a += window.offset;
    return next_tap(next_tap(next_tap(at, p, 0, z.first), p, 1, y.first), p, 2, x.first);
}

#define FOR_EACH_TAP(at, from, axis, taps, UNROLLING) \
    Cursor at = from; \
    UNROLLING \
    for (index_t rest = taps.count; rest > 0; rest--, at = next_tap(at, &p, axis, 1))

#if CPU

// A work-item takes p.share windows, and two vectors of channels at once, so that neither waits for
// its own last step. The last vector is taken whole, from further back.
CPU_KERNEL(pool)
{
    const Cursor origin = ORIGIN;
    const index_t first = group * p.share;
    for (index_t number = first; number < LESSER(first + p.share, p.shape[1]); number++) {
        const Window window = find_window(&p, number);
        const Taps z = taps_inside(&p, 0, window.z);
        const Taps y = taps_inside(&p, 1, window.y);
        const Taps x = taps_inside(&p, 2, window.x);
        const index_t count = count_of(&p, window, z.count * y.count * x.count);
        const Cursor line = advance(origin, &p, 1, number);
        const Cursor corner = first_tap(line, &p, window, z, y, x);
        for (index_t next = 0; next < p.shape[0]; next += 2 * LANES) {
            const index_t channel = LESSER(next, p.shape[0] - LANES);
            const index_t gap = LESSER(LANES, p.shape[0] - LANES - channel);
            acc_lanes total = NEUTRAL;
            acc_lanes second_total = NEUTRAL;
            FOR_EACH_TAP(sheet, advance(corner, &p, 0, channel), 0, z, ROLLED) {
                FOR_EACH_TAP(row, sheet, 1, y, ROLLED) {
                    FOR_EACH_TAP(pixel, row, 2, x, ROLLED) {
                        total = take_pixel(pixel, &p, 0, LANES, total);
                        second_total = take_pixel(advance(pixel, &p, 0, gap), &p, 0, LANES, second_total);
                    }
                }
            }
            ROLLED
            for (int turn = 0; turn <= (gap > 0); turn++, total = second_total)
                store_window(advance(line, &p, 0, channel + turn * gap), &p, LANES, total, count);
        }
    }
}

#else

// A work-item takes one vector of channels of one window, with the loads of a few taps in flight.
kernel void pool(OPERANDS)
{
    const Cursor origin = ORIGIN;
    const index_t element = (index_t)get_global_id(0) * LANES;
    const index_t number = QUOTIENT(element, p.shape[0]);
    if (number >= p.shape[1])
        return;
    const index_t channel = element - number * p.shape[0];
    const index_t left = p.shape[0] - channel;
    const Window window = find_window(&p, number);
    const Taps z = taps_inside(&p, 0, window.z);
    const Taps y = taps_inside(&p, 1, window.y);
    const Taps x = taps_inside(&p, 2, window.x);
    const Cursor at = advance(advance(origin, &p, 1, number), &p, 0, channel);
    acc_lanes total = NEUTRAL;
    FOR_EACH_TAP(sheet, first_tap(at, &p, window, z, y, x), 0, z, ROLLED) {
        FOR_EACH_TAP(row, sheet, 1, y, ROLLED) {
            FOR_EACH_TAP(pixel, row, 2, x, _Pragma("unroll 3"))
                total = take_pixel(pixel, &p, 0, left, total);
        }
    }
    store_window(at, &p, left, total, count_of(&p, window, z.count * y.count * x.count));
}

#endif
