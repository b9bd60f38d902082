// The next p.rows rows of U, where A = U^H U. They are at most PANEL, and have p.columns from the
// diagonal on. `a` has been updated by all the rows above, and for complex numbers it gets the
// conjugates of what `out` gets. `failed` is set if A is not positive definite.
//
// A work-item holds one column. Each of a matrix's p.parts work-groups factors the block on the
// diagonal for itself, in its first PANEL work-items, so that none waits for another.

WHOLE_GROUP
kernel void cholesky_panel(OPERANDS)
{
    local T shown[2][PANEL] __attribute__((aligned(16)));
    const int me = get_local_id(0);
    const index_t matrix = QUOTIENT(get_group_id(0), p.parts);
    const index_t part = get_group_id(0) - matrix * p.parts;
    const Cursor origin = ORIGIN, at = locate(origin, &p, 0, matrix);
    const index_t column = me < PANEL ? me : part * (GROUP - PANEL) + me;
    const bool is_inside = column < p.columns;

    // Entries move up as rows are finished, so that every index is known at build time.
    T held[PANEL];
    FOR_EACH(i, PANEL)
        held[i] = is_inside && i <= column ? ENTRY(a, i, column) : (T)(0.0);
    ROLLED
    for (int k = 0; k < p.rows; k++) {
        local T *row = shown[k & 1];
        if (me < PANEL)
            row[(me - k) & (PANEL - 1)] = held[0];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (is_inside && column >= k) {
            const PART square = real_part(row[0]), root = sqrt(square), inverse = 1.0 / root;
            const T entry = held[0] * inverse, multiplier = entry * inverse;
            FOR_EACH(i, PANEL - 1)
                held[i] = minus_product(held[i + 1], conjugate(row[i + 1]), multiplier);
            if (me >= PANEL || part == 0)
                ENTRY(out, k, column) = column == k ? from_real(root) : entry;
            if (COMPLEX && me >= PANEL)
                ENTRY(a, k, column) = conjugate(entry);
            if (column == k && square <= 0.0)
                atomic_or(at.failed, 1);
        }
    }
}
