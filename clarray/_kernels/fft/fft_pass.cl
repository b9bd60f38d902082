// One Stockham pass along the middle axis of (sheets, length, columns). It joins RADIX transforms
// of p.span points into one, for each of p.blocks blocks of each line, and leaves `out` in C order.
// A butterfly is the work on RADIX points; each of its TEAM work-items holds POINTS of them.

#define RADIX (POINTS * TEAM)
#define PARAMETERS \
    global const T *x, global const T *roots, global const T *twiddles, global T *out, \
    const Params p, const T factor

// Butterflies are numbered in this order, from the fastest field to the slowest.
typedef struct {
    index_t column;
    index_t frequency;
    index_t block;
    index_t sheet;
} Place;

INLINE Place find_place(index_t number, const Params *p)
{
    const index_t rows = QUOTIENT(number, p->columns);
    const index_t blocks = QUOTIENT(rows, p->span);
    const index_t sheet = QUOTIENT(blocks, p->blocks);
    const Place place = {
        number - rows * p->columns,
        rows - blocks * p->span,
        blocks - sheet * p->blocks,
        sheet,
    };
    return place;
}

// An inverse transform is the forward one between two conjugations.
INLINE void load_points(
    T *v, global const T *x, global const T *roots, Place at, int member, const Params *p)
{
    const index_t row = at.block * p->span + at.frequency;
    const index_t step = p->blocks * p->span * p->x_strides[1];
    const T signs = (T)(1.0, p->conjugates ? -1.0 : 1.0);
    const index_t first =
        at.sheet * p->x_strides[0] + row * p->x_strides[1] + at.column * p->x_strides[2];
    // With no branch between them, the loads are in flight together.
    if (p->is_real) {
        UNROLLED
        for (int point = 0; point < POINTS; point++)
            v[point] = point_at(x, first + (member + point * TEAM) * step, true, p) * signs;
    } else {
        UNROLLED
        for (int point = 0; point < POINTS; point++)
            v[point] = point_at(x, first + (member + point * TEAM) * step, false, p) * signs;
    }
    if (p->span == 1)
        return;
    const index_t exponent = at.frequency * p->blocks;
    UNROLLED
    for (int point = TEAM == 1; point < POINTS; point++)
        v[point] = times(v[point], root(roots, (member + point * TEAM) * exponent, p));
}

INLINE void first_stage(T *v)
{
    const T circle[POINTS] = {CIRCLE};
    butterfly(v, POINTS, circle);
}

INLINE void store_points(
    const T *v, global T *out, T factor, Place at, int member, const Params *p)
{
    const index_t row = (at.sheet * p->blocks + at.block) * p->span * RADIX + at.frequency;
    const index_t step = p->span * p->columns;
    const T scales = p->blocks == 1 ? factor : (T)(1.0);
    out += row * p->columns + at.column;
    UNROLLED
    for (int point = 0; point < POINTS; point++)
        out[(member + point * TEAM) * step] = v[point] * scales;
}

#if CPU

INLINE Place next_place(Place at, const Params *p)
{
    if (++at.column < p->columns)
        return at;
    at.column = 0;
    if (++at.frequency < p->span)
        return at;
    at.frequency = 0;
    if (++at.block < p->blocks)
        return at;
    at.block = 0;
    at.sheet++;
    return at;
}

// A work-item takes p.share consecutive butterflies.
kernel void fft_pass(PARAMETERS)
{
    const index_t first = get_group_id(0) * p.share;
    Place at = find_place(first, &p);
    ROLLED
    for (index_t left = LESSER(p.share, p.count - first); left > 0; left--) {
        T v[POINTS];
        load_points(v, x, roots + p.roots_offset, at, 0, &p);
        first_stage(v);
        store_points(v, out + p.out_offset, factor, at, 0, &p);
        at = next_place(at, &p);
    }
}

#else

#define TEAMS (GROUP / TEAM)

#if TEAM > 1

