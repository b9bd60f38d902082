// Gives each element that visit_claim.h has found claimed the value of the last pick that claimed it.

INLINE void visit(Cursor at, const Params *p, index_t number)
{
    const uint claim = *at.claims;
    if (claim)
        *at.out = at.x0[claim - 1];
}
