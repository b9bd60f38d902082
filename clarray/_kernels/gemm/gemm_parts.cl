// A GPU's work-group sums one part of the depth for one tile. If p.parts is more than 1, it leaves
// its sums in `partials`, whose depth axis numbers the parts, for join_parts to finish.

typedef struct UNPADDED {
    Cursor matrix;
    index_t row;
    index_t column;
    index_t part;
    index_t first_k;
    index_t depth;
} Share;

INLINE Share find_share(Cursor origin, const Params *p)
{
    const index_t part = QUOTIENT(get_group_id(0), p->count);
    const Tile tile = find_tile(origin, p, (index_t)get_group_id(0) - part * p->count);
    const index_t first_k = part * p->part_depth;
    const Share share = {
        tile.matrix, tile.row, tile.column, part, first_k, LESSER(p->shape[DEPTH] - first_k, p->part_depth)};
    return share;
}

INLINE void store_part(const Share *share, const Params *p, index_t row, index_t column, acc_lanes sums)
{
    const Cursor part = advance(share->matrix, p, DEPTH, share->part);
    partials_store_lanes(advance(advance(part, p, ROWS, row), p, COLUMNS, column).partials, sums);
}

// A team of p.team work-items adds up the parts of one vector of the result, each taking every
// p.team-th part. Neighbouring work-items are of different teams.
__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void join_parts(OPERANDS)
{
    local acc_lanes shared[join_sums_room];
    const Cursor origin = ORIGIN;
    const int item = get_local_id(0);
    const int teams = QUOTIENT(GROUP, p.team);
    const int member = QUOTIENT(item, teams);
    const index_t number = (index_t)get_group_id(0) * teams + item - member * teams;
    const index_t vectors = (p.shape[COLUMNS] + LANES - 1) / LANES;
    const index_t line = QUOTIENT(LESSER(number, p.vectors - 1), vectors);
    const index_t batch = QUOTIENT(line, p.shape[ROWS]);
    const index_t row = line - batch * p.shape[ROWS];
    const index_t column = (LESSER(number, p.vectors - 1) - line * vectors) * LANES;
    const Cursor matrix = locate(origin, &p, BATCH, batch);
    const Cursor at = advance(advance(matrix, &p, ROWS, row), &p, COLUMNS, column);
    acc_lanes sums = 0;
    _Pragma("unroll 4")
    for (index_t part = member; part < p.parts; part += p.team)
        sums = add(sums, partials_gather(advance(at, &p, DEPTH, part).partials, 1, p.shape[COLUMNS] - column));
    sums = join_sums(sums, shared, member, p.team, teams);
    if (member == 0 && number < p.vectors)
        store_sums(matrix, &p, row, column, sums);
}
