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
    UNROLLED
    for (int reach = WIDTH / 2; reach > 0; reach /= 2) {
        UNROLLED
        for (int lane = 0; lane < reach; lane++)
            lanes.each[lane] = NAME_combine(lanes.each[lane], lanes.each[lane + reach]);
    }
    return lanes.each[0];
}

#if CPU

INLINE T NAME_total(T running)
{
    return (T)(NAME_fold_lanes(running));
}

#else

// Gives every member the team's total: one member joins each run, then all join the runs.
INLINE T NAME_total(T running, local LANE *shared, const Seat *seat, const Params *p)
{
    local LANE *members = shared + get_local_id(0) - seat->member;
    LANE total = NAME_fold_lanes(running);
    members[seat->member] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    const int run = (seat->member & (seat->fan - 1)) == 0 ? seat->fan : 0;
    for (int next = 1; next < run; next++)
        total = NAME_combine(total, members[seat->member + next]);
    if (run)
        members[seat->member] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    total = members[0];
    for (int member = seat->fan; member < p->team; member += seat->fan)
        total = NAME_combine(total, members[member]);
    return (T)(total);
}

#endif
