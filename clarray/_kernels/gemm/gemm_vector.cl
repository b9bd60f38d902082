// One row of a, times columns of b that lie along the depth. A team of p.team neighbouring
// work-items makes one element of the result, each taking every p.team-th vector of the depth.

INLINE float own_sum(Cursor column, const Params *p, int member)
{
    global const uint4 *a = (global const uint4 *)column.a;
    global const uint4 *b = (global const uint4 *)column.b;
    const index_t vectors = p->shape[DEPTH] / 8;
    float4 sums = 0;
    ROLLED
    for (index_t first = member; first < vectors; first += IN_FLIGHT * p->team) {
        uint4 left[IN_FLIGHT];
        uint4 right[IN_FLIGHT];
        UNROLLED
        for (int turn = 0; turn < IN_FLIGHT; turn++) {
            const index_t place = first + turn * p->team;
            right[turn] = place < vectors ? b[place] : (uint4)0;
            left[turn] = place < vectors ? a[place] : (uint4)0;
        }
        UNROLLED
        for (int turn = 0; turn < IN_FLIGHT; turn++) {
            const float8 x = line_widen(as_ushort8(left[turn]));
            const float8 w = line_widen(as_ushort8(right[turn]));
            sums = multiply_fours(x.hi, w.hi, multiply_fours(x.lo, w.lo, sums));
        }
    }
    return (sums.x + sums.y) + (sums.z + sums.w);
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void gemm(OPERANDS)
{
    local float shared[join_sums_room];
    const Cursor origin = ORIGIN;
    const int member = get_local_id(0) & (p.team - 1);
    const index_t number = get_global_id(0) >> (31 - clz((int)p.team));
    const Cursor column = advance(origin, &p, COLUMNS, LESSER(number, p.count - 1));
    const float sum = join_sums(own_sum(column, &p, member), shared, member, p.team, 1);
    if (member == 0 && number < p.count)
        store_sums(origin, &p, 0, number, sum);
}
