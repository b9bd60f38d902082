// A convolution on tensor cores that reads each pixel once for all its taps. A work-group computes
// TILE_COLUMNS filters for a box of windows. A step takes 32 bytes of the channels, of the
// patch of pixels that the box covers and of the weights of every tap. Four warps multiply blocks
// of 8 x 8 windows as one, and a tap only moves the place in the patch from which they read. For that,
// the pixels of a line are sorted by their remainder of the stride.
//
// If FOLDS, there are few channels, and the taps along x count as more of them. A chunk has up to
// CHUNK_CHANNELS of them.
//
// Zero points are taken out afterwards, as in gemm_tensor.cl.

#define STEP (32 / (int)sizeof(a_t))
#define TAPS (KERNEL_Z * KERNEL_Y * KERNEL_X)
#define PHASE (PATCH_X / STRIDE_X)
#define BLOCKS_DOWN (ITEM_ROWS / 16)
#define BLOCKS_ACROSS (TILE_COLUMNS / 8)
#define A_CHUNKS (PATCH_Z * PATCH_Y * PATCH_X * 2)
#define A_SHARE ((A_CHUNKS + GROUP - 1) / GROUP)
#define A_BYTES ((A_CHUNKS + 63) / 64 * 1024)
// Weights of 16 bits lie in lines of filters, and others in lines of channels.
#define B_DEEP (sizeof(b_t) != 2)
#define B_LINE (B_DEEP ? 32 : TILE_COLUMNS * 2)
#define TAP_BYTES (TILE_COLUMNS * 32)
#define TAPS_AT_ONCE (GROUP * 16 / TAP_BYTES)
#define B_SHARE ((TAPS + TAPS_AT_ONCE - 1) / TAPS_AT_ONCE)
#define B_BYTES ((TAPS * TAP_BYTES + 1023) / 1024 * 1024)
#define SUMS_BYTES ((TILE_ROWS + 1) * SUMS_PITCH * 4)
#define OWN_TAP ((int)((uint)get_local_id(0) / (TAP_BYTES / 16)))
#define HAS_A_CHUNK(turn) ((turn + 1) * GROUP <= A_CHUNKS || get_local_id(0) + turn * GROUP < A_CHUNKS)
#define HAS_B_CHUNK(turn) ((turn + 1) * TAPS_AT_ONCE <= TAPS || OWN_TAP + turn * TAPS_AT_ONCE < TAPS)

typedef struct {
    index_t image;
    index_t z;
    index_t y;
    index_t x;
} Box;

// A work-item copies every GROUP-th chunk of a stage.
typedef struct {
    global const a_t *image;
    index_t offsets[A_SHARE];
    // A bit for each of those pixels that is not padding.
    uint inside;
    // If FOLDS, how many elements from the start of an image's line its chunks start.
    index_t along;
    global const b_t *weights;
    int filters_left;
} Loader;

// What a work-item has seen of the codes: of each of its chunks of the patch, and of one filter.
typedef struct {
    uint pixels[A_SHARE];
    uint filter;
} Codes;

INLINE Box find_box(const Params *p, index_t number)
{
    const index_t line = QUOTIENT(number, p->boxes[2]);
    const index_t sheet = QUOTIENT(line, p->boxes[1]);
    const index_t image = QUOTIENT(sheet, p->boxes[0]);
    const Box box = {
        image,
        (sheet - image * p->boxes[0]) * BOX_Z,
        (line - sheet * p->boxes[1]) * BOX_Y,
        (number - line * p->boxes[2]) * BOX_X,
    };
    return box;
}

// Where a row of the tile lies in the box.
INLINE uint3 window_of(uint row)
{
    const uint block = row / 64;
    return (uint3)(block % (BOX_X / 8) * 8 + row % 8, block / (BOX_X / 8) % (BOX_Y / 8) * 8 + row / 8 % 8,
                   block / (BOX_X / 8 * BOX_Y / 8));
}

// The pixel of the patch on which a row's first tap falls, and how far on another tap does.
INLINE uint first_pixel(uint row)
{
    const uint3 window = window_of(row);
    return (window.z * STRIDE_Z * PATCH_Y + window.y * STRIDE_Y) * PATCH_X + window.x;
}

INLINE uint pixels_to(int tap)
{
    const uint x = tap % KERNEL_X * DILATION_X;
    const uint line = tap / (KERNEL_X * KERNEL_Y) * DILATION_Z * PATCH_Y + tap / KERNEL_X % KERNEL_Y * DILATION_Y;
    return line * PATCH_X + x % STRIDE_X * PHASE + x / STRIDE_X;
}

// The offset of a work-item's chunk among lines of `bytes`, shuffled as the tensor cores expect.
INLINE uint own_chunk(int turn, uint bytes)
{
    const uint item = get_local_id(0);
    return (item ^ item / 8 % (bytes / 16)) * 16 + turn * (GROUP * 16);
}

