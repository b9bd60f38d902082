// Reflects matrices of order p.n, whose entries are near 1 at most, to a real `band`: tridiagonal
// if they are HERMITIAN, and else upper bidiagonal. Each diagonal entry there is followed by its
// neighbour to the right. The columns of all arrays are contiguous.
//
// A turn is one pass over the columns that are left. It subtracts what the last reflectors owe
// them, and multiplies them by the reflector of the first, the lead column. That makes `debts`,
// which has room for four turns. Reflectors go to the zeros `vectors`, and their conjugates times
// tau to `weighted`. For a bidiagonal, these two and `a` have a second side, for the conjugate
// transpose, which takes the odd turns. So every turn reads along columns.
//
// If it DEFERS, a turn only reads the matrix. It notes what it subtracted in two panels, of
// p.panel columns each, that follow the matrix in `a`. A product subtracts them once they are full.
// Until then `catch_up` comes after each turn, and allows for them.
//
// Each of a matrix's p.parts work-groups has teams of p.team, which take SHARE columns at a time.
// With one part, a launch can take several p.turns. A group counts its own turns in `counters`, so
// that one planned launch serves many.

#define SHARE (SUMS - 1)
#define SIDES (2 - HERMITIAN)
#define SIDE_OF(turn) (&ENTRY(a, 0, (turn) % SIDES * (p.n + 2 * p.panel)))
// How many columns of each panel are filled before a turn.
#define NOTED_BEFORE(turn) (DEFERS ? (turn) / SIDES * 2 & (p.panel - 1) : 0)

// Entry (i, j) owes v[i] conj(z[j]) to the older of two turns, and z[i] conj(v[j]) to the newer.
typedef struct {
    T older;
    T newer;
} Owed;

typedef struct UNPADDED {
    global const T *older_v, *older_z, *newer_v, *newer_z;
    // Both turns of a Hermitian matrix are the last one, whose z is too large by this times v.
    PART excess;
} Pending;

INLINE Owed owed_by_row(Pending pending, index_t i)
{
    const T v = pending.older_v[i], z = pending.newer_z[i];
    const Owed owed = {v, HERMITIAN ? z - pending.excess * v : z};
    return owed;
}

// Columns from `n` on, which are a panel's, owe nothing.
INLINE Owed owed_by_column(Pending pending, index_t j, index_t n)
{
    const T v = j < n ? pending.newer_v[j] : (T)(0.0), z = j < n ? pending.older_z[j] : (T)(0.0);
    const Owed owed = {conjugate(HERMITIAN ? z - pending.excess * v : z), conjugate(v)};
    return owed;
}

INLINE T settled(T entry, Owed row, Owed column)
{
    return minus_product(minus_product(entry, row.older, column.older), row.newer, column.newer);
}

// Where a turn's reflector is. Before the first turn, that is a column that is still zeros.
INLINE index_t column_of_turn(int turn, index_t n)
{
    return turn < 0 ? n - 1 : turn % SIDES * n + turn / SIDES;
}

