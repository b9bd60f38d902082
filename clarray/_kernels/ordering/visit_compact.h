// Each position is a chunk of a dense mask. A first launch counts the chunk's true elements into
// `ends`. Once those counts are summed up, a second one lists where the elements are.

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
    // A false element's entry is overwritten by the next true one, which saves a branch.
    const index_t end = *at.ends;
    index_t next = number ? at.ends[-1] : 0;
    for (int place = 0; place < size && next < end; place++) {
        const bool is_true = at.mask[place] != 0;
        if (CPU || is_true)
            at.out[next] = first + place;
        next += is_true;
    }
}
