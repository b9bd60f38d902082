// A product too small to fill a GPU with tiles. A team of p.team work-items makes one element of
// the result, each taking every p.team-th place of the depth. A team's members are p.spacing apart,
// so that neighbouring work-items read neighbouring elements of b.

INLINE acc_lanes own_sum(Cursor element, const Params *p, int member)
{
    acc_lanes sum = 0;
    ROLLED
    for (index_t first = member; first < p->shape[DEPTH]; first += IN_FLIGHT * p->team) {
        a_value left[IN_FLIGHT];
        b_value right[IN_FLIGHT];
        UNROLLED
        for (int turn = 0; turn < IN_FLIGHT; turn++) {
            const Cursor at = advance(element, p, DEPTH, LESSER(first + turn * p->team, p->shape[DEPTH] - 1));
            left[turn] = a_load(at.a);
            right[turn] = b_load(at.b);
        }
        UNROLLED
        for (int turn = 0; turn < IN_FLIGHT; turn++) {
            if (first + turn * p->team < p->shape[DEPTH])
                sum = multiply_add(a_convert(left[turn]), b_convert(right[turn]), sum);
        }
    }
    return sum;
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void gemm(OPERANDS)
{
    local acc_lanes shared[join_sums_room];
    const Cursor origin = ORIGIN;
    const int item = get_local_id(0);
    const int teams = QUOTIENT(GROUP, p.team);
    const int member = QUOTIENT(item, p.spacing) & (p.team - 1);
    const int team = p.spacing == 1 ? QUOTIENT(item, p.team) : item & (teams - 1);
    const index_t number = (index_t)get_group_id(0) * teams + team;
    const index_t line = QUOTIENT(LESSER(number, p.count - 1), p.shape[COLUMNS]);
    const index_t column = LESSER(number, p.count - 1) - line * p.shape[COLUMNS];
    const index_t batch = QUOTIENT(line, p.shape[ROWS]);
    const index_t row = line - batch * p.shape[ROWS];
    const Cursor matrix = locate(origin, &p, BATCH, batch);
    const Cursor element = advance(advance(matrix, &p, ROWS, row), &p, COLUMNS, column);
    const acc_lanes sum = join_sums(own_sum(element, &p, member), shared, member, p.team, p.spacing);
    if (member == 0 && number < p.count)
        store_sums(matrix, &p, row, column, sum);
}
