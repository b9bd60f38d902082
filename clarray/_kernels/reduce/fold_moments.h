// The fold of a sum and a sum of squares, in one reading. They go to `out` and `partner`.

typedef SPLIT(acc_lanes, acc_value) Lanes;

typedef struct {
    Lanes sum;
    Lanes squares;
} State;

typedef struct {
    acc_value sum;
    acc_value squares;
} Result;

INLINE State start(void)
{
    State state;
    state.sum.all = state.squares.all = NEUTRAL;
    return state;
}

INLINE State absorb(State state, acc_lanes values, Cursor at, const Params *p, index_t count, int step)
{
    acc_lanes squares = values * values;
    if (!p->first_pass)
        squares = carried_gather(at.carried, p->carried_strides[LANE_AXIS], count);
    state.sum.all += WITHIN_LINE(values, count);
    state.squares.all += WITHIN_LINE(squares, count);
    return state;
}

INLINE Result lane_result(const State *state, int lane, index_t first)
{
    const Result result = {LANE_AT(state->sum, lane), LANE_AT(state->squares, lane)};
    return result;
}

INLINE Result merge(Result a, Result b, Cursor at)
{
    const Result result = {a.sum + b.sum, a.squares + b.squares};
    return result;
}

INLINE void emit(Cursor line, const Params *p, index_t part, Result result)
{
    const Cursor target = advance(line, p, 0, part);
    *target.out = result.sum;
    *target.partner = result.squares;
}
