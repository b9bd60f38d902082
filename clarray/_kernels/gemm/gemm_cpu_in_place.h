// The rows of a, read where they lie. Its elements adjoin along the depth, and need no conversion.
// gemm_cpu.cl tells what the functions are for.

typedef struct {
    global const a_t *first;
    int height;
} Rows;

typedef struct {
    global const a_t *rows[ITEM_ROWS];
} Strip;

INLINE void open_tile(Rows *rows, Tile tile, const Params *p, int height)
{
}

INLINE void open_slab(Rows *rows, Tile tile, const Params *p, int top, int height, index_t k, int depth)
{
    rows->first = advance(tile.matrix, p, ROWS, tile.row + top).a + k;
    rows->height = height;
}

// Past the end, the last row is repeated.
INLINE Strip strip_at(const Rows *rows, const Params *p, int first)
{
    Strip strip;
    UNROLLED
    for (int row = 0; row < ITEM_ROWS; row++)
        strip.rows[row] = rows->first + LESSER(first + row, rows->height - 1) * p->a_strides[ROWS];
    return strip;
}

INLINE acc_lanes factor_in(const Strip *strip, int row, index_t step)
{
    return a_cast((a_lanes)(a_load(strip->rows[row] + step)));
}
