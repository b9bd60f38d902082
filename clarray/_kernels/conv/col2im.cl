// Each output pixel gathers the column entries that fall on it, in the order of their taps, so no
// atomics are needed and the sum is the same on every run. A plane is one channel of one image.
// p.cols_strides has the steps to the next image, channel, tap and window. Entries count from
// p.zero, the zero point of codes, and `finish` saturates their sums. p.extent has the offsets
// of the lowest and the highest entry.

#define PARAMETERS global const cols_t *cols, global out_t *out, const Params p
#define ADD(sum, entry) add(sum, entry, (acc_lanes)((acc_value)(p.zero)))
#define FINISH(sum) finish(sum, (acc_lanes)((acc_value)(p.zero)))

INLINE index_t plane_offset(const Params *p, index_t plane)
{
    const index_t image = QUOTIENT(plane, p->channels);
    return image * p->cols_strides[0] + (plane - image * p->channels) * p->cols_strides[1];
}

// The window that has a pixel at a distance `tap` from its start, or -1 if there is none.
INLINE index_t window_of(const Params *p, int axis, index_t pixel, index_t tap)
{
    const index_t start = pixel + p->before[axis] - tap;
    const index_t window = UNIT_STRIDE ? start : QUOTIENT(start, p->stride[axis]);
    const bool lands = UNIT_STRIDE || (start >= 0 && window * p->stride[axis] == start);
    return lands && (count_t)window < (count_t)p->windows[axis] ? window : -1;
}

// Visits each line of taps that can reach the pixels at (z, y); `line` is the offset of its first
// tap in the first window of that row of windows.
#define FOR_EACH_LINE_OF_TAPS(z, y, line) \
    for (index_t tap_z = 0; tap_z < p.kernel_size[0]; tap_z++) \
        for (index_t tap_y = 0, window_z = window_of(&p, 0, z, tap_z * p.dilation[0]); \
             window_z >= 0 && tap_y < p.kernel_size[1]; tap_y++) \
            for (index_t window_y = window_of(&p, 1, y, tap_y * p.dilation[1]), \
                 line = (tap_z * p.kernel_size[1] + tap_y) * p.kernel_size[2] * p.cols_strides[2] \
                      + (window_z * p.windows[1] + window_y) * p.windows[2] * p.cols_strides[3]; \
                 window_y >= 0; window_y = -1)

#if CPU

typedef union {
    acc_lanes all[STRETCH];
    acc_value each[STRETCH * LANES];
} Sums;

// Adds the entries of one tap to `pixels` sums, of which the first would be in a window at `start`.
INLINE void add_apart(Sums *sums, index_t pixels, global const cols_t *tap, const Params *p,
                      index_t start)
{
    const index_t stride = UNIT_STRIDE ? 1 : p->stride[2];
    index_t window = QUOTIENT(GREATER(start, 0) + stride - 1, stride);
    ROLLED
    for (index_t at = window * stride - start; at < pixels && window < p->windows[2]; at += stride) {
        const cols_value entry = cols_load(tap + window++ * p->cols_strides[3]);
        sums->each[at] = add_one(sums->each[at], entry, (acc_value)(p->zero));
    }
}

// Adds a run of adjoining entries, of which the first would be in a window at `start`. Whole vectors
// are read, and their lanes that fall outside the row of windows are blanked.
INLINE void add_run(Sums *sums, int vectors, global const cols_t *run, const Params *p,
                    index_t start)
{
    const acc_lanes zero = (acc_lanes)((acc_value)(p->zero));
    const cols_lanes blank = (cols_lanes)((cols_value)(p->zero));
    const int first = GREATER(LESSER(-start, STRETCH * LANES), 0);
    const int end = GREATER(LESSER(p->windows[2] - start, STRETCH * LANES), 0);
    place_lanes places = LANE_NUMBERS;
    ROLLED
    for (index_t vector = 0; vector < vectors; vector++) {
        const cols_lanes values = cols_load_lanes(run + vector * LANES);
        const cols_lanes kept = to_mask((places >= first) & (places < end)) ? values : blank;
        sums->all[vector] = add(sums->all[vector], kept, zero);
        places += LANES;
    }
}

