// Softmax on codes. `table` has the weight of each code, at `code - peak + p.origin`, where the peak
// is the line's largest code; or its smallest if p.flip is -1, since inverting bits reverses order.
// All sums are of integers, so the results do not depend on how a line is shared out.

#if PIPELINE

// The fixed-point pipeline: multiply by a reciprocal of the total, and shift.
#define TERM(weight) (((weight) + 2048) >> 12)

typedef struct {
    uint reciprocal;
    int shift;
    ulong rounding;
} Divisor;

// The rounded product of two numbers with 31 fraction bits.
INLINE int times(int a, int b)
{
    return ((long)a * b + (1 << 30)) >> 31;
}

INLINE Divisor divisor_of(ulong total)
{
    const int length = 64 - clz(total);
    if (length > 28) {
        const Divisor too_large = {0, 0, 0};
        return too_large;
    }
    const int fraction = total << (31 - length);
    int guess = 1515870810 + times(fraction, -1010580540);
    for (int step = 0; step < 3; step++)
        guess += 4 * times(guess, (1 << 29) - times(fraction, guess));
    // The product is rounded at bit 31 and again at `shift`; one addition does both.
    const Divisor divisor = {
        LESSER(2 * (uint)guess, 0x7fffffffu), length + 34, (1ul << 30) + (1ul << (length + 33))};
    return divisor;
}

INLINE int count_of(ulong weight, Divisor divisor, const Params *p)
{
    return ((ulong)(uint)weight * divisor.reciprocal + divisor.rounding) >> divisor.shift;
}

#else

// The accurate path: the rounded quotient of weight * 2^p.bits and the total.
#define TERM(weight) (weight)

typedef struct {
    long total;
    float inverse;
} Divisor;

INLINE Divisor divisor_of(ulong total)
{
    const Divisor divisor = {total, 1 / (float)(long)total};
    return divisor;
}

// The quotient is at most 2^15, so an estimate in floats is within 1, and the remainder mends it.
INLINE int count_of(ulong weight, Divisor divisor, const Params *p)
{
    const long numerator = (weight << p->bits) + (divisor.total >> 1);
    const int estimate = (float)numerator * divisor.inverse;
    const long rest = numerator - estimate * divisor.total;
    return estimate + (rest >= divisor.total) - (rest < 0);
}

#endif

INLINE out_value code_of(ulong weight, Divisor divisor, const Params *p)
{
    return min(count_of(weight, divisor, p) + (int)p->bottom, (int)p->top);
}

// Where the table has the weight of code 0, given the largest flipped code.
INLINE int base_of(x_value flipped_peak, const Params *p)
{
    return p->origin - (x_value)(flipped_peak ^ p->flip);
}

INLINE x_lanes flipped(Cursor at, const Params *p, index_t count)
{
    return x_gather(at.x, p->x_strides[LANE_AXIS], count) ^ (x_lanes)((x_value)p->flip);
}

typedef union {
    x_lanes all;
    x_value each[LANES];
} Codes;

#if CPU && ACROSS

// Three sweeps over a strip of neighbouring lines, whose statistics stay in the cache.
INLINE void finish_strip(Cursor strip, const Params *p, int lines)
{
    Codes peaks[STRIP / LANES];
    int bases[STRIP];
    ulong totals[STRIP];
    Divisor divisors[STRIP];
    for (int line = 0; line < lines; line += LANES)
        peaks[line / LANES].all = NEUTRAL;
    for (index_t position = 0; position < p->shape[0]; position++) {
        ROLLED
        for (uint line = 0; line < lines; line += LANES) {
            const Cursor at = advance(advance(strip, p, 0, position), p, 1, line);
            const x_lanes codes = flipped(at, p, lines - line);
            peaks[line / LANES].all = GREATER(peaks[line / LANES].all, codes);
        }
    }
    for (int line = 0; line < lines; line++) {
        bases[line] = base_of(peaks[line / LANES].each[line % LANES], p);
        totals[line] = 0;
    }
    for (index_t position = 0; position < p->shape[0]; position++) {
        const Cursor row = advance(strip, p, 0, position);
        for (int line = 0; line < lines; line++)
            totals[line] += TERM(strip.table[bases[line] + *advance(row, p, 1, line).x]);
    }
    ROLLED
    for (int line = 0; line < lines; line++)
        divisors[line] = divisor_of(totals[line]);
    for (index_t position = 0; position < p->shape[0]; position++) {
        const Cursor row = advance(strip, p, 0, position);
        for (int line = 0; line < lines; line++) {
            const Cursor at = advance(row, p, 1, line);
            *at.out = code_of(strip.table[bases[line] + *at.x], divisors[line], p);
        }
    }
}

