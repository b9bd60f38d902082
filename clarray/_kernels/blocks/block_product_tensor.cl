// 16-bit x on NVIDIA's tensor cores; block_product_gpu.cl is the portable twin. A work-group has
// TILE_ROWS rows of x and STRIPS strips of two panels. Each strip has a TEAM of warps, whose members
// take TURNS runs each in a stage. The next stage's loads are in flight while one is multiplied.

#define STRIP (2 * PANEL)
// The strips load different levels of x, and pass them on through local memory.
#define OWN_LEVELS (STACK / STRIPS)

typedef struct {
    Quarter quarters[TURNS];
    uint4 x[TURNS][OWN_LEVELS];
} Stage;

// Where a work-item's loads start.
typedef struct {
    global const uint *words;
    global const scales_t *scales;
    global const uchar *zero_points;
    global const x_t *x[OWN_LEVELS];
} Sources;

// Runs past the last repeat it.
INLINE Stage load_stage(const Sources *from, const Params *p, index_t first)
{
    Stage stage;
    UNROLLED
    for (int turn = 0; turn < TURNS; turn++) {
        const index_t run = LESSER(first + turn * TEAM, p->runs - 1);
        const index_t group = ONE_RUN_GROUPS ? run : QUOTIENT(run, p->runs_in_group);
        Quarter *quarter = stage.quarters + turn;
        UNROLLED
        for (int word = 0; word < OWN_WORDS; word++)
            quarter->words[word] = words_load_lanes(from->words + (run * RUN_WORDS + word) * PANEL);
        quarter->scales = *(global const scales_bits *)(from->scales + group * PANEL);
        quarter->zero_points = *(global const uint *)(from->zero_points + group * PANEL);
        UNROLLED
        for (int level = 0; level < OWN_LEVELS; level++)
            stage.x[turn][level] = *(global const uint4 *)(from->x[level] + run * RUN);
    }
    return stage;
}

__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void block_product(OPERANDS)
{
#if STRIPS > 1
    local uint4 passed[2][TEAM][TURNS][STACK][32];
#endif
    local float4 shared[2][GROUP];
    const Cursor origin = ORIGIN;
    const int item = get_local_id(0);
    const int quarter = item % 4;
    const int four = item % 32 / 4;
    const int member = item / 32 % TEAM;
    const int strip = item / (32 * TEAM);
    // Neighbouring work-groups have the same codes.
    const index_t band = QUOTIENT(get_group_id(0), p.tiles);
    const index_t top = (get_group_id(0) - band * p.tiles) * TILE_ROWS;
    const index_t column = (band * STRIPS + strip) * STRIP + four * 4;
    const index_t panel = LESSER(column, p.shape[COLUMNS] - 1) / PANEL;
    const int lane = column % PANEL;

    Sources from = {
        origin.words + place_of_run(&p, panel, 0) + quarter * OWN_WORDS * PANEL + lane,
        origin.scales + place_of_group(&p, panel, 0) + lane,
        origin.zero_points + place_of_group(&p, panel, 0) + lane,
    };
    UNROLLED
    for (int level = 0; level < OWN_LEVELS; level++) {
        const index_t row = LESSER(top + 8 * (strip * OWN_LEVELS + level) + four, p.shape[ROWS] - 1);
        from.x[level] = origin.x + row * p.x_strides[ROWS] + 8 * quarter;
    }
    float4 sums[2 * STACK];
    UNROLLED
    for (int each = 0; each < 2 * STACK; each++)
        sums[each] = 0;

    Stage stage = load_stage(&from, &p, member);
    ROLLED
    for (index_t start = 0, side = 0; start < p.runs; start += TURNS * TEAM, side ^= 1) {
        const Stage next = load_stage(&from, &p, start + TURNS * TEAM + member);
#if STRIPS > 1
        UNROLLED
        for (int each = 0; each < TURNS * OWN_LEVELS; each++) {
            const int turn = each / OWN_LEVELS, level = each % OWN_LEVELS;
            passed[side][member][turn][strip * OWN_LEVELS + level][item % 32] = paired(stage.x[turn][level]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
        UNROLLED
        for (int turn = 0; turn < TURNS; turn++) {
            uint4 factors[STACK];
            UNROLLED
            for (int level = 0; level < STACK; level++) {
#if STRIPS > 1
                factors[level] = passed[side][member][turn][level][item % 32];
#else
                factors[level] = paired(stage.x[turn][level]);
#endif
            }
            if (start + turn * TEAM + member < p.runs)
                add_run(stage.quarters + turn, factors, sums);
        }
        stage = next;
    }

    // The first two members of a team add up its sums, for the even and the odd rows of x.
    UNROLLED
    for (int level = 0; level < STACK; level++) {
        if (level > 0)
            barrier(CLK_LOCAL_MEM_FENCE);
        shared[0][item] = sums[2 * level];
        shared[1][item] = sums[2 * level + 1];
        barrier(CLK_LOCAL_MEM_FENCE);
        ROLLED
        for (int odd = member; odd < 2; odd += TEAM) {
            const index_t row = top + 8 * level + 2 * quarter + odd;
            float4 total = 0;
            UNROLLED
            for (int other = 0; other < TEAM; other++)
                total += shared[odd][item + 32 * (other - member)];
            if (row < p.shape[ROWS] && column < p.shape[COLUMNS])
                store_sums(origin, &p, row, column, total);
        }
    }
}
