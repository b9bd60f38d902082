// LU factorization with partial pivoting of the panel `a`: p.rows by p.columns, which are at most
// PANEL. One work-group takes a matrix. Step k gives `pivots` the row that LAPACK swaps with row k,
// counted from p.before rows above the panel. No row moves here: each only notes its new place.
//
// The panel is done in strips of STRIP columns. A work-item holds HELD rows of a strip. If the
// panel SPILLS over those, its other rows stay in `a`, and `taken` marks the pivots among them.

#define FOR_EACH_SPILLED(row) \
    ROLLED for (index_t row = HELD * GROUP + me; SPILLS && row < p.rows; row += GROUP)
#define FOR_EACH_SHARED(index, count) ROLLED for (int index = me; index < (count); index += GROUP)
#define CHOSEN_ENTRY(e) at.a[chosen[(e) / STRIP] + (first + (e) % STRIP) * step]

// Orders candidates by size, and then by place, which takes the last bits of a 64-bit size. A NaN
// wins, so that it reaches the result. No bid is 0.
INLINE ulong bid(T entry, int place, uint place_mask)
{
#if BITS == 32
    const ulong size = (ulong)as_uint(pivot_size(entry)) << 32;
#else
    const ulong size = as_ulong(pivot_size(entry));
#endif
    return (size | place_mask) - place;
}

INLINE void read_row(T *row, global const T *from, index_t step, int count)
{
    FOR_EACH(j, STRIP)
        row[j] = j < count ? from[j * step] : (T)(0.0);
}

INLINE void write_row(const T *row, global T *to, index_t step, int count)
{
    FOR_EACH(j, STRIP)
        if (j < count)
            to[j * step] = row[j];
}

// Reads a row of the strip that starts at column `first`, and applies the earlier strips to it.
INLINE void catch_up(
    T *row, global const T *from, index_t step, int first, int count, local const T *upper)
{
    read_row(row, from + first * step, step, count);
    ROLLED
    for (int done = 0; done < first; done += BATCH) {
        T multipliers[BATCH];
        FOR_EACH(k, BATCH)
            multipliers[k] = from[(done + k) * step];
        FOR_EACH(k, BATCH)
            FOR_EACH(j, STRIP)
                row[j] = minus_product(row[j], multipliers[k], upper[(done + k) * STRIP + j]);
    }
}

// A pivot made ready to divide entries that are no larger. A zero leaves them as they are.
typedef struct {
    T scaled;
    T reciprocal;
    PART factor;
} Divisor;

INLINE Divisor divisor_of(T pivot)
{
    if (largest_part(pivot) == 0.0)
        pivot = from_real(1.0);
    const PART factor = safe_factor(pivot);
    const T scaled = pivot * factor, reciprocal = quotient(from_real(1.0), scaled);
    const Divisor found = {isinf(largest_part(pivot)) ? (T)(0.0) : scaled, reciprocal, factor};
    return found;
}

// Returns the row's multiplier. Its other entries move left, so that indices are constants.
INLINE T eliminate(T *row, local const T *pivot_row, Divisor divisor)
{
    // The correction makes the multiplier of an equal row exactly 1, so that it cancels.
    const T entry = row[0] * divisor.factor, rough = product(entry, divisor.reciprocal);
    const T multiplier =
        accumulated(minus_product(entry, rough, divisor.scaled), divisor.reciprocal, rough);
    FOR_EACH(j, STRIP - 1)
        row[j] = minus_product(row[j + 1], multiplier, pivot_row[j + 1]);
    return multiplier;
}