WHOLE_GROUP
kernel void condense(OPERANDS)
{
    local Sums shared_sums[join_sums_room];
    local PART shared_reals[join_reals_room];
    const int me = get_local_id(0), team = p.team, member = me & (team - 1);
    const index_t matrix = QUOTIENT(get_group_id(0), p.parts), n = p.n, across = p.a_across;
    const index_t part = get_group_id(0) - matrix * p.parts;
    const index_t width = QUOTIENT(GROUP, team) * SHARE, place = QUOTIENT(me, team) * SHARE;
    const Cursor origin = ORIGIN, at = locate(origin, &p, 0, matrix);
    const int first_turn = ENTRY(counters, part, 0);

    ROLLED
    for (int turn = first_turn; turn < first_turn + p.turns; turn++) {
        const index_t lead = turn / SIDES, head = lead + (HERMITIAN | (turn & 1));
        const index_t newer = column_of_turn(turn - 1, n), end = n + NOTED_BEFORE(turn);
        global T *columns = SIDE_OF(turn), *leading = columns + lead * across;
        Pending pending = {
            &ENTRY(vectors, 0, column_of_turn(turn - SIDES, n)),
            &ENTRY(debts, 0, (turn - SIDES) & 3),
            &ENTRY(vectors, 0, newer),
            &ENTRY(debts, 0, (turn - 1) & 3),
            0.0,
        };
#if HERMITIAN
        T overlap = (T)(0.0);
        for (index_t i = lead + me; i < n; i += GROUP)
            overlap = accumulated(conjugate(pending.newer_v[i]), pending.newer_z[i], overlap);
        const PART mine = real_part(product(conjugate(ENTRY(weighted, lead, newer)), overlap));
        pending.excess = 0.5 * join_reals(mine, shared_reals, me, GROUP, 1);
#endif
        const Owed by_lead = owed_by_column(pending, lead, n);
        const index_t chunks = QUOTIENT(end - lead + width - 1, width);

        ROLLED
        for (index_t chunk = part; chunk < chunks; chunk += p.parts) {
            // Going back and forth starts each turn on what the cache still has.
            const index_t first = lead + (lead & 1 ? chunks - 1 - chunk : chunk) * width + place;
            Owed by_columns[SHARE];
            FOR_EACH(j, SHARE)
                by_columns[j] = owed_by_column(pending, first + j, n);
            // Below the head: each column's product with the lead column, and last its own.
            Sums sums = no_sums();
            // Starting at a multiple of the team keeps its loads on whole cache lines.
            for (index_t i = (head & -team) + member; i < (first < end ? n : 0); i += team) {
                if (i <= head)
                    continue;
                T entries[SHARE];
                FOR_EACH(j, SHARE)
                    entries[j] = first + j < end ? columns[i + (first + j) * across] : (T)(0.0);
                const Owed by_row = owed_by_row(pending, i);
                const T x = settled(leading[i], by_row, by_lead);
                FOR_EACH(j, SHARE) {
                    const T entry = settled(entries[j], by_row, by_columns[j]);
                    sums.each[j] = accumulated(conjugate(entry), x, sums.each[j]);
                    if (!DEFERS && first + j > lead && first + j < n)
                        columns[i + (first + j) * across] = entry;
                }
                sums.each[SHARE] = accumulated(conjugate(x), x, sums.each[SHARE]);
            }
            sums = join_sums(sums, shared_sums, member, team, 1);

            // A member finishes each column, and the entry of the reflector that has its number.
            const index_t own = first + member, row = LESSER(own, n - 1);
            if (member < SHARE && own < end) {
                const Owed by_row = owed_by_row(pending, row);
                const Owed by_own = owed_by_column(pending, own, n);
                const T x = settled(leading[row], by_row, by_lead);
                const index_t top = LESSER(head, n - 1);
                const Owed by_head = owed_by_row(pending, top);
                const T x_head = settled(leading[top], by_head, by_lead);
                const T entry = settled(columns[top + own * across], by_head, by_own);
                const Reflector h = reflector_of(x_head, real_part(sums.each[SHARE]));
                const T v = own == head ? from_real(1.0) : product(x, h.scale);
                if (own >= head && own < n) {
                    ENTRY(vectors, own, column_of_turn(turn, n)) = v;
                    ENTRY(weighted, own, column_of_turn(turn, n)) = product(conjugate(v), h.tau);
                }
                if (own == lead && HERMITIAN)
                    ENTRY(band, 2 * lead, 0) = real_part(x);
                if (own == lead && head < n)
                    ENTRY(band, lead + head, 0) = h.beta;

                T sum = sums.each[0];
                FOR_EACH(j, SHARE)
                    sum = j == member ? sums.each[j] : sum;
                sum = accumulated(h.scale, sum, conjugate(entry));
                if (own > lead)
                    ENTRY(debts, own, turn & 3) = product(h.tau, sum);
                if (own > lead && !DEFERS)
                    columns[head + own * across] = entry;
                if (own > lead && own < n && DEFERS) {
                    global T *note = columns + own + end * across;
                    note[0] = by_row.older;
                    note[across] = by_row.newer;
                    note[p.panel * across] = by_own.older;
                    note[(p.panel + 1) * across] = by_own.newer;
                }
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        FULL_BARRIER();
    }
    if (me == 0)
        ENTRY(counters, part, 0) = first_turn + p.turns;
}

// A work-item corrects for the panels one of the last turn's debts, or one entry of the next turn's
// lead column.
WHOLE_GROUP
kernel void catch_up(OPERANDS)
{
    const index_t matrix = QUOTIENT(get_group_id(0), p.parts), n = p.n, across = p.a_across;
    const index_t part = get_group_id(0) - matrix * p.parts;
    const Cursor origin = ORIGIN, at = locate(origin, &p, 0, matrix);
    const bool is_debt = part & 1;
    const int turn = ENTRY(counters, 0, 0) - is_debt;
    const index_t lead = turn / SIDES, i = lead + is_debt + part / 2 * GROUP + get_local_id(0);
    if (i >= n)
        return;
    global T *columns = SIDE_OF(turn), *debts_now = &ENTRY(debts, 0, turn & 3);
    global const T *by_rows = columns + n * across, *by_columns = by_rows + p.panel * across;
    global const T *own = (is_debt ? by_columns : by_rows) + i;
    global const T *common = is_debt ? debts_now + n : by_columns + lead;
    const index_t common_step = is_debt ? 1 : across;

    T sum = (T)(0.0);
    for (int first = 0; first < NOTED_BEFORE(turn); first += 8) {
        T factors[8], others[8];
        FOR_EACH(j, 8) {
            const bool is_noted = first + j < NOTED_BEFORE(turn);
            factors[j] = is_noted ? own[(first + j) * across] : (T)(0.0);
            others[j] = is_noted ? common[(first + j) * common_step] : (T)(0.0);
        }
        FOR_EACH(j, 8)
            sum = accumulated(is_debt ? conjugate(factors[j]) : factors[j], others[j], sum);
    }
    (is_debt ? debts_now : columns + lead * across)[i] -= sum;
}
