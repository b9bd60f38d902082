// Whole transforms of p.lines_per_group lines in one work-group, for lengths with odd factors.
// The lines go into local memory in digit-reversed order, so that every stage works in place.

// Joins each `radix` neighbouring transforms of `span` points. `radix` is known at build time.
INLINE void stage(local T *points, int count, int span, int radix, global const T *twiddles,
                  global const T *roots, const Params *p)
{
    T circle[16];
    UNROLLED
    for (int point = 0; point < radix; point++)
        circle[point] = root(roots, point * (p->length / radix), p);
    ROLLED
    for (int number = get_local_id(0); number < count / radix; number += GROUP) {
        const int block = QUOTIENT(number, span);
        const int frequency = number - block * span;
        local T *first = points + block * span * radix + frequency;
        T v[16];
        v[0] = first[0];
        UNROLLED
        for (int point = 1; point < radix; point++)
            v[point] = times(first[point * span], twiddles[point * span + frequency]);
        butterfly(v, radix, circle);
        UNROLLED
        for (int point = 0; point < radix; point++)
            first[point * span] = v[point];
    }
}

#define STAGE_OF(each) \
    if (radix == each) \
        stage(points, count, span, each, twiddles + p.twiddles_offset, roots + p.roots_offset, &p);

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void fft_lines(global const T *x, global const T *roots, global const T *twiddles,
                          global const int *places, global T *out, const Params p, const T factor)
{
    local T points[CAPACITY];
    const index_t first_line = (index_t)get_group_id(0) * p.lines_per_group;
    const int count = LESSER(p.lines - first_line, p.lines_per_group) * p.length;
    const T signs = (T)(1.0, p.conjugates ? -1.0 : 1.0);
    _Pragma("unroll 8")
    for (int number = get_local_id(0); number < count; number += GROUP) {
        const int line = QUOTIENT(number, p.length);
        const int position = number - line * p.length;
        const index_t from = (first_line + line) * p.x_strides[0] + position * p.x_strides[1];
        const T point = point_at(x, from, p.is_real, &p);
        points[line * p.length + places[p.places_offset + position]] = point * signs;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    // p.radices has a radix less 1 in each four bits, the first stage's lowest.
    int span = 1;
    ROLLED
    for (int radices = p.radices; radices > 0; radices /= 16) {
        const int radix = radices % 16 + 1;
        RADICES(STAGE_OF)
        span *= radix;
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    for (int number = get_local_id(0); number < count; number += GROUP)
        out[p.out_offset + first_line * p.length + number] = points[number] * factor;
}
