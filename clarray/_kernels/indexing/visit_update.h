// Combines a value into the element that an index picks. A negative index counts back from p->wrap.
// One work-item visits every position, so an element may be picked again and again. The most
// negative index of all picks nothing.

#define VISITS_ROWS
#define LOOK_AHEAD 32

INLINE global out_t *picked(Cursor at, const Params *p)
{
    const index_t pick = *at.picks;
    return at.out + (pick < 0 ? pick + p->wrap : pick) * p->pitch;
}

// In an array that is too large for the nearest caches, memory is asked for LOOK_AHEAD picks early.
INLINE void visit_row(Cursor at, const Params *p, index_t length)
{
    const index_t last_foreseen = p->is_far ? LOOK_AHEAD : length;
    ROLLED
    for (; length > 0; length--) {
        if (length > last_foreseen && *advance(at, p, 0, LOOK_AHEAD).picks != LONG_MIN)
            PREFETCH(picked(advance(at, p, 0, LOOK_AHEAD), p));
        if (*at.picks != LONG_MIN) {
            global out_t *target = picked(at, p);
            out_store(target, combine(out_load(target), x0_load(at.x0)));
        }
        at = advance(at, p, 0, 1);
    }
}
