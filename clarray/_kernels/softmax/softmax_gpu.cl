// The GPU kernels; softmax.h has the arithmetic. If HOOKED, `out` may be an input too, so a work-item
// reads only elements that it writes itself. A store keeps later loads from starting early, so
// `finish` runs on all of a work-item's turns before any is stored.

// Gives every member of a team the largest, or the sum, of all that the team holds.
INLINE acc_value fold_team(acc_lanes values, bool largest, local acc_value *shared, const Seat *seat,
                           const Params *p)
{
    const Lanes lanes = {fold_lanes(values, largest)};
    return join(LANE_AT(lanes, 0), shared, seat->member, p->team, seat->spacing, largest);
}

// What to multiply the team's terms by, or for LOG to subtract from its exponents.
INLINE acc_value normaliser(acc_lanes sums, acc_lanes peaks, local acc_value (*shared)[join_room],
                            const Seat *seat, const Params *p)
{
    const acc_value sum = fold_team(sums, false, shared[1], seat, p);
#if LOG
    return log1p(sum + (fold_team(peaks, false, shared[2], seat, p) - 1));
#else
    return 1 / sum;
#endif
}

#if SWEEPS

// Three sweeps of a team over a line, of which the last two find it in the cache. The line need not
// start or end on a whole vector: the first members take one each of the elements outside them.
#if LANES == 1
#define SWEEP_UNROLLED _Pragma("unroll 8")
#else
#define SWEEP_UNROLLED _Pragma("unroll 4")
#endif
#define FOR_EACH_VECTOR(vector) \
    SWEEP_UNROLLED \
    for (index_t vector = seat.member; vector < vectors; vector += p.team)
#define AT(vector) advance(seat.line, &p, 0, head + (vector) * LANES)
#define READ(vector) (evaluate(AT(vector), &p, 0, LANES) * sign)
#define OR_SPARE(vector) ((vector) < vectors ? (vector) : HOOKED ? first : vectors - 1)
#define RESULT(y) (LOG ? EXPONENT(y, peak) - norm : exp_nonpositive(EXPONENT(y, peak)) * norm)

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void softmax(OPERANDS)
{
    local acc_value shared[LOG ? 3 : 2][join_room];
    const Cursor origin = ORIGIN;
    const Seat seat = find_seat(origin, &p);
    const int head = seat.active ? (out - seat.line.out) & (LANES - 1) : 0;
    const index_t vectors = (seat.end - head) / LANES;
    const index_t outside = seat.member + (seat.member < head ? 0 : vectors * LANES);
    const bool has_spare = LANES > 1 && outside < seat.end;
    Lanes spare = {NEUTRAL};
    if (has_spare) {
        const Lanes loaded = {evaluate_one(advance(seat.line, &p, 0, outside), &p, 0, 1)};
        LANE_AT(spare, 0) = LANE_AT(loaded, 0) * sign;
    }

    acc_lanes peaks = spare.all;
    FOR_EACH_VECTOR(vector)
        peaks = fmax(peaks, READ(vector));
    const acc_value peak = fold_team(peaks, true, shared[0], &seat, &p);

    acc_lanes sums = 0;
    peaks = 0;
    if (has_spare)
        add_term(EXPONENT(spare.all, peak), exp_nonpositive(EXPONENT(spare.all, peak)), &sums, &peaks);
    FOR_EACH_VECTOR(vector) {
        const acc_lanes exponent = EXPONENT(READ(vector), peak);
        add_term(exponent, exp_nonpositive(exponent), &sums, &peaks);
    }
    const acc_value norm = normaliser(sums, peaks, shared, &seat, &p);

    if (has_spare) {
        const Cursor at = advance(seat.line, &p, 0, outside);
        const SPLIT(out_lanes, out_value) result = {finish_one(at, &p, 0, 1, RESULT(spare.all))};
        out_store(at.out, LANE_AT(result, 0));
    }
    for (index_t first = seat.member; first < vectors; first += TURNS * p.team) {
        acc_lanes held[TURNS];
        UNROLLED
        for (int turn = 0; turn < TURNS; turn++)
            held[turn] = READ(OR_SPARE(first + turn * p.team));
        out_lanes results[TURNS];
        UNROLLED
        for (int turn = 0; turn < TURNS; turn++)
            results[turn] = finish(AT(OR_SPARE(first + turn * p.team)), &p, 0, LANES, RESULT(held[turn]));
        UNROLLED
        for (int turn = 0; turn < TURNS; turn++) {
            if (first + turn * p.team < vectors)
                out_scatter(AT(first + turn * p.team).out, p.out_strides[0], LANES, results[turn]);
        }
    }
}

#else

// A team holds its whole line in registers, at most TURNS vectors a member, so that memory is read
// and written once.
#define FOR_EACH_TURN(turn) \
    UNROLLED \
    for (int turn = 0; turn < TURNS; turn++)
// Turns past the end read an earlier vector, so that no branch keeps the loads apart.
#define AT(turn) advance(seat.line, &p, 0, turn * stride < left ? start + turn * stride : HOOKED ? start : 0)

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void softmax(OPERANDS)
{
    local acc_value shared[LOG ? 3 : 2][join_room];
    const Cursor origin = ORIGIN;
    const Seat seat = find_seat(origin, &p);
    const index_t start = seat.member * LANES;
    const index_t stride = p.team * LANES;
    const index_t left = seat.end - start;
    acc_lanes held[TURNS] = {0};

    if (!HOOKED || left > 0) {
        FOR_EACH_TURN(turn)
            held[turn] = evaluate(AT(turn), &p, 0, LANES);
    }
    acc_lanes peaks = NEUTRAL;
    FOR_EACH_TURN(turn) {
        // Given a choice of the whole value, a compiler may put off its load until the others are in.
        // A repeat that stays NaN does no harm, since its line is then all NaN.
        const acc_value cover = turn * stride < left ? -0.0f : -INFINITY;
        held[turn] = held[turn] * sign + cover;
        peaks = fmax(peaks, held[turn]);
    }
    const acc_value peak = fold_team(peaks, true, shared[0], &seat, &p);

    acc_lanes sums = 0;
    peaks = 0;
    FOR_EACH_TURN(turn) {
        const acc_lanes exponent = EXPONENT(held[turn], peak);
        const acc_lanes term = exp_nonpositive(exponent);
        add_term(exponent, term, &sums, &peaks);
        held[turn] = LOG ? exponent : term;
    }
    const acc_value norm = normaliser(sums, peaks, shared, &seat, &p);

    if (HOOKED && left <= 0)
        return;
    out_lanes results[TURNS];
    FOR_EACH_TURN(turn)
        results[turn] = finish(AT(turn), &p, 0, LANES, LOG ? held[turn] - norm : held[turn] * norm);
    FOR_EACH_TURN(turn) {
        if (turn * stride < left)
            out_scatter(advance(seat.line, &p, 0, start + turn * stride).out, p.out_strides[0], LANES, results[turn]);
    }
}

#endif
