// Softmax, or its logarithm if LOG, of lines that are short enough to finish in one launch.
// The prelude supplies the hooks `evaluate`, which gives x, and `finish`, which gives what is stored.
// With y = x * sign, an element's exponent is (y - peak) * rate. For LOG, elements at the peak are
// counted apart from the sum of the rest, which keeps results next to 0 accurate.

#define EXPONENT(y, peak) (((y) - (peak)) * rate)
#define LARGER(a, b) ((a) > (b) ? (a) : (b))

typedef SPLIT(acc_lanes, acc_value) Lanes;

// The largest lane, or the sum of the lanes, if they belong to one line.
INLINE acc_lanes fold_lanes(acc_lanes values, bool largest)
{
#if ACROSS
    return values;
#elif CPU
#define FOLD(own, other) (largest ? LARGER(other, own) : (other) + (own))
    const acc_value folded = FOLD_LANES(values, FOLD);
    return (acc_lanes)(folded);
#else
    Lanes lanes = {values};
    UNROLLED
    for (int reach = LANES / 2; reach > 0; reach >>= 1) {
        UNROLLED
        for (int lane = 0; lane < reach; lane++) {
            const acc_value other = LANE_AT(lanes, lane + reach);
            LANE_AT(lanes, lane) = largest ? LARGER(other, LANE_AT(lanes, lane)) : other + LANE_AT(lanes, lane);
        }
    }
    return (acc_lanes)(LANE_AT(lanes, 0));
#endif
}

INLINE void add_term(acc_lanes exponent, acc_lanes term, acc_lanes *sum, acc_lanes *peaks)
{
    *sum += LOG ? (exponent == 0 ? (acc_lanes)(0) : term) : term;
    *peaks += exponent == 0 ? (acc_lanes)(1) : (acc_lanes)(0);
}
