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
    SPLIT(T, LANE) totals = {running}, lanes = {values};
    ROLLED
    for (int lane = 0; lane < LESSER(count, WIDTH); lane++)
        LANE_AT(totals, 0) = NAME_combine(LANE_AT(totals, 0), LANE_AT(lanes, lane));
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
#if CPU && !IN_SEQUENCE
    return FOLD_LANES(running, NAME_combine_lanes);
#else
    SPLIT(T, LANE) lanes = {running};
#if !IN_SEQUENCE
    FOLD_BY_HALVES(INDEXED(lanes), NAME_combine)
#endif
    return LANE_AT(lanes, 0);
#endif
}
