// The GPU kernel; quantized_softmax.h has the arithmetic.

// A team sweeps its part three times: for the peak, for the total, and to write. Lines in several
// parts take a launch for each sweep, and each part leaves its peak and its total in `partials`.
#define SWEEPS(stage) (p.parts == 1 || p.sweep == (stage))

#define FOR_EACH_VECTOR(position) \
    for (index_t position = seat.first + seat.member * VECTOR_STEP; position < seat.end; \
         position += p.team * VECTOR_STEP)

INLINE global long *partial(const Seat *seat, const Params *p, int stage, index_t part, int line)
{
    return advance(advance(seat->line, p, 0, stage * p->parts + part), p, 1, line).partials;
}

// Gives every member of a team the peak or the total of its part; in later launches, of its line.
INLINE Tally fold_team(Tally mine, int stage, local Tally *shared, const Seat *seat, const Params *p)
{
    ROLLED
    for (index_t part = seat->member; part < (p->sweep > stage ? p->parts : 0); part += p->team) {
        Tally other;
        FOR_EACH(line, LINES)
            other.each[line] = *partial(seat, p, stage, part, line);
        mine = joined(mine, other, stage);
    }
    mine = join(mine, shared, seat->member, p->team, seat->spacing, stage);
    if (p->parts > 1 && p->sweep == stage && seat->active && seat->member == 0) {
        FOR_EACH(line, LINES)
            *partial(seat, p, stage, seat->part, line) = mine.each[line];
    }
    return mine;
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void softmax(OPERANDS)
{
    local Tally shared[join_room];
    const Cursor origin = ORIGIN;
    const Seat seat = find_seat(origin, &p);

    Codes largest;
    largest.all = NEUTRAL;
    if (SWEEPS(PEAKS)) {
        FOR_EACH_VECTOR(position) {
            const x_lanes codes = flipped(advance(seat.line, &p, 0, position), &p, LANES);
            largest.all = GREATER(largest.all, codes);
        }
    }
    Tally peaks;
    FOR_EACH(lane, LANES) {
        const long code = LANE_AT(largest, lane);
        peaks.each[LINE_OF(lane)] = ACROSS || lane == 0 ? code : GREATER(peaks.each[0], code);
    }
    peaks = fold_team(peaks, PEAKS, shared, &seat, &p);
    barrier(CLK_LOCAL_MEM_FENCE);

    int bases[LINES];
    Tally totals;
    FOR_EACH(line, LINES) {
        bases[line] = base_of(peaks.each[line], &p);
        totals.each[line] = 0;
    }
    if (SWEEPS(TOTALS)) {
        FOR_EACH_VECTOR(position) {
            const Codes codes = {x_gather(advance(seat.line, &p, 0, position).x, 1, LANES)};
            FOR_EACH(lane, LANES)
                totals.each[LINE_OF(lane)] += TERM(origin.table[bases[LINE_OF(lane)] + LANE_AT(codes, lane)]);
        }
    }
    totals = fold_team(totals, TOTALS, shared, &seat, &p);

    if (SWEEPS(RESULTS) && seat.active) {
        Divisor divisors[LINES];
        FOR_EACH(line, LINES)
            divisors[line] = divisor_of(totals.each[line]);
        FOR_EACH_VECTOR(position) {
            const Cursor at = advance(seat.line, &p, 0, position);
            Codes codes = {x_gather(at.x, 1, LANES)};
            FOR_EACH(lane, LANES) {
                const ulong weight = origin.table[bases[LINE_OF(lane)] + LANE_AT(codes, lane)];
                LANE_AT(codes, lane) = code_of(weight, divisors[LINE_OF(lane)], &p);
            }
            out_store_lanes(at.out, codes.all);
        }
    }
}
