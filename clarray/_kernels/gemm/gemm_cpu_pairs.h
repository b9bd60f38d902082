// Sums of 8-bit elements take two places of the depth at a step: each 32-bit lane of a factor holds
// a pair of centred 16-bit values, and one instruction multiplies and adds both.

typedef short pair_halves __attribute__((vector_size(4 * LANES)));
typedef int pair_sums __attribute__((vector_size(4 * LANES)));
typedef union {
    acc_lanes lanes;
    pair_halves halves;
    pair_sums sums;
} Pairs;

INLINE acc_lanes join_pairs(acc_lanes first, acc_lanes second)
{
    return (first & 0xFFFF) | second << 16;
}

INLINE acc_lanes first_of_pairs(acc_lanes pairs)
{
    return ((pairs & 0xFFFF) ^ 0x8000) - 0x8000;
}

INLINE acc_lanes multiply_add_pairs(acc_lanes x, acc_lanes y, acc_lanes sums)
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