CPU_KERNEL(softmax)
{
    const Cursor origin = ORIGIN;
    FOR_EACH_TASK(number) {
        const Task task = find_task(origin, &p, number);
        finish_strip(task.line, &p, task.lines);
    }
}

#elif CPU

#define BYTES (sizeof(x_t) == 1)

#if defined(__clang__) && defined(__AVX2__)

typedef char Bytes __attribute__((vector_size(32), aligned(1), may_alias));
typedef struct __attribute__((may_alias)) { ulong2 all; } Sixteen;
typedef uchar Distances __attribute__((vector_size(32)));

// Writes the whole vectors of a dense line of bytes, and returns how many that makes. A shuffle looks
// up 16 distances from the peak, and gives 0 for an index with its top bit set. `marks` has the
// results xor p->bottom, and is 0 from `reach` on.
INLINE index_t write_by_shuffles(Cursor line, const Params *p, char peak, const uchar *marks, int reach)
{
    index_t done = 0;
    ROLLED
    for (; done + 32 <= p->shape[0]; done += 32) {
        const Bytes codes = *(global const Bytes *)(line.x + done) ^ (char)p->flip;
        Distances distances = (uchar)peak - (Distances)codes;
        Bytes found = codes ^ codes;
        ROLLED
        for (int first = 0; first < reach; first += 16, distances -= 16) {
            const ulong2 sixteen = ((const Sixteen *)(marks + first))->all;
            const Bytes indices = (Bytes)distances | (Bytes)(distances > 15);
            found |= __builtin_ia32_pshufb256((Bytes)sixteen.xyxy, indices);
        }
        *(global Bytes *)(line.out + done) = found ^ (char)p->bottom;
    }
    return done;
}

#else
#define write_by_shuffles(line, p, peak, marks, reach) 0
#endif

// Three sweeps over a line, of which the last two find it in the cache. `terms` has the TERM of each
// weight of an 8-bit table.
INLINE void finish_line(Cursor line, const Params *p, const ulong *terms, index_t x_step, index_t out_step)
{
    const index_t length = p->shape[0];
    Codes peaks = {NEUTRAL};
    ROLLED
    for (index_t position = 0; position < length; position += LANES) {
        const x_lanes codes = flipped(advance(line, p, 0, position), p, length - position);
        peaks.all = GREATER(peaks.all, codes);
    }
    x_value peak = peaks.each[0];
    for (int lane = 1; lane < LANES; lane++)
        peak = GREATER(peak, peaks.each[lane]);
    const long base = base_of(peak, p);

    const ulong *terms_by_code = terms + (BYTES ? base : 0);
    ulong total = 0;
    global const x_t *code = line.x;
    _Pragma("clang loop vectorize(disable) unroll_count(8)")
    for (index_t left = length; left > 0; left--, code += x_step)
        total += BYTES ? terms_by_code[*code] : TERM(line.table[base + *code]);
    const Divisor divisor = divisor_of(total);

    if (BYTES && length >= 256) {
        // A long line has fewer distinct results than elements, and those far from the peak are 0.
        uchar marks[256] __attribute__((aligned(16)));
        for (int distance = 0; distance < 256; distance++)
            marks[distance] = 0;
        int reach = 0;
        for (; reach < 256; reach++) {
            marks[reach] = code_of(line.table[p->origin ^ reach], divisor, p) ^ p->bottom;
            if (marks[reach] == 0)
                break;
        }
        const bool is_dense = x_step == 1 && out_step == 1;
        const index_t done = is_dense ? write_by_shuffles(line, p, peak, marks, reach) : 0;
        ROLLED
        for (index_t position = done; position < length; position++) {
            const uchar distance = peak - (line.x[position * x_step] ^ p->flip);
            line.out[position * out_step] = marks[distance] ^ p->bottom;
        }
    } else {
        ROLLED
        for (index_t position = 0; position < length; position++)
            line.out[position * out_step] = code_of(line.table[base + line.x[position * x_step]], divisor, p);
    }
}

