// What the product kernels share. Their nest has columns on axis 0, rows on axis 1, the summed
// depth on axis 2, and batches from axis 3 on. The prelude supplies the hooks:
//   a_convert, b_convert   from an operand's lanes to the accumulators' type; macros that may read `p`
//   a_blank, b_blank       the element that converts to 0, for padding; macros likewise
//   a_compute, b_compute   only for a factor that is not stored: its next lanes, converted; likewise
//   multiply_add           the step of the sum
//   epilogue               from the finished sums to what is stored

#define COLUMNS 0
#define ROWS 1
#define DEPTH 2
#define BATCH 3

typedef SPLIT(acc_lanes, acc_value) Lanes;

typedef struct UNPADDED {
    Cursor matrix;  // the first element of this batch's matrices
    index_t row;
    index_t column;
} Tile;

// Tiles are numbered down bands of BAND rows of tiles, so that neighbours share their operands.
INLINE Tile find_tile(Cursor origin, const Params *p, index_t number)
{
    const index_t per_matrix = p->tiles[ROWS] * p->tiles[COLUMNS];
    const index_t batch = QUOTIENT(number, per_matrix);
    const index_t in_matrix = number - batch * per_matrix;
    const index_t band = QUOTIENT(in_matrix, BAND * p->tiles[COLUMNS]);
    const index_t in_band = in_matrix - band * BAND * p->tiles[COLUMNS];
    const index_t height = LESSER(p->tiles[ROWS] - band * BAND, BAND);
    const index_t column = QUOTIENT(in_band, height);
    const Tile tile = {
        locate(origin, p, BATCH, batch),
        (band * BAND + in_band - column * height) * p->tile_size[ROWS],
        column * p->tile_size[COLUMNS],
    };
    return tile;
}

INLINE void store_sums(Cursor matrix, const Params *p, index_t row, index_t column, acc_lanes sums)
{
    const Cursor at = advance(advance(matrix, p, ROWS, row), p, COLUMNS, column);
    const index_t left = p->shape[COLUMNS] - column;
    out_scatter(at.out, p->out_strides[COLUMNS], left, epilogue(at, p, COLUMNS, left, sums));
}
