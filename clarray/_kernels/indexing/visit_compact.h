// Each position is a chunk of a dense mask. A first launch counts the chunk's true elements into
// `ends`. Once those counts are summed up, a second one lists where the elements are.

#if CPU
// Lists a whole chunk by making a word of each 64 elements, and hopping between its set bits.
INLINE void list_few(Cursor at, index_t first, index_t next, index_t end)
{
    for (index_t start = first; next < end; start += 64) {
        global const mask_t *flags = at.mask + (start - first);
        ulong word = 0;
        UNROLLED
        for (int place = 0; place < 64; place++)
            word |= (ulong)(flags[place] != 0) << place;
        for (; word; word &= word - 1)
            at.out[next++] = start + (63 - (int)clz(word & -word));
    }
}
#endif

INLINE void visit(Cursor at, const Params *p, index_t number)
{
    const index_t first = number * CHUNK;
    const int size = LESSER(p->elements - first, CHUNK);
    if (!p->listing) {
        int found = 0;
        for (int place = 0; place < size; place++)
            found += at.mask[place] != 0;
        *at.ends = found;
        return;
    }
    const index_t end = *at.ends;
    index_t next = number ? at.ends[-1] : 0;
#if CPU
    if (end - next == size) {
        for (int place = 0; place < size; place++)
            at.out[next + place] = first + place;
        return;
    }
    if (size == CHUNK && end - next <= CHUNK / 8) {
        list_few(at, first, next, end);
        return;
    }
#endif
    // A false element's entry is overwritten by the next true one, which saves a branch.
    for (int place = 0; place < size && next < end; place++) {
        const bool is_true = at.mask[place] != 0;
        if (CPU || is_true)
            at.out[next] = first + place;
        next += is_true;
    }
}
