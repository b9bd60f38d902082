// Combines values into the elements that p->length indices pick, which lie from `first` on with equal
// ones side by side. The work-item at the start of a run of them takes the whole run. The most
// negative index of all picks nothing.

// The end of the run that `start` is in. Steps double until they pass it, and then halve.
INLINE index_t end_of_run(global const picks_t *picks, index_t start, index_t length)
{
    const picks_t pick = picks[start];
    index_t last = start;
    index_t step = 1;
    for (; step < length - last && picks[last + step] == pick; step *= 2)
        last += step;
    while (step /= 2) {
        if (step < length - last && picks[last + step] == pick)
            last += step;
    }
    return last + 1;
}

INLINE void visit(Cursor at, const Params *p, index_t number)
{
    const picks_t pick = *at.picks;
    const index_t start = at.picks - at.first;
    if ((start > 0 && at.picks[-1] == pick) || pick == (sizeof(pick) == 4 ? INT_MIN : LONG_MIN))
        return;
    global out_t *target = at.out + (index_t)pick * p->out_pitch;
    const index_t end = end_of_run(at.first, start, p->length);
    out_store(target, fold_stretch(out_load(target), at, p, start, end));
}
