// For a CPU. Writes each element into `out`, from where the one before it ends up to its own end.

#define VISITS_ROWS
// So many copies are written whatever the count, which spares most elements a branch that is hard
// to foresee. The elements that follow write over those too many.
#define AHEAD 4

INLINE void visit_row(Cursor at, const Params *p, index_t length)
{
    const index_t last = at.ends[length - 1];
    index_t next = at.ends == at.first ? 0 : at.ends[-1];
    for (index_t place = 0; place < length; place++) {
        const x0_t value = at.x0[place * p->x0_strides[0]];
        const index_t end = at.ends[place];
        if (next + AHEAD <= last) {
            UNROLLED
            for (int copy = 0; copy < AHEAD; copy++)
                at.out[next + copy] = value;
            next += AHEAD;
        }
        for (; next < end; next++)
            at.out[next] = value;
        next = end;
    }
}
