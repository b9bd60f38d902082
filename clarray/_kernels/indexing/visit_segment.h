// Folds the elements from *starts up to *ends of one line, from left to right. The first is always
// taken, even if the segment is empty. They join the total p->chain at a time, and a chain of more
// than one keeps a long sum accurate. With p->running, each total on the way is stored.

INLINE void visit(Cursor at, const Params *p, index_t number)
{
    const index_t end = *at.ends;
    index_t next = *at.starts;
    out_value total = x0_load(at.x0 + next * p->pitch);
    out_store(at.out, total);
    for (next++; next < end;) {
        const bool counts = !p->masked || at.mask[next * p->mask_pitch];
        const index_t chain_end = next + LESSER(p->chain, end - next);
        out_value part = x0_load(at.x0 + next * p->pitch);
        for (next++; next < chain_end; next++)
            part = combine(part, x0_load(at.x0 + next * p->pitch));
        if (counts)
            total = combine(total, part);
        if (p->running) {
            total = out_widen(out_narrow(total));
            out_store(at.out + (next - 1) * p->out_pitch, total);
        }
    }
    if (!p->running)
        out_store(at.out, total);
}
