// The join NAME over the work-items of a team, made once for each type and way of combining.
//
// Values are combined as a balanced tree: member 0 with 1 and 2 with 3, then those pairs, and so on,
// always with the earlier members on the left. So the bits depend on the team's size alone.

// Whether it uses NVIDIA's warps. Other GPUs' sub-groups take the first levels of the portable tree.
#ifdef PORTABLE
#define NAME_shuffles 0
#else
#define NAME_shuffles SHUFFLES
#endif
// A compiler that moves whole numbers and vectors could take a struct apart only in scratch memory.
#if !defined(SUB_GROUP_SHUFFLE) || (defined(SUB_GROUP_SHUFFLE_ANY) && STRUCT)
#define NAME_has_sub_groups 0
#else
#define NAME_has_sub_groups 1
#endif
// How many values the local array that it is given must hold.
#define NAME_room (NAME_shuffles ? GROUP / 32 : GROUP)

INLINE VALUE NAME_pair(VALUE a, VALUE b PARAMETER)
{
    return COMBINED;
}

#if NAME_shuffles || NAME_has_sub_groups

// The value of the work-item at `place` in this warp, or in this sub-group with that local id.
INLINE VALUE NAME_shuffle(VALUE mine, int place)
{
#if defined(SUB_GROUP_SHUFFLE_ANY) && !NAME_shuffles
    return SUB_GROUP_SHUFFLE_ANY(mine, place);
#else
    union { uint words[(sizeof(VALUE) + 3) / 4]; VALUE value; } moved = {{0}};
    moved.value = mine;
    UNROLLED
    for (int index = 0; index < (int)(sizeof(VALUE) + 3) / 4; index++) {
        const uint word = moved.words[index];
        uint other;
#if NAME_shuffles
        asm volatile("shfl.sync.idx.b32 %0, %1, %2, 31, -1;" : "=r"(other) : "r"(word), "r"(place));
#else
        other = SUB_GROUP_SHUFFLE(word, place);
#endif
        moved.words[index] = other;
    }
    return moved.value;
#endif
}

// Leaves the tree over each `count` neighbours of a warp with the first of them.
INLINE VALUE NAME_in_warp(VALUE mine, int place, int count PARAMETER)
{
#ifdef MESA_GPU
    // It unrolls no caller's loop that has another inside it, and then keeps its arrays in scratch.
    UNROLLED
    for (int reach = 1; reach < 128; reach <<= 1) if (reach < count)
#else
    ROLLED
    for (int reach = 1; reach < count; reach *= 2)
#endif
        mine = NAME_pair(mine, NAME_shuffle(mine, place ^ reach) ARGUMENT);
    return mine;
}

#endif
#if !NAME_shuffles

// The tree over the first `count` values, four at most, that lie `step` apart.
INLINE VALUE NAME_of_four(local const VALUE *values, int step, int count PARAMETER)
{
    VALUE tree = values[0];
    if (count > 1)
        tree = NAME_pair(tree, values[step] ARGUMENT);
    if (count > 2)
        tree = NAME_pair(tree, NAME_pair(values[2 * step], values[3 * step] ARGUMENT) ARGUMENT);
    return tree;
}

#endif

// Gives every member the join of what all `team` of them hold. That is a power of two, the same in
// the whole group, and their local ids are `spacing` apart, which with shuffles must be 1. The whole
// group must call it, and pass a barrier before using `shared` again.
INLINE VALUE NAME(VALUE mine, local VALUE *shared, int member, int team, int spacing PARAMETER)
{
    const int item = get_local_id(0);
#if NAME_shuffles
    const int place = item & 31;
    mine = NAME_in_warp(mine, place, LESSER(team, 32) ARGUMENT);
    if (team > 32) {
        if (place == 0)
            shared[item >> 5] = mine;
        barrier(CLK_LOCAL_MEM_FENCE);
        const int warps = team >> 5;
        mine = shared[((item - member) >> 5) + (place & (warps - 1))];
        mine = NAME_in_warp(mine, place, warps ARGUMENT);
    }
    return NAME_shuffle(mine, place & -team);
#else
    int reach = 1;
    int count = team;
#if NAME_has_sub_groups
    if (spacing == 1) {
        reach = LESSER(team, SUB_GROUP_SIZE);
        mine = NAME_in_warp(mine, item, reach ARGUMENT);
        if (reach == team)
            return NAME_shuffle(mine, item - member);
        count = team / SUB_GROUP_SIZE;
    }
#endif
    shared[item] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
#ifdef MESA_GPU
    UNROLLED
    for (int level = 0; level < 4; level++, count /= count > 4 ? 4 : 1) if (count > 4) {
#else
    ROLLED
    for (; count > 4; count /= 4) {
#endif
        if ((member & (4 * reach - 1)) == 0)
            shared[item] = NAME_of_four(shared + item, reach * spacing, 4 ARGUMENT);
        reach *= 4;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return NAME_of_four(shared + item - member * spacing, reach * spacing, count ARGUMENT);
#endif
}
