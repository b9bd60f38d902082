// Checks an index on the device. The first bad one is noted for the host: faults[0] becomes 1, and
// the next words are the number of the place in the program, and the two halves of the index.

INLINE bool passes_check(Cursor at, const Params *p, long pick)
{
    if (pick >= p->lowest && pick < p->wrap)
        return true;
    if (atomic_max(at.faults, 1u) == 0) {
        at.faults[1] = at.site;
        at.faults[2] = (uint)pick;
        at.faults[3] = (uint)((ulong)pick >> 32);
    }
    return false;
}
