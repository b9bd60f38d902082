// The fold of argmax and argmin. The first of equal values wins, and a NaN beats every number.
// The value goes to `out` for a later pass, and its index to `partner`. In a later pass, `carried`
// has the index that each value had already; position along a line counts p->weight each.

#if LARGEST
#define BEATS(a, b) (!((a) <= (b)) & ((b) == (b)))
#define EXTREME GREATER
#else
#define BEATS(a, b) (!((a) >= (b)) & ((b) == (b)))
#define EXTREME LESSER
#endif

typedef struct {
    SPLIT(acc_lanes, acc_value) best;
    // Counted from the start of the part, so that it is as narrow as the values.
    SPLIT(acc_mask, acc_step) step;
#if CPU && !ACROSS && LANES > 1
    // A value that has been met, or NEUTRAL. No later one can win without passing it.
    acc_value bar;
#endif
} State;

typedef struct UNPADDED {
    acc_value best;
    index_t position;
} Result;

// A lane that never finds better claims the start of the part, and wins only if that is right.
INLINE State start(void)
{
    State state;
    state.best.all = NEUTRAL;
    state.step.all = (acc_mask)(0);
#if CPU && !ACROSS && LANES > 1
    state.bar = state.best.each[0];
#endif
    return state;
}

INLINE State absorb(State state, acc_lanes values, Cursor at, const Params *p, index_t count, int step)
{
    const acc_mask better = BEATS(values, state.best.all);
    state.best.all = better ? values : state.best.all;
    state.step.all = better ? (acc_mask)(step) : state.step.all;
    return state;
}

INLINE Result lane_result(const State *state, int lane, index_t first)
{
    const Result result = {LANE_AT(state->best, lane), first + LANE_AT(state->step, lane)};
    return result;
}

INLINE Result merge(Result a, Result b, Cursor at)
{
    const int replace = b.position < a.position ? !BEATS(a.best, b.best) : BEATS(b.best, a.best);
    const Result result = {replace ? b.best : a.best, replace ? b.position : a.position};
    return result;
}

#if CPU && !ACROSS && LANES > 1
#define HAS_BAR
#define BLOCK (8 * LANES)
#define FIRST_BLOCKS (4 * BLOCK)
#define EITHER(a, b) ((a) | (b))

// Whether any of the next BLOCK values passes the bar. Their sum tells of a NaN.
INLINE bool may_matter(Cursor at, const Params *p, const State *state)
{
    acc_lanes extreme = evaluate(at, p, 0, LANES);
    acc_lanes sum = extreme;
    UNROLLED
    for (int step = LANES; step < BLOCK; step += LANES) {
        const acc_lanes values = evaluate(advance(at, p, 0, step), p, 0, LANES);
        extreme = EXTREME(extreme, values);
        sum += values;
    }
    acc_mask passes = (LARGEST ? extreme > state->bar : extreme < state->bar) | (sum != sum);
    return FOLD_LANES(passes, EITHER);
}

INLINE void raise_bar(State *state)
{
    acc_lanes best = state->best.all;
    // Once a NaN has been met, nothing can win, whatever the bar is.
    state->bar = FOLD_LANES(best, EXTREME);
}

#define MERGES_LANES
// Ranks the lanes by position, with those that hold a NaN first and those at the extreme next.
INLINE Result merge_lanes(const State *state, index_t first)
{
    const int tier = 1 << 20;
    const acc_lanes best = state->best.all;
    acc_lanes numbers = best == best ? best : NEUTRAL;
    const acc_value extreme = FOLD_LANES(numbers, EXTREME);
    const acc_mask behind = best == extreme ? (acc_mask)(tier) : (acc_mask)(2 * tier);
    acc_mask ranks = state->step.all + LANE_NUMBERS + (best == best ? behind : (acc_mask)(0));
    const int step = FOLD_LANES(ranks, LESSER) & (tier - 1);
    const Result result = {state->best.each[step & (LANES - 1)], first + step};
    return result;
}
#endif

INLINE void emit(Cursor line, const Params *p, index_t part, Result result)
{
    const Cursor target = advance(line, p, 0, part);
    long index = (long)result.position * p->weight;
    if (!p->first_pass)
        index += *advance(line, p, 0, result.position).carried;
    *target.partner = index;
    if (!p->last_pass)
        out_store(target.out, result.best);
}
