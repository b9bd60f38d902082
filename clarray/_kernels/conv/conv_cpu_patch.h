// The windows of a tile, read from a private copy of the patch of the image that they cover, with
// its padding. So a pixel is copied once for each sheet of taps, and not once for each tap.
// gemm_cpu.cl tells what the functions are for.
//
// The patch has a sheet of p->patch_sheet elements for each sheet of taps, in lines of p->patch_line.
// A line is as wide as the padded image. But if p->cuts_lines, it starts at the tile's first window
// in that line. A place of the depth is equally far from the corner of any window.

typedef struct {
    packed_value patch[PATCH_BYTES / sizeof(packed_value)];
    int corners[TILE_ROWS + ITEM_ROWS];
    int steps[TILE_DEPTH / STEP];
    int top;
} Rows;

typedef struct {
    const packed_value *rows[ITEM_ROWS];
    const int *steps;
} Strip;

// Keeps a pointer in a register, where the compiler would add it up again at each step.
#if defined(__clang__) && HOST_CODE
#define OPAQUE(pointer) __asm__("" : "+r"(pointer))
#else
#define OPAQUE(pointer)
#endif

typedef struct __attribute__((packed, may_alias)) { acc_value all; } LooseFactor;

// Copies `pixels` pixels from where `corner` is, which may be in the padding.
INLINE void copy_line(packed_value *to, Cursor image, const Params *p, Window corner,
                      index_t pixels)
{
    const bool is_met = (count_t)corner.z < (count_t)p->image[0] && (count_t)corner.y < (count_t)p->image[1];
    const index_t piece = p->image_strides[3] == p->channels * p->image_strides[4] ? pixels : 1;
    ROLLED
    for (index_t done = 0; done < pixels; done += piece) {
        const index_t x = corner.x + done;
        const index_t end = is_met ? LESSER(GREATER(p->image[2] - x, 0), piece) : 0;
        const index_t first = LESSER(GREATER(-x, 0), end);
        pack_line(to + done * p->channels, image, corner.offset + done * p->image_strides[3], p,
                  piece * p->channels, first * p->channels, end * p->channels);
    }
}

// Copies the same `count` lines into each sheet.
INLINE void copy_lines(packed_value *to, Cursor image, const Params *p, Window corner,
                       index_t count, index_t pixels)
{
    ROLLED
    for (index_t z = 0; z < p->span[0]; z += p->dilation[0], to += p->patch_sheet) {
        ROLLED
        for (index_t y = 0; y < count; y++) {
            const Tap tap = {z, y, 0, 0};
            const Window moved = {corner.offset + tap_offset(p, tap), corner.z + z, corner.y + y, corner.x};
            copy_line(to + y * p->patch_line, image, p, moved, pixels);
        }
    }
}

// It goes by runs of windows whose lines follow one another: those in one sheet, or one cut line.
INLINE void open_tile(Rows *rows, Tile tile, const Params *p, int height)
{
    const index_t width = p->windows[2];
    const index_t pixel_step = p->stride[2] * p->channels;
    index_t place = 0;
    int row = 0;
    while (row < height) {
        const index_t number = tile.row + row;
        const index_t most = p->cuts_lines ? width : width * p->windows[1];
        const int count = LESSER(most - (count_t)number % (count_t)most, height - row);
        const index_t skipped = p->cuts_lines ? 0 : (count_t)number % (count_t)width;
        index_t x = skipped;
        index_t y = 0;
        ROLLED
        for (const int end = row + count; row < end; row++, x++) {
            if (x == width) {
                x = 0;
                y += p->stride[1];
            }
            rows->corners[row] = place + y * p->patch_line + x * pixel_step;
        }
        const index_t lines = y + p->span[1] - p->dilation[1] + 1;
        const index_t pixels = ((p->cuts_lines ? count : width) - 1) * p->stride[2]
                             + p->span[2] - p->dilation[2] + 1;
        copy_lines(rows->patch + place, tile.matrix, p, find_window(p, number - skipped), lines, pixels);
        place += lines * p->patch_line;
    }
    ROLLED
    for (; row % ITEM_ROWS; row++)
        rows->corners[row] = 0;
}

INLINE void open_slab(Rows *rows, Tile tile, const Params *p, int top, int height, index_t k, int depth)
{
    rows->top = top;
    if (top > 0)
        return;
    const Tap corner = {0, 0, 0, 0};
    Tap tap = skip(p, corner, k);
    for (int done = 0; done < depth;) {
        const int count = LESSER(p->channels - tap.channel, depth - done);
        const int first = (uint)tap.z / (uint)p->dilation[0] * p->patch_sheet + tap.y * p->patch_line
                        + tap.x * p->channels + tap.channel;
        ROLLED
        for (uint channel = 0; channel < count; channel += STEP)
            rows->steps[(done + channel) / STEP] = first + channel;
        done += count;
        tap = skip(p, tap, count);
    }
}

INLINE Strip strip_at(const Rows *rows, const Params *p, int first)
{
    Strip strip;
    UNROLLED
    for (int row = 0; row < ITEM_ROWS; row++) {
        strip.rows[row] = rows->patch + rows->corners[rows->top + first + row];
        OPAQUE(strip.rows[row]);
    }
    strip.steps = rows->steps;
    return strip;
}

INLINE acc_lanes factor_in(const Strip *strip, int row, index_t step)
{
    return (acc_lanes)(((const LooseFactor *)(strip->rows[row] + strip->steps[step]))->all);
}
