// The CPU kernel; softmax.h has the arithmetic.

#define FOR_EACH_VECTOR(at, left) \
    ROLLED \
    for (at = line, position = 0; left = ACROSS ? lines : p.shape[0] - position, position < p.shape[0]; \
         at = advance(at, &p, 0, VECTOR_STEP), position += VECTOR_STEP)
#define BLOCK_LENGTH (64 * VECTOR_STEP)
#define READ(at, left) evaluate(at, &p, LANE_AXIS, left)
#define KEEP(at, left, values) store_first(at.out, p.out_strides[LANE_AXIS], left, values)
#define WRITE(at, left, results) KEEP(at, left, finish(at, &p, LANE_AXIS, left, results))
#if HELD
#define HOLD(values) held[(count_t)position / VECTOR_STEP] = values
#define AGAIN(at, left) held[(count_t)position / VECTOR_STEP]
#else
#define HOLD(values)
#define AGAIN(at, left) READ(at, left) * sign
#endif
// Down a column, each vector is in a page of its own, which no CPU would fetch unasked.
#define FETCH_BELOW(name) \
    if (ACROSS) \
        PREFETCH(at.name + ROWS_AHEAD * p.name##_strides[0] + LANES - 1);
#define ROWS_AHEAD 12
#define FETCH_AHEAD(name) PREFETCH(at.name + p.lines_ahead * p.name##_strides[1]);

// Three sweeps over a line, or a vector of lines, of which the last two find it in the cache.
// A line of up to HELD vectors is read once, and waits in private memory, as do its exponentials.
// If KEEPS_TERMS, those of a longer line wait in `out`. Only the second sweep has arithmetic to
// hide a wait behind, so it fetches the lines to come.
CPU_KERNEL(softmax)
{
    const Cursor origin = ORIGIN;
#if HELD
    acc_lanes held[HELD];
#endif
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
                INPUTS(FETCH_BELOW)
                HOLD(y);
                peak = LARGER(y, peak);
            }
            peak = fold_lanes(peak, true);

            // Terms are added in blocks of blocks, or small ones would vanish against a long line's sum.
            acc_lanes sum = 0;
            acc_lanes blocks = 0;
            acc_lanes block = 0;
            acc_lanes peaks = 0;
            FOR_EACH_VECTOR(at, left) {
                const acc_lanes raw = EXPONENT(AGAIN(at, left), peak);
                const acc_lanes exponent = WITHIN_LINE(raw, left);
                const acc_lanes term = exp_nonpositive(exponent);
                INPUTS(FETCH_AHEAD)
                OUTPUTS(FETCH_AHEAD)
                add_term(exponent, term, &block, &peaks);
#if HELD && !LOG
                HOLD(term);
#elif KEEPS_TERMS
                KEEP(at, left, term);
#endif
                if ((position & (BLOCK_LENGTH - 1)) == 0) {
                    blocks += block;
                    block = 0;
                    if ((position & (64 * BLOCK_LENGTH - 1)) == 0) {
                        sum += blocks;
                        blocks = 0;
                    }
                }
            }
            sum = fold_lanes(sum + (blocks + block), false);

#if LOG
            const acc_lanes log_sum = log1p(sum + (fold_lanes(peaks, false) - 1));
            FOR_EACH_VECTOR(at, left)
                WRITE(at, left, EXPONENT(AGAIN(at, left), peak) - log_sum);
#else
            const acc_lanes factor = 1 / sum;
            FOR_EACH_VECTOR(at, left) {
                OUTPUTS(FETCH_BELOW)
#if HELD
                const acc_lanes term = AGAIN(at, left);
#elif KEEPS_TERMS
                const acc_lanes term = out_gather(at.out, p.out_strides[LANE_AXIS], left);
#else
                const acc_lanes term = exp_nonpositive(EXPONENT(AGAIN(at, left), peak));
#endif
                WRITE(at, left, term * factor);
            }
#endif
        }
    }
}
