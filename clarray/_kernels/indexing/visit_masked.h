// For a CPU. Each position is a chunk of a dense mask, whose true elements visit_compact.h has
// counted into `ends`. They move from a dense array into a list or, if SPREADS, the other way.

#define RUN 16

// A false element's entry in the list is overwritten by the next true one, which saves a branch.
INLINE void move_one(Cursor at, index_t place, index_t next, bool is_true)
{
    if (SPREADS)
        at.out[place] = *(is_true ? at.x0 + next : at.out + place);
    else
        at.out[next] = at.x0[place];
}

// Runs that are all true or all false are taken whole.
INLINE void visit(Cursor at, const Params *p, index_t number)
{
    const index_t first = number * CHUNK;
    const int size = LESSER(p->elements - first, CHUNK);
    const index_t end = *at.ends;
    index_t next = number ? at.ends[-1] : 0;
    for (int start = 0; start < size && next < end; start += RUN) {
        const int stop = LESSER(start + RUN, size);
        if (stop - start == RUN) {
            int found = 0;
            UNROLLED
            for (int place = 0; place < RUN; place++)
                found += at.mask[start + place] != 0;
            if (found == 0)
                continue;
            if (found == RUN) {
                global const x0_t *from = at.x0 + (SPREADS ? next : first + start);
                global out_t *to = at.out + (SPREADS ? first + start : next);
                UNROLLED
                for (int place = 0; place < RUN; place++)
                    to[place] = from[place];
                next += RUN;
                continue;
            }
        }
        ROLLED
        for (int place = start; place < stop && next < end; place++) {
            const bool is_true = at.mask[place] != 0;
            move_one(at, first + place, next, is_true);
            next += is_true;
        }
    }
}
