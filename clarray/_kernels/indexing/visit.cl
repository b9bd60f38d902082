// Calls visit(at, p, number), which a header supplies, at each of the p.count positions of a nest.
// If the header defines VISITS_ROWS, a CPU calls visit_row(at, p, length) for each row instead.

#if CPU

// A work-item takes p.share consecutive positions, a row at a time.
CPU_KERNEL(visit_each)
{
    const Cursor origin = ORIGIN;
    FOR_EACH_ROW(next) {
        Cursor at = ROW_START(origin);
#ifdef VISITS_ROWS
        visit_row(at, &p, ROW_LENGTH(next));
#else
        const index_t row_end = next + ROW_LENGTH(next);
        ROLLED
        for (index_t number = next; number < row_end; number++) {
            visit(at, &p, number);
            at = advance(at, &p, 0, 1);
        }
#endif
    }
}

#else

// Neighbouring work-items take neighbouring positions, or vectors of them.
kernel void visit_each(OPERANDS)
{
    const Cursor origin = ORIGIN;
    const index_t number = get_global_id(0) * LANES;
    if (number < p.count)
        visit(locate(origin, &p, 0, number), &p, number);
}

#endif
