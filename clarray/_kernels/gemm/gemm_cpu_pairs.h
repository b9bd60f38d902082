// Sums of 8-bit elements take two places of the depth at a step: each 32-bit lane of a factor holds
// a pair of centred 16-bit values, and one instruction multiplies and adds both.

#define STEP 2
#define RUN 16
#define packed_zero ((packed_value)(0))

typedef short16 Run;
typedef struct __attribute__((packed)) { a_run_lanes all; } a_run;
typedef struct __attribute__((packed)) { b_run_lanes all; } b_run;
typedef short pair_halves __attribute__((vector_size(4 * LANES)));
typedef int pair_sums __attribute__((vector_size(4 * LANES)));
typedef union {
    acc_lanes lanes;
    Run runs[LANES / 8];
    pair_halves halves;
    pair_sums sums;
} Pairs;

INLINE Run read_run(global const a_t *from, const Params *p)
{
    return convert_short16(((global const a_run *)from)->all) - (short)a_blank;
}

INLINE acc_lanes join_step(const b_lanes *rows, const Params *p)
{
#if LANES == 8
    b_run_lanes both;
    both.even = rows[0];
    both.odd = rows[1];
    Pairs pairs;
    pairs.runs[0] = convert_short16(both) - (short)b_blank;
    return pairs.lanes;
#else
    return (b_convert(rows[0]) & 0xFFFF) | b_convert(rows[1]) << 16;
#endif
}

INLINE acc_lanes read_steps(global const b_t *from, const Params *p)
{
    Pairs pairs;
    UNROLLED
    for (int run = 0; run < LANES / 8; run++)
        pairs.runs[run] = convert_short16(((global const b_run *)from)[run].all) - (short)b_blank;
    return pairs.lanes;
}

INLINE acc_lanes first_of_pairs(acc_lanes pairs)
{
    return ((pairs & 0xFFFF) ^ 0x8000) - 0x8000;
}

INLINE acc_lanes multiply_step(acc_lanes x, acc_lanes y, acc_lanes sums)
{
    const Pairs left = {x};
    const Pairs right = {y};
    Pairs products;
#if defined(__clang__) && defined(__AVX512BW__) && LANES == 16
    products.sums = __builtin_ia32_pmaddwd512(left.halves, right.halves);
#elif defined(__clang__) && defined(__AVX2__) && LANES == 8
    products.sums = __builtin_ia32_pmaddwd256(left.halves, right.halves);
#else
    products.lanes = first_of_pairs(x) * first_of_pairs(y)
                   + first_of_pairs(x >> 16) * first_of_pairs(y >> 16);
#endif
    return add(sums, products.lanes);
}
