// A scan over the work-items of a team, with two barriers and none of them in a loop.

#define CLUSTER 16

// Combines the values of the members before this one, whose local ids are `spacing` apart. The whole
// group must call it, with room for a value each in `shared`, and pass a barrier before using that
// again. Members first add up their own cluster, and then the totals of the clusters before it.
INLINE acc_value scan_team(acc_value mine, local acc_value *shared, int member, int spacing)
{
    const int item = get_local_id(0);
    const int place = member & (CLUSTER - 1);
    shared[item] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    acc_value within = NEUTRAL;
    for (int back = place; back > 0; back--)
        within = combine(within, shared[item - back * spacing]);
    if (place == CLUSTER - 1)
        shared[item] = combine(within, mine);
    barrier(CLK_LOCAL_MEM_FENCE);
    acc_value earlier = NEUTRAL;
    for (int back = member - (CLUSTER - 1); back > place; back -= CLUSTER)
        earlier = combine(earlier, shared[item - back * spacing]);
    return combine(earlier, within);
}