// A work-item takes p.share rows of the output, and sums a stretch of a row at a time.
kernel void col2im(PARAMETERS)
{
    Sums sums;
    const index_t first = get_group_id(0) * p.share;
    for (index_t row = first; row < LESSER(first + p.share, p.count); row++) {
        const index_t sheet = QUOTIENT(row, p.image[1]);
        const index_t plane = QUOTIENT(sheet, p.image[0]);
        global const cols_t *from = cols + p.cols_offset + plane_offset(&p, plane);
        global out_t *to = out + p.out_offset + row * p.image[2];
        for (index_t x = 0; x < p.image[2]; x += STRETCH * LANES) {
            const int vectors = LESSER((p.image[2] - x + LANES - 1) / LANES, STRETCH);
            for (int vector = 0; vector < vectors; vector++)
                sums.all[vector] = 0;
            FOR_EACH_LINE_OF_TAPS(sheet - plane * p.image[0], row - sheet * p.image[1], line) {
                for (index_t tap = 0; tap < p.kernel_size[2]; tap++) {
                    global const cols_t *source = from + line + tap * p.cols_strides[2];
                    const index_t start = x + p.before[2] - tap * p.dilation[2];
                    const index_t at = source - (cols + p.cols_offset) + start;
                    const bool is_safe = at >= p.extent[0] && at + vectors * LANES - 1 <= p.extent[1];
                    if (UNIT_STRIDE && p.cols_strides[3] == 1 && is_safe)
                        add_run(&sums, vectors, source + start, &p, start);
                    else
                        add_apart(&sums, vectors * LANES, source, &p, start);
                }
            }
            ROLLED
            for (int vector = 0; vector < vectors; vector++) {
                const index_t at = x + vector * LANES;
                out_scatter(to + at, 1, p.image[2] - at, FINISH(sums.all[vector]));
            }
        }
    }
}

#else

// A work-item takes one pixel of STRETCH planes, which share the index arithmetic and keep as many
// loads in flight. Neighbouring work-items take neighbouring pixels.
kernel void col2im(PARAMETERS)
{
    const index_t item = get_global_id(0);
    const index_t row = QUOTIENT(item, p.image[2]);
    const index_t sheet = QUOTIENT(row, p.image[1]);
    const index_t stack = QUOTIENT(sheet, p.image[0]);
    const index_t first_plane = stack * STRETCH;
    if (first_plane >= p.count)
        return;
    global const cols_t *from[STRETCH];
    acc_lanes sums[STRETCH];
    UNROLLED
    for (int plane = 0; plane < STRETCH; plane++) {
        from[plane] = cols + p.cols_offset + plane_offset(&p, LESSER(first_plane + plane, p.count - 1));
        sums[plane] = 0;
    }
    FOR_EACH_LINE_OF_TAPS(sheet - stack * p.image[0], row - sheet * p.image[1], line) {
        ROLLED
        for (index_t tap = 0; tap < p.kernel_size[2]; tap++) {
            const index_t window = window_of(&p, 2, item - row * p.image[2], tap * p.dilation[2]);
            if (window < 0)
                continue;
            const index_t offset = line + tap * p.cols_strides[2] + window * p.cols_strides[3];
            UNROLLED
            for (int plane = 0; plane < STRETCH; plane++)
                sums[plane] = ADD(sums[plane], cols_load(from[plane] + offset));
        }
    }
    const index_t pixels = p.image[0] * p.image[1] * p.image[2];
    global out_t *to = out + p.out_offset + first_plane * pixels + (item - stack * pixels);
    UNROLLED
    for (int plane = 0; plane < STRETCH; plane++) {
        if (first_plane + plane < p.count)
            out_store(to + plane * pixels, FINISH(sums[plane]));
    }
}

#endif
