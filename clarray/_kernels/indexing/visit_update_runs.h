// Combines values into the elements that sorted indices pick. The work-item at the start of a run of
// equal indices takes the whole run, in order. `starts` marks those starts, and one past the end.

INLINE void visit(Cursor at, const Params *p, index_t number)
{
    if (!*at.starts || *at.picks == LONG_MIN)
        return;
    global out_t *target = at.out + (index_t)*at.picks * p->pitch;
    out_value total = out_load(target);
    index_t taken = 0;
    do {
        total = out_widen(out_narrow(combine(total, x0_load(at.x0 + taken * p->value_pitch))));
        taken++;
    } while (!at.starts[taken]);
    out_store(target, total);
}
