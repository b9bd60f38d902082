// Copies indices, and cancels those that fail their check.

INLINE void visit(Cursor at, const Params *p, index_t number)
{
    const long pick = *at.picks;
    *at.out = passes_check(at, p, pick) ? pick : LONG_MIN;
}
