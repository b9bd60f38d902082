// A scatter of few picks, which lie with no gaps from `first` on. Each position looks through the
// later ones, and writes only if none picks its element.

INLINE index_t element_at(Cursor at, const Params *p)
{
    const index_t pick = pick_at(at, p);
    return pick < 0 ? pick + p->wrap : pick;
}

INLINE void visit(Cursor at, const Params *p, index_t number)
{
    const index_t own = element_at(at, p);
    int is_last = 1;
    Cursor later = at;
    _Pragma("unroll 8")
    for (int left = p->rivals - (at.picks - at.first); left > 0; left--) {
        later.picks++;
#if PAIRED
        later.others++;
#endif
        is_last &= element_at(later, p) != own;
    }
    if (is_last)
        at.out[own * p->pitch] = *at.x0;
}
