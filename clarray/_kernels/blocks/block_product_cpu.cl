// A few rows of x, each of which streams through the codes. The lanes are the rows of a panel, and
// a work-item takes p.share consecutive panels.

// One shift serves this many codes, which are converted where they then lie. So each such place has
// a sum of its own, which is too large by a power of two. More sums would not fit AVX2's registers.
#define PLACES 3

// The sum of x times the codes of a run, less their zero point.
INLINE float16 sum_of_run(global const uint *words, global const float *x, float16 zero_point)
{
    float16 sums[PLACES];
    UNROLLED
    for (int index = 0; index < RUN; index++) {
        const int word = index / WORD_CODES, in_word = index % WORD_CODES;
        const int place = in_word % PLACES;
        if (in_word == 0)
            READ_AHEAD(words + word * PANEL);
        const uint16 field = words_load_lanes(words + word * PANEL) >> ((in_word - place) * BITS);
        const float16 code = convert_float16(as_int16(field & TOP_CODE << (place * BITS)));
        sums[place] = index < PLACES ? code * x[index] : fma(code, (float16)x[index], sums[place]);
    }
    float8 eights = vload8(0, x);
    UNROLLED
    for (int step = 1; step < RUN / 8; step++)
        eights += vload8(step, x);
    const float4 fours = eights.lo + eights.hi;
    const float2 twos = fours.lo + fours.hi;
    float16 sum = sums[PLACES - 1];
    UNROLLED
    for (int place = PLACES - 2; place >= 0; place--)
        sum = fma(sum, (float16)(1.0f / (1 << BITS)), sums[place]);
    return fma(-zero_point, (float16)(twos.x + twos.y), sum);
}

INLINE float16 sum_of_row(Cursor origin, const Params *p, index_t panel, index_t row)
{
    global const float *x = origin.x + row * p->x_strides[ROWS];
    global const uint *words = origin.words + place_of_run(p, panel, 0);
    index_t place = place_of_group(p, panel, 0);
    index_t left_in_group = p->runs_in_group;
    float16 sum = 0;
    ROLLED
    for (index_t run = 0; run < p->runs; run++) {
        const float16 zero_point = convert_float16(zero_points_load_lanes(origin.zero_points + place));
        sum = fma(sum_of_run(words, x, zero_point), scales_load_lanes(origin.scales + place), sum);
        x += RUN;
        words += RUN_WORDS * PANEL;
        if (--left_in_group == 0) {
            left_in_group = p->runs_in_group;
            place += PANEL;
        }
    }
    return sum;
}

CPU_KERNEL(block_product)
{
    const Cursor origin = ORIGIN;
    const index_t end = LESSER((group + 1) * p.share, p.count);
    for (index_t panel = group * p.share; panel < end; panel++) {
        ROLLED
        for (index_t row = 0; row < p.shape[ROWS]; row++)
            store_sums(origin, &p, row, panel * PANEL, sum_of_row(origin, &p, panel, row));
    }
}
