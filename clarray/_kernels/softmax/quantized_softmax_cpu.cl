// The CPU kernels; quantized_softmax.h has the arithmetic.

#if ACROSS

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

#else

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

#endif
