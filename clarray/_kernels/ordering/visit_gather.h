// Reads the element that an index picks. A negative index counts back from p->wrap.

INLINE void visit(Cursor at, const Params *p, index_t number)
{
    const index_t pick = *at.picks;
    *at.out = at.x0[(pick < 0 ? pick + p->wrap : pick) * p->pitch];
}
