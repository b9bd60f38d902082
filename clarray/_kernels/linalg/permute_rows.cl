// `out` is `sides` with the p.n swaps of `pivots` made or, if p.undoes, undone. A pivot that names
// no row is passed over, and sets `failed`. Each row has a team of p.team work-items, which trace
// where it comes from and share out its p.columns. A work-item has p.share of those p.count tasks.

kernel void permute_rows(OPERANDS)
{
    const Cursor origin = ORIGIN;
    const index_t first = (index_t)get_global_id(0) * p.share;
    for (index_t task = first; task < LESSER(first + p.share, p.count); task++) {
        const index_t team = QUOTIENT(task, p.team), matrix = QUOTIENT(team, p.n);
        const Cursor at = locate(origin, &p, 0, matrix);
        const int row = team - matrix * p.n;
        int from = row;
        for (int turn = 0; turn < p.n; turn++) {
            const int k = p.undoes ? turn : p.n - 1 - turn;
            const int partner = (ulong)at.pivots[k] < p.n ? at.pivots[k] : k;
            from = from == k ? partner : from == partner ? k : from;
        }
        if ((ulong)at.pivots[row] >= p.n)
            atomic_or(at.failed, 1);
        for (index_t column = task - team * p.team; column < p.columns; column += p.team)
            ENTRY(out, row, column) = ENTRY(sides, from, column);
    }
}
