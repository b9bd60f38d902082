// The fold of argmax and argmin. The first of equal values wins, and a NaN beats every number.
// The value goes to `out` for a later pass, and its index to `partner`. In a later pass, `carried`
// has the index that each value had already; position along a line counts p->weight each.

#if LARGEST
#define BEATS(a, b) (!((a) <= (b)) & ((b) == (b)))
#else
#define BEATS(a, b) (!((a) >= (b)) & ((b) == (b)))
#endif

typedef struct {
    union {
        acc_lanes all;
        acc_value each[LANES];
    } best;
    // Counted from the start of the part, so that it is as narrow as the values.
    union {
        acc_mask all;
        acc_step each[LANES];
    } step;
} State;

typedef struct {
    acc_value best;
    index_t position;
} Result;

// A lane that never finds better claims the start of the part, and wins only if that is right.
INLINE State start(void)
{
    const State state = {{NEUTRAL}, {(acc_mask)(0)}};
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
    const Result result = {state->best.each[lane], first + state->step.each[lane]};
    return result;
}

INLINE Result merge(Result a, Result b, Cursor at)
{
    const int replace = b.position < a.position ? !BEATS(a.best, b.best) : BEATS(b.best, a.best);
    const Result result = {replace ? b.best : a.best, replace ? b.position : a.position};
    return result;
}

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
