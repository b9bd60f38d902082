// Folding a stretch of one line of x0, whose elements are p->pitch apart, from left to right.
//
// If the order may be regrouped, `blocks` has p->levels levels of totals, one after another: those of
// each BLOCK elements of the line, then those of each BLOCK such totals, and so on. A stretch goes up
// through the levels and down again, so that no work-item takes more than a few hundred steps.

#define BLOCK (1 << BLOCK_BITS)

// An update in place rounds each total, as storing it would.
#if ROUNDS
#define ROUNDED(total) out_widen(out_narrow(total))
#else
#define ROUNDED(total) (total)
#endif

INLINE out_value fold_elements(out_value total, Cursor at, const Params *p, index_t next, index_t end)
{
    _Pragma("unroll 4")
    for (; next < end; next++)
        total = ROUNDED(combine(total, x0_load(at.x0 + next * p->pitch)));
    return total;
}

#if BLOCKED

INLINE out_value fold_blocks(out_value total, Cursor at, const Params *p, index_t next, index_t end)
{
    _Pragma("unroll 4")
    for (; next < end; next++)
        total = combine(total, blocks_load(at.blocks + next * p->block_pitch));
    return total;
}

INLINE index_t blocks_up_to(index_t place)
{
    return (place + BLOCK - 1) >> BLOCK_BITS;
}

INLINE out_value fold_stretch(out_value total, Cursor at, const Params *p, index_t next, index_t end)
{
    if (blocks_up_to(next) >= end >> BLOCK_BITS)
        return fold_elements(total, at, p, next, end);
    total = fold_elements(total, at, p, next, blocks_up_to(next) << BLOCK_BITS);
    next = blocks_up_to(next);
    int level = 1;
    index_t level_start = 0;
    for (; level < p->levels && blocks_up_to(next) < end >> (level + 1) * BLOCK_BITS; level++) {
        const index_t above = blocks_up_to(next);
        total = fold_blocks(total, at, p, level_start + next, level_start + (above << BLOCK_BITS));
        level_start += p->length >> level * BLOCK_BITS;
        next = above;
    }
    for (; level > 0; level--) {
        const index_t stop = end >> level * BLOCK_BITS;
        total = fold_blocks(total, at, p, level_start + next, level_start + stop);
        level_start -= p->length >> (level - 1) * BLOCK_BITS;
        next = stop << BLOCK_BITS;
    }
    return fold_elements(total, at, p, next, end);
}

#else
#define fold_stretch fold_elements
#endif
