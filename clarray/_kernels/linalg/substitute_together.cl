// Solves in place for the p.columns of `out` with the lower triangle of `a`, whose order p.n is at
// most a work-group's size. Its diagonal is ones if p.is_unit; a zero there sets `failed`.
//
// Each of a matrix's p.parts work-groups takes SHARE columns, and a work-item holds one row of
// them. In each turn, a work-item for each column solves STRIP rows, and then all below subtract
// those.

kernel void substitute_together(OPERANDS)
{
    local T solved[2][STRIP][SHARE] __attribute__((aligned(16)));
    local T corner[STRIP][STRIP], reciprocals[STRIP];
    local PART factors[STRIP];
    const int me = get_local_id(0);
    const index_t matrix = QUOTIENT(get_group_id(0), p.parts);
    const index_t first = (get_group_id(0) - matrix * p.parts) * SHARE;
    const Cursor origin = ORIGIN, at = locate(origin, &p, 0, matrix);
    const int before = me < p.n ? me : 0;

    T held[SHARE], ahead[STRIP];
    FOR_EACH(j, SHARE)
        held[j] = me < p.n && first + j < p.columns ? ENTRY(out, me, first + j) : (T)(0.0);
    FOR_EACH(k, STRIP)
        ahead[k] = k < before ? ENTRY(a, me, k) : (T)(0.0);
    const T diagonal = me < p.n && !p.is_unit ? ENTRY(a, me, me) : from_real(1.0);
    const PART factor = safe_factor(diagonal);
    const T reciprocal = quotient(from_real(1.0), diagonal * factor);
    if (largest_part(diagonal) == 0.0)
        atomic_or(at.failed, 1);

    ROLLED
    for (int top = 0; top < p.n; top += STRIP) {
        const int turn = top / STRIP & 1;
        T entries[STRIP];
        FOR_EACH(k, STRIP) {
            entries[k] = ahead[k];
            ahead[k] = top + STRIP + k < before ? ENTRY(a, me, top + STRIP + k) : (T)(0.0);
        }
        if (me >= top && me < top + STRIP) {
            FOR_EACH(j, SHARE)
                solved[turn][me - top][j] = held[j];
            FOR_EACH(k, STRIP)
                corner[k][me - top] = entries[k];
            reciprocals[me - top] = reciprocal;
            factors[me - top] = factor;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < SHARE) {
            T column[STRIP];
            FOR_EACH(k, STRIP)
                column[k] = solved[turn][k][me];
            FOR_EACH(k, STRIP) {
                if (!p.is_unit)
                    column[k] = product(column[k], reciprocals[k]) * factors[k];
                FOR_EACH(i, STRIP)
                    if (i > k)
                        column[i] = minus_product(column[i], corner[k][i], column[k]);
            }
            FOR_EACH(k, STRIP)
                solved[turn][k][me] = column[k];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (before >= top + STRIP) {
            FOR_EACH(k, STRIP)
                FOR_EACH(j, SHARE)
                    held[j] = minus_product(held[j], entries[k], solved[turn][k][j]);
        } else if (me >= top && me < p.n) {
            FOR_EACH(j, SHARE)
                held[j] = solved[turn][me - top][j];
        }
    }
    FOR_EACH(j, SHARE)
        if (me < p.n && first + j < p.columns)
            ENTRY(out, me, first + j) = held[j];
}
