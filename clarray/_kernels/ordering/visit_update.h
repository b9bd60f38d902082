// Combines a value into the element that an index picks. A negative index counts back from p->wrap.
// One work-item visits every position, so an element may be picked again and again.

INLINE void visit(Cursor at, const Params *p, index_t number)
{
    const index_t pick = *at.picks;
    global out_t *target = at.out + (pick < 0 ? pick + p->wrap : pick) * p->pitch;
    out_store(target, combine(out_load(target), x0_load(at.x0)));
}
