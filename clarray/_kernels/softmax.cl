// Softmax, or its logarithm if LOG, of lines that are short enough to finish in one launch.
// With y = x * sign, an element's exponent is (y - peak) * rate. For LOG, elements at the peak are
// counted apart from the sum of the rest, which keeps results next to 0 accurate.

#define EXPONENT(y, peak) (((y) - (peak)) * rate)
#define LARGER(a, b) ((a) > (b) ? (a) : (b))

typedef union {
    acc_lanes all;
    acc_value each[LANES];
} Lanes;

// The largest lane, or the sum of the lanes, if they belong to one line.
INLINE acc_lanes fold_lanes(acc_lanes values, bool largest)
{
#if ACROSS
    return values;
#else
    Lanes lanes = {values};
    UNROLLED
    for (int reach = LANES / 2; reach > 0; reach /= 2) {
        UNROLLED
        for (int lane = 0; lane < reach; lane++) {
            const acc_value other = lanes.each[lane + reach];
            lanes.each[lane] = largest ? LARGER(other, lanes.each[lane]) : other + lanes.each[lane];
        }
    }
    return (acc_lanes)(lanes.each[0]);
#endif
}

INLINE void add_term(acc_lanes exponent, acc_lanes term, acc_lanes *sum, acc_lanes *peaks)
{
    *sum += LOG ? (exponent == 0 ? (acc_lanes)(0) : term) : term;
    *peaks += exponent == 0 ? (acc_lanes)(1) : (acc_lanes)(0);
}

#if CPU

#define FOR_EACH_VECTOR(at, left) \
    ROLLED \
    for (at = line, position = 0; left = ACROSS ? lines : p.shape[0] - position, position < p.shape[0]; \
         at = advance(at, &p, 0, VECTOR_STEP), position += VECTOR_STEP)
#define BLOCK_LENGTH (64 * LANES)
#define READ(at, left) x_gather(at.x, p.x_strides[LANE_AXIS], left)
#define WRITE(at, left, values) out_scatter(at.out, p.out_strides[LANE_AXIS], left, values)

// Three sweeps over a line, or a vector of lines, of which the last two find it in the cache.
// If KEEPS_TERMS, the second leaves its exponentials in `out` for the third.
kernel void softmax(OPERANDS)
{
    const Cursor origin = ORIGIN;
    FOR_EACH_TASK(number) {
        const Task task = find_task(origin, &p, number);
        for (index_t index = 0; index < task.lines; index += ACROSS ? LANES : 1) {
            const Cursor line = advance(task.line, &p, 1, index);
            const index_t lines = task.lines - index;
            Cursor at;
            index_t position;
            index_t left;

            acc_lanes peak = NEUTRAL;
            FOR_EACH_VECTOR(at, left) {
                const acc_lanes y = READ(at, left) * sign;
                peak = LARGER(y, peak);
            }
            peak = fold_lanes(peak, true);

            // Terms are added in blocks, or small ones would vanish against a long line's sum.
            acc_lanes sum = 0;
            acc_lanes block = 0;
            acc_lanes peaks = 0;
            FOR_EACH_VECTOR(at, left) {
                const acc_lanes raw = EXPONENT(READ(at, left) * sign, peak);
                const acc_lanes exponent = WITHIN_LINE(raw, left);
                const acc_lanes term = exp_nonpositive(exponent);
                add_term(exponent, term, &block, &peaks);
                if (KEEPS_TERMS)
                    WRITE(at, left, term);
                if ((position & (BLOCK_LENGTH - 1)) == 0) {
                    sum += block;
                    block = 0;
                }
            }
            sum = fold_lanes(sum + block, false);

#if LOG
            const acc_lanes log_sum = log1p(sum + (fold_lanes(peaks, false) - 1));
            FOR_EACH_VECTOR(at, left)
                WRITE(at, left, EXPONENT(READ(at, left) * sign, peak) - log_sum);
#else
            const acc_lanes factor = 1 / sum;
            FOR_EACH_VECTOR(at, left) {
                const acc_lanes term = KEEPS_TERMS
                    ? out_gather(at.out, p.out_strides[LANE_AXIS], left)
                    : exp_nonpositive(EXPONENT(READ(at, left) * sign, peak));
                WRITE(at, left, term * factor);
            }
#endif
        }
    }
}

#else

#define JOIN(a, b) (largest ? fmax(a, b) : (a) + (b))

// Gives every member of a team the largest, or the sum, of all that the team holds.
INLINE acc_value fold_team(acc_lanes values, bool largest, local acc_value *shared, const Seat *seat,
                           const Params *p)
{
    const Lanes lanes = {fold_lanes(values, largest)};
    acc_value mine = lanes.each[0];
    const int item = get_local_id(0);
#if SHUFFLES
    for (int reach = LESSER(p->team, 32) / 2; reach > 0; reach /= 2) {
        float other;
        asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=f"(other) : "f"(mine), "r"(reach));
        mine = JOIN(mine, other);
    }
    if (p->team > 32) {
        shared[item / 32] = mine;
        barrier(CLK_LOCAL_MEM_FENCE);
        const int first_warp = (item - seat->member) / 32;
        mine = shared[first_warp];
        for (int warp = 1; warp < p->team / 32; warp++)
            mine = JOIN(mine, shared[first_warp + warp]);
    }
    return mine;
#else
    const int fan = seat->fan;
    local acc_value *members = shared + item - seat->member * seat->spacing;
    shared[item] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    if ((seat->member & (fan - 1)) == 0) {
        for (int next = 1; next < fan; next++)
            mine = JOIN(mine, shared[item + next * seat->spacing]);
        shared[item] = mine;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    mine = members[0];
    for (int member = fan; member < p->team; member += fan)
        mine = JOIN(mine, members[member * seat->spacing]);
    return mine;
#endif
}

// A team holds its whole line in registers, at most TURNS vectors a member, so that memory is read
// and written once. Lines are taken one lane at a time when ACROSS.
#define FOR_EACH_TURN(turn) \
    UNROLLED \
    for (int turn = 0; turn < TURNS; turn++)

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void softmax(OPERANDS)
{
    local acc_value shared[LOG ? 3 : 2][SHUFFLES ? 32 : GROUP];
    const Cursor origin = ORIGIN;
    const Seat seat = find_seat(origin, &p);
    const index_t start = seat.member * LANES;
    const index_t stride = p.team * LANES;
    const index_t left = seat.end - start;
    acc_lanes held[TURNS];

    // Turns past the end read the line's start, so that no branch keeps the loads apart.
    FOR_EACH_TURN(turn) {
        const index_t position = turn * stride < left ? start + turn * stride : 0;
        held[turn] = x_gather(advance(seat.line, &p, 0, position).x, 1, LANES);
    }
    acc_lanes peaks = NEUTRAL;
    FOR_EACH_TURN(turn) {
        held[turn] = turn * stride < left ? held[turn] * sign : NEUTRAL;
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
    const acc_value sum = fold_team(sums, false, shared[1], &seat, &p);
#if LOG
    const acc_value log_sum = log1p(sum + (fold_team(peaks, false, shared[2], &seat, &p) - 1));
#define RESULT(held) ((held) - log_sum)
#else
    const acc_value factor = 1 / sum;
#define RESULT(held) ((held) * factor)
#endif

    FOR_EACH_TURN(turn) {
        if (turn * stride < left)
            out_store_lanes(advance(seat.line, &p, 0, start + turn * stride).out, RESULT(held[turn]));
    }
}

#endif
