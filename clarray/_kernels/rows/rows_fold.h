// The fold NAME along the rows of a fused kernel, made once for each of its folds. It combines values
// just as reduce.cl does. IN_SEQUENCE, the first lane alone keeps the running total.

typedef LANE NAME_value;

INLINE T NAME_start(void)
{
    return NEUTRAL;
}

// Folds in those lanes of `values` that are among the `count` elements left in the row.
INLINE T NAME_absorb(T running, T values, index_t count)
{
#if IN_SEQUENCE
    union { T all; LANE each[WIDTH]; } totals = {running}, lanes = {values};
    ROLLED
    for (int lane = 0; lane < LESSER(count, WIDTH); lane++)
        totals.each[0] = NAME_combine(totals.each[0], lanes.each[lane]);
    return totals.all;
#else
#if CPU && WIDTH > 1
    if (count < WIDTH)
        values = (MASK)(LANE_LIST) < (MASK)(count) ? values : NEUTRAL;
#endif
    return count > 0 ? NAME_combine_lanes(running, values) : running;
#endif
}

INLINE LANE NAME_fold_lanes(T running)
{
    union { T all; LANE each[WIDTH]; } lanes = {running};
#if !IN_SEQUENCE
    FOLD_BY_HALVES(lanes.each, NAME_combine)
#endif
    return lanes.each[0];
}
