// The CPU kernel; softmax.h has the arithmetic.

#define FOR_EACH_VECTOR(at, left) \
    ROLLED \
    for (at = line, position = 0; left = ACROSS ? lines : p.shape[0] - position, position < p.shape[0]; \
         at = advance(at, &p, 0, VECTOR_STEP), position += VECTOR_STEP)
#define BLOCK_LENGTH (64 * LANES)
#define READ(at, left) x_gather(at.x, p.x_strides[LANE_AXIS], left)
#define WRITE(at, left, values) out_scatter(at.out, p.out_strides[LANE_AXIS], left, values)

// Three sweeps over a line, or a vector of lines, of which the last two find it in the cache.
// If KEEPS_TERMS, the second leaves its exponentials in `out` for the third. Only the second has
// arithmetic to hide a wait behind, so it fetches the lines to come.
CPU_KERNEL(softmax)
{
    const Cursor origin = ORIGIN;
    const index_t lines_ahead = ACROSS ? 4 * LANES : 1 + QUOTIENT(512, p.shape[0]);
    const index_t x_ahead = lines_ahead * p.x_strides[1];
    const index_t out_ahead = lines_ahead * p.out_strides[1];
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
                PREFETCH(at.x + x_ahead);
                PREFETCH(at.out + out_ahead);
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
