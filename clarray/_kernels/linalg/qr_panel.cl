// Householder QR of p.columns columns, at most PANEL, of `a`, from row p.before down. Its columns
// are contiguous, and scaled so that their squares cannot overflow. R moves to `r`, and leaves in
// `a` LAPACK's vectors v, with their ones and zeros. `weighted` gets the conjugate of each v times
// tau.
//
// Turn k applies reflector k - 1, and adds up the products of column k with those after it, for
// which each of them has a team. This launch takes the turns from p.first to p.last. If a matrix
// has several p.parts, each a work-group with p.part_rows, that is one turn, and `sums` carries the
// products of each part, and then row k, to the next launch.

#define CARRIED(turn, part, column) ENTRY(sums, ((turn) & 1) * (p.parts + 1) + (part), column)
#define LOSS(j) product(conjugate(h.tau), heads[j] + product(conjugate(h.scale), totals[j]))
#define BATCH 4

// Returns the sum over a team of neighbours to its first member.
INLINE T team_sum(T mine, local T *shared, int me, int team)
{
    const int member = me & (team - 1);
    shared[me] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    ROLLED
    for (int left = team; left > 1; left /= 8) {
        const int fewer = GREATER(left / 8, 1);
        if (member < fewer) {
            FOR_EACH(j, 7)
                if ((j + 1) * fewer < left)
                    mine += shared[me + (j + 1) * fewer];
            shared[me] = mine;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return mine;
}

WHOLE_GROUP
kernel void qr_panel(OPERANDS)
{
    // For each column: its entry in row k, and its product with column k below that row.
    local T heads[PANEL], totals[PANEL], shared[GROUP];
    const int me = get_local_id(0);
    const index_t matrix = QUOTIENT(get_group_id(0), p.parts);
    const index_t part = get_group_id(0) - matrix * p.parts;
    const Cursor origin = ORIGIN, at = locate(origin, &p, 0, matrix);
    const index_t top = part * p.part_rows, end = LESSER(top + p.part_rows, p.rows);
    global T *panel = at.a + p.before;

#if PARTED
    {
        const int column = me / (GROUP / PANEL), member = me % (GROUP / PANEL);
        const bool is_carried = p.first > 0 && column >= p.first - 1 && column < p.columns;
        T sum = (T)(0.0);
        for (index_t other = member; is_carried && other < p.parts; other += GROUP / PANEL)
            sum += CARRIED(p.first - 1, other, column);
        sum = team_sum(sum, shared, me, GROUP / PANEL);
        if (is_carried && member == 0) {
            totals[column] = sum;
            heads[column] = CARRIED(p.first - 1, p.parts, column);
        }
    }
#endif

    ROLLED
    for (int k = p.first; k <= p.last; k++) {
        const int shift = clz(GREATER(p.columns - k, 1) - 1) - 1 - clz(GROUP), team = 1 << shift;
        const int column = k + (me >> shift), member = me & (team - 1);
        global T *last = panel + (k - 1) * p.a_across, *next = panel + k * p.a_across;
        FULL_BARRIER();
        // The multiple of v that the team's column loses.
        T loss = (T)(0.0);
        if (k > 0) {
            const Reflector h = reflector_of(heads[k - 1], real_part(totals[k - 1]));
            const T next_loss = k < p.columns ? LOSS(k) : (T)(0.0);
            if (column < p.columns)
                loss = LOSS(column);
            if (part == 0 && me >= k - 1 && me < p.columns) {
                ENTRY(r, p.before + k - 1, me) = me < k ? from_real(h.beta) : heads[me] - LOSS(me);
                panel[k - 1 + me * p.a_across] = from_real(me < k ? 1.0 : 0.0);
                if (me < k)
                    ENTRY(weighted, p.before + k - 1, k - 1) = conjugate(h.tau);
            }
            for (index_t i = GREATER(top, k) + me; i < end; i += GROUP) {
                const T v = product(last[i], h.scale);
                if (k < p.columns)
                    next[i] = minus_product(next[i], v, next_loss);
                last[i] = v;
                ENTRY(weighted, p.before + i, k - 1) = conjugate(product(v, h.tau));
            }
        }
        FULL_BARRIER();

        global T *own = panel + column * p.a_across;
        const bool changes = k > 0 && column > k;
        T sum = (T)(0.0);
        const index_t own_end = column < p.columns ? end : 0;
        for (index_t first = top + member; first < own_end; first += BATCH * team) {
            T entries[BATCH], vs[BATCH], xs[BATCH];
            FOR_EACH(j, BATCH) {
                const index_t i = first + j * team;
                if (i >= k && i < end) {
                    entries[j] = own[i];
                    vs[j] = changes ? last[i] : (T)(0.0);
                    xs[j] = next[i];
                }
            }
            FOR_EACH(j, BATCH) {
                const index_t i = first + j * team;
                if (i >= k && i < end) {
                    if (changes)
                        own[i] = entries[j] = minus_product(entries[j], vs[j], loss);
                    if (i == k)
                        heads[column] = entries[j];
                    else
                        sum = accumulated(conjugate(xs[j]), entries[j], sum);
                }
            }
        }
        sum = team_sum(sum, shared, me, team);
        if (member == 0 && column < p.columns) {
            totals[column] = sum;
            if (PARTED)
                CARRIED(k, part, column) = sum;
            if (PARTED && part == 0)
                CARRIED(k, p.parts, column) = heads[column];
        }
    }

    const index_t above = p.last == p.columns ? p.before * p.columns : 0;
    for (index_t e = part * GROUP + me; e < above; e += p.parts * GROUP) {
        const index_t column = QUOTIENT(e, p.before), row = e - column * p.before;
        ENTRY(r, row, column) = ENTRY(a, row, column);
        ENTRY(a, row, column) = (T)(0.0);
    }
}
