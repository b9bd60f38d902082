// Reading b a step at a time, for a CPU.

// Into the second-level cache only: the rows of a matrix often share a set of the first.
#if defined(__clang__) && HOST_CODE
#define PREFETCH_FAR(at) __builtin_prefetch((const void *)(size_t)(at), 0, 2)
#else
#define PREFETCH_FAR(at)
#endif

// A whole step of LANES columns that adjoin.
INLINE acc_lanes read_whole_step(global const b_t *from, const Params *p)
{
    b_lanes rows[STEP];
    UNROLLED
    for (int row = 0; row < STEP; row++)
        rows[row] = b_load_lanes(from + row * p->b_strides[DEPTH]);
    return join_step(rows, p);
}

// A step of any b, with so many `columns` and so much `depth` left. Past those it repeats the last,
// which meets zeros in a or is never stored.
INLINE acc_lanes read_step(global const b_t *from, const Params *p, int columns, int depth)
{
    b_lanes rows[STEP];
    ROLLED
    for (int row = 0; row < STEP; row++) {
        rows[row] = b_gather(from, p->b_strides[COLUMNS], columns);
        from += row + 1 < depth ? p->b_strides[DEPTH] : 0;
    }
    return join_step(rows, p);
}

INLINE acc_value sum_of_lanes(acc_lanes sums)
{
#if LANES == 16
    sums.lo += sums.hi;
#endif
#if LANES >= 8
    sums.s0123 += sums.s4567;
#endif
#if LANES >= 4
    sums.s01 += sums.s23;
#endif
#if LANES >= 2
    return sums.s0 + sums.s1;
#else
    return sums;
#endif
}
