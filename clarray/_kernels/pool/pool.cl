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

#if CPU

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

#define FOR_EACH_TAP(at, from, axis, taps) \
    Cursor at = from; \
    ROLLED \
    for (index_t rest = taps.count; rest > 0; rest--, at = next_tap(at, &p, axis, 1))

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
        Cursor corner = next_tap(next_tap(next_tap(line, &p, 0, z.first), &p, 1, y.first), &p, 2, x.first);
        corner.a += window.offset;
        for (index_t next = 0; next < p.shape[0]; next += 2 * LANES) {
            const index_t channel = LESSER(next, p.shape[0] - LANES);
            const index_t gap = LESSER(LANES, p.shape[0] - LANES - channel);
            acc_lanes total = NEUTRAL;
            acc_lanes second_total = NEUTRAL;
            FOR_EACH_TAP(sheet, advance(corner, &p, 0, channel), 0, z) {
                FOR_EACH_TAP(row, sheet, 1, y) {
                    FOR_EACH_TAP(pixel, row, 2, x) {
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

#define FOR_EACH_WINDOW(index) \
    UNROLLED \
    for (int index = 0; index < STACKED; index++)

// The window so many places further down the y axis.
INLINE Window lower(const Params *p, Window window, int places)
{
    window.y += places * p->stride[1];
    window.offset += places * p->stride[1] * p->image_strides[2];
    return window;
}

// Folds STACKED windows, one above another, which share the loads of their weights. Those past the
// first `present` are not stored.
INLINE void fold_windows(Cursor origin, const Params *p, index_t number, index_t present, index_t channel)
{
    const Window top = find_window(p, number);
    const Cursor at = advance(advance(origin, p, 1, number), p, 0, channel);
    const index_t left = p->shape[0] - channel;
    acc_lanes totals[STACKED];
    int pixels[STACKED];
    FOR_EACH_WINDOW(index) {
        totals[index] = NEUTRAL;
        pixels[index] = 0;
    }
    index_t taps = 0;
    Tap tap = {0, 0, 0, channel};
    for (tap.z = 0; tap.z < p->span[0]; tap.z += p->dilation[0]) {
        for (tap.y = 0; tap.y < p->span[1]; tap.y += p->dilation[1]) {
            ROLLED
            for (tap.x = 0; tap.x < p->span[2]; tap.x += p->dilation[2]) {
                Cursor pixel = advance(at, p, 2, taps++);
                FOR_EACH_WINDOW(index) {
                    const Window window = lower(p, top, index);
                    const bool inside = is_inside(p, window, tap);
#if STACKED > 1
                    // With no branch, all the loads are in flight together.
                    pixel.a = origin.a + (inside ? window.offset + tap_offset(p, tap) : 0);
                    const acc_lanes total = take_pixel(pixel, p, 0, left, totals[index]);
                    totals[index] = inside ? total : totals[index];
#else
                    pixel.a = origin.a + (window.offset + tap_offset(p, tap));
                    if (inside)
                        totals[index] = take_pixel(pixel, p, 0, left, totals[index]);
#endif
                    pixels[index] += inside;
                }
            }
        }
    }
    FOR_EACH_WINDOW(index) {
        const index_t count = count_of(p, lower(p, top, index), pixels[index]);
        if (index < present)
            store_window(advance(at, p, 1, index * p->windows[2]), p, left, totals[index], count);
    }
}

// A work-item takes one vector of channels of one of p.count stacks of windows.
kernel void pool(OPERANDS)
{
    const Cursor origin = ORIGIN;
    const index_t element = (index_t)get_global_id(0) * LANES;
    const index_t stack = QUOTIENT(element, p.shape[0]);
    const index_t channel = element - stack * p.shape[0];
    if (stack >= p.count)
        return;
#if STACKED > 1
    const index_t bands = (p.windows[1] + STACKED - 1) / STACKED;
    const index_t line = QUOTIENT(stack, p.windows[2]);
    const index_t sheet = QUOTIENT(line, bands);
    const index_t y = (line - sheet * bands) * STACKED;
    const index_t number = stack + (sheet * p.windows[1] + y - line) * p.windows[2];
    fold_windows(origin, &p, number, p.windows[1] - y, channel);
#else
    fold_windows(origin, &p, stack, 1, channel);
#endif
}

#endif