CPU_KERNEL(softmax)
{
    const Cursor origin = ORIGIN;
    ulong terms[256];
    for (int index = 0; index < 256; index++)
        terms[index] = TERM(origin.table[index]);
    FOR_EACH_TASK(number) {
        const Task task = find_task(origin, &p, number);
        for (index_t index = 0; index < task.lines; index++) {
            const Cursor line = advance(task.line, &p, 1, index);
            if (p.x_strides[0] == 1 && p.out_strides[0] == 1)
                finish_line(line, &p, terms, 1, 1);
            else
                finish_line(line, &p, terms, p.x_strides[0], p.out_strides[0]);
        }
    }
}

#else

// A team sweeps its part three times: for the peak, for the total, and to write. Lines in several
// parts take a launch for each sweep, and each part leaves its peak and its total in `partials`.
#define PEAKS 0
#define TOTALS 1
#define RESULTS 2
#define SWEEPS(stage) (p.parts == 1 || p.sweep == (stage))

// How many lines a vector spans, and the one that a lane is in.
#define LINES (ACROSS ? LANES : 1)
#define LINE_OF(lane) (ACROSS ? (lane) : 0)

#define FOR_EACH(index, count) \
    UNROLLED \
    for (int index = 0; index < (count); index++)

#define FOR_EACH_VECTOR(position) \
    for (index_t position = seat.first + seat.member * VECTOR_STEP; position < seat.end; \
         position += p.team * VECTOR_STEP)

typedef struct {
    long each[LINES];
} Tally;

INLINE Tally joined(Tally a, Tally b, int stage)
{
    FOR_EACH(line, LINES)
        a.each[line] = stage == PEAKS ? GREATER(a.each[line], b.each[line]) : a.each[line] + b.each[line];
    return a;
}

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
    const int item = get_local_id(0);
    shared[item] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    const int run = (seat->member & (seat->fan - 1)) == 0 ? seat->fan : 0;
    ROLLED
    for (int next = 1; next < run; next++)
        mine = joined(mine, shared[item + next * seat->spacing], stage);
    if (run)
        shared[item] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    local const Tally *members = shared + item - seat->member * seat->spacing;
    mine = members[0];
    ROLLED
    for (int member = seat->fan; member < p->team; member += seat->fan)
        mine = joined(mine, members[member * seat->spacing], stage);
    if (p->parts > 1 && p->sweep == stage && seat->active && seat->member == 0) {
        FOR_EACH(line, LINES)
            *partial(seat, p, stage, seat->part, line) = mine.each[line];
    }
    return mine;
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void softmax(OPERANDS)
{
    local Tally shared[GROUP];
    const Cursor origin = ORIGIN;
    const Seat seat = find_seat(origin, &p);

    Codes largest = {NEUTRAL};
    if (SWEEPS(PEAKS)) {
        FOR_EACH_VECTOR(position) {
            const x_lanes codes = flipped(advance(seat.line, &p, 0, position), &p, LANES);
            largest.all = GREATER(largest.all, codes);
        }
    }
    Tally peaks;
    FOR_EACH(lane, LANES) {
        const long code = largest.each[lane];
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
                totals.each[LINE_OF(lane)] += TERM(origin.table[bases[LINE_OF(lane)] + codes.each[lane]]);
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
                const ulong weight = origin.table[bases[LINE_OF(lane)] + codes.each[lane]];
                codes.each[lane] = code_of(weight, divisors[LINE_OF(lane)], &p);
            }
            out_store_lanes(at.out, codes.all);
        }
    }
}

#endif
