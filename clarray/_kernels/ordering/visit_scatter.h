// Writes the element that an index picks. A negative index counts back from p->wrap, and the most
// negative one of all picks nothing.

INLINE void visit(Cursor at, const Params *p, index_t number)
{
    const long pick = *at.picks;
    if (pick != LONG_MIN)
        at.out[(index_t)(pick < 0 ? pick + p->wrap : pick) * p->pitch] = *at.x0;
}
