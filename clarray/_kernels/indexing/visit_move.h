// Reads the element that an index picks or, if SCATTERS, writes it. A negative index counts back
// from p->wrap. One that is cancelled picks nothing: it writes nowhere, and reads 0.

INLINE bool is_cancelled(Cursor at, const Params *p, long pick)
{
#if CHECKS
    return !passes_check(at, p, pick);
#else
    return pick == LONG_MIN;
#endif
}

INLINE index_t displacement(const Params *p, index_t pick)
{
    return (pick < 0 ? pick + p->wrap : pick) * p->pitch;
}

INLINE Cursor displaced(Cursor at, index_t by)
{
    if (SCATTERS)
        at.out += by;
    else
        at.x0 += by;
    return at;
}

INLINE void visit(Cursor at, const Params *p, index_t number)
{
    const long pick = pick_at(at, p);
    if (is_cancelled(at, p, pick)) {
        if (!SCATTERS)
            out_store_lanes(at.out, (out_lanes)0);
        return;
    }
    at = displaced(at, displacement(p, pick));
    out_store_lanes(at.out, x0_gather(at.x0, 1, LANES));
}

#if CPU
#define VISITS_ROWS
#define LOOK_AHEAD 32

INLINE bool has_one_pick(const Params *p)
{
#if PAIRED
    if (p->others_strides[0])
        return false;
#endif
    return !p->picks_strides[0];
}

// Copies a row that has one pick. The first loop is the one that a compiler turns into vectors.
INLINE void move_slice(Cursor at, const Params *p, index_t length)
{
    at = displaced(at, displacement(p, pick_at(at, p)));
    if (p->x0_strides[0] == 1 && p->out_strides[0] == 1) {
        for (index_t place = 0; place < length; place++)
            at.out[place] = at.x0[place];
        return;
    }
    ROLLED
    for (index_t place = 0; place < length; place++) {
        *at.out = *at.x0;
        at = advance(at, p, 0, 1);
    }
}

// Where each element has a pick of its own, its memory is asked for LOOK_AHEAD picks early.
INLINE void move_elements(Cursor at, const Params *p, index_t length)
{
    ROLLED
    for (; length > LOOK_AHEAD; length--) {
        const Cursor later = advance(at, p, 0, LOOK_AHEAD);
        const long pick = pick_at(later, p);
        if (!is_cancelled(at, p, pick)) {
            const Cursor wanted = displaced(later, displacement(p, pick));
            PREFETCH(SCATTERS ? wanted.out : wanted.x0);
        }
        visit(at, p, 0);
        at = advance(at, p, 0, 1);
    }
    ROLLED
    for (; length > 0; length--) {
        visit(at, p, 0);
        at = advance(at, p, 0, 1);
    }
}

INLINE void visit_row(Cursor at, const Params *p, index_t length)
{
    if (has_one_pick(p) && !is_cancelled(at, p, pick_at(at, p))) {
        move_slice(at, p, length);
        return;
    }
    const bool has_no_gaps = !PAIRED && p->picks_strides[0] == 1 && p->pitch == 1
        && p->x0_strides[0] == SCATTERS && p->out_strides[0] == !SCATTERS;
    if (!has_no_gaps) {
        move_elements(at, p, length);
        return;
    }
    // With steps that the compiler knows, the loop has fewer instructions.
    Params known = {0};
    known.wrap = p->wrap;
#if CHECKS
    known.lowest = p->lowest;
#endif
    known.pitch = 1;
    known.picks_strides[0] = 1;
    known.x0_strides[0] = SCATTERS;
    known.out_strides[0] = !SCATTERS;
    move_elements(at, &known, length);
}
#endif
