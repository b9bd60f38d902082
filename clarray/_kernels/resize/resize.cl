// Resamples the middle axis of a dense (outer, p.length, p.inner) array. Position i of p.size is the
// sum, over TAPS taps, of weights[tap * p.size + i] times position places[tap * p.size + i]. With one
// tap it is a copy. Vectors run along the inner axis or, if GATHERS, where that has length 1, along
// the positions. A work-item takes p.share of the p.count vectors of the result.
//
// If PICKS, the axis before the middle one is resampled too, from p.outer_length to p.outer_size, by
// the single taps in outer_places.

#define PARAMETERS \
    global const x_t *x, global const places_t *places, global const weights_t *weights, \
    global const places_t *outer_places, global out_t *out, const Params p

#if TAPS == 1
#define ADD_TAP(sum, weight, value) (value)
#else
#define ADD_TAP(sum, weight, value) (tap == 0 ? (weight) * (value) : (sum) + (weight) * (value))
#endif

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
#if LANES == 1
            const struct { x_bits all; } found = {x[places[tap * size + at]]};
#else
            union { x_bits all; x_t each[LANES]; } found;
            UNROLLED
            for (int lane = 0; lane < LANES; lane++)
                found.each[lane] = x[places[tap * size + at + lane]];
#endif
            sum = ADD_TAP(sum, weights_load_lanes(weights + tap * size + at), x_widen(found.all));
        }
        out_scatter(out + at, 1, end - at, sum);
    }
}

#else

#define LINE_LENGTH p.inner
#define LINES_PER_OUTER p.size

INLINE out_lanes blend(global const x_t *const *from, const weights_value *shares, index_t at)
{
    out_lanes sum = 0;
    UNROLLED
    for (int tap = 0; tap < TAPS; tap++)
        sum = ADD_TAP(sum, shares[tap], x_load_lanes(from[tap] + at));
    return sum;
}

INLINE void resample(global const x_t *x, global const places_t *places, global const weights_t *weights,
                     global out_t *out, const Params *p, index_t position, index_t first, index_t end)
{
    global const x_t *from[TAPS];
    weights_value shares[TAPS];
    UNROLLED
    for (int tap = 0; tap < TAPS; tap++) {
        from[tap] = x + places[tap * p->size + position] * p->inner;
        shares[tap] = TAPS > 1 ? weights[tap * p->size + position] : 1;
    }
    global out_t *to = out + position * p->inner;
    index_t at = first;
#if CPU
    // A line has at least one vector. Its first and last may overlap their neighbours.
    const index_t last = end - LANES;
    if (p->bypasses_cache && at <= last) {
        const index_t lead = -(size_t)(to + at) % PAST_CACHE_GRID(out) / sizeof(out_t);
        if (lead)
            out_store_lanes(to + at, blend(from, shares, at));
        at += lead;
        if (CAN_PASS_CACHE(out, to + at)) {
            ROLLED
            for (; at <= last; at += LANES)
                STORE_PAST_CACHE(out, to + at, blend(from, shares, at))
        }
    }
    ROLLED
    for (; at < end; at += LANES)
        out_store_lanes(to + LESSER(at, last), blend(from, shares, LESSER(at, last)));
#else
    out_store_lanes(to + at, blend(from, shares, at));
#endif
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
        const index_t taken = CPU ? LESSER(left, vectors - start) : 1;
        resample(x + p.x_offset + source * p.length * p.inner, places + p.places_offset,
                 weights + p.weights_offset, out + p.out_offset + outer * p.size * p.inner, &p, position,
                 start * LANES, LESSER((start + taken) * LANES, LINE_LENGTH));
        left = CPU ? left - taken : 0;
        if (++position == LINES_PER_OUTER) {
            position = 0;
            source = outer_source(outer_places + p.outer_places_offset, &p, ++outer);
        }
    }
    FINISH_STORES();
}
