// The pick at a position. If PAIRED, two indices pick an offset together, and p->axes has the size
// and the stride of each one's axis.

INLINE long pick_at(Cursor at, const Params *p)
{
#if PAIRED
    const index_t first = *at.picks;
    const index_t second = *at.others;
    return (first < 0 ? first + p->axes[0] : first) * p->axes[1]
        + (second < 0 ? second + p->axes[2] : second) * p->axes[3];
#else
    return *at.picks;
#endif
}
