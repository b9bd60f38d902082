// The fold of the Euclidean norm, in one reading, by Blue's method: values above LIMIT and below
// its reciprocal are scaled by a power of two, SCALE, and their squares have sums of their own.
//
// A pass before the last stores its sum of squares if no scaling is needed, and otherwise its norm,
// negated. The next pass tells them apart by the sign.

#define BOTH(a, b) ((a) & (b))
#define PLUS(a, b) ((a) + (b))

typedef SPLIT(acc_lanes, acc_value) Lanes;

typedef struct {
    Lanes small, middle, large;
} State;

typedef struct {
    acc_value small, middle, large;
} Result;

INLINE State start(void)
{
    State state;
    state.small.all = state.middle.all = state.large.all = NEUTRAL;
    return state;
}

INLINE State absorb(State state, acc_lanes values, Cursor at, const Params *p, index_t count, int step)
{
    values = WITHIN_LINE(values, count);
#if CPU
    // Beside a sum of this size, a square that underflows does not count.
    const acc_lanes plain = state.middle.all + values * values;
    acc_mask fits = (plain > 1 / (LIMIT * LIMIT)) & (plain < LIMIT * LIMIT);
    if (p->first_pass && FOLD_LANES(fits, BOTH)) {
        state.middle.all = plain;
        return state;
    }
#endif
    const acc_lanes sums = p->first_pass ? NEUTRAL : values > NEUTRAL ? values : NEUTRAL;
    const acc_lanes size = sums > NEUTRAL ? NEUTRAL : fabs(values);
    const acc_lanes small = (size < 1 / LIMIT ? size : NEUTRAL) * SCALE;
    const acc_lanes large = (size > LIMIT ? size : NEUTRAL) * (1 / SCALE);
    const acc_lanes middle = (size < 1 / LIMIT) | (size > LIMIT) ? NEUTRAL : size;
    state.small.all += small * small;
    state.middle.all += middle * middle + sums;
    state.large.all += large * large;
    return state;
}

INLINE Result lane_result(const State *state, int lane, index_t first)
{
    const Result result = {LANE_AT(state->small, lane), LANE_AT(state->middle, lane), LANE_AT(state->large, lane)};
    return result;
}

INLINE Result merge(Result a, Result b, Cursor at)
{
    const Result result = {a.small + b.small, a.middle + b.middle, a.large + b.large};
    return result;
}

#if CPU && !ACROSS
#define MERGES_LANES
INLINE Result merge_lanes(const State *state, index_t first)
{
    State lanes = *state;
    const Result result = {
        FOLD_LANES(lanes.small.all, PLUS),
        FOLD_LANES(lanes.middle.all, PLUS),
        FOLD_LANES(lanes.large.all, PLUS),
    };
    return result;
}
#endif

// A NaN is in the middle sum.
INLINE void emit(Cursor line, const Params *p, index_t part, Result result)
{
    const acc_value sign = p->last_pass ? 1 : -1;
    acc_value value;
    if (result.large != 0) {
        value = sign * sqrt(result.large + result.middle * (1 / SCALE) * (1 / SCALE)) * SCALE;
    } else if (result.middle != 0) {
        const acc_value sum = result.middle + result.small * (1 / SCALE) * (1 / SCALE);
        value = p->last_pass ? sqrt(sum) : sum;
    } else {
        value = sign * sqrt(result.small) * (1 / SCALE);
    }
    out_store(advance(line, p, 0, part).out, value);
}
