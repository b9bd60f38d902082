// Chooses the scale and the zero point of each group of w, whose rows are padded, and packs its codes.
// A work-group takes p.share groups, and its GROUP work-items (one, on a CPU) take turns at them.

// The scale that spans a group is tried, and then ones that are smaller by this many codes in the span.
// They clip the ends a little, and may fit the rest better.
#define TRIES (BITS == 4 ? 8 : 4)
#define NARROWING (BITS == 4 ? 0.25f : 1.0f)

typedef struct {
    float scale;
    float zero_point;
} Fit;

INLINE float8 finite_or_zero(float8 values)
{
    return fabs(values) < INFINITY ? values : (float8)0;
}

INLINE float8 codes_for(float8 values, Fit fit)
{
    return clamp(rint(values * DIVIDED(1.0f, fit.scale)) + fit.zero_point, (float8)0, (float8)TOP_CODE);
}

// Centres the codes on `middle`, with the least bfloat16 scale that is not below `least`.
INLINE Fit fit_around(float middle, float least)
{
    const float scale = as_float((as_uint(fmax(least, 0x1p-126f)) + 0xFFFF) >> 16 << 16);
    const float zero_point = rint(0.5f * TOP_CODE - DIVIDED(middle, scale));
    const Fit fit = {scale, clamp(zero_point, 0.0f, (float)TOP_CODE)};
    return fit;
}

// The sum of squared errors, in units that cannot overflow.
INLINE float error_of(global const w_t *w, index_t steps, Fit fit, float per_unit)
{
    float8 sums = 0;
    for (index_t step = 0; step < steps; step++) {
        const float8 values = finite_or_zero(w_load_lanes(w + step * STEP));
        const float8 near = (codes_for(values, fit) - fit.zero_point) * fit.scale;
        const float8 error = (near - values) * per_unit;
        sums += error * error;
    }
    const float4 fours = sums.lo + sums.hi;
    return (fours.x + fours.y) + (fours.z + fours.w);
}

INLINE Fit best_fit(global const w_t *w, index_t steps)
{
    float8 lows = 0, highs = 0;
    for (index_t step = 0; step < steps; step++) {
        const float8 values = finite_or_zero(w_load_lanes(w + step * STEP));
        lows = LESSER(lows, values);
        highs = GREATER(highs, values);
    }
    const float4 low4 = LESSER(lows.lo, lows.hi), high4 = GREATER(highs.lo, highs.hi);
    const float low = 0.5f * fmin(fmin(low4.x, low4.y), fmin(low4.z, low4.w));
    const float high = 0.5f * fmax(fmax(high4.x, high4.y), fmax(high4.z, high4.w));
    Fit best = fit_around(low + high, (high - low) * (2.0f / TOP_CODE));
    const float per_unit = DIVIDED(1.0f, best.scale);
    float least = INFINITY;
    ROLLED
    for (int narrowed = 0; narrowed < TRIES; narrowed++) {
        const float share = DIVIDED(2.0f, TOP_CODE + narrowed * NARROWING);
        const Fit fit = fit_around(low + high, (high - low) * share);
        const float error = error_of(w, steps, fit, per_unit);
        if (error < least) {
            least = error;
            best = fit;
        }
    }
    return best;
}

INLINE void store_step(global uint *words, float8 codes)
{
    const uint8 whole = as_uint8(convert_int8(codes));
#if BITS == 4
    const uint8 fields = whole << (uint8)(0, 4, 8, 12, 16, 20, 24, 28);
    const uint4 pairs = fields.lo | fields.hi;
    words[0] = pairs.x | pairs.y | pairs.z | pairs.w;
#else
    words[0] = whole.s0 | whole.s1 << 8 | whole.s2 << 16 | whole.s3 << 24;
    words[PANEL] = whole.s4 | whole.s5 << 8 | whole.s6 << 16 | whole.s7 << 24;
#endif
}

kernel void quantize_blocks(global const w_t *w, global uint *words, global ushort *scales,
                            global uchar *zero_points, const Params p)
{
    const index_t end = LESSER(((index_t)get_group_id(0) + 1) * p.share, p.count);
    for (index_t place = get_group_id(0) * p.share + get_local_id(0); place < end; place += GROUP) {
        const index_t lane = place & (PANEL - 1);
        const index_t panel = QUOTIENT(place, p.groups * PANEL);
        const index_t run = (QUOTIENT(place, PANEL) - panel * p.groups) * p.runs_in_group;
        const index_t steps = LESSER(p.runs - run, p.runs_in_group) * (RUN / STEP);
        // The rows that pad the last panel repeat the last.
        const index_t row = LESSER(panel * PANEL + lane, p.rows - 1);
        global const w_t *group = w + p.w_offset + (row * p.runs + run) * RUN;
        const Fit fit = best_fit(group, steps);
        scales[p.scales_offset + place] = as_uint(fit.scale) >> 16;
        zero_points[p.zero_points_offset + place] = fit.zero_point;
        global uint *first = words + p.words_offset + place_of_run(&p, panel, run) + lane;
        for (index_t step = 0; step < steps; step++) {
            const float8 values = w_load_lanes(group + step * STEP);
            const float8 codes = codes_for(values == values ? values : (float8)0, fit);
            store_step(first + step * (STEP / WORD_CODES * PANEL), codes);
        }
    }
}
