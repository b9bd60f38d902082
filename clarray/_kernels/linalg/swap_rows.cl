// Makes a panel's p.swaps swaps, at most PANEL, in all the p.columns of `a`. Its first row is row
// p.before of the matrix. A work-item follows one row of the panel's top, or one pivot's row, to
// where it ends, and takes SHARE entries there. A matrix has p.parts work-groups of 2 * PANEL.

WHOLE_GROUP
kernel void swap_rows(OPERANDS)
{
    local int partners[PANEL];
    const int me = get_local_id(0);
    const index_t matrix = QUOTIENT(get_group_id(0), p.parts);
    const index_t first = (get_group_id(0) - matrix * p.parts) * SHARE;
    const Cursor origin = ORIGIN, at = locate(origin, &p, 0, matrix);
    if (me < PANEL)
        partners[me] = me < p.swaps ? at.pivots[me] - p.before : me;
    barrier(CLK_LOCAL_MEM_FENCE);

    const int from = me < PANEL ? me : partners[me - PANEL];
    // A row that is named twice goes with its first mention.
    bool moves = me < PANEL || from >= PANEL;
    int to = from;
    FOR_EACH(k, PANEL) {
        moves &= partners[k] != from || k >= me - PANEL;
        to = to == k ? partners[k] : to == partners[k] ? k : to;
    }
    const index_t count = moves && to != from ? p.columns - first : 0;
    T held[SHARE];
    FOR_EACH(j, SHARE)
        if (j < count)
            held[j] = ENTRY(a, from, first + j);
    barrier(CLK_GLOBAL_MEM_FENCE);
    FOR_EACH(j, SHARE)
        if (j < count)
            ENTRY(a, to, first + j) = held[j];
}
