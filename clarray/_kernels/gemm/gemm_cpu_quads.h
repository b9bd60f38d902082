// With VNNI, sums of 8-bit elements take four places of the depth at a step. The instruction wants
// unsigned bytes of a and signed bytes of b, so those of the other sign have their top bit flipped,
// which moves their zero point by 128. The zero points x and y come off the sums as a whole:
//     sum((a - x) * (b - y)) = sum(a * b) - x * sum(b) - y * sum(a - x)
// The last two terms are what a column and a row start from. They may wrap around; the total is exact.

#define STEP 4
#define RUN (4 * LANES)
#define A_FLIP ((a_value)-1 < 0 ? 0x80 : 0)
#define B_FLIP ((b_value)-1 < 0 ? 0 : 0x80)
#define packed_zero ((uchar)(a_blank ^ A_FLIP))
#define b_packed_zero ((char)(b_blank ^ B_FLIP))
#define IN_EACH_BYTE(byte) ((acc_lanes)((acc_value)((byte) * 0x01010101u)))

typedef uchar Run __attribute__((ext_vector_type(RUN)));
typedef struct __attribute__((packed)) { Run all; } StoredRun;
typedef acc_value Quarter __attribute__((ext_vector_type(LANES / 4)));

INLINE Run read_run(global const a_t *from, const Params *p)
{
    return ((global const StoredRun *)from)->all ^ (uchar)A_FLIP;
}

// The order in which to take four rows of `width` things, so that they come by columns.
#define DOWN(first, width) first, first + width, first + 2 * width, first + 3 * width
#define TURNED(first) DOWN(first, 4), DOWN(first + 1, 4), DOWN(first + 2, 4), DOWN(first + 3, 4)
#if LANES == 16
#define WORD_ORDER TURNED(0)
#define BYTE_ORDER TURNED(0), TURNED(16), TURNED(32), TURNED(48)
#else
#define WORD_ORDER DOWN(0, 2), DOWN(1, 2)
#define BYTE_ORDER TURNED(0), TURNED(16)
#endif

// Bytes can only be shuffled within 16, so whole words go to the right 16 first.
INLINE acc_lanes join_step(const b_lanes *rows, const Params *p)
{
#define WORDS(row) __builtin_astype(rows[row], Quarter)
    acc_lanes words = (acc_lanes)(WORDS(0), WORDS(1), WORDS(2), WORDS(3));
    // The empty statements keep the compiler from finding a longer way.
    __asm__("" : "+v"(words));
    words = __builtin_shufflevector(words, words, WORD_ORDER);
    __asm__("" : "+v"(words));
    const Run bytes = __builtin_astype(words, Run);
    const Run quads = __builtin_shufflevector(bytes, bytes, BYTE_ORDER);
    return __builtin_astype(quads, acc_lanes) ^ IN_EACH_BYTE(B_FLIP);
}

INLINE acc_lanes read_steps(global const b_t *from, const Params *p)
{
    return __builtin_astype(((global const StoredRun *)from)->all, acc_lanes) ^ IN_EACH_BYTE(B_FLIP);
}

INLINE acc_lanes multiply_step(acc_lanes x, acc_lanes y, acc_lanes sums)
{
#if WITHOUT_AVX512
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(x), "x"(y));
#else
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(x), "v"(y));
#endif
    return sums;
}
