// Softmax on codes. `table` has the weight of each code, at `code - peak + p.origin`, where the peak
// is the line's largest code; or its smallest if p.flip is -1, since inverting bits reverses order.
// All sums are of integers, so the results do not depend on how a line is shared out.

#if PIPELINE

// The fixed-point pipeline: multiply by a reciprocal of the total, and shift.
#define TERM(weight) (((weight) + 2048) >> 12)

typedef struct {
    uint reciprocal;
    int shift;
    ulong rounding;
} Divisor;

// The rounded product of two numbers with 31 fraction bits.
INLINE int times(int a, int b)
{
    return ((long)a * b + (1 << 30)) >> 31;
}

INLINE Divisor divisor_of(ulong total)
{
    const int length = 64 - clz(total);
    if (length > 28) {
        Divisor too_large;
        too_large.reciprocal = too_large.shift = too_large.rounding = 0;
        return too_large;
    }
    const int fraction = total << (31 - length);
    int guess = 1515870810 + times(fraction, -1010580540);
    for (int step = 0; step < 3; step++)
        guess += 4 * times(guess, (1 << 29) - times(fraction, guess));
    // The product is rounded at bit 31 and again at `shift`; one addition does both.
    const Divisor divisor = {
        LESSER(2 * (uint)guess, 0x7fffffffu), length + 34, (1ul << 30) + (1ul << (length + 33))};
    return divisor;
}

INLINE int count_of(ulong weight, Divisor divisor, const Params *p)
{
    return ((ulong)(uint)weight * divisor.reciprocal + divisor.rounding) >> divisor.shift;
}

#else

// The accurate path: the rounded quotient of weight * 2^p.bits and the total.
#define TERM(weight) (weight)

typedef struct UNPADDED {
    long total;
    float inverse;
} Divisor;

INLINE Divisor divisor_of(ulong total)
{
    const Divisor divisor = {total, 1 / (float)(long)total};
    return divisor;
}

// The quotient is at most 2^15, so an estimate in floats is within 1, and the remainder mends it.
INLINE int count_of(ulong weight, Divisor divisor, const Params *p)
{
    const long numerator = (weight << p->bits) + (divisor.total >> 1);
    const int estimate = (float)numerator * divisor.inverse;
    const long rest = numerator - estimate * divisor.total;
    return estimate + (rest >= divisor.total) - (rest < 0);
}

#endif

INLINE out_value code_of(ulong weight, Divisor divisor, const Params *p)
{
    return min(count_of(weight, divisor, p) + (int)p->bottom, (int)p->top);
}

// Where the table has the weight of code 0, given the largest flipped code.
INLINE int base_of(x_value flipped_peak, const Params *p)
{
    return p->origin - (x_value)(flipped_peak ^ p->flip);
}

INLINE x_lanes flipped(Cursor at, const Params *p, index_t count)
{
    return x_gather(at.x, p->x_strides[LANE_AXIS], count) ^ (x_lanes)((x_value)p->flip);
}

typedef SPLIT(x_lanes, x_value) Codes;
