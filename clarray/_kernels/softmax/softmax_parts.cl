// Long lines on NVIDIA's GPUs, read once; softmax.h has the arithmetic. A team holds one part of its
// lines in registers, posts that part's peak and sum on a board in global memory, and waits for the
// posts of the other parts. The parts of a line are neighbouring work-groups, and no more than the
// device has compute units, so they all run at once.
//
// A post is one 64-bit word, which needs no fence. The board starts as all ones, a peak of NaN.

#define POSTS (ACROSS ? LANES : 1)
#define MOST_LOOKS (1 << 24)
#define FOR_EACH(index, count) \
    UNROLLED \
    for (int index = 0; index < (count); index++)
// Turns past the end read an earlier vector, so that no branch keeps the loads apart.
#define AT(turn) advance(seat.line, &p, 0, turn * stride < left ? start + turn * stride : spare)

// Joins the lanes that are of one line, and then the members.
INLINE acc_lanes fold_team(acc_lanes values, bool largest, local joined *shared, const Seat *seat, const Params *p)
{
    const union { acc_lanes all; joined first; } lanes = {fold_lanes(values, largest)};
    return (acc_lanes)(join(lanes.first, shared, seat->member, p->team, seat->spacing, largest));
}

INLINE void post(volatile global ulong *place, acc_lanes peak, acc_lanes sum)
{
    const Lanes peaks = {peak}, sums = {sum};
    FOR_EACH(lane, POSTS)
        place[lane] = as_ulong((float2)(peaks.each[lane], sums.each[lane]));
}

INLINE void read_posts(ulong *words, global ulong *place)
{
#if POSTS == 1
    *words = *(volatile global ulong *)place;
#else
    FOR_EACH(pair, POSTS / 2) {
        asm volatile("ld.volatile.global.v2.u64 {%0, %1}, [%2];"
                     : "=l"(words[pair * 2]), "=l"(words[pair * 2 + 1]) : "l"((ulong)(place + pair * 2)));
    }
#endif
}

INLINE void await_post(global ulong *place, Lanes *peaks, Lanes *sums)
{
    ROLLED
    for (int looks = 0; looks < MOST_LOOKS; looks++) {
        ulong words[POSTS];
        read_posts(words, place);
        bool is_posted = true;
        FOR_EACH(lane, POSTS) {
            const float2 found = as_float2(words[lane]);
            peaks->each[lane] = found.x;
            sums->each[lane] = found.y;
            is_posted &= found.x == found.x;
        }
        if (is_posted)
            return;
    }
    // Other programs hold the compute units and wait too. An error is better than a hung device.
    asm volatile("trap;");
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void softmax(OPERANDS)
{
    local joined shared[3][join_room];
    const Cursor origin = ORIGIN;
    const index_t block = QUOTIENT(get_group_id(0), p.parts);
    const Seat seat = seat_in(origin, &p, block, (index_t)get_group_id(0) - block * p.parts);
    const index_t start = seat.first + seat.member * VECTOR_STEP;
    const index_t stride = p.team * VECTOR_STEP;
    const index_t left = seat.end - start;
    const index_t spare = left > 0 ? start : 0;

    acc_lanes held[TURNS];
    FOR_EACH(turn, TURNS)
        held[turn] = evaluate(AT(turn), &p, LANE_AXIS, LANES);
    // A finite peak, so that a part with nothing but -inf has a sum of 0.
    acc_lanes peaks = -FLT_MAX;
    FOR_EACH(turn, TURNS) {
        // As in softmax_gpu.cl, a choice of the whole value would hold its load back.
        const acc_value cover = turn * stride < left ? -0.0f : -INFINITY;
        held[turn] = held[turn] * sign + cover;
        peaks = fmax(peaks, held[turn]);
    }
    const acc_lanes own_peak = fold_team(peaks, true, shared[0], &seat, &p);
    acc_lanes sums = 0;
    peaks = 0;
    FOR_EACH(turn, TURNS) {
        const acc_lanes exponent = EXPONENT(held[turn], own_peak);
        const acc_lanes term = exp_nonpositive(exponent);
        add_term(exponent, term, &sums, &peaks);
        held[turn] = LOG ? held[turn] : term;
    }
    sums = fold_team(sums, false, shared[1], &seat, &p);
#if LOG
    // The sum leaves out one element at the peak.
    sums += fold_team(peaks, false, shared[2], &seat, &p) - 1;
#endif

    const index_t teams = GROUP >> (31 - clz((int)p.team));
    const index_t team = ACROSS ? get_local_id(0) & (teams - 1) : 0;
    global ulong *posts = origin.board + (block * p.parts * teams + team) * POSTS;
    if (seat.member == 0)
        post(posts + seat.part * teams * POSTS, own_peak, sums);
    Lanes their_peaks = {NEUTRAL}, their_sums = {(acc_lanes)(0)};
    if (seat.member < p.parts)
        await_post(posts + seat.member * teams * POSTS, &their_peaks, &their_sums);
    const acc_lanes peak = fold_team(their_peaks.all, true, shared[0], &seat, &p);
    const acc_lanes gap = EXPONENT(their_peaks.all, peak);
#if LOG
    sums = gap == 0 ? their_sums.all : (their_sums.all + 1) * exp_nonpositive(gap);
    sums = fold_team(sums, false, shared[1], &seat, &p);
    peaks = fold_team(gap == 0 ? (acc_lanes)(1) : (acc_lanes)(0), false, shared[2], &seat, &p);
    const acc_lanes norm = log1p(sums + (peaks - 1));
#else
    sums = fold_team(their_sums.all * exp_nonpositive(gap), false, shared[1], &seat, &p);
    const acc_lanes norm = exp_nonpositive(EXPONENT(own_peak, peak)) / sums;
#endif

    if (left <= 0)
        return;
    out_lanes results[TURNS];
    FOR_EACH(turn, TURNS) {
        const acc_lanes total = LOG ? EXPONENT(held[turn], peak) - norm : held[turn] * norm;
        results[turn] = finish(AT(turn), &p, LANE_AXIS, LANES, total);
    }
    FOR_EACH(turn, TURNS) {
        const Cursor at = advance(seat.line, &p, 0, start + turn * stride);
        if (turn * stride < left)
            out_scatter(at.out, p.out_strides[LANE_AXIS], LANES, results[turn]);
    }
}
