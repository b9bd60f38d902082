// A warp's product of one run of 32 rows of codes and of some levels of 8 rows of 16-bit x.
//
// A code less its zero point is exact in either 16-bit float. So the tensor cores sum a run of those
// times x, and the scale multiplies that sum. Each four neighbouring work-items share four rows of
// codes and one row in each level of x, and each of them has a quarter of the run.

#define STACK (TILE_ROWS / 8)
#define OWN_WORDS (RUN_WORDS / 4)
// Two 16-bit floats, and two in whose lowest bits a code counts as a whole number.
#define ONES (BFLOAT ? 0x3F803F80u : 0x3C003C00u)
#define CARRIERS (BFLOAT ? 0x43004300u : 0x64006400u)
#define SIGNS 0x80008000u

// What a work-item holds of a run.
typedef struct {
    uint4 words[OWN_WORDS];
    scales_bits scales;
    uint zero_points;
} Quarter;

// Each hexadecimal digit of `places` picks one of the eight bytes.
INLINE uint pick_bytes(uint low, uint high, uint places)
{
    uint picked;
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(picked) : "r"(low), "r"(high), "r"(places));
    return picked;
}

INLINE uint add_pairs(uint a, uint b)
{
    uint sums;
    asm("fma.rn." HALF_TYPE "x2 %0, %1, %2, %3;" : "=r"(sums) : "r"(a), "r"(ONES), "r"(b));
    return sums;
}

// Returns the eight codes of one of the four rows, less their zero point, in pairs. Those of 4 bits
// are paired with the fourth after them.
INLINE uint4 centred_codes(uint first_word, uint last_word, uint zero_points, int row)
{
    uint pairs[4];
#if BITS == 8 && BFLOAT
    // A byte does not fit a bfloat16's fraction, so this goes by way of float32.
    const uint carrier = as_uint(0x1p23f);
    const float zero_point = as_float(pick_bytes(zero_points, carrier, 0x7440 + row));
    UNROLLED
    for (int pair = 0; pair < 4; pair++) {
        const uint word = pair < 2 ? first_word : last_word;
        const float low = as_float(pick_bytes(word, carrier, 0x7440 + pair % 2 * 2)) - zero_point;
        const float high = as_float(pick_bytes(word, carrier, 0x7441 + pair % 2 * 2)) - zero_point;
        pairs[pair] = pick_bytes(as_uint(low), as_uint(high), 0x7632);
    }
#else
    const uint lowering = pick_bytes(zero_points, CARRIERS | SIGNS, 0x5050 + 0x0101 * row);
    UNROLLED
    for (int pair = 0; pair < 4; pair++) {
        uint carried;
#if BITS == 4
        // (word & mask) | carriers
        asm("lop3.b32 %0, %1, 0x000F000F, %2, 0xEA;" : "=r"(carried) : "r"(first_word >> 4 * pair), "r"(CARRIERS));
#else
        carried = pick_bytes(pair < 2 ? first_word : last_word, CARRIERS, pair % 2 ? 0x5352 : 0x5150);
#endif
        pairs[pair] = add_pairs(carried, lowering);
    }
#endif
    return (uint4)(pairs[0], pairs[1], pairs[2], pairs[3]);
}

// Returns eight elements of x, paired as the codes are.
INLINE uint4 paired(uint4 x)
{
    if (BITS == 8)
        return x;
    return (uint4)(pick_bytes(x.s0, x.s2, 0x5410), pick_bytes(x.s0, x.s2, 0x7632),
                   pick_bytes(x.s1, x.s3, 0x5410), pick_bytes(x.s1, x.s3, 0x7632));
}

INLINE float4 add_half_run(uint2 upper, uint2 lower, uint2 x, float4 sums)
{
    float a, b, c, d;
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." HALF_TYPE "." HALF_TYPE ".f32"
                 " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%10, %11, %12, %13};"
                 : "=f"(a), "=f"(b), "=f"(c), "=f"(d)
                 : "r"(upper.s0), "r"(lower.s0), "r"(upper.s1), "r"(lower.s1), "r"(x.s0), "r"(x.s1),
                   "f"(sums.s0), "f"(sums.s1), "f"(sums.s2), "f"(sums.s3));
    return (float4)(a, b, c, d);
}

// Returns a run's sums for `upper` with two rows of x, and then those for `lower`.
INLINE float4 sums_of_run(uint4 upper, uint4 lower, uint4 x)
{
    return add_half_run(upper.hi, lower.hi, x.hi, add_half_run(upper.lo, lower.lo, x.lo, 0));
}

// `x` is `paired`. The sums are those of the four rows, for two rows of x in each level of eight.
INLINE void add_run(const Quarter *own, const uint4 *x, float4 *sums)
{
    const uint4 first = own->words[0], last = own->words[OWN_WORDS - 1];
    const uint4 codes[4] = {
        centred_codes(first.s0, last.s0, own->zero_points, 0),
        centred_codes(first.s1, last.s1, own->zero_points, 1),
        centred_codes(first.s2, last.s2, own->zero_points, 2),
        centred_codes(first.s3, last.s3, own->zero_points, 3),
    };
    const float4 scales = scales_widen(own->scales);
    UNROLLED
    for (int level = 0; level < STACK; level++) {
        const uint4 factor = x[level];
        const float4 early = sums_of_run(codes[0], codes[1], factor);
        const float4 late = sums_of_run(codes[2], codes[3], factor);
        sums[2 * level] = fma((float4)(early.even, late.even), scales, sums[2 * level]);
        sums[2 * level + 1] = fma((float4)(early.odd, late.odd), scales, sums[2 * level + 1]);
    }
}
