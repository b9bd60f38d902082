// The fold of one scalar operation, such as a sum or a maximum.

typedef SPLIT(acc_lanes, acc_value) State;
typedef acc_value Result;

INLINE State start(void)
{
    State state;
    state.all = NEUTRAL;
    return state;
}

INLINE State absorb(State state, acc_lanes values, Cursor at, const Params *p, index_t count, int step)
{
    state.all = combine_lanes(state.all, WITHIN_LINE(values, count));
    return state;
}

INLINE Result lane_result(const State *state, int lane, index_t first)
{
    return LANE_AT(*state, lane);
}

INLINE Result merge(Result a, Result b, Cursor at)
{
    return combine(a, b);
}

#if CPU && !ACROSS
#define MERGES_LANES
INLINE Result merge_lanes(const State *state, index_t first)
{
    acc_lanes lanes = state->all;
    return FOLD_LANES(lanes, combine_lanes);
}
#endif

INLINE void emit(Cursor line, const Params *p, index_t part, Result result)
{
    out_store(advance(line, p, 0, part).out, finish(result, line));
}