// A team does its butterfly in two or three stages, of radix 16 but for the last.
#define LAST_SPAN (TEAM > 16 ? 256 : 16)
#define LAST_RADIX (RADIX / LAST_SPAN)
// The padding spreads both the members of a team and neighbouring teams over the memory banks.
#define PADDED(index) ((index) + (index) / 16)
#define PITCH (PADDED(RADIX) + 1)

// Hands in the results of a stage that began with transforms of `span` points; takes the next.
INLINE void exchange(T *v, local T *shared, uint member, uint span)
{
    const uint first = member / span * span * 16 + member % span;
    UNROLLED
    for (uint point = 0; point < 16; point++)
        shared[PADDED(first + point * span)] = v[point];
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLLED
    for (uint point = 0; point < 16; point++)
        v[point] = shared[PADDED(member + point * TEAM)];
}

// `twiddles` is the `stage_table` of RADIX.
INLINE void later_stages(T *v, local T *shared, global const T *twiddles, uint member)
{
    exchange(v, shared, member, 1);
#if TEAM > 16
    UNROLLED
    for (int point = 1; point < 16; point++)
        v[point] = times(v[point], twiddles[point * 16 + member % 16]);
    butterfly(v, 16, 0);
    barrier(CLK_LOCAL_MEM_FENCE);
    exchange(v, shared, member, 16);
#endif
    UNROLLED
    for (int turn = 0; turn < 16 / LAST_RADIX; turn++) {
        T u[16];
        u[0] = v[turn];
        UNROLLED
        for (int point = 1; point < LAST_RADIX; point++) {
            const T twiddle = twiddles[point * LAST_SPAN + member + turn * TEAM];
            u[point] = times(v[turn + point * (16 / LAST_RADIX)], twiddle);
        }
        butterfly(u, LAST_RADIX, 0);
        UNROLLED
        for (int point = 0; point < LAST_RADIX; point++)
            v[turn + point * (16 / LAST_RADIX)] = u[point];
    }
}

// Stores the RADIX + 1 first terms of a real line's spectrum, unless `out` is null. The team holds
// the transform of the line's pairs, and `roots` is the whole table of twice that length.
INLINE void store_untangled(
    const T *v, local T *shared, global const T *roots, global T *out, T factor, uint member)
{
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLLED
    for (uint point = 0; point < 16; point++)
        shared[PADDED(member + point * TEAM)] = v[point];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (!out)
        return;
    UNROLLED
    for (uint point = 0; point < 16; point++) {
        const uint row = member + point * TEAM;
        out[row] = untangled(v[point], shared[PADDED((RADIX - row) % RADIX)], roots[row]) * factor;
    }
    if (member == 0)
        out[RADIX] = untangled(v[0], v[0], roots[RADIX]) * factor;
}

#endif

// Neighbouring work-items touch neighbouring memory: they are members of one team where a butterfly
// is a whole row, and of neighbouring teams (p.across) elsewhere. Teams past the last butterfly
// repeat it, to keep the barriers company, and store nothing.
kernel void fft_pass(PARAMETERS)
{
    const uint item = get_local_id(0);
    const uint team = p.across ? item % TEAMS : item / TEAM;
    const uint member = p.across ? item / TEAMS : item % TEAM;
    const index_t number = (index_t)get_group_id(0) * TEAMS + team;
    const Place at = find_place(LESSER(number, p.count - 1), &p);
    T v[POINTS];
    load_points(v, x, roots + p.roots_offset, at, member, &p);
    first_stage(v);
#if TEAM > 1
    local T shared[TEAMS * PITCH];
    later_stages(v, shared + team * PITCH, twiddles + p.twiddles_offset, member);
#endif
#if UNTANGLES
    global T *line = number < p.count ? out + p.out_offset + number * (RADIX + 1) : 0;
    store_untangled(v, shared + team * PITCH, roots + p.roots_offset, line, factor, member);
#else
    if (number < p.count)
        store_points(v, out + p.out_offset, factor, at, member, &p);
#endif
}

#endif
