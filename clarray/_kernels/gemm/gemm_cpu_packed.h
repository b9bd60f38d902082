// The rows of a, copied into a private block a slab at a time. `pack_rows` comes from a loader:
// gemm_cpu_matrix.h or conv_cpu.h. gemm_cpu.cl tells what the other functions are for.

typedef struct {
    PackedRow each[TILE_ROWS];
} Rows;
typedef const PackedRow *Strip;

// Fills a's block with zeros up to whole strips and whole steps.
INLINE void pad_rows(PackedRow *packed, const Params *p, int rows, int depth)
{
    ROLLED
    for (int row = 0; STEP > 1 && depth % RUN && row < rows; row++)
        clear_run(packed[row].at + depth, p);
    for (int row = rows; row % ITEM_ROWS; row++) {
        ROLLED
        for (int k = 0; k < depth; k += RUN)
            clear_run(packed[row].at + k, p);
    }
}

#if STEP == 4
#define ROWS_AT_ONCE (AMX ? 8 : ITEM_ROWS)

// What the zero points take off the sums: see gemm_cpu_quads.h.
INLINE void start_rows(PackedRow *packed, const Params *p, int rows, int depth)
{
    if (!b_packed_zero) {
        ROLLED
        for (int row = 0; row < rows || row % ITEM_ROWS; row++)
            packed[row].start = 0;
        return;
    }
    const int runs = (depth + RUN - 1) / RUN;
    for (PackedRow *strip = packed; strip < packed + rows; strip += ROWS_AT_ONCE) {
        acc_lanes sums[ROWS_AT_ONCE] = {0};
        ROLLED
        for (int run = 0; run < runs; run++) {
            UNROLLED
            for (int row = 0; row < ROWS_AT_ONCE; row++) {
                const acc_lanes quads = ((const Factors *)strip[row].at)[run].all;
                sums[row] = multiply_step(quads, IN_EACH_BYTE(1), sums[row]);
            }
        }
        UNROLLED
        for (int row = 0; row < ROWS_AT_ONCE; row++)
            strip[row].start = (runs * RUN * packed_zero - sum_of_lanes(sums[row])) * b_packed_zero;
    }
}
#endif

INLINE void open_tile(Rows *rows, Tile tile, const Params *p, int height)
{
}

INLINE void open_slab(Rows *rows, Tile tile, const Params *p, int top, int height, index_t k, int depth)
{
    pack_rows(rows->each, tile.matrix, p, tile.row + top, height, k, depth);
    pad_rows(rows->each, p, height, depth);
#if STEP == 4
    start_rows(rows->each, p, height, depth);
#endif
}

INLINE Strip strip_at(const Rows *rows, const Params *p, int row)
{
    return rows->each + row;
}

INLINE acc_lanes factor_in(const Strip *strip, int row, index_t step)
{
    return factor_of(*strip + row, step);
}
