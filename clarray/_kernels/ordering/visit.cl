// Calls visit(at, p, number), which a header supplies, at each of the p.count positions of a nest.
// If the header defines VISITS_ROWS, a CPU calls visit_row(at, p, length) for each row instead.

#if CPU

// A work-item takes p.share consecutive positions, a row at a time.
CPU_KERNEL(visit_each)
{
    const Cursor origin = ORIGIN;
    index_t next = group * p.share;
    const index_t end = LESSER(next + p.share, p.count);
    index_t row = QUOTIENT(next, p.shape[0]);
    for (index_t column = next - row * p.shape[0]; next < end; column = 0) {
        const index_t row_end = LESSER(next + p.shape[0] - column, end);
        Cursor at = advance(locate(origin, &p, 1, row), &p, 0, column);
#ifdef VISITS_ROWS
        visit_row(at, &p, row_end - next);
        next = row_end;
#else
        ROLLED
        for (; next < row_end; next++) {
            visit(at, &p, next);
            at = advance(at, &p, 0, 1);
        }
#endif
        row++;
    }
}

#else

// Neighbouring work-items take neighbouring positions.
kernel void visit_each(OPERANDS)
{
    const Cursor origin = ORIGIN;
    const index_t number = get_global_id(0);
    if (number < p.count)
        visit(locate(origin, &p, 0, number), &p, number);
}

#endif
