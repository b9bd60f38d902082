// With VNNI or Arm's dot product, sums of 8-bit elements take four places of the depth at a step.
// VNNI wants unsigned bytes of a and signed bytes of b, and UDOT unsigned bytes of both. Those of the
// other sign have their top bit flipped, which moves their zero point by 128. The zero points x and y
// come off the sums as a whole:
//     sum((a - x) * (b - y)) = sum(a * b) - x * sum(b) - y * sum(a - x)
// The last two terms are what a column and a row start from. They may wrap around; the total is exact.

#define STEP 4
#define RUN (4 * LANES)
#define A_FLIP ((a_value)-1 < 0 ? 0x80 : 0)
#define B_FLIP (((b_value)-1 < 0) == UDOT ? 0x80 : 0)
#define packed_zero ((uchar)(a_blank ^ A_FLIP))
#define b_packed_zero ((b_byte)(b_blank ^ B_FLIP))
#define IN_EACH_BYTE(byte) ((acc_lanes)((acc_value)((byte) * 0x01010101u)))

// Whether the compiler is sure to hold a vector in one of the registers that VNNI takes.
#if !UDOT && (LANES == 8 ? defined(__AVX2__) : defined(__AVX512F__))
#define VNNI 1
#define OPAQUE_LANES(lanes) __asm__("" : "+v"(lanes))
#else
#define VNNI 0
#define OPAQUE_LANES(lanes)
#endif

#if UDOT
typedef uchar b_byte;
#else
typedef char b_byte;
#endif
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
    OPAQUE_LANES(words);
    words = __builtin_shufflevector(words, words, WORD_ORDER);
    OPAQUE_LANES(words);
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
#if VNNI && WITHOUT_AVX512
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(x), "x"(y));
#elif VNNI
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(x), "v"(y));
#elif UDOT && defined(__aarch64__) && LANES == 8
    // PoCL may compile for an older CPU than it runs on, and then silently drops an instruction that
    // this lacks. So UDOT is given as its bits, with a symbol for the number of each register.
#define ADD_DOTS(part) \
    __asm__(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" \
            ".set .Lv\\n, \\n\n" \
            ".endr\n" \
            ".inst 0x6E809400 | .L%0 | (.L%1 << 5) | (.L%2 << 16)" \
            : "+w"(part) : "w"(x.part), "w"(y.part))
    __typeof__(sums.lo) lo = sums.lo;
    __typeof__(sums.hi) hi = sums.hi;
    ADD_DOTS(lo);
    ADD_DOTS(hi);
    sums = (acc_lanes)(lo, hi);
#else
    UNROLLED
    for (int shift = 0; shift < 32; shift += 8) {
        const acc_lanes sign = UDOT ? 0 : 0x80;
        sums = add(sums, (x >> shift & 0xFF) * (((y >> shift & 0xFF) ^ sign) - sign));
    }
#endif
    return sums;
}
