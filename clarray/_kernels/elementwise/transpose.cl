// out = evaluate(inputs), where out runs along axis 0 and the inputs along axis 1. Each task is
// one TILE x TILE square of those two axes, so that both sides use whole cache lines.

typedef struct {
    Cursor corner;
    int columns;  // along axis 0
    int rows;     // along axis 1
} Square;

INLINE Square find_square(Cursor origin, const Params *p, index_t task)
{
    const index_t band = QUOTIENT(task, p->tiles[0]);
    const index_t plane = QUOTIENT(band, p->tiles[1]);
    const index_t column = (task - band * p->tiles[0]) * TILE;
    const index_t row = (band - plane * p->tiles[1]) * TILE;
    const Square square = {
        advance(advance(locate(origin, p, 2, plane), p, 1, row), p, 0, column),
        LESSER(p->shape[0] - column, TILE),
        LESSER(p->shape[1] - row, TILE),
    };
    return square;
}

INLINE Cursor cell(Square square, const Params *p, int row, int column)
{
    return advance(advance(square.corner, p, 1, row), p, 0, column);
}

#if CPU

// The square passes through a private tile, because its rows in memory can all share a cache set.
CPU_KERNEL(transpose)
{
    const Cursor origin = ORIGIN;
    const index_t first = group * p.share;
    out_lanes tile[TILE][TILE + 1];
    for (index_t task = first; task < LESSER(first + p.share, p.count); task++) {
        const Square square = find_square(origin, &p, task);
        for (int column = 0; column < square.columns; column++) {
            for (int row = 0; row < square.rows; row++)
                tile[column][row] = evaluate(cell(square, &p, row, column), &p, 1, 1);
        }
        for (int row = 0; row < square.rows; row++) {
            for (int column = 0; column < square.columns; column++)
                out_store(cell(square, &p, row, column).out, tile[column][row]);
        }
    }
}

#else

// A work-group reads its square into local memory and writes it out turned.
kernel void transpose(OPERANDS)
{
    local out_lanes tile[TILE][TILE + 1];
    const Cursor origin = ORIGIN;
    const Square square = find_square(origin, &p, get_group_id(0));
    const int fast = get_local_id(0) % TILE;
    const int first_slow = get_local_id(0) / TILE;
    UNROLLED
    for (int turn = 0; turn < TILE * TILE / GROUP; turn++) {
        const int column = first_slow + turn * (GROUP / TILE);
        if (fast < square.rows && column < square.columns)
            tile[column][fast] = evaluate(cell(square, &p, fast, column), &p, 1, 1);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLLED
    for (int turn = 0; turn < TILE * TILE / GROUP; turn++) {
        const int row = first_slow + turn * (GROUP / TILE);
        if (row < square.rows && fast < square.columns)
            out_store(cell(square, &p, row, fast).out, tile[fast][row]);
    }
}

#endif