INLINE int a_channel(void)
{
    return get_local_id(0) % 2 * (STEP / 2);
}

INLINE int b_channel(void)
{
    return B_DEEP ? a_channel() : (uint)get_local_id(0) / BLOCKS_ACROSS % 16;
}

INLINE Loader open_loader(const Tile *tile, const Params *p, Box box)
{
    const uint item = get_local_id(0);
    const index_t *strides = p->image_strides;
    Loader loader;
    loader.image = tile->matrix.a + (box.image * strides[0] + a_channel() * strides[4]);
    loader.inside = 0;
    FOR_EACH(turn, A_SHARE) {
        const uint pixel = item / 2 + turn * (GROUP / 2);
        const uint along = pixel % PATCH_X;
        const index_t z = box.z * STRIDE_Z - p->before[0] + pixel / (PATCH_X * PATCH_Y);
        const index_t y = box.y * STRIDE_Y - p->before[1] + pixel / PATCH_X % PATCH_Y;
        const index_t x = (box.x + along % PHASE) * p->stride[2] - p->before[2] + along / PHASE;
        const bool inside = ((count_t)z < (count_t)p->image[0]) & ((count_t)y < (count_t)p->image[1])
                          & (FOLDS || (count_t)x < (count_t)p->image[2]);
        loader.along = x * strides[3] + a_channel();
        loader.inside |= (uint)inside << turn;
        loader.offsets[turn] = inside ? z * strides[1] + y * strides[2] + x * strides[3] : 0;
    }
    const int filter = B_DEEP ? item / 2 % TILE_COLUMNS : item % BLOCKS_ACROSS * 8;
    const Cursor side = advance(tile->matrix, p, COLUMNS, tile->column + filter);
    loader.weights = side.b + (long)(OWN_TAP * p->channels + b_channel()) * p->b_strides[DEPTH];
    loader.filters_left = clamp(p->shape[COLUMNS] - tile->column - filter, (index_t)0, (index_t)8);
    return loader;
}

// These start to copy the channels from `first` on. Past the last channel there are zeros.
INLINE void fetch_weights(const Loader *loader, const Params *p, index_t first, uint address)
{
    const index_t left = p->channels - first;
    global const b_t *weights = loader->weights + first * p->b_strides[DEPTH];
    const int bytes = b_channel() >= left ? 0 : B_DEEP ? (loader->filters_left > 0) * 16 : loader->filters_left * 2;
    FOR_EACH(turn, B_SHARE) {
        if (HAS_B_CHUNK(turn))
            copy_chunk(address + own_chunk(turn, B_LINE), weights, bytes);
        weights += (long)TAPS_AT_ONCE * p->channels * p->b_strides[DEPTH];
    }
}

INLINE void fetch_patch(const Loader *loader, const Params *p, index_t first, local uchar *stage)
{
    const uint address = local_address(stage);
    global const a_t *image = loader->image + first * p->image_strides[4];
    const int channels = LESSER(p->channels - first, STEP) - a_channel();
    FOR_EACH(turn, A_SHARE) {
        if (!HAS_A_CHUNK(turn))
            continue;
        const bool inside = loader->inside >> turn & 1;
        global const a_t *from = image + loader->offsets[turn];
#if WHOLE_PIXELS
        if (CENTRES && channels > 0 && !inside)
            fill_chunk(address + own_chunk(turn, 32), (uchar)a_blank * 0x01010101u);
        else
            copy_chunk(address + own_chunk(turn, 32), from, channels > 0 && inside ? 16 : 0);
#else
        uint words[4] = {0, 0, 0, 0};
        FOR_EACH(each, CHUNK_CHANNELS) {
            const count_t along = loader->along + first + each;
            if (inside && each < channels && (!FOLDS || along < (count_t)(p->image[2] * p->image_strides[3])))
                words[each / 2] |= (uint)*(global const ushort *)(from + each * p->image_strides[4]) << each % 2 * 16;
        }
        *(local uint4 *)(stage + own_chunk(turn, 32)) = (uint4)(words[0], words[1], words[2], words[3]);
#endif
    }
}

#if CENTRES
INLINE uint add_chunk(uint total, local const uchar *at, bool is_signed)
{
    const uint4 words = *(local const uint4 *)at;
    total = add_bytes(add_bytes(total, words.x, is_signed), words.y, is_signed);
    return add_bytes(add_bytes(total, words.z, is_signed), words.w, is_signed);
}

INLINE void add_codes(Codes *codes, local const uchar *stage)
{
    FOR_EACH(turn, A_SHARE) {
        if (HAS_A_CHUNK(turn))
            codes->pixels[turn] = add_chunk(codes->pixels[turn], stage + own_chunk(turn, 32), (a_t)-1 < 0);
    }
    FOR_EACH(turn, B_SHARE) {
        if (HAS_B_CHUNK(turn))
            codes->filter = add_chunk(codes->filter, stage + A_BYTES + own_chunk(turn, B_LINE), (b_t)-1 < 0);
    }
}

