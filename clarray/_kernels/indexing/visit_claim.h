// Finds the last of the picks of each element. In a first launch, every pick claims its element with
// its number from 1, and the highest stays. A second one copies the picks, cancelling those that lost.

INLINE void visit(Cursor at, const Params *p, index_t number)
{
    const long pick = pick_at(at, p);
    if (pick == LONG_MIN) {
        *at.out = pick;
        return;
    }
    global uint *claim = at.claims + (index_t)(pick < 0 ? pick + p->span : pick);
    if (p->judging)
        *at.out = *claim == number + 1 ? pick : LONG_MIN;
    else
        atomic_max(claim, (uint)number + 1);
}