WHOLE_GROUP
kernel void lu_panel(OPERANDS)
{
    // Of the rows that were `chosen` in earlier strips: their multipliers, and their part of this.
    local T lower[GREATER((PANEL - STRIP) * (PANEL - STRIP), 1)];
    local T upper[PANEL * STRIP] __attribute__((aligned(16)));
    local T pivot_row[STRIP] __attribute__((aligned(16)));
    local int chosen[PANEL];
    local uint high_bids[PANEL], low_bids[PANEL];
    const int me = get_local_id(0);
    const Cursor origin = ORIGIN, at = locate(origin, &p, 0, get_group_id(0));
    const index_t step = p.a_across;

    T held[HELD][STRIP], spilled[STRIP];
    int places[HELD];
    FOR_EACH(h, HELD)
        places[h] = h * GROUP + me < p.rows ? h * GROUP + me : -1;
    FOR_EACH_SPILLED(i)
        at.taken[i] = 0;
    FOR_EACH_SHARED(k, PANEL)
        high_bids[k] = low_bids[k] = 0;

    ROLLED
    for (int first = 0; first < p.columns; first += STRIP) {
        const int count = LESSER(STRIP, p.columns - first);
        FULL_BARRIER();
        FOR_EACH_SHARED(e, first * first)
            lower[e] = at.a[chosen[e % first] + e / first * step];
        FOR_EACH_SHARED(e, first * STRIP)
            upper[e] = e % STRIP < count ? CHOSEN_ENTRY(e) : (T)(0.0);
        FULL_BARRIER();
        ROLLED
        for (int k = 0; k < first - 1; k++) {
            FOR_EACH_SHARED(e, first * STRIP)
                if (e / STRIP > k)
                    upper[e] = minus_product(
                        upper[e], lower[k * first + e / STRIP], upper[k * STRIP + e % STRIP]);
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        FOR_EACH_SHARED(e, first * STRIP)
            if (e % STRIP < count)
                CHOSEN_ENTRY(e) = upper[e];

        ulong best = 0;
        FOR_EACH(h, HELD)
            if (places[h] >= first) {
                catch_up(held[h], at.a + h * GROUP + me, step, first, count, upper);
                best = max(best, bid(held[h][0], places[h], p.place_mask));
            }
        FOR_EACH_SPILLED(i)
            if (!at.taken[i]) {
                catch_up(spilled, at.a + i, step, first, count, upper);
                write_row(spilled, at.a + i + first * step, step, count);
                best = max(best, bid(spilled[0], i, p.place_mask));
            }

        ROLLED
        for (int k = first; k < first + count; k++) {
            global T *column = at.a + k * step;
            const int left = first + count - k;
            atomic_max(high_bids + k, (uint)(best >> 32));
            barrier(CLK_LOCAL_MEM_FENCE);
            if (high_bids[k] == (uint)(best >> 32))
                atomic_max(low_bids + k, (uint)best);
            barrier(CLK_LOCAL_MEM_FENCE);
            const int winner = ~low_bids[k] & p.place_mask;
            FOR_EACH(h, HELD) {
                if (places[h] == winner) {
                    FOR_EACH(j, STRIP)
                        pivot_row[j] = held[h][j];
                    chosen[k] = h * GROUP + me;
                }
                places[h] = places[h] == winner ? k : places[h] == k ? winner : places[h];
            }
            if (SPILLS && winner >= HELD * GROUP && winner % GROUP == me && !at.taken[winner]) {
                read_row(spilled, column + winner, step, left);
                FOR_EACH(j, STRIP)
                    pivot_row[j] = spilled[j];
                chosen[k] = winner;
                at.taken[winner] = 1;
            }
            FULL_BARRIER();

            const Divisor divisor = divisor_of(pivot_row[0]);
            best = 0;
            FOR_EACH(h, HELD)
                if (places[h] > k) {
                    column[h * GROUP + me] = eliminate(held[h], pivot_row, divisor);
                    best = max(best, bid(held[h][0], places[h], p.place_mask));
                }
            FOR_EACH_SPILLED(i)
                if (!at.taken[i]) {
                    read_row(spilled, column + i, step, left);
                    column[i] = eliminate(spilled, pivot_row, divisor);
                    write_row(spilled, column + i + step, step, left - 1);
                    best = max(best, bid(spilled[0], i, p.place_mask));
                }
            // The last work-items are the likeliest to have no row.
            if (GROUP - 1 - me < left)
                column[chosen[k] + (GROUP - 1 - me) * step] = pivot_row[GROUP - 1 - me];
            if (me == GROUP - 1)
                at.pivots[k] = p.before + winner;
        }
    }
}
