// A work-item takes p.share of the p.count vectors of the result. They run along the inner axis or, if
// GATHERS, where that has length 1, along the positions.

#if GATHERS

#define LINE_LENGTH p.size
#define LINES_PER_OUTER 1

INLINE void resample(global const x_t *x, global const places_t *places, global const weights_t *weights,
                     global out_t *out, const Params *p, index_t position, index_t first, index_t end)
{
    const index_t size = p->size;
    ROLLED
    for (index_t at = first; at < end; at += LANES) {
        out_lanes sum = 0;
        UNROLLED
        for (int tap = 0; tap < TAPS; tap++) {
            union { x_bits all; x_t each[LANES]; } found;
            UNROLLED
            for (int lane = 0; lane < LANES; lane++)
                found.each[lane] = x[places[tap * size + at + lane]];
            sum = ADD_TAP(sum, weights_load_lanes(weights + tap * size + at), x_widen(found.all));
        }
        out_scatter(out + at, 1, end - at, sum);
    }
}

#else

#define LINE_LENGTH p.inner
#define LINES_PER_OUTER p.size

INLINE void resample(global const x_t *x, global const places_t *places, global const weights_t *weights,
                     global out_t *out, const Params *p, index_t position, index_t first, index_t end)
{
    Taps taps;
    find_taps(&taps, places, weights, p, position);
    global out_t *to = out + position * p->inner;
    index_t at = first;
    // A line has at least one vector. Its first and last may overlap their neighbours.
    const index_t last = end - LANES;
    if (p->bypasses_cache && at <= last) {
        const index_t lead = -(size_t)(to + at) % PAST_CACHE_GRID(out) / sizeof(out_t);
        if (lead)
            out_store_lanes(to + at, blend(x + at, &taps));
        at += lead;
        if (CAN_PASS_CACHE(out, to + at)) {
            ROLLED
            for (; at <= last; at += LANES)
                STORE_PAST_CACHE(out, to + at, blend(x + at, &taps))
        }
    }
    ROLLED
    for (; at < end; at += LANES)
        out_store_lanes(to + LESSER(at, last), blend(x + LESSER(at, last), &taps));
}

#endif

// Where one position of the result's outer axes comes from.
INLINE index_t outer_source(global const places_t *outer_places, const Params *p, index_t outer)
{
    if (!PICKS)
        return outer;
    const index_t image = QUOTIENT(outer, p->outer_size);
    return image * p->outer_length + outer_places[outer - image * p->outer_size];
}

kernel void resize(PARAMETERS)
{
    const index_t vectors = (LINE_LENGTH + LANES - 1) / LANES;
    const index_t first = get_global_id(0) * p.share;
    const index_t line = QUOTIENT(first, vectors);
    index_t start = first - line * vectors;
    index_t outer = QUOTIENT(line, LINES_PER_OUTER);
    index_t position = line - outer * LINES_PER_OUTER;
    index_t source = outer_source(outer_places + p.outer_places_offset, &p, outer);
    ROLLED
    for (index_t left = LESSER(p.share, p.count - first); left > 0; start = 0) {
        const index_t taken = LESSER(left, vectors - start);
        resample(x + p.x_offset + source * p.length * p.inner, places + p.places_offset,
                 weights + p.weights_offset, out + p.out_offset + outer * p.size * p.inner, &p, position,
                 start * LANES, LESSER((start + taken) * LANES, LINE_LENGTH));
        left -= taken;
        if (++position == LINES_PER_OUTER) {
            position = 0;
            source = outer_source(outer_places + p.outer_places_offset, &p, ++outer);
        }
    }
    FINISH_STORES();
}
