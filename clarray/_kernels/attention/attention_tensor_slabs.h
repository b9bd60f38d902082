// How queries, keys and values lie in local memory for tensor cores: in the products' slabs (see
// gemm_tensor_slab.cl), one for each 64 places of their lines. A float32 is the sum of three bfloat16
// PARTS, each with slabs of its own. What lies past an edge becomes zeros.
//
// If AHEAD, all are whole chunks of 16-bit floats, and the scale is positive. They are copied
// asynchronously, and blocks of keys circle through STAGES places. Any others pass through registers.

#define TILE_ROWS (GROUP / 2)
#define SLABS(places) (((places) + 63) / 64)
#define PART_BYTES(lines, places) (SLABS(places) * (lines) * 128)
#define QUERY_BYTES (PARTS * PART_BYTES(TILE_ROWS, DEPTH))
#define KEY_BYTES (PARTS * PART_BYTES(KEYS, DEPTH))
#define STAGE_BYTES (KEY_BYTES + PARTS * PART_BYTES(KEYS, COLUMNS))
// Keys lie out of order, so that a work-item's scores, two in every eight, are those of neighbours.
#define OWN_KEYS (KEYS / 4)
#define KEY_ON(line) ((line) % 8 / 2 * OWN_KEYS + (line) / 8 * 2 + (line) % 2)
// The largest float32 that is also a bfloat16.
#define LARGEST_PART 0x1.FEp127f

// Gives each of the first `count` parts of two numbers as one word.
INLINE void cut_pair(uint *parts, int count, float first, float second)
{
    FOR_FIRST(part, count, 3) {
        asm volatile("cvt.rn." PART_TYPE "x2.f32 %0, %1, %2;" : "=r"(parts[part]) : "f"(second), "f"(first));
        const float2 taken = PARTS_ARE_HALVES ? vload_half2(0, (private const half *)(parts + part))
                                              : as_float2((uint2)(parts[part] << 16, parts[part] & 0xFFFF0000));
        first -= taken.x;
        second -= taken.y;
    }
}

// As cut_pair, for any two elements. The largest are cut, since they would round up to infinity. An
// infinity becomes the low part, which meets only the other factor's high part, so it stays one.
INLINE void cut_elements(uint *parts, float2 pair)
{
    if (PARTS == 1 || fmax(fabs(pair.x), fabs(pair.y)) <= LARGEST_PART) {
        cut_pair(parts, PARTS, pair.x, pair.y);
        return;
    }
    const float2 finite = isinf(pair) ? (float2)(0) : pair;
    const uint2 high = as_uint2(finite) & 0xFFFF0000;
    const float2 rest = finite - as_float2(high);
    const uint2 infinite = as_uint2(pair - finite);
    parts[0] = high.y | high.x >> 16;
    cut_pair(parts + 1, PARTS - 1, rest.x, rest.y);
    parts[PARTS - 1] |= infinite.y & 0xFFFF0000 | infinite.x >> 16;
}

// Stores four places of one of the `lines`.
INLINE void store_places(local uchar *slabs, int lines, int places, uint line, uint place, float4 numbers)
{
    uint words[2][PARTS];
    cut_elements(words[0], numbers.lo);
    cut_elements(words[1], numbers.hi);
    local uchar *at = slabs + (place / 64 * lines + line) * 128 + (place / 8 ^ line) % 8 * 16 + place % 8 * 2;
    FOR_EACH(part, PARTS)
        *(local uint2 *)(at + part * PART_BYTES(lines, places)) = (uint2)(words[0][part], words[1][part]);
}

// Fills slabs with `read`, which is an expression of `line` and `place`. Eight work-items share a line.
#define OWN_LINE(turn) ((uint)get_local_id(0) / 8 + (turn) * (GROUP / 8))
#define OWN_PLACE ((int)get_local_id(0) % 8 * 8)
#define TURNS(lines) (((lines) * 8 + GROUP - 1) / GROUP)
#define FOR_OWN_PLACES(lines, places) \
    FOR_EACH(each, TURNS(lines) * ((places) / 32)) \
        if ((lines) * 8 % GROUP == 0 || OWN_LINE(each / ((places) / 32)) < (lines))
#define FILL_SLABS(slabs, lines, places, read) { \
        float4 numbers[TURNS(lines) * ((places) / 32)]; \
        FOR_OWN_PLACES(lines, places) { \
            const index_t line = OWN_LINE(each / ((places) / 32)); \
            const index_t place = each % ((places) / 32) * 32 + get_local_id(0) % 8 * 4; \
            numbers[each] = (read); \
        } \
        FOR_OWN_PLACES(lines, places) \
            store_places(slabs, lines, places, OWN_LINE(each / ((places) / 32)), \
                         each % ((places) / 32) * 32 + get_local_id(0) % 8 * 4, numbers[each]); \
    }