// Leaves the rows' terms in a last column of the spread sums, and the columns' in a last row.
INLINE void spread_terms(local uint *memory, const Codes *codes, const Params *p)
{
    const uint item = get_local_id(0);
    FOR_EACH(turn, A_SHARE)
        memory[GROUP + item + turn * GROUP] = codes->pixels[turn];
    memory[item] = codes->filter;
    barrier(CLK_LOCAL_MEM_FENCE);
    local const uint2 *halves = (local const uint2 *)memory;
    uint2 filter = 0;
    FOR_EACH(tap, TAPS_AT_ONCE)
        filter += halves[tap * TILE_COLUMNS + item % TILE_COLUMNS];
    uint2 rows[(TILE_ROWS + GROUP - 1) / GROUP];
    FOR_EACH(turn, (TILE_ROWS + GROUP - 1) / GROUP) {
        rows[turn] = 0;
        FOR_EACH(tap, TAPS)
            rows[turn] += halves[GROUP / 2 + first_pixel((item + turn * GROUP) % TILE_ROWS) + pixels_to(tap)];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < TILE_COLUMNS)
        memory[TILE_ROWS * SUMS_PITCH + item] = -(uint)p->a_zero * (filter.x + filter.y);
    FOR_EACH(turn, (TILE_ROWS + GROUP - 1) / GROUP) {
        const uint centred = rows[turn].x + rows[turn].y - (uint)p->shape[DEPTH] * (uint)p->a_zero;
        if (item + turn * GROUP < TILE_ROWS)
            memory[(item + turn * GROUP) * SUMS_PITCH + TILE_COLUMNS] = -(uint)p->b_zero * centred;
    }
}
#endif

INLINE void store_box(local const acc_value *sums, const Tile *tile, const Params *p, Box box)
{
    const int column = get_local_id(0) % ROW_VECTORS * LANES;
    if (tile->column + column >= p->shape[COLUMNS])
        return;
    const index_t corner = ((box.image * p->windows[0] + box.z) * p->windows[1] + box.y) * p->windows[2] + box.x;
    const Cursor top = advance(advance(tile->matrix, p, ROWS, corner), p, COLUMNS, tile->column + column);
    _Pragma("unroll 4")
    for (int turn = 0; turn < TILE_ROWS * ROW_VECTORS / GROUP; turn++) {
        const uint row = (uint)get_local_id(0) / ROW_VECTORS + turn * (GROUP / ROW_VECTORS);
        const int3 at = as_int3(window_of(row));
        if (box.z + at.z >= p->windows[0] || box.y + at.y >= p->windows[1] || box.x + at.x >= p->windows[2])
            continue;
        const Cursor here = advance(top, p, ROWS, (at.z * p->windows[1] + at.y) * p->windows[2] + at.x);
        const acc_lanes found = CENTRES ? add(SUMS_AT(row), (acc_lanes)(sums[row * SUMS_PITCH + TILE_COLUMNS]))
                                        : SUMS_AT(row);
        out_store_lanes(here.out, epilogue(here, p, COLUMNS, LANES, found));
    }
}

typedef acc_value Sums[BLOCKS_DOWN][BLOCKS_ACROSS][4];

// Starts the products of the taps from `first` up to `end`.
INLINE void start_taps(Sums sums, uint patch, uint weights, int first, int end)
{
    // Asking each time keeps the compiler from holding the place of every tap in a register.
    const uint first_row = GROUP > 128 ? warpgroup() * (BLOCKS_DOWN * 64) : 0;
    ulong a[BLOCKS_DOWN];
    FOR_EACH(down, BLOCKS_DOWN) {
        a[down] = describe_lines(patch + first_pixel(first_row + down * 64) * 32, 32, STRIDE_Y * PATCH_X * 32);
        open_products(sums[down]);
    }
    const ulong b = describe_lines(weights, B_LINE, 8 * B_LINE);
    UNROLLED
    for (int tap = first; tap < end; tap++) {
        FOR_EACH(down, BLOCKS_DOWN)
            start_product(sums[down], moved(a[down], pixels_to(tap) * 32), moved(b, tap * TAP_BYTES));
    }
    close_products();
}

INLINE void finish_box(local acc_value *memory, Sums sums, const Tile *tile, const Params *p, Box box)
{
    FOR_EACH(down, BLOCKS_DOWN)
        spread_rows(memory, sums[down], (get_local_id(0) / 128 * BLOCKS_DOWN + down) * 64 + get_local_id(0) / 32 % 4 * 16);
    barrier(CLK_LOCAL_MEM_FENCE);
    store_box(memory, tile, p, box);
}
