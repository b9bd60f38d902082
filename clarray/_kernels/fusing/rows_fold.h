// The fold NAME along the rows of a fused kernel, made once for each of its folds.

typedef LANE NAME_value;

INLINE T NAME_start(void)
{
    return NEUTRAL;
}

// Folds in those lanes of `values` that are among the `count` elements left in the row.
INLINE T NAME_absorb(T running, T values, index_t count)
{
#if CPU && WIDTH > 1
    if (count < WIDTH)
        values = (MASK)(LANE_LIST) < (MASK)(count) ? values : NEUTRAL;
#endif
    return count > 0 ? NAME_combine_lanes(running, values) : running;
}

INLINE LANE NAME_fold_lanes(T running)
{
    union { T all; LANE each[WIDTH]; } lanes = {running};
    FOLD_BY_HALVES(lanes.each, NAME_combine)
    return lanes.each[0];
}
