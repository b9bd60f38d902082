// A few rows of x, times the codes as they are, by AVX2's products of bytes and of 16-bit integers.
// Each run of x is rounded to whole multiples of a unit, with DIGITS bytes for its largest element.
// The lanes are the rows of a panel, and a work-item takes p.share consecutive panels.

#define DIGITS 2
#define BYTES_AHEAD 2048
#define GROUPS_AHEAD 32
// Of a unit that is not subnormal.
#define LEAST_EXPONENT (8 * DIGITS - 1)

typedef struct {
    // For each eight elements, and for those at even places and then those at odd ones: with codes
    // of 4 bits, a word for each of their signed digits; with 8, two words of 16-bit integers.
    int factors[RUN / 8][2][4];
    float unit;
    // Of the whole numbers.
    float sum;
} WholeRun;

// Keeps the compiler from putting off additions, for which it would run out of registers.
#if defined(__clang__) && defined(__AVX2__)
#define IN_REGISTER(vector) __asm__("" : "+x"(vector))
#else
#define IN_REGISTER(vector)
#endif

typedef char Bytes __attribute__((vector_size(32)));
typedef short Halves __attribute__((vector_size(32)));

// Multiplies unsigned bytes by signed ones, and adds each two neighbours.
INLINE short16 multiply_bytes(uint8 codes, int factors)
{
#if defined(__clang__) && defined(__AVX2__)
    return as_short16(__builtin_ia32_pmaddubsw256((Bytes)codes, (Bytes)(int8)factors));
#else
    const short16 left = as_short16(codes), right = as_short16((int8)factors);
    const short16 early = as_short16(as_ushort16(right) << 8) >> 8;
    return (left & (short)255) * early + (left >> 8 & (short)255) * (right >> 8);
#endif
}

// Does the same for signed 16-bit integers.
INLINE int8 multiply_halves(short16 values, int factors)
{
#if defined(__clang__) && defined(__AVX2__)
    return as_int8(__builtin_ia32_pmaddwd256((Halves)values, (Halves)(int8)factors));
#else
    return convert_int8(values.even) * (short)factors + convert_int8(values.odd) * (factors >> 16);
#endif
}

INLINE void make_whole(global const float *x, WholeRun *run)
{
    int8 sizes = 0;
    UNROLLED
    for (int step = 0; step < RUN / 8; step++)
        sizes = GREATER(sizes, as_int8(vload8(step, x)) & INT_MAX);
    const int4 fours = GREATER(sizes.lo, sizes.hi);
    const int2 twos = GREATER(fours.lo, fours.hi);
    const int size = GREATER(twos.x, twos.y);
    // Signed digits stop short of a power of two, so a size just below one counts as that.
    const int exponent = GREATER((LESSER(size, as_int(FLT_MAX)) + 0x20000) >> 23, LEAST_EXPONENT);
    const float per_unit = as_float((253 + LEAST_EXPONENT - exponent) << 23);
    run->unit = size > as_int(FLT_MAX) ? NAN : as_float((exponent + 1 - LEAST_EXPONENT) << 23);
    int8 sums = 0;
    UNROLLED
    for (int step = 0; step < RUN / 8; step++) {
        const float8 scaled = size > as_int(FLT_MAX) ? (float8)0 : vload8(step, x) * per_unit;
        // From 2^23 on, floats are whole. This rounds to one, and keeps the sign.
        const float8 carrier = as_float8((as_int8(scaled) & INT_MIN) | as_int(0x1p23f));
        const int8 whole = convert_int8((scaled + carrier) - carrier);
        sums += whole;
        UNROLLED
        for (int odd = 0; odd < 2; odd++) {
            const int4 own = odd ? whole.odd : whole.even;
#if BITS == 4
            const uchar16 digits = as_uchar16((own + 0x808080) ^ 0x808080);
            vstore4(as_int4(digits.s048c159d26ae37bf), 0, run->factors[step][odd]);
#else
            vstore2(as_int2(as_short8(own).even), 0, run->factors[step][odd]);
#endif
        }
    }
    const int4 four_sums = sums.lo + sums.hi;
    run->sum = (four_sums.x + four_sums.y) + (four_sums.z + four_sums.w);
}

// The sums of a run's whole numbers times the codes.
INLINE float16 sum_of_run(global const uint *words, const WholeRun *run)
{
#if BITS == 4
    short16 sums[2][DIGITS] = {{0}};
#else
    int8 sums[2] = {0};
#endif
    UNROLLED
    for (int word = 0; word < RUN_WORDS; word++) {
        PREFETCH((size_t)(words + word * PANEL) + BYTES_AHEAD);
        UNROLLED
        for (int side = 0; side < 2; side++) {
            const uint8 codes = vload8(side, words + word * PANEL);
#if BITS == 4
            UNROLLED
            for (int digit = 0; digit < DIGITS; digit++) {
                sums[side][digit] += multiply_bytes(codes & 0x0F0F0F0F, run->factors[word][0][digit]);
                sums[side][digit] += multiply_bytes(codes >> 4 & 0x0F0F0F0F, run->factors[word][1][digit]);
                IN_REGISTER(sums[side][digit]);
            }
#else
            sums[side] += multiply_halves(as_short16(codes & 0x00FF00FF), run->factors[word / 2][0][word % 2]);
            sums[side] += multiply_halves(as_short16(as_ushort16(codes) >> 8), run->factors[word / 2][1][word % 2]);
            IN_REGISTER(sums[side]);
#endif
        }
    }
    float8 totals[2];
    UNROLLED
    for (int side = 0; side < 2; side++) {
#if BITS == 4
        const int8 low = multiply_halves(sums[side][0], 0x00010001) + multiply_halves(sums[side][1], 0x01000100);
        totals[side] = convert_float8(low);
#else
        totals[side] = convert_float8(sums[side]);
#endif
    }
    return (float16)(totals[0], totals[1]);
}

INLINE float16 sum_of_panel(Cursor origin, const Params *p, index_t panel, const WholeRun *runs)
{
    global const uint *words = origin.words + place_of_run(p, panel, 0);
    index_t place = place_of_group(p, panel, 0);
    index_t left_in_group = p->runs_in_group;
    float16 sum = 0;
    ROLLED
    for (const WholeRun *run = runs; run < runs + p->runs; run++) {
        PREFETCH(origin.scales + place + GROUPS_AHEAD * PANEL);
        PREFETCH(origin.zero_points + place + GROUPS_AHEAD * PANEL);
        const float16 zero_point = convert_float16(zero_points_load_lanes(origin.zero_points + place));
        const float16 centred = fma(-zero_point, (float16)run->sum, sum_of_run(words, run));
        sum = fma(centred * run->unit, scales_load_lanes(origin.scales + place), sum);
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
    // The runs of all the rows.
    WholeRun runs[MOST_RUNS];
    ROLLED
    for (index_t run = 0; run < p.shape[ROWS] * p.runs; run++)
        make_whole(origin.x + run * RUN, runs + run);
    for (index_t panel = group * p.share; panel < end; panel++) {
        ROLLED
        for (index_t row = 0; row < p.shape[ROWS]; row++)
            store_sums(origin, &p, row, panel * PANEL, sum_of_panel(origin, &p, panel, runs + row * p.runs));
    }
}
