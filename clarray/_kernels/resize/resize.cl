// Resamples the middle axis of a dense (outer, p.length, p.inner) array. Position i of p.size is the
// sum, over TAPS taps, of weights[tap * p.size + i] times position places[tap * p.size + i]. With one
// tap it is a copy. Vectors run along the inner axis or, if GATHERS, where that has length 1, along
// the positions. A work-item takes p.share of the p.count vectors of the result.

#define PARAMETERS \
    global const x_t *x, global const places_t *places, global const weights_t *weights, \
    global out_t *out, const Params p

#if TAPS == 1
#define ADD_TAP(sum, weight, value) (value)
#else
#define ADD_TAP(sum, weight, value) (tap == 0 ? (weight) * (value) : (sum) + (weight) * (value))
#endif

// A result too large for a CPU's cache goes straight to memory, so that its old bytes are never read.
#if CPU && defined(__clang__) && defined(__x86_64__) && LANES > 1
#define STORE(to, count, sum) \
    if (p->bypasses_cache && (size_t)(to) % sizeof(out_bits) == 0) \
        __builtin_nontemporal_store(out_narrow(sum), (global out_bits *)(to)); \
    else \
        out_scatter(to, 1, count, sum)
#define FINISH_STORES() __builtin_ia32_sfence()
#else
#define STORE(to, count, sum) out_scatter(to, 1, count, sum)
#define FINISH_STORES()
#endif

#if GATHERS

#define LINE_LENGTH p.size

INLINE void resample(global const x_t *x, global const places_t *places, global const weights_t *weights,
                     global out_t *out, const Params *p, index_t line, index_t first, index_t end)
{
    const index_t size = p->size;
    global const x_t *from = x + line * p->length;
    global out_t *to = out + line * size;
    ROLLED
    for (index_t at = first; at < end; at += LANES) {
        out_lanes sum = 0;
        UNROLLED
        for (int tap = 0; tap < TAPS; tap++) {
#if LANES == 1
            const struct { x_bits all; } found = {from[places[tap * size + at]]};
#else
            union { x_bits all; x_t each[LANES]; } found;
            UNROLLED
            for (int lane = 0; lane < LANES; lane++)
                found.each[lane] = from[places[tap * size + at + lane]];
#endif
            sum = ADD_TAP(sum, weights_load_lanes(weights + tap * size + at), x_widen(found.all));
        }
        out_scatter(to + at, 1, end - at, sum);
    }
}

#else

#define LINE_LENGTH p.inner

INLINE void resample(global const x_t *x, global const places_t *places, global const weights_t *weights,
                     global out_t *out, const Params *p, index_t line, index_t first, index_t end)
{
    const index_t outer = QUOTIENT(line, p->size);
    const index_t position = line - outer * p->size;
    global const x_t *from[TAPS];
    weights_value shares[TAPS];
    UNROLLED
    for (int tap = 0; tap < TAPS; tap++) {
        from[tap] = x + (outer * p->length + places[tap * p->size + position]) * p->inner;
        shares[tap] = TAPS > 1 ? weights[tap * p->size + position] : 1;
    }
    global out_t *to = out + line * p->inner;
    ROLLED
    for (index_t at = first; at < end; at += LANES) {
        out_lanes sum = 0;
        UNROLLED
        for (int tap = 0; tap < TAPS; tap++)
            sum = ADD_TAP(sum, shares[tap], x_gather(from[tap] + at, 1, end - at));
        STORE(to + at, end - at, sum);
    }
}

#endif

kernel void resize(PARAMETERS)
{
    const index_t vectors = (LINE_LENGTH + LANES - 1) / LANES;
    const index_t first = get_global_id(0) * p.share;
    index_t line = QUOTIENT(first, vectors);
    index_t start = first - line * vectors;
    ROLLED
    for (index_t left = LESSER(p.share, p.count - first); left > 0; line++, start = 0) {
        const index_t taken = CPU ? LESSER(left, vectors - start) : 1;
        resample(x + p.x_offset, places + p.places_offset, weights + p.weights_offset, out + p.out_offset,
                 &p, line, start * LANES, LESSER((start + taken) * LANES, LINE_LENGTH));
        left = CPU ? left - taken : 0;
    }
    FINISH_STORES();
}
