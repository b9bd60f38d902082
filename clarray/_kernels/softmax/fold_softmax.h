// The fold of softmax's two statistics, in one reading. With y = x * sign, `peak` is the largest y
// and `others` is the sum of exp((y - peak) * rate) over all elements but one at the peak; leaving
// that 1 out keeps log_softmax accurate next to 0. They go to `out` and `partner`, where the last
// pass turns `others` into the factor, or the term, that normalises the line.

typedef SPLIT(acc_lanes, acc_value) Lanes;

typedef struct {
    Lanes peak;
    Lanes others;
} State;

typedef struct {
    acc_value peak;
    acc_value others;
} Result;

// A finite peak, so that an element of -inf never meets another infinity.
INLINE State start(void)
{
    const State state = {{(acc_lanes)(LEAST_FINITE)}, {(acc_lanes)(-1)}};
    return state;
}

#define MERGED_OTHERS(a_wins, a, b, decay) ((a_wins) ? (a) : (b)) + (((a_wins) ? (b) : (a)) + 1) * (decay)

INLINE State absorb(State state, acc_lanes values, Cursor at, const Params *p, index_t count, int step)
{
    const acc_lanes peak = WITHIN_LINE(values * (p->first_pass ? at.sign : 1), count);
    acc_lanes others = 0;
    if (!p->first_pass)
        others = carried_gather(at.carried, p->carried_strides[LANE_AXIS], count);
    const acc_mask rises = peak > state.peak.all;
    const acc_lanes gap = rises ? state.peak.all - peak : peak - state.peak.all;
    const acc_lanes decay = exp_nonpositive_lanes(gap * at.rate);
    state.others.all = MERGED_OTHERS(rises, others, state.others.all, decay);
    state.peak.all = rises ? peak : state.peak.all;
    return state;
}

INLINE Result lane_result(const State *state, int lane, index_t first)
{
    const Result result = {LANE_AT(state->peak, lane), LANE_AT(state->others, lane)};
    return result;
}

INLINE Result merge(Result a, Result b, Cursor at)
{
    const bool a_wins = a.peak > b.peak;
    const acc_value decay = exp_nonpositive((a_wins ? b.peak - a.peak : a.peak - b.peak) * at.rate);
    const Result result = {a_wins ? a.peak : b.peak, MERGED_OTHERS(a_wins, a.others, b.others, decay)};
    return result;
}

INLINE void emit(Cursor line, const Params *p, index_t part, Result result)
{
    const Cursor target = advance(line, p, 0, part);
    // A peak of +inf makes the whole line NaN.
    const acc_value others = result.others + (result.peak - result.peak);
    *target.out = result.peak;
    *target.partner = !p->last_pass ? others : LOG ? log1p(others) : 1 / (1 + others);
}
