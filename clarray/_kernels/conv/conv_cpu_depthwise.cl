// A convolution with one filter for each channel. A tile is some windows, in p.channels of the
// channels, which it reads from a patch (conv_cpu_patch.h). Vectors run over channels, and ITEM_ROWS
// windows share each load of a weight.

INLINE void find_taps(Rows *rows, const Params *p)
{
    int *to = rows->steps;
    for (index_t z = 0, sheet = 0; z < p->span[0]; z += p->dilation[0], sheet += p->patch_sheet) {
        for (index_t y = 0; y < p->span[1]; y += p->dilation[1]) {
            ROLLED
            for (index_t x = 0; x < p->span[2]; x += p->dilation[2])
                *to++ = sheet + y * p->patch_line + x * p->channels;
        }
    }
}

INLINE void pack_weights(acc_lanes *to, Cursor corner, const Params *p, int columns)
{
    for (int column = 0; column < columns; column += LANES) {
        Cursor at = advance(corner, p, COLUMNS, column);
        ROLLED
        for (int tap = 0; tap < p->shape[DEPTH]; tap++, at = advance(at, p, DEPTH, 1))
            *to++ = b_convert(b_gather(at.b, p->b_strides[COLUMNS], columns - column));
    }
}

// The spare lanes of a last vector get the next pixel's channels, and are not stored.
INLINE void sum_taps(acc_lanes *sums, Strip strip, const acc_lanes *weights, int taps, int channel)
{
    acc_lanes block[ITEM_ROWS];
    UNROLLED
    for (int row = 0; row < ITEM_ROWS; row++)
        block[row] = 0;
    ROLLED
    for (int tap = 0; tap < taps; tap++) {
        const index_t place = strip.steps[tap] + channel;
        UNROLLED
        for (int row = 0; row < ITEM_ROWS; row++) {
            const acc_lanes pixel = ((const LooseLanes *)(strip.rows[row] + place))->all;
            block[row] = multiply_add(pixel, weights[tap], block[row]);
        }
    }
    UNROLLED
    for (int row = 0; row < ITEM_ROWS; row++)
        sums[row] = block[row];
}

CPU_KERNEL(gemm)
{
    Rows rows __attribute__((aligned(64)));
    acc_lanes weights[TILE_COLUMNS / LANES * TILE_DEPTH];
    const Cursor origin = ORIGIN;
    const int taps = p.shape[DEPTH];
    const index_t first = group * p.share;
    find_taps(&rows, &p);
    rows.top = 0;
    for (index_t number = first; number < LESSER(first + p.share, p.count); number++) {
        Tile tile = find_tile(origin, &p, number);
        const int height = LESSER(p.shape[ROWS] - tile.row, p.tile_size[ROWS]);
        // The last tile copies its channels from further back, and skips those of the one before.
        const int skipped = GREATER(tile.column + p.channels - p.shape[COLUMNS], 0);
        const int columns = p.channels - skipped;
        const Cursor corner = advance(origin, &p, COLUMNS, tile.column);
        tile.matrix = advance(corner, &p, COLUMNS, -skipped);
        open_tile(&rows, tile, &p, height);
        pack_weights(weights, corner, &p, columns);
        for (int top = 0; top < height; top += ITEM_ROWS) {
            const Strip strip = strip_at(&rows, &p, top);
            const acc_lanes *weight = weights;
            for (int column = 0; column < columns; column += LANES, weight += taps) {
                acc_lanes sums[ITEM_ROWS];
                sum_taps(sums, strip, weight, taps, skipped + column);
                Cursor at = advance(advance(corner, &p, ROWS, tile.row + top), &p, COLUMNS, column);
                const int left = columns - column;
                ROLLED
                for (int row = 0; row < LESSER(height - top, ITEM_ROWS); row++, at = advance(at, &p, ROWS, 1))
                    store_first(at.out, p.out_strides[COLUMNS], left, epilogue(at, &p, COLUMNS, left, sums[row]));
            }
        }
    }
}
