// Attention's two products on tensor cores: the scores of a block of keys, and the totals of its
// values. If WARPGROUPS, four warps multiply as one, and go on while they do.

typedef float Scores[KEYS / 8][4];
typedef float Totals[COLUMNS / 8][4];
typedef uint Weights[WEIGHT_PARTS][KEYS / 4];

#if WARPGROUPS

// The products of parts that matter, smallest first: those whose two numbers add up to under `count`.
#define FOR_EACH_TERM(count) \
    FOR_EACH(term, (count) * (count)) \
        if (RIGHT_PART(count) >= 0 && RIGHT_PART(count) < PARTS)
#define LEFT_PART(count) (term % (count))
#define RIGHT_PART(count) ((count) - 1 - term / (count) - LEFT_PART(count))
#define SCORE_PRODUCT(adds) HOPPER("wgmma.mma_async.sync.aligned." SCORE_FORM ", " #adds ", 1, 1, 0, 0;")

INLINE void start_scores(Scores scores, uint queries, uint keys)
{
    const ulong first_query = describe_slab(queries);
    const ulong first_key = describe_slab(keys);
    asm volatile(HOPPER("wgmma.fence.sync.aligned;") ::: "memory");
    FOR_EACH_TERM(PARTS) {
        FOR_EACH(step, DEPTH / 16) {
            const uint query_slab = LEFT_PART(PARTS) * PART_BYTES(TILE_ROWS, DEPTH) + step / 4 * TILE_ROWS * 128;
            const uint key_slab = RIGHT_PART(PARTS) * PART_BYTES(KEYS, DEPTH) + step / 4 * KEYS * 128;
            const ulong a = moved(first_query, q_corner(query_slab, 0, step % 4));
            const ulong b = moved(first_key, k_corner(key_slab, 0, step % 4));
            if (term == 0 && step == 0)
                asm volatile(SCORE_PRODUCT(0) : SCORE_SUMS("=f", scores) : "l"(a), "l"(b));
            else
                asm volatile(SCORE_PRODUCT(1) : SCORE_SUMS("+f", scores) : "l"(a), "l"(b));
        }
    }
    close_products();
}

INLINE void await_scores(Scores scores)
{
    asm volatile(HOPPER("wgmma.wait_group.sync.aligned 0;") : SCORE_SUMS("+f", scores) :: "memory");
}

INLINE void start_totals(Totals totals, Weights weights, uint values)
{
    // The description has slabs 64 lines apart, and these are KEYS apart.
    const ulong first = describe_slab(values) + ((long)(KEYS - 64) * 128 / 16) * 65536;
    open_products(totals);
    FOR_EACH_TERM(WEIGHT_PARTS) {
        const uint slabs = RIGHT_PART(WEIGHT_PARTS) * PART_BYTES(KEYS, COLUMNS);
        FOR_EACH(step, KEYS / 16)
            start_product(totals, weights[LEFT_PART(WEIGHT_PARTS)] + step * 4, moved(first, v_corner(slabs, 0, step)));
    }
    close_products();
}

#define await_totals await_all_products

#else

#define warpgroup() 0
#define await_scores(scores)
#define await_totals(totals)

INLINE void start_scores(Scores scores, uint queries, uint keys)
{
    FOR_EACH(each, KEYS / 2)
        scores[each / 4][each % 4] = 0;
    FOR_EACH(step, DEPTH / 16) {
        uint a[4];
        q_fragment(a, queries + step / 4 * TILE_ROWS * 128, get_local_id(0) / 32 * 16, step % 4);
        FOR_EACH(pair, KEYS / 16) {
            uint b[4];
            k_fragment(b, keys + step / 4 * KEYS * 128, pair * 16, step % 4);
            FOR_EACH(block, 2)
                multiply_fragments(scores[pair * 2 + block], a, b + block * 2);
        }
    }
}

INLINE void start_totals(Totals totals, Weights weights, uint values)
{
    FOR_EACH(step, KEYS / 16) {
        FOR_EACH(pair, COLUMNS / 16) {
            uint b[4];
            v_fragment(b, values + pair / 4 * KEYS * 128, pair % 4 * 16, step);
            FOR_EACH(each, WEIGHT_PARTS * 2)
                multiply_fragments(totals[pair * 2 + each % 2], weights[each / 2] + step * 4, b + each % 2 * 2);
        }
    }
}

#endif
