// Folds the elements from *starts up to *ends of one line. The first is always taken, even if the
// segment is empty, unless p->skips_empty makes that 0. With p->running, each total on the way is
// stored.

INLINE void visit(Cursor at, const Params *p, index_t number)
{
    const index_t end = *at.ends;
    index_t next = *at.starts;
    if (p->skips_empty && next >= end) {
        out_store(at.out, (out_value)0);
        return;
    }
    out_value total = x0_load(at.x0 + next * p->pitch);
    if (!p->masked && !p->running) {
        out_store(at.out, fold_stretch(total, at, p, next + 1, end));
        return;
    }
    out_store(at.out, total);
    for (next++; next < end; next++) {
        if (!p->masked || at.mask[next * p->mask_pitch])
            total = combine(total, x0_load(at.x0 + next * p->pitch));
        if (p->running) {
            total = out_widen(out_narrow(total));
            out_store(at.out + next * p->out_pitch, total);
        }
    }
    if (!p->running)
        out_store(at.out, total);
}