#define READ_OR_ZEROS(exists, name, line, place, width) \
    ((exists) && (place) < (width) ? READ_PADDED(name, line, place, width) : (float4)(0))

typedef struct {
    local uchar *stages;
    // The offsets of the stages that are next to be used and to be filled.
    uint current;
    uint spent;
    // This work-item's first chunks of the next block to fetch, and the keys from there to the end.
    global const k_t *keys;
    global const v_t *values;
    index_t left;
} Loader;

INLINE uint next_stage(uint stage)
{
    return stage == (STAGES - 1) * STAGE_BYTES ? 0 : stage + STAGE_BYTES;
}

// Starts to copy this work-item's chunks of one of the `lines`, of which the first is at `from`.
INLINE void copy_line(uint slabs, int lines, int places, int turn, global const ushort *from, bool has_line,
                      index_t width)
{
    FOR_FIRST(slab, SLABS(places), 4) {
        const bool exists = has_line && slab * 64 + OWN_PLACE < width;
        copy_chunk(k_chunk(slabs + slab * lines * 128, turn), from + slab * 64, exists ? 16 : 0);
    }
}

INLINE void copy_block(uint slabs, int places, global const ushort *from, index_t stride, index_t keys_left,
                       index_t width)
{
    FOR_EACH(turn, TURNS(KEYS)) {
        if (KEYS * 8 % GROUP && OWN_LINE(turn) >= KEYS)
            continue;
        copy_line(slabs, KEYS, places, turn, from, turn * KEY_ON(GROUP / 8) < keys_left, width);
        from += (long)stride * KEY_ON(GROUP / 8);
    }
}

// Starts to copy the next block that is not yet on its way.
INLINE void fetch_block(Loader *loader, const Task *task, const Params *p)
{
#if AHEAD
    const uint stage = local_address(loader->stages) + loader->spent;
    const index_t key_stride = p->k_strides[ALONG_POSITIONS];
    const index_t value_stride = p->v_strides[ALONG_POSITIONS];
    copy_block(stage, DEPTH, loader->keys, key_stride, loader->left, p->width);
    copy_block(stage + KEY_BYTES, COLUMNS, loader->values, value_stride, loader->left,
               p->value_width - task->first_column);
    close_copy_group();
    loader->keys += (long)key_stride * KEYS;
    loader->values += (long)value_stride * KEYS;
    loader->left -= KEYS;
    loader->spent = next_stage(loader->spent);
#endif
}

// Also puts the queries, with the sign of the scale, at the start of `memory`.
INLINE Loader open_loader(local uchar *memory, const Task *task, const Params *p)
{
    const long key = task->first_key + (index_t)KEY_ON(OWN_LINE(0));
    Loader loader = {
        memory + QUERY_BYTES,
        0,
        0,
        KEY_LINE(task, key) + OWN_PLACE,
        VALUE_LINE(task, key) + task->first_column + OWN_PLACE,
        task->end_key - key,
    };
#if AHEAD
    FOR_EACH(turn, TURNS(TILE_ROWS)) {
        const index_t row = task->first_row + OWN_LINE(turn);
        global const q_t *query = find_row(task->head, p, row).q + OWN_PLACE;
        copy_line(local_address(memory), TILE_ROWS, DEPTH, turn, query, row < p->rows, p->width);
    }
    FOR_EACH(stage, AHEAD)
        fetch_block(&loader, task, p);
#else
    const float direction = sign(task->head.scale);
    FILL_SLABS(memory, TILE_ROWS, DEPTH,
               direction * READ_OR_ZEROS(task->first_row + line < p->rows, q,
                                         find_row(task->head, p, task->first_row + line).q, place, p->width))
#endif
    return loader;
}

// Returns the address of the block from `first_key` on, once the whole group can read it.
INLINE uint await_block(Loader *loader, const Task *task, const Params *p, index_t first_key)
{
    const uint stage = loader->current;
    loader->current = next_stage(stage);
#if AHEAD
    await_oldest_copies();
#else
    if (STAGES == 1)
        barrier(CLK_LOCAL_MEM_FENCE);
#define KEY (first_key + (index_t)KEY_ON((uint)line))
    FILL_SLABS(loader->stages + stage, KEYS, DEPTH,
               READ_OR_ZEROS(KEY < task->end_key, k, KEY_LINE(task, KEY), place, p->width))
    FILL_SLABS(loader->stages + stage + KEY_BYTES, KEYS, COLUMNS,
               READ_OR_ZEROS(KEY < task->end_key, v, VALUE_LINE(task, KEY), task->first_column + place,
                             p->value_width))
#endif
#if WARPGROUPS
    publish_copies();
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    return local_address(loader->stages) + stage;
}
